"""Plots of a results table. Each takes a DataFrame, and an axes or makes a figure."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import batched
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from feedback_plugins.errors import InputError
from simulator.metrics.by_report import CDF, DROP, REPORT, SUMMED_OVER_USERS, is_plot_of_samples
from simulator.output.names import condition_in_words, in_words, key_in_words, known_names, require_names, with_names
from simulator.output.paper import Page, legend_inside, plain_legend, printed_style
from simulator.output.sample_curves import sample_curves
from simulator.output.selection import LOOKS_AHEAD, column_named, condition_text, conditions, require

MOST_PANELS = 16
MOST_CURVES = 40
_MOST_MARKERS, _CDF_MARKERS = 32, 7
SCREEN_STYLE: dict[Any, Any] = {
    "lines.markersize": 5.5,
    "lines.linewidth": 1.3,
    "errorbar.capsize": 2,
    "legend.fontsize": 8.5,
    "axes.titlesize": 9,
}

# Every curve differs in marker and most in dashes too, so that colour is never needed.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#7b3294", "#b8860b", "#cc3377", "#3a3a3a", "#33a0c8"]
_MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*", "<", "h", ">"]
_DASHES = ["-", (0, (5, 2)), (0, (5, 1.5, 1, 1.5))]
_REFERENCE_DASHES = ["-", (0, (6, 3)), (0, (1, 2)), (0, (6, 2, 1, 2))]

Styles = dict[str, dict[str, Any]]


def plot(results: pd.DataFrame, x: str = "bits", y: str = "rate", ax: Axes | None = None, legend: bool = True) -> Axes:
    """Any column against any other, with 95% intervals: a curve for each codec, run and condition in `results`.

    From the rows of `read_samples`, `y="cdf"` draws the distribution of x, and `x="report"` draws y over the reports.
    """
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    results = _to_draw(results, x, y)
    curves, title = _thinned(_curves(results, x, y, conditions(results)))
    with matplotlib.rc_context(SCREEN_STYLE):
        handles = _draw(ax, curves, x, y, _styles(curves))
        if legend:
            plain_legend(ax, handles, title=title, loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0)
    return ax


def figure(
    results: pd.DataFrame,
    x: str = "bits",
    y: str = "rate",
    *,
    width: str | float | None = None,
    height: float | None = None,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """Like `plot`, but with a panel for each combination of swept values and SNR, and one legend.

    width: `column` or `double` for IEEE's page, or inches. The figure then has that printed size, a journal's type,
    the papers' names for the codecs, and its legend inside. height: in inches. names: see `with_names`.
    """
    require_names(results, names or {})
    return Panels(results, x, y, Look.of(width, height, names)).whole()


@dataclass(frozen=True)
class Look:
    """page: None for a figure to be read on a screen. names: the user's own for the codecs."""

    page: Page | None = None
    names: Mapping[str, str] | None = None

    @classmethod
    def of(cls, width: str | float | None, height: float | None, names: Mapping[str, str] | None) -> Look:
        if width is None and height is not None:
            raise InputError("a height needs a width too")
        return cls(None if width is None else Page.of(width, height), names)

    def style(self) -> AbstractContextManager[None]:
        return printed_style() if self.page else matplotlib.rc_context(SCREEN_STYLE)


SCREEN = Look()


