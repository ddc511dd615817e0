"""What `HandoverICub-v0` makes of its packets and its calibration, with no middleware."""

import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from taugym.core.errors import UsageError
from taugym.events import join
from taugym.hardware.yarp.packets import AtisFormat, Decoder, Packet
from taugym.robots.eye import EYE
from tests.atis_logs import random_events, write_log
from tests.hardware.fixed_circle import FixedCircle

HALF_TURN = Rotation.from_euler("z", np.pi)  # from our root frame to iKin's
GAZE = Rotation.from_euler("xyz", EYE.angles)
OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # z ahead, x right, y down


def make(path, **options):
    return gym.make("HandoverICub-v0", replay=path, forecaster="none", **options)


def events_of(env):
    env.reset()
    found, ended = [env.unwrapped.events()], False
    while not ended:
        ended = env.step(np.zeros(4))[3]
        found.append(env.unwrapped.events())
    return join(found)


@pytest.fixture
def log(tmp_path):
    write_log(tmp_path / "data.log", random_events(500, seconds=0.2), legacy=True)
    return tmp_path / "data.log"


@pytest.mark.parametrize(
    ("form", "port"),
    [
        ({"bit_layout": "atis3"}, ""),
        ({"tick": 1e-6, "clock_bits": 31}, ""),
        ({}, "/atis3/AE:o"),
        ({}, "/atis4-2/AE:o"),
    ],
)
@given(st.integers(0, 1279), st.integers(0, 719), st.integers(0, 1023), st.integers(0, 1))
def test_atis3_bridges_uninitialised_bits_are_ignored(form, port, x, y, above, fill):
    decoder = Decoder(AtisFormat(timestamps=True, **form), (1280, 720), port)
    words = np.uint32([2_000_000_000 | fill << 31, 1 | x << 1 | y << 12 | above << 22])
    assert decoder.decode(Packet(words, 1.0, 900)).tolist() == [(2_000_000_000, x, y, 1)]


def test_a_log_is_known_as_atis3_bridges_by_its_info_log(tmp_path):
    sent = random_events(500, seconds=0.2)
    flags = np.random.default_rng(0).integers(1024, size=500)
    write_log(tmp_path / "data.log", sent, legacy=False, flags=flags)
    for port, kept in ("zynqGrabber", sent[flags & 0b10111 == 0]), ("atis3", sent):
        (tmp_path / "info.log").write_text(f"Type: Bottle;\n[9.5] /{port}/AE:o [connected]\n")
        found = events_of(make(tmp_path, timestamps=True, tick=80e-9, clock_bits=30))
        assert found[["x", "y", "p"]].tolist() == kept[["x", "y", "p"]].tolist()


def test_a_log_of_which_the_filter_leaves_nothing_says_so(tmp_path):
    write_log(tmp_path / "data.log", random_events(500, seconds=0.2), legacy=False, flags=1)
    with pytest.raises(UsageError, match="None of its 500 words is a pixel event of channel 0"):
        events_of(make(tmp_path, timestamps=True))
    assert len(events_of(make(tmp_path, timestamps=True, channel=1))) == 500


@pytest.mark.parametrize("position", [(-0.0564, 0.034, 0.3468), (-0.11, -0.034, 0.3)])
def test_an_eye_position_in_ikins_frame_is_refused_with_the_right_one(log, position):
    x, y, z = position
    with pytest.raises(UsageError, match=rf"eye_position .* iKin.* give \({-x}, {-y}, {z}\)"):
        make(log, eye_position=position)


@pytest.mark.parametrize(
    "turn",
    [HALF_TURN * GAZE, HALF_TURN * GAZE * HALF_TURN, HALF_TURN * GAZE * OPTICAL, GAZE * OPTICAL],
)
def test_eye_angles_in_ikins_frames_are_refused(log, turn):
    with pytest.raises(UsageError, match=r"eye_angles .* iKin"):
        make(log, eye_angles=turn.as_euler("xyz").tolist())


@pytest.mark.parametrize(
    ("position", "angles"),
    [
        (EYE.position, (0, 0, 0)),
        ((0.1, 0.034, 0.3), (3.14, 1.2, -0.5)),
        ((-0.4, -0.3, 0.6), (0, 0.6, 0.2)),  # over the shoulder
        ((1.0, 0, 0.3), (0, 0.3, -3)),  # facing the robot
    ],
)
def test_an_eye_that_sees_the_workspace_is_accepted(log, position, angles):
    env = make(log, bit_layout="atis-20", eye_position=position, eye_angles=angles)
    assert len(events_of(env)) == 500


def test_a_recording_replays_with_whatever_calibration_it_was_made(log, tmp_path):
    env = make(log, bit_layout="atis-20", record=tmp_path / "run")
    events_of(env)
    env.close()
    manifest = json.loads((path := tmp_path / "run" / "recording.json").read_text())
    manifest["options"]["eye_position"] = [-0.0564, 0.034, 0.3468]
    path.write_text(json.dumps(manifest))
    assert len(events_of(make(tmp_path / "run"))) == 500


def with_paddle(folder, confidence, **options):
    form = write_log(folder / "data.log", random_events(500, seconds=0.2), legacy=False)
    env = make(folder / "data.log", **form, **options)
    env.unwrapped.batch._perception.tracker = FixedCircle(confidence)
    return env


@pytest.mark.parametrize(
    ("confidence", "reason"), [(0, "paddle lost"), (0.49, "paddle in doubt"), (0.5, "")]
)
def test_only_a_sure_paddle_lets_any_command_through(tmp_path, confidence, reason):
    env = with_paddle(tmp_path, confidence)
    env.reset()
    infos = [env.step(action)[4] for action in ([1, 0, 0, 0], [0, 0, 0, 1])]
    assert [info["stopped_by"] for info in infos] == [reason] * 2
    assert [info["command"].any() for info in infos] == [not reason] * 2


@pytest.mark.parametrize(
    ("options", "full", "speeds"),
    [
        ({}, 0.1, [0.05, 0.1]),
        ({"max_speed": 0.3}, 0.3, [0.15, 0.3]),
        ({"hand_speed": 0.3}, 0.3, [0.15, 0.3]),
        ({"hand_speed": 0.5, "max_speed": 0.1}, 0.5, [0.1, 0.1]),
    ],
)
def test_an_action_is_a_share_of_the_hands_speed(tmp_path, options, full, speeds):
    env = with_paddle(tmp_path, 1.0, **options)
    assert env.reset()[0]["limits"] == pytest.approx([0.1, full])
    assert [env.step([0, 0, share, 0])[4]["command"][2] for share in (0.5, 1)] == pytest.approx(
        speeds
    )


def test_a_real_robot_has_no_oracle(log):
    with pytest.raises(UsageError, match="no real robot has"):
        gym.make("HandoverICub-v0", replay=log, forecaster="oracle")
