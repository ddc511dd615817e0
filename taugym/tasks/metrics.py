"""What a comparison measures in each episode of a task, and how it shows that."""

from typing import Any, NamedTuple

import numpy as np

from taugym.core.arrays import Array, record_type
from taugym.core.errors import UsageError, unknown

KINDS = "flag", "last", "least", "most", "mean", "sum", "rms", "change"
_TAKEN = "policy", "seed", "success", "seconds", "reward", "episodes", "difference"
# The flags that tell the causes of an ending apart. The first true one counts.
_FINER = {
    "collision": ("hit_person", "hit_wall", "hit_obstacle", "collision"),
    "truncated": ("stuck", "still_moving", "timeout"),
}
_FLAGS = *_FINER["collision"][:-1], *_FINER["truncated"][:-1]
NEW_IN_FORMAT_3 = "spl", "path_length", "shortest_path", *_FLAGS  # of stored results


class Metric(NamedTuple):
    """A column of a report, from one value of each step.

    Args:
        source: The value's name in `info`. A built-in task leaves it empty for a figure that it
            works out once the episode has ended.
        kind: How an episode's values become one: `last`, `least`, `most`, `mean`, `sum` or `rms`;
            `change` for their root mean square change in a second; or `flag` for the last as a
            truth value, which tables show in percent.
        heading: In tables: a name, and on the next line a unit. Without one, only files have it.
        meaning: A sentence for the report.
        of_successes: Whether tables average it over the successful episodes alone.
    """

    source: str
    kind: str
    heading: str = ""
    meaning: str = ""
    of_successes: bool = False


class Metrics(NamedTuple):
    measures: dict[str, Metric]
    endings: dict[str, str]  # by the field that is then true
    path: str  # the field that starts with the x and y to draw on a map
    success: str  # what that means
    duration: str = ""  # the field with each step's seconds, if they vary

    @classmethod
    def of(cls, built_in: Any, task: Any = None) -> "Metrics":
        """A built-in task's, with those that a user's `task` adds."""
        measures = dict(built_in.metrics)
        for name, given in getattr(task, "metrics", {}).items():
            if not isinstance(given, str | Metric):
                raise UsageError(
                    f"The metric {name} must be a kind or a Metric, not {given!r:.60}."
                )
            measures[name] = Metric(name, given, name) if isinstance(given, str) else given
            if measures[name].kind not in KINDS:
                raise unknown(f"kind of the metric {name}:", measures[name].kind, KINDS)
            if name in _TAKEN:
                raise UsageError(f"Every report has {name!r}; give the metric another name.")
        endings = dict(getattr(task, "endings", {}))
        for name in (name for name in endings if name not in (*built_in.endings, *_TAKEN)):
            measures.setdefault(name, Metric(name, "flag"))  # so that failures can be sorted by it
        endings |= {k: text for k, text in built_in.endings.items() if k not in endings}
        return cls(
            measures, endings, built_in.path, getattr(task, "success", "") or built_in.success
        )

    @property
    def episode(self) -> np.dtype[np.void]:
        own = {
            name: np.bool_ if m.kind == "flag" else np.float64 for name, m in self.measures.items()
        }
        return record_type(
            seed=np.int64, success=np.bool_, **own, seconds=np.float64, reward=np.float64
        )

    def seconds(self, outcomes: Array, period: float) -> Any:
        """How long the step that gave each outcome lasted."""
        return outcomes[self.duration] if self.duration else period

    def ending(self, outcome: Array) -> str:
        return next((text for field, text in self.endings.items() if outcome[field]), "Stopped")

    @property
    def causes(self) -> list[str]:
        """The columns by which failures are sorted."""
        names = (name for ending in self.endings for name in _FINER.get(ending, (ending,)))
        return [name for name in names if name in self.measures]

    @property
    def shown(self) -> dict[str, Metric]:
        return {name: measure for name, measure in self.measures.items() if measure.heading}


# Of an environment that is not taugym's.
GENERIC = Metrics(
    {
        "return": Metric("reward", "sum", "return", "The sum of an episode's rewards."),
        "terminated": Metric("terminated", "flag", "ended\n%", "Episodes that were not cut short."),
    },
    {"is_success": "Succeeded", "terminated": "Ended", "truncated": "Ran out of time"},
    path="",
    success="Episodes whose last `info` had a true `is_success`",
)
# A real robot has no ground truth to be scored by.
REAL = Metrics(
    {},
    {
        "emergency_stop": "Emergency stop",
        "grasped": "Grasped",
        "terminated": "Reached the goal",
        "truncated": "Finished",
    },
    path="",
    success="",
)
