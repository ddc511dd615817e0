"""`taugym tune`."""

import json
import math
from dataclasses import dataclass
from typing import Annotated

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taugym
from taugym.api.tuning.space import Range
from taugym.controllers import Search, SenseAct

CORRIDOR = "TTTCorridor-v0"
SMALL = {"trials": 2, "episodes": 1, "layout": "straight", "max_episode_steps": 3}


class Darts(gym.Env):
    """One throw, which hits within `radius` of about (0.3, -0.5). Further right pays more."""

    observation_space = action_space = gym.spaces.Box(-10, 10, (2,))

    def __init__(self, radius=0.2, scatter=0.05, thrown=None):
        self.radius, self.scatter, self.thrown = radius, scatter, thrown

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.normal([0.3, -0.5], self.scatter)
        return np.zeros(2, "f4"), {}

    def step(self, action):
        if self.thrown:
            self.thrown(self.np_random_seed)
        miss = math.dist(action, self.target)
        reward = action[0] if miss < self.radius else -miss
        return np.zeros(2, "f4"), reward, True, False, {"is_success": miss < self.radius}


def throw(observation, x=0.9, y=-1.0, hand="right"):
    return [x, y if hand == "right" else -y]


def test_it_finds_a_known_optimum_and_the_reward_breaks_ties():
    found = taugym.tune(
        lambda: Darts(scatter=0), throw, {"x": (0, 1), "y": (-1, 0)}, trials=120, episodes=1
    )
    assert (found.start_success.value, found.success.value) == (0, 1)
    assert found.success.low < 0.3  # since every episode is the same one
    assert found.parameters == pytest.approx({"x": 0.5, "y": -0.5}, abs=0.06)
    assert found.trials[0]["values"] == {"x": 0.9, "y": -1.0}
    for policy in (found.name, found.policy):
        action = taugym.load_policy(policy).predict(np.zeros(2))[0]
        assert action.tolist() == [*found.parameters.values()]


def test_luck_is_not_reported_as_skill():
    def blind(observation, unused=1.0):
        return [0.3, -0.5]

    seeds, radius = [], 0.05 * math.sqrt(2 * math.log(2))  # the median miss
    found = taugym.tune(lambda: Darts(radius, thrown=seeds.append), blind, trials=40, episodes=8)
    assert min(seeds) == 1_000_000
    assert not set(seeds[-32:]) & set(seeds[:-64])
    assert found.success.low < 0.5 < found.success.high
    assert found.success.value < max(each["success"] for each in found.trials)
    assert found.parameters == {}
    assert "No trial beat" in str(found)


@dataclass
class Thrower:
    hand: str
    tenths: Annotated[int, Search(1, 9)] = 8
    y: float = 0.5

    def __post_init__(self):
        if self.tenths == 7:
            raise ValueError("Not seven.")

    def predict(self, observation, **_):
        return throw(observation, range(10)[self.tenths] / 10, self.y, self.hand), None


def test_choices_whole_numbers_and_values_that_the_policy_refuses():
    asked = {"hand": ["right", "left"], "tenths": None}
    found = taugym.tune(lambda: Darts(0.05, 0), Thrower, asked, trials=80, episodes=1)
    assert found.parameters == {"hand": "left", "tenths": 3}
    assert "refused the values" in str(found)


