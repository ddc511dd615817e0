import json
import math

import gymnasium as gym
import numpy as np
import pytest
import torch

from taugym.core.camera import Camera
from taugym.core.errors import UsageError
from taugym.learning.depth.datasets import open_for_training
from taugym.learning.depth.grid_head import grid_loss
from taugym.perception import TauEstimator
from tests.hardware.test_bags import ROS1, blank, camera_info, image, write
from tests.posed import CAMERA, INTRINSICS, poster_view, write_sequence

NARROW = Camera((320, 240), math.radians(70))


def write_bag(path, count=24):
    """At 1 m/s and 20 Hz, toward a poster that starts 3 m away."""
    odometry, (fx, fy, cx, cy) = blank(ROS1, "nav_msgs/msg/Odometry"), NARROW.intrinsics
    info = camera_info(ROS1, np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1.0]))
    odometry.twist.twist.linear.x, info.D = 1.0, np.zeros(5)
    frames = (image(poster_view(3 - step / 20, camera=NARROW)[0], ROS1) for step in range(count))
    return write(path, [{"/odom": odometry, "/camera_info": info, "/image": f} for f in frames])


def last_example(path, fov=None, ignore_depth=False):
    dataset = open_for_training(path, fov, None, ignore_depth, {})
    return dataset.camera, dataset.take([len(dataset) - 1])


def assert_the_poster_is_at(distance, example, share=0.5):
    assert example.mask.mean() > share
    assert np.median(example.depth[example.mask]) == pytest.approx(distance, rel=0.08)
    assert not example.depth[~example.mask].any()  # unknown, and not open space


def test_a_posed_sequence_is_labelled_without_its_depth(tmp_path):
    folder = write_sequence(tmp_path / "a")
    (folder / "depth.txt").write_text("never read")
    _, example = last_example(folder, CAMERA.fov, ignore_depth=True)
    assert_the_poster_is_at(1.9, example)
    # At 10 Hz, the running network gets one frame twice.
    assert (example.frames[0, :3] == example.frames[0, 3:]).all()


def test_a_bag_and_its_recording_are_labelled_in_their_own_views(tmp_path):
    camera, example = last_example(bag := write_bag(tmp_path / "a.bag"))
    assert (camera.size, camera.fov) == ((160, 120), pytest.approx(NARROW.fov))
    assert_the_poster_is_at(1.88, example)
    assert (example.frames[0, :3] != example.frames[0, 3:]).any()
    env = gym.make("TTTJackal-v0", replay=bag, record=tmp_path / "b", perception="flow", fov=1.4)
    env.reset()
    while not env.step([0])[3]:
        pass
    camera, example = last_example(tmp_path / "b")
    assert camera.fov == 1.4
    assert_the_poster_is_at(1.88, example, share=0.3)
    assert not example.depth[0, :, 0].any()  # the lens does not fill it


def test_a_camera_at_rest_gives_no_labels(tmp_path):
    with pytest.raises(UsageError, match=r"too little depth.*must move"):
        last_example(write_sequence(tmp_path / "a", speed=0), CAMERA.fov, ignore_depth=True)


def test_an_unknown_cell_teaches_nothing():
    outputs = torch.full((2, 3), 0.6, requires_grad=True)
    grid_loss(outputs, torch.tensor([0, 10, 1]), torch.tensor([0, 0, 1]), 10).backward()
    assert outputs.grad.sign().tolist() == [[0, 0, 1], [0, 1, -1]]


def test_fine_tuning_on_poses_gives_the_whole_frames_cells(cli, tmp_path):
    (write_sequence(tmp_path / "a") / "depth.txt").unlink()
    how = f"--intrinsics {INTRINSICS} --from shipped --steps 1 --batch-size 4"
    assert cli(f"train mobilenettt --data a {how} --out run")[0] == 0
    stored = json.loads((tmp_path / "run/run.json").read_bytes())["intrinsics"]
    estimator = TauEstimator("mobilenettt", model="run", intrinsics=stored)
    assert estimator.step(poster_view(2)[0], 0, 1).ttt.all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--data a.bag --fov 70", "states its own field of view"),
        ("--data a.bag --set image_topic=/rear", "It has /image: set image_topic"),
        ("--data a.bag --set image=/rear", "did you mean 'image_topic'"),
        ("--data b.bag", "b.bag"),
        ("--data . --intrinsics 1,2", "intrinsics"),
        ("--ignore-depth", "none is given"),
    ],
)
def test_bad_input_names_its_cause(cli, tmp_path, words, message):
    write_bag(tmp_path / "a.bag", count=2)
    code, _, error = cli(f"train mobilenettt --from shipped {words}")
    assert (code, message in error) == (1, True)
    assert not (tmp_path / "runs").exists()
