"""A shipped network is fed what it was trained on, or refuses by name."""

import shutil

import gymnasium as gym
import numpy as np
import onnx
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation

import taugym
from taugym.core.errors import UsageError
from taugym.trained.feeding import averaged_down
from tests.scenes import CORRIDOR


@pytest.mark.parametrize(
    "options", [{"rate": 10}, {"grid_size": (40, 20)}, {"grid_size": (30, 15)}]
)
def test_ppo_drives_at_another_rate_and_on_a_finer_grid(options):
    assert taugym.compare(CORRIDOR, ["ppo"], 10, **options).trials[0].success.value >= 0.9


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """A plain export, whose network reads the observation itself."""
    return taugym.agents.train(CORRIDOR, steps=8, n_envs=2, out=tmp_path_factory.mktemp("a") / "a")


def test_an_agent_is_fed_the_dt_of_its_training(agent):
    seen, policy = gym.make(CORRIDOR).reset(seed=0)[0], taugym.load_policy(agent)
    at = [policy.predict(seen | {"dt": np.float32([dt])})[0] for dt in (0.05, 0.2, 0)]
    assert at[0] == at[1] != at[2]


def test_cells_are_averaged_over_what_is_known():
    tau = np.array([[[1, 3, 2, 0, 10, 0, 10, 10]]], "f4")
    found = averaged_down({"ttt": tau, "confidence": np.float32((tau > 0) & (tau < 10))}, (1, 4))
    assert found["ttt"].tolist() == [[[2, 2, 0, 10]]]
    assert found["confidence"].tolist() == [[[1, 0.5, 0, 0]]]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ppo", {"grid_size": (40, 8)}),
        ("ppo", {"robot": "turtlebot3"}),
        ("ppo", {"camera_yaw": 0.1, "control": "turn+speed"}),
        ("ppo-memory", {"robot": taugym.Robot(0.4, 0.3, 0.45), "perception": "events"}),
        ("rsnn", {"rate": 10, "observe": "spikes"}),
    ],
)
def test_other_conditions_are_refused_by_name(name, options):
    with pytest.raises(UsageError, match=f"{name} does not fit(.|\n)*  {next(iter(options))}: "):
        taugym.load_policy(name, gym.make(CORRIDOR, **options))


def test_the_record_goes_with_the_file_and_can_be_overruled(agent, tmp_path):
    env, path = gym.make(CORRIDOR, camera_yaw=0.1), tmp_path / "a.onnx"
    shutil.copy(agent, path)
    with pytest.raises(UsageError, match="camera_yaw"):
        taugym.load_policy(path, env)
    seen = env.reset(seed=0)[0]
    seen["ttt"][:, :5] = 0
    filled = taugym.load_policy(f"{path}@transfer=true", env).predict(seen)[0]
    assert filled == taugym.load_policy(agent).predict(seen)[0]
    del (model := onnx.load(path)).metadata_props[1:]
    onnx.save(model, path)
    assert taugym.load_policy(path, env).predict(seen)[0] != filled


@pytest.mark.parametrize("name", ["ppo", "tau-balancing"])
def test_a_misfit_gets_a_line_for_each_key(name):
    envs = gym.make(CORRIDOR, perception="none"), FrameStackObservation(gym.make(CORRIDOR), 2)
    for env in (*envs, FlattenObservation(gym.make(CORRIDOR))):
        with pytest.raises(UsageError) as refusal:
            taugym.load_policy(name, env)
        assert sum("'ttt'" in line for line in str(refusal.value).splitlines()) == 1
        assert "Box" not in str(refusal.value)
