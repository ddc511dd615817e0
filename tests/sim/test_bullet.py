import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import taugym
from benchmarks.peers import BulletClient
from taugym.robots.wheeled import JACKAL, TURTLEBOT3, Robot
from taugym.sim.bullet.jackal import urdf_of
from tests.scenes import CORRIDOR, VINEYARD, drive

ROBOTS = [JACKAL, TURTLEBOT3, Robot(1.4, 0.9, 0.3, 1.5), Robot(0.2, 0.25, 1.0)]


@pytest.mark.parametrize("robot", ROBOTS)
def test_the_urdf_has_the_jackals_mass_and_the_robots_size(robot, tmp_path):
    (path := tmp_path / "robot.urdf").write_text(urdf_of(robot))
    client = BulletClient()
    jackal = client.loadURDF(str(path))
    links = range(-1, client.getNumJoints(jackal))
    assert sum(client.getDynamicsInfo(jackal, link)[0] for link in links) == pytest.approx(
        18.43, 1e-3
    )
    corners = np.array([client.getAABB(jackal, link) for link in links]).reshape(-1, 3)
    size = robot.length, robot.width, robot.height
    assert np.ptp(corners, axis=0) == pytest.approx(size, abs=0.012)


@pytest.mark.parametrize(("robot", "rate"), list(zip(ROBOTS, [5, 100, 33, 10], strict=True)))
def test_any_robot_at_any_rate_obeys_and_collides_at_its_own_front(world_file, robot, rate):
    path = world_file(boxes=[{"center": [-9, 0], "size": [0.02, 2, 1]}])
    options = {"robot": robot, "rate": rate, "speed": robot.max_speed, "physics": "bullet"}
    env = gym.make(CORRIDOR, world=path, start_noise=False, **options)
    env.reset()
    poses = np.array([env.step([-1])[-1]["pose"] for _ in range(3 * rate)])[2 * rate :]
    speed = np.hypot(*np.diff(poses[:, :2], axis=0).T).mean() * rate
    assert speed == pytest.approx(robot.max_speed, rel=0.1)
    assert np.diff(np.unwrap(poses[:, 2])).mean() * rate == pytest.approx(-1.5, rel=0.1)
    touching = -8.99 + robot.length / 2
    last = drive(env, taugym.load_policy("straight"), 0, {"pose": [touching + 0.3, 0, np.pi]})[-1]
    assert last["collision"]
    assert last["pose"][0] == pytest.approx(touching, abs=0.03)


def test_a_robot_drives_on_when_a_neighbour_draws_a_larger_world():
    def world(rng):
        posts = [{"center": [x, 3], "size": [0.1, 0.1, 1]} for x in range(rng.integers(200))]
        wall = {"center": [4, 0], "size": [0.2, 2, 1]}
        return {"format": 1, "route": [[0, 0], [9, 0]], "boxes": [wall, *posts]}

    envs = gym.make_vec(CORRIDOR, 2, world=world, physics="bullet", speed=2, start_noise=False)
    envs.reset(seed=[11, 11])
    shapes = envs.batch.rig.worlds.shapes
    envs.reset(seed=[None, 0], options={"reset_mask": np.array([False, True])})
    assert envs.batch.rig.worlds.shapes is not shapes
    while not (info := envs.step(np.zeros((2, 1)))[-1])["collision"][0]:
        assert info["pose"][0, 0] < 4
    np.testing.assert_allclose(info["pose"][0], info["pose"][1], atol=1e-6)


@pytest.mark.parametrize("speed", [0.3, 1, 2])
@pytest.mark.parametrize("action", [0.1, 0.5, -1])
def test_steady_motion_is_within_a_tenth_of_the_command(world_file, speed, action):
    env = gym.make(CORRIDOR, world=world_file(), start_noise=False, physics="bullet", speed=speed)
    env.reset()
    poses = np.array([env.step([action])[-1]["pose"] for _ in range(80)])[40:]
    assert np.hypot(*np.diff(poses[:, :2], axis=0).T).mean() / 0.05 == pytest.approx(speed, rel=0.1)
    assert np.diff(np.unwrap(poses[:, 2])).mean() / 0.05 == pytest.approx(1.5 * action, rel=0.1)


def test_the_wheels_slip_in_a_turn(world_file):
    env = gym.make(CORRIDOR, world=world_file(), start_noise=False, physics="bullet")
    env.reset()
    for _ in range(40):
        turn_rate = env.step([0.5])[0]["velocity"][1]
    jackal = env.unwrapped.batch.rig._motion._robots[0]
    left, right = jackal.client.state(jackal.body, 2)[1][-2:]
    assert (right - left) * 0.098 / 0.376 > 1.2 * turn_rate


