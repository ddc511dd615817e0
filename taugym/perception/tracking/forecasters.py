"""Where a track goes next, and when (Monforte, Arriandiaga, Glover and Bartolozzi)."""

from pathlib import Path
from typing import Protocol

import numpy as np

from taugym.assets import MODELS
from taugym.core.arrays import FloatArray
from taugym.core.errors import UsageError, unknown
from taugym.io.networks import open_network
from taugym.perception.exported import ExportedNetwork
from taugym.perception.tracking.fits import FITS, linear_radius, usual_spread
from taugym.perception.tracking.sampling import DT, RADIUS, as_tracks

ABOUT_KEY, RUN_FILE = "forecaster", "forecaster.onnx"
NETWORKS, PUBLISHED = ("lstm-3d", "lstm"), ("lstm", "linear", "quadratic", "sinusoidal")


class Forecaster(Protocol):
    @property
    def w_in(self) -> int: ...

    @property
    def w_out(self) -> int: ...

    @property
    def with_radius(self) -> bool:
        """Whether its tracks are also sampled when the radius changes."""

    def forecast(self, history: FloatArray) -> FloatArray:
        """The next (n, w_out, 4) samples, as (x, y, radius, dt) in pixels and seconds.

        Args:
            history: (n, any length, 4). A short track is padded in front by repeating its first
                sample with a dt of 0.
        """

    def forecast_with_spread(self, history: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The forecast, and the mean errors to expect of each of its points.

        Those are pixels of x, y and radius, and the logarithm of the ratio of its time from now to
        the true one.

        Args:
            history: As for `forecast`.
        """


class Oracle:
    """Stands for the paddle's true future, which only a simulator can show."""

    with_radius, w_out = True, 15


def padded(history: FloatArray, length: int) -> FloatArray:
    """The last `length` samples of a batch of tracks."""
    if (missing := length - history.shape[1]) > 0:
        history = np.pad(history, [(0, 0), (missing, 0), (0, 0)], "edge")
        history[:, : missing + 1, DT] = 0
    return history[:, -length:]


class Lstm(ExportedNetwork):
    """An exported encoder-decoder."""

    def __init__(self, path: Path) -> None:
        super().__init__(path / RUN_FILE if path.is_dir() else path, batch=None)
        self.with_radius: bool = self._about(ABOUT_KEY, "lstm")["with_radius"]
        self._for_one, _ = open_network(self.path, batch=1)
        self.w_in: int = self._session.get_inputs()[0].shape[1]
        self.w_out: int = self._session.get_outputs()[0].shape[1]

    def run(self, track: FloatArray) -> list[FloatArray]:
        """The network alone, on float32 (n, w_in, 4). It gives a forecast, and perhaps a spread."""
        session = self._for_one if len(track) == 1 else self._session
        found: list[FloatArray] = session.run(None, {"track": track})
        return found

    def forecast_with_spread(self, history: FloatArray) -> tuple[FloatArray, FloatArray]:
        history = as_tracks(history)
        found, *spread = self.run(np.asarray(padded(history, self.w_in), np.float32))
        if not self.with_radius:
            found[..., RADIUS] = linear_radius(history, found[..., DT])
        return found, spread[0] if spread else usual_spread(found)

    def forecast(self, history: FloatArray) -> FloatArray:
        return self.forecast_with_spread(history)[0]


def load_forecaster(name: Path | str) -> Forecaster:
    """An object whose `forecast(history)` continues tracks.

    Args:
        name: "lstm-3d", "lstm", "linear", "quadratic", "sinusoidal", "none", or a model's path.
    """
    if name == "oracle":
        raise UsageError("The oracle reads the simulator's future, so only Handover-v0 has it.")
    if name in FITS:
        return FITS[str(name)]
    if name in NETWORKS:
        return Lstm(MODELS / f"{name}.onnx")
    if isinstance(name, Path) or Path(name).exists() or name.endswith(".onnx"):
        return Lstm(Path(name))
    raise unknown("forecaster", name, [*NETWORKS, *FITS])
