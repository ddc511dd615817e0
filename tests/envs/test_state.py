import copy
import json
import pickle
import subprocess
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest

from taugym.core.errors import UsageError
from taugym.envs import state as state_module
from tests.scenes import CORRIDOR, HANDOVER, VINEYARD

RNG = np.random.default_rng
ACTIONS = RNG(0).uniform(-0.3, 0.3, (200, 4))
SMALL = {"image_size": (64, 48)}
IDEAL = {"tracker": "ideal", "track_noise": 2}


class Smoothed:
    """A perception with a memory and a random stream of its own."""

    def __init__(self, camera):
        self.mean, self.rng = np.zeros(camera.grid_size[::-1]), RNG(1)

    def estimate(self, frame, elapsed, speed, turn_rate):
        self.mean += frame.mean() / 999 + self.rng.random(self.mean.shape) / 99
        return self.mean, np.ones_like(self.mean)


class Tally:
    """A task that pays more at each step."""

    calls = 0

    def evaluate(self, step):
        self.calls += 1
        return {"reward": self.calls}


def run(env, steps):
    """All that the next steps give, through the ends of episodes."""
    found = []
    for action in ACTIONS[:steps]:
        shape = env.action_space.shape
        found.append(env.step(np.broadcast_to(action[: shape[-1]], shape)))
        if isinstance(env, gym.Env) and any(found[-1][2:4]):
            found.append(env.reset())
    return found


def assert_restores(make, before, after):
    """Into the same environment, and after pickling into one that was never reset."""
    env = make()
    env.reset(seed=3)
    seen = run(env, before)[-1][0]
    state = env.unwrapped.get_state()
    expected = run(env, after)
    for each, saved in (env, state), (make(), pickle.loads(pickle.dumps(state))):
        np.testing.assert_equal(each.unwrapped.set_state(saved), seen)
        np.testing.assert_equal(run(each, after), expected)


@pytest.mark.parametrize(
    ("env_id", "options", "steps"),
    [
        (CORRIDOR, {"layout": "crowd", "randomize": True, "observe": ["lidar"]}, 20),
        (CORRIDOR, {"layout": ["rush", "dead_ends"]}, 20),
        (VINEYARD, {"randomize": True}, 20),
        (CORRIDOR, {"layout": "field", "control": "turn+speed", "guard": True}, 40),
        (CORRIDOR, {"perception": "flow", "image_noise": 3} | SMALL, 3),
        (CORRIDOR, {"perception": "flow-derotated"} | SMALL, 3),
        (CORRIDOR, {"perception": "mobilenettt"}, 1),
        (CORRIDOR, {"perception": Smoothed, "task": Tally} | SMALL, 3),
        (CORRIDOR, {"perception": "events", "preset": "noisy", "layout": "crowd"}, 1),
        *((CORRIDOR, {"perception": "events", "memory": m}, 1) for m in ("memo", "static", "none")),
        (HANDOVER, IDEAL | {"task": Tally}, 20),
        (HANDOVER, {"memory": "memo", "preset": "noisy"}, 1),
    ],
)
def test_a_state_gives_the_same_future_and_next_episode(env_id, options, steps):
    limit = 2 * steps + 1
    assert_restores(lambda: gym.make(env_id, max_episode_steps=limit, **options), steps, limit)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(("env_id", "options"), [(CORRIDOR, {"delay": 0.1}), (HANDOVER, IDEAL)])
def test_a_vector_env_is_restored_at_the_end_of_its_episodes(env_id, options, mode):
    options = options | {"autoreset_mode": mode, "max_episode_steps": 5}
    envs, other = (gym.make_vec(env_id, 3, **options) for _ in range(2))
    envs.reset(seed=0)
    seen = run(envs, 5)[-1][0]
    np.testing.assert_equal(other.set_state(envs.get_state()), seen)
    for found, expected in zip(run(other, 12), run(envs, 12), strict=True):
        np.testing.assert_equal(found[:4], expected[:4])
        np.testing.assert_equal(found[4]["seed"], expected[4]["seed"])


def test_a_files_geometry_is_shared_and_not_copied(world_file):
    path = world_file(boxes=[{"center": [3, 1.5], "size": [1, 1, 1]}])
    assert_restores(lambda: gym.make(CORRIDOR, world=path, max_episode_steps=9), 5, 9)
    env = gym.make(CORRIDOR, world=path).unwrapped
    env.reset()
    shapes = env.batch.rig.worlds.shapes
    env.set_state(env.get_state())
    assert env.batch.rig.worlds.shapes is shapes


class Widening:
    """A world generator that counts its calls."""

    calls = 0

    def __call__(self, rng):
        self.calls += 1
        boxes = [{"center": [3 + i, 1 + rng.random()], "size": [1] * 3} for i in range(self.calls)]
        return {"format": 1, "route": [[0, 0], [9, 0]], "boxes": boxes}


@pytest.mark.parametrize(
    "world", [Widening, lambda: Widening()(RNG(0)), lambda: [Widening()(RNG(0)), Widening()]]
)
def test_each_kind_of_world_is_restored(world):
    assert_restores(lambda: gym.make(CORRIDOR, world=world(), max_episode_steps=3), 4, 12)


