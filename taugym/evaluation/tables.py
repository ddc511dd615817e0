"""A table of text, for a terminal, for Markdown and for LaTeX."""

import re
from typing import NamedTuple

from rich import box, table
from rich.text import Text

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, a bare one would open an argument
    "]": "{]}",
    "*": "{*}",
    "µ": r"$\mu$",
    "τ": r"$\tau$",
    "²": "$^2$",
}
_WORDS = "failures"  # the one column of words, after the policy's


def as_latex(text: str) -> str:
    text = "".join(_LATEX.get(letter, letter) for letter in " ".join(text.split()))
    return re.sub(r"(?<![^ }])-(?=\d)", "$-$", text).replace("--", "-{}-")


def as_markdown(text: str) -> str:
    """Brackets can make a link only before a round one, so intervals stay as they are."""
    special = r"([\\`*|<>&~$!]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\()"
    return re.sub(special, r"\\\1", " ".join(text.split()))


class Table(NamedTuple):
    headings: list[str]  # a name, and on the next line a unit
    sections: dict[str, list[list[str]]]  # the rows of each setting, which start with the policy

    def without(self, *names: str) -> "Table":
        """Less the columns whose headings have these first lines."""
        kept = [i for i, each in enumerate(self.headings) if each.partition("\n")[0] not in names]
        sections = {k: [[row[i] for i in kept] for row in v] for k, v in self.sections.items()}
        return Table([self.headings[i] for i in kept], sections)

    def _is_left(self, index: int) -> bool:
        return index == 0 or self.headings[index] == _WORDS

    def narrowed(self, width: int, spare: tuple[str, ...]) -> "Table":
        """Without as many of the `spare` columns, from the first on, as it takes to fit."""
        tables = [self.without(*spare[:count]) for count in range(len(spare) + 1)]
        return next((each for each in tables if each._least_width <= width), tables[-1])

    @property
    def _least_width(self) -> int:
        """In a terminal, where only the failures may take several lines."""
        rows = [row for own in self.sections.values() for row in own]
        widths = (
            13 if name == _WORDS else min(max(map(len, [*name.split("\n"), *cells])), 24)
            for name, *cells in zip(self.headings, *rows, strict=True)
        )
        return sum(width + 2 for width in widths)

    def rich(self) -> table.Table:
        style = {"pad_edge": False, "collapse_padding": True, "show_edge": False}
        found = table.Table(box=box.SIMPLE_HEAD, **style)  # type: ignore[arg-type]
        for index, heading in enumerate(self.headings):
            if self._is_left(index):
                found.add_column(Text(heading), overflow="fold")
            else:
                found.add_column(Text(heading), justify="right", no_wrap=True)
        for title, rows in self.sections.items():
            if title:
                found.add_row(Text(title, "bold"))
            for row in rows:
                found.add_row(*map(Text, row))
            found.add_section()
        return found

    def markdown(self) -> str:
        titled = any(self.sections)
        rules = [":--" if self._is_left(i) else "--:" for i in range(len(self.headings))]
        lines = [["setting"] * titled + self.headings, [":--"] * titled + rules]
        lines += [[title] * titled + row for title, rows in self.sections.items() for row in rows]
        return "".join(f"| {' | '.join(map(as_markdown, line))} |\n" for line in lines)

    def latex(self) -> str:
        def line(cells: list[str]) -> str:
            return " & ".join(map(as_latex, cells)) + r" \\"

        count = len(self.headings)
        columns = "".join("l" if self._is_left(index) else "r" for index in range(count))
        names, _, units = zip(*(each.partition("\n") for each in self.headings), strict=True)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line([*names]), line([*units])]
        for title, rows in self.sections.items():
            lines.append(r"\midrule")
            if title:
                lines.append(rf"\multicolumn{{{count}}}{{l}}{{\emph{{{as_latex(title)}}}}} \\")
            lines += map(line, rows)
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
