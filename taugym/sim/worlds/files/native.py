"""taugym's own JSON world format."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from taugym.core.errors import invalid_fields
from taugym.sim.worlds.files.plan import MAX_COORDINATE, Plan, Point, Solid, Wall, standing
from taugym.sim.worlds.model import Kind

Length = Annotated[float, Field(gt=0, le=MAX_COORDINATE)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Wall(_Part):
    points: list[Point]
    height: Length = 2.5


class _Box(_Part):
    center: Point
    size: tuple[Length, Length, Length]
    yaw: float = 0.0

    def solid(self) -> Solid:
        x, y, z = self.size
        return Solid(Kind.BOX, standing(*self.center, self.yaw, z), (x / 2, y / 2, z / 2))


class _Cylinder(_Part):
    center: Point
    radius: Length
    height: Length = 1.0

    def solid(self) -> Solid:
        half = self.radius, self.radius, self.height / 2
        return Solid(Kind.CYLINDER, standing(*self.center, 0.0, self.height), half)


class _WorldFile(_Part):
    format: Literal[1]
    walls: list[_Wall] = []
    boxes: list[_Box] = []
    cylinders: list[_Cylinder] = []
    ceiling: Annotated[Length, Field(ge=1)] | None = None
    route: list[Point] | None = None
    goal_radius: Length = Plan.goal_radius


def read_json(path: Path) -> Plan:
    try:
        world = _WorldFile.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        raise invalid_fields(str(path), error) from None
    solids = [box.solid() for box in world.boxes] + [drum.solid() for drum in world.cylinders]
    walls = [Wall(wall.points, wall.height) for wall in world.walls]
    return Plan(str(path), solids, walls, world.ceiling, world.route, world.goal_radius)
