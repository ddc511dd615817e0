import csv
import math

import cv2
import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taugym
from taugym.core.camera import FIELD_OF_VIEW, Camera
from taugym.core.errors import UsageError
from taugym.evaluation.video import write_video
from taugym.experiments.estimators import flow_error
from taugym.perception import TauEstimator
from taugym.perception.reframing import Reframing
from tests.scenes import CORRIDOR, VINEYARD, drive

METHODS = ["flow", "flow-derotated", "mobilenettt"]
POSTER = cv2.GaussianBlur(np.random.default_rng(0).uniform(-600, 850, (900, 900)), (0, 0), 6)


def poster_frame(distance, yaw=0.0, size=(160, 120)):
    """A poster of 100 pixels a metre, across the way, drawn without taugym's renderer."""
    camera = Camera(size)
    right, down = (np.indices(size[::-1])[::-1] - camera.center[:, None, None]) / camera.focal
    ahead = math.cos(yaw) + right * math.sin(yaw)
    places = (right * math.cos(yaw) - math.sin(yaw), down) / ahead * distance * 100 + 450
    return cv2.remap(POSTER, *places.astype("f4"), cv2.INTER_CUBIC).clip(0, 255).astype("u1")


def approach(method, speed=1.0, turn_rate=0.0, size=(160, 120)):
    """The grid on coming square-on to within 2 m of the poster."""
    estimator = TauEstimator(method)
    for t in np.linspace(-0.25, 0, 6):
        frame = poster_frame(2 - speed * t, turn_rate * t, size)
        grid = estimator.step(frame, t, speed, turn_rate)
    return grid


def corridor_frames(count=4, **options):
    env = gym.make(CORRIDOR, layout="straight", observe="image", **options)
    env.reset(seed=1, options={"pose": [2, 0.2, 0]})
    return [env.step([0])[0] for _ in range(count)]


@pytest.mark.parametrize(("speed", "size"), [(1, (160, 120)), (0.5, (160, 120)), (2, (640, 360))])
def test_flow_gives_distance_over_speed(speed, size):
    grid = approach("flow", speed, size=size)
    confident = grid.confidence >= 0.5
    assert confident.mean() > 0.6
    assert np.median(grid.ttt[confident]) == pytest.approx(2 / speed, rel=0.03)


@pytest.mark.parametrize("turn_rate", [0.3, -1.0])
def test_only_derotated_flow_is_right_while_turning(turn_rate):
    errors = {}
    for method in ("flow", "flow-derotated"):
        grid = approach(method, turn_rate=turn_rate)
        errors[method] = np.median(abs(grid.ttt[grid.confidence > 0] / 2 - 1))
    assert errors["flow-derotated"] < 0.05
    assert errors["flow"] > 0.2


def test_flow_meets_its_accuracy_in_the_corridor(tmp_path):
    straight, _, derotated = flow_error(tmp_path, seeds=6)
    assert straight["median error"] <= 0.10
    assert straight["confident"] >= 0.6
    assert derotated["median error"] <= 0.15


@pytest.mark.parametrize("method", METHODS)
def test_a_black_frame_is_unknown(method):
    estimator = TauEstimator(method)
    estimator.step(poster_frame(2), 0, 1)
    assert not np.any(estimator.step(np.zeros((120, 160), np.uint8), 0.05, 1))


@pytest.mark.parametrize(("speed", "second"), [(1, 2.0), (0, 2.0), (-1, 2.05)])
def test_flow_knows_nothing_without_forward_motion(speed, second):
    estimator = TauEstimator("flow")
    estimator.step(poster_frame(2), 0, speed)
    assert not np.any(estimator.step(poster_frame(second), 0.05, speed))


@pytest.mark.parametrize("speed", [0, -1])
def test_the_network_still_sees_at_rest(speed):
    (seen,), estimator = corridor_frames(1), TauEstimator("mobilenettt")
    grid = [estimator.step(seen["image"], t, speed) for t in (0, 1)][1]
    assert np.median(grid.ttt * 0.1 / seen["ttt"]) == pytest.approx(1, abs=0.1)


