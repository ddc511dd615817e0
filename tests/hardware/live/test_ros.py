import re
import shlex
import time
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

from taugym.core.errors import UsageError
from tests.hardware.live.peers import COMPILING, RELEASES, Robot, middleware, python, taugym, until
from tests.hardware.live.stops import CAUSES, get_moving, make, moving, under_way

# Seconds for a check that must run out with the whole robot found. On ROS 2, an announcement, a
# node's name or a first message that is missed comes again only after 3 s.
DISCOVERY = {"noetic": 5, "humble": 12, "jazzy": 12}
PATIENT = {"connect_timeout": 30, "timeout": 30}


@pytest.fixture(scope="module", params=RELEASES)
def ros(request):
    with middleware(request.param):
        yield RELEASES[request.param]


@pytest.fixture
def robot(ros):
    with Robot(ros) as started:
        yield started


def words(options):
    return " ".join(f"--set {name}={value}" for name, value in options.items())


def settings(robot, **given):
    return words(robot.options | {"perception": "flow", "guard": "false"} | PATIENT | given)


def failed_check(robot, **given):
    """What `drive --check` prints, once it has waited for the whole robot and given up."""
    options = settings(robot, connect_timeout=DISCOVERY[robot.options["ros"]], **given)
    with taugym(f"drive --check {options}") as checker:
        code, printed = checker.finish()
    assert code == 1, printed
    return printed


def interlock(env):
    return env.unwrapped.batch.rig.interlock


def release(robot, env):
    robot.set(pressed=False)
    until(lambda: not interlock(env)._pressed, "the release")


def test_tau_balancing_on_fused_finishes_a_served_l(ros):
    with taugym(f"serve --ros {ros} --set layout=L --episodes 1") as server:
        invitation = server.expect("Drive it with", COMPILING)
        command = shlex.join(shlex.split(invitation.split(": ")[1])[1:])
        with taugym(f"{command} --arm --set speed=1 --set max_speed=1 {words(PATIENT)}") as driver:
            assert server.expect("Seed", COMPILING) == "Seed 0: Reached the goal.", driver.lines


@pytest.mark.parametrize("cause", CAUSES)
def test_a_zero_command_arrives_and_is_the_last(robot, cause):
    robot.stop_after(CAUSES[cause](robot))
    time.sleep(0.2)  # the sender has gone, so only what is on its way can still come
    until(lambda: robot.commands()[-1][1:] == [0, 0], "a last command of zero")


def test_the_guard_stops_it_when_the_lens_is_covered(robot):
    with moving(robot, guard=True) as env:
        began = robot.set(covered=True)
        until(lambda: env.step([0.2])[4]["stopped_by"] == "blank picture", "the guard")
        robot.stop_after(began)
        assert not any(env.step([0.2])[4]["command"].any() for _ in range(10))


def test_unarmed_it_shows_its_command_and_sends_nothing(robot):
    with make(robot) as env:
        env.reset()
        infos = [env.step([1.0])[4] for _ in range(10)]
    with taugym(f"drive {settings(robot)} --seconds 0.5") as driver:
        code, printed = driver.finish()
    assert (code, "would send (unarmed) +0.30" in printed) == (0, True), printed
    assert {(*info["command"], info["sent"]) for info in infos} == {(0.3, 1.0, False)}
    assert robot.commands() == []


@pytest.mark.parametrize("status", [False, True])
def test_an_emergency_stop_latches_until_it_is_armed_again(ros, status):
    with Robot(ros, status=status and ros == "noetic") as robot, moving(robot) as env:
        stopped = robot.stop_after(robot.set(pressed=True))
        until(lambda: interlock(env).latched, "the latch")  # that stop may be the idle policy's
        until(lambda: env.step([0.2])[2], "termination")
        with pytest.raises(UsageError, match="emergency stop is on"):
            env.unwrapped.arm()
        release(robot, env)
        env.reset()
        assert all(env.step([0.2])[4]["emergency_stop"] for _ in range(10))
        assert not any(speed for _, speed, _ in robot.commands(stopped))
        env.unwrapped.arm()
        get_moving(robot, env)


