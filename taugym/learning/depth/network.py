"""MobileNeTTT (Boretti, thesis 6.1 to 6.3): two frames in, coarse depth and confidence out."""

import json
import logging
import math
from pathlib import Path

import safetensors.torch
import timm
import torch
from torch import nn
from torch.nn import functional

from taugym.core.errors import UsageError, unknown
from taugym.core.files import replacing
from taugym.core.grid import COLUMNS, RANGE, ROWS
from taugym.core.runtime import FORMAT_KEY, MODEL_FORMAT

BACKBONES = {
    "mobilenetv3-small": "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3-large": "mobilenetv3_large_100.ra_in1k",
    "mobilevit-xs": "mobilevit_xs.cvnets_in1k",
    "resnet-50": "resnet50.a1_in1k",
}
DEFAULT_BACKBONE = "mobilenetv3-small"
_SPAN = math.log(100)  # depth is put on [0, 1] by its logarithm, from a hundredth of the range up
DEPTH_WEIGHT, DATA_WEIGHT, NO_DATA_WEIGHT = 20.0, 0.5, 0.5  # the three λ of eq. 6.2


class ChannelAttention(nn.Module):
    """A weight for each input channel, which a 6-3-6 perceptron gets from their maxima."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Linear(3, 6)
        nn.init.constant_(last.bias, 2.0)  # nearly open, so the pretrained filters start as trained
        self.scores = nn.Sequential(nn.Linear(6, 3), nn.ReLU(), last, nn.Sigmoid())

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.scores(frames.amax(dim=(2, 3)) / 255)
        return scores[:, :, None, None]


def _mixing(inputs: int, outputs: int, size: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _resized(features: torch.Tensor, size: tuple[int, ...]) -> torch.Tensor:
    return functional.interpolate(features, size, mode="bilinear")


class GridHead(nn.Module):
    """Merges a backbone's three coarsest maps into the grid, so that features keep their place."""

    def __init__(self, fine: int, middle: int, coarse: int, width: int = 48) -> None:
        super().__init__()
        self.context = nn.Conv2d(coarse, width, 1)
        self.coarse = nn.Sequential(_mixing(coarse, width, 1), _mixing(width, width, 3))
        self.middle, self.fine = nn.Conv2d(middle, width, 1), nn.Conv2d(fine, width, 1)
        self.merge = _mixing(width, width, 3)
        self.place = nn.Parameter(torch.randn(1, width, ROWS, COLUMNS) * 0.1)
        last = nn.Conv2d(32, 2, 1)
        last.weight.data *= 0.1
        nn.init.constant_(last.bias, 0.7)  # type: ignore[arg-type]
        self.out = nn.Sequential(_mixing(width, 32, 3), last)

    def forward(
        self, fine: torch.Tensor, middle: torch.Tensor, coarse: torch.Tensor
    ) -> torch.Tensor:
        top = self.coarse(coarse) + self.context(coarse.mean(dim=(2, 3), keepdim=True))
        merged = self.merge(self.middle(middle) + _resized(top, middle.shape[2:]))
        cells = self.fine(_resized(fine, (ROWS, COLUMNS))) + _resized(merged, (ROWS, COLUMNS))
        grid: torch.Tensor = self.out(cells + self.place)
        return grid


class MobileNeTTT(nn.Module):
    """Takes uint8 (n, 6, height, width): the earlier RGB frame, then the later one."""

    def __init__(
        self, backbone: str = DEFAULT_BACKBONE, depth_range: float = RANGE, pretrained: bool = True
    ) -> None:
        super().__init__()
        if backbone not in BACKBONES:
            raise unknown("backbone", backbone, BACKBONES)
        self.backbone_name, self.depth_range = backbone, depth_range
        self.attention = ChannelAttention() if backbone == DEFAULT_BACKBONE else None
        logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the unused classifier
        self.backbone = timm.create_model(
            BACKBONES[backbone], pretrained, features_only=True, in_chans=6, out_indices=(2, 3, 4)
        )
        self.head = GridHead(*self.backbone.feature_info.channels())  # type: ignore[union-attr, operator]

    def scaled(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Depth on [0, 1], and confidence."""
        weights = self.attention(frames) if self.attention else 1.0
        centered = frames.contiguous(memory_format=torch.channels_last).float() - 116
        grid = self.head(*self.backbone(centered * (weights / 58)))
        return grid[:, 0].relu(), grid[:, 1].sigmoid()

    def forward(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Depth in metres, and confidence."""
        depth, confidence = self.scaled(frames)
        return self.depth_range * torch.exp(_SPAN * (depth.clamp(max=1) - 1)), confidence

    def loss(self, frames: torch.Tensor, depth: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Equation 6.2, as a mean over cells."""
        estimate, confidence = self.scaled(frames)
        truth = (1 + (depth / self.depth_range).log() / _SPAN).clamp(0, 1)
        mask = mask.float()
        mask_weight = DATA_WEIGHT * mask + NO_DATA_WEIGHT * (1 - mask)
        cells = (
            DEPTH_WEIGHT * mask * (truth - estimate) ** 2 + mask_weight * (mask - confidence) ** 2
        )
        return cells.mean()


def save_weights(model: MobileNeTTT, path: Path) -> None:
    about = json.dumps({"backbone": model.backbone_name, "depth_range": model.depth_range})
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(
            safetensors.torch.save(weights, {FORMAT_KEY: str(MODEL_FORMAT), "network": about})
        )


def load_weights(path: Path) -> MobileNeTTT:
    try:
        with safetensors.safe_open(path, "pt") as file:  # type: ignore[no-untyped-call, unused-ignore]
            metadata = file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"{path} is not a readable .safetensors file: {error}") from None
    if metadata.get(FORMAT_KEY) != str(MODEL_FORMAT) or "network" not in metadata:
        raise UsageError(f"{path} does not hold MobileNeTTT weights in format {MODEL_FORMAT}.")
    model = MobileNeTTT(**json.loads(metadata["network"]), pretrained=False)
    model.load_state_dict(safetensors.torch.load_file(path))
    return model
