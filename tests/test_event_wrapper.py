import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from taugym.core.errors import UsageError
from taugym.wrappers import EventObservation


def cartpole(**settings):
    return EventObservation(gym.make("CartPole-v1", render_mode="rgb_array"), (90, 60), **settings)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("representation", ["counts", "sae", "time_surface", "voxel_grid"])
def test_gymnasiums_checker_passes(representation):
    env = cartpole(representation=representation, preset="noisy")
    check_env(env, skip_render_check=True)
    assert env.observation_space.shape == (3 if representation == "voxel_grid" else 2, 60, 90)


def test_a_cart_pushed_right_darkens_its_right_side():
    env = cartpole(representation="counts", preset="clean")
    assert not env.reset(seed=0)[0].any()
    off, on = [env.step(1)[0] for _ in range(7)][-1]
    assert np.argwhere(off)[:, 1].mean() > np.argwhere(on)[:, 1].mean() + 3
    assert off.sum() + on.sum() == len(env.events)
    assert 120_000 < env.events["t"][0] <= env.events["t"][-1] <= 140_000
    assert not env.reset()[0].any()


def test_the_spec_makes_the_same_environment():
    first = cartpole(preset="noisy", pos_thres=0.1, fps=100)
    envs = first, gym.make(first.spec)
    for env in envs:
        env.reset(seed=3)
    one, other = (env.step(0)[0] for env in envs)
    assert one.any()
    assert np.array_equal(one, other)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: EventObservation(gym.make("CartPole-v1")), "rgb_array"),
        (lambda: cartpole(representation="voxel"), "did you mean 'voxel_grid'"),
        (lambda: cartpole(fps=0), "fps"),
        (lambda: cartpole(tau_us=-1), "tau_us"),
    ],
)
def test_bad_settings_are_named(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


def test_the_example_balances_the_pole_from_events(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/cartpole_events.py"))
    steps = capsys.readouterr().out.split(":")[1].split()
    assert min(map(int, steps)) > 200
