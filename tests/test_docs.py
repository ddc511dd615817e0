import re
import shlex
from pathlib import Path

import pytest
import typer

import taugym
from taugym.assets import MODELS
from taugym.cli import app
from taugym.cli.arguments import DEFAULT_ENV, parse_options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), MODELS / "README.md"]
HALL = """<sdf><world><model name="wall"><pose>5 2 1 0 0 0</pose><link><collision><geometry>
<box><size>10 0.1 2</size></box></geometry></collision></link></model></world></sdf>"""


def examples(text):
    return re.findall(r"```python\n(.*?)```", text, re.S)


def run_examples(some):
    Path("hall.sdf").write_text(HALL)
    for example in some:
        exec(example, names := {"__name__": "__main__"})
        assert len(names) > 2


def check_shell_examples(text):
    """Each line is parsed as the command line would, but not run."""
    scripts = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).replace("\\\n", "")
    for line in re.findall(r"^taugym (.*)", scripts, re.M):
        words, command = shlex.split(line, comments=True), typer.main.get_command(app)
        while hasattr(command, "commands"):
            words = getattr(command, "spelt_out", list)(words)
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in each.opts + each.secondary_opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, line
        given = command.make_context("taugym", words).params
        if options := [*(given.get("settings") or ()), *(given.get("sweep") or ())]:
            parse_options(options, given.get("env_id") or DEFAULT_ENV)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text())], ids=lambda page: page.stem
)
def test_each_python_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(examples(page.read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings]


def commands(group, prefix):
    for name, each in group.commands.items():
        yield from (
            commands(each, f"{prefix} {name}")
            if hasattr(each, "commands")
            else [f"{prefix} {name}"]
        )


def test_the_reference_has_every_command_and_public_name():
    page = (ROOT / "docs/reference.md").read_text()
    modules = taugym, taugym.agents, taugym.controllers, taugym.events, taugym.perception
    names = [
        *commands(typer.main.get_command(app), "taugym"),
        *(n for m in modules for n in m.__all__),
    ]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_shell_example_names_a_real_command_and_real_options(page):
    check_shell_examples(page.read_text())


def test_every_model_has_a_card_and_all_are_small():
    cards, files = (
        (MODELS / "README.md").read_text(),
        set(MODELS.iterdir()) - {MODELS / "README.md"},
    )
    assert [file.name for file in files if f"`{file.name}`" not in cards] == []
    assert sum(file.stat().st_size for file in files) < 25e6
