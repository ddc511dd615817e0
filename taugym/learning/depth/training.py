"""Trains or fine-tunes MobileNeTTT, and exports it for `perception="mobilenettt"`."""

import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field

from taugym.core.arrays import ByteArray
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.core.grid import RANGE
from taugym.core.seeds import FIRST_TUNING_SEED, training_seed
from taugym.learning.depth.augment import augmented, multiplied, reused
from taugym.learning.depth.datasets import in_order, open_for_training, shuffled
from taugym.learning.depth.grid_head import estimate_grids
from taugym.learning.depth.metrics import score
from taugym.learning.depth.network import DEFAULT_BACKBONE, MobileNeTTT, load_weights, save_weights
from taugym.learning.depth.samples import Samples
from taugym.learning.depth.simulated import simulate
from taugym.learning.export import export_checked
from taugym.learning.runs import NetworkConfig
from taugym.learning.trainer import best_device, fit
from taugym.perception.mobilenettt import ABOUT_KEY, SHIPPED

TOLERANCE = 1e-3
WEIGHTS = SHIPPED.with_suffix(".safetensors")
_VALIDATION_SIZE, _VALIDATION_SHARE, _FIRST_LAYERS_EVERY = 384, 0.1, 8
_RENDERED, _GROUPS, _USES, _NARROW_SHARE = 256, 2, 3, 0.45


class DepthConfig(NetworkConfig):
    backbone: str
    data: Path | None = None
    fov: float | None = None
    intrinsics: tuple[float, float, float, float] | None = None
    ignore_depth: bool = False
    topics: dict[str, str] = Field(default_factory=dict)
    textures: Path | None = None
    props: Path | None = None

    def files(self) -> dict[str, Path]:
        named = {"data": self.data, "textures": self.textures, "props": self.props}
        return {name: path for name, path in named.items() if path}


