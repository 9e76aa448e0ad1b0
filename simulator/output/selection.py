"""Choosing rows and columns of a results table."""

from collections.abc import Collection, Hashable
from typing import Any

import pandas as pd

from feedback_plugins.errors import InputError, suggest
from simulator.analysis.findings import chooses_rank
from simulator.analysis.tables import ADDITIONS, CAUSAL
from simulator.metrics.by_report import AXES
from simulator.metrics.columns import COLUMNS, LAYER_SGCS, RESULT_COLUMNS, SGCS, Column, truncation_matters
from simulator.metrics.plugin import METRICS, metric_column
from simulator.scenario.keys import as_text
from simulator.scenario.schema import Scenario

#: After the name of a codec that is not causal.
LOOKS_AHEAD = " †"


def require(frame: pd.DataFrame, *columns: Hashable) -> None:
    for column in columns:
        if column not in frame:
            raise InputError(f"no column '{column}'. {suggest(column, map(str, frame.columns))}")


def column_named(name: str) -> Column:
    """Any other column, such as a swept key's, is shown under its name and as it stands."""
    if name in METRICS.names():
        return metric_column(name)
    return COLUMNS.get(name) or AXES.get(name) or Column(name, name, decimals=None)


def plugin_columns(results: pd.DataFrame) -> list[str]:
    """Those of users' metrics, which are known by their intervals even where the plugins are not loaded."""
    return [name for name in results if name not in RESULT_COLUMNS and f"{name}_ci" in results]


def sgcs_column(results: pd.DataFrame) -> Column:
    """The SGCS that compares these rows: where UEs choose their rank, that of the first layer."""
    return LAYER_SGCS[0] if chooses_rank(results).any() else SGCS


def conditions(results: pd.DataFrame) -> list[str]:
    """The columns that say under what conditions a row ran: the swept keys and the SNR."""
    sections = Scenario.model_fields.keys() - {*RESULT_COLUMNS, "baseline"}
    return [*(name for name in results if ("." in name or name in sections) and name != "link.snr_db"), "snr_db"]


def select(results: pd.DataFrame, where: dict[str, Any]) -> pd.DataFrame:
    """The rows whose columns have these values. A list allows each of its values."""
    for column, wanted in where.items():
        require(results, column)
        texts = {as_text(column, value) for value in (wanted if isinstance(wanted, list) else [wanted])}
        cells = results[column].map(lambda cell, column=column: as_text(column, cell))
        if not cells.isin(texts).any():
            raise InputError(f"no row has {column} = {wanted}. {suggest(wanted, cells.unique())}")
        results = results[cells.isin(texts)]
    return results


def with_marks(frame: pd.DataFrame, shown: Collection[str] = ("label",)) -> pd.DataFrame:
    """`frame` for people to read: a codec's name is followed by its additions, and by † if it looks ahead.

    If neither its label nor its series is among the columns that will be `shown`, its id bears the marks.
    """
    named = {name: name for name in ADDITIONS if name in frame}
    if "codec" in frame and not {"label", "series"} & set(shown):
        named["codec"] = "label"
    marked = {}
    for name, kind in named.items():
        texts = frame[name].astype(str).str.removesuffix(LOOKS_AHEAD if CAUSAL[kind] in frame else "")
        if ADDITIONS[kind] in frame:
            texts += (" " + frame[ADDITIONS[kind]].astype(str)).fillna("")
        if CAUSAL[kind] in frame:
            texts = texts.where(frame[CAUSAL[kind]].ne(False), texts + LOOKS_AHEAD)
        marked[name] = texts
    return frame.assign(**marked).drop(columns=[ADDITIONS[kind] for kind in named.values()], errors="ignore")


def columns_with_marks(frame: pd.DataFrame, columns: list[str], looks_ahead: bool = False) -> pd.DataFrame:
    """These columns, or all. Those that hold the marks of the codecs named in them follow, if there are any marks.

    looks_ahead: whether some codec does in other rows of the same table.
    """
    require(frame, *columns)
    marks = []
    for name in (name for name in columns if name in ("codec", *ADDITIONS)):
        added, causal = ADDITIONS.get(name, ADDITIONS["label"]), CAUSAL.get(name, CAUSAL["label"])
        if added in frame:
            marks.append(added)
        if causal in frame and (looks_ahead or frame[causal].eq(False).any()):
            marks.append(causal)
    return frame[[*columns, *(name for name in dict.fromkeys(marks) if name not in columns)]] if columns else frame


def condition_text(name: str, value: Any) -> str:
    return f"SNR {as_text(name, value)} dB" if name == "snr_db" else f"{name} = {as_text(name, value)}"


def middle_snr(results: pd.DataFrame) -> float:
    """The SNR that figures and summaries show when only one fits."""
    values = sorted(results["snr_db"].unique())
    return float(values[len(values) // 2])


def at_middle_snr(results: pd.DataFrame) -> pd.DataFrame:
    """The rows at the middle of the SNRs that the runs share, or at each run's own if they share none."""
    runs = [rows for _, rows in results.groupby("run", sort=False)] if "run" in results else [results]
    common = results[results["snr_db"].isin(set.intersection(*(set(rows["snr_db"]) for rows in runs)))]
    return pd.concat([rows[rows["snr_db"] == middle_snr(common if len(common) else rows)] for rows in runs])


def shows_truncation(results: pd.DataFrame) -> bool:
    """Whether any row's NMSE on the kept taps needs that on all subcarriers beside it."""
    has_both = {"nmse_db", "nmse_full_db"} <= set(results) and "baseline" not in results
    return has_both and bool(truncation_matters(results["nmse_db"], results["nmse_full_db"]).any())
