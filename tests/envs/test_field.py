"""`tau-gap`, control of the speed, the `field` layout and BARN's protocol."""

import csv
import math
import tarfile
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taugym
from taugym.experiments import barn
from taugym.tasks.barn import Barn
from taugym.testing import assert_succeeds

CORRIDOR, SPEED = "TTTCorridor-v0", {"control": "turn+speed"}
HALL = [{"points": [[-2, side], [30, side]]} for side in (-2, 2)]
POST = """<sdf><world name="w"><model name="post"><pose>5 5 0.5 0 0 0</pose><link name="l">
<collision name="c"><geometry><box><size>1 1 1</size></box></geometry></collision>
</link></model></world></sdf>"""


def drive(env, policy):
    observation, info = env.reset(seed=0)
    policy, state, ended, steps = taugym.load_policy(policy, env), None, False, []
    while not ended:
        action, state = policy.predict(observation, state)
        observation, _, terminated, truncated, info = env.step(action)
        steps.append((*info["pose"], observation["velocity"][0]))
        ended = terminated or truncated
    return info, np.array(steps)


@pytest.mark.parametrize("physics", ["kinematic", "bullet"])
def test_the_second_action_sets_a_share_of_the_speed(world_file, physics):
    env = gym.make(CORRIDOR, world=world_file(), speed=2, physics=physics, **SPEED)
    assert env.reset()[0]["velocity"].tolist() == [0, 0]
    for share in (0, 1, -1, 0.25):
        for _ in range(30):
            observation = env.step(np.array([0, share]))[0]
            assert abs(env.unwrapped.batch.rig.bodies["pitch"][0]) < 0.05  # it does not rear up
        assert observation["velocity"][0] == pytest.approx(2 * share, abs=0.03)


@given(st.floats(-30, 30), st.floats(-30, 30), st.floats(-3.1, 3.1))
def test_the_goal_is_the_routes_end_in_the_robots_frame(tmp_path_factory, x, y, heading):
    path = tmp_path_factory.mktemp("goal") / "world.json"
    path.write_text('{"format": 1, "route": [[0, 0], [10, 0], [10, 7]]}')
    env = gym.make(CORRIDOR, world=path, **SPEED)
    distance, bearing = env.reset(options={"pose": [x, y, heading]})[0]["goal"]
    end = x + distance * math.cos(heading + bearing), y + distance * math.sin(heading + bearing)
    assert end == pytest.approx((10, 7), abs=1e-3)


