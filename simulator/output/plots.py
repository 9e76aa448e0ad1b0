"""Plots of a results table. Each takes a DataFrame, and an axes or makes a figure."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from feedback_plugins.errors import InputError
from simulator.output.selection import LOOKS_AHEAD, column_named, condition_text, conditions, require, with_marks

MOST_PANELS = 16
MOST_CURVES = 40
_MOST_MARKERS = 32

# Every curve differs in marker and most in dashes too, so that colour is never needed.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#7b3294", "#b8860b", "#cc3377", "#3a3a3a", "#33a0c8"]
_MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*", "<", "h", ">"]
_DASHES = ["-", (0, (5, 2)), (0, (5, 1.5, 1, 1.5))]
_REFERENCE_DASHES = ["-", (0, (6, 3)), (0, (1, 2)), (0, (6, 2, 1, 2))]

Styles = dict[str, dict[str, Any]]


def plot(results: pd.DataFrame, x: str = "bits", y: str = "rate", ax: Axes | None = None, legend: bool = True) -> Axes:
    """Any column against any other, with 95% intervals: a curve for each codec, run and condition in `results`."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    curves, title = _thinned(_curves(results, x, y, conditions(results)))
    handles = _draw(ax, curves, x, y, _styles(curves))
    if legend:
        plain_legend(ax, handles, title=title, loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0)
    return ax


def figure(results: pd.DataFrame, x: str = "bits", y: str = "rate") -> Figure:
    """Like `plot`, but with a panel for each combination of swept values and SNR, and one legend."""
    curves = _curves(results, x, y, [])
    own = [
        name
        for name in conditions(results)
        if name != x.replace("link.snr_db", "snr_db") and not curves[name].isna().any()
    ]
    varying = [name for name in own if curves[name].nunique() > 1]
    curves, title = _thinned(_curves(results, x, y, [name for name in conditions(results) if name not in own]))
    panels = list(curves.groupby(varying, sort=False)) if varying else [((), curves)]
    if len(panels) > MOST_PANELS:
        raise InputError(f"{len(panels)} panels are too many. Choose values of {', '.join(varying)} with --where")
    if len(panels) < 4:
        columns = len(panels)
    elif len(varying) > 1:
        columns = min(curves[varying[-1]].nunique(), 4)
    else:
        columns = 2 if len(panels) == 4 else 3
    rows, styles = math.ceil(len(panels) / columns), _styles(curves)
    width, height = (4.8, 3.7) if len(panels) == 1 else (3.7, 3.1)
    legend_width = 0.8 + 0.068 * max(map(len, styles), default=0)
    size = width * columns + legend_width, max(height * rows, 0.205 * len(styles) + 0.3 + 0.3 * bool(title))
    canvas = Figure(figsize=size, layout="constrained")
    handles: dict[str, Artist] = {}
    shared = curves[y].dtype.kind in "fiu" and "snr_db" not in varying
    for index, (values, rows_of_panel) in enumerate(panels):
        ax = canvas.add_subplot(rows, columns, index + 1, sharey=canvas.axes[0] if index and shared else None)
        handles |= _draw(ax, rows_of_panel, x, y, styles)
        shown = dict(zip(varying, values, strict=True))
        if "snr_db" in own and column_named(y).follows_snr and len(rows_of_panel):
            shown["snr_db"] = rows_of_panel["snr_db"].iloc[0]
        ax.set_title(
            "\n".join(textwrap.fill(condition_text(name, value), 42) for name, value in shown.items()),
            fontsize=9,
            parse_math=False,
        )
    plain_legend(
        canvas, {name: handles[name] for name in styles if name in handles}, title=title, loc="outside right upper"
    )
    return canvas


def plain_legend(owner: Axes | Figure, handles: dict[str, Any], **place: Any) -> None:
    """A legend whose labels stay text: `$` starts no formula, and a leading `_` hides nothing."""
    legend = owner.legend(
        list(handles.values()), ["-"] * len(handles), frameon=False, fontsize=8.5, handlelength=3, **place
    )
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set(text=label, parse_math=False, usetex=False)


def evenly[Item](items: list[Item], most: int) -> list[Item]:
    """All the items, or `most` of them from the first to the last."""
    return [items[at] for at in np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]


def line_style(index: int) -> dict[str, Any]:
    colour = _COLOURS[index % len(_COLOURS)]
    style = {"color": colour, "marker": _MARKERS[index % len(_MARKERS)], "linestyle": _DASHES[index % len(_DASHES)]}
    return style | {"markerfacecolor": "white" if index % 2 else colour, "markersize": 5.5, "linewidth": 1.3}


