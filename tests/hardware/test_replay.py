import csv
import sys
import warnings
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import taugym
from taugym import events
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.hardware.lens import Lens, Rectifier
from taugym.hardware.yarp.packets import AtisFormat, Decoder, Packet, log_events
from tests.atis_logs import random_events, write_log
from tests.scenes import CORRIDOR, HANDOVER

JACKAL, ICUB = "TTTJackal-v0", "HandoverICub-v0"


@pytest.fixture(scope="module")
def drive():
    """Twelve simulated observations, with their frames."""
    env = gym.make(CORRIDOR, observe=["image"], perception="fused")
    return [env.reset(seed=0)[0], *(env.step([0.2])[0] for _ in range(11))]


def replayed(env):
    observations, ended = [env.reset()[0]], False
    while not ended:
        observation, _, _, ended, _ = env.step(np.zeros(env.action_space.shape))
        observations.append(observation)
    return observations


def write_bag(path, drive, camera="/front"):
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)

    def blank(name, **given):
        def filler(kind, detail):
            if kind.name == "BASE":
                return "" if detail[0] == "string" else 0
            if kind.name == "NAME":
                return blank(detail)
            return np.zeros(detail[1] if kind.name == "ARRAY" else 0)

        return store.types[name](**{k: filler(*v) for k, v in store.fielddefs[name][1]} | given)

    focal, sides = Camera().focal, {"width": 160, "height": 120}
    matrix = {"K" if ros1 else "k": np.array([focal, 0, 79.5, 0, focal, 59.5, 0, 0, 1])}
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        connections, serialize = {}, store.serialize_ros1 if ros1 else store.serialize_cdr
        for step, seen in enumerate(drive):
            odometry = blank("nav_msgs/msg/Odometry")
            odometry.twist.twist.linear.x, odometry.twist.twist.angular.z = seen[
                "velocity"
            ].tolist()
            image = blank("sensor_msgs/msg/Image", encoding="bgr8", step=480, **sides)
            image.data = seen["image"][..., ::-1].ravel()
            image.header.stamp.sec, image.header.stamp.nanosec = 1_700_000_000, step * 50_000_000
            info = blank("sensor_msgs/msg/CameraInfo", **sides, **matrix)
            topics = {"/odom": odometry, f"{camera}/camera_info": info, f"{camera}/image": image}
            for order, (topic, message) in enumerate(topics.items()):
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=store
                    )
                writer.write(
                    connections[topic],
                    10 * step + order + 1,
                    serialize(message, message.__msgtype__),
                )
    return path


@pytest.mark.parametrize("name", ["drive.bag", "drive"])
def test_a_bag_gives_the_simulators_own_observations(tmp_path, drive, name):
    found = replayed(gym.make(JACKAL, replay=write_bag(tmp_path / name, drive), observe=["image"]))
    for seen, expected in zip(found, drive, strict=True):
        for key, value in expected.items():
            # Parallax uses the time between frames, which a bag's stamps round.
            np.testing.assert_allclose(seen[key], value, atol=1e-5, rtol=5e-5)


@pytest.mark.parametrize("name", ["drive.bag", "drive"])
def test_a_corrupt_bag_is_named(cli, tmp_path, drive, name):
    path = write_bag(tmp_path / name, drive)
    file = path if path.is_file() else next(path.glob("*.db3"))
    file.write_bytes(file.read_bytes()[:300_000])
    code, _, error = cli(f"drive --replay {name}")
    assert (code, f"{name} is truncated, damaged or not a bag" in error) == (1, True)


def test_drive_writes_the_commands_that_the_policy_gives_in_simulation(cli, tmp_path, drive):
    write_bag(tmp_path / "a.bag", drive)
    code, out, _ = cli("drive --replay a.bag --out commands.csv --record again")
    assert (code, out[:18]) == (0, "Finished: 11 steps")
    rows = list(csv.DictReader(Path("commands.csv").read_text().splitlines()))
    law = taugym.load_policy("tau-balancing")
    wanted = np.clip([1.5 * law.predict(seen)[0][0] for seen in drive[:-1]], -1, 1)
    assert [float(row["turn_rate"]) for row in rows] == pytest.approx(wanted, abs=1e-3)
    np.testing.assert_equal(*(replayed(gym.make(JACKAL, replay=p)) for p in ("a.bag", "again")))
    assert "not empty" in cli("drive --replay a.bag --record again")[2]
    assert "set image_topic" in cli("drive --replay a.bag --set image_topic=/rear/image")[2]
    assert cli("drive --replay typo.bag --out commands.csv --overwrite")[0] == 1
    assert len(Path("commands.csv").read_text().splitlines()) == 12
    assert "a .csv of their own" in cli("drive --replay a.bag --out a.bag --overwrite")[2]
    Path("again/readings.bin").write_bytes(Path("again/readings.bin").read_bytes()[:-9])
    assert "cut short or damaged after 11 readings" in cli("drive --replay again --out cut.csv")[2]
    assert len(Path("cut.csv").read_text().splitlines()) == 11


