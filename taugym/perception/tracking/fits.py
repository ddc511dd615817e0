"""The paper's baselines: curves fitted to the latest samples, and carried on in even time steps."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.perception.tracking.sampling import DT, RADIUS, RADIUS_WEIGHT, SPACING, X, Y, as_tracks

_SLOW_STEP = 0.05  # seconds between the points of a forecast that has nothing to go on
_CYCLES = np.geomspace(0.15, 8, 24)  # the sinusoids that are tried, by cycles in the window


class _Window:
    """Samples, with time scaled to run from -1 to 0. Those from before the track weigh nothing."""

    def __init__(self, history: FloatArray, length: int, ahead: int) -> None:
        self.points = points = history[:, -length:].astype(float)
        steps = points[:, 1:, DT]
        self.weights = np.c_[steps > 0, np.ones(len(points))]
        span, gaps = steps.sum(axis=1, keepdims=True), (steps > 0).sum(axis=1, keepdims=True)
        self.count, self.step = gaps + 1, np.where(gaps, span / np.maximum(gaps, 1), _SLOW_STEP)
        span = np.where(gaps, span, 1.0)
        past = np.c_[np.zeros(len(points)), steps.cumsum(axis=1)]
        future = self.step * np.arange(1, ahead + 1)
        self.times, self.length = np.c_[past - past[:, -1:], future] / span, points.shape[1]

    def fit(self, terms: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Least squares over `terms` (..., n, times, k). Gives the curves, and their errors."""
        past = terms[..., : self.length, :] * self.weights[..., None]
        # A term needs a sample more than those before it; one that lacks it is left out.
        past *= np.arange(terms.shape[-1]) < self.count[..., None]
        normal = past.mT @ past + 1e-9 * np.eye(terms.shape[-1])
        curves = (terms @ np.linalg.solve(normal, past.mT @ values[..., None]))[..., 0]
        errors = (self.weights * (curves[..., : self.length] - values) ** 2).sum(axis=-1)
        return curves[..., self.length :], errors

    def polynomial(self, column: int, degree: int) -> FloatArray:
        return self.fit(self.times[..., None] ** np.arange(degree + 1), self.points[..., column])[0]

    def sinusoid(self, column: int) -> FloatArray:
        """At any one frequency the fit is linear, so a search over those cannot diverge."""
        cycles, rows = np.repeat(_CYCLES[:, None], len(self.points), 1), np.arange(len(self.points))
        for spread in (0.15, 0.04, 0.01, 0.002, 0):
            angles = 2 * np.pi * cycles[..., None] * self.times
            terms = np.stack([np.ones_like(angles), np.sin(angles), np.cos(angles)], axis=-1)
            curves, errors = self.fit(terms, self.points[..., column])
            best = (errors + 1e-6 * cycles).argmin(axis=0)
            cycles = cycles[best, rows] * np.exp(spread * np.linspace(-1, 1, 7))[:, None]
        found: FloatArray = curves[best, rows]
        return found


def linear_radius(history: FloatArray, steps: FloatArray) -> FloatArray:
    """The radius at the ends of some coming time `steps`, along the line through the last five."""
    window = _Window(history, FITS["linear"].w_in, 2)
    first, second = window.polynomial(RADIUS, 1).T[..., None]
    radius: FloatArray = first + (second - first) * (steps.cumsum(axis=1) / window.step - 1)
    return radius


def usual_spread(forecast: FloatArray) -> FloatArray:
    """For a method with no idea of its own error: half of the way that the samples would cover."""
    pixels = SPACING / 2 * np.arange(1, forecast.shape[1] + 1)
    spread = np.c_[pixels, pixels, pixels / RADIUS_WEIGHT, np.full_like(pixels, 0.5)]
    return np.broadcast_to(spread.astype(np.float32), forecast.shape)


@dataclass(frozen=True)
class Fit:
    """Polynomials through the last `w_in` samples. If `periodic`, y = A sin(2π f t + φ) + B."""

    with_radius: ClassVar[bool] = False
    w_in: int
    w_out: int = 15
    degree: int = 1
    periodic: bool = False

    def forecast(self, history: FloatArray) -> FloatArray:
        history = as_tracks(history)
        window = _Window(history, self.w_in, self.w_out)
        x = window.polynomial(X, self.degree)
        y = window.sinusoid(Y) if self.periodic else window.polynomial(Y, self.degree)
        steps = np.repeat(window.step, self.w_out, axis=1)
        return np.stack([x, y, linear_radius(history, steps), steps], axis=-1).astype(np.float32)

    def forecast_with_spread(self, history: FloatArray) -> tuple[FloatArray, FloatArray]:
        return (found := self.forecast(history)), usual_spread(found)


class Standstill(Fit):
    """No forecast: the circle stays at its last sample."""

    def forecast(self, history: FloatArray) -> FloatArray:
        points = np.repeat(as_tracks(history)[:, -1:], self.w_out, axis=1).astype(np.float32)
        points[..., DT] = _SLOW_STEP
        return points


FITS = {
    "linear": Fit(5),
    "quadratic": Fit(15, degree=2),
    "sinusoidal": Fit(100, periodic=True),
    "none": Standstill(1),
}
