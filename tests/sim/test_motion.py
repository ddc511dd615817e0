import cmath
import contextlib
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taugym
from benchmarks.peers import BulletClient, add_body
from taugym.core.errors import UsageError
from taugym.robots.wheeled import JACKAL
from taugym.sim.footprints import MAX_CLEARANCE
from taugym.sim.rig import SimulatedRig
from taugym.sim.worlds.model import Kind, shapes_of
from tests.scenes import CORRIDOR, FIRST, build, drive, solid, source_of

HORIZON = (4, 10)


def test_tau_of_a_facing_wall_is_distance_over_speed(world_file):
    path = world_file(walls=[{"points": [[4.05, -9], [4.05, 9]]}])
    observation, _ = gym.make(CORRIDOR, world=path, start_noise=False, speed=0.5).reset()
    assert observation["ttt"][HORIZON] == pytest.approx(8.0, rel=1e-4)
    assert observation["confidence"][HORIZON] == 1


def test_open_space_has_no_confidence_and_the_tau_of_the_range(world_file):
    observation, _ = gym.make(CORRIDOR, world=world_file(), start_noise=False, speed=2).reset()
    assert (observation["ttt"][HORIZON], observation["confidence"][HORIZON]) == (5, 0)


@pytest.mark.parametrize("action", [-0.6, 0.3])
def test_a_steady_turn_follows_a_circle(world_file, action):
    env = gym.make(CORRIDOR, world=world_file(), start_noise=False, speed=0.8)
    env.reset()
    for _ in range(30):
        observation, *_, info = env.step([action])
    turn_rate = 1.5 * action
    expected = 1j * 0.8 / turn_rate * (1 - cmath.exp(1.5j * turn_rate))
    assert info["pose"] == pytest.approx([expected.real, expected.imag, 1.5 * turn_rate])
    assert observation["velocity"] == pytest.approx([0.8, turn_rate])
    assert observation["dt"] == pytest.approx([0.05])


def test_turning_obeys_the_acceleration_limit_and_clips_the_action(world_file):
    env = gym.make(CORRIDOR, world=world_file(), start_noise=False)
    env.reset()
    rates = [env.step([action])[0]["velocity"][1] for action in (7, math.inf, -7, -7, -7)]
    assert rates == pytest.approx([1.25, 1.5, 0.25, -1.0, -1.5])


def test_the_fastest_robot_stops_at_the_thinnest_obstacle(world_file):
    path = world_file(cylinders=[{"center": [3.013, 0.21], "radius": 0.002}])
    env = gym.make(CORRIDOR, world=path, start_noise=False, speed=2)
    last = drive(env, taugym.load_policy("straight"))[-1]
    assert last["collision"]
    assert last["pose"][0] == pytest.approx(3.011 - JACKAL.length / 2, abs=0.002)


def test_the_robot_passes_under_a_beam_and_not_through_a_lower_one():
    high, low = (solid(Kind.BOX, (0, 0, z), (1, 1, 0.1)) for z in (0.6, 0.5))
    assert gap_to(high, 0, 0, 0) == MAX_CLEARANCE
    assert gap_to(low, 0, 0, 0) == 0


def gap_to(shape, *pose):
    rig = SimulatedRig(source_of(shape), 1)
    with contextlib.suppress(UsageError):
        rig.reset(FIRST, FIRST, 1.0, np.array([pose], float))
    return rig.bodies["clearance"][0]


@given(
    kind=st.sampled_from([Kind.BOX, Kind.CYLINDER]),
    half=st.tuples(st.floats(0.05, 1), st.floats(0.05, 1)),
    pose=st.tuples(st.floats(-1.3, 1.3), st.floats(-1.3, 1.3), st.floats(-3, 3)),
    yaw=st.floats(-3, 3),
)
def test_clearance_matches_pybullet(kind, half, pose, yaw):
    sides = half if kind == Kind.BOX else (half[0], half[0])
    shape = solid(kind, (0, 0, 0.5), (*sides, 0.5), (0, 0, yaw))
    outline = solid(
        Kind.BOX, (*pose[:2], 0.5), (JACKAL.length / 2, JACKAL.width / 2, 0.3), (0, 0, pose[2])
    )
    client = BulletClient()
    bodies = [add_body(client, shapes_of(build(each), 0)[0]) for each in (shape, outline)]
    theirs = min(point[8] for point in client.getClosestPoints(*bodies, 10))
    assert gap_to(shape, *pose) == pytest.approx(max(theirs, 0), abs=0.004)


@given(
    kind=st.sampled_from([Kind.BOX, Kind.CYLINDER, Kind.CAPSULE]),
    pitch=st.floats(0.1, 1.45),
    yaw=st.floats(-3, 3),
    height=st.floats(0, 1.5),
    pose=st.tuples(st.floats(-2, 2), st.floats(-2, 2), st.floats(-3, 3)),
)
def test_a_tilted_shape_blocks_only_where_it_is_level_with_the_robot(
    kind, pitch, yaw, height, pose
):
    half = (0.05, 0.5, 3) if kind == Kind.BOX else (0.04, 0.04, 3)
    shape = solid(kind, (0, 0, height), half, (0, pitch, yaw))
    client, gap = BulletClient(), gap_to(shape, *pose)

    def distance(grown):
        sides = (
            JACKAL.length / 2 + grown,
            JACKAL.width / 2 + grown,
            0.215 + (kind == Kind.CAPSULE) * min(grown, 0.04),
        )
        outline = solid(Kind.BOX, (*pose[:2], 0.235), sides, (0, 0, pose[2]))
        bodies = [add_body(client, shapes_of(build(each), 0)[0]) for each in (shape, outline)]
        return min(point[8] for point in client.getClosestPoints(*bodies, 20))

    assert gap == 0 or distance(0) > -0.003  # what PyBullet touches is a collision
    assert gap > 2 or distance(gap + 0.07) < 0.003  # and the gap is not too small


def test_reward_is_the_sum_of_its_named_terms():
    env = gym.make(CORRIDOR, layout="zigzag")
    env.reset(seed=0)
    terminated, progress = False, 0
    while not terminated:
        _, reward, terminated, _, info = env.step([0.05])
        assert reward == pytest.approx(sum(v for k, v in info.items() if k.startswith("reward_")))
        progress += info["reward_progress"]
    assert info["reward_outcome"] < 0
    assert progress == pytest.approx(info["pose"][0])


def test_circling_is_truncated_and_is_no_success(world_file):
    env = gym.make(CORRIDOR, world=world_file(), start_noise=False)
    infos = drive(env, taugym.load_policy(lambda observation: 1.0))
    assert (len(infos) - 1) * 0.05 == pytest.approx(2 * 20 + 10)
    assert not infos[-1]["is_success"]


def test_leaving_the_single_wall_by_three_metres_fails():
    env = gym.make(CORRIDOR, layout="single_wall")
    ends = [drive(env, taugym.load_policy("straight"), seed)[-1] for seed in range(10)]
    strayed = [end for end in ends if end["off_course"]]
    assert strayed
    assert not any(end["is_success"] for end in strayed)
    assert np.all([1.3 < abs(end["pose"][1]) < 2.05 for end in strayed])


def test_a_start_inside_an_obstacle_is_refused(world_file):
    env = gym.make(CORRIDOR, world=world_file(cylinders=[{"center": [5, 0], "radius": 1}]))
    with pytest.raises(UsageError, match=r"inside an obstacle, at \(5, 0.5\)"):
        env.reset(options={"pose": [5, 0.5, 0]})
