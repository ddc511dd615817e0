import functools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taugym
from taugym import events
from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.perception import TauEstimator
from tests.posed import CAMERA, poster_view, write_sequence

STEPS, START, NONE = 24, 3.0, events.join([])
BOTH = pytest.mark.parametrize("method", ["event-parallax", "event-fused"])


@functools.cache
def film(turn_rate, camera):
    """100 frames a second, on the way to a poster at 1 m/s."""
    times = np.arange(STEPS * 5 + 1) / 100
    return [(t, *poster_view(START - t, turn_rate * t, camera)) for t in times]


def approach(turn_rate=0.0, camera=CAMERA, epoch=0, **pixel):
    """Each step's events and time, and the last true grid."""
    sensor, frames = events.EventCamera(camera.size, **pixel), film(turn_rate, camera)
    made = [sensor.step(frame, epoch + t) for t, frame, _ in frames]
    steps = [(events.join(made[max(i - 4, 0) : i + 1]), epoch + i / 100) for i in range(0, 121, 5)]
    return steps, frames[-1][2].reshape(10, -1, 20, camera.size[0] // 20).mean(axis=(1, 3))


def driven(method, steps, size=CAMERA.size):
    estimator = TauEstimator(method, sensor_size=size)
    return estimator, [estimator.step(batch, t, 1.0) for batch, t in steps]


def share_right(grid, truth):
    return np.mean(abs(np.log((grid.ttt + 1e-9) / truth)) < np.log(1.15))


@BOTH
@pytest.mark.parametrize(
    "sensor",
    [
        {"epoch": 1_800_000_000},
        {"preset": "noisy"},
        {"hot_pixel_fraction": 0.01, "hot_pixel_rate_hz": 500, "latency_s": 2e-3},
        {"camera": Camera((320, 240)), "pos_thres": 0.35},
    ],
    ids=["epoch", "noisy", "hot", "fine"],
)
def test_tau_of_a_facing_wall_is_distance_over_speed(method, sensor):
    steps, truth = approach(**sensor)
    _, grids = driven(method, steps, sensor.get("camera", CAMERA).size)
    assert not grids[0].ttt.any()
    assert share_right(grids[-1], truth) > 0.85


def test_poses_tell_it_how_a_turning_camera_travels():
    (steps, truth), pose = approach(0.25), np.eye(4)
    estimator = TauEstimator("event-parallax", sensor_size=CAMERA.size)
    for batch, t in steps:
        cos, sin = np.cos(t / 4), np.sin(t / 4)
        pose[:3] = [cos, 0, -sin, 0], [0, 1, 0, 0], [sin, 0, cos, t]
        grid = estimator.step(batch, t, 1.0, pose=pose)
    assert share_right(grid, truth) > 0.85


@BOTH
@pytest.mark.parametrize("speed", [0, 1])
def test_a_covered_sensor_shows_nothing_however_noisy(method, speed):
    sensor = events.EventCamera(
        CAMERA.size, preset="noisy", hot_pixel_fraction=0.002, hot_pixel_rate_hz=100
    )
    estimator, dark = TauEstimator(method, sensor_size=CAMERA.size), np.zeros((120, 160), "u1")
    for t in np.arange(30) / 20:
        assert not estimator.step(sensor.step(dark, t), t, speed).ttt.any()


@BOTH
def test_silence_keeps_the_grid_at_rest_and_loses_it_under_way(method):
    steps, truth = approach()
    resting, moving = (driven(method, steps)[0] for _ in range(2))
    for t in steps[-1][1] + np.arange(1, 9) / 20:
        kept, lost = resting.step(NONE, t, 0.0), moving.step(NONE, t, 1.0)
    assert share_right(kept, truth / 0.1) > 0.8
    assert not lost.ttt.any()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(16, 16), (128, 128), (346, 260), (1280, 720)]),
    st.floats(-30, 30),
    st.floats(-20, 20),
    st.floats(1e-5, 6),
)
def test_any_events_and_any_motion_give_a_finite_grid(seed, size, speed, turn_rate, period):
    rng, estimator = np.random.default_rng(seed), TauEstimator("event-parallax", sensor_size=size)
    for step in range(4):
        batch = np.zeros(rng.integers(3000), events.EVENT)
        batch["t"] = np.sort(rng.uniform(step - 1, step, len(batch))) * period * 1e6
        for axis, side in zip("xy", size, strict=True):
            batch[axis] = rng.normal(side / 2, side, len(batch)).clip(0, side - 1)
        ttt, confidence = estimator.step(batch, step * period, speed, turn_rate)
        assert np.isfinite(ttt).all()
        assert ((confidence >= 0) & (confidence <= 1)).all()


def test_bad_events_are_refused_by_their_cause_and_change_nothing():
    (steps, _), size = approach(), CAMERA.size
    estimator, (batch, t) = driven("event-parallax", steps[:-1])[0], steps[-1]
    stray = batch.copy()
    stray["x"][5] = 160
    for bad, when, cause in [
        (stray, t, "x=160.*outside the 160×120"),
        (batch[::-1], t, "runs backwards"),
        (batch, t - 0.02, "on their clock"),
    ]:
        with pytest.raises(UsageError, match=cause):
            estimator.step(bad, when, 1.0)
    assert (estimator.step(batch, t, 1.0).ttt == driven("event-parallax", steps)[1][-1].ttt).all()
    with pytest.raises(UsageError, match="needs sensor_size"):
        TauEstimator("event-parallax").step(batch, t, 1.0)
    with pytest.raises(UsageError, match="reads frames"):
        TauEstimator("parallax").step(batch, t, 1.0)
    with pytest.raises(UsageError, match="are for events"):
        TauEstimator("parallax", sensor_size=size)


def test_frames_are_emulated_for_scoring(tmp_path):
    data = write_sequence(tmp_path / "poster", count=16)
    scores = taugym.evaluate_perception(
        ["event-parallax", "events", "parallax"], data, fov=CAMERA.fov, preset="clean"
    )
    assert scores["event-parallax"]["δ1"] > 0.8
    assert scores["events"]["unknown"] == 0


def test_a_batch_agrees_with_single_robots():
    options = {"perception": "event-parallax", "layout": "clutter"}
    many, one = gym.make_vec("TTTCorridor-v0", 2, **options), gym.make("TTTCorridor-v0", **options)
    many.reset(seed=0), one.reset(seed=1)
    for _ in range(10):
        batched, single = many.step(np.zeros((2, 1)))[0], one.step(np.zeros(1))[0]
    assert single["ttt"].any()
    assert np.allclose(batched["ttt"][1], single["ttt"])
