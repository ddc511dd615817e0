"""MESA, the Memory of Events through Spatial Attention (Boretti, thesis 10)."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from taugym.learning.export import export_checked

_SIDE, _BLOCK = 7, 4


def _block_taps() -> torch.Tensor:
    """For a 3×3 convolution between blocks of pixels, the tap of the 7×7 one that each weight is.

    Index 49 stands for zero. The shape is (pixel out, pixel in, 3, 3).
    """
    out, inside, block = np.ogrid[:_BLOCK, :_BLOCK, -1:2]
    tap = block * _BLOCK + inside - out + _SIDE // 2
    rows, columns = tap[:, None, :, None, :, None], tap[None, :, None, :, None, :]
    valid = (rows >= 0) & (rows < _SIDE) & (columns >= 0) & (columns < _SIDE)
    taps = np.where(valid, rows * _SIDE + columns, _SIDE**2)
    return torch.from_numpy(taps.reshape(_BLOCK**2, _BLOCK**2, 3, 3))


class Mesa(nn.Module):
    """M = clip(K ⊙ M + R, 0, 1), with K = sigmoid(conv7×7(mean and max of M over its channels)).

    `mesa(state, fresh)` is one update of (n, C, H, W) tensors. `mesa.over(sequence)` takes
    (n, steps, C, H, W) and gives the last state, to go into any backbone.
    """

    def __init__(self) -> None:
        super().__init__()
        # It starts by keeping what is active, since an empty memory always halves.
        self.weight = nn.Parameter(torch.full((2, _SIDE, _SIDE), 0.08))
        self.weight.data[1, _SIDE // 2, _SIDE // 2] = 2.0
        self._taps = nn.Buffer(_block_taps(), persistent=False)

    def _kernel(self) -> torch.Tensor:
        weights = functional.pad(self.weight.flatten(1), (0, 1))[:, self._taps]
        return weights.transpose(0, 1).flatten(1, 2)

    def _blocks(self, images: torch.Tensor) -> torch.Tensor:
        """(..., C, 16, H / 4, W / 4). A convolution with one output is slow; one with 16 is not."""
        height, width = images.shape[-2:]
        if height % _BLOCK or width % _BLOCK:
            images = functional.pad(images, (0, -width % _BLOCK, 0, -height % _BLOCK))
        return torch.unflatten(functional.pixel_unshuffle(images, _BLOCK), -3, (-1, _BLOCK**2))

    def _images(self, blocks: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        images = functional.pixel_shuffle(blocks.flatten(1, 2), _BLOCK)
        return images[..., : like.shape[-2], : like.shape[-1]]

    def _forgetting(self, blocks: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
        first, *others = blocks.unbind(1)
        total, highest = first, first
        for channel in others:
            total, highest = total + channel, torch.maximum(highest, channel)
        pooled = torch.cat([total / blocks.shape[1], highest], 1)
        return functional.conv2d(pooled, kernel, padding=1).sigmoid()[:, None]

    def forward(self, state: torch.Tensor, fresh: torch.Tensor) -> torch.Tensor:
        factors = self._images(self._forgetting(self._blocks(state), self._kernel()), state)
        return (factors * state + fresh).clamp(0, 1)

    def over(self, sequence: torch.Tensor, state: torch.Tensor | None = None) -> torch.Tensor:
        """The same as `forward` for each step in turn, from zero or from `state`."""
        kernel = self._kernel()
        blocks = self._blocks(torch.zeros_like(sequence[:, 0]) if state is None else state)
        for fresh in sequence.unbind(1):
            kept = torch.addcmul(self._blocks(fresh), self._forgetting(blocks, kernel), blocks)
            blocks = functional.hardtanh(kept, 0, 1)
        return self._images(blocks, sequence)

    def export(self, path: Path | str, shape: tuple[int, int, int]) -> None:
        """Write the update of a (C, H, W) memory as ONNX, for `perception.EventMemory`."""
        state, fresh = np.random.default_rng(0).random((2, 2, *shape), np.float32) ** 4
        with torch.no_grad():
            updated = self.cpu()(torch.from_numpy(state), torch.from_numpy(fresh)).numpy()
        export_checked(self, {"state": state, "fresh": fresh}, {"next": updated}, Path(path), 1e-4)
