"""A small U-Net over blocks of 4×4 pixels. It works on depths relative to what motion shows."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from taugym.core.grid import RANGE
from taugym.perception.fused import FEATURES
from taugym.perception.parallax.state import CONFIDENCE, DEPTH

_WIDTHS = 16, 32, 48, 64
_USUAL_DEPTH, _LITTLE = math.log(2.0), 0.003  # with less trusted evidence than that, the usual one
_AGREEING, _NEAR = math.log(1.25), math.log(2.5)
_CELL, _NUDGE = (3, 2), 0.15  # blocks; of log depth


class Estimate(NamedTuple):
    """Each is (n, 1, rows, columns)."""

    depth: torch.Tensor  # its logarithm
    chance: torch.Tensor  # the logit of its cell's being within 25%
    trusted: torch.Tensor  # the same for the evidence alone


class _Residual(nn.Conv2d):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return (super().forward(maps) + maps).relu()


def _halving(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.ReLU(), _Residual(outputs))


class Fusion(nn.Module):
    """First it judges the evidence. The mean of what it trusts is the unit of all that follows."""

    unscaled: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        fine, coarse, pairs = _WIDTHS[0], _WIDTHS[-1], list(pairwise(_WIDTHS))
        self.first, self.stem = nn.Conv2d(FEATURES, fine, 1), _Residual(fine)
        self.register_buffer("unscaled", (torch.arange(FEATURES) != DEPTH).float()[:, None, None])
        self.judge, self.motion = nn.Conv2d(fine, 1, 1), nn.Conv2d(3, fine, 1)
        self.down = nn.ModuleList(_halving(*pair) for pair in pairs)
        self.context = nn.Sequential(
            nn.Conv2d(coarse + 2, coarse, 1), nn.ReLU(), nn.Conv2d(coarse, coarse, 1)
        )
        self.middle = nn.Sequential(_Residual(coarse), _Residual(coarse))
        self.narrow = nn.ModuleList(nn.Conv2d(wide, slim, 1) for slim, wide in pairs[::-1])
        self.up = nn.ModuleList(_Residual(slim) for slim, _ in pairs[::-1])
        self.head = nn.Conv2d(fine, 4, 1)

    def estimate(self, features: torch.Tensor) -> Estimate:
        features = features.permute(0, 3, 1, 2)
        evidence, sure = (features[:, each : each + 1] for each in (DEPTH, CONFIDENCE))
        weights = self.first.weight * self.unscaled  # it must not see the evidence's own scale
        maps = self.stem(functional.conv2d(features, weights, self.first.bias).relu())
        trusted = self.judge(maps)
        weight = trusted.sigmoid().square() * sure
        amount = weight.mean(dim=(2, 3), keepdim=True) + _LITTLE
        unit = (
            (weight * evidence).mean(dim=(2, 3), keepdim=True) + _LITTLE * _USUAL_DEPTH
        ) / amount
        relative = evidence - unit
        seen = torch.cat([relative * sure, 2 * relative * weight, weight], 1)
        skips = [maps + self.motion(seen)]
        for halving in self.down:
            skips.append(halving(skips[-1]))
        maps = skips.pop()
        whole = torch.cat([maps.mean(dim=(2, 3), keepdim=True), unit - 1, amount.log() / 2 + 1], 1)
        maps = self.middle(maps + self.context(whole))
        for narrow, residual in zip(self.narrow, self.up, strict=True):
            larger = functional.interpolate(narrow(maps), scale_factor=2.0, mode="bilinear")
            maps = residual(larger + skips.pop())
        prior, nudge, gate, chance = self.head(maps).split(1, dim=1)
        # Evidence that passes the gate is hardly changed, so a strange picture cannot spoil it.
        depth = (unit + prior).lerp(evidence + _NUDGE * nudge.tanh(), (gate + trusted).sigmoid())
        return Estimate(depth, chance, trusted)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(n, 2, rows, columns): depths in metres up to the range, and chances."""
        depth, chance, _ = self.estimate(features)
        return torch.cat([depth.exp().clamp(max=RANGE), chance.sigmoid()], 1)


def _robust(error: torch.Tensor) -> torch.Tensor:
    """Small errors count in full, and a wild one for little more than a bad one."""
    return (1 + error.abs() * 2).log().mean() / 2


def loss(
    found: Estimate, evidence: torch.Tensor, truth: torch.Tensor, most: torch.Tensor
) -> torch.Tensor:
    """All are logarithms of depths. A `truth` of `most` means that far or further."""
    depth, chance, trusted = (each[:, :, : truth.shape[2]] for each in found)
    is_open = truth > most - 0.01
    error = torch.where(is_open, (depth - most - 0.05).clamp(max=0), depth - truth)
    cells, true_cells = (
        functional.avg_pool2d(each.minimum(most).exp(), _CELL).log() for each in (depth, truth)
    )
    off = cells - true_cells
    hits = functional.interpolate((off.abs() < _AGREEING).float(), scale_factor=_CELL)
    agrees = ((evidence.minimum(most) - truth).abs() < _AGREEING).float()
    # To take something near for far is the error that causes collisions.
    missed = ((off - 1.5 * _AGREEING).clamp(min=0) * (true_cells < _NEAR)).mean()
    judged = functional.binary_cross_entropy_with_logits
    judging = judged(chance, hits) + judged(trusted, agrees)
    return _robust(error) + _robust(off) + 1.5 * missed + 0.1 * judging
