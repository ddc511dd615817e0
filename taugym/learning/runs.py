"""What all training runs share: a folder that holds the plan, and from which they resume."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from taugym.core.errors import UsageError, invalid_fields
from taugym.core.files import write_text
from taugym.core.seeds import MAX_RUN_SEED

CHECKPOINT_SECONDS = 30
PLAN = "run.json"


class RunPlan(BaseModel):
    """What a run was asked to do. Each kind of run adds its own fields."""

    format: Literal[1] = 1
    algorithm: str
    steps: int = Field(ge=1)
    seed: int = Field(ge=0, le=MAX_RUN_SEED)

    @classmethod
    def checked(cls, **fields: Any) -> Self:
        try:
            return cls(**fields)
        except ValidationError as error:
            raise invalid_fields("Bad training setting", error) from None

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / PLAN).is_file():
            raise UsageError(f"{folder} is not a training run: it has no {PLAN}.")
        try:
            return cls.model_validate_json((folder / PLAN).read_bytes())
        except ValidationError as error:
            raise invalid_fields(str(folder / PLAN), error) from None

    def extend(self, steps: int | None) -> None:
        """For several trainings that are compared, which must end at the same length."""
        if steps and steps < self.steps:
            raise UsageError(f"--steps is the total, and cannot be below the planned {self.steps}.")
        self.steps = steps or self.steps

    def write(self, folder: Path) -> None:
        write_text(folder / PLAN, self.model_dump_json(indent=2))


@contextlib.contextmanager
def resumable(folder: Path, save: Callable[[], None]) -> Iterator[None]:
    """Saves before and after the block, and on Ctrl-C."""
    save()
    try:
        yield
    except KeyboardInterrupt as interrupt:
        save()
        interrupt.__notes__ = [
            f"Go on with: taugym train resume {shlex.quote(str(folder))}"
        ]  # the outermost run's
        raise
    save()
