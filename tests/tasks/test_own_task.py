import gymnasium as gym
import numpy as np
import pytest

import taugym
from taugym.core.errors import UsageError
from tests.scenes import CORRIDOR, HANDOVER, drive

STRAIGHT = taugym.load_policy("straight")


class Onward(taugym.Task):
    """Go a metre past the usual goal, and pay for time."""

    metrics = {"left": "least"}  # noqa: RUF012

    def evaluate(self, step):
        left = 4 - step["pose"][..., 0]
        done = left < 0.01
        return {"reward": -0.1, "terminated": done, "is_success": done, "left": left}


class OneAtATime(Onward):
    batched = False

    def evaluate(self, step):
        assert np.shape(step["pose"]) == (3,)
        return super().evaluate(step)


@pytest.fixture
def make(world_file):
    def made(**options):
        path = world_file(route=[[0, 0], [3, 0]], boxes=options.pop("boxes", []))
        return gym.make(CORRIDOR, world=path, start_noise=False, **options)

    return made


@pytest.mark.parametrize("task", [Onward, Onward(), OneAtATime, f"{__file__}:Onward"])
def test_a_task_has_its_own_reward_ending_and_values(make, task):
    env = make(task=task)
    for _ in range(2):
        assert env.reset()[1]["left"] == 4
        steps = [env.step([0]) for _ in range(85)]
        assert [step[1] for step in steps] == [-0.1] * 80 + [0] * 5
        assert [step[2] for step in steps] == [step[4]["is_success"] for step in steps]
        assert [step[2] for step in steps] == [False] * 79 + [True] * 6


def test_a_collision_and_the_time_limit_still_end_it(make):
    last = drive(make(task=Onward, boxes=[{"center": [2, 0], "size": [1, 1, 1]}]), STRAIGHT)[-1]
    assert (last["collision"], last["is_success"]) == (True, False)
    env = make(task=Onward).unwrapped
    assert len(drive(env, taugym.load_policy(lambda observation: 1.0))) - 1 == 16 * 20


def test_a_function_gives_the_reward_and_leaves_the_ending(make):
    env = make(task=lambda step: step["time"] + step["action"][:, 0])
    env.reset()
    assert env.step([0.01])[1] == pytest.approx(0.06)
    assert drive(env, STRAIGHT)[-1]["is_success"]


def test_weights_scale_the_built_in_terms_and_a_tasks_own(make):
    weights = {"progress": 2, "reward_steering": 0, "time": 3}
    env = make(task=lambda step: {"reward_time": -0.01}, reward_weights=weights)
    env.reset()
    _, reward, *_, info = env.step([0.2])
    assert (info["reward_steering"], info["reward_time"]) == (0, -0.03)
    assert reward == pytest.approx(2 * 0.05 - 0.03, abs=1e-4)


def test_a_handover_takes_weights_too():
    rewards = []
    for weights in {}, {"effort": 0, "closeness": 0}:
        env = gym.make(HANDOVER, tracker="ideal", reward_weights=weights)
        env.reset(seed=0)
        rewards.append(sum(env.step([1, 0, 0, 0])[1] for _ in range(6)))
    assert rewards[0] < rewards[1] == 0


def test_a_vector_env_resets_a_task_for_those_that_ended():
    class Counting(taugym.Task):
        def __init__(self):
            self.steps = np.zeros(3)

        def reset(self, ids, seeds):
            self.steps[ids] = -1

        def evaluate(self, step):
            self.steps[step["ids"]] += 1
            return {"terminated": self.steps[step["ids"]] > step["ids"]}

    envs = gym.make_vec(CORRIDOR, 3, task=Counting)
    envs.reset(seed=0)
    ended = np.array([envs.step(np.zeros((3, 1)))[2] for _ in range(12)])
    assert ended.sum(axis=0).tolist() == [6, 4, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": lambda step: np.ones((1, 2))}, r"reward of the task .* shape \(1, 2\)"),
        ({"task": lambda step: {"gap": step["time"] * np.nan}}, "gap of the task .* NaN on seed 5"),
        ({"task": lambda step: None}, "reward of the task .* must be numbers"),
        ({"task": type("T", (Onward,), {"metrics": {"gap": "mean"}})}, "declares 'gap'"),
        ({"task": type("T", (Onward,), {"metrics": {"left": "min"}})}, "kind of the metric left"),
        ({"task": "grasp"}, "for another environment"),
        ({"reward_weights": {"progres": 1}}, "did you mean 'reward_progress'"),
    ],
)
def test_a_bad_task_is_named_by_the_first_step(make, options, message):
    with pytest.raises(UsageError, match=message):
        make(**options).reset(seed=5)


def test_a_reward_term_of_the_wrong_shape_is_named():
    envs = gym.make_vec(CORRIDOR, 2, task=lambda step: {"reward_effort": step["action"] ** 2})
    with pytest.raises(UsageError, match=r"reward_effort .* shape \(2, 1\)"):
        envs.reset(seed=0)


def test_a_mistyped_evaluate_does_not_pass_for_the_built_in_task():
    class Mistyped(taugym.Task):
        def evalute(self, step):
            return {"reward": 1.0}

    with pytest.raises(UsageError, match="evalute; call it evaluate"):
        gym.make(CORRIDOR, task=Mistyped)
