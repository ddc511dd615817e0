"""Against a poster that OpenCV draws, whose depth is known in closed form."""

import copy
import math

import cv2
import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taugym.core.camera import Camera
from taugym.hardware.frames import FrameChannels
from taugym.hardware.lens import Lens
from taugym.hardware.rig import one_reading
from taugym.perception import TauEstimator
from taugym.perception.registry import factory_of
from tests.posed import CAMERA, POSTER, poster_view
from tests.scenes import CORRIDOR, FIRST

BOTH = pytest.mark.parametrize("method", ["parallax", "fused"])


def view_from(pose, wall=2.0, camera=CAMERA):
    """The frame and the depth grid of a poster on the plane z = `wall`, from any pose."""
    pixels = (np.indices(camera.size[::-1])[::-1].T - camera.center).T / camera.focal
    rays = np.tensordot(pose[:3, :3], [*pixels, np.ones_like(pixels[0])], 1)
    depth = (wall - pose[2, 3]) / rays[2]
    places = (rays[:2] * depth + pose[:2, 3, None, None]) * 100 + 600
    frame = cv2.remap(POSTER, *places.astype("f4"), cv2.INTER_CUBIC).clip(20, 240)
    return frame.astype("u1"), cv2.resize(depth, (20, 10), interpolation=cv2.INTER_AREA)


