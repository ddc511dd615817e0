"""The options that choose a simulated robot's worlds."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from taugym.core.components import Component, is_code
from taugym.core.errors import UsageError
from taugym.core.settings import Parsed, field
from taugym.envs.options import Named, Options
from taugym.io.digests import digest
from taugym.robots.wheeled import JACKAL, Robot
from taugym.sim.meshes.library import Library, shared_library
from taugym.sim.worlds.dressing import dressed
from taugym.sim.worlds.families import CORRIDORS, VINEYARDS
from taugym.sim.worlds.files import Point, ReadOptions
from taugym.sim.worlds.files.native import as_json
from taugym.sim.worlds.files.plan import Start
from taugym.sim.worlds.materials import Texture
from taugym.sim.worlds.sources import WorldGenerator, WorldSource
from taugym.sim.worlds.varied import OwnWorld, VariedWorlds


def _world(given: Any, name: str) -> Path | dict[str, Any] | Component:
    if isinstance(given, dict) or (isinstance(given, str) and given.startswith("{")):
        return as_json(given, f"Bad option: {name}")
    if isinstance(given, str | Path) and not (isinstance(given, Component) or is_code(str(given))):
        return Path(given)
    if not callable((found := Component.of(given, "world")).value):
        if isinstance(found.value, dict):
            return as_json(found.value, found)
        raise UsageError(
            f"Bad option: {name} must be a file, a dictionary or a function, not {given!r:.60}."
        )
    return found


class WorldOptions(Options):
    family: ClassVar[WorldGenerator]

    layout: Parsed[tuple[Named, ...]] = field(
        default=("mixed",), min_length=1, description="the course, or several"
    )
    world: Any = Field(
        default=None,
        description="in place of a layout: a file, a dictionary, a function, or several",
    )
    route: tuple[Point, ...] | None = Field(default=None, description="[[x, y], ...] in `world`")
    start: Start | None = Field(default=None, description="[x, y] or [x, y, heading]; else drawn")
    goal: Point | None = Field(default=None, description="[x, y] in `world`; else drawn")
    goal_radius: float | None = Field(
        default=None, gt=0, description="metres from the goal that count"
    )
    start_noise: bool = Field(default=True, description="let the seed vary the start in `world`")
    model_path: Parsed[tuple[Path, ...]] = field(
        default=(), description="folders of Gazebo models, searched first"
    )
    world_scale: float | None = Field(
        default=None, gt=0, description="metres in each unit of a `world` that is a mesh"
    )
    textures: Path | None = Field(default=None, description="a folder of pictures for surfaces")
    props: Path | None = Field(default=None, description="a folder of meshes for obstacles")
    length: float = Field(default=20.0, ge=20, le=2000, description="a layout's least, in metres")
    width: float | tuple[float, float] | None = Field(
        default=None, description="a layout's, in metres: one value, or (low, high) to draw from"
    )
    texture: Literal["rich", "sparse", "plain"] = Field(
        default="rich", description="detail on surfaces"
    )

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """`world` becomes a `Path`, a dictionary, a `Component`, or a tuple of two or more."""
        if isinstance(world := given.get("world"), list | tuple):
            if not (many := tuple(_world(each, f"world[{i}]") for i, each in enumerate(world))):
                raise UsageError("Bad option: world is an empty list.")
            world = many if len(many) > 1 else many[0]
        elif world is not None:
            world = _world(world, "world")
        if isinstance(name := given.get("layout"), str) and name not in cls.family.registry:
            for env_id, family in ("TTTCorridor-v0", CORRIDORS), ("TTTVineyard-v0", VINEYARDS):
                if name in family.layouts:
                    raise UsageError(f"Unknown layout {name!r} here; it is one of {env_id}.")
        if isinstance(folder := given.get("model_path"), str | Path):
            given = given | {"model_path": [folder]}
        return super().checked(given if world is None else given | {"world": world})

    def given(self) -> dict[str, Any]:
        values = super().given()
        if isinstance(self.world, tuple):
            values["world"] = [str(w.absolute()) if isinstance(w, Path) else w for w in self.world]
        if self.model_path:
            values["model_path"] = [str(folder.absolute()) for folder in self.model_path]
        return values

    @field_validator("width", mode="before")
    @classmethod
    def _one_or_range(cls, value: Any) -> Any:
        with contextlib.suppress(TypeError, ValueError):
            low, high = np.broadcast_to(np.asarray(value, float), 2).tolist()
            if value is None or (0 < low <= high < np.inf and not isinstance(value, bool)):
                return value if value is None else low if low == high else (low, high)
        raise ValueError(f"must be a positive number or (low, high), not {value!r}")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        own = [each for each in self.layout if isinstance(each, Component)]
        if self.world is None and not own:
            for name in "route", "start", "goal", "goal_radius":
                if getattr(self, name) is not None:
                    raise ValueError(f"{name} needs world=, since a layout brings its own route")
            if not self.start_noise:
                raise ValueError('start_noise needs world=; in a layout, reset with a "pose"')
        if self.route is not None and (self.start or self.goal):
            raise ValueError(f"give route or {'start' if self.start else 'goal'}, not both")
        given = [*own, *(self.world if isinstance(self.world, tuple) else [self.world])]
        kinds = {each.suffix.lower() for each in given if isinstance(each, Path)}
        if not any(isinstance(each, Component) for each in given):  # which may name any file
            if self.model_path and not kinds & {".sdf", ".world"}:
                raise ValueError("model_path needs a world= in Gazebo's format")
            if self.world_scale and kinds <= {".sdf", ".world", ".json", ".yaml", ".yml"}:
                raise ValueError("world_scale needs a world= that is a mesh file")
        sizes = ({"length"} & self.model_fields_set) | ({"width"} if self.width else set())
        if self.world is not None and (clash := {"layout"} & self.model_fields_set or sizes):
            raise ValueError(f"give world or {min(clash)}, not both")
        if sizes and len(own) == len(self.layout):
            raise ValueError(f"{min(sizes)} needs a built-in layout; {own[0]} chooses its own")
        for each in own:
            if not callable(each.value):
                raise ValueError(f"layout {each} must be a name or a function; try world=")
        return self

    @classmethod
    def layouts_left_open(cls, given: dict[str, Any]) -> list[str]:
        if given.keys() & {"layout", "world"}:
            return []
        sets_speed = given.get("control") == "turn+speed"
        return [
            name
            for name, layout in cls.family.layouts.items()
            if not layout.only_when_named and (sets_speed or not layout.needs_speed_control)
        ]

    def _own_worlds(self, robot: Robot = JACKAL) -> list[OwnWorld]:
        shared = (
            self.route,
            self.start,
            self.goal,
            self.goal_radius,
            Texture[self.texture.upper()],
            self.start_noise,
            robot,
            ReadOptions(self.model_path, self.world_scale),
            self.library(),
        )
        if isinstance(self.world, tuple):
            return [OwnWorld(each, f"world[{i}]", *shared) for i, each in enumerate(self.world)]
        layouts = [each for each in self.layout if isinstance(each, Component)]
        given = layouts if self.world is None else [self.world]
        return [OwnWorld(each, "world", *shared) for each in given]

    def world_digest(self) -> str:
        """Identifies the user's worlds or layouts by what they hold, with their route and goal."""
        digests = [each.digest() for each in self._own_worlds()]
        return digests[0] if len(digests) == 1 else digest(digests)

    def _generated(self, names: Sequence[str], robot: Robot) -> WorldSource:
        width = (self.width, self.width) if isinstance(self.width, float) else self.width
        return self.family.source(names, Texture[self.texture.upper()], self.length, width, robot)

    def library(self) -> Library:
        """For the worlds' meshes and pictures. Environments on the same files share it."""
        return shared_library(repr((self.world, self.textures, self.props)))

    def source(self, robot: Robot, library: Library) -> WorldSource:
        """Where the worlds come from. It refuses a course too narrow for the robot."""
        return dressed(self._bare(robot, library), library, self.textures, self.props)

    def _bare(self, robot: Robot, library: Library) -> WorldSource:
        if not (own := self._own_worlds(robot)):
            return self._generated(self.layout, robot)
        if isinstance(self.world, Path | dict):
            return own[0].source()
        names = () if self.world else (n for n in self.layout if not isinstance(n, Component))
        return VariedWorlds([*own, *(self._generated([name], robot) for name in names)])
