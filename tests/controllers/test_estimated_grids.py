"""Policies on what a camera gives, and on other mounts."""

import gymnasium as gym
import numpy as np
import pytest

import taugym
from taugym.controllers.creeping import CREEP_DISTANCE, CREEP_SPEED
from tests.scenes import CORRIDOR

SLOWING = {"control": "turn+speed"}


@pytest.mark.parametrize("policy", ["tau-gap", "ppo"])
@pytest.mark.parametrize("perception", ["flow-derotated", "parallax"])
def test_a_policy_that_needs_motion_to_see_gets_going(policy, perception):
    given = {"perception": perception, "layout": "straight", "max_episode_steps": 100}
    episodes = taugym.compare(CORRIDOR, policy, 4, **SLOWING, **given).trials[0].episodes
    assert not episodes["collision"].any()
    assert np.mean(episodes["progress"] > 0.05) >= 0.75


@pytest.mark.parametrize("name", ["tau-gap", "ppo", "trained"])
def test_a_robot_that_stays_blind_creeps_a_little_way_and_stops(name, tmp_path):
    if name == "trained":
        name = taugym.agents.train(CORRIDOR, steps=8, n_envs=2, out=tmp_path / "a", **SLOWING)
    env = gym.make(CORRIDOR, perception="flow", layout="straight", light=0, **SLOWING)
    policy, (seen, _), state, speeds = taugym.load_policy(name, env), env.reset(seed=0), None, []
    for _ in range(80):
        action, state = policy.predict(seen, state)
        seen = env.step(action)[0]
        speeds.append(seen["velocity"][0])
    assert max(speeds) == pytest.approx(CREEP_SPEED)
    assert (sum(speeds) / 20, speeds[-1]) == (pytest.approx(CREEP_DISTANCE, abs=0.03), 0)


@pytest.mark.parametrize(("height", "pitch"), [(0.15, 0), (1.0, 0.2), (0.6, -0.15)])
def test_tau_gap_tells_the_floor_from_obstacles_on_any_mount(height, pitch):
    given = {"layout": "clutter", "camera_height": height, "camera_pitch": pitch}
    assert taugym.compare(CORRIDOR, "tau-gap", 30, **given).trials[0].success.value >= 0.9


def test_tau_gap_finishes_plain_zigzags_on_fused():
    given = {"layout": "zigzag", "texture": "plain", "perception": "fused", "randomize": True}
    assert taugym.compare(CORRIDOR, "tau-gap", 5, **given).trials[0].success.value >= 0.8