def withheld(env, reason):
    """Steps until it stops for this reason, and then for ten frames in which nothing is sent."""
    for _ in range(10):  # a busy machine may have stopped it first, for its own reasons
        env.step([0.2])
    until(lambda: env.step([0.2])[4]["stopped_by"] == reason, reason)
    return not any(env.step([0.2])[4]["sent"] for _ in range(10))


def test_old_stamps_stop_the_robot_until_they_are_fresh_whatever_its_clock(ros):
    sound = {"frame_lag": -3600, "odometry_lag": -3600, "backward": False}
    faults = [
        ({"frame_lag": -3597}, "stale frames"),
        ({"odometry_lag": -3597}, "stale odometry"),
        ({"frame_lag": -3597, "odometry_lag": -3597}, "stale frames"),
        ({"backward": True}, "stale frames"),
    ]
    with Robot(ros, **sound) as robot, moving(robot) as env:
        for fault, reason in faults:
            began = robot.set(**fault)
            assert withheld(env, reason), fault
            robot.stop_after(began)
            robot.set(**sound)
            get_moving(robot, env)
    assert "stamped" not in robot.lines  # or Jazzy's controller would time out by our clock


def test_scans_alone_pace_the_loop_and_stop_it_when_near_late_or_missing(ros):
    options = {"perception": "none", "observe": ["lidar"], "guard": True}
    with Robot(ros, frames=False, scan_every=2) as robot, moving(robot, **options) as env:
        ranges = env.step([0.2])[0]["lidar"]
        assert ranges[[0, 360, 480]] == pytest.approx([0, 2, 2 * 2**0.5], abs=0.05)
        for fault, reason in ({"wall": 0.35}, "obstacle"), ({"scan_lag": 3}, "stale scans"):
            began = robot.set(**fault)
            until(lambda reason=reason: env.step([0])[4]["stopped_by"] == reason, reason)
            robot.stop_after(began)
            robot.set(wall=2.0, scan_lag=0)
            get_moving(robot, env)
        began = under_way(env)
        robot.set(scan_every=0)
        robot.stop_after(began)


def test_frames_do_not_excuse_missing_scans_and_check_names_slow_ones(ros):
    with Robot(ros, scan_every=2) as robot, moving(robot, observe=["lidar"]) as env:
        robot.set(scan_every=0)
        assert withheld(env, "stale scans")
        robot.set(scan_every=9)
        printed = failed_check(robot, observe="lidar")
    assert "Set stale_after=" in " ".join(printed.split()), printed


def test_at_five_hertz_it_drives_on_between_steps_and_stops_when_the_policy_stalls(robot):
    with moving(robot, rate=5) as env:
        began = time.monotonic()
        steps = [env.step([0.2])[0]["dt"][0] for _ in range(10)]
        speeds = [speed for _, speed, _ in robot.commands(began)]
        robot.stop_after(under_way(env))
    assert np.median(steps) == pytest.approx(0.2, abs=0.04)
    assert speeds.count(0) <= 2 < len(speeds)  # a busy machine may stop it now and then


def test_a_served_turtlebot_has_its_rate_and_the_simulators_scan(ros):
    given = {"robot": "turtlebot3", "rate": 5, "layout": "straight"}
    expected = gym.make("TTTCorridor-v0", observe=["lidar"], **given).reset(seed=0)[0]["lidar"]
    with taugym(f"serve --ros {ros} {words(given)}") as server:
        invitation = server.expect("Drive it", COMPILING)
        options = dict(each.split("=") for each in invitation.split() if "=" in each) | PATIENT
        with gym.make("TTTJackal-v0", observe=["lidar"], armed=True, **options) as env:
            np.testing.assert_allclose(env.reset()[0]["lidar"], expected, atol=1e-4)
            until(lambda: env.step([0])[0]["velocity"][0], "motion")
            steps = [env.step([0])[0] for _ in range(5)]
    assert np.median([seen["dt"] for seen in steps]) == pytest.approx(0.2)
    assert max(seen["velocity"][0] for seen in steps) == pytest.approx(0.26)


