"""Measures the cells that a leaderboard lacks, with any policies that the user brings."""

import contextlib
import functools
import glob
import sys
from collections.abc import Sequence
from pathlib import Path

from taugym import api
from taugym.api.policies import POLICY_NAMES, options_for
from taugym.api.training_seeds import training_runs
from taugym.core.errors import UsageError
from taugym.core.progress import progress_bar
from taugym.core.workers import Workers
from taugym.envs.sources import simulated_source
from taugym.evaluation.resume_log import CONFIG_FILE, how_to_resume, outputs_in
from taugym.evaluation.rollouts import try_once
from taugym.experiments import barn
from taugym.experiments.leaderboard.board import FILE, Board, Entry, read_board, write_board
from taugym.experiments.leaderboard.cells import Cell, chosen, folder_of, measure
from taugym.experiments.leaderboard.page import PAGE_FILES, write_page
from taugym.experiments.leaderboard.suites import BARN, CORRIDOR, SUITES, WAREHOUSE
from taugym.io.digests import digest
from taugym.io.files import new_folder

MAX_EPISODES = 10_000  # in one cell


def _fault(policy: str, suite_cell: Cell) -> Exception | None:
    """Why a user's policy cannot enter the suite of that cell, if it cannot."""
    _, env_id, options = suite_cell.suite.columns[0]
    policy = next(iter(training_runs(policy).values()), policy)
    try:
        kind = simulated_source(env_id)
        with contextlib.closing(kind(1, **options_for(policy, kind, options))) as batch:
            batch.reset(batch.everyone, batch.seed(0))
            try_once(api.load_policy(policy, batch), batch.observe(batch.everyone)[0], batch)
    except Exception as error:  # a policy for another task may fail in any way
        return error
    return None


def _fitting(cells: list[Cell]) -> list[Cell]:
    """Without those of a user's policy in a suite that it does not fit."""
    guests = {(c.policy, c.suite.name): c for c in cells if c.policy not in c.suite.policies}
    faults = {key: fault for key, cell in guests.items() if (fault := _fault(key[0], cell))}
    cells = [cell for cell in cells if (cell.policy, cell.suite.name) not in faults]
    for (policy, name), fault in faults.items():
        if all(cell.policy != policy for cell in cells):
            fault.add_note(f"{policy} fits no section; that was in {name}.")
            raise fault
        print(f"{policy} is left out of {name}: {fault!r}", file=sys.stderr)
    return cells


def _digest_of(column: str, path: Path) -> str:
    """This also finds a wrong path before the long work."""
    if column == BARN:
        return digest({Path(k).name: (Path(k), v) for k, v in barn.optimal_times(path).items()})
    simulated_source(CORRIDOR)(1, world=path).close()
    return digest(path)


def _with_worlds(cells: list[Cell], paths: dict[str, Path | None], board: Board) -> list[Cell]:
    """Without those whose worlds were not given."""
    lacking = [cell for cell in cells if not paths.get(cell.column.name, True)]
    names = dict.fromkeys(cell.column.name for cell in lacking if cell.key not in board)
    if len(lacking) == len(cells):
        flags = dict.fromkeys(f"--{cell.column.name} PATH" for cell in lacking)
        raise UsageError(f"Those cells need their worlds. Give {' and '.join(flags)}.")
    for name in names:
        print(f"The column {name} is left out, since --{name} is not given.", file=sys.stderr)
    return [c._replace(worlds=paths.get(c.column.name)) for c in cells if c not in lacking]


def _check_alike(cells: list[Cell], kept: Board, digests: dict[str, str]) -> None:
    """A column's cells must share their seeds and their worlds."""
    episodes = {cell.key[:2]: cell.episodes for cell in cells}
    for (section, column, policy), entry in kept.items():
        now = episodes.get((section, column), 0), digests.get(column)
        if now[0] and now != (entry.episodes, entry.worlds):
            had = "other worlds" if now[0] == entry.episodes else f"--episodes {entry.episodes}"
            raise UsageError(
                f"The stored cell of {policy} in {section}, {column} was measured with {had}. "
                "Give the same, or measure the whole column again with --overwrite."
            )


