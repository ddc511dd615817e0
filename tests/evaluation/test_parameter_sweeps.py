"""Parameters of policies, in names and in sweeps."""

import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest

import taugym
from taugym.controllers import SenseAct, TauBalancing

CORRIDOR = "TTTCorridor-v0"
SHORT = {"layout": "L", "max_episode_steps": 25}
MINE = """
from __future__ import annotations

def policy(observation, turn=0, *, side: str = "left"):
    return turn if side == "left" else -turn

class Steady:
    def __init__(self, turn: float = 0.1):
        self.turn = turn

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return [self.turn], None
"""


def test_your_own_code_takes_parameters_in_its_name(tmp_path):
    (path := tmp_path / "mine.py").write_text(MINE)
    seen = {"velocity": np.zeros(2)}
    for name, turn in (("@turn=0.5@side=right", -0.5), (":Steady@turn=0.25", 0.25)):
        assert taugym.load_policy(f"{path}{name}").predict(seen)[0][0] == turn
    with pytest.raises(ValueError, match=r"'trun'; did you mean 'turn'"):
        taugym.load_policy(f"{path}:Steady@trun=1")
    with pytest.raises(ValueError, match=r"turn: .*number"):
        taugym.load_policy(f"{path}:Steady@turn=much")


def test_an_instance_is_copied_and_a_shorthand_gives_way_to_a_full_name():
    law = taugym.load_policy(SenseAct(distance=1.5), gain=2, wall_gain=3)
    assert law == SenseAct(distance=1.5, balancing_gain=2, wall_gain=3)


def test_published_values_are_those_from_before_tuning_and_follow_a_slow_robot():
    law = taugym.load_policy("sense-act@published=true@wall_gain=2")
    assert dataclasses.astuple(law)[:5] == (0.4, 0.25, 1.0, 0.6, 2.0)
    env = gym.make(CORRIDOR, robot="turtlebot3")
    slow = taugym.load_policy("tau-balancing@published=true", env)
    assert slow.gain == taugym.load_policy(slow, env).gain == pytest.approx(0.26**2)


@pytest.mark.parametrize("name", ["sense-act", "single-wall"])
def test_a_tuned_law_beats_the_published_one_and_is_that_one_at_a_real_robots_speed(name):
    both = [name, f"{name}@published=true"]
    tuned, published = taugym.compare(CORRIDOR, both, 60).trials
    assert tuned.difference(published).low > 0
    slow = gym.make(CORRIDOR, speed=0.3)
    assert taugym.load_policy(both[0], slow) == taugym.load_policy(both[1], slow)
    law = pickle.loads(pickle.dumps(taugym.load_policy(name, slow)))
    assert taugym.load_policy(law, gym.make(CORRIDOR)) == taugym.load_policy(name)


def test_a_swept_parameter_gives_a_row_to_each_policy_that_has_it():
    sweep = {"gain": np.array([0.5, 2]), "speed": [0.5, 1]}
    results = taugym.compare(CORRIDOR, [TauBalancing, "straight"], 2, sweep=sweep, **SHORT)
    names = ["TauBalancing@gain=0.5", "TauBalancing@gain=2.0", "straight"]
    assert [trial.policy for trial in results.trials] == names * 2
    assert [row.get("gain") for row in results.summary()] == [0.5, 2, None] * 2
    [alone] = taugym.compare(CORRIDOR, [TauBalancing(2)], 2, speed=0.5, **SHORT).trials
    swept = results.trial("TauBalancing", gain=2, speed=0.5)
    assert swept.episodes.tolist() == alone.episodes.tolist()
    assert swept.mean("reward") != results.trial(names[0], speed=0.5).mean("reward")


def test_a_name_that_is_both_means_the_option_unless_it_says_policy():
    sweep = {"fov": [1.2], "policy.fov": [1.0, 1.4]}
    rows = taugym.compare(CORRIDOR, ["single-wall"], 1, sweep=sweep, **SHORT).summary()
    assert [(row["fov"], row["fov (parameter)"]) for row in rows] == [(1.2, 1.0), (1.2, 1.4)]


@pytest.mark.parametrize(
    ("policy", "sweep", "message"),
    [
        ("tau-balancing", {"gian": [1]}, "'gian'; did you mean 'gain'"),
        ("tau-balancing", {"policy.speed": [1]}, "Unknown parameter 'speed'"),
        ("straight", {"gain": [1]}, "Unknown option.* 'gain'"),
        ("tau-balancing@gain=2", {"gain": [1]}, "give it once"),
        ("tau-balancing", {"gain": []}, "no values"),
        ("tau-balancing", {"gain": ["high"]}, "gain: .*number"),
    ],
)
def test_a_bad_sweep_is_refused(policy, sweep, message):
    with pytest.raises(ValueError, match=message):
        taugym.compare(CORRIDOR, [policy], 1, sweep=sweep)