@given(
    method=st.sampled_from(METHODS),
    width=st.integers(16, 400),
    channels=st.sampled_from([(), (1,), (3,), (4,)]),
    contrast=st.sampled_from([1, 3, 256]),
    speed=st.floats(-2, 50),
    turn_rate=st.floats(-40, 40),
)
def test_any_frames_give_a_valid_grid(method, width, channels, contrast, speed, turn_rate):
    random, estimator = np.random.default_rng(width), TauEstimator(method)
    for t in (0, 0.05, 0.1):
        frame = random.integers(
            contrast, size=(max(width * 3 // 4, 16), width, *channels), dtype="u1"
        )
        ttt, confidence = estimator.step(frame, t, speed, turn_rate)
        assert ttt.dtype == confidence.dtype == np.float32
        assert ((ttt >= 0) & (ttt <= 100) & (confidence >= 0) & (confidence <= 1)).all()
        assert not confidence[ttt == 0].any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((120, 160)), 1, 1), "must be uint8"),
        ((np.zeros((3, 120, 160), "u1"), 1, 1), r"not \(3, 120, 160\)"),
        ((np.zeros((120, 160), "u1"), 0, 1), "Time must go forward"),
        ((np.zeros((120, 160), "u1"), 1, math.nan), "must be finite"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    estimator = TauEstimator("flow")
    estimator.step(poster_frame(2), 0, 1)
    with pytest.raises(UsageError, match=message):
        estimator.step(*arguments)


@pytest.mark.parametrize(
    ("size", "degrees"), [((320, 240), 87), ((320, 180), 70), ((160, 120), 60), ((320, 240), 110)]
)
def test_other_cameras_are_resampled_and_not_misread(size, degrees):
    camera = {"image_size": size, "fov": math.radians(degrees)}
    truth, found = (corridor_frames(perception=p, **camera)[-1] for p in ("geometric", METHODS[2]))
    confident = found["confidence"] > 0
    assert confident[found["ttt"] > 0].mean() > 0.8
    assert np.median(abs(found["ttt"] / truth["ttt"] - 1)[confident]) < 0.12
    assert found["ttt"][:, 0].any() == (degrees <= 87)  # what the model cannot see is unknown


def test_a_camera_that_is_too_narrow_is_refused():
    with pytest.raises(UsageError, match=r"sees 30° × 23°, and the model needs at least 51° × 28°"):
        gym.make(CORRIDOR, perception="mobilenettt", fov=math.radians(30))


@given(st.floats(1.0, 2.2), st.floats(-0.3, 0.3))
def test_reframing_keeps_each_direction(fov, tangent):
    camera, view = Camera((640, 480), fov), Camera()
    frame = np.zeros((480, 640), np.uint8)
    column = round(camera.center[0] + camera.focal * tangent)
    frame[:, column - 4 : column + 5] = 255
    line = Reframing(camera, view).frame(frame)[60]
    assert np.average(range(160), weights=line) == pytest.approx(
        79.5 + view.focal * tangent, abs=0.7
    )


@pytest.mark.parametrize("method", METHODS)
def test_an_environment_uses_frames_and_odometry_alone(method):
    key = "image" if method == "mobilenettt" else "grey"
    envs = gym.make_vec(CORRIDOR, 3, perception=method, observe=key)
    envs.reset(seed=90)
    envs.step(np.ones((3, 1)))  # a history that the next reset must clear
    estimator, (seen, _) = TauEstimator(method), envs.reset(seed=4)
    for step in range(5):
        grid = estimator.step(seen[key][1], step * 0.05, *seen["velocity"][1].tolist())
        np.testing.assert_allclose(grid.ttt, seen["ttt"][1], rtol=0.01)
        seen = envs.step(np.full((3, 1), 0.2))[0]


def test_sense_act_alternates_straight_and_steering():
    env = gym.make(CORRIDOR, layout="straight", speed=0.5, max_episode_steps=26)
    infos = drive(env, taugym.load_policy("sense-act", env), options={"pose": [2, 0.3, 0]})
    turning = [np.sign(info["turn_rate"]) for info in infos[1:]]
    assert turning[:13] == [0] * 8 + [-1] * 5
    assert np.abs(turning[13:]).tolist() == [0] * 8 + [1] * 5


@pytest.mark.parametrize(
    ("env_id", "policy", "options"),
    [
        (CORRIDOR, "sense-act", {"perception": "flow", "layout": "L", "speed": 0.5}),
        (CORRIDOR, "tau-switching", {"perception": "flow-derotated", "layout": "L"}),
        (
            CORRIDOR,
            "tau-balancing",
            {"perception": METHODS[2], "layout": "zigzag", "texture": "plain"},
        ),
        (CORRIDOR, "ppo", {"perception": "mobilenettt"}),
        (VINEYARD, "tau-rows", {"perception": "mobilenettt", "layout": "curved"}),
    ],
)
def test_policies_reach_the_goal_from_pixels(env_id, policy, options):
    assert taugym.compare(env_id, [policy], 2, **options).trials[0].failing_seeds == []


def test_a_video_becomes_an_overlay_and_a_table(cli, tmp_path):
    frames = (np.dstack([poster_frame(3 - i / 20, size=(320, 240))] * 3) for i in range(21))
    write_video(tmp_path / "my clip.mp4", frames, 20)
    code, *_ = cli(f"video 'my clip.mp4' --fov {math.degrees(FIELD_OF_VIEW)} --speed 1 --out tau")
    with (tmp_path / "tau/tau.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (code, len(rows), float(rows[-1]["time_s"])) == (0, 21, 1)
    assert float(rows[-1]["tau_far_left"]) == pytest.approx(2, rel=0.05)
    assert cv2.VideoCapture(tmp_path / "tau/overlay.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 21


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--fov 87", "not a video that can be read"), ("--fov 1.5", "18 to 148 degrees")],
)
def test_a_bad_video_says_so(cli, tmp_path, arguments, message):
    (tmp_path / "clip.mp4").write_text("not a film")
    code, _, error = cli(f"video clip.mp4 --speed 1 {arguments}")
    assert code
    assert message in error
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("name", ["fig-5.2", "table-6.3", "fig-6.6"])
def test_an_experiment_writes_its_results(cli, tmp_path, name):
    code, printed, _ = cli(f"experiment {name} --seeds 1 --out found")
    assert code == 0
    assert (tmp_path / "found/table.csv").read_text().split(",")[0] in printed
    assert (tmp_path / "found/figure.png").exists() == name.startswith("fig")
