"""`python -m benchmarks.release [GROUP ...]` times each row beside the last release's."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import ROOT, Row, release_tree, report
from taugym.core.progress import progress_bar

ROUNDS, LEAST = 3, 0.95
_FIGURE = re.compile(r"([\d,.]+) ?(.*/s|× real time|s|ms|MB)")


def speeds(tree, group):
    """Each row's figure and its speed, which for a time or a size is the figure's inverse."""
    command = [sys.executable, "-m", "benchmarks", group]
    table = subprocess.run(command, cwd=tree, capture_output=True, text=True, check=False)
    rows = [line.split(" | ") for line in table.stdout.splitlines()[2:]]
    if not rows:
        sys.exit(table.stderr)
    found = {}
    for work, figure, *_ in rows:
        if match := _FIGURE.fullmatch(figure):
            value = float(match[1].replace(",", ""))
            found[work[2:]] = 1 / value if match[2] in ("s", "ms", "MB") else value, figure
    return found


def compared(release, group):
    """The best of some rounds in turn, since whatever else runs can only slow a round."""
    rounds = [[speeds(tree, group) for tree in (ROOT, release)] for _ in range(ROUNDS)]
    for work in (work for work in rounds[0][0] if work in rounds[0][1]):
        (ours, figure), (theirs, before) = (max(r[side][work] for r in rounds) for side in (0, 1))
        ratio = ours / theirs
        yield Row(work, figure, f"release {before}", f"{ratio:.2f}×", f"≥ {LEAST}×", ratio >= LEAST)


def main(groups):
    with release_tree() as release:
        source = Path(release, "benchmarks/__main__.py").read_text()
        groups, rows = groups or re.findall(r'^    "([\w-]+)": ', source, re.M), []
        with progress_bar("Measuring", len(groups)) as advance:
            for group in groups:
                advance(0, group)
                rows += compared(release, group)
                advance()
    report(rows)


main(sys.argv[1:])