def _files_of(out: Path, folder: Path) -> list[str]:
    names = [barn.RUNS_FILE, *outputs_in(out / folder)]
    is_ours = (out / folder / CONFIG_FILE).is_file()
    return [f"{glob.escape(folder.as_posix())}/{name}" for name in names] * is_ours


def _stale(out: Path, cells: list[Cell] | None) -> list[str]:
    """The files of these cells, or of the whole of an earlier leaderboard."""
    folders = [folder_of(cell.key) for cell in cells or ()]
    if cells is None:
        folders = [path.parent.relative_to(out) for path in out.glob(f"cells/**/{CONFIG_FILE}")]
        folders += [Path(suite.name) for suite in SUITES]  # where earlier versions kept theirs
    return [name for folder in folders for name in _files_of(out, folder)]


def _measure(cell: Cell, out: Path, workers: Workers, shared: bool) -> Entry:
    if shared and not workers.serial:  # the cells fill the cores, so each keeps to one thread
        fields = simulated_source(cell.column.env_id).options_type.model_fields
        return measure(cell, out, **({"threads": 1} if "threads" in fields else {}))
    return measure(cell, out, jobs=workers.jobs, ray=workers.ray)


def run(
    out: Path,
    policies: Sequence[str] = (),
    only: Sequence[str] = (),
    episodes: int | None = None,
    warehouse: Path | None = None,
    barn: Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int = 1,
    ray: str | None = None,
) -> Path:
    """Write the page. Each of `policies` enters every suite whose spaces it fits."""
    workers, paths = Workers(jobs, ray), {WAREHOUSE: warehouse, BARN: barn}
    if (episodes or 0) > MAX_EPISODES:
        raise UsageError(f"A cell takes up to {MAX_EPISODES:,} episodes, not {episodes:,}.")
    if resume and overwrite:
        raise UsageError("Give --resume or --overwrite, not both.")
    if not (is_board := (out / FILE).is_file()) and resume:
        raise UsageError(f"{out} holds no leaderboard to resume.")
    if is_board and not (only or resume or overwrite):
        raise UsageError(f"{out} holds a leaderboard. Pass --resume, --only or --overwrite.")
    board = {} if overwrite and not only else read_board(out)
    cells = _fitting(_with_worlds(chosen(only, policies, episodes), paths, board))
    digests = {name: _digest_of(name, path) for name, path in paths.items() if path}
    for cell in cells * overwrite:
        board.pop(cell.key, None)
    _check_alike(cells, board, digests)

    def is_left(cell: Cell) -> bool:
        """A user's policy may have been edited, which its stored comparison then finds."""
        has_plan = (out / folder_of(cell.key) / CONFIG_FILE).is_file()
        return cell.key not in board or (has_plan and cell.policy not in POLICY_NAMES)

    if kept := sum(cell.key in board for cell in cells):
        print(f"Stored cells kept: {kept}. --overwrite measures them again.", file=sys.stderr)
    left = [*filter(is_left, cells)]
    with workers.connected():
        stale = [*PAGE_FILES, *_stale(out, cells if only else None)] if overwrite else []
        write_board(new_folder(out, overwrite or is_board, stale), board.values())
        work = functools.partial(
            _measure, out=out.absolute(), workers=workers, shared=len(left) > 1
        )
        try:
            with progress_bar("Cells", len(left)) as advance:
                for _, entry in workers.run(work, left):
                    entry.worlds = digests.get(entry.key[1])
                    # It is read again, since another run may be adding other cells.
                    write_board(out, ({entry.key: entry} | read_board(out)).values())
                    advance(1, " ".join(entry.key))
        except KeyboardInterrupt as interrupt:
            interrupt.__notes__ = [how_to_resume(out) + ", without --overwrite" * overwrite]
            raise
    return write_page(out, read_board(out))
