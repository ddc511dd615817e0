"""Runs every policy on the same seeds, under every setting of a sweep."""

import contextlib
import functools
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from taugym.core.arrays import Array, IntArray
from taugym.core.components import Component
from taugym.core.errors import UsageError
from taugym.core.progress import progress_bar
from taugym.core.seeds import MAX_SEED
from taugym.core.workers import Workers
from taugym.envs.batch import BatchedEnv
from taugym.envs.sources import Env, simulated_source
from taugym.envs.wrapped import WrappedBatch
from taugym.evaluation.conditions import Conditions, Digests, conditions_of, file_digests
from taugym.evaluation.provenance import provenance
from taugym.evaluation.report import replay_words
from taugym.evaluation.results import Results, describe
from taugym.evaluation.resume_log import ComparisonConfig, ResumeLog
from taugym.evaluation.shards import Measured, PolicyMaker, Shard, run_shard
from taugym.evaluation.trajectories import StoredTrajectories, TrajectoryFile
from taugym.evaluation.trial import Trial, pooled, same_figures
from taugym.io.digests import digest
from taugym.tasks.metrics import Metrics

MAX_EPISODES = 1_000_000  # in one comparison, over all policies and settings
_SHARD, _SEEDS_WITH_PATHS, _MAPS = 100, 256, 4


class Setting(NamedTuple):
    """One combination of the swept options."""

    swept: dict[str, Any]  # as results show and store them
    options: dict[str, Any]  # all of them, as the source takes them
    digests: Digests
    conditions: Conditions
    metrics: Metrics
    shard_size: int
    trained_on: dict[str, list[str] | None]  # by policy, as in `Trial`
    own_options: dict[str, dict[str, Any]]  # by policy: `options`, and a lidar if it needs one


