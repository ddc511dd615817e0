"""MobileNeTTT (Boretti, thesis 6.1 to 6.3): two frames in, coarse depth and confidence out."""

import json
import logging
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from torch import nn

from taugym.core.errors import unknown
from taugym.core.grid import RANGE
from taugym.learning.depth.grid_head import GridHead, Grids, grid_loss, in_metres
from taugym.learning.weights import read_description, write_weights

BACKBONES = {
    "mobilenetv3-small": "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3-large": "mobilenetv3_large_100.ra_in1k",
    "mobilevit-xs": "mobilevit_xs.cvnets_in1k",
    "resnet-50": "resnet50.a1_in1k",
}
DEFAULT_BACKBONE = "mobilenetv3-small"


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

    def first_layers(self) -> nn.ModuleList:
        """The attention and what works on the finest maps: few weights, and a costly gradient."""
        if not self.attention:
            return nn.ModuleList()
        backbone: Any = self.backbone
        early = backbone.conv_stem, backbone.bn1, *backbone.blocks[:2]
        return nn.ModuleList([self.attention, *early])

    def scaled(self, frames: torch.Tensor) -> Grids:
        """Depth on [0, 1], and confidence."""
        weights = self.attention(frames) if self.attention else 1.0
        centered = frames.contiguous(memory_format=torch.channels_last).float() - 116
        grids: Grids = self.head(*self.backbone(centered * (weights / 58)))
        return grids

    def forward(self, frames: torch.Tensor) -> Grids:
        """Depth in metres, and confidence."""
        return in_metres(self.scaled(frames), self.depth_range)

    def loss(self, frames: torch.Tensor, depth: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return grid_loss(self.scaled(frames), depth, mask, self.depth_range)


def save_weights(model: MobileNeTTT, path: Path) -> None:
    about = json.dumps({"backbone": model.backbone_name, "depth_range": model.depth_range})
    write_weights(model, path, "network", about)


def load_weights(path: Path) -> MobileNeTTT:
    about = read_description(path, "network", "MobileNeTTT")
    model = MobileNeTTT(**json.loads(about), pretrained=False)
    model.load_state_dict(safetensors.torch.load_file(path))
    return model