def test_a_narrow_video_leaves_the_outer_cells_unknown(tmp_path, drive):
    for step, seen in enumerate(drive):
        cv2.imwrite(tmp_path / f"{step}.png", seen["image"][24:96, 24:136, ::-1])
    given = {
        "replay": tmp_path,
        "fps": 20,
        "speed": 1,
        "camera_fov": 2 * np.arctan(56 / Camera().focal),
    }
    found = replayed(gym.make(JACKAL, observe=["image"], **given))[-1]
    assert np.argwhere(found["ttt"])[[0, -1]].tolist() == [[2, 3], [7, 16]]
    np.testing.assert_array_equal(found["image"][24:96, 24:136], drive[-1]["image"][24:96, 24:136])
    assert np.median(np.abs(found["ttt"] / drive[-1]["ttt"] - 1)[2:8, 3:17]) < 0.15
    for missing in "camera_fov", "speed":
        with pytest.raises(UsageError, match=f"set {missing}"):
            gym.make(JACKAL, **{k: v for k, v in given.items() if k != missing}).reset()


@pytest.mark.parametrize(
    ("model", "distortion"),
    [("plumb_bob", (-0.25, 0.06, 0.002, 0, 0)), ("equidistant", (0.03, -0.01, 0, 0))],
)
def test_a_distorted_camera_is_made_a_pinhole(model, distortion):
    lens, view = Lens((640, 480), (300, 310, 330, 235), distortion, model), Camera()
    matrix, frame = (
        np.array([[300.0, 0, 330], [0, 310, 235], [0, 0, 1]]),
        np.zeros((480, 640), np.uint8),
    )
    ray = np.array([[[(130 - 79.5) / view.focal, (25 - 59.5) / view.focal, 1]]])
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    spot = project(ray, np.zeros(3), np.zeros(3), matrix, np.array(distortion))[0].ravel()
    cv2.circle(frame, np.rint(16 * spot).astype(int).tolist(), 160, 255, -1, cv2.LINE_AA, 4)
    moments = cv2.moments(Rectifier(lens, view)(frame))
    assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx(
        (130, 25), abs=0.25
    )


@pytest.mark.parametrize("legacy", [False, True])
def test_a_data_log_decodes_exactly_across_clock_wraps(tmp_path, legacy):
    sent = random_events(5000, seconds=4.0)
    form = write_log(tmp_path / "data.log", sent, legacy)
    found = events.join(log_events(tmp_path / "data.log", Decoder(AtisFormat(**form))))
    found["t"] -= found["t"][0] - sent["t"][0]
    np.testing.assert_array_equal(found, sent)


def test_wraps_during_a_silence_are_counted_from_the_envelope():
    decoder = Decoder(AtisFormat(bit_layout="atis-20"))
    times = [
        decoder.decode(Packet(np.uint32([round(t / 80e-9) % 2**24, 0]), 50 + t, None))["t"][0]
        for t in (0.1, 1.43, 9.0)
    ]
    assert times == [100_000, 1_430_000, 9_000_000]


@given(
    st.integers(0, 303),
    st.integers(0, 239),
    st.booleans(),
    st.booleans(),
    st.sampled_from([("today", 12, 22), ("atis-24", 12, 22), ("atis-20", 10, 20)]),
)
def test_an_address_is_read_with_its_flips_polarity_and_channel(x, y, p, turned, layout):
    name, y_shift, channel_shift = layout
    form = AtisFormat(
        bit_layout=name,
        flip_x=turned,
        flip_y=turned,
        channel=1,
        polarity="on-is-0" if turned else "on-is-1",
    )
    word, skin = p | x << 1 | y << y_shift, 1 << (18 if name == "atis-20" else 24)
    words = np.uint32([word, word | 1 << channel_shift | skin, word | 1 << channel_shift])
    expected = (2_000_000, 303 - x, 239 - y, not p) if turned else (2_000_000, x, y, p)
    assert Decoder(form).decode(Packet(words, 2.0, 900)).tolist() == [expected]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'1 0.5 AE 10 "abc"', "3 bytes are not whole events"),
        (b'1 0.5 AE 10 "zzz\x01"', None),
        (b'1 0.5 AE 10 "zz\\0\\0"', "outside the 304×240 sensor"),
        (b"1 0.5 AE (1 2 3)", "time without an address"),
        (b"1 0.5 AE (1 two)", "not whole numbers"),
        (b"hello", "not a packet"),
    ],
)
def test_a_malformed_packet_is_named(tmp_path, line, cause):
    (tmp_path / "data.log").write_bytes(b"0 0.4 AE (1 2)\n" + line)
    reading = log_events(tmp_path / "data.log", Decoder(AtisFormat()))
    if cause is None:  # a skin event
        assert [len(each) for each in reading] == [1, 0]
        return
    with pytest.raises(UsageError, match=f"line 2: .*{cause}"):
        list(reading)