def test_zero_stamps_are_no_fault(ros):
    with Robot(ros, frame_lag=None) as robot, moving(robot) as env:
        assert 0 < env.step([0.2])[0]["dt"] <= 1


def test_check_names_late_frames_and_a_way_around_twist_mux(ros):
    with Robot(ros, frame_lag=30, node="twist_mux", output=True) as robot, make(robot) as env:
        env.reset()  # unarmed, it may still watch and record
        printed = " ".join(failed_check(robot, stale_after=1).split())
    assert re.search(r"stamped (29|30)\.\d s behind the odometry", printed), printed
    assert "the joystick could not override it" in printed, printed


def test_ros2_does_not_arm_until_it_knows_who_else_sends_commands(monkeypatch):
    with middleware("ros2"), Robot("jazzy", output=True) as robot, make(robot) as env:
        env.reset()
        rig, topic = env.unwrapped.batch.rig, f"/{robot.namespace}/cmd_vel"
        node = rig._transport._node
        (sender,) = until(lambda: node.get_publishers_info_by_topic(topic), "discovery")
        sender.node_name = "_NODE_NAME_UNKNOWN_"  # as rclpy has it until the name comes
        with monkeypatch.context() as patch:
            ask, brief = (
                node.get_publishers_info_by_topic,
                rig._link.timeouts._replace(connecting=1),
            )
            patch.setattr(node, ask.__name__, lambda name: [sender] if name == topic else ask(name))
            patch.setattr(rig, "_link", rig._link._replace(timeouts=brief))
            with pytest.raises(UsageError, match="not yet given its name publishes it"):
                env.unwrapped.arm()
        assert robot.commands() == []
        env.unwrapped.arm()
        get_moving(robot, env)


def test_ros2_disarms_if_twist_mux_is_found_after_arming():
    with middleware("ros2"), Robot("jazzy", node="twist_mux") as robot, moving(robot) as env:
        began = robot.set(output=True)
        assert withheld(env, "bypassed twist_mux")
        robot.stop_after(began)
        assert not env.step([0.2])[4]["armed"]


def test_it_will_not_arm_on_the_controllers_own_topic(robot):
    topic = "jackal_velocity_controller/cmd_vel"
    with (
        make(robot, armed=True, command_topic=topic, connect_timeout=1) as env,
        pytest.raises(UsageError, match="the joystick could not override it"),
    ):
        env.reset()


def test_the_joystick_disarms_so_letting_go_does_not_hand_control_back(robot):
    with moving(robot) as env:
        robot.set(joystick=True)
        assert withheld(env, "joystick")
        robot.set(joystick=False)
        assert not any(env.step([0.2])[4]["armed"] for _ in range(30))
        env.unwrapped.arm()
        get_moving(robot, env)


def test_clearpaths_own_camera_topics_are_found(ros):
    if ros == "noetic":
        how, options = {"image_topic": "camera/image_raw", "info_topic": "camera/camera_info"}, {}
    else:
        options = {"image_topic": "sensors/camera_0/color/compressed"}
        how = options | {"encoding": "jpeg"}
    with Robot(ros, **how) as robot, make(robot, observe=["image"], **options) as env:
        assert env.reset()[0]["image"].mean(axis=(0, 1)) == pytest.approx((210, 120, 30), abs=4)


def test_a_stop_that_is_on_at_the_start_cancels_the_arming(ros):
    with Robot(ros, pressed=True) as robot, make(robot, armed=True) as env:
        with pytest.raises(UsageError, match="emergency stop is on"):
            env.reset()
        release(robot, env)
        env.reset()
        assert not env.step([0.2])[4]["armed"]
    assert robot.commands() == []


