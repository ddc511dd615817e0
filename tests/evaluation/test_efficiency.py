"""Time, SPL, the causes of failures, trajectories and the tables for a paper."""

import json
import math
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from markdown_it import MarkdownIt

import taugym
from taugym.core.errors import UsageError
from taugym.evaluation.provenance import commit_of
from taugym.robots.wheeled import JACKAL
from tests.scenes import CORRIDOR, drive

EXACT = {"start_noise": False, "route": [[0, 0], [8, 0]]}


def test_spl_is_the_shortest_way_over_the_way_driven():
    results = taugym.compare(CORRIDOR, ["tau-balancing"], 12, layout="clutter", trajectories=True)
    [trial] = results.trials
    won = trial.episodes[trial.episodes["success"]]
    assert 0 < len(won) < 12
    for episode in trial.episodes:
        places = trial.trajectories[episode["seed"]]["pose"][:, :2]
        driven = np.linalg.norm(np.diff(places, axis=0), axis=1).sum()
        assert episode["path_length"] == pytest.approx(driven)
        assert episode["spl"] == pytest.approx(
            episode["success"] * episode["shortest_path"] / driven
        )
    assert trial.mean("time_to_goal") == pytest.approx(won["seconds"].mean())


def test_the_shortest_way_goes_round_a_post(world_file):
    world = world_file(cylinders=[{"center": [4, 0], "radius": 1, "height": 1}])
    given = {"world": world, "goal_radius": 0.5, "control": "turn+speed", **EXACT}
    [episode] = taugym.compare(CORRIDOR, ["straight"], 1, **given).trials[0].episodes
    reach = 1 + JACKAL.width / 2
    exact = 2 * math.sqrt(16 - reach**2) + 2 * reach * math.asin(reach / 4) - 0.5
    assert episode["shortest_path"] == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("layout", ["L", "U", "zigzag", "curve", "single_wall"])
def test_no_drive_is_shorter_than_the_shortest_way(layout):
    episodes = taugym.compare(CORRIDOR, ["tau-switching"], 8, layout=layout).trials[0].episodes
    ratios = (episodes["shortest_path"] / episodes["path_length"])[episodes["success"]]
    assert 0.8 < ratios.min() <= ratios.max() <= 1


def test_a_goal_just_behind_a_wall_is_reached_by_the_shortest_way_round(world_file):
    world = world_file(route=None, boxes=[{"center": [0, 0], "size": [0.02, 2, 2]}])
    given = {"start": [-0.8, 0], "goal": [0.8, 0], "goal_radius": 0.7, "control": "turn+speed"}
    given |= {"world": world, "start_noise": False, "max_episode_steps": 1}
    [episode] = taugym.compare(CORRIDOR, ["straight"], 1, **given).trials[0].episodes
    reach, corner = JACKAL.width / 2, math.hypot(0.8, 1)
    arc = 2 * (math.atan2(1, 0.8) + math.asin(reach / corner))
    exact = 2 * math.sqrt(corner**2 - reach**2) + reach * arc - 0.7
    assert episode["shortest_path"] == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize(
    ("solids", "action", "cause"),
    [
        ({"boxes": [{"center": [4, 0], "size": [0.1, 3, 2]}]}, [0, 1], "hit_wall"),
        ({"boxes": [{"center": [4, 0], "size": [0.5, 0.5, 2]}]}, [0, 1], "hit_obstacle"),
        ({}, [0, 0], "stuck"),
        ({}, [1, 1], "still_moving"),
    ],
)
def test_a_failure_has_its_cause(world_file, solids, action, cause):
    given = {"world": world_file(**solids), "control": "turn+speed", **EXACT}
    results = taugym.compare(CORRIDOR, [lambda _: action], 1, max_episode_steps=120, **given)
    assert results.trials[0].failures == {cause: [0]}