def tidy(ax: Axes) -> None:
    ax.grid(color="0.9", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def _curves(results: pd.DataFrame, x: str, y: str, told_apart_by: Sequence[str]) -> pd.DataFrame:
    """The rows to draw, with each one's curve named in the column `curve` and numbered in `style`."""
    require(results, x, y)
    rows = with_marks(results).astype({"reference": bool}).reset_index(drop=True)
    across, up = column_named(x), column_named(y)
    if not (across.follows_snr or up.follows_snr) and "rank" not in rows and len(rows):
        others = [name for name in ("run", "label", *conditions(results)[:-1]) if name in rows]
        rows = rows.drop_duplicates(others).assign(snr_db=np.nan)
    along_size = x not in [*conditions(results), "link.snr_db"]
    names = rows["series" if along_size else "label"].str.replace(LOOKS_AHEAD, " (non-causal)")
    for column in told_apart_by:
        if column != x and rows[column].nunique() > 1:
            names += rows[column].map(
                lambda value, column=column: "" if pd.isna(value) else f", {condition_text(column, value)}"
            )
    if "run" in rows and x != "run" and rows["run"].nunique() > 1:
        names = rows["run"].astype(str) + ": " + names
    # Numbered before any is left out, so that a codec looks the same in all figures of a study.
    rows = rows.assign(curve=names, style=names.groupby(rows["reference"]).transform(lambda each: each.factorize()[0]))
    if rows[y].dtype.kind == "f":
        rows = rows[rows[y] >= up.exact_below]
    is_level_line = rows["reference"] & across.is_size
    return rows[rows[y].notna() & (rows[x].notna() | is_level_line)]


def _thinned(curves: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """No more curves than a legend can hold, and if any is left out, a title for the legend that says so."""
    count = curves["curve"].nunique()
    if count <= MOST_CURVES:
        return curves, None
    references = evenly(list(curves["curve"][curves["reference"]].unique()), MOST_CURVES // 4)
    others = evenly(list(curves["curve"][~curves["reference"]].unique()), MOST_CURVES - len(references))
    kept = curves[curves["curve"].isin(references + others)]
    kept = kept.assign(style=kept.groupby("reference")["curve"].transform(lambda names: names.factorize()[0]))
    return kept, f"{len(references + others)} of {count:,} curves"


def _styles(curves: pd.DataFrame) -> Styles:
    """References first."""
    styles: Styles = {}
    firsts = curves.drop_duplicates("curve").sort_values(["reference", "style"], ascending=[False, True])
    for name, index, reference in zip(firsts["curve"], firsts["style"].astype(int), firsts["reference"], strict=True):
        rounds, dashes = divmod(index, len(_REFERENCE_DASHES))
        level = {"color": "0.5" if rounds else "black", "linestyle": _REFERENCE_DASHES[dashes], "linewidth": 1}
        styles[name] = level if reference else line_style(index)
    return styles


def _draw(ax: Axes, curves: pd.DataFrame, x: str, y: str, styles: Styles) -> dict[str, Artist]:
    handles: dict[str, Artist] = {}
    names = {axis: list(curves[axis].astype(str).unique()) for axis in (x, y) if curves[axis].dtype.kind not in "fiu"}
    for name, rows in curves.groupby("curve", sort=False):
        style, rows = styles[name], rows if x in names else rows.sort_values(x)
        xs, ys = (rows[axis].astype(str).map(names[axis].index) if axis in names else rows[axis] for axis in (x, y))
        style = style | {"markevery": math.ceil(len(rows) / _MOST_MARKERS)}
        spread = rows[f"{y}_ci"].fillna(0) if f"{y}_ci" in rows else 0 * ys
        if rows["reference"].all() and column_named(x).is_size:
            handles[name] = ax.axhline(ys.iloc[0], **style)
            ax.axhspan(ys.iloc[0] - spread.iloc[0], ys.iloc[0] + spread.iloc[0], color="0.5", alpha=0.15, linewidth=0)
        else:
            handles[name] = ax.plot(xs, ys, **style)[0]
            bars = {"ecolor": style["color"], "elinewidth": 0.7, "capsize": 2, "capthick": 0.7}
            ax.errorbar(xs, ys, spread, fmt="none", errorevery=style["markevery"], **bars)
    drawn = curves[~curves["reference"]] if column_named(x).is_size else curves
    for axis, column, set_scale in ((ax.xaxis, x, ax.set_xscale), (ax.yaxis, y, ax.set_yscale)):
        axis.set_label_text(column_named(column).axis_label, parse_math=False)
        if column in names:
            axis.set_ticks(range(len(names[column])), names[column], parse_math=False)
            if column == x and sum(map(len, names[x])) > 30:
                ax.tick_params("x", labelrotation=30, labelrotation_mode="xtick")
        elif column_named(column).is_size and len(drawn) and drawn[column].min() > 0:
            set_scale("log", base=2)
            axis.set_major_formatter(ticker.FuncFormatter(_size_text))
            if drawn[column].max() < 4 * drawn[column].min():
                axis.set_ticks(np.unique(np.geomspace(drawn[column].min(), drawn[column].max(), 3)))
    tidy(ax)
    return handles


def _size_text(value: float, place: int) -> str:
    return f"1/{1 / value:.4g}" if 0 < value < 1 else f"{value:.0f}"
