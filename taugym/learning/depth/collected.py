"""taugym's own dataset: a manifest, and one file of fixed-size records."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from taugym.core.camera import Camera
from taugym.core.errors import UsageError, invalid_fields
from taugym.core.files import new_folder, write_text
from taugym.core.grid import COLUMNS, RANGE, ROWS
from taugym.core.progress import progress_bar
from taugym.core.seeds import MAX_RUN_SEED, training_seed
from taugym.envs.adapters import batch_type
from taugym.learning.depth.samples import Samples
from taugym.learning.depth.simulated import Wanderers

MANIFEST, _RECORDS = "dataset.json", "samples.bin"
MAX_SAMPLES = 10_000_000


class _Manifest(BaseModel):
    format: Literal[1] = 1
    count: int
    size: tuple[PositiveInt, PositiveInt]
    fov: PositiveFloat
    reach: PositiveFloat
    env_id: str
    options: dict[str, Any]
    seed: int

    @property
    def record(self) -> np.dtype[np.void]:
        grid = ROWS, COLUMNS
        kinds = ("u1", (6, *self.size[::-1])), ("<f4", grid), ("?", grid), ("?", grid)
        return np.dtype(list(zip(Samples._fields, kinds, strict=True)))


class Collected:
    def __init__(self, folder: Path) -> None:
        try:
            manifest = _Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except ValidationError as error:
            raise invalid_fields(str(folder / MANIFEST), error) from None
        self.camera, self.reach = Camera(manifest.size, manifest.fov), manifest.reach
        self._path, self._record, self._count = folder / _RECORDS, manifest.record, manifest.count
        if (held := self._path.stat().st_size // self._record.itemsize) < self._count:
            raise UsageError(f"{self._path} is cut short: it has {held} of {self._count} samples.")

    def __len__(self) -> int:
        return self._count

    def take(self, rows: Sequence[int]) -> Samples:
        offsets = (row * self._record.itemsize for row in rows)
        found = np.concatenate(
            [np.fromfile(self._path, self._record, 1, offset=o) for o in offsets]
        )
        return Samples(*(found[name].copy() for name in Samples._fields))


def collect(
    env_id: str,
    count: int,
    out: Path | str,
    *,
    seed: int = 0,
    overwrite: bool = False,
    **given: Any,
) -> Path:
    """Write `count` examples from training seeds. If it is interrupted, those so far are kept."""
    if not (1 <= count <= MAX_SAMPLES and 0 <= seed <= MAX_RUN_SEED):
        raise UsageError(f"Collect 1 to {MAX_SAMPLES:,} samples, with a seed to {MAX_RUN_SEED:,}.")
    options = batch_type(env_id).options_type.checked(given)
    robots = Wanderers(env_id, given, 4, training_seed(seed))
    manifest = _Manifest(
        count=0,
        size=robots.camera.size,
        fov=robots.camera.fov,
        reach=RANGE,
        env_id=env_id,
        options=options.given(),
        seed=seed,
    )
    folder = new_folder(out, overwrite)
    try:
        with (folder / _RECORDS).open("wb") as file, progress_bar("Collecting", count) as advance:
            while manifest.count < count:
                samples = next(robots).take(slice(count - manifest.count))
                file.write(np.array([*zip(*samples, strict=True)], manifest.record).tobytes())
                manifest.count += len(samples.depth)
                advance(len(samples.depth))
    finally:
        write_text(folder / MANIFEST, manifest.model_dump_json(indent=2))
    return folder
