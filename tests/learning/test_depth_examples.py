import itertools

import numpy as np
import pytest

from taugym.core.errors import UsageError
from taugym.learning.depth import training
from taugym.learning.depth.augment import augmented, reused
from taugym.learning.depth.samples import Samples
from taugym.learning.depth.simulated import MIXTURE, Wanderers
from tests.scenes import CORRIDOR


def numbered(size):
    """Batches of one grey picture, whose depths count the examples."""
    for first in itertools.count(0, size):
        depth = np.arange(first, first + size)[:, None, None] * np.ones((10, 20))
        yield Samples(np.full((size, 6, 30, 40), 128, np.uint8), depth, depth >= 0, depth >= 0)


def test_the_mixtures_shares_add_up():
    assert sum(share for share, _, _ in MIXTURE) == pytest.approx(1)


def test_each_example_is_reused_as_often_as_asked():
    batches = itertools.islice(reused(numbered(64), 16, 3, seed=0), 120)
    drawn = np.concatenate([each.depth[:, 0, 0] for each in batches])
    assert len(drawn) == 3 * 640
    assert 576 <= drawn.max() < 640


def test_augmentation_changes_both_frames_alike_and_masks_what_it_hides():
    samples = next(augmented(numbered(50), seed=0, narrow=0.5))
    np.testing.assert_array_equal(samples.frames[:, :3], samples.frames[:, 3:])
    assert len(np.unique(samples.frames[:, 0, 15, 20])) > 30
    np.testing.assert_array_equal(samples.depth[:, 5, 10], [*range(50)] * 2)
    hidden = ~samples.mask[:, 0, 0]
    assert 0.3 < hidden.mean() < 0.7
    assert not samples.frames[hidden, :, 0, 0].any()
    assert samples.mask[:, 3:7, 5:15].all()


@pytest.mark.parametrize("still", [0, 1])
def test_still_examples_repeat_their_frame(still):
    frames = next(Wanderers(CORRIDOR, {"layout": "straight", "still": still}, 4, 0, 1)).frames
    assert [np.array_equal(each[:3], each[3:]) for each in frames] == [still] * 4


def test_a_carried_camera_rolls_and_looks_the_same_way_in_both_frames():
    given = {"layout": "single_wall", "still": 0, "speed": 0.2}
    level, carried = (
        next(Wanderers(CORRIDOR, given | {"carried": each}, 8, 0, 1)) for each in (False, True)
    )
    tilts = [abs(each.depth[:, 9, 8] / each.depth[:, 9, 11] - 1) for each in (level, carried)]
    assert tilts[0].max() < 0.005 < np.median(tilts[1])
    frames = carried.frames.astype(int)
    assert abs(frames[:, :3] - frames[:, 3:]).mean() < abs(frames - level.frames).mean() / 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"textures": "absent"}, "textures must be a folder"),
        ({"props": "."}, "props: no file"),
        ({"props": ".", "data": "."}, "do not go with data"),
    ],
)
def test_bad_folders_are_refused_before_a_run_begins(tmp_path, monkeypatch, given, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        training.train(out="run", **given)
    assert not (tmp_path / "run").exists()
