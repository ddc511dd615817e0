import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taugym.core.errors import UsageError
from taugym.perception import TauEstimator

FRAME, KINECT = np.zeros((240, 320, 3), np.uint8), (262.5, 262.5, 159.5, 119.5)


class Plain:
    """Gives back what it was given."""

    def __init__(self, camera):
        self.camera = camera

    def estimate(self, frame, elapsed, speed, turn_rate):
        return (elapsed, speed, turn_rate), self.camera


class Posed(Plain):
    finds_rotation = True

    def estimate(self, frame, elapsed, speed, turn_rate, pose=None):
        return (elapsed, speed, turn_rate), pose


def test_each_perception_gets_the_motion_that_it_can_use():
    assert TauEstimator(Plain).step(FRAME, 0, 2, None, np.eye(4))[0] == (0, 2, 0)
    motion, pose = TauEstimator(Posed).step(FRAME, 0, 2, None, np.eye(4, dtype=int).tolist())
    assert math.isnan(motion[2])
    assert pose.dtype == np.float64
    assert TauEstimator(Posed).step(FRAME, 0, 2) == ((0, 2, 0), None)


def test_intrinsics_reach_the_camera():
    kitti = np.array([718.856, 718.856, 607.193, 185.216])
    camera = TauEstimator(Plain, intrinsics=kitti).step(np.zeros((376, 1241), "u1"), 0, 1)[1]
    assert camera.intrinsics == tuple(kitti)
    assert math.degrees(camera.fov) == pytest.approx(81.6, abs=0.1)


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6))
def test_a_rounded_pose_is_made_rigid(numbers):
    exact = np.eye(4)
    exact[:3, :3], exact[:3, 3] = cv2.Rodrigues(np.array(numbers[:3]))[0], numbers[3:]
    pose = TauEstimator(Posed).step(FRAME, 0, 1, pose=(rounded := exact.round(3)))[1]
    np.testing.assert_allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(pose, exact, atol=2e-3)
    assert (rounded == exact.round(3)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pose": np.eye(4)[:3]}, r"4×4.*shape is \(3, 4\)"),
        ({"pose": "identity"}, "4×4"),
        ({"pose": np.eye(4) * np.nan}, "finite"),
        ({"pose": np.diag([1, -1, 1, 1])}, "not rigid.*reflection"),
        ({"pose": np.diag([1.01, 1.01, 1.01, 1])}, "not rigid.*scale"),
        ({"pose": np.eye(4) + 0.05 * np.eye(4, k=1)}, "not rigid.*shear"),
        ({"pose": np.eye(4) + np.eye(4, k=-3)}, "not rigid.*last row"),
        ({"frame": FRAME[::2, ::2]}, "do not fit a frame of 160×120"),
        ({"frame": np.zeros((320, 426), "u1")}, "principal point"),
        ({"turn_rate": math.nan}, "finite"),
    ],
)
def test_a_refused_step_names_its_cause_and_loses_nothing(change, message):
    estimator = TauEstimator(Plain, intrinsics=KINECT)
    estimator.step(FRAME, 0, 1)
    with pytest.raises(UsageError, match=message):
        estimator.step(**{"frame": FRAME, "t": 5, "speed": 1} | change)
    assert estimator.step(FRAME, 2, 1)[0] == (2, 1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fov": 1.0, "intrinsics": KINECT}, "not both"),
        ({"intrinsics": np.eye(3)}, "four numbers"),
        ({"intrinsics": (262, -262, 160, 120)}, "must be positive"),
        ({"intrinsics": (525, 525, 319.5, 239.5)}, "principal point"),
        ({"intrinsics": (3.6, 3.6, 160, 120)}, "a view of 3.10 × 3.08"),
    ],
)
def test_bad_intrinsics_are_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        TauEstimator(Plain, **arguments).step(FRAME, 0, 1)