class _Examples:
    """Fresh simulated examples, or a dataset whose last tenth is kept for validation."""

    def __init__(self, config: DepthConfig) -> None:
        self._config, how = config, (config.fov, config.intrinsics, config.ignore_depth)
        self._dataset = open_for_training(config.data, *how, config.topics) if config.data else None
        self.camera, self.reach = Camera(), RANGE
        if self._dataset is not None:
            self.camera, self.reach = self._dataset.camera, self._dataset.reach
            self._split = int(len(self._dataset) * (1 - _VALIDATION_SHARE))
            if self._split < 1:
                raise UsageError(f"Training needs two examples or more; {config.data} has fewer.")
        self.held_out = self._validation()

    def batches(self, done: int) -> Iterator[Samples]:
        seed, size = training_seed(self._config.seed, done * 2**10), self._config.batch_size // 2
        if self._dataset is None:
            fresh = simulate(_RENDERED, seed, _GROUPS, **self._config.files())
            return augmented(reused(fresh, size, _USES, seed), seed, _NARROW_SHARE)
        recorded = shuffled(self._dataset, range(self._split), size, seed)
        return augmented(multiplied(recorded, seed), seed)

    def _validation(self) -> list[Samples]:
        if self._dataset is None:
            batches = simulate(32, FIRST_TUNING_SEED, 1, **self._config.files())
            return list(itertools.islice(batches, 0, 2 * _VALIDATION_SIZE // 32, 2))
        rows = range(self._split, len(self._dataset))
        return list(in_order(self._dataset, rows[:: -(-len(rows) // _VALIDATION_SIZE)]))


def export(model: MobileNeTTT, camera: Camera, frames: ByteArray, path: Path) -> float:
    """Write ONNX, and check it on `frames`. Returns the largest difference from PyTorch."""
    frames = np.concatenate([frames, frames[..., ::-1]])
    depth, confidence = estimate_grids(model.cpu().eval(), frames)
    about = {"size": camera.size, "fov": camera.fov, "depth_range": model.depth_range}
    expected, metadata = {"depth": depth, "confidence": confidence}, {ABOUT_KEY: json.dumps(about)}
    return export_checked(model, {"frames": frames}, expected, path, TOLERANCE, metadata)


def _learn(model: MobileNeTTT, config: DepthConfig, examples: _Examples, folder: Path) -> Path:
    device, held_out, calls = best_device(), examples.held_out, itertools.count()
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    model.depth_range = examples.reach

    def loss_of(samples: Samples) -> torch.Tensor:
        frames, depth, mask = (torch.from_numpy(part).to(device) for part in samples[:3])
        model.first_layers().requires_grad_(next(calls) % _FIRST_LAYERS_EVERY == 0)
        return model.loss(frames, depth, mask)

    def validate() -> dict[str, float]:
        scores = score(functools.partial(estimate_grids, model), held_out)["upright"]
        return {name: scores[name] for name in ("ARE", "δ1", "F1")}

    config.write(folder)
    fit(model, examples.batches, loss_of, validate, config, folder)
    save_weights(model, folder / WEIGHTS.name)
    export(model, examples.camera, held_out[0].frames, folder / SHIPPED.name)
    return folder / SHIPPED.name


def train(
    *,
    data: Path | str | None = None,
    fov: float | None = None,
    intrinsics: Sequence[float] | None = None,
    ignore_depth: bool = False,
    topics: dict[str, str] | None = None,
    textures: Path | str | None = None,
    props: Path | str | None = None,
    start: Path | str | None = None,
    backbone: str | None = None,
    steps: int | None = None,
    batch_size: int = 32,
    learning_rate: float | None = None,
    seed: int = 0,
    out: Path | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Train on `data`, or else on fresh simulated examples. Returns the exported model's path.

    Args:
        data: A dataset's folder; or a bag, a recording or a posed sequence, which parallax labels.
        fov: Its camera's horizontal view in radians, if it does not say.
        intrinsics: (fx, fy, cx, cy) in pixels, in place of `fov`.
        ignore_depth: Label a posed sequence by parallax even if it has depth images.
        topics: A bag's `image_topic`, `camera_info_topic` and `odometry_topic`, if it has a choice.
        textures: A folder of pictures for the surfaces of some simulated worlds.
        props: A folder of meshes to stand in some of them.
        start: `"shipped"`, a run's folder or a `.safetensors` file to fine-tune. Without it, the
            backbone starts from its ImageNet weights.
        backbone: One of `BACKBONES`.
        steps: Updates of the weights.
        batch_size: Examples in each step.
        learning_rate: At its peak.
        seed: Of the examples and the first weights.
        out: The run's folder.
        overwrite: Replace an earlier run there.
    """
    if start and backbone:
        raise UsageError("Give weights to start from or a backbone, not both.")
    if not data and (fov or intrinsics is not None or ignore_depth or topics):
        raise UsageError("A field of view, intrinsics or topics describe data, and none is given.")
    if data and (textures or props):
        raise UsageError("Textures and props dress simulated worlds, so they do not go with data.")
    config = DepthConfig.checked(
        algorithm="mobilenettt",
        steps=(2_000 if start else 20_000) if steps is None else steps,
        seed=seed,
        backbone=backbone or DEFAULT_BACKBONE,
        batch_size=batch_size,
        learning_rate=2e-3 if learning_rate is None else learning_rate,
        data=data and Path(data).absolute(),
        fov=fov,
        intrinsics=intrinsics,
        ignore_depth=ignore_depth,
        topics=topics or {},
        textures=textures and Path(textures).absolute(),
        props=props and Path(props).absolute(),
    )
    examples = _Examples(config)
    torch.manual_seed(seed)
    path = None
    if start:
        path = WEIGHTS if str(start) == "shipped" else Path(start)
        model = load_weights(path := path / WEIGHTS.name if path.is_dir() else path)
        config.backbone = model.backbone_name
    else:
        model = MobileNeTTT(config.backbone)
    return _learn(model, config, examples, config.begin(out, overwrite, path))


def resume(folder: Path, steps: int | None = None) -> Path:
    config = DepthConfig.resumed(folder, steps)
    model = MobileNeTTT(config.backbone, pretrained=False)
    return _learn(model, config, _Examples(config), folder)
