"""Closed-loop gates, shared work and resuming."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import taugym
from taugym.core.errors import UsageError
from taugym.testing import assert_succeeds

CORRIDOR = "TTTCorridor-v0"
INTERRUPTING = """
import pathlib
def policy(observation):
    if observation["velocity"][0] > 1.2 and pathlib.Path("stop").exists():
        raise KeyboardInterrupt
    with open("calls", "a") as file:
        print(observation["velocity"][0], file=file)
    return 0.1
"""


def same(first, second):
    pairs = zip(first.trials, second.trials, strict=True)
    return all(np.array_equal(a.episodes, b.episodes) and a.setting == b.setting for a, b in pairs)


def test_a_floor_names_the_failing_seeds(cli):
    failing = (
        taugym.compare(CORRIDOR, ["tau-balancing"], 8, layout="clutter").trials[0].failing_seeds
    )
    named = f"Failing seeds: {', '.join(map(str, failing))}."
    with pytest.raises(AssertionError, match=named):
        assert_succeeds(CORRIDOR, "tau-balancing", at_least=0.9, episodes=8, layout="clutter")
    code, _, err = cli(
        "compare -p tau-balancing --set layout=clutter --episodes 8 --min-success 0.9"
    )
    assert (code, named in err, f"--seed {failing[0]}" in err) == (1, True, True)
    assert "such as 0.9" in cli("compare --min-success 90")[2]
    with pytest.raises(UsageError, match="nothing could fail"):
        assert_succeeds(CORRIDOR, "ppo")


def test_only_a_significant_drop_fails(cli):
    command = "compare --set layout=L --baseline old -p"
    assert cli("compare --set layout=L -p tau-balancing --out old")[0] == 0
    code, out, _ = cli(f"{command} tau-balancing")
    assert (code, "+0.0 points from the baseline" in out) == (0, True)
    code, _, err = cli(f"{command} tau-balancing-fixed")
    assert (code, "Newly failing seeds: " in err) == (1, True)
    few = assert_succeeds(CORRIDOR, "tau-balancing-fixed", baseline="old", episodes=10, layout="L")
    assert few.trials[0].failing_seeds
    assert "would replace the baseline" in cli(f"{command} ppo --out ./old --overwrite")[2]
    assert "too few" in cli(f"{command} straight --episodes 2")[2]
    assert "has no trial of ppo" in cli("compare --set layout=U --baseline old -p ppo")[2]


def test_processes_give_the_serial_results():
    given = CORRIDOR, ["ppo", "random", lambda seen: 0.1], 130
    sweep = {"sweep": {"layout": ["L", "crowd"]}, "max_episode_steps": 60}
    assert same(taugym.compare(*given, **sweep), taugym.compare(*given, jobs=2, **sweep))


def test_a_workers_error_reaches_the_user(cli):
    Path("mine.py").write_text("def policy(observation):\n    return float('nan')\n")
    code, _, err = cli("compare -p mine.py --episodes 1 --jobs 2")
    assert (code, "contains NaN" in err, "while running mine.py" in err) == (1, True, True)


def test_an_interrupted_sweep_resumes_without_repeating_work(cli):
    Path("mine.py").write_text(INTERRUPTING)
    Path("stop").touch()
    command = "compare -p mine.py --episodes 2 --set layout=L --sweep speed=1,1.5 --out"
    code, _, err = cli(f"{command} run")
    assert (code, "--resume --out run" in err) == (130, True)
    assert "Pass --resume" in cli(f"{command} run")[2]
    assert "other policies, seeds or options" in cli(f"{command} run --resume --seed 1")[2]
    for name in ("stop", "calls"):
        Path(name).unlink()
    assert cli(f"{command} run --resume")[0] == 0
    calls = Path("calls").read_text().split()
    sampled = (
        taugym.load_results("run").trials[0].episodes["seconds"][0]
    )  # to see that it is the same
    assert (calls.count("1.0"), "1.5" in calls) == (round(20 * sampled), True)
    assert cli(f"{command} whole")[0] == cli(f"{command} run --resume")[0] == 0
    assert same(taugym.load_results("run"), taugym.load_results("whole"))
    Path("mine.py").write_text(INTERRUPTING.replace("0.1", "0.2"))
    assert "policy has changed" in cli(f"{command} run --resume")[2]


def test_resuming_notices_that_a_python_policy_has_changed(tmp_path):
    taugym.compare(CORRIDOR, [lambda seen: 0.0], 1, out=tmp_path)
    with pytest.raises(UsageError, match="policy has changed"):
        taugym.compare(CORRIDOR, [lambda seen: 0.5], 1, out=tmp_path, resume=True)


def test_collecting_is_the_same_in_processes_and_after_a_break(cli):
    command = "collect --set image_size=32,24 --out"
    assert cli(f"{command} whole --samples 500")[0] == cli(f"{command} parts --samples 300")[0] == 0
    assert cli(f"{command} parts --samples 500 --resume --jobs 2")[0] == 0
    assert Path("whole/samples.bin").read_bytes() == Path("parts/samples.bin").read_bytes()
    assert "other settings" in cli(f"{command} parts --resume --seed 1")[2]


def test_seeds_train_alike_in_processes(cli):
    for jobs in (1, 2):
        code, _, err = cli(f"train ppo --steps 1024 --envs 16 --seeds 2 --jobs {jobs} --out {jobs}")
        assert code == 0, err
    seen = gym.make(CORRIDOR).reset(seed=0)[0]
    first, second = (
        [taugym.load_policy(f"{jobs}/seed-{seed}").predict(seen)[0][0] for seed in (0, 1)]
        for jobs in (1, 2)
    )
    assert first == second
    assert first[0] != first[1]


def rewards(threads):
    envs = gym.make_vec(CORRIDOR, 96, threads=threads)
    envs.reset(seed=0)
    steps = (envs.step(np.full((96, 1), 0.3)) for _ in range(80))
    return [(observation["ttt"].sum(), reward.sum()) for observation, reward, *_ in steps]


def test_helper_threads_change_nothing_across_threads_and_forks():
    alone = rewards(1)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(rewards, [2, 2, 3])) == [alone] * 3
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(rewards, 2).result() == alone
