import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from taugym.core.errors import UsageError
from taugym.io import tum


def trajectory(folder, text):
    (folder / "poses.txt").write_text(text)
    return tum.Trajectory(folder / "poses.txt")


@given(seed=st.integers(0, 999), share=st.floats(0, 1))
def test_poses_are_interpolated_as_scipy_does(tmp_path_factory, seed, share):
    rng = np.random.default_rng(seed)
    places, turns = rng.normal(size=(2, 3)), Rotation.from_quat(rng.normal(size=(2, 4)))
    rows = np.column_stack([[0, 0.1], places, turns.as_quat()])[::-1]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    pose = trajectory(tmp_path_factory.getbasetemp(), text).at(share / 10)
    np.testing.assert_allclose(pose[:3, :3], Slerp([0, 1], turns)(share).as_matrix(), atol=1e-4)
    np.testing.assert_allclose(pose[:3, 3], places[0] + share * (places[1] - places[0]), atol=1e-9)


def test_there_is_no_pose_in_a_gap_or_past_the_ends(tmp_path):
    rows = [f"{t},{t}, 0,0\t0 0 0 1" for t in (0, 0.1, 0.2, 1, 1.1)]
    poses = trajectory(tmp_path, "\r\n".join([*rows, "0.5 0 0 0 0 0 0 0", "0.6" + " nan" * 7]))
    assert [poses.at(t) for t in (-0.1, 0.3, 0.5, 0.6, 1.2)] == [None] * 5
    assert [poses.at(t)[0, 3] for t in (-0.01, 0.21, 1, 1.11)] == pytest.approx([0, 0.2, 1, 1.1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 0 0 0 1 0 0 0 1 0 0 0", "line 2.*qx qy qz qw"),
        ("1,5 0 0 0 0 0 0 1", "line 2.*qx qy qz qw"),
        ("1 0 0 0 1 2 3 4", "line 2.*not a rigid pose.*5.48"),
        ("", "fewer than two poses"),
    ],
)
def test_a_bad_pose_names_its_line(tmp_path, line, message):
    with pytest.raises(UsageError, match=message):
        trajectory(tmp_path, f"0 0 0 0 0 0 0 1\n{line}")
