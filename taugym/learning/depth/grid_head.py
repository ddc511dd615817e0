"""What the depth networks share: the layers that fill the grid, their scale, and their loss."""

import math

import torch
from torch import nn
from torch.nn import functional

from taugym.core.arrays import Array, FloatArray
from taugym.core.grid import COLUMNS, ROWS

_SPAN = math.log(100)  # depth is put on [0, 1] by its logarithm, from a hundredth of the range up
DEPTH_WEIGHT, DATA_WEIGHT, NO_DATA_WEIGHT = 20.0, 0.5, 0.5  # the three λ of eq. 6.2

Grids = tuple[torch.Tensor, torch.Tensor]  # depth and confidence


def mixing(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _resized(features: torch.Tensor, size: tuple[int, ...]) -> torch.Tensor:
    return functional.interpolate(features, size, mode="bilinear")


class GridHead(nn.Module):
    """Merges a backbone's three coarsest maps into the grid, so that features keep their place."""

    def __init__(self, fine: int, middle: int, coarse: int, width: int = 48) -> None:
        super().__init__()
        self.context = nn.Conv2d(coarse, width, 1)
        self.coarse = nn.Sequential(mixing(coarse, width, 1), mixing(width, width, 3))
        self.middle, self.fine = nn.Conv2d(middle, width, 1), nn.Conv2d(fine, width, 1)
        self.merge = mixing(width, width, 3)
        self.place = nn.Parameter(torch.randn(1, width, ROWS, COLUMNS) * 0.1)
        last = nn.Conv2d(32, 2, 1)
        last.weight.data *= 0.1
        nn.init.constant_(last.bias, 0.7)  # type: ignore[arg-type]
        self.out = nn.Sequential(mixing(width, 32, 3), last)

    def forward(self, fine: torch.Tensor, middle: torch.Tensor, coarse: torch.Tensor) -> Grids:
        """Depth on [0, 1], and confidence."""
        top = self.coarse(coarse) + self.context(coarse.mean(dim=(2, 3), keepdim=True))
        merged = self.merge(self.middle(middle) + _resized(top, middle.shape[2:]))
        cells = self.fine(_resized(fine, (ROWS, COLUMNS))) + _resized(merged, (ROWS, COLUMNS))
        grid = self.out(cells + self.place)
        return grid[:, 0].relu(), grid[:, 1].sigmoid()


def in_metres(scaled: Grids, depth_range: float) -> Grids:
    return depth_range * torch.exp(_SPAN * (scaled[0].clamp(max=1) - 1)), scaled[1]


@torch.no_grad()
def estimate_grids(network: nn.Module, *inputs: Array) -> tuple[FloatArray, FloatArray]:
    """Depth in metres, and confidence, on whichever device the network is."""
    device = next(network.parameters()).device
    depth, confidence = network(*(torch.from_numpy(each).to(device) for each in inputs))
    return depth.cpu().numpy(), confidence.cpu().numpy()


def grid_loss(
    scaled: Grids, depth: torch.Tensor, mask: torch.Tensor, depth_range: float
) -> torch.Tensor:
    """Equation 6.2, as a mean over cells. One whose `depth` is 0 is unknown, and costs nothing."""
    (estimate, confidence), mask = scaled, mask.float()
    truth = (1 + (depth / depth_range).log() / _SPAN).clamp(0, 1)
    mask_weight = DATA_WEIGHT * mask + NO_DATA_WEIGHT * (1 - mask)
    cells = DEPTH_WEIGHT * mask * (truth - estimate) ** 2 + mask_weight * (mask - confidence) ** 2
    return (cells * (depth > 0)).mean()
