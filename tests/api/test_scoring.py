import json
import math
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import taugym
from taugym.learning.depth.metrics import grid_scores
from taugym.learning.depth.samples import true_depth
from taugym.learning.depth.sequences import posed_sequences
from tests.posed import CAMERA, INTRINSICS, write_sequence

MINE = """
import numpy as np
class Surveyor:
    def __init__(self, camera): pass
    def estimate(self, frame, elapsed, speed, turn_rate, pose=None):
        depth = 0 if pose is None else 3 - pose[2, 3]
        return np.full((10, 20), depth / speed), np.ones((10, 20))
class Batched(Surveyor):
    estimate = None
    def observe(self, ids, reading):
        return {"ttt": np.full((1, 10, 20), 9.0), "confidence": np.ones((1, 10, 20))}
class Small(Surveyor):
    def estimate(self, *_): return np.ones((2, 2)), 0
"""


@pytest.fixture
def poster(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return write_sequence(tmp_path / "poster", speed=1.5)


def test_scores_match_their_definitions():
    truth, estimate = np.array([[[[1, 1, 2, 4, 4, 0]]], [[[1.2, 2, 0, 8, 8, 5]]]])
    expected = {"δ1": 0.2, "δ1 scaled": 0.6, "ARE": 0.8, "unknown": 0.2, "near as far": 1 / 3}
    assert grid_scores(estimate, truth) == pytest.approx(expected)
    assert grid_scores(0 * estimate, truth)["unknown"] == 1


def test_a_cell_needs_enough_near_measurements_for_a_truth():
    depth = np.zeros((100, 200), "f4")
    depth[:2, :10], depth[:4, 10:20], depth[:10, 20:40], depth[0, 30:40] = 2, 2, 30, 5
    assert true_depth(depth)[0, :5].tolist() == [0, 2, 0, 9.5, 0]


def test_speed_and_turn_rate_come_from_the_poses(tmp_path):
    folder = write_sequence(tmp_path / "a", count=4, speed=-0.5, turn_rate=0.3)
    (sequence,) = posed_sequences(folder, CAMERA.fov, None, with_depth=True)
    found = np.array([(m.speed, m.turn_rate, bool(m.depth)) for m in sequence])
    np.testing.assert_allclose(found, [[-0.5, 0.3, n % 2] for n in range(4)], atol=0.002)


def test_a_users_perception_is_scored_with_poses_or_without(cli, poster):
    command = f"evaluate mine.py:Surveyor mine.py:Batched --data poster --intrinsics {INTRINSICS}"
    code, printed, _ = cli(f"{command} --out found")
    exact, far, constant = json.loads(Path("found/scores.json").read_bytes())["scores"].values()
    assert (code, exact["δ1"], far["δ1"], far["δ1 scaled"], far["near as far"]) == (0, 1, 0, 1, 1)
    assert exact["ARE"] < 1e-3
    assert constant["δ1"] == pytest.approx(3 / 6)  # 2.1 m, against 2.85 to 1.35
    assert "a constant grid" in printed
    assert cv2.imread("found/estimates.png").std() > 30
    assert "--overwrite" in cli(f"{command} --out found")[2]
    blind = taugym.evaluate_perception("mine.py:Surveyor", poster, fov=CAMERA.fov, poses=False)
    assert blind["mine.py:Surveyor"]["unknown"] == 1
    assert math.isnan(blind["mine.py:Surveyor"]["ARE"])


@pytest.mark.parametrize(
    "words",
    [
        "--perception flow,mobilenettt --fov 87",
        "mobilenettt flow --fov 87",
        f"mobilenettt --intrinsics={INTRINSICS}",
        "perception mobilenettt --fov 87",
    ],
)
def test_each_spelling_scores_the_sequence(cli, poster, monkeypatch, words):
    monkeypatch.setattr("taugym.api.scoring.draw_estimates", lambda *_: None)
    code, printed, _ = cli(f"evaluate {words} --data poster")
    assert (code, "near as far" in printed, "mobilenettt" in printed) == (0, True, True)


@pytest.mark.parametrize(
    ("words", "spoil", "message"),
    [
        ("flow", {}, "give --intrinsics"),
        ("--fov 87", {}, "Name one perception or more"),
        ("flow --intrinsics 168,168,159,119", {}, "do not fit a frame of 160×120"),
        ("flow --intrinsics 84,84", {}, "four numbers"),
        ("flwo --fov 87", {}, "did you mean 'flow'"),
        ("geometric --fov 87", {}, "does not work on single frames"),
        ("flow --fov 87 --model run", {}, "uses no model"),
        ("mine.py:Small --fov 87", {}, "must have shape (10, 20)"),
        ("flow --fov 87", {"groundtruth.txt": None}, "has no groundtruth.txt"),
        ("flow --fov 87", {"rgb.txt": "1 rgb0.png\n2 rgb1.png"}, "seconds on one clock"),
        ("flow --fov 87", {"depth.txt": "7 depth1.png"}, "has a true depth"),
        ("flow --fov 87", {"rgb3.png": None}, "rgb3.png"),
    ],
)
def test_bad_input_names_its_cause(cli, poster, words, spoil, message):
    for name, text in spoil.items():
        (poster / name).write_text(text) if text else (poster / name).unlink()
    code, _, error = cli(f"evaluate {words} --data poster")
    assert code == 1
    assert message in error


def test_scoring_needs_no_torch():
    program = "import sys, taugym; taugym.evaluate_perception; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
