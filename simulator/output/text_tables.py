"""Any DataFrame as a table for people: headings, rounded values with their intervals, and the codecs' marks."""

import math
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from rich.table import Table

from simulator.analysis.comparisons import GAIN_SUFFIX
from simulator.analysis.published import is_published
from simulator.analysis.tables import MARK_COLUMNS
from simulator.metrics import columns as metrics
from simulator.metrics.by_report import AXES, DROP, REPORT, USER
from simulator.metrics.columns import RESULT_COLUMNS, truncation_matters
from simulator.output import table_formats
from simulator.output.csv_files import csv_text
from simulator.output.selection import (
    LOOKS_AHEAD,
    column_named,
    conditions,
    plugin_columns,
    require,
    shows_truncation,
    with_marks,
)
from simulator.output.table_formats import TextTable
from simulator.scenario.keys import as_text
from simulator.study.storing.store import TRAINING_GAIN

#: The headings and decimals of the columns that are no metrics.
_OTHERS: dict[str, tuple[str, int | None]] = {
    "run": ("Run", None),
    "codec": ("Codec", None),
    "label": ("Codec", None),
    "series": ("Codec", None),
    "baseline": ("Baseline", None),
    "at": ("At", None),
    "metric": ("Metric", None),
    "value": ("Value", 3),
    "drops": ("Drops", 0),
    "baseline_bits": ("Baseline's bits", 0),
    "saved_percent": ("Bits saved (%)", 0),
    "gain_percent": ("Gain (%)", 1),
    "gain_at_bits": ("Gain at bits", 0),
    "encode_ms": ("Encoding (ms)", None),
    "decode_ms": ("Decoding (ms)", None),
    "parameters": ("Parameters", 0),
    "encoder_flops": ("Encoder FLOPs", 0),
    "decoder_flops": ("Decoder FLOPs", 0),
    "epochs": ("Epochs", 0),
    "train_minutes": ("Training (min)", None),
    TRAINING_GAIN: ("Gain of training (dB)", 2),
}
LOOKS_AHEAD_NOTE = "† looks ahead at later reports."
ADDITIONS_NOTE = "A word after + is an addition to the published method."

type Tabular = pd.DataFrame | pd.Series


def to_markdown(frame: Tabular, columns: Sequence[Hashable] = (), *, decimals: int | None = None) -> str:
    """Any DataFrame as a Markdown table.

    columns: by default the main ones of a study's results, and all those of any other frame.
    decimals: for the columns that csilink does not know by name, such as those of a pivoted frame.
    """
    return table_formats.markdown(text_table(frame, columns, decimals))


def to_latex(frame: Tabular, columns: Sequence[Hashable] = (), *, decimals: int | None = None) -> str:
    """Any DataFrame as a `tabular` for the booktabs package. The arguments are those of `to_markdown`."""
    return table_formats.latex(text_table(frame, columns, decimals))


def to_csv(frame: Tabular, columns: Sequence[Hashable] = ()) -> str:
    """Any DataFrame as CSV for a spreadsheet: one line of headings, and numbers that are not rounded."""
    long, names, wide = _parts(frame, columns)
    names = names or list(long)
    headings = [*_long_headings(long, names), *_wide_headings(wide)]
    cells = pd.concat([long[names], wide], axis=1, ignore_index=True)
    return csv_text(cells.set_axis(TextTable(headings, []).flat_headings, axis=1))


def to_rich(frame: pd.DataFrame) -> Table:
    """For the terminal, under the names that `--columns` and `--where` take."""
    table = text_table(frame)
    table.headings = [(name,) for name in _default_columns(with_marks(frame))]
    return table_formats.rich_table(table)


def text_table(frame: Tabular, columns: Sequence[Hashable] = (), decimals: int | None = None) -> TextTable:
    long, names, wide = _parts(frame, columns)
    names = names or _default_columns(long)
    cells = [_long_cells(long, name, names, decimals) for name in names]
    headings = _long_headings(long, names)
    keys = [key if isinstance(key, tuple) else (key,) for key in wide.columns]
    intervals = [_interval_place(key, keys) for key in keys]
    for at, (key, interval, texts) in enumerate(zip(keys, intervals, _wide_headings(wide), strict=True)):
        if at not in intervals:
            name = next((part for part in key if _decimals(part) is not None), "")
            spread = None if interval is None else wide.iloc[:, interval]
            cells.append(value_texts(name, wide.iloc[:, at], spread, decimals))
            headings.append(texts)
    table = TextTable(headings, [list(row) for row in zip(*cells, strict=True)])
    table.notes = mark_notes([*table.flat_headings, *(cell for column in cells for cell in set(column))])
    return table


