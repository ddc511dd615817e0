import csv

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO, SAC

import taugym
from taugym.agents.training import prepare
from taugym.agents.vec_env import BatchVecEnv
from taugym.core.errors import UsageError
from taugym.core.seeds import FIRST_TRAINING_SEED
from taugym.envs.batch import BatchedEnv
from taugym.envs.sources import env_source
from tests.runs import assert_overwriting_would_clear
from tests.scenes import CORRIDOR


@pytest.fixture
def seeds_used(monkeypatch):
    used, reset = [], BatchedEnv.reset

    def recording(batch, ids, *arguments):
        reset(batch, ids, *arguments)
        used.extend(batch.seeds[ids])

    monkeypatch.setattr(BatchedEnv, "reset", recording)
    return used


def test_ppo_learns_to_drive_and_its_files_agree(tmp_path, seeds_used):
    exported = taugym.agents.train(CORRIDOR, steps=200_000, n_envs=64, out=tmp_path, layout="curve")
    assert min(seeds_used) >= FIRST_TRAINING_SEED
    assert (tmp_path / "curve.png").stat().st_size > 5000
    assert any((tmp_path / "tensorboard").iterdir())
    assert b"site-packages" not in exported.read_bytes()
    results = taugym.compare(CORRIDOR, [exported, tmp_path / "checkpoint.zip"], 20, layout="curve")
    onnx, checkpoint = results.trials
    assert onnx.success.value >= 0.9
    assert onnx.mean("reward") == pytest.approx(checkpoint.mean("reward"), rel=1e-3)


@pytest.mark.parametrize(
    ("asked", "is_quick"),
    [
        ({}, True),
        ({"layout": "mixed", "threads": 1, "steps": 10**5}, True),
        ({"steps": 5 * 10**6}, False),
        ({"layout": "crowd"}, False),
        ({"speed": 2}, False),
    ],
)
def test_only_a_short_run_in_the_default_corridors_gets_the_quick_recipe(asked, is_quick):
    request = {"steps": None, "n_envs": 16, "start": None, "seed": 0} | asked
    model, config = prepare(env_source(CORRIDOR), "ppo", **request)
    assert model.policy.net_arch == ([64, 64] if is_quick else [128, 128])
    assert ("clutter" in config.options.get("layout", ())) == is_quick
    assert config.steps == asked.get("steps", 2**19 if is_quick else 5 * 10**6)


def test_sac_resumes_after_an_interrupt(tmp_path, seeds_used, monkeypatch):
    step, calls = BatchVecEnv.step_wait, iter(range(10**6))

    def interrupted(venv):
        if next(calls) == 180:
            raise KeyboardInterrupt
        return step(venv)

    monkeypatch.setattr(BatchVecEnv, "step_wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        taugym.agents.train(CORRIDOR, "sac", steps=6400, out=tmp_path)
    assert SAC.load(tmp_path / "checkpoint.zip").num_timesteps == 180 * 32
    exported = taugym.agents.resume(tmp_path)
    assert_overwriting_would_clear(tmp_path)
    model = SAC.load(tmp_path / "checkpoint.zip")
    assert model.num_timesteps == 6400
    assert min(seeds_used) >= FIRST_TRAINING_SEED
    steps = [
        float(row["steps"])
        for row in csv.DictReader((tmp_path / "curve.csv").read_text().splitlines())
    ]
    assert steps == sorted(steps)
    assert steps[0] < 180 * 32 < steps[-1]
    observation, _ = gym.make_vec(CORRIDOR, 5).reset(seed=0)
    expected, _ = model.predict(observation, deterministic=True)
    assert taugym.load_policy(exported).predict(observation)[0] == pytest.approx(expected, abs=1e-4)


def test_a_users_image_agent_exports_and_says_when_it_does_not_fit(tmp_path):
    options = {"observe": ["image"], "image_size": (48, 40)}
    model = PPO("MultiInputPolicy", gym.make(CORRIDOR, **options), n_steps=64, seed=0)
    model.policy.action_net.weight.data *= 300  # so that some actions need clipping
    taugym.agents.export_agent(model, tmp_path / "agent.onnx")
    observation, _ = gym.make_vec(CORRIDOR, 9, **options).reset(seed=0)
    found, _ = taugym.load_policy(tmp_path / "agent.onnx").predict(observation)
    np.testing.assert_allclose(found, model.predict(observation, deterministic=True)[0], atol=1e-4)
    for policy in (model, tmp_path / "agent.onnx"):
        with pytest.raises(UsageError, match=r"needs 'image' \(40, 48, 3\)"):
            taugym.load_policy(policy, gym.make(CORRIDOR))
        with pytest.raises(UsageError, match=r"'image' has shape \(40, 48, 3\) .* \(120, 160, 3\)"):
            taugym.load_policy(policy, gym.make(CORRIDOR, observe=["image"]))
