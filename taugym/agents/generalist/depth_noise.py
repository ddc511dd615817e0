"""A cheap model of what a camera's grid gets wrong.

Its blur and noise were fitted to 1,900 steps of `fused` on tuning seeds, against the true grid.
The unknown cells stand for other perceptions, since `fused` had none there.
"""

import math

import numpy as np

from taugym.core.arrays import Array, FloatArray, IntArray, Record, record_type
from taugym.core.grid import COLUMNS, RANGE, ROWS
from taugym.jit.compiled import inline, kernel, stack_array
from taugym.jit.rng import chance, reseed, uniform

_CELLS, _STREAM = ROWS * COLUMNS, 2**33
_BLUR, _LIFETIME = 0.19, 0.25  # each neighbour's share of a cell, and seconds that an error lasts
_ERRORS = np.array([0.14, 0.14, 0.15, 0.15, 0.16, 0.15, 0.09, 0.045, 0.04, 0.04])  # of log depth
_ALONG, _DOWN = 0.7, 0.75  # the correlation of the noise with the next column and the next row

DEPTH_NOISE = record_type(
    rng=np.uint64,
    strength=np.float64,  # 0 for the true grid, and 1 for errors like those of `fused`
    scale=np.float64,
    tilt=np.float64,  # a share of the depth, by which the bottom row is off
    unknown_above=np.float64,  # the noise at which a cell drops out
    noise=(np.float32, _CELLS),
)


@kernel
def draw_noise(noises: Array, ids: IntArray, seeds: IntArray, exact: Array) -> None:
    for row, index in enumerate(ids):
        own = noises[index]
        reseed(own, seeds[row], _STREAM)
        own.strength = 0.0 if exact[row] else uniform(own, 0.3, 1.4)
        own.scale, own.tilt = 1 + 0.15 * uniform(own, -1.0, 1.0) ** 3, uniform(own, -0.04, 0.04)
        own.unknown_above = uniform(own, 0.2, 2.0) if chance(own, 0.25) else math.inf
        own.noise[:] = 0.0


@inline
def _stir(own: Record, kept: float) -> None:
    """Renew a field of unit variance that is smooth in space and in time."""
    above, fresh = stack_array(np.float64, COLUMNS), math.sqrt(1 - kept**2)
    for row in range(ROWS):
        left = uniform(own, -1.73, 1.73)
        for column in range(COLUMNS):
            left = _ALONG * left + math.sqrt(3 * (1 - _ALONG**2)) * uniform(own, -1.0, 1.0)
            above[column] = _DOWN * above[column] + math.sqrt(1 - _DOWN**2) * left if row else left
            at = row * COLUMNS + column
            own.noise[at] = kept * own.noise[at] + fresh * above[column]


@kernel
def add_noise(noises: Array, ids: IntArray, period: float, depths: FloatArray) -> None:
    """Give true depths, (robots, rows, columns), an estimate's errors in place."""
    for place, index in enumerate(ids):
        own = noises[index]
        if not own.strength:
            continue
        _stir(own, math.exp(-period / _LIFETIME))
        for row in range(ROWS):
            line, blur = depths[place, row], _BLUR * own.strength
            left, scale = line[0] + 1e-3, own.scale * (1 + own.tilt * (2 * row / ROWS - 1))
            for column in range(COLUMNS):
                true, right = line[column] + 1e-3, line[min(column + 1, COLUMNS - 1)] + 1e-3
                noise = own.noise[row * COLUMNS + column]
                # Most errors are small and a few are large, and the large ones are far away.
                error = _ERRORS[row] * own.strength * noise * abs(noise) / math.sqrt(3)
                error *= min(0.5 + 0.25 * true, 1.2)
                found = scale * true * math.exp(error + blur * math.log(left * right / true**2))
                line[column], left = min(found, RANGE) * (noise < own.unknown_above), true
