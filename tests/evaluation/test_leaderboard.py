from pathlib import Path

import numpy as np
import pytest

import taugym
from taugym.evaluation.comparison import Comparison
from taugym.experiments.leaderboard import running
from taugym.experiments.leaderboard.board import read_board
from taugym.experiments.leaderboard.suites import SUITES
from tests.evaluation.test_comparison_inputs import POST, files_in, interrupt, write
from tests.scenes import CORRIDOR

TOP = Path("top")


@pytest.fixture
def board(cli):
    return lambda words: cli(f"leaderboard --out top --episodes 2 {words}")


def page():
    return (TOP / "leaderboard.md").read_text()


def test_the_page_leads_with_the_hard_courses_on_100_seeds():
    courses = ["doorways", "dead_ends", "rush", "headland", "warehouse", "barn"]
    for suite, perception in zip(SUITES, [None, "fused"], strict=False):
        assert ([column.name for column in suite.columns], suite.seeds) == (courses, 100)
        assert {column.options.get("perception") for column in suite.columns} == {perception}


def test_a_users_policy_enters_where_it_fits(board):
    write("my|law.py", "def policy(observation):\n    return 0.0\n")
    own = "-p 'my|law.py' --only 'my|law.py,turn-and-speed,corridors,delay,L,U,crowd,0.1'"
    code, _, err = board(own)
    assert (code, page().count(r"| my\|law.py | 0 [0, 66] | 0 [0, 66] |")) == (0, 1), err
    assert "left out of turn-and-speed" in err
    assert len(list((TOP / "images").iterdir())) == 2
    write("my|law.py", "def policy(observation):\n    return 0.5\n")
    assert "a policy has changed" in board(own)[2]


def test_cells_are_added_and_replaced_one_by_one(board, monkeypatch):
    assert board("--only corridors,clutter,tau-balancing")[0] == 0
    [trial] = taugym.compare(CORRIDOR, ["tau-balancing"], 2, layout="clutter").trials
    [first] = read_board(TOP).values()
    assert (first.success, first.spl) == (trial.success, trial.mean("spl"))
    assert "Stored cells kept: 1" in board("--only corridors,clutter,tau-balancing,straight")[2]
    assert page().index("| tau-balancing |") > 0 < page().index("| straight |")

    again = "--only corridors,clutter,straight"
    with monkeypatch.context() as patch:
        patch.setattr(Comparison, "run", interrupt)
        assert board(f"{again} --overwrite")[0] == 130
    assert [*read_board(TOP).values()] == [first]
    assert [path.name for path in files_in("top/cells/corridors/clutter/straight")] == ["plan.json"]
    assert (board(f"{again} --resume")[0], len(read_board(TOP))) == (0, 2)

    monkeypatch.setattr(running, "_measure", lambda *_, **__: interrupt())
    assert board("--overwrite")[0] == 130
    assert ([*files_in(TOP)], read_board(TOP)) == ([TOP / "leaderboard.json"], {})


def test_an_agent_is_marked_where_it_trained(board, monkeypatch):
    def recorded(name, batch):
        if hasattr(policy := taugym.load_policy(name, batch), "trained_on"):
            policy.trained_on.layouts = ["corridor/L", "vineyard/gaps"]
        return policy

    monkeypatch.setattr("taugym.api.comparing.load_policy", recorded)
    assert board("--only corridors,L,U,ppo,straight")[0] == 0
    marked = [key for key, entry in read_board(TOP).items() if entry.familiar]
    assert (marked, page().count("] † |")) == ([("corridors", "L", "ppo")], 1)
    assert "| ppo | corridors | corridor: L; vineyard: gaps |" in page()


def test_barn_is_scored_as_by_its_own_command_and_missing_worlds_are_noted(board, cli):
    for number, x in enumerate([-2.25, 3]):  # the first post is in the way
        write(f"worlds/world_{number}.world", POST.format(x))
        np.save(f"worlds/path_{number}.npy", [[15, 10]])
    words = "-p straight --only true-grid,policy=straight,barn,warehouse --barn worlds"
    assert "warehouse is left out" in board(words)[2]
    out = cli("barn worlds -p straight --set speed=2 --set physics=bullet")[1]
    score = out.split("Report")[0].split()[-1]
    assert (float(score) > 0.2, f"| straight | 50 [9, 91] | {score} |" in page()) == (True, True)
    assert "`warehouse` is left out" in page()
    assert "true grid is a depth sensor" in page()
    write("worlds/world_0.world", POST.format(4))
    assert "other worlds" in board(words)[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Pass --resume, --only or --overwrite"),
        ("--only delays", "did you mean 'delay'"),
        ("--only camera,L", "No cell has all of"),
        ("--only barn", "Give --barn PATH"),
        ("--only L --overwrite --barn nowhere", "holds no BARN worlds"),
        ("--only L --overwrite --warehouse no.world", "no.world"),
        ("--only L --overwrite -p other.py", "no policy file"),
        ("--only L --episodes 3", "measured with --episodes 2"),
        ("--only L --overwrite --episodes 70000", "up to 10,000"),
    ],
)
def test_a_mistake_changes_nothing(board, monkeypatch, words, message):
    monkeypatch.setattr(running, "write_page", lambda *_: None)  # its pictures are slow
    board("--only L,straight")
    before, (code, _, err) = files_in(TOP), board(words)
    assert (code, message in err, files_in(TOP)) == (1, True, before), err
