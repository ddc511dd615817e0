"""The search: CMA-ES, a final among the best, and a confirmation of the winner."""

import functools
from typing import Any, NamedTuple

import numpy as np

from taugym.api.tuning.log import TuningConfig
from taugym.api.tuning.scores import Candidate, Scorer
from taugym.api.tuning.space import SearchSpace

POPULATION = 8
_FINALISTS, _FINAL_LENGTH, _CONFIRMATION_LENGTH = 4, 2, 4  # the lengths are in trials
EXTRA_TRIALS = _FINALISTS * _FINAL_LENGTH + 2 * _CONFIRMATION_LENGTH


class Searched(NamedTuple):
    trials: list[Candidate]
    start: Candidate  # this and the winner as they were confirmed
    winner: Candidate
    seeds: range  # of the confirmation


def search(space: SearchSpace, scorer: Scorer, config: TuningConfig) -> Searched:
    """Each generation gets new seeds. CMA-ES only ranks within one, so it cannot overfit any."""
    from cmaes import CMA

    rank = functools.partial(Candidate.rank, tie_break=config.tie_break)
    origin, used = space.origin, range(config.seed, config.seed)

    def score(tried: list[dict[str, Any]], length: int, note: str) -> list[Candidate]:
        nonlocal used
        used = range(used.stop, used.stop + length * config.episodes)
        return scorer(tried, np.array(used), note)

    # The more parameters move at once, the less each may, or no trial would be near the start.
    spread, bounds = 0.3 / len(origin) ** 0.25, np.tile([0.0, 1.0], (len(origin), 1))
    optimizer = CMA(origin, spread, bounds, seed=config.seed % 2**32, population_size=POPULATION)
    trials: list[Candidate] = []
    while left := config.trials - len(trials):
        points = [optimizer.ask() for _ in range(min(left, POPULATION))]
        tried = [space.at(point) for point in points]
        if not trials:
            points[0], tried[0] = origin, {}
        best = f"best {min(trials, key=rank).success.value:.0%}" if trials else ""
        trials += (generation := score(tried, 1, best))
        if len(points) == POPULATION:
            ranks = sorted(map(rank, generation))
            places = [float(ranks.index(rank(each))) for each in generation]
            optimizer.tell([*zip(points, places, strict=True)])

    latest = min(trials[-POPULATION:], key=rank)
    others = [each.values for each in sorted(trials, key=rank) if each.values != latest.values]
    middle = [space.at(optimizer.mean)] * (optimizer.generation > 0)
    finalists = [{}, *[each for each in (*middle, latest.values, *others) if each]][:_FINALISTS]
    winner = min(score(finalists, _FINAL_LENGTH, "final"), key=rank)
    start, winner = score([{}, winner.values], _CONFIRMATION_LENGTH, "confirming")
    return Searched(trials, start, min(start, winner, key=rank), used)