def test_a_goal_that_is_seen_is_a_circle(world_file):
    env = gym.make(CORRIDOR, start_noise=False, world=world_file(), goal_radius=1, **SPEED)
    info, steps = drive(env, "straight")
    assert (info["is_success"], steps[-1, 0]) == (True, pytest.approx(19, abs=0.051))


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_a_field_is_dense_and_a_disc_round_the_robot_can_cross_it(seed):
    env = gym.make(CORRIDOR, layout="field", **SPEED)
    y = env.reset(seed=seed)[1]["pose"][1]
    view, free = env.unwrapped.batch.plan_view(0), np.ones((600, 3000), np.uint8)
    for outline in view.obstacles:
        cv2.fillPoly(free, [np.rint((np.add(outline, (2, 3))) * 100).astype(np.int32)], 0)
    room = cv2.distanceTransform(free, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > 33.4
    parts = cv2.connectedComponents(room.astype(np.uint8))[1]
    assert parts[round(y * 100) + 300, 200] == parts[300, round(view.route[-1, 0] * 100) + 200] > 0
    assert len(view.obstacles) > 60


@pytest.mark.parametrize(
    ("policy", "options", "floor"),
    [
        ("tau-gap", {"layout": "clutter"}, 0.95),
        ("tau-gap", {"layout": ["curve", "L", "U", "zigzag"]}, 0.95),
        ("tau-gap", {"layout": "field"} | SPEED, 0.9),
        ("tau-gap", {"layout": "crowd"} | SPEED, 0.9),
        ("tau-gap", {"layout": ["doorways", "dead_ends", "rush"], "speed": 1.5} | SPEED, 0.85),
        ("ppo", {"layout": "field"} | SPEED, 0.5),
    ],
)
def test_the_leading_policies_get_through(policy, options, floor):
    assert assert_succeeds(CORRIDOR, policy, at_least=floor, episodes=20, **options).complete


@pytest.mark.parametrize(
    ("caution", "slows"), [("", False), ("@crawl_speed=0.25@speed_gain=4", True)]
)
def test_tau_gap_passes_over_a_gap_that_is_too_narrow_for_the_other(world_file, caution, slows):
    edges = (-2, -1.5), (-0.75, -0.17), (0.17, 2)  # leaving 0.34 m ahead, and 0.75 m to the right
    boxes = [{"center": [5, (a + b) / 2], "size": [0.3, b - a, 1]} for a, b in edges]
    info, steps = drive(
        gym.make(CORRIDOR, world=world_file(walls=HALL, boxes=boxes), **SPEED), "tau-gap" + caution
    )
    _, y, _, speed = steps[np.abs(steps[:, 0] - 5).argmin()]
    assert (info["is_success"], y) == (True, pytest.approx(-1.125, abs=0.12))
    assert (speed < 0.9, steps[-20, 3] > 0.9) == (slows, True)


def test_tau_gap_backs_out_of_a_slot_that_is_too_narrow_to_turn_in(world_file):
    arrivals = []
    for depth in np.linspace(0.8, 1.4, 5):
        slot = [{"points": [[0.4 - depth, 0.35], [0.6, 0.35], [0.6, -0.35], [0.4 - depth, -0.35]]}]
        world = world_file(walls=slot, route=[[0, 0], [6, 0]], goal_radius=1)
        env = gym.make(CORRIDOR, world=world, start_noise=False, max_episode_steps=900, **SPEED)
        policy, state = taugym.load_policy("tau-gap", env), None
        observation, info = env.reset(seed=0, options={"pose": [-2.5, 0, 0]})
        for step in range(900):
            action, state = policy.predict(observation, state)
            observation, _, ended, _, info = env.step(np.array([0, 0.5]) if step < 100 else action)
            if ended:
                break
        arrivals.append(info["is_success"])
    assert sum(arrivals) >= 4


def test_tau_gap_does_not_turn_into_a_post_that_has_left_the_view(world_file):
    post = [{"center": [0.75, 0.45], "radius": 0.08, "height": 1}]
    env = gym.make(CORRIDOR, start_noise=False, world=world_file(cylinders=post), **SPEED)
    policy, state = taugym.load_policy("tau-gap", env), None
    observation, _ = env.reset()
    for _ in range(10):
        state = policy.predict(observation, state)[1]
        observation = env.step(np.array([0, 1]))[0]
    assert observation["confidence"][:5].max() == 0
    observation["goal"][:] = 3, 1.0  # beyond the post
    assert policy.predict(observation, state)[0][0] < 0.5 < policy.predict(observation)[0][0]


@pytest.mark.parametrize("given", ["look_ahead=1e9", "clearance=0", "lag=-1", "turn_cost=inf"])
def test_tau_gap_names_a_parameter_that_is_out_of_range(given):
    with pytest.raises(ValueError, match=given.partition("=")[0]):
        taugym.load_policy(f"tau-gap@{given}")


def test_tau_gap_refuses_a_nan():
    observation, _ = gym.make(CORRIDOR).reset(seed=0)
    observation["velocity"][1] = np.nan
    with pytest.raises(ValueError, match="no NaN"):
        taugym.load_policy("tau-gap").predict(observation)


def test_the_barn_score_is_clipped_as_published():
    scores = [
        barn.score(*each, optimal=5) for each in ((True, 8), (True, 20), (True, 90), (False, 20))
    ]
    assert scores == [0.5, 0.25, 0.125, 0]


@pytest.mark.parametrize("wait", [0, 97, 101])
def test_barns_clock_starts_a_tenth_of_a_metre_out(tmp_path, wait):
    (tmp_path / "world_0.world").write_text(POST)
    np.save(tmp_path / "path_0.npy", [[15, 10]])

    class Waits:
        def predict(self, observation, state, episode_start, deterministic):
            state = 0 if episode_start[0] else state + 1
            return np.array([0, 0 if state < 10 * wait else 1]), state

    barn.run(tmp_path, [Waits], tmp_path / "out", speed=0.6, rate=10)
    [run] = csv.DictReader((tmp_path / "out/barn.csv").read_text().splitlines())
    # From 0.1 m to 9 m takes 14.83 s, which the referee's next look makes 14.9 s.
    expected = ("1", "0", "14.9") if wait < 100 else ("0", "1", "0")
    assert (run["success"], run["timeout"], run["seconds"]) == expected


def test_barns_time_limit_counts_from_the_clocks_start():
    task, ids = Barn(), np.arange(2)
    task.reset(ids, ids)
    for time, ahead in (0, 0), (50, 0), (51, 0.1), (150.9, 1), (151, 1):
        pose = np.array([[-2.25, 3 + 1.001 * ahead, 0], [-2.25, 3, 0]])
        found = task.evaluate({"ids": ids, "time": np.full(2, time), "pose": pose})
        assert found["truncated"].tolist() == [time == 151, time > 100]


def test_barn_runs_on_a_folder_of_its_worlds(cli, data):
    with tarfile.open(data / "worlds/barn-test-worlds.tar.xz") as archive:
        names = [f"barn/{kind}_0.{end}" for kind, end in (("world", "world"), ("path", "npy"))]
        archive.extractall(".", map(archive.getmember, names), filter="data")
    code, out, err = cli("barn barn -p tau-gap,straight --out found")
    assert code == 0, err
    assert [line.split()[:3] for line in out.splitlines()[2:4]] == [
        ["tau-gap", "1", "100"],
        ["straight", "1", "0"],
    ]
    assert 5 < barn.optimal_time(Path("barn/path_0.npy")) < 8
    Path("barn/path_0.npy").unlink()
    assert "has no path_0.npy" in cli("barn barn")[2]
    assert "Expected world_0.world" in cli("barn found")[2]
