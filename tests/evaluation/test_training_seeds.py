"""Comparing a folder from `train --seeds`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import taugym
from taugym.assets import MODELS
from taugym.envs.driving_options import STEERING_AGENT
from taugym.evaluation import comparison
from taugym.evaluation.bootstrap import bootstrap, iqm, mean
from taugym.evaluation.trial import Trial, pooled
from taugym.tasks.metrics import GENERIC
from tests.scenes import CORRIDOR

SHORT = "--set layout=L --set max_episode_steps=8 --episodes 4"


def write_run(folder, **fields):
    Path(folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(MODELS / STEERING_AGENT, Path(folder, "policy.onnx"))
    config = {"algorithm": "ppo", "steps": 100, "options": {"layout": "mixed"}} | fields
    Path(folder, "run.json").write_text(json.dumps(config))


@pytest.fixture
def runs(cli):
    for seed in 3, 4, 5:
        write_run(f"runs/seed-{seed}", seed=seed)
    plan = {"algorithm": "seeds", "steps": 100, "seed": 3, "count": 3}
    Path("runs/run.json").write_text(json.dumps(plan))


@pytest.mark.parametrize(("ours", "cut"), [(mean, 0), (iqm, 0.25)])
def test_the_stratified_bootstrap_matches_scipy(ours, cut):
    """SciPy redraws each of several samples by itself, which is what strata are."""
    scores = np.random.default_rng(1).normal([0.2, 0.5, 0.9], 0.1, (10, 3))

    def statistic(*strata, axis=-1):
        return stats.trim_mean(np.concatenate(strata, axis), cut, axis)

    theirs = stats.bootstrap(tuple(scores.T), statistic, method="percentile", rng=1)
    value, *interval = bootstrap(scores, ours)
    assert value == pytest.approx(statistic(*scores.T))
    assert interval == pytest.approx(theirs.confidence_interval, abs=0.003)


def test_a_difference_has_the_spread_of_both_sets_of_runs():
    first, second = np.random.default_rng(2).normal(0.5, 0.1, (2, 40, 1))
    value, low, high = bootstrap(first, mean, second)
    assert value == pytest.approx(first.mean() - second.mean())
    assert high - low == pytest.approx(3.92 * np.sqrt((first.var() + second.var()) / 40), rel=0.04)


def folder_of(*rates):
    runs = []
    for seed, rate in enumerate(rates):
        episodes = np.zeros(100, GENERIC.episode)
        episodes["seed"], episodes["success"] = range(100), np.arange(100) < rate
        runs.append(Trial("agent", {}, episodes, 0.0, GENERIC, training_seed=seed))
    return pooled(runs)[0]


def test_runs_that_disagree_widen_the_interval_and_copies_do_not_narrow_it():
    assert folder_of(100, 100, 10).success == pytest.approx((0.7, 0.1, 1))
    one = stats.binomtest(80, 100).proportion_ci(method="wilson")
    assert folder_of(80, 80, 80).success == pytest.approx((0.8, *one))


def test_a_folder_is_one_row_and_each_run_is_kept(runs, cli):
    given = {"sweep": {"layout": ["L", "crowd"]}, "out": "out"}
    results = taugym.compare(CORRIDOR, ["straight", "runs"], 3, **given)
    alone = taugym.compare(CORRIDOR, ["runs/seed-4"], 3, layout="crowd").trials[0]
    trial = results.trial("runs", layout="crowd")
    assert (list(trial.runs), len(trial.episodes)) == ([3, 4, 5], 9)
    assert trial.runs[4].episodes.tolist() == alone.episodes.tolist()
    overall = results.aggregate()[-1]
    assert (overall["setting"], overall["runs"]) == ("all settings", 3)
    assert overall["mean"] == pytest.approx(
        np.mean([t.success.value for t in results.trials[1::2]])
    )
    for again in (
        taugym.load_results("out"),
        taugym.compare(CORRIDOR, ["straight", "runs"], 3, resume=True, **given),
    ):
        assert again.to_latex() == results.to_latex()
    assert len(Path("out/runs.csv").read_text().splitlines()) == 1 + 2 * 4
    assert "Across training seeds" in Path("out/report.html").read_text()


def test_it_resumes_within_a_folder_and_serves_as_a_baseline(runs, cli, monkeypatch):
    done, run_shard = [], comparison.run_shard

    def stopping(shard, **given):
        done.append(shard.title)
        if shard.timed and shard.title == "runs (seed 5)" and len(done) < 7:
            raise KeyboardInterrupt
        return run_shard(shard, **given)

    monkeypatch.setattr(comparison, "run_shard", stopping)
    command = f"compare -p runs {SHORT} --trajectories --out out"
    assert cli(command)[0] == 130
    assert cli(f"{command} --resume")[0] == 0
    assert done[9:] == ["runs (seed 5)"]
    runs = taugym.load_results("out").trials[0].runs
    assert [len(run.trajectories[3]) for run in runs.values()] == [9, 9, 9]
    assert "+0.0 points from the baseline" in cli(f"compare -p runs {SHORT} --baseline out")[1]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": 200}, "differ in steps (100 and 200)"),
        ({"algorithm": "sac"}, "algorithm (ppo and sac)"),
        ({"options": {"layout": "L"}}, "layout (mixed and L)"),
        ({"options": {"layout": "mixed", "start_noise": False}}, "start_noise (not set and False)"),
        ({"inputs": {"world": "ab"}}, "world (not set and ab)"),
        ({"seed": 3}, "both trained from seed 3"),
    ],
)
def test_runs_that_differ_in_more_than_their_seed_are_not_pooled(runs, cli, fields, message):
    write_run("runs/seed-5", **{"seed": 5} | fields)
    code, _, err = cli(f"compare -p runs {SHORT} --out out")
    assert (code, message in err, Path("out").exists()) == (1, True, False), err


def test_a_missing_run_is_not_left_out_quietly(runs, cli):
    shutil.rmtree("runs/seed-4")
    assert "seed-4 did not finish" in cli(f"compare -p runs {SHORT}")[2]
