import gymnasium as gym
import numpy as np
import pytest

import taugym
from taugym.api import POLICY_NAMES
from taugym.controllers import Profile, TauBalancing, TauBalancingFixed
from taugym.core.errors import UsageError
from tests.scenes import CORRIDOR, drive

STEERING = set(POLICY_NAMES) - {"reactive", "intercept", "still", "ppo-memory", "rsnn", "dwa"}
OPEN_LAYOUTS = ["straight", "curve", "L", "U", "zigzag"]


def seeing(columns):
    """An observation whose every row holds these twenty values of τ."""
    return {
        "ttt": np.tile(np.float32(columns), (10, 1)),
        "confidence": np.tile(np.float32(columns) > 0, (10, 1)).astype(np.float32),
        "velocity": np.float32([1, 0]),
        "dt": np.float32([0.05]),
    }


@pytest.mark.parametrize(
    ("policy", "layouts", "least", "most"),
    [
        ("tau-balancing", OPEN_LAYOUTS, 0.98, 1),
        ("tau-switching", [*OPEN_LAYOUTS, "single_wall"], 0.95, 1),
        ("tau-balancing-fixed", ["straight", "curve"], 0.98, 1),
        ("single-wall", ["single_wall"], 0.98, 1),
        ("ppo", OPEN_LAYOUTS, 0.98, 1),
        ("ppo", ["clutter"], 0.95, 1),
        ("straight", [*OPEN_LAYOUTS, "clutter", "single_wall"], 0, 0.19),
        ("random", [*OPEN_LAYOUTS, "clutter", "single_wall"], 0, 0.19),
    ],
)
def test_success_over_200_seeds(policy, layouts, least, most):
    for trial in taugym.compare(CORRIDOR, [policy], 200, sweep={"layout": layouts}).trials:
        assert least <= trial.success.value <= most, (trial.setting, trial.failing_seeds)


@pytest.mark.parametrize("name", ["single-wall", "tau-switching"])
@pytest.mark.parametrize(
    ("distance", "options"), [(0.7, {}), (1.5, {}), (1.0, {"speed": 0.5, "fov": 1.2})]
)
def test_the_settled_distance_is_the_one_asked_for(name, distance, options):
    env = gym.make(CORRIDOR, layout="single_wall", **options)
    policy = taugym.load_policy(name, env, distance=distance)
    for seed in range(3):
        settled = [info["clearance"] + 0.215 for info in drive(env, policy, seed)[-60:]]
        assert settled == pytest.approx([distance] * 60, abs=0.2)


def test_fixed_regions_follow_the_published_law():
    action, _ = TauBalancingFixed(0.3, 0.2).predict(seeing(np.repeat([2, 5, 9, 4, 1.5], 4)))
    assert 1.5 * action == pytest.approx([0.3 * (2 - 1.5) + 0.2 * (5 - 4)])


def test_dynamic_regions_start_a_tenth_below_the_peak():
    observation = seeing([2, 3, 4, 8.9, 9.5, 10, 9.2, 8] + [3] * 12)
    left, right = Profile.of({k: v[None] for k, v in observation.items()}).dynamic_regions()
    assert (np.flatnonzero(left).max(), np.flatnonzero(right).min()) == (3, 7)
    assert 1.5 * TauBalancing(1).predict(observation)[0] == pytest.approx([17.9 / 4 - 44 / 13])


@pytest.mark.parametrize("name", sorted(STEERING - {"ppo", "random"}))
def test_a_blind_controller_holds_its_course(name):
    assert taugym.load_policy(name).predict(seeing([0] * 20))[0] == pytest.approx([0], abs=1e-6)


@pytest.mark.parametrize("name", sorted(STEERING))
def test_one_observation_gets_the_action_that_it_gets_in_a_batch(name):
    envs = gym.make_vec(CORRIDOR, 37)
    policy, (observations, _) = taugym.load_policy(name, envs), envs.reset(seed=0)
    actions, _ = policy.predict(observations)
    assert envs.action_space.contains(actions)
    alone = [policy.predict({k: v[i] for k, v in observations.items()})[0] for i in range(37)]
    np.testing.assert_array_equal(actions, alone)


def test_parameters_may_be_written_in_the_name():
    assert taugym.load_policy("tau-balancing@gain=2") == TauBalancing(gain=2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tau-balance", "did you mean 'tau-balancing'"),
        ("tau-balancing@gian=2", "did you mean 'gain'"),
        ("tau-balancing@gain=high", "gain: .*number"),
        ("ppo@gain=2", "Only the analytic"),
        ("absent.onnx", "no model file absent.onnx"),
        ("absent.zip", "no model file absent.zip"),
        ("absent.py", "no policy file absent.py"),
        ("absent_module:policy", "Cannot import 'absent_module'"),
        ("math:pi", "not a policy"),
    ],
)
def test_a_bad_policy_name_says_why(name, message):
    with pytest.raises(UsageError, match=message):
        taugym.load_policy(name)


@pytest.mark.parametrize("name", ["damaged.onnx", "damaged.zip"])
def test_a_damaged_model_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not a model")
    with pytest.raises(UsageError, match=f"{name} is not"):
        taugym.load_policy(tmp_path / name)
