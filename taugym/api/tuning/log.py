"""Keeps a search's request and its finished trials in a folder, so that it can be resumed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from taugym.core.errors import UsageError
from taugym.evaluation.conditions import Conditions, differences
from taugym.io.files import new_folder, read_json, replacing, write_text

FILE, PICTURE = "tuning.json", "search.png"
_ABOUT = {"code": "the policy's code", "given": "the given", "start": "the start of"}


class TuningConfig(BaseModel):
    """What was asked for."""

    policy: str
    code: str  # its digest
    given: dict[str, str]  # the parameters in its name
    parameters: dict[str, str]  # the range of each that is searched
    start: dict[str, str]
    trials: int
    episodes: int
    seed: int
    tie_break: str
    settings: dict[str, Conditions]  # by title


class Score(BaseModel):
    """One set of values in one setting, on consecutive seeds."""

    successes: str  # a 1 or a 0 for each seed
    seconds: float  # summed over the successes
    reward: float | None  # summed over all; None if the policy refused the values
    distinct: int  # how many episodes differed


class _Stored(BaseModel):
    format: Literal[1]
    name: str | None = None  # of the tuned policy, once the search has finished
    config: TuningConfig
    scores: dict[str, list[Score]] = {}  # by the first seed and the values; one for each setting


def _changes(now: TuningConfig, stored: TuningConfig) -> list[str]:
    found = []
    for name, value in now:
        before = getattr(stored, name)
        if name == "settings" and len(value) == len(before):
            pairs = zip(value.values(), before.values(), strict=True)
            found += [option for pair in pairs for option in differences(*pair)]
        elif name == "settings":
            found.append("the sweep")
        elif isinstance(value, dict):
            found += [f"{_ABOUT.get(name, 'the range of')} {k}" for k in differences(value, before)]
        elif value != before and (name != "policy" or Path(value).name != Path(before).name):
            found.append(_ABOUT.get(name, f"{name} (it was {before})"))
    return list(dict.fromkeys(found))


class TuningLog:
    """Creating one only checks the folder. Without a folder, it keeps the scores in memory."""

    def __init__(
        self, out: Path | str | None, config: TuningConfig, overwrite: bool, resume: bool
    ) -> None:
        if resume and (out is None or overwrite):
            raise UsageError(
                "To resume, give the earlier run's folder as --out, without --overwrite."
            )
        self.folder, self._overwrite = None if out is None else Path(out), overwrite
        self._stored, self._resumed = _Stored(format=1, config=config), False
        if self.folder and not overwrite and (self.folder / FILE).is_file():
            self._stored, self._resumed = read_json(self.folder / FILE, _Stored), resume
            if not resume and self._stored.name is None:
                raise UsageError(f"{out} holds an unfinished search. Pass --resume or --overwrite.")
            if resume and (changes := _changes(config, self._stored.config)):
                raise UsageError(
                    f"{out} holds a search with other settings. What differs: "
                    f"{'; '.join(changes[:5])}. {self.folder / FILE} says what was asked for."
                )
        self.scores = self._stored.scores

    def start(self) -> None:
        if self.folder and not self._resumed:
            new_folder(self.folder, self._overwrite, [PICTURE, FILE])
            self.save()

    def save(self) -> None:
        if self.folder:
            write_text(self.folder / FILE, self._stored.model_dump_json(indent=1))

    def finish(self, name: str, picture: Callable[[], Any]) -> None:
        self._stored.name = name
        self.save()
        if self.folder:
            with replacing(self.folder / PICTURE) as path:
                picture().savefig(path, dpi=110)
