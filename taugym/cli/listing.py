"""`taugym list`."""

import inspect
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from taugym.envs import ENV_IDS

Row = tuple[str, str, str]  # an option's name, default and meaning
_PURPOSES = {
    "AtisFormat": "Event packets",
    "DrivingOptions": "Robot and sensors",
    "EventOptions": "Event camera",
    "NavigationOptions": "Simulation",
    "RealOptions": "Real robot",
}


def _table(title: str, *headings: str) -> Table:
    return Table(*headings, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)


def _shown(value: Any) -> str:
    value = getattr(value, "name", value)
    if isinstance(value, tuple):
        return ",".join(map(_shown, value))
    return "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def _options(env_id: str) -> dict[str, list[Row]]:
    """By purpose, which is the class that first declares an option."""
    from taugym.envs.sources import env_source

    source, groups = env_source(env_id), dict[str, list[Row]]()
    options = source.options_type
    for name, field in options.model_fields.items():
        *_, home = (c.__name__ for c in options.__mro__ if name in getattr(c, "model_fields", ()))
        row = name, _shown(source.defaults.get(name, field.default)), options.meaning(name)
        groups.setdefault(_PURPOSES.get(home, home.removesuffix("Options")), []).append(row)
    return groups


def _options_table(env_id: str, like: str | None) -> Table:
    """Options that are just as in the id `like` are only named."""
    known = {row for rows in _options(like).values() for row in rows} if like else set()
    table, groups = _table(env_id, "option", "default", "meaning"), _options(env_id)
    for purpose, rows in groups.items():
        if own := [row for row in rows if row not in known]:
            table.add_row(purpose.upper(), style="bold")
            for row in own:
                table.add_row(*row, end_section=row == own[-1])
    if shared := [row[0] for rows in groups.values() for row in rows if row in known]:
        table.caption, table.caption_justify = f"As in {like}: {', '.join(shared)}.\n", "left"
    if not groups:
        table.add_row("", "", "Options go unchecked to your own environment.")
    return table


def show(env_id: Annotated[str | None, typer.Argument(metavar="[ENV]")] = None) -> None:
    """Show the environment ids, their options, the parts that those name, and the policies."""
    from taugym.api.parameters import SUPPLIED
    from taugym.api.policies import AGENTS
    from taugym.controllers import CONTROLLERS
    from taugym.envs.sources import env_source

    console, ids = Console(markup=False), [env_id] if env_id else ENV_IDS
    for each in ids:
        console.print(_options_table(each, None if each == ids[0] else ids[0]))
    table = _table("Parts", "kind", "option", "names; or give your own, as file.py:name")
    named = (pair for each in ids for pair in env_source(each).options_type.REGISTRIES.items())
    for option, registry in dict.fromkeys(named):
        table.add_row(registry.kind, option, ", ".join(registry))
    console.print(table)
    table = _table("Policies", "name", "parameters (name@gain=2)", "what it does")
    for name, make in CONTROLLERS.items():
        parameters = inspect.signature(make).parameters.values()
        own = (each for each in parameters if each.name not in SUPPLIED)
        defaults = " ".join(f"{each.name}={_shown(each.default)}" for each in own)
        table.add_row(name, defaults, str(make.__doc__).splitlines()[0])
    for name, about in AGENTS.items():
        table.add_row(name, "", about)
    console.print(table)
