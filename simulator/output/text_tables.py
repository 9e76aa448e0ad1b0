"""Tables for people: in the terminal, Markdown and LaTeX."""

import html
import math
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text

from simulator.analysis.tables import ADDITIONS
from simulator.metrics import columns as metrics
from simulator.metrics.columns import RESULT_COLUMNS, truncation_matters
from simulator.output.selection import column_named, plugin_columns, require, shows_truncation, with_marks
from simulator.scenario.keys import as_text
from simulator.study.storing.store import TRAINING_GAIN

#: Of the other tables' own columns.
_DECIMALS = {"value": 3, "saved_percent": 0, TRAINING_GAIN: 2}
_COUNTS = {"baseline_bits", "parameters", "encoder_flops", "decoder_flops", "epochs"}
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "\n": " ",
}
LOOKS_AHEAD_NOTE = "† looks ahead at later reports."
ADDITIONS_NOTE = "A word after + is an addition to the published method."


def readable(frame: pd.DataFrame, columns: Sequence[str] = ()) -> pd.DataFrame:
    """The table as text, each value with its interval. By default, the main columns of results, or all of another."""
    require(frame, *columns)
    frame = with_marks(frame).assign(**{name: frame[name] for name in ADDITIONS.values() if name in columns})
    if not columns:
        columns = [name for name in frame if not name.endswith("_ci")]
        if "codec" in frame:
            added = [*plugin_columns(frame), TRAINING_GAIN]
            swept = [name for name in columns if name not in (*RESULT_COLUMNS, *added)]
            columns = [*swept, "label", *(column.name for column in _main_columns(frame)), *added]
        columns = [name for name in columns if name in frame and frame[name].notna().any()]
    rows = frame.to_dict("records")
    cells = [{column: _cell(column, row) for column in columns} for row in rows]
    if "nmse_db" in columns and "nmse_full_db" not in columns and shows_truncation(frame):
        for texts, row in zip(cells, rows, strict=True):
            if truncation_matters(row["nmse_db"], row["nmse_full_db"]):
                texts["nmse_db"] += f" (whole band: {row['nmse_full_db']:z.2f})"
    return pd.DataFrame(cells, columns=list(columns))


def _main_columns(results: pd.DataFrame) -> list[metrics.Column]:
    """Without those that would only repeat another."""
    columns = [metrics.RATIO, metrics.BITS, metrics.SNR, metrics.NMSE]
    if shows_truncation(results):
        columns.append(metrics.NMSE_FULL)
    columns += [metrics.RHO, metrics.SGCS]
    if metrics.LAYER_SGCS[1].name in results:
        columns += metrics.LAYER_SGCS
    columns += [metrics.RATE, metrics.THROUGHPUT]
    if _has_several_users(results):
        columns.append(metrics.USER_THROUGHPUT_P5)
    return [*columns, metrics.RANK, metrics.CHANNEL_USES, metrics.RHO_CSINET]


def _has_several_users(results: pd.DataFrame) -> bool:
    total, per_user = metrics.THROUGHPUT.name, metrics.USER_THROUGHPUT.name
    return {total, per_user} <= set(results) and bool((results[total] > 1.5 * results[per_user]).any())


def _cell(column: str, row: dict[Any, Any]) -> str:
    value = row[column]
    interval: Any = row.get(f"{column}_ci")
    if pd.isna(value):
        return ""
    if column == "label" and row.get("causal") is False:
        return f"{value} †"
    if isinstance(value, str | bool):
        return as_text(column, value)
    described = column_named(column)
    if column in _COUNTS or described.decimals == 0:
        return f"{value:,.0f}"
    if value < described.exact_below and "baseline" not in row:
        return "exact"
    decimals = _DECIMALS.get(column, described.decimals)
    if decimals is None and interval is not None:  # of a plugin that is not loaded
        decimals = 3
    if decimals is None:
        return f"{value:.3g}" if column.endswith(("_ms", "_minutes")) else as_text(column, float(f"{value:.9g}"))
    if column == "saved_percent" and pd.notna(interval):
        interval = max(math.ceil(interval), 1)
    return f"{value:z.{decimals}f}" + ("" if pd.isna(interval) else f" ± {interval:.{decimals}f}")


def is_text(frame: pd.DataFrame, column: str) -> bool:
    return not frame[column].str.fullmatch(r"[-\d.,/e ±]*|exact").all()


def footnote(frame: pd.DataFrame, text: pd.DataFrame) -> str:
    """What the marks mean that `text`, the readable form of `frame`, shows."""
    notes = []
    if any(name in text and added in frame and frame[added].notna().any() for name, added in ADDITIONS.items()):
        notes.append(ADDITIONS_NOTE)
    if "label" in text and text["label"].str.endswith("†").any():
        notes.append(LOOKS_AHEAD_NOTE)
    return " ".join(notes)


def to_rich(frame: pd.DataFrame) -> Table:
    text = readable(frame)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    table.caption = footnote(frame, text) or None
    for column in text:
        table.add_column(Text(column), justify="left" if is_text(text, column) else "right", no_wrap=True)
    for row in text.itertuples(index=False):
        table.add_row(*map(Text, row))
    return table


def to_markdown(frame: pd.DataFrame, columns: Sequence[str] = ()) -> str:
    def line(cells: Any) -> str:
        escaped = (re.sub(r"([\\`*_\[\]|$~])", r"\\\1", html.escape(cell, quote=False)) for cell in cells)
        return "| " + " | ".join(cell.replace("\n", " ") for cell in escaped) + " |\n"

    text = readable(frame, columns)
    rule = "|" + "|".join("---" if is_text(text, column) else "--:" for column in text) + "|\n"
    note = footnote(frame, text)
    note = note and f"\n{note}\n"
    return line(text.columns) + rule + "".join(map(line, text.itertuples(index=False))) + note


def to_latex(frame: pd.DataFrame, columns: Sequence[str] = ()) -> str:
    """A `tabular` for the booktabs package."""

    def line(cells: Any) -> str:
        escaped = (cell.translate(str.maketrans(_LATEX)) for cell in cells)
        return " & ".join(re.sub(r"^-(?=\d)", "$-$", cell) for cell in escaped) + " \\\\\n"

    text = readable(frame, columns)
    layout = "".join("l" if is_text(text, column) else "r" for column in text)
    body = line(text.columns) + "\\midrule\n" + "".join(map(line, text.itertuples(index=False))) + "\\bottomrule\n"
    if note := footnote(frame, text):
        body += f"\\multicolumn{{{len(layout)}}}{{l}}{{{note.translate(str.maketrans(_LATEX))}}}\n"
    return f"\\begin{{tabular}}{{{layout}}}\n\\toprule\n{body}\\end{{tabular}}\n"