def heading(name: Hashable) -> str:
    """`nmse_db` is headed NMSE (dB). A name that csilink does not know stands as it is."""
    if not isinstance(name, str):
        return as_text("", name)
    if name in _OTHERS:
        return _OTHERS[name][0]
    stem = name.removesuffix("_ci")
    if stem != name and heading(stem) != stem:
        return f"{heading(stem)} ±"
    stem = name.removesuffix(GAIN_SUFFIX)
    if stem != name and stem in metrics.COLUMNS:
        return f"{metrics.COLUMNS[stem].title} gain (%)"
    return column_named(name).heading


def mark_notes(texts: Sequence[str]) -> list[str]:
    """What the marks mean that these texts show."""
    notes = []
    if any(re.search(r" \+[a-z]", text) for text in texts):
        notes.append(ADDITIONS_NOTE)
    if any(LOOKS_AHEAD in text for text in texts):
        notes.append(LOOKS_AHEAD_NOTE)
    return notes


def value_texts(
    name: str, values: pd.Series, intervals: pd.Series | None = None, decimals: int | None = None, exact: bool = True
) -> list[str]:
    """The cells of the column `name`. `decimals` count only if it has none of its own.

    exact: whether a value below the column's `exact_below` is called so. A difference is not.
    """
    own = _decimals(name)
    stands_as_it_is = name in (*metrics.COLUMNS, *AXES, *conditions(pd.DataFrame(columns=[name])))
    if own is not None:
        decimals = own
    elif stands_as_it_is or name in _OTHERS or values.dtype.kind in "iu":
        decimals = None
    elif decimals is None and values.dtype.kind == "f":
        decimals = _fitting_decimals(values) if intervals is None else 3
    least = column_named(name).exact_below if exact else -math.inf

    def text(value: Any, interval: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if isinstance(value, bool) or not isinstance(value, int | float):
            return as_text(name, value)
        if value < least:
            return "exact"
        if decimals is None:
            is_time = name.endswith(("_ms", "_minutes"))
            return f"{value:.3g}" if is_time and value < 1000 else as_text(name, value)
        if own == 0 and name != "saved_percent":
            return f"{value:,.0f}"
        if name == "saved_percent" and pd.notna(interval):
            interval = max(math.ceil(interval), 1)
        return f"{value:z.{decimals}f}" + ("" if pd.isna(interval) else f" ± {interval:.{decimals}f}")

    spreads = [None] * len(values) if intervals is None else intervals.tolist()
    return list(map(text, values.tolist(), spreads, strict=True))


def _decimals(name: Hashable) -> int | None:
    if not isinstance(name, str):
        return None
    if name.endswith(GAIN_SUFFIX):
        return 1
    return _OTHERS[name][1] if name in _OTHERS else column_named(name).decimals


def _fitting_decimals(values: pd.Series) -> int | None:
    """As for a correlation up to 1, and as for decibels above. None leaves whole and tiny numbers as they stand."""
    sizes = values.dropna().abs().to_numpy(float)
    sizes = sizes[np.isfinite(sizes)]
    if (sizes == sizes.round()).all():
        return None
    return 2 if sizes.max() > 1 else 2 - math.floor(math.log10(min(sizes.max(), 0.5)))


def _parts(frame: Tabular, columns: Sequence[Hashable]) -> tuple[pd.DataFrame, list[str], pd.DataFrame]:
    """A frame as its columns of plain names, with its index first; those of them that are chosen; and all others.

    The others are those of a pivoted frame, whose keys are values or have several levels.
    """
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("" if frame.name is None else frame.name)
    index, keys = frame.index, frame.columns
    levels = [at for at, name in enumerate(index.names) if name is None or name not in keys.tolist()]
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":  # it only counts the rows
        levels = []
    # An unnamed level is headed by blanks, as many as keep it apart from the others.
    long = pd.DataFrame(
        {" " * at if index.names[at] is None else str(index.names[at]): index.get_level_values(at) for at in levels},
        index=range(len(frame)),
    )
    frame, in_index = frame.reset_index(drop=True), list(long)
    if keys.name is None and keys.is_unique and all(isinstance(key, str) for key in keys):
        long, wide = pd.concat([long, frame], axis=1), frame.iloc[:, :0]
        require(long, *columns)
        names = [str(name) for name in dict.fromkeys([*in_index, *columns])] if columns else []
    else:
        require(frame, *columns)
        wide, names = frame[list(columns)] if columns else frame, []
    marked = with_marks(long, shown=names or list(long))
    names = [name for name in names if name in marked or name in columns]
    return marked.assign(**{name: long[name] for name in names if name not in marked}), names, wide


def _default_columns(frame: pd.DataFrame) -> list[str]:
    """The main ones of results or samples, and all those of another frame. Intervals go with their values."""
    names = [name for name in frame if not (name.endswith("_ci") and name.removesuffix("_ci") in frame)]
    if not {"codec", "label", "series"} <= set(frame):
        marks = MARK_COLUMNS if {"codec", "label", "series"} & set(frame) else []
        return [name for name in names if name not in marks]
    others = [name for name in names if name not in RESULT_COLUMNS]
    swept = [name for name in others if name in ("run", *conditions(frame))]
    main = [column.name for column in _main_columns(frame)]
    rest = [name for name in others if name not in MARK_COLUMNS and not is_published(name)]
    names = list(dict.fromkeys([*swept, "label", DROP, USER, REPORT, *main, *rest]))
    return [name for name in names if name in frame and frame[name].notna().any()]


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


def _long_cells(frame: pd.DataFrame, name: str, shown: list[str], decimals: int | None) -> list[str]:
    cells = value_texts(name, frame[name], frame.get(f"{name}_ci"), decimals, exact="baseline" not in frame)
    if name == metrics.NMSE.name and metrics.NMSE_FULL.name not in shown and shows_truncation(frame):
        for at, (kept, full) in enumerate(zip(frame[name], frame[metrics.NMSE_FULL.name], strict=True)):
            if truncation_matters(kept, full):
                cells[at] += f" (whole band: {full:z.2f})"
    return cells


def _long_headings(frame: pd.DataFrame, names: list[str]) -> list[tuple[str, ...]]:
    """Columns that would be headed alike, as `label` beside `series`, keep their own names."""
    texts = [heading(name).strip() for name in names]
    if {"label", "baseline"} <= set(frame):  # the paired differences
        measured = [name for name in plugin_columns(frame) if not name.endswith(GAIN_SUFFIX)] + list(metrics.COLUMNS)
        is_difference = [name in measured and name != metrics.SNR.name for name in names]
        texts = [f"Δ {text}" if differs else text for text, differs in zip(texts, is_difference, strict=True)]
    return [(name.strip() if texts.count(text) > 1 else text,) for name, text in zip(names, texts, strict=True)]


def _wide_headings(frame: pd.DataFrame) -> list[tuple[str, ...]]:
    """A value that heads a column goes with its level's name, as in `SNR (dB) = 10`, unless it speaks for itself."""

    def text(level: Hashable, value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if level is None:
            return heading(value)
        shown = as_text(str(level), value)
        speaks = level == metrics.RATIO.name or (isinstance(value, str) and (level in _OTHERS or not value))
        return shown if speaks else f"{heading(level)} = {shown}"

    keys = [key if isinstance(key, tuple) else (key,) for key in frame.columns]
    if frame.columns.nlevels == 1:  # its keys may still be tuples
        return [tuple(text(frame.columns.name, part) for part in key) for key in keys]
    return [tuple(map(text, frame.columns.names, key, strict=True)) for key in keys]


def _interval_place(key: tuple[Any, ...], keys: list[tuple[Any, ...]]) -> int | None:
    """Where among the `keys` of a pivoted frame the interval of the column `key` is."""
    for level, part in enumerate(key):
        if isinstance(part, str) and (interval := (*key[:level], f"{part}_ci", *key[level + 1 :])) in keys:
            return keys.index(interval)
    return None
