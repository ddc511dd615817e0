"""Errors that a user can fix, and the wording they share."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

import pydantic

_SYNONYMS = {"sensor": "observe", "sensors": "observe", "max": "most", "min": "least"}


class UsageError(ValueError):
    """Bad input. The command line prints the message without a traceback."""


class MissingExtraError(UsageError, ImportError):
    """A feature needs a package that is not installed."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> UsageError:
    """An error for a mistyped name that gives the nearest valid one, then all of them."""
    names = {each.lower(): each for each in valid}
    meant = _SYNONYMS.get(typed := str(name).lower())
    nearest = difflib.get_close_matches(meant if meant in names else typed, names, n=1, cutoff=0)
    hint = f"; did you mean {names[nearest[0]]!r}? Valid: {', '.join(names.values())}"
    return UsageError(f"Unknown {kind} {name!r}{hint if nearest else '; there are none'}.")


def invalid_fields(subject: str, error: pydantic.ValidationError) -> UsageError:
    """An error that names the first few fields which failed validation, and why."""
    problems = []
    for problem in error.errors()[:5]:
        field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] not in ("missing", "json_invalid", "value_error", "extra_forbidden"):
            reason += f" (got {problem['input']!r:.60})"
        problems.append(f"{field.lstrip('.')}: {reason}" if field else reason)
    return UsageError(f"{subject}: {'; '.join(problems)}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with taugym's [{extra}] extra. "
            f'In a clone of taugym, run: pip install ".[{extra}]"'
        ) from error
