"""A table whose cells are already text, written for the terminal, Markdown or LaTeX."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from rich import box
from rich.table import Table
from rich.text import Text

_GREEK = {
    letter: f"$\\{name.title() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {digit: f"$_{{{value}}}$" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | _GREEK
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "†": r"\dag{}",
        "\n": " ",
        "\N{NO-BREAK SPACE}": "~",
    }
)
_NARROWEST_NOTE = 40  # characters


@dataclass
class TextTable:
    """headings: for each column, a text for each line of the head. Neighbours that open alike share a heading.

    bold: the places (row, column) of the best values. italic: the rows whose figures are not ours.
    sections: titles, each by the row that it stands above.
    """

    headings: list[tuple[str, ...]]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    italic: set[int] = field(default_factory=set)
    sections: dict[int, str] = field(default_factory=dict)

    @property
    def flat_headings(self) -> list[str]:
        """For a format whose head has one line."""
        return [", ".join(filter(None, heading)) for heading in self.headings]

    @property
    def is_text(self) -> list[bool]:
        """For each column, whether it holds anything but numbers."""
        return [
            not all(re.fullmatch(r"[-+\d.,/e ±]*|exact", row[column]) for row in self.rows)
            for column in range(len(self.headings))
        ]


def rich_table(table: TextTable) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    shown.caption = " ".join(table.notes) or None
    for heading, is_text in zip(table.flat_headings, table.is_text, strict=True):
        shown.add_column(Text(heading), justify="left" if is_text else "right", no_wrap=True)
    for row in table.rows:
        shown.add_row(*map(Text, row))
    return shown


def markdown(table: TextTable) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", html.escape(text, quote=False)).replace("\n", " ")

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |\n"

    text = line(map(escaped, table.flat_headings))
    text += "|" + "|".join("---" if is_text else "--:" for is_text in table.is_text) + "|\n"
    for at, row in enumerate(table.rows):
        if at in table.sections:
            text += line([f"**{escaped(table.sections[at])}**", *[""] * (len(row) - 1)])
        text += line(_emphasised(table, at, map(escaped, row), bold="**%s**", italic="*%s*"))
    return text + (f"\n{' '.join(map(escaped, table.notes))}\n" if table.notes else "")


def latex(table: TextTable) -> str:
    """A `tabular` for the booktabs package."""
    count = len(table.headings)
    lines = [r"\toprule", *_latex_head(table.headings)]
    for at, row in enumerate(table.rows):
        if at == 0 or at in table.sections:
            lines.append(r"\midrule")
        if at in table.sections:
            lines.append(rf"\multicolumn{{{count}}}{{c}}{{{_latex_text(table.sections[at])}}} \\ \midrule")
        cells = _emphasised(table, at, map(_latex_text, row), bold=r"\textbf{\boldmath %s}", italic=r"\textit{%s}")
        lines.append(" & ".join(cells) + r" \\")
    lines.append(r"\bottomrule\addlinespace[2pt]" if table.notes else r"\bottomrule")
    # A cell of a tabular does not wrap, so a long note would widen the table.
    notes = " ".join(table.notes).replace("† ", "†\N{NO-BREAK SPACE}")
    heads = [heading[-1] for heading in table.headings]
    width = sum(max(map(len, column)) + 3 for column in zip(heads, *table.rows, strict=True))
    for part in textwrap.wrap(notes, max(width, _NARROWEST_NOTE), break_on_hyphens=False):
        lines.append(rf"\multicolumn{{{count}}}{{@{{}}l@{{}}}}{{\footnotesize {_latex_text(part)}}} \\")
    layout = "".join("l" if is_text else "r" for is_text in table.is_text)
    return "\n".join([rf"\begin{{tabular}}{{{layout}}}", *lines, r"\end{tabular}", ""])


def _emphasised(table: TextTable, row: int, cells: Iterable[str], bold: str, italic: str) -> Iterator[str]:
    for column, cell in enumerate(cells):
        if (row, column) in table.bold:
            yield bold % cell
        elif row in table.italic and cell:
            yield italic % cell
        else:
            yield cell


def _latex_head(headings: list[tuple[str, ...]]) -> Iterator[str]:
    depth = max(map(len, headings), default=1)
    headings = [("",) * (depth - len(heading)) + heading for heading in headings]
    for level in range(depth - 1):
        cells, rules, first = [], [], 1
        for opening, alike in groupby(heading[: level + 1] for heading in headings):
            span = len(list(alike))
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex_text(opening[-1])}}}")
            if opening[-1]:
                rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
            first += span
        yield " & ".join(cells) + r" \\ " + "".join(rules)
    yield " & ".join(_latex_text(heading[-1]) for heading in headings) + r" \\"


def _latex_text(text: str) -> str:
    with_minus = re.sub(r"(?<!\S)-(?=\d)", "−", text)
    return with_minus.translate(_LATEX).replace("}$$_{", "").replace("$$_{", "_{")  # subscripts join their symbol
