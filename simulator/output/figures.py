"""The figures that a study leaves in its folder."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from feedback_plugins.errors import InputError
from simulator.analysis.tables import StudyTables
from simulator.metrics import columns as metrics
from simulator.metrics.by_report import is_plot_of_samples
from simulator.output import plots
from simulator.output.names import in_words
from simulator.output.own_files import is_ours, write_sealed
from simulator.output.paper import plain_legend
from simulator.output.sample_curves import stored_curves
from simulator.output.samples import StoredSamples
from simulator.output.selection import (
    at_middle_snr,
    condition_text,
    conditions,
    plugin_columns,
    select,
    sgcs_column,
    shows_truncation,
)
from simulator.progress import say

SCREEN_DPI = 170
SUFFIXES = ".png", ".pdf", ".svg"
_SHORT = {"nmse_db": "nmse", "snr_db": "snr", "throughput_mbps": "throughput"}
_MOST_PICTURES = 11
_CAPTION_GAP_DB = 1
_PICTURE_RANGE_DB = 40

Drawings = dict[str, Callable[[], Figure]]
#: The stored samples are opened only for a plot that needs them.
type SamplesOnDemand = Callable[[], StoredSamples]


@dataclass(frozen=True)
class CurveFigure:
    """y against x for the rows `where`, at the middle SNR unless that is on an axis or chosen."""

    results: pd.DataFrame
    samples: SamplesOnDemand
    x: str
    y: str
    where: dict[str, Any]
    look: plots.Look = plots.SCREEN

    def whole(self) -> Figure:
        rows = self._rows()
        return self._captioned(plots.Panels(rows, self.x, self.y, self.look).whole(), rows)

    def parts(self) -> Iterator[Figure]:
        """As many figures as its panels need."""
        rows = self._rows()
        return (self._captioned(part, rows) for part in plots.Panels(rows, self.x, self.y, self.look).parts())

    def _rows(self) -> pd.DataFrame:
        if is_plot_of_samples(self.x, self.y):
            return stored_curves(self.samples(), self.x, self.y, self.where)
        rows = select(self.results, self.where)
        return rows if {"snr_db", "link.snr_db"} & {self.x, self.y, *self.where} else at_middle_snr(rows)

    def _captioned(self, figure: Figure, rows: pd.DataFrame) -> Figure:
        """A figure for print is captioned by its author, and its axis says that it is of the kept taps."""
        if self.y == "nmse_db" and not self.look.page and shows_truncation(rows):
            gap_db = (rows["nmse_full_db"] - rows["nmse_db"])[~rows["reference"].astype(bool)].max()
            if gap_db >= _CAPTION_GAP_DB:
                caption = f"Cut taps are left out. On all subcarriers the NMSE is up to {gap_db:.0f} dB worse."
                figure.supxlabel(caption, fontsize=8.5, x=0.01, horizontalalignment="left")
        return figure


def curve_figures(
    results: pd.DataFrame,
    samples: SamplesOnDemand,
    chosen: list[dict[str, Any]],
    where: dict[str, Any] | None = None,
    look: plots.Look = plots.SCREEN,
) -> dict[str, CurveFigure]:
    """By file name, the `chosen` plots (x, y, where), or else the standard ones that have data, for `where`."""
    if results.empty:
        return {}
    if not chosen:
        chosen = [{"x": x, "y": y, "where": where or {}} for x, y in _standard_axes(results)]
    figures: dict[str, CurveFigure] = {}
    for plot in chosen:
        stem = name = re.sub(r"\W", "_", "_vs_".join(_SHORT.get(plot[axis], plot[axis]) for axis in "yx"))
        while name in figures:
            name = f"{stem}_{sum(other.startswith(stem) for other in figures) + 1}"
        figures[name] = CurveFigure(results, samples, plot["x"], plot["y"], plot["where"], look)
    return figures


def _standard_axes(results: pd.DataFrame) -> list[tuple[str, str]]:
    """The columns x and y of each standard figure for which some codec has a point."""
    nmses = [metrics.NMSE, metrics.NMSE_FULL] if shows_truncation(results) else [metrics.NMSE]
    against = {
        metrics.RATIO.name: [metrics.RATE, *nmses, metrics.RHO],
        metrics.BITS.name: [metrics.RATE, metrics.THROUGHPUT, *nmses, sgcs_column(results)],
        metrics.CHANNEL_USES.name: [metrics.RATE],
        metrics.SNR.name: [metrics.RATE],
    }
    against |= {key: [metrics.RATE] for key in conditions(results)[:-1] if results[key].dtype.kind in "fiu"}
    codecs = results if results["reference"].all() else results[~results["reference"].astype(bool)]
    pairs = [(x, column.name) for x, columns in against.items() for column in columns]
    pairs += [(metrics.BITS.name, name) for name in plugin_columns(results)]
    return [(x, y) for x, y in pairs if {x, y} <= set(codecs) and codecs[[x, y]].notna().all(axis=1).any()]


def study_figures(tables: StudyTables, chosen: list[dict[str, Any]], samples: SamplesOnDemand) -> Drawings:
    curves = curve_figures(tables.frames["results"], samples, chosen)
    drawings: Drawings = {name: figure.whole for name, figure in curves.items()}
    if tables.original is not None and tables.pictures and not chosen:
        drawings["angular_delay"] = partial(angular_delay_figure, tables.original, tables.pictures)
    if "training" in tables.frames:
        drawings["training"] = partial(training_figure, tables.frames["training"])
    return drawings


def save_figures(folder: Path, drawings: Drawings) -> None:
    for name, draw in drawings.items():
        paths = folder / f"{name}.png", folder / f"{name}.pdf"
        try:
            save_figure(draw(), *paths)
        except InputError as error:
            say(f"{name} is not drawn: {error}")
            for earlier in filter(is_ours, paths):
                earlier.unlink()


def save_figure(figure: Figure, *paths: str | Path, dpi: int = SCREEN_DPI) -> None:
    """As .png, .pdf or .svg, with embedded TrueType fonts, which journals accept where they refuse Type 3.

    There is no date in it, so that the same results give the same file.
    """
    for path in map(Path, paths):
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path} should be a .png, .pdf or .svg file")
        kind, picture = path.suffix.lower()[1:], io.BytesIO()
        metadata = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            figure.savefig(picture, format=kind, dpi=dpi, metadata=metadata)
        write_sealed(path, picture.getvalue())
        figure.set_layout_engine("none")  # it is laid out now


def angular_delay_figure(original: np.ndarray, recovered: dict[str, np.ndarray]) -> Figure:
    """Magnitudes of G [tx, tap]: the original, and what each codec recovered (an even choice of them, if many)."""
    shown = plots.evenly(list(recovered), _MOST_PICTURES)
    panels = [("Original", original), *((label, recovered[label]) for label in shown)]
    columns = min(len(panels), 4)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(2.3 * columns + 1, 2.5 * rows), layout="constrained")
    peak = np.abs(original).max() + 1e-30
    for index, (label, matrix) in enumerate(panels):
        ax = figure.add_subplot(rows, columns, index + 1)
        level_db = 20 * np.log10(np.abs(matrix) / peak + 1e-6)
        image = ax.imshow(
            level_db, vmin=-_PICTURE_RANGE_DB, vmax=0, origin="lower", aspect="auto", interpolation="nearest"
        )
        ax.set_title(textwrap.fill(label, 28), fontsize=8.5, parse_math=False)
        ax.tick_params(labelsize=8)
        ax.locator_params(integer=True, nbins=4)
        if index + columns >= len(panels):
            ax.set_xlabel("Kept tap")
        if index % columns == 0:
            ax.set_ylabel("Angle bin")
    figure.colorbar(image, ax=figure.axes, label="Magnitude (dB below the peak)", aspect=15 * rows)
    return figure


@matplotlib.rc_context(plots.SCREEN_STYLE)
def training_figure(training: pd.DataFrame) -> Figure:
    """The loss of each trained codec against the epoch."""
    swept = list(training.columns[: training.columns.get_loc("label")])
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    axes, handles = figure.subplots(1, 2, sharey=True), {}
    drawn: set[tuple] = set()
    histories = list(in_words(training, {}).groupby(["label", *swept], sort=False, dropna=False))
    for (label, *values), rows in plots.evenly(histories, plots.MOST_CURVES):
        history = label, *rows["validation_nmse_db"]
        if history not in drawn:  # points of a sweep often share their weights
            name = ", ".join([label, *map(condition_text, swept, values, strict=True)]) if label in handles else label
            style = plots.line_style(len(drawn)) | {"markevery": max(len(rows) // 8, 1)}
            for ax, column in zip(axes, ("train_nmse_db", "validation_nmse_db"), strict=True):
                handles[name] = ax.plot(rows["epoch"], rows[column], **style)[0]
            drawn.add(history)
    for ax, title in zip(axes, ("Training", "Validation"), strict=True):
        ax.set(title=title, xlabel="Epoch")
        ax.locator_params("x", integer=True)
        plots.tidy(ax)
    axes[0].set_ylabel("NMSE (dB)")
    figure.set_figheight(max(3.6, 0.205 * len(handles) + 0.3))
    plain_legend(figure, handles, loc="outside right upper")
    return figure