def pose_of(turn=(0, 0, 0), place=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(np.array(turn, float))[0], place
    return pose


def share_right(grid, truth, speed):
    depth = grid.ttt * max(speed, 0.1)
    return np.mean((depth < 1.25 * truth) & (truth < 1.25 * depth))


def approach(method, count=20, speed=0.6, start=2.0, told=1.0):
    estimator = TauEstimator(method)
    for step in range(count):
        frame, _ = poster_view(distance := start - speed * step / 20)
        grid = estimator.step(frame, step / 20, speed * told)
    return estimator, grid, distance


@BOTH
@pytest.mark.parametrize(("start", "speed"), [(1.0, 0.3), (2.0, 0.6), (4.0, 1.5), (1.5, -0.5)])
def test_a_facing_wall_is_at_its_distance(method, start, speed):
    _, grid, distance = approach(method, start=start, speed=speed)
    assert share_right(grid, distance, speed) > 0.85


@BOTH
def test_motion_sets_the_scale(method):
    """The same pictures, from a robot that is twice as fast, show a world twice as large."""
    small, large = (approach(method, told=told)[1].ttt * told for told in (1, 2))
    assert np.median(large[small > 0] / small[small > 0]) == pytest.approx(2, rel=0.1)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(*[st.floats(-0.2, 0.2)] * 3, st.floats(0, math.tau))
def test_any_rigid_motion_that_is_given_as_poses_shows_the_wall(pitch, yaw, roll, way):
    estimator, velocity = TauEstimator("parallax"), np.array([math.cos(way), math.sin(way), 0.3])
    for t in np.arange(12) / 10:
        pose = pose_of(np.multiply((pitch, yaw, roll), t), 0.4 * velocity * t)
        frame, truth = view_from(pose)
        grid = estimator.step(frame, t, 0.4, pose=pose)
    assert share_right(grid, truth, 0.4) > 0.85


@pytest.mark.parametrize("turn_rate", [0.0, None])
def test_the_frames_give_the_pitch_and_the_sway_that_wheels_do_not(turn_rate):
    estimator = TauEstimator("parallax")
    for t in np.arange(30) / 20:
        turn = -0.25 + 0.02 * math.sin(7 * t), 0.03 * t, 0.02 * math.cos(5 * t)
        frame, truth = view_from(pose_of(turn, (0, 0, 0.6 * t)), wall=2.4)
        grid = estimator.step(frame, t, 0.6, turn_rate)
    assert share_right(grid, truth, 0.6) > 0.85


@BOTH
@pytest.mark.parametrize("turn_rate", [0, 0.3])
def test_it_keeps_what_it_knew_through_a_stop_or_a_turn_on_the_spot(method, turn_rate):
    (estimator, _, distance), rng = approach(method), np.random.default_rng(0)
    for step in range(1, 21 if turn_rate else 100):
        frame, depth = poster_view(distance, turn_rate * step / 20)
        speed, noise = rng.normal(0, 0.02, 2)
        frame = cv2.add(frame, rng.integers(0, 4, frame.shape, "u1"))
        grid = estimator.step(frame, (19 + step) / 20, speed, turn_rate + noise)
    truth = cv2.resize(depth, (20, 10), interpolation=cv2.INTER_AREA)
    assert share_right(grid, truth, speed) > (0.6 if turn_rate else 0.85)


def test_parallax_knows_nothing_before_it_has_moved_and_fused_does():
    env = gym.make(CORRIDOR, layout="straight", observe=["image"], control="turn+speed")
    seen = [env.reset(seed=seed)[0] for seed in range(10)]
    assert not any(TauEstimator("parallax").step(each["image"], 0, 0).ttt.any() for each in seen)
    grids = [TauEstimator("fused").step(each["image"], 0, 0) for each in seen]
    right = [
        share_right(grid, each["ttt"] * 0.1, 0) for grid, each in zip(grids, seen, strict=True)
    ]
    assert np.mean(right) > 0.6


def faulty_drive(method, fault):
    """A robot that weaves up to a wall, with a fault in its last second. Those grids, as depths."""
    estimator, found, shown = TauEstimator(method), [], None
    velocities = [(0.6 + 0.3 * math.sin(step / 2), 0.5 * math.cos(step / 2)) for step in range(41)]
    yaw, place = 0.0, np.zeros(3)
    for step, (speed, turn_rate) in enumerate(velocities):
        now = fault if step > 20 else None
        speed *= -0.5 if now == "reverse" else 1
        place += speed / 20 * np.array([-math.sin(yaw), 0, math.cos(yaw)])
        yaw += turn_rate / 20
        frame, truth = view_from(pose_of((0, -yaw, 0), place), wall=2.2)
        shown = shown if now == "repeated" and step % 3 else frame
        shown = shown // 3 if now == "exposure" and step % 8 > 3 else shown
        told = velocities[step - 1] if now == "late" else (speed, turn_rate)
        told = np.multiply(told, {"fast": 1.1, "slow": 0.9}.get(now, 1))
        if now != "dropped" or step % 4 == 0:
            ttt, confidence = estimator.step(shown, step / 20, *told)
            found += [(ttt * max(told[0], 0.1), confidence, truth)] * (step > 20)
    return map(np.array, zip(*found, strict=True))


@BOTH
@pytest.mark.parametrize(
    "fault", ["fast", "slow", "late", "dropped", "repeated", "exposure", "reverse"]
)
def test_a_fault_lowers_confidence_and_leaves_the_wall_standing(method, fault):
    (depth, confidence, truth), sound = faulty_drive(method, fault), [*faulty_drive(method, None)]
    assert confidence.mean() < sound[1].mean()
    assert (depth < 5).all()
    assert np.mean(depth >= 2 * truth) < 0.01
    assert np.mean(depth > 0) > 0.7


@BOTH
def test_a_frozen_camera_soon_shows_nothing(method):
    estimator, _, distance = approach(method)
    grids = [estimator.step(poster_view(distance)[0], 1 + step / 20, 0.6) for step in range(10)]
    assert not grids[-1].ttt.any()


@BOTH
def test_the_black_round_a_narrow_lens_is_left_out(method):
    narrow, perception = Camera((320, 180), math.radians(69)), factory_of(method)(CAMERA)
    channels, lens = FrameChannels(CAMERA), Lens(narrow.size, narrow.intrinsics)
    for step in range(20):
        seen = channels(poster_view(distance := 2 - step * 0.03, camera=narrow)[0], lens)
        reading = one_reading(0.05 * bool(step), (0.6, 0), **seen, grey=seen["image"][..., :1])
        depth = perception.observe(FIRST, reading)["ttt"][0] * 0.6
    assert not depth[~seen["seen"]].any()
    assert np.mean(abs(depth[seen["seen"]] / distance - 1) < 0.2) > 0.85


@BOTH
def test_a_robot_sees_the_same_alone_in_a_threaded_batch_and_in_a_copy(method):
    given = {"perception": method, "layout": "clutter", "randomize": True}
    envs, env = gym.make_vec(CORRIDOR, 3, threads=2, **given), gym.make(CORRIDOR, **given)
    envs.reset(seed=0), env.reset(seed=2)
    for step in range(8):
        env = copy.deepcopy(env) if step == 4 else env
        together, alone = envs.step(np.full((3, 1), 0.1))[0], env.step([0.1])[0]
    assert alone["ttt"].any()
    np.testing.assert_array_equal(together["ttt"][2], alone["ttt"])