def test_changing_what_was_returned_leaves_the_state_whole():
    envs = gym.make_vec(CORRIDOR, 2)
    seen, _ = envs.reset(seed=0)
    state, expected = envs.get_state(), copy.deepcopy(seen)
    for _ in range(3):
        seen["ttt"][:] = -1
        np.testing.assert_equal(seen := envs.set_state(state), expected)


@pytest.mark.parametrize(
    ("env_id", "options", "spelled_out"),
    [(CORRIDOR, {}, {"layout": "mixed"}), (HANDOVER, IDEAL, {"delay": 0.1})],
)
def test_a_state_from_a_search_can_be_drawn(env_id, options, spelled_out):
    blind = gym.make(env_id, **options)
    shown = gym.make(env_id, render_mode="rgb_array", **options, **spelled_out)
    blind.reset(seed=1)
    shown.reset(seed=1)
    expected = shown.render()
    shown.reset(seed=2)
    shown.unwrapped.set_state(blind.unwrapped.get_state())
    np.testing.assert_equal(shown.render(), expected)


def test_a_state_with_parts_from_a_file_opens_in_another_process(tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "class Task:\n    n = 0\n    def evaluate(self, step):\n"
        "        self.n += 1\n        return self.n\n"
    )
    env = gym.make(CORRIDOR, task=f"{path}:Task")
    env.reset(seed=0)
    run(env, 4)
    code = (
        f"import pickle, sys, gymnasium, taugym; e = gymnasium.make({CORRIDOR!r}, task=sys.argv[1])"
        "\ne.unwrapped.set_state(pickle.load(sys.stdin.buffer)); _, r, *_, i = e.step([0.1])"
        "\nprint([r, *i['pose'].tolist()])"
    )
    saved = pickle.dumps(env.unwrapped.get_state())
    found = subprocess.check_output([sys.executable, "-c", code, f"{path}:Task"], input=saved)
    _, reward, *_, info = env.step([0.1])
    assert json.loads(found) == [reward, *info["pose"]]


@pytest.mark.parametrize(
    ("env_id", "options", "key"),
    [(VINEYARD, {}, "pose"), (HANDOVER, {"tracker": "ideal"}, "hand")],
)
def test_under_bullet_states_and_copies_stay_close_and_independent(env_id, options, key):
    def path(env):
        return np.array([(step[0] | step[-1])[key][:2] for step in run(env, 30)])

    env = gym.make(env_id, physics="bullet", **options)
    env.reset(seed=1)
    run(env, 10)
    state, twin, pickled = env.unwrapped.get_state(), copy.deepcopy(env), pickle.dumps(env)
    expected, copied = path(env), path(twin)
    np.testing.assert_allclose(copied, expected, atol=0.005)
    twin.close()
    run(env, 1)
    env.unwrapped.set_state(state)
    np.testing.assert_equal(path(env), copied)
    env.close()
    np.testing.assert_equal(path(pickle.loads(pickled)), copied)


def test_an_environment_on_events_pickles():
    env = gym.make(CORRIDOR, perception="events", memory="memo")
    env.reset(seed=0)
    np.testing.assert_equal(run(pickle.loads(pickle.dumps(env)), 2), run(env, 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make(CORRIDOR, speed=0.7), "saved with speed=1.0, .* has speed=0.7"),
        (lambda: gym.make(CORRIDOR, task=Tally), "task=None, .* task='Tally'"),
        (lambda: gym.make(VINEYARD), "environment='CorridorEnv'"),
        (lambda: gym.make_vec(CORRIDOR, 1), "environment='CorridorVectorEnv'"),
        (lambda: gym.make("TTTJackal-v0"), "A real robot"),
    ],
)
def test_a_state_from_other_options_is_refused_by_name(make, message):
    env = gym.make(CORRIDOR)
    env.reset()
    with pytest.raises(UsageError, match=message):
        make().unwrapped.set_state(env.unwrapped.get_state())


def test_what_cannot_be_saved_or_set_is_named(monkeypatch):
    env = gym.make(CORRIDOR).unwrapped
    with pytest.raises(gym.error.ResetNeeded):
        env.get_state()
    with pytest.raises(UsageError, match="what get_state returned, not {'x': 1}"):  # noqa: RUF043
        env.set_state({"x": 1})
    with pytest.raises(UsageError, match="A real robot"):
        gym.make("TTTJackal-v0").unwrapped.get_state()
    env.reset()
    saved = pickle.dumps(env.get_state())
    monkeypatch.setattr(state_module, "STATE_FORMAT", (present := state_module.STATE_FORMAT) + 1)
    with pytest.raises(UsageError, match=rf"saved by taugym .*format {present}\), and"):
        pickle.loads(saved)
    (task := Tally()).lock = threading.Lock()
    env = gym.make(CORRIDOR, task=task)
    env.reset()
    with pytest.raises(UsageError, match="Tally cannot be copied"):
        env.unwrapped.get_state()
