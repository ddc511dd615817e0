"""Honest intervals, inputs that are known by their content, and folders that hold one run."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import taugym
from taugym.assets import MODELS
from taugym.core.errors import UsageError
from taugym.envs.corridor import CorridorOptions
from taugym.evaluation.comparison import Comparison
from taugym.evaluation.conditions import file_digests
from taugym.evaluation.resume_log import ResumeLog
from taugym.evaluation.statistics import paired_difference
from taugym.io.digests import digest
from taugym.testing import assert_succeeds
from tests.evaluation.test_compare import read_rows
from tests.scenes import CORRIDOR

WALLS = [{"points": [[-1, y], [6, y]]} for y in (-1.5, 1.5)]
HALL = {"format": 1, "route": [[0, 0], [4, 0]], "walls": WALLS}
BLOCKED = HALL | {"boxes": [{"center": [2, 0], "size": [0.2, 3, 1]}]}
FIXED = {"start_noise": False}
POST = """<sdf><world><model name="post"><pose>{} 8 0.5 0 0 0</pose><link><collision><geometry>
<box><size>1 1 1</size></box></geometry></collision></link></model></world></sdf>"""


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))
    return Path(path)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def interval(successes, trials):
    return tuple(stats.binomtest(successes, trials).proportion_ci(method="wilson"))


def interrupt(*_):
    raise KeyboardInterrupt


def as_the_release_stored(folder):
    """Takes out what the release did not write, and puts the parts where it kept them."""
    plan, results = (json.loads(Path(folder, f"{n}.json").read_text()) for n in ("plan", "results"))
    for each in (plan, results, *results["trials"]):
        for name in ("digests", "same_as", "conditions", "metrics", "wrappers"):
            each.pop(name, None)
        for name in ("provenance", "trajectories", "training_seed", "trained_on"):
            each.pop(name, None)
        each.get("options", {}).pop("start_noise", None)
    plan["format"] = results["format"] = 1
    write(f"{folder}/plan.json", plan), write(f"{folder}/results.json", results)
    if Path(folder, "taugym-parts").exists():
        Path(folder, "taugym-parts").rename(f"{folder}/unfinished")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stop_after_one_part(monkeypatch):
    """Makes a comparison that is interrupted once its first part is kept."""

    def run(*given, **options):
        add = ResumeLog.add
        with monkeypatch.context() as patch:
            patch.setattr(ResumeLog, "add", lambda *each: interrupt(add(*each)))
            with pytest.raises(KeyboardInterrupt):
                taugym.compare(CORRIDOR, *given, **options)

    return run


def test_a_digest_follows_content_and_not_place():
    first, moved, other = write("a/x", "1"), write("b/x", "1"), write("c/x", "2")
    assert digest({"f": first}) == digest({"f": moved}) != digest({"f": other})
    assert digest(first.parent) == digest(moved.parent) != digest(other.parent)


def test_identical_episodes_count_once_everywhere():
    given = {"world": write("hall.json", HALL), **FIXED}
    rng = np.random.default_rng(0)
    policies = "ppo", "straight", lambda seen: rng.normal(0, 1e-6)  # the last varies, if barely
    results = taugym.compare(CORRIDOR, policies, 103, out="run", **given)
    for found in (results, taugym.load_results("run")):
        assert [trial.distinct for trial in found.trials] == [1, 1, 103]
        assert found.trial("ppo").success == pytest.approx((1, *interval(1, 1)))
        one = np.ones(1, bool)
        assert found.trials[1].difference(found.trials[0]) == paired_difference(one, one)
    assert "100.0 [21, 100]    1 of 103" in str(results)
    assert "1 of 103" in Path("run/report.html").read_text()
    assert read_rows(Path("run/summary.csv"))[0]["distinct_episodes"] == "1"
    as_the_release_stored("run")
    assert [trial.distinct for trial in taugym.load_results("run").trials] == [1, 1, 103]


def test_equal_figures_in_different_worlds_are_different_episodes():
    given = {"layout": "field", "control": "turn+speed", "max_episode_steps": 2}
    comparison = Comparison(CORRIDOR, {"any": lambda batch: None}, 8, 0, {}, given)
    episodes = np.zeros(8, comparison.settings[""].metrics.episode)
    episodes["seed"] = 0, 1, 2, 3, 4, 5, 6, 0
    assert comparison._repeats(episodes, given).tolist() == [0, 1, 2, 3, 4, 5, 6, 0]


def test_a_repeated_episode_is_judged_without_an_interval():
    given = {"world": write("hall.json", HALL), "episodes": 20, **FIXED}
    good = assert_succeeds(CORRIDOR, "straight", at_least=1, **given)
    assert_succeeds(CORRIDOR, "straight", baseline=good, **given)
    with pytest.raises(AssertionError, match="1 distinct of 20 episodes; too few for an interval"):
        assert_succeeds(CORRIDOR, lambda seen: 0.3, baseline=good, **given)


def test_a_baseline_follows_its_world_and_policies_to_another_folder(cli):
    write("a/hall.json", HALL), write("a/mine.py", "def policy(seen):\n    return 0.0\n")
    command = "compare -p straight,{0}/mine.py --episodes 4 --sweep world={0}/hall.json"
    assert cli(command.format("a") + " --out old")[0] == 0
    Path("a").rename("b")
    write("b/hall.json", json.dumps(HALL, indent=4))
    same = "--set speed=1 --set delay=0,0 --set goal_radius=2 --set threads=1"
    assert cli(command.format("b") + f" {same} --baseline old")[0] == 0
    assert cli(command.format("b") + f" {same} --resume --out old")[0] == 0
    assert "differs in speed" in cli(command.format("b") + " --set speed=2 --baseline old")[2]
    write("b/hall.json", BLOCKED)
    code, _, err = cli(command.format("b") + " --baseline old --out new")
    assert (code, "world has changed" in err, "b/hall.json" in err) == (1, True, True)
    assert not Path("new").exists()


def test_a_default_that_is_spelled_out_under_randomize_is_another_option():
    given = {"episodes": 4, "layout": "straight", "max_episode_steps": 2, "randomize": True}
    old = taugym.compare(CORRIDOR, ["straight"], **given)
    with pytest.raises(UsageError, match="differs in delay"):
        assert_succeeds(CORRIDOR, "straight", baseline=old, delay=0, **given)


def test_a_worlds_stored_digest_never_changes():
    results = taugym.compare(CORRIDOR, ["straight"], 1, world=write("hall.json", BLOCKED))
    assert results.trials[0].digests == {"world": "30a6ddb2a5b464e9"}


def test_resuming_refuses_a_changed_map_image_or_model(stop_after_one_part):
    picture = np.full((30, 60), 254, np.uint8)
    picture[0] = 0
    Image.fromarray(picture).save("map.pgm")
    fields = {"image": "map.pgm", "resolution": 0.1, "origin": [0, 0, 0], "negate": 0}
    write("map.yaml", fields | {"occupied_thresh": 0.65, "free_thresh": 0.196})
    given = {"world": "map.yaml", "route": [[1, 1.5], [5, 1.5]], "out": "run"}
    stop_after_one_part(["straight", "random"], 1, **given)
    picture[:, 30] = 0
    Image.fromarray(picture).save("map.pgm")
    with pytest.raises(UsageError, match=r"world \(.*map\.yaml\)"):
        taugym.compare(CORRIDOR, ["straight", "random"], 1, resume=True, **given)

    given = {"tracker": "ideal", "out": "handover", "episodes": 1}
    shutil.copy(MODELS / "lstm.onnx", "mine.onnx")
    taugym.compare("Handover-v0", ["still"], model=MODELS / "lstm.onnx", **given)
    assert taugym.compare("Handover-v0", ["still"], model="mine.onnx", resume=True, **given).trials
    shutil.copy(MODELS / "lstm-3d.onnx", "mine.onnx")
    with pytest.raises(UsageError, match=r"model \(.*mine\.onnx\)"):
        taugym.compare("Handover-v0", ["still"], model="mine.onnx", resume=True, **given)


def test_the_releases_unfinished_comparison_goes_on(stop_after_one_part):
    given = ["straight", "random"], 2
    stop_after_one_part(*given, out="run")
    waited = taugym.load_results("run").trials[0].decision_time
    as_the_release_stored("run")
    results = taugym.compare(CORRIDOR, *given, out="run", resume=True)
    assert (len(results.trials), results.trials[0].decision_time) == (2, waited)
    assert not Path("run/unfinished").exists()


def test_the_releases_randomize_is_todays_basic_wherever_a_camera_could_tell():
    given = {"episodes": 1, "max_episode_steps": 2, "randomize": True}
    for folder, more in ("grid", {}), ("flow", {"perception": "flow"}):
        taugym.compare(CORRIDOR, ["straight"], out=folder, **given, **more)
        as_the_release_stored(folder)
    taugym.compare(CORRIDOR, ["straight"], out="grid", resume=True, **given)
    given |= {"out": "flow", "resume": True, "perception": "flow"}
    with pytest.raises(UsageError, match="lamps"):
        taugym.compare(CORRIDOR, ["straight"], **given)
    taugym.compare(CORRIDOR, ["straight"], **given | {"randomize": "basic"})


def test_the_releases_episodes_in_a_world_are_never_taken_on_trust(stop_after_one_part):
    given = {"episodes": 4, "world": write("a/hall.json", HALL), "out": "run", **FIXED}
    stop_after_one_part(["straight", "random"], **given)
    as_the_release_stored("run")
    moved = {"episodes": 4, "world": write("b/hall.json", BLOCKED), "baseline": "run"}
    with pytest.raises(UsageError, match="world has changed"):
        assert_succeeds(CORRIDOR, "straight", **moved)
    shutil.rmtree("a")
    write("b/hall.json", HALL)
    assert_succeeds(CORRIDOR, "straight", **moved)
    write("a/hall.json", BLOCKED)
    results = taugym.compare(CORRIDOR, ["straight", "random"], resume=True, **given)
    assert results.trial("straight").success.value == 0


def test_overwriting_removes_the_old_run_at_once_and_nothing_else(monkeypatch):
    write("run/unfinished/draft.txt", "mine"), np.savez("run/unfinished/0.npz", [1], 2)
    mine = files_in("run")
    taugym.compare(CORRIDOR, ["straight"], 1, out="run", overwrite=True)
    monkeypatch.setattr(Comparison, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        taugym.compare(CORRIDOR, ["random"], 1, out="run", overwrite=True)
    left = files_in("run")
    assert b"random" in left.pop(Path("run/plan.json"))
    assert left == mine


def test_a_bad_request_removes_nothing(cli):
    write("nan.py", "def policy(seen):\n    return float('nan')\n")
    command = "compare -p straight --set layout=L --episodes 4"
    assert cli(f"{command} --out run")[0] == cli(f"{command} --set speed=2 --out other")[0] == 0
    before = files_in("run")
    for fault in ("--baseline other", "--baseline none", "--min-success 2", "-p nan.py"):
        assert cli(f"{command} --out run --overwrite {fault}")[0] == 1
    with pytest.raises(UsageError, match="replace the baseline"):
        assert_succeeds(CORRIDOR, "ppo", baseline="run", out="run", overwrite=True)
    assert files_in("run") == before


def test_an_overwritten_experiment_leaves_nothing_old(cli, monkeypatch):
    write("old/table.csv", "a"), write("old/fig-7.png", "b"), write("old/notes.txt", "c")
    monkeypatch.setattr("taugym.experiments.paths.in_the_l", interrupt)
    assert cli("experiment fig-6.6 --out old --overwrite")[0] == 130
    assert [*files_in("old")] == [Path("old/notes.txt")]


def test_barn_takes_its_own_worlds_from_the_challenges_folder(cli, monkeypatch):
    worlds = Path("challenge/jackal_helper/worlds")
    for number in range(3):
        write(worlds / f"DynaBARN/world_{number}.world", POST.format(-2.25))
    (worlds / "BARN/path_files").mkdir(parents=True)
    for number in range(2):
        write(worlds / f"BARN/world_{number}.world", POST.format(number))
        np.save(worlds / f"BARN/path_files/path_{number}.npy", [[15, 10]])
    command = "barn challenge -p straight --episodes 3 --out run"
    row = cli(command)[1].splitlines()[2].split()
    assert row[:6] == ["straight", "6", "100", f"[{100 * interval(2, 2)[0]:.0f},", "100]", "2"]
    assert "DynaBARN" in cli(f"barn {worlds}/DynaBARN")[2]
    Path("challenge").rename("moved")
    assert cli(f"{command.replace('challenge', 'moved')} --resume")[0] == 0
    Path("moved").rename("challenge")
    write(worlds / "BARN/world_1.world", POST.format(-2.25))
    assert "world_1.world" in cli(f"{command} --resume")[2]
    monkeypatch.setattr(Comparison, "run", interrupt)
    assert cli(f"{command} --overwrite")[0] == 130
    assert [*files_in("run")] == [Path("run/plan.json")]
    write("challenge/mine/world_0.world", POST.format(5))
    assert "only one of them" in cli("barn challenge")[2]


PARENT = """
import os, time
from taugym.core.workers import Workers

def work(_):
    print(os.getpid(), flush=True)
    time.sleep(100)

list(Workers(2).run(work, range(4)))
"""


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_parent(kill):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as parent:
        assert parent.stdout.readline()
        parent.send_signal(kill)
        parent.communicate(timeout=60)  # the pipe closes only once every worker has gone
    assert parent.returncode == -kill


@pytest.mark.parametrize("option", ["textures", "props"])
def test_a_folder_that_dresses_worlds_counts_by_what_it_holds(tmp_path, option):
    options = CorridorOptions.checked({option: tmp_path})
    before = file_digests(options)
    (tmp_path / "new.png").write_bytes(b"a picture")
    assert file_digests(options)[option] != before[option]
