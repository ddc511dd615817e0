"""The options of the navigation environments, checked once and then frozen."""

import math
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from taugym.core import robot
from taugym.core.camera import FIELD_OF_VIEW, Camera
from taugym.core.errors import invalid_fields, unknown
from taugym.core.grid import MIN_SPEED
from taugym.sim.worlds.files import PlannedScenery, Point, read_world
from taugym.sim.worlds.looks import Texture
from taugym.sim.worlds.scenery import Scenery

Side = Annotated[int, Field(ge=16, le=4096)]


def choices(annotation: Any) -> tuple[str, ...]:
    """The names that a Literal option, or a tuple of them, accepts."""
    if get_origin(annotation) is tuple:
        annotation = get_args(annotation)[0]
    return get_args(annotation) if get_origin(annotation) is Literal else ()


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Options from keyword arguments; a mistyped name or choice gets the nearest valid one."""
        for name, value in given.items():
            if name not in cls.model_fields:
                raise unknown("option", name, cls.model_fields)
            if valid := choices(cls.model_fields[name].annotation):
                for each in value if isinstance(value, list | tuple) else [value]:
                    if each not in valid:
                        raise unknown(name, each, valid)
        try:
            return cls(**given)
        except ValidationError as error:
            raise invalid_fields("Bad option", error) from None


class NavigationOptions(Options):
    layout: str = "mixed"
    world: Path | None = Field(None, description="a world file, in place of a layout")
    route: tuple[Point, ...] | None = Field(None, description="[[x, y], ...] through `world`")
    length: float = Field(20.0, ge=20, le=2000, description="least length of a layout, in metres")
    texture: Literal["rich", "sparse", "plain"] = Field("rich", description="detail on surfaces")
    perception: Literal["geometric"] = Field("geometric", description="what fills the τ grid")
    physics: Literal["kinematic"] = Field("kinematic", description="what moves the robot")
    speed: float = Field(1.0, ge=MIN_SPEED, le=robot.MAX_SPEED, description="cruise speed, m/s")
    control: Literal["turn"] = Field("turn", description="what the action sets")
    observe: tuple[Literal["image", "grey", "depth"], ...] = Field(
        (), description="further observation keys"
    )
    image_size: tuple[Side, Side] = Field(Camera.size, description="the camera's (width, height)")
    fov: float = Field(
        FIELD_OF_VIEW, ge=0.3, le=math.radians(150), description="horizontal view, in radians"
    )
    max_episode_steps: int | None = Field(
        None, ge=1, description="time limit; by default twice the course's time, plus 10 s"
    )
    threads: int | None = Field(None, ge=1, le=1024, description="by default, one for each core")

    @field_validator("observe", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.route is not None and self.world is None:
            raise ValueError("route needs world=, since a layout brings its own route")
        if self.world is not None and (clash := {"layout", "length"} & self.model_fields_set):
            raise ValueError(f"give world or {min(clash)}, not both")
        return self

    @property
    def camera(self) -> Camera:
        return Camera(self.image_size, self.fov)

    def scenery(self) -> Scenery:
        texture = Texture[self.texture.upper()]
        if self.world is None:
            return self._generated(texture)
        return PlannedScenery(read_world(self.world), self.route, texture)

    @abstractmethod
    def _generated(self, texture: Texture) -> Scenery: ...
