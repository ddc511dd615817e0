"""Variations of an example that users' cameras will bring."""

from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from taugym.core.arrays import Array, ByteArray
from taugym.core.grid import COLUMNS, ROWS
from taugym.learning.depth.samples import Samples, joined
from taugym.perception.reframing import LEAST_HEIGHT, LEAST_WIDTH, cells_within

_MIRROR_LAG, _KEPT = 50, 4096  # steps; examples
_RELIT_SHARE, _GREY_SHARE, _SHADED_SHARE = 0.7, 0.1, 0.4  # the last two are of those relit
_SHAPES = 1, 1, 0.75, 0.42  # 4:3, 16:9, and the strip of a car's camera
_STRETCH, _SHIFT, _SPLICED_SHARE = 0.18, (0.08, 0.02), 0.5  # the first two are deviations
_LUMA, _LEVELS = np.array([0.299, 0.587, 0.114]), np.linspace(0, 1, 256)


def relight(frames: ByteArray, rng: np.random.Generator) -> None:
    """Other colours, patches of shade, and a tone curve that may crush blacks and clip whites."""
    saturation = rng.uniform(0.3, 1.2) * (rng.random() >= _GREY_SHARE)
    order = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)
    mixing = (saturation * np.eye(3)[order] + (1 - saturation) * _LUMA).astype(np.float32)
    levels = mixing @ frames.reshape(len(frames) // 3, 3, -1).astype(np.float32)
    if rng.random() < _SHADED_SHARE:
        coarse = rng.standard_normal(rng.integers(3, (24, 12)), np.float32)
        noise = cv2.resize(coarse, frames.shape[:0:-1], interpolation=cv2.INTER_CUBIC).ravel()
        levels *= 1 - rng.uniform(0.1, 0.7) * (noise * 2 ** rng.uniform(-1, 3)).clip(0, 1)
    gamma, gain = 2 ** rng.normal((0.1, 0.3), (0.35, 0.45))
    curve = (255 * gain * _LEVELS**gamma + rng.normal(0, 8)).clip(0, 255).astype(np.uint8)
    frames[:] = cv2.LUT(cv2.convertScaleAbs(levels.reshape(len(frames), -1)), curve).reshape(
        frames.shape
    )


def _narrow(samples: Samples, row: int, across: float, down: float) -> None:
    """Black out all but the middle, as a camera with a narrower view looks once resampled."""
    frames = samples.frames[row]
    top, left = (
        round((1 - s) * n / 2) for s, n in zip((down, across), frames.shape[1:], strict=True)
    )
    frames[:, :top] = frames[:, frames.shape[1] - top :] = 0
    frames[:, :, :left] = frames[:, :, frames.shape[2] - left :] = 0
    samples.mask[row] &= np.outer(cells_within(down, ROWS), cells_within(across, COLUMNS))


def narrow_some(samples: Samples, rng: np.random.Generator, share: float) -> None:
    for row in range(len(samples.frames)):
        if rng.random() < share:
            across = min(rng.uniform(LEAST_WIDTH, 1.2), 1)
            _narrow(samples, row, across, rng.uniform(LEAST_HEIGHT, across))


def _warped(image: Array, zoom: Array, shift: Array, border: int) -> Array:
    """About its middle. `shift` is in shares of each side."""
    size = np.array(image.shape[::-1])
    matrix = np.column_stack([np.diag(zoom), (size - 1) / 2 * (1 - zoom) + shift * size])
    return np.asarray(cv2.warpAffine(image, matrix, size.tolist(), borderMode=border))


def _reshape_scene(samples: Samples, row: int, rng: np.random.Generator) -> None:
    """Stretching a picture upward brings its scene nearer, and sideways makes that wider."""
    zoom = np.exp(rng.normal(0, _STRETCH) + rng.normal(0, (_STRETCH, 0)))
    shift, (frames, depth, mask, _) = rng.normal(0, _SHIFT), samples.take(row)
    frames[:] = [_warped(plane, zoom, shift, cv2.BORDER_REFLECT) for plane in frames]
    known, nearness, surface = (
        _warped(each.astype(np.float32), zoom, shift, cv2.BORDER_REFLECT)
        for each in (depth > 0, (depth > 0) / depth.clip(1e-3), mask)
    )
    mask[:] = (surface > known / 2) & (known > 0.6)
    depth[:] = (known > 0.6) * known / nearness.clip(1e-3) / np.where(mask, zoom[1], 1)


def multiplied(batches: Iterator[Samples], seed: int) -> Iterator[Samples]:
    """New scenes from a recording's few: each is reshaped, and some get one side of another."""
    rng = np.random.default_rng(seed)
    for samples in batches:
        for row in range(len(samples.frames)):
            _reshape_scene(samples, row, rng)
        for row in np.flatnonzero(rng.random(len(samples.frames)) < _SPLICED_SHARE).tolist():
            cut, other = rng.integers(4, COLUMNS - 3), rng.integers(len(samples.frames))
            for part in samples:
                first = cut * part.shape[-1] // COLUMNS
                part[row, ..., first:] = part[other, ..., first:]
        yield samples


def reused(batches: Iterator[Samples], size: int, uses: int, seed: int) -> Iterator[Samples]:
    """Batches drawn from the latest examples, each about `uses` times, as rendering is slow."""
    rng, kept = np.random.default_rng(seed), deque[Samples](maxlen=_KEPT)
    for fresh in batches:
        kept.extend(fresh.take(slice(row, row + 1)) for row in range(len(fresh.frames)))
        for _ in range(-(-uses * len(fresh.frames) // size)):
            yield joined(kept[row] for row in rng.integers(len(kept), size=size))


def augmented(batches: Iterator[Samples], seed: int, narrow: float = 0.12) -> Iterator[Samples]:
    """Batches of twice the size: each example comes again some steps later, mirrored.

    `narrow` is the share of them that get a narrower view.
    """
    rng, waiting = np.random.default_rng(seed), deque[Samples](maxlen=_MIRROR_LAG)
    for fresh in batches:
        waiting.append(fresh)
        samples = joined([fresh, waiting[0].mirrored()])
        for row in range(len(samples.frames)):
            if rng.random() < _RELIT_SHARE:
                relight(samples.frames[row], rng)
            if rng.random() < narrow:
                across = rng.uniform(LEAST_WIDTH, 1)
                _narrow(samples, row, across, max(across * rng.choice(_SHAPES), LEAST_HEIGHT))
        yield samples