def test_contact_with_a_far_obstacle_ends_the_episode(world_file):
    path = world_file(boxes=[{"center": [9.5, 0], "size": [1, 1, 1]}])
    last = drive(
        gym.make(CORRIDOR, world=path, start_noise=False, physics="bullet"),
        taugym.load_policy("straight"),
    )[-1]
    assert last["collision"]
    assert last["pose"][0] == pytest.approx(9 - 0.254, abs=0.03)


@pytest.mark.parametrize("physics", ["kinematic", "bullet"])
@pytest.mark.parametrize(
    ("pose", "size", "passes"),
    [
        ("2 0 1.5 0.6 0 0", "1 5 0.2", True),  # a stair across the way, with headroom
        ("2 0 0.3 0.6 0 0", "1 5 0.2", False),
        ("2 0 -0.1 0 0 0", "20 20 0.2", True),  # a floor
        ("2 0 0.005 0 0 0", "1 2 0.01", True),  # a mat
        ("2 0.6 0.4 0 0 0", "1 1 0.04", False),  # a shelf over the wheels
        ("2 0 0.02 0 0 0", "0.1 0.1 0.04", False),  # a brick between them
    ],
)
def test_both_physics_hit_the_same_things(tmp_path, physics, pose, size, passes):
    (path := tmp_path / "a.sdf").write_text(
        f'<sdf version="1.9"><model name="m"><pose>{pose}</pose><link name="l"><collision name="c">'
        f"<geometry><box><size>{size}</size></box></geometry></collision></link></model></sdf>"
    )
    env = gym.make(CORRIDOR, world=path, route=[[0, 0], [4, 0]], physics=physics, start_noise=False)
    last = drive(env, taugym.load_policy("straight"))[-1]
    assert (last["is_success"], last["collision"]) == (passes, not passes)


def test_people_are_solid():
    env = gym.make(CORRIDOR, layout="crowd", physics="bullet")
    env.reset(seed=0)
    standing = next(person for person in env.unwrapped.batch.rig.people[0] if person["pace"] == 0)
    pose = [standing["x"] - 0.9, standing["y"], 0]
    infos = drive(env, taugym.load_policy("straight"), 0, {"pose": pose})
    assert infos[-1]["collision"]
    assert len(infos) < 15


def test_the_robot_rides_the_ground_that_the_kinematic_one_does():
    heights = []
    for physics in ("kinematic", "bullet"):
        env = gym.make(VINEYARD, layout="straight", physics=physics)
        env.reset(seed=1, options={"pose": [0, 0, 0]})
        bodies = env.unwrapped.batch.rig.bodies
        heights.append([(env.step([0.0]), bodies["z"][0])[1] for _ in range(70)])
    assert np.corrcoef(*heights)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("env_id", "policy"), [(CORRIDOR, "tau-balancing"), (CORRIDOR, "ppo"), (VINEYARD, "ppo")]
)
def test_policies_drive_it_untuned(env_id, policy):
    layouts = ["L", "curve", "zigzag"] if policy == "tau-balancing" else "mixed"
    assert (
        taugym.compare(env_id, [policy], 5, layout=layouts, physics="bullet")
        .trials[0]
        .success.value
        == 1
    )


def test_envs_in_one_process_do_not_disturb_each_other():
    def poses(count, member):
        envs = gym.make_vec(VINEYARD, count, physics="bullet")
        envs.reset(seed=9 - member)
        gym.make(CORRIDOR, physics="bullet").close()
        return [envs.step(np.full((count, 1), 0.3))[-1]["pose"][member] for _ in range(70)]

    np.testing.assert_array_equal(poses(1, 0), poses(3, 2))


def test_pybullet_prints_nothing():
    code = f"import taugym; taugym.compare({VINEYARD!r}, 'straight', 1, physics='bullet')"
    finished = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert [
        line for line in (finished.stdout + finished.stderr).splitlines() if "compiling" not in line
    ] == []


@pytest.mark.parametrize(
    ("env_id", "options"), [(VINEYARD, {}), ("Handover-v0", {"tracker": "ideal"})]
)
def test_threads_change_nothing(env_id, options):
    found = []
    for threads in 1, 3:
        envs = gym.make_vec(env_id, 5, physics="bullet", threads=threads, **options)
        envs.reset(seed=0)
        for action in np.random.default_rng(0).uniform(-1, 0.5, (30, *envs.action_space.shape)):
            seen = envs.step(action)[0]
        found.append(np.concatenate([each.ravel() for each in seen.values()]))
    assert np.array_equal(*found)
