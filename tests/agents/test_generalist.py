"""The generalist agents: their memory, their teacher, their training and what ships."""

import copy
import pickle
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import onnx
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

import taugym
from taugym.agents.generalist.cost_to_go import COST_MAP, ROOMY, survey
from taugym.assets import MODELS
from taugym.core.errors import UsageError
from taugym.trained.generalist.memory import MEMORY
from taugym.trained.generalist.surroundings import INPUT
from tests.scenes import CORRIDOR

SPEED = {"control": "turn+speed"}


@pytest.mark.parametrize(
    "options",
    [
        {"camera_height": 0.15},
        {"camera_pitch": 0.2},
        {"speed": 0.3},
        {"speed": 2},
        {"layout": "single_wall"},
    ],
)
@pytest.mark.parametrize("control", ["turn", "turn+speed"])
def test_ppo_drives_on_any_mount_and_at_any_speed(options, control):
    results = taugym.compare(CORRIDOR, "ppo", 40, control=control, **{"layout": "mixed"} | options)
    assert results.trials[0].success.value >= 0.95


@pytest.mark.parametrize("layout", ["doorways", "dead_ends", "field"])
def test_ppo_gets_through_hard_layouts(layout):
    assert (
        taugym.compare(CORRIDOR, "ppo", 40, layout=layout, **SPEED).trials[0].success.value >= 0.9
    )


def test_ppo_drives_in_a_program_that_drops_its_state():
    policy = taugym.load_policy("ppo")
    results = taugym.compare(CORRIDOR, lambda seen: policy.predict(seen)[0], 10, layout="mixed")
    assert results.trials[0].success.value >= 0.9


def test_a_mirrored_drive_gets_mirrored_actions():
    env = gym.make(CORRIDOR, layout="clutter", **SPEED)
    policy, seen = pickle.loads(pickle.dumps(taugym.load_policy("ppo", env))), env.reset(seed=0)[0]
    state, other, errors = None, None, []
    for _ in range(150):
        mirrored = {key: seen[key][:, ::-1] for key in ("ttt", "confidence")}
        mirrored |= {key: seen[key] * [1, -1] for key in ("velocity", "goal")}
        action, state = policy.predict(seen, state)
        opposite, other = policy.predict(seen | mirrored, other)
        errors.append(np.abs(action - opposite * [-1, 1]).max())
        seen = env.step(action)[0]
    assert np.quantile(errors, 0.9) < 0.01


@pytest.mark.parametrize("rate", [10, 50])
def test_walls_that_have_left_the_view_are_remembered_where_they_stand(rate):
    env = gym.make(CORRIDOR, layout="straight", width=3, rate=rate)
    policy, state = taugym.load_policy("ppo", env), None
    seen = env.reset(seed=0, options={"pose": [2, 0, 0]})[0]
    for _ in range(5 * rate):
        state, seen = policy.predict(seen, state)[1], env.step([0])[0]
    memory = state[0].reshape(-1).view(MEMORY)[0]
    x, y = (memory[axis][: int(memory["count"])] for axis in "xy")
    assert np.abs(y[x < 1]) == pytest.approx(1.5, abs=0.16)  # a column of the grid
    for side in (-1, 1):
        along = np.sort([-3, *x[(np.abs(x + 1) < 2) & (y * side > 0)], 1])
        assert np.diff(along).max() < 0.3  # no hole that the robot would fit through


def test_a_long_pause_or_a_nan_does_not_become_an_action():
    env = gym.make(CORRIDOR, **SPEED)
    policy, seen, state = taugym.load_policy("ppo", env), env.reset(seed=0)[0], None
    for _ in range(200):
        action, state = policy.predict(seen | {"dt": [600], "velocity": [0.5, 0.1]}, state)
    assert np.isfinite(action).all()
    with pytest.raises(UsageError, match="NaN"):
        policy.predict(seen | {"goal": [np.nan, 0]})