def test_an_action_on_an_old_frame_is_not_sent_and_old_frames_are_dropped(robot):
    with moving(robot, stale_after=1) as env:
        tracemalloc.start()
        time.sleep(0.5)
        held, samples = tracemalloc.get_traced_memory()[0], []
        for _ in range(25):
            time.sleep(0.1)
            samples.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        observation, *_, info = env.step([0.9])
    assert (info["sent"], info["stopped_by"]) == (False, "stalled policy")
    assert info["dropped"] >= 20
    assert min(samples[-5:]) - held < 5 * 320 * 240 * 3
    assert observation["dt"] == 1
    assert max(turn for *_, turn in robot.commands()) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("how", "color"),
    [
        ({"encoding": "bgr8", "padding": 13}, (210, 120, 30)),
        ({"encoding": "bgra8"}, (210, 120, 30)),
        ({"encoding": "mono8", "padding": 4, "reliable": False}, (210, 210, 210)),
        ({"encoding": "jpeg"}, (210, 120, 30)),
        ({"encoding": "bayer_rggb16"}, (210, 120, 30)),
    ],
)
def test_every_kind_of_image_reads_alike(ros, how, color):
    with Robot(ros, **how) as robot, make(robot, observe=["image"]) as env:
        observation, _ = env.reset()
    assert observation["image"].mean(axis=(0, 1)) == pytest.approx(color, abs=4)
    assert observation["velocity"] == pytest.approx([0.3, 0.1])


def test_a_recorded_run_replays_to_the_same_observations(robot, tmp_path):
    with make(robot, record=tmp_path / "run", observe=["grey"]) as env:
        live = [env.reset()[0], *(env.step([0])[0] for _ in range(12))]
    replay = gym.make("TTTJackal-v0", replay=tmp_path / "run", observe=["grey"])
    steps = [replay.reset(), *(replay.step([0]) for _ in range(12))]
    np.testing.assert_equal([step[0] for step in steps], live)
    assert [step[3] for step in steps[1:]] == [False] * 11 + [True]
    assert any(seen["confidence"].any() for seen in live)


def test_a_malformed_image_stops_the_robot_and_is_named(robot):
    with moving(robot) as env:
        began = robot.set(cut=7)
        with pytest.raises(UsageError, match="320×240 rgb8 image has 230393 bytes"):
            until(lambda: env.step([0.2]) is None)
        robot.stop_after(began)


def test_check_says_what_is_wrong(ros):
    with Robot(ros.replace("jazzy", "humble"), odometry_is_bool=True, reliable=False) as robot:
        printed = failed_check(robot, ros=ros, qos="reliable", camera_info_topic="camera_inf")
    assert "its type is std_msgs/Bool, and it must be nav_msgs/Odometry" in printed
    assert "camera_inf  " in printed
    assert "nothing publishes it" in printed
    if ros == "jazzy":
        assert "its type is geometry_msgs/Twist, not geometry_msgs/TwistStamped" in printed
        assert "its QoS is best effort" in printed
    assert robot.commands() == []


def test_check_passes_on_a_sound_robot(robot):
    with taugym(f"drive --check {settings(robot)}") as checker:
        code, printed = checker.finish()
    assert (code, printed.count("ok ")) == (0, 5), printed


def test_a_wrong_namespace_is_an_error_that_names_the_right_one(ros, robot):
    with (
        make(robot, namespace="", armed=True, connect_timeout=DISCOVERY[ros]) as env,
        pytest.raises(UsageError) as error,
    ):
        env.reset()
    assert "/cmd_vel: nothing listens to it. Did you mean /robot_" in str(error.value)


def test_humble_gets_a_plain_twist_on_ros2():
    with middleware("ros2"), Robot("humble") as robot, moving(robot):
        assert [0.3, pytest.approx(0.3)] in [twist for _, *twist in robot.commands()]


def test_a_missing_ros1_master_is_an_error():
    code = "import os; os.environ['ROS_MASTER_URI'] = 'http://127.0.0.1:11312'; "
    with python(
        "-c",
        code + "import taugym.__main__",
        *["drive", "--set", "ros=noetic", "--set", "perception=flow"],
    ) as driver:
        code, printed = driver.finish()
    assert (code, "No ROS master answers at http://127.0.0.1:11312" in printed) == (1, True)
