"""A forecast's samples as a path in time. It takes NumPy's arrays or PyTorch's tensors."""

from typing import Any

_TAIL, _BRIEFEST = 4, 1e-3  # samples that give the velocity past the end; seconds


class ForecastPath:
    """Straight from sample to sample, and on in a line after the last.

    A paddle that is late for its first sample is taken to be as much slower all the way.

    Args:
        places: (n, 1 + k, 3) in metres: the last sample, and then the forecast's.
        seconds: (n, k) from each of them to the next.
        age: (n, 1) seconds since the last sample.
    """

    def __init__(self, places: Any, seconds: Any, age: Any) -> None:
        seconds = seconds.clip(min=_BRIEFEST)
        self._seconds = seconds * (age / seconds[:, :1]).clip(min=1)
        self._ends = self._seconds.cumsum(1) - age
        self._first, self._steps = places[:, :1], places[:, 1:] - places[:, :-1]
        self._tail = self._steps[:, -_TAIL:].sum(1) / self._seconds[:, -_TAIL:].sum(1)[:, None]

    @property
    def horizon(self) -> Any:
        """(n, 1) seconds from now to the last sample."""
        return self._ends[:, -1:]

    def at(self, times: Any) -> Any:
        """(n, m, 3) places, for (n, m) seconds from now."""
        shares = (1 + (times[..., None] - self._ends[:, None]) / self._seconds[:, None]).clip(0, 1)
        beyond = (times - self.horizon).clip(min=0)[..., None]
        return self._first + shares @ self._steps + beyond * self._tail[:, None]
