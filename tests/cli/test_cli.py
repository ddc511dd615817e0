import os
import re
import runpy
import signal
from pathlib import Path

import imageio_ffmpeg
import pytest

import taugym

ROOT = Path(__file__).parents[2]


def test_compare_prints_a_table_and_writes_a_report(cli):
    code, out, _ = cli("compare --episodes 2")
    assert code == 0
    assert len(re.findall(r"^ppo +100.0", out, re.MULTILINE)) >= 6
    assert re.search(r"^layout=doorways.*^tau-gap ", out, re.MULTILINE | re.DOTALL)
    assert "doorways" not in cli("compare -p straight --episodes 1")[1]
    assert Path(out.split("Report: ")[1].strip()).is_file()


def test_compare_takes_users_policies_and_sweeps(cli):
    Path("mine.py").write_text(
        "def policy(obs):\n    return (obs['ttt'][4, :5] - obs['ttt'][4, -5:]).mean() / 2\n"
    )
    policies = "-p mine.py,mine:policy -p taugym.controllers:Straight"
    sweep = "--sweep image_size=[32,24],[64,48] --set layout=straight"
    assert cli(f"compare {policies} {sweep} --episodes 3 --out found")[0] == 0
    results = taugym.load_results("found")
    assert [trial.success.value for trial in results.trials] == [1, 1, 0] * 2
    assert results.trials[-1].setting == {"image_size": [64, 48]}


@pytest.mark.parametrize(("name", "frames"), [("a.mp4", 21), ("a.GIF", 8)])
def test_run_writes_a_video(cli, name, frames):
    code, out, _ = cli(f"run --policy ppo --set max_episode_steps=20 --out {name}")
    assert (code, out.splitlines()[0][:27]) == (0, "Ran out of time after 1.0 s")
    assert imageio_ffmpeg.count_frames_and_secs(name)[0] == frames
    assert "already exists" in cli(f"run --out {name}")[2]


def test_list_shows_ids_options_and_policies(cli):
    out = cli("list")[1]
    assert all(name in out for name in [*taugym.ENV_IDS, "single_wall", "tau-switching", "ppo"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare TTTCoridor-v0", "did you mean 'TTTCorridor-v0'"),
        ("compare -p pop", "did you mean 'ppo'"),
        ("compare --set layout", "NAME=VALUE"),
        ("compare --set seed=3", "Unknown option 'seed'"),
        ("compare --episodes many", "--episodes"),
        ("compare -p broken.py", r"(?s)ZeroDivisionError.*seed 0.*broken.py, line 2"),
        ("compare -p broken.py:nan", "NaN"),
        ("run --out a.avi", ".mp4 or .gif"),
        ("run --set world=absent.json", "absent.json"),
        ("run --window", "no display"),
        ("train resume nowhere", "not a training run"),
        ("export absent.zip", "absent.zip"),
    ],
)
def test_bad_input_exits_with_a_message_and_no_traceback(cli, monkeypatch, command, message):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("broken.py").write_text(
        "def policy(obs):\n    return 1 / 0\nnan = lambda obs: float('nan')"
    )
    code, _, error = cli(command)
    assert code not in (0, None)
    assert re.search(message, error)
    assert "Traceback" not in error


def test_ctrl_c_says_where_the_finished_results_are(cli):
    Path("stop.py").write_text(
        f"import os\ndef policy(obs):\n    if os.path.exists('found'):\n"
        f"        os.kill({os.getpid()}, {signal.SIGINT:d})\n    return 0"
    )
    code, _, error = cli("compare -p straight,stop.py --episodes 2 --out found")
    assert (code, error) == (130, "Stopped.\n" + error.split("\n", 1)[1])
    assert "in found" in error
    assert not taugym.load_results("found").complete


def test_the_readmes_example_runs(capsys):
    example = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    assert len(example.strip().splitlines()) <= 10
    exec(example, {})
    assert re.search(r"ppo +100.0", capsys.readouterr().out)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_each_example_runs_and_reports(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_train_does_not_take_a_factorys_option_for_its_own(cli):
    Path("mine.py").write_text("def make(steps=0):\n    raise AssertionError('not to be made')\n")
    code, _, err = cli("train ppo mine.py:make --steps 8 --set steps=3")
    assert code == 1
    assert "steps is the command's own" in err
