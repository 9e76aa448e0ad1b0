"""Figures at their printed size in a two-column journal, with the legend inside the axes and clear of the curves."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from feedback_plugins.errors import InputError

#: In inches, from the TeX points of IEEEtran's journal and conference pages.
WIDTHS = {"column": 252 / 72.27, "double": 516 / 72.27}
DPI = 600
_INCHES = 1.5, 20
_PANEL_INCHES, _PANEL_HEIGHT, _LONE_HEIGHT = 2.3, 2.1, 2.6
_PAGE_HEIGHT = 8.5
_LETTER_INCHES = 0.052  # of the legend's type, on average
_GAP = 0.03  # between a curve and the legend, as a share of the axes
_MOST_COVERED = 0.45  # of the axes' height, by the legend
_CORNERS = "upper right", "upper left", "lower right", "lower left", "center right", "center left"
_LEGEND: dict[str, Any] = {"frameon": True, "fancybox": False, "framealpha": 1, "edgecolor": "0.8", "borderpad": 0.3}
_LEGEND |= {"labelspacing": 0.2, "handlelength": 2.6, "handletextpad": 0.4, "columnspacing": 0.8, "borderaxespad": 0.4}
#: STIX is a Times that comes with Matplotlib, so a figure is the same on every machine.
_STYLE: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 8,
    "axes.labelsize": 9,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "legend.fontsize": 8,
    "lines.linewidth": 1,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.8,
    "errorbar.capsize": 1.2,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "figure.constrained_layout.w_pad": 0.02,
    "figure.constrained_layout.h_pad": 0.02,
}


@dataclass(frozen=True)
class Page:
    """A figure's size in inches. With no height, it follows the panels and the legend."""

    width: float
    height: float | None = None

    @classmethod
    def of(cls, width: str | float, height: float | None = None) -> Page:
        try:
            page = cls(float(WIDTHS.get(str(width), width)), height)
        except ValueError:
            raise InputError(f"the width should be column, double or a number of inches, not '{width}'") from None
        for name, inches in vars(page).items():
            if inches is not None and not _INCHES[0] <= inches <= _INCHES[1]:
                raise InputError(f"the {name} should be from {_INCHES[0]} to {_INCHES[1]} inches, not {inches:g}")
        return page

    def columns(self, panels: int) -> int:
        """As few as give the fewest rows."""
        most = max(int(self.width / _PANEL_INCHES), 1)
        return math.ceil(panels / math.ceil(panels / most))

    def most_panels(self) -> int:
        """So many fit on a page."""
        return max(int(self.width / _PANEL_INCHES), 1) * int(_PAGE_HEIGHT / _PANEL_HEIGHT)

    def size(self, rows: int) -> tuple[float, float]:
        return self.width, self.height or max(_LONE_HEIGHT, _PANEL_HEIGHT * rows)


@contextmanager
def printed_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):
        yield


def plain_legend(owner: Any, handles: dict[str, Any], **options: Any) -> Legend:
    """On an axes or a figure, a legend whose labels stay text: `$` starts no formula, and `_` hides nothing."""
    legend = owner.legend(
        list(handles.values()), ["-"] * len(handles), **{"frameon": False, "handlelength": 3} | options
    )
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set(text=label, parse_math=False, usetex=False)
    return legend


class _Place(NamedTuple):
    """For a legend, the best first. stretch: the factor by which the y axis must grow. height: a share of the axes'."""

    stretch: float
    panel: int
    columns: int
    height: float
    corner: str


def legend_inside(canvas: Figure, handles: dict[str, Any], title: str | None, page: Page) -> None:
    """In a free corner. If no panel has one, the y axis runs on past the data to make one, and the figure may grow."""
    canvas.draw_without_rendering()
    first = canvas.axes[0]
    letters = max(int((first.bbox.width / canvas.dpi - 0.5) / _LETTER_INCHES), 12)
    handles = {textwrap.fill(name, letters, break_on_hyphens=False): each for name, each in handles.items()}
    place = min(_places(canvas, handles, title))
    if place.stretch > 1 and place.height > _MOST_COVERED and page.height is None:
        rows = math.ceil(len(canvas.axes) / page.columns(len(canvas.axes)))
        more = rows * first.bbox.height / canvas.dpi * (place.height / _MOST_COVERED - 1)
        canvas.set_figheight(min(canvas.get_figheight() + more, max(canvas.get_figheight(), _PAGE_HEIGHT)))
        canvas.draw_without_rendering()
        place = min(_places(canvas, handles, title))
    if math.isinf(place.stretch):
        raise InputError("the legend does not fit in the figure. Make that larger, or choose fewer codecs with --where")
    ax = canvas.axes[place.panel]
    legend = plain_legend(ax, handles, title=title, loc=place.corner, ncols=place.columns, **_LEGEND)
    legend.get_frame().set_linewidth(0.5)
    legend.set_in_layout(False)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    span = place.stretch * (high - low)
    ends = (low, low + span) if place.corner.startswith("upper") else (high - span, high)
    ax.set_ylim(*scale.inverted().transform(np.array(ends)))


def _places(canvas: Figure, handles: dict[str, Any], title: str | None) -> Iterator[_Place]:
    """All panels are of one size, so the legend is measured in the first."""
    first, points = canvas.axes[0], [_drawn_points(ax) for ax in canvas.axes]
    for columns, corner in product(range(1, min(len(handles), 4) + 1), _CORNERS):
        legend = plain_legend(first, handles, title=title, loc=corner, ncols=columns, **_LEGEND)
        box = legend.get_window_extent().transformed(first.transAxes.inverted())
        legend.remove()
        if columns == 1 or box.width < 0.98:
            for panel, drawn in enumerate(points):
                yield _Place(_stretch(drawn, box.padded(_GAP), corner), panel, columns, box.height, corner)


def _stretch(points: np.ndarray, box: Any, place: str) -> float:
    """By what factor the y axis must grow at the end of `place`, for `box` to cover none of `points` [point, 2]."""
    heights = points[(box.x0 <= points[:, 0]) & (points[:, 0] <= box.x1), 1]
    if place.startswith("center"):
        is_free = box.height < 1 and not ((box.y0 <= heights) & (heights <= box.y1)).any()
        return 1 if is_free else math.inf
    reach, room = (heights, box.y0) if place.startswith("upper") else (1 - heights, 1 - box.y1)
    return max(reach.max(initial=0) / room, 1) if room > 0.15 else math.inf


def _drawn_points(ax: Axes) -> np.ndarray:
    """Points [point, 2] all along the curves and the ends of their intervals, as shares of the axes."""
    points = [np.zeros((0, 2))]
    for line in ax.lines:
        path = line.get_path().transformed(line.get_transform()).transformed(ax.transAxes.inverted())
        points.append(np.asarray((path if line.get_linestyle() == "None" else path.interpolated(50)).vertices))
    joined = np.concatenate(points)
    return joined[np.isfinite(joined).all(axis=1)]
