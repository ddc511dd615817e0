"""taugym's own dataset: a manifest, and one file of fixed-size records."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from taugym.core.arrays import Array
from taugym.core.camera import Camera
from taugym.core.errors import UsageError, invalid_fields
from taugym.core.files import new_folder, write_text
from taugym.core.grid import COLUMNS, RANGE, ROWS
from taugym.core.progress import progress_bar
from taugym.core.seeds import MAX_RUN_SEED, training_seed
from taugym.envs.adapters import simulated_type
from taugym.learning.depth.event_clips import (
    CLIP_STEPS,
    EVENT_MIXTURE,
    WINDOWS_A_STEP,
    EventWanderers,
)
from taugym.learning.depth.samples import Samples
from taugym.learning.depth.simulated import MIXTURE, Wanderers, crowds
from taugym.perception.event_tau import MEMORY_SIZE

MANIFEST, _RECORDS = "dataset.json", "samples.bin"
MAX_SAMPLES = 10_000_000
Kind = Literal["frames", "events"]


class _Manifest(BaseModel):
    format: Literal[1] = 1
    kind: Kind
    count: int
    size: tuple[PositiveInt, PositiveInt]
    fov: PositiveFloat
    reach: PositiveFloat
    sources: list[tuple[float, str, dict[str, Any]]]  # shares, ids and options
    seed: int

    @property
    def record(self) -> np.dtype[np.void]:
        grid = ROWS, COLUMNS
        truth = [("depth", "<f4", grid), ("mask", "?", grid), ("upright", "?", grid)]
        fields: list[Any] = [("frames", "u1", (6, *self.size[::-1])), *truth]
        if self.kind == "events":
            surfaces = "surfaces", "u1", (WINDOWS_A_STEP, 2, *MEMORY_SIZE[::-1])
            step = surfaces, *truth, ("velocity", "<f4", (2,))
            fields = [(name, kind, (CLIP_STEPS, *shape)) for name, kind, shape in step]
        return np.dtype(fields)


class Collected:
    def __init__(self, folder: Path, kind: Kind = "frames") -> None:
        if not (folder / MANIFEST).is_file():
            raise UsageError(f"{folder} is not from `taugym collect`: it has no {MANIFEST}.")
        try:
            manifest = _Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except ValidationError as error:
            raise invalid_fields(str(folder / MANIFEST), error) from None
        if manifest.kind != kind:
            raise UsageError(f"{folder} holds {manifest.kind}, and this network reads {kind}.")
        self.camera, self.reach = Camera(manifest.size, manifest.fov), manifest.reach
        self._path, self._record, self._count = folder / _RECORDS, manifest.record, manifest.count
        if (held := self._path.stat().st_size // self._record.itemsize) < self._count:
            raise UsageError(f"{self._path} is cut short: it has {held} of {self._count} samples.")

    def __len__(self) -> int:
        return self._count

    def fields(self, rows: Sequence[int]) -> list[Array]:
        offsets = (row * self._record.itemsize for row in rows)
        found = [np.fromfile(self._path, self._record, 1, offset=offset) for offset in offsets]
        return [np.concatenate([each[name] for each in found]) for name in self._record.names or ()]

    def take(self, rows: Sequence[int]) -> Samples:
        return Samples._make(self.fields(rows))


def collect(
    env_id: str,
    count: int,
    out: Path | str,
    *,
    seed: int = 0,
    mixture: bool = False,
    overwrite: bool = False,
    **given: Any,
) -> Path:
    """Write `count` examples from training seeds. If it is interrupted, those so far are kept.

    An example is a pair of frames, or with `perception="events"` a clip. With `mixture`, they come
    from all the environments that the shipped network of that kind was trained on.
    """
    if not (1 <= count <= MAX_SAMPLES and 0 <= seed <= MAX_RUN_SEED):
        raise UsageError(f"Collect 1 to {MAX_SAMPLES:,} samples, with a seed to {MAX_RUN_SEED:,}.")
    options = simulated_type(env_id).options_type.checked(given)
    events = getattr(options, "perception", None) == "events"
    sources = (EVENT_MIXTURE if events else MIXTURE) if mixture else [(1.0, env_id, {})]
    sources = [(share, name, own | options.given()) for share, name, own in sources]
    robots = crowds(
        EventWanderers if events else Wanderers, sources, 25 if mixture else 4, training_seed(seed)
    )
    camera = robots[0].camera
    manifest = _Manifest(
        kind="events" if events else "frames",
        count=0,
        size=camera.size,
        fov=camera.fov,
        reach=RANGE,
        sources=sources,
        seed=seed,
    )
    folder, turns = new_folder(out, overwrite), itertools.cycle(robots)
    try:
        with (folder / _RECORDS).open("wb") as file, progress_bar("Collecting", count) as advance:
            while manifest.count < count:
                some = next(turns)
                fields = some.clips() if isinstance(some, EventWanderers) else next(some)
                records = np.array([*zip(*fields, strict=True)], manifest.record)[
                    : count - manifest.count
                ]
                file.write(records.tobytes())
                manifest.count += len(records)
                advance(len(records))
    finally:
        write_text(folder / MANIFEST, manifest.model_dump_json(indent=2))
    return folder