@pytest.mark.parametrize("name", ["data.log", "eye.aedat4"])
def test_a_replayed_handover_is_tracked_through_any_calibration(tmp_path, name):
    env, found = gym.make(HANDOVER), []
    env.reset(seed=1)
    for _ in range(25):
        info = env.step(np.zeros(4))[4]
        found.append(env.unwrapped.events())
    stream, form = events.join(found), {}
    if name == "data.log":
        form = write_log(tmp_path / name, stream, legacy=False)
    else:  # a larger sensor, whose middle is not its axis
        stream["x"] += 30
        events.write(tmp_path / name, stream, (346, 260))
        form = {"sensor_size": (346, 260), "intrinsics": (160.2, 160.2, 181.5, 119.5)}
    last = replayed(gym.make(ICUB, replay=tmp_path / name, **form))[-1]
    assert last["target"][:3] == pytest.approx(info["target_px"], abs=2.5)


def test_the_jackal_reckons_its_way_to_a_goal_and_never_backs_up(tmp_path):
    rows = [(t, 3, 4, 1) for t in range(1, 3_000_000, 10_000)]
    events.write(tmp_path / "a.h5", np.array(rows, events.EVENT), (160, 120))
    given = {"perception": "events", "camera_fov": 1.5, "speed": 1, "observe": ["spikes"]}
    env = gym.make(JACKAL, replay=tmp_path / "a.h5", control="turn+speed", goal=(2, 0.6), **given)
    assert env.reset()[0]["goal"] == pytest.approx([np.hypot(2, 0.6), np.arctan2(0.6, 2)])
    steps = [env.step([0, share]) for share in [0.5, -1] * 13]
    assert [info["command"][0] for *_, info in steps[:2]] == pytest.approx([0.15, 0])
    assert [terminated for _, _, terminated, *_ in steps].index(True) in (23, 24)  # 1.2 m on
    assert steps[5][0]["spikes"].sum() == 5
    assert taugym.load_policy("ppo", env).predict(steps[5][0])[0].shape == (2,)


def test_an_event_file_drives_the_jackals_event_perception(tmp_path):
    env, found = gym.make("EventCorridor-v0"), []
    env.reset(seed=0)
    for _ in range(8):
        expected = env.step([0])[0]
        found.append(env.unwrapped.events())
    events.write(tmp_path / "a.h5", events.join(found), (160, 120))
    given = {"perception": "events", "camera_fov": Camera().fov, "speed": 1}
    seen = replayed(gym.make(JACKAL, replay=tmp_path / "a.h5", record=tmp_path / "again", **given))
    assert np.median(np.abs(seen[-1]["ttt"] / expected["ttt"] - 1)) < 0.05
    np.testing.assert_equal(replayed(gym.make(JACKAL, replay=tmp_path / "again")), seen)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("drive", "rclpy cannot be imported"),
        ("drive HandoverICub-v0", "yarp-python"),
        ("drive --set speed=1", "above max_speed, 0.3 m/s"),
        ("drive --replay absent.bag", "absent.bag does not exist"),
        ("drive --arm --replay .", "a replay cannot be armed"),
        ("drive TTTCorridor-v0", "is simulated"),
        ("compare TTTJackal-v0 --set armed=true", "is a real robot"),
        ("train ppo TTTJackal-v0", "is a real robot"),
        ("run HandoverICub-v0", "is a real robot"),
    ],
)
def test_what_cannot_be_driven_says_why(cli, monkeypatch, command, message):
    for module in "rclpy", "yarp":  # so that no middleware is reached, whatever is installed
        monkeypatch.setitem(sys.modules, module, None)
    code, _, error = cli(command)
    assert (code, message in error) == (1, True), error


def test_gymnasiums_checker_passes_on_replays(tmp_path, drive, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    form = write_log(tmp_path / "data.log", random_events(5000, seconds=1.0), legacy=False)
    bag = write_bag(tmp_path / "a.bag", drive)
    for env in gym.make(JACKAL, replay=bag), gym.make(ICUB, replay=tmp_path / "data.log", **form):
        with warnings.catch_warnings(record=True) as raised:
            check_env(env.unwrapped)
        assert [str(each.message) for each in raised] == []