def value_at(grid, name, x, y):
    values = grid[name][: grid["rows"] * grid["columns"]].reshape(grid["rows"], -1)
    return map_coordinates(values, [[y - grid["y"]], [x - grid["x"]]] / grid["cell"], order=1)[0]


def surveyed(**shapes):
    world = {"format": 1, "route": [[0, 0], [8, 0]], "goal_radius": 1} | shapes
    env = gym.make(CORRIDOR, world=world, start_noise=False)
    env.reset(seed=0)
    maps = np.zeros(1, COST_MAP)
    return survey(env.unwrapped.batch.rig.worlds, np.arange(1), maps)[0], maps[0]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.5, 2.5))
def test_the_cost_to_go_is_near_the_shortest_way_round_a_wall(half):
    wall = [[4, -half], [4, half]]
    corners = [{"center": [0, y], "radius": 0.1} for y in (-3, 3)]  # the map spans what is there
    passable, grid = surveyed(walls=[{"points": wall}], cylinders=corners)
    tight, wide = 2 * np.hypot(4, half + 0.3), 2 * np.hypot(4, half + ROOMY + 0.1)
    assert passable
    assert tight < value_at(grid, "cost", 0, 0) < 1.05 * wide
    solid = shapely.LineString(wall).buffer(0.05)
    for x, y in (3.6, 0.1), (4.3, half + 0.3):
        room = solid.distance(shapely.Point(x, y))
        assert value_at(grid, "room", x, y) == pytest.approx(room, abs=0.03)


@pytest.mark.parametrize(("gap", "passable"), [(0.4, False), (0.8, True)])
def test_a_world_counts_as_passable_if_the_robot_fits(gap, passable):
    pen = [[2, gap / 2], [2, 2], [-2, 2], [-2, -2], [2, -2], [2, -gap / 2]]
    assert surveyed(walls=[{"points": pen}])[0] == passable


def test_a_generalist_learns_resumes_and_lends_its_layers(cli):
    train = "train generalist --envs 32"
    assert cli(f"{train} --set control=turn+speed --steps 1000 --out a")[0] == 0
    assert cli("train resume a --steps 2000")[0] == 0
    assert cli(f"{train} --from a --steps 30000 --out b")[0] == 0
    assert {"thickets", "corridor/L"} <= set(taugym.load_policy("b").trained_on.layouts)
    assert taugym.compare(CORRIDOR, "b", 20, layout="curve").trials[0].success.value >= 0.7
    for command, cause in {
        f"{train} --set layout=L": "not layout",
        f"{train} --set control=fly": "control",
        "compare -p a/checkpoint.zip": "taugym export",
        "train ppo --from a": "train generalist --from",
    }.items():
        code, _, error = cli(command)
        assert (code != 0, cause in error) == (True, True), error


def test_a_network_for_other_inputs_is_refused(tmp_path):
    model = onnx.load(MODELS / "ppo-steering.onnx")
    for each in model.metadata_props:
        each.value = each.value.replace("surroundings-1", "surroundings-9")
    onnx.save(model, tmp_path / "a.onnx")
    with pytest.raises(UsageError, match="another version of taugym"):
        taugym.load_policy(tmp_path / "a.onnx")


@pytest.mark.parametrize(("pitch", "pinned"), [(0.0, 8517), (0.2, 8623)])
def test_what_a_stored_generalist_is_shown_stays_as_it_was_trained(pitch, pinned):
    """The memory shares code with tau-gap. If this fails, users' agents need a new `INPUT`."""
    env = gym.make(CORRIDOR, layout="clutter", camera_pitch=pitch, **SPEED)
    policy, state, seen, shown = taugym.load_policy("ppo", env), None, env.reset(seed=0)[0], []
    policy = copy.copy(policy)
    policy.network = Mock(predict=lambda given: (shown.append(given), np.zeros((1, 2)))[::-1])
    for step in range(80):
        state = policy.predict(seen, state)[1]
        seen = env.step(np.array([np.sin(step / 6) / 3, 0.6]))[0]
    assert (INPUT, np.abs(shown).sum()) == ("surroundings-1", pytest.approx(pinned, rel=1e-3))