def test_stored_trajectories_equal_a_plain_gymnasium_loops(tmp_path):
    taugym.compare(CORRIDOR, ["tau-balancing"], 3, layout="L", trajectories=True, out=tmp_path)
    stored = taugym.load_results(tmp_path).trials[0].trajectories
    infos = drive(gym.make(CORRIDOR, layout="L"), taugym.load_policy("tau-balancing"), 2)
    assert list(stored) == [0, 1, 2]
    np.testing.assert_allclose(stored[2]["pose"], [info["pose"] for info in infos])
    np.testing.assert_allclose(stored[2]["time"], 0.05 * np.arange(len(infos)))
    taugym.compare(CORRIDOR, ["straight"], 3, trajectories=True, out=tmp_path, overwrite=True)
    with pytest.raises(UsageError, match="from another run"):
        stored[2]
    taugym.compare(CORRIDOR, ["straight"], 3, out=tmp_path, overwrite=True)
    assert not (tmp_path / "trajectories").exists()
    with pytest.raises(UsageError, match="limit in memory"):
        taugym.compare(CORRIDOR, ["straight"], 30_000, trajectories=True)


def test_names_stay_text_in_markdown_and_latex():
    names = ["a|b *c* _d_ <i> [e](f)", r"\input{x} 5% & $_#"]
    results = taugym.compare(CORRIDOR, dict.fromkeys(names, "straight"), 1)
    tokens = MarkdownIt().enable("table").parse(results.to_markdown())
    cells = [token.children for token in tokens if token.children]
    assert {each.type for cell in cells for each in cell} == {"text"}
    assert set(names) < {cell[0].content for cell in cells}
    assert r"\textbackslash{}input\{x\} 5\% \& \$\_\# &" in results.to_latex()


def test_the_command_prints_a_table_alone_and_stores_its_version(cli):
    command = "compare -p straight --sweep layout=L,U --episodes 2 --out run --format"
    assert cli(f"{command} latex")[1] == Path("run/table.tex").read_text()
    assert cli(f"{command} markdown --resume")[1] == Path("run/table.md").read_text()
    results = taugym.load_results("run")
    assert results.provenance.version == cli("--version")[1].strip()
    frame = results.to_dataframe()
    assert frame.groupby(["layout", "cause"]).size().tolist() == [2, 2]
    assert results.to_dataframe("summary")["spl"].tolist() == [0, 0]


def test_the_commit_is_taugyms_and_never_that_of_a_project_around_it(tmp_path):
    def commit(name):
        (tmp_path / "pyproject.toml").write_text(f'[project]\nname = "{name}"')
        for words in "init", "add .", "commit -m x", "rev-parse HEAD":
            command = ["git", "-c", "user.name=a", "-c", "user.email=a@b.example", *words.split()]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
        return done.stdout.decode().strip()

    commit("theirs")
    assert commit_of(tmp_path) == {}
    head = commit("taugym")
    assert commit_of(tmp_path) == {"commit": head, "modified": False}
    (tmp_path / "taugym").mkdir(), (tmp_path / "taugym/new.py").touch()
    assert commit_of(tmp_path) == {"commit": head, "modified": True}


def test_results_of_format_2_open_without_the_newer_columns(tmp_path):
    taugym.compare(CORRIDOR, ["straight"], 3, layout="L", out=tmp_path)
    stored = json.loads((tmp_path / "results.json").read_text()) | {"format": 2}
    [trial] = stored["trials"]
    del stored["provenance"], trial["training_seed"], trial["trained_on"], trial["trajectories"]
    for name, (source, *_) in [*trial["metrics"][0].items()]:
        if source in ("", "path_length"):
            del trial["metrics"][0][name], trial["episodes"][name]
    (tmp_path / "results.json").write_text(json.dumps(stored))
    results = taugym.load_results(tmp_path)
    assert (results.trials[0].failures, results.provenance) == ({"collision": [0, 1, 2]}, None)
    assert "SPL" not in results.to_latex()