class Panels:
    """The curves of `results`, in a panel for each combination of the conditions that are on no axis."""

    def __init__(self, results: pd.DataFrame, x: str, y: str, look: Look = SCREEN) -> None:
        self.x, self.y, self.look = x, y, look
        results = _to_draw(results, x, y)
        if look.page or look.names:
            known = known_names(results)  # a figure may leave out a codec that the user has named
            results = with_names(results, {old: new for old, new in (look.names or {}).items() if old in known})
        curves = _curves(results, x, y, [], look)
        on_axis = x.replace("link.snr_db", "snr_db")
        self.own = [name for name in conditions(results) if name != on_axis and not curves[name].isna().any()]
        self.varying = [name for name in self.own if curves[name].nunique() > 1]
        in_legend = [name for name in conditions(results) if name not in self.own]
        self.curves, self.title = _thinned(_curves(results, x, y, in_legend, look))
        self.panels = list(self.curves.groupby(self.varying, sort=False)) if self.varying else [((), self.curves)]
        self.styles = _styles(self.curves)
        self.most_panels = look.page.most_panels() if look.page else MOST_PANELS

    def whole(self) -> Figure:
        if len(self.panels) > self.most_panels:
            raise InputError(
                f"{len(self.panels)} panels are too many for one figure. Choose values of {', '.join(self.varying)}, "
                "or see them all in parts with csilink plot or csilink report"
            )
        return next(self.parts())

    def parts(self) -> Iterator[Figure]:
        """Figures of a bounded number of panels, in all of which a codec looks the same."""
        columns = min(self._columns(), self.most_panels)
        for panels in batched(self.panels, self.most_panels // columns * columns, strict=False):
            with self.look.style():
                canvas = self._figure(panels, min(columns, len(panels)))
            yield canvas

    def _columns(self) -> int:
        count = len(self.panels)
        if self.look.page:
            return self.look.page.columns(count)
        if count < 4:
            return count
        if len(self.varying) > 1:
            across = min(self.curves[self.varying[-1]].nunique(), 4)
            return across if count <= MOST_PANELS // across * across else 4
        return 2 if count == 4 else 3 if count < 10 else 4

    def _figure(self, panels: Sequence[tuple[Any, pd.DataFrame]], columns: int) -> Figure:
        rows, page = math.ceil(len(panels) / columns), self.look.page
        canvas = Figure(figsize=page.size(rows) if page else self._screen_size(rows, columns), layout="constrained")
        drawn: dict[str, Artist] = {}
        shared = self.curves[self.y].dtype.kind in "fiu" and "snr_db" not in self.varying
        for index, (values, curves) in enumerate(panels):
            ax = canvas.add_subplot(rows, columns, index + 1, sharey=canvas.axes[0] if index and shared else None)
            drawn |= _draw(ax, curves, self.x, self.y, self.styles)
            ax.set_title(self._panel_title(values, curves), parse_math=False)
            if page:
                ax.set_xlabel(key_in_words(self.x) if self.x in conditions(curves)[:-1] else ax.get_xlabel())
                ax.set_ylabel("" if index % columns else ax.get_ylabel())
        handles = {name: drawn[name] for name in self.styles if name in drawn}
        if not page:
            plain_legend(canvas, handles, title=self.title, loc="outside right upper")
        elif handles:
            if any(LOOKS_AHEAD in name for name in handles):
                handles[f"{LOOKS_AHEAD.strip()} non-causal"] = Line2D([], [], linestyle="None")
            legend_inside(canvas, handles, self.title, page)
            for ax in canvas.axes:
                _hide_impossible_ticks(ax, self.y)
        return canvas

    def _screen_size(self, rows: int, columns: int) -> tuple[float, float]:
        width, height = (4.8, 3.7) if len(self.panels) == 1 else (3.7, 3.1)
        legend_width = 0.8 + 0.068 * max(map(len, self.styles), default=0)
        legend_height = 0.205 * len(self.styles) + 0.3 + 0.3 * bool(self.title)
        return width * columns + legend_width, max(height * rows, legend_height)

    def _panel_title(self, values: Any, curves: pd.DataFrame) -> str:
        shown = dict(zip(self.varying, values, strict=True))
        measured = self.x if self.y == CDF else self.y
        if "snr_db" in self.own and column_named(measured).follows_snr and len(curves):
            shown["snr_db"] = curves["snr_db"].iloc[0]
        text = condition_in_words if self.look.page else condition_text
        return "\n".join(textwrap.fill(text(name, value), 42) for name, value in shown.items())


def _to_draw(results: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """Samples become curves. Rows that are curves already stay."""
    is_curves = DROP not in results and {x, y} <= set(results)
    return sample_curves(results, x, y) if is_plot_of_samples(x, y) and not is_curves else results


def _hide_impossible_ticks(ax: Axes, y: str) -> None:
    """Where the axis runs on for the legend, past all that a share or a correlation can be."""
    if column_named(y).is_share:
        limits = ax.get_ylim()
        ax.set_yticks([tick for tick in ax.get_yticks() if -1e-9 <= tick <= 1 + 1e-9])
        ax.set_ylim(limits)


def evenly[Item](items: list[Item], most: int) -> list[Item]:
    """All the items, or `most` of them from the first to the last."""
    return [items[at] for at in np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]


def line_style(index: int) -> dict[str, Any]:
    colour = _COLOURS[index % len(_COLOURS)]
    style = {"color": colour, "marker": _MARKERS[index % len(_MARKERS)], "linestyle": _DASHES[index % len(_DASHES)]}
    return style | {"markerfacecolor": "white" if index % 2 else colour}


def tidy(ax: Axes) -> None:
    ax.grid(color="0.9", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def _curves(results: pd.DataFrame, x: str, y: str, told_apart_by: Sequence[str], look: Look = SCREEN) -> pd.DataFrame:
    """The rows to draw, with each one's curve named in the column `curve` and numbered in `style`."""
    require(results, x, y)
    rows = in_words(results, {}).astype({"reference": bool}).reset_index(drop=True)
    across, up = column_named(x), column_named(y)
    if not (across.follows_snr or up.follows_snr) and "rank" not in rows and len(rows):
        others = [name for name in ("run", "label", *conditions(results)[:-1]) if name in rows]
        firsts = rows.groupby(others, dropna=False)["snr_db"].transform("first")
        rows = rows[rows["snr_db"] == firsts].assign(snr_db=np.nan)
    along_size = x not in [*conditions(results), "link.snr_db"] and not is_plot_of_samples(x, y)
    names = rows["series" if along_size else "label"]
    if not look.page:  # which has a line for † in its legend
        names = names.str.replace(LOOKS_AHEAD, " (non-causal)")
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
    if y == CDF:  # a reference's size would dwarf the others'
        rows = rows[(rows[x] >= across.exact_below) & ~(rows["reference"] & across.is_size)]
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
        style, rows = styles[name], rows if x in names else rows.sort_values(x, kind="stable")
        xs, ys = (rows[axis].astype(str).map(names[axis].index) if axis in names else rows[axis] for axis in (x, y))
        style = style | {"markevery": math.ceil(len(rows) / _MOST_MARKERS)}
        spread = rows[f"{y}_ci"].fillna(0) if f"{y}_ci" in rows else 0 * ys
        if y == CDF:
            step = math.ceil(len(rows) / _CDF_MARKERS)
            style.update(drawstyle="steps-post", markevery=(step // 2, step))
            handles[name] = ax.plot(xs, ys, **style)[0]
        elif rows["reference"].all() and column_named(x).is_size:
            handles[name] = ax.axhline(ys.iloc[0], **style)
            ax.axhspan(ys.iloc[0] - spread.iloc[0], ys.iloc[0] + spread.iloc[0], color="0.5", alpha=0.15, linewidth=0)
        else:
            handles[name] = ax.plot(xs, ys, **style)[0]
            bars = {"ecolor": style["color"], "elinewidth": 0.7, "capthick": 0.7}
            ax.errorbar(xs, ys, spread, fmt="none", errorevery=style["markevery"], **bars)
    drawn = curves[~curves["reference"]] if column_named(x).is_size else curves
    for axis, column, set_scale in ((ax.xaxis, x, ax.set_xscale), (ax.yaxis, y, ax.set_yscale)):
        label = column_named(column).axis_label
        if y == CDF and column in SUMMED_OVER_USERS:
            label = f"User {label[0].lower()}{label[1:]}"
        axis.set_label_text(label, parse_math=False)
        if column == REPORT:
            axis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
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