def combinations(
    sweep: Mapping[str, Iterable[Any]], options: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    values = [_sweep_values(name, given, options) for name, given in sweep.items()]
    return (dict(zip(sweep, each, strict=True)) for each in itertools.product(*values))


class Comparison:
    """Checks everything on creation, so that a mistake shows before the long work starts.

    Args:
        env: What `env_source` takes.
        policies: By name, each as a function of the batch.
        episodes: For each policy and setting.
        seed: The first.
        sweep: Values to try, by option.
        options: For the environment, in every setting.
        commands: What a command line calls each policy, if it can name it.
        runs: For each policy that is one run in a folder, the folder's name and the training seed.
        trajectories: Whether to keep every step.
        scanning: The policies that get a lidar, which the others then do not see.
    """

    def __init__(
        self,
        env: Env,
        policies: Mapping[str, PolicyMaker],
        episodes: int,
        seed: int,
        sweep: Mapping[str, Iterable[Any]],
        options: dict[str, Any],
        commands: Mapping[str, str | None] | None = None,
        runs: Mapping[str, tuple[str, int]] | None = None,
        trajectories: bool = False,
        scanning: Collection[str] = (),
    ) -> None:
        self._source = source = simulated_source(env)
        self.policies, self._commands, self._recorded = policies, commands or {}, trajectories
        self._rows = {name: (runs or {}).get(name, (name, None)) for name in policies}
        if not policies:
            raise UsageError("There is no policy to compare; name at least one.")
        if not isinstance(episodes, int | np.integer) or episodes < 1:
            raise UsageError(f"episodes must be a whole number of at least 1, not {episodes!r}.")
        if not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED - episodes:
            raise UsageError(f"The first seed must be a whole number from 0 up, not {seed!r}.")
        values = {name: _sweep_values(name, given, options) for name, given in sweep.items()}
        total = int(episodes) * len(policies) * math.prod(map(len, values.values()))
        if total > MAX_EPISODES:
            raise UsageError(f"That is {total:,} episodes in all; the limit is {MAX_EPISODES:,}.")
        self.seeds = np.arange(episodes, dtype=np.int64) + seed
        self.settings: dict[str, Setting] = {}  # by title
        namesakes: dict[str, list[Any]] = {}
        for swept in combinations(values, options):
            asked = options | swept
            with contextlib.closing(source(1, **asked)) as batch:
                plain = (name for name in policies if name not in scanning)
                trained_on = {name: _layouts_of(policies[name](batch)) for name in plain}
            given = source.options(asked).given()
            if source.batch_type is not WrappedBatch:  # these mean the same from any folder
                asked = {name: given[name] for name in asked}
            own = dict.fromkeys(policies, asked)
            if scanning:
                own |= dict.fromkeys(scanning, with_lidar := source.with_lidar(asked))
                with contextlib.closing(source(1, **with_lidar)) as other:
                    trained_on |= {name: _layouts_of(policies[name](other)) for name in scanning}
            swept = {name: _told_apart(given[name], namesakes) for name in values}
            digests = file_digests(batch.options)
            conditions = conditions_of(source, asked, batch.options, digests)
            size = min(batch.options.useful_batch_size, _SHARD)
            found = Setting(swept, asked, digests, conditions, batch.metrics, size, trained_on, own)
            self.settings[describe(swept)] = found
        shared = {name: given[name] for name in options}
        self.results = Results(str(source.name), shared, wrappers=[*map(str, source.wrappers)])
        self.results.provenance = provenance()

    @property
    def names(self) -> list[str]:
        """The policies as results name them, where a folder of runs is one."""
        return list(dict.fromkeys(name for name, _ in self._rows.values()))

    def config(self, versions: list[str]) -> ComparisonConfig:
        settings = self.settings.values()
        return ComparisonConfig(
            format=2,
            env_id=self.results.env_id,
            wrappers=self.results.wrappers,
            options=self.results.options,
            first_seed=int(self.seeds[0]),
            episodes=len(self.seeds),
            settings=[each.swept for each in settings],
            policies=[*self.policies],
            versions=versions,
            digests=[each.digests for each in settings],
            conditions=[each.conditions for each in settings],
            provenance=self.results.provenance,
            trajectories=self._recorded,
        )

    def _replay(self, policy: str, setting: Setting) -> list[str]:
        options = self.results.options | setting.swept
        return replay_words(self._source.description, self._commands.get(policy), options)

    def adopt(self, finished: Results) -> None:
        """Take the stored results of this request, under the names that its files have now."""
        asked = itertools.product(self.settings.values(), self.policies)
        runs = [run for trial in finished.trials for run in trial.each_run]
        for run, (setting, policy) in zip(runs, asked, strict=True):
            run.policy, run.setting = self._rows[policy][0], setting.swept
            run.replay = self._replay(policy, setting)
        self.results.trials, self.results.complete = pooled(runs), True
        self.results.provenance = finished.provenance

    def sample_of(self, name: str) -> bytes:
        """One episode of a policy, by which a change in it can be told."""
        title, setting = next(iter(self.settings.items()))
        about = f"{name} {title}".strip(), self._source, setting.own_options[name]
        [episode] = run_shard(Shard(*about, self.policies[name], self.seeds[:1], False, False))[0]
        return repr(episode.tolist()).encode()

    def _shards(self, workers: Workers) -> dict[tuple[str, str], list[Shard]]:
        """Of each setting's title and policy."""
        found = {}
        alone = not workers.serial and "threads" in self._source.options_type.model_fields
        for title, setting in self.settings.items():
            size = setting.shard_size
            for name, make in self.policies.items():
                options = ({"threads": 1} if alone else {}) | setting.own_options[name]
                about = f"{name} {title}".strip(), self._source, options, make
                found[title, name] = [
                    Shard(
                        *about,
                        self.seeds[at : at + size],
                        timed=at == 0,
                        traced=at < _SEEDS_WITH_PATHS,
                        recorded=self._recorded,
                    )
                    for at in range(0, len(self.seeds), size)
                ]
        return found

    def run(self, workers: Workers, resume_log: ResumeLog | None) -> None:
        """Fill `results`. If this is interrupted, they hold the trials that finished."""
        trials = self._shards(workers)
        shards = [shard for own in trials.values() for shard in own]
        kinds = (self.settings[t].metrics.episode for (t, _), own in trials.items() for _ in own)
        found = [resume_log.get(*each) if resume_log else None for each in enumerate(kinds)]
        left = [index for index, each in enumerate(found) if each is None]
        total = len(self.seeds) * len(trials)
        waiting = sum(len(shards[index].seeds) for index in left)
        try:
            with progress_bar("Comparing", total, total - waiting) as advance:
                # Only this process can move the bar as each episode ends.
                here = functools.partial(run_shard, on_finished=advance)
                work = here if workers.serial else run_shard
                for place, measured in workers.run(work, [shards[index] for index in left]):
                    index = left[place]
                    found[index] = measured._replace(trajectories=None) if resume_log else measured
                    if resume_log:
                        resume_log.add(index, measured)
                    advance(0 if workers.serial else len(measured.episodes), shards[index].title)
        finally:
            in_order, runs = enumerate(found), []
            for (title, name), own in trials.items():
                done = {index: m for index, m in itertools.islice(in_order, len(own)) if m}
                if len(done) == len(own):
                    runs.append(run := self._trial(name, title, [*done.values()]))
                    run.trajectories = self._trajectories(done, resume_log)
            self.results.trials = pooled(runs)
        for title, group in self.results.groups().items():
            if self.settings[title].metrics.path:
                with contextlib.closing(self._source(1, **self.settings[title].options)) as batch:
                    seeds = _telling_seeds(group)
                    self.results.maps[title] = {seed: _map_of(batch, seed) for seed in seeds}
        self.results.complete = True

    def _trajectories(
        self, shards: dict[int, Measured], resume_log: ResumeLog | None
    ) -> Mapping[int, Array]:
        if resume_log and self._recorded:
            files = [TrajectoryFile.of(index, shard.episodes) for index, shard in shards.items()]
            return StoredTrajectories(resume_log.folder, files)
        kept = (steps for shard in shards.values() for steps in shard.trajectories or ())
        return dict(zip(self.seeds.tolist(), kept, strict=False))

    def _trial(self, policy: str, title: str, shards: list[Measured]) -> Trial:
        driven = (path for shard in shards for path in shard.paths)
        paths = dict(zip(self.seeds.tolist(), driven, strict=False))
        episodes = np.concatenate([shard.episodes for shard in shards])
        setting, waited = self.settings[title], shards[0].decision_time
        name, training_seed = self._rows[policy]
        trial = Trial(name, setting.swept, episodes, waited, setting.metrics, paths)
        trial.training_seed, trial.trained_on = training_seed, setting.trained_on[policy]
        trial.same_as, trial.digests = self._repeats(episodes, setting.options), setting.digests
        trial.conditions, trial.replay = setting.conditions, self._replay(policy, setting)
        return trial

    def _repeats(self, episodes: Array, options: dict[str, Any]) -> IntArray | None:
        """`Trial.same_as`. Equal figures are not enough: a robot may stand still in many worlds."""
        same_as, first = same_figures(episodes), dict[tuple[int, str], int]()
        if not len(tied := np.flatnonzero(np.bincount(same_as)[same_as] > 1)):
            return None
        with contextlib.closing(self._source(1, **options)) as batch:
            for index in tied.tolist():
                identity = same_as[index], _start_of(batch, episodes["seed"][index])
                same_as[index] = first.setdefault(identity, index)
        return same_as


def _layouts_of(policy: Any) -> list[str] | None:
    record = getattr(policy, "trained_on", None)
    return None if record is None else [*(getattr(record, "layouts", None) or ())]


def _sweep_values(name: str, given: Iterable[Any], options: dict[str, Any]) -> list[Any]:
    if name in options:
        raise UsageError(f"{name} is both set and swept; give it once.")
    many = isinstance(given, Iterable) and not isinstance(given, str | dict)
    values = list(given) if many else [given]
    if not values:
        raise UsageError(f"The sweep over {name} has no values.")
    return values


def _told_apart(value: Any, namesakes: dict[str, list[Any]]) -> Any:
    """Numbers the objects that share a name, as lambdas do."""
    if isinstance(value, list):
        return [_told_apart(each, namesakes) for each in value]
    if not isinstance(value, Component) or value.importable:
        return value
    if id(value.value) not in (known := namesakes.setdefault(value, [])):
        known.append(id(value.value))
    number = known.index(id(value.value)) + 1
    return value if number == 1 else Component(f"{value} #{number}", value.value)


def _telling_seeds(trials: list[Trial]) -> list[int]:
    """The first seed, and those on which the policies that usually succeed failed."""
    seeds = [seed for seed in trials[0].paths if all(seed in trial.paths for trial in trials)]
    surprise = sum(~t.episodes["success"][: len(seeds)] * t.success.value for t in trials)
    others = [seeds[index] for index in np.argsort(-np.asarray(surprise), kind="stable") if index]
    return sorted([seeds[0], *others[: _MAPS - 1]])


def _map_of(batch: BatchedEnv, seed: int) -> Any:
    batch.reset(batch.everyone[:1], np.array([seed]))
    return batch.plan_view(0)


def _start_of(batch: BatchedEnv, seed: int) -> str:
    """A digest of a seed's world, and of the true state that it begins in."""
    batch.reset(batch.everyone[:1], np.array([seed]))
    observation, [outcome] = batch.observe(batch.everyone[:1])
    state = [outcome[name] for name in outcome.dtype.names if name != "seed"]
    if not batch.metrics.path:
        return digest(observation)
    view = batch.plan_view(0)
    return digest(view.obstacles.tobytes(), view.route.tobytes(), state)