def test_an_interrupted_search_resumes_to_the_same_result(tmp_path, monkeypatch):
    thrown, dist = [], math.dist

    def interrupted(action, target):
        thrown.append(action)
        if len(thrown) == 23:
            raise KeyboardInterrupt
        return dist(action, target)

    monkeypatch.setattr(math, "dist", interrupted)
    how = {"trials": 16, "episodes": 2, "out": tmp_path}
    with pytest.raises(KeyboardInterrupt, match="--resume"):
        taugym.tune(Darts, throw, **how)
    stored = (tmp_path / "tuning.json").read_text()
    assert json.loads(stored)["format"] == 1
    for change, message in [
        ({}, "unfinished search"),
        ({"resume": True, "trials": 24}, r"trials \(it was 16\)"),
        ({"resume": True, "parameters": {"x": (0, 1), "y": None}}, "the range of x"),
        ({"resume": True, "radius": 0.3}, "differs: radius"),
    ]:
        with pytest.raises(ValueError, match=message):
            taugym.tune(Darts, throw, **how | change)
    assert (tmp_path / "tuning.json").read_text() == stored
    resumed, count = taugym.tune(Darts, throw, **how, resume=True), len(thrown)
    assert str(resumed) == str(taugym.tune(Darts, throw, **how | {"out": None}))
    assert count == len(thrown) - count + 1  # only the episode that was cut short ran twice


def test_the_command_prints_a_name_whose_score_compare_repeats(cli, tmp_path):
    asked = f"--set layout=U --trials 8 --episodes 4 --param gain=.5:8 --out {tmp_path}"
    code, text = cli(f"tune sense-act@published=true {asked}")[:2]
    assert code == 0
    [name] = [line for line in text.splitlines() if line.startswith("sense-act@published=true@")]
    first, policies = 1_000_012, [name, "sense-act@published=true"]
    tuned, start = taugym.compare(CORRIDOR, policies, 16, seed=first, layout="U").trials
    assert tuned.success.value > start.success.value
    assert f"seeds {first} to" in text
    [row] = [line.split() for line in text.splitlines() if line.startswith("all ")]
    assert [row[1], row[4]] == [f"{100 * each.success.value:.1f}" for each in (start, tuned)]
    assert (tmp_path / "search.png").stat().st_size > 5000


def test_a_law_that_drops_finished_robots_drives_the_same(monkeypatch):
    def episodes():
        return taugym.compare(CORRIDOR, ["sense-act"], 8, layout="clutter").trials[0].episodes

    shrunk = episodes()
    monkeypatch.setattr(SenseAct, "shrinks", False)
    assert len(set(shrunk["seconds"])) > 2
    assert shrunk.tolist() == episodes().tolist()


def test_the_search_starts_at_the_gain_of_a_slow_robot():
    found = taugym.tune(CORRIDOR, "tau-balancing@published=true", robot="turtlebot3", **SMALL)
    assert found.trials[0]["values"] == {"gain": pytest.approx(0.26**2)}
    assert found.trials[1]["values"]["gain"] <= 10 * 0.26**2


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.floats(0, 1), st.booleans())
def test_a_range_stays_within_its_ends_and_rounds_finely(low, width, share, whole):
    span = Range(int(low), int(low) + 1 + int(width), True) if whole else Range(low, low + width)
    assert span.low <= (value := span.at(share)) <= span.high
    assert span.at(span.share(value)) == pytest.approx(value)
    assert whole or span.share(value) == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(
    ("policy", "asked", "message"),
    [
        ("tau-balancing", {"seed": 999_999}, "evaluation seed"),
        ("tau-rows", {"parameters": ["gian"]}, "'gian'.*Valid: gain, clearance, turn_cost"),
        ("tau-balancing", {"parameters": {"gain": (2, 1)}}, "range of gain must"),
        ("tau-balancing", {"parameters": {"gain": (0, math.inf)}}, "range of gain must"),
        ("tau-balancing", {"parameters": {"gain": ["low", "high"]}}, "gain: .*number"),
        ("tau-balancing", {"sweep": {"gain": [1, 2]}}, "with --param"),
        ("tau-balancing", {"episodes": 10**6}, "the limit is"),
        ("ppo", {}, "trained agent"),
        ("straight", {}, "no parameter to tune"),
        ("tau-balancng", {}, "did you mean 'tau-balancing'"),
        ("intercept", {}, "another task"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(policy, asked, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        taugym.tune(CORRIDOR, policy, **SMALL | asked, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
