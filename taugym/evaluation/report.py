"""The comparison as one HTML page, with its pictures inline and no scripts."""

import json
import shlex
from typing import Any

import jinja2
import numpy as np

from taugym.core.arrays import FloatArray
from taugym.core.components import Component
from taugym.envs.sources import findable
from taugym.evaluation import columns
from taugym.evaluation.results import Results, describe
from taugym.evaluation.trial import Trial
from taugym.sim.plan_view import PlanView

# Paul Tol's colours, which stay apart for colour-blind readers.
COLORS = "#0077bb #ee7733 #009988 #cc3311 #33bbee #ee3377 #999933 #882255 #888888".split()  # noqa: SIM905


def _points(points: FloatArray, scale: float) -> str:
    """SVG coordinates in whole units, with y turned over and repeats left out."""
    whole = np.rint(points * (scale, -scale)).astype(int)
    kept = np.r_[True, np.diff(whole, axis=0).any(axis=1)]
    return " ".join(f"{x},{y}" for x, y in whole[kept].tolist())


def _map(seed: int, view: PlanView, trials: list[Trial]) -> dict[str, Any]:
    (low, high), scale = view.bounds(), 250 / view.margin
    inside = ((view.obstacles.max(axis=1) > low) & (view.obstacles.min(axis=1) < high)).all(axis=1)
    return {
        "seed": seed,
        "box": " ".join(f"{scale * each:.0f}" for each in (low[0], -high[1], *(high - low))),
        "obstacles": "".join(f"M{_points(outline, scale)}z" for outline in view.obstacles[inside]),
        "route": _points(view.route, scale),
        "start": _points(view.route[:1], scale),
        "goal": _points(view.route[-1:], scale),
        "paths": [
            {
                "points": _points(trial.paths[seed], scale),
                "end": _points(trial.paths[seed][-1:], scale),
                "failed": seed in trial.each_run[0].failing_seeds,
            }
            for trial in trials
        ],
    }


def set_arguments(options: dict[str, Any]) -> list[str]:
    """The words that give these options on a command line."""
    texts = {
        k: v if isinstance(v, str) else json.dumps(v, separators=(",", ":"))
        for k, v in options.items()
    }
    return [word for name, text in texts.items() for word in ("--set", f"{name}={text}")]


def replay_words(
    env: dict[str, Any] | None, policy: str | None, options: dict[str, Any]
) -> list[str]:
    """`taugym run` for a source's description, or nothing if only Python has one of its objects."""
    missing: list[None] = []

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(named, value)]
        if isinstance(value, Component) and (value := findable(value)) is None:
            missing.append(value)
        return value

    if env is None or policy is None:
        return []
    words = ["taugym", "run", env["env"], "--policy", policy]
    words += [word for each in env["wrappers"] for word in ("--wrapper", each)]
    words += set_arguments({k: named(v) for k, v in (env["options"] | options).items()})
    return [] if missing else words


def replay_command(trial: Trial, seed: int) -> str:
    """Of several runs, it shows the first that failed on that seed."""
    run = next((run for run in trial.each_run if seed in run.failing_seeds), trial)
    return shlex.join([*run.replay, "--seed", str(seed)]) if run.replay else ""


def render_report(results: Results) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("taugym.evaluation", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    groups, form = results.groups(), (columns.shown(results.trials), results.has_repeats)
    return pages.get_template("report.html.jinja").render(
        results=results,
        options=describe(results.options),
        groups=groups,
        policies=list(dict.fromkeys(trial.policy for trial in results.trials)),
        maps={
            title: [_map(seed, view, groups[title]) for seed, view in views.items()]
            for title, views in results.maps.items()
        },
        measures=form[0],
        headings=columns.headings(*form),
        cells=lambda trial, baseline: columns.cells(trial, baseline, *form),
        across=columns.across_seeds(results.aggregate()) if results.has_runs else None,
        color=lambda index: COLORS[index % len(COLORS)],
        replay=replay_command,
    )
