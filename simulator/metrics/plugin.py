"""What a user's own metric is: a number for each report, from the true and the recovered channel."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import ContractError, InputError, suggest
from feedback_plugins.registry import Registry
from feedback_plugins.views import VIEWS
from simulator.metrics.averages import Mean, MeanInDecibels
from simulator.metrics.by_report import AXES
from simulator.metrics.columns import RESULT_COLUMNS, Column


@dataclass(frozen=True)
class ScoredReports:
    """Some scored reports, as read-only complex64. The truth is that of the time of use, at mean |H|² = 1.

    channel: H [link, report, rx, tx, subcarrier]. recovered_channel: Ĥ likewise, or None if the view gives none.
    eigenvectors, recovered_eigenvectors: [link, report, layer, tx, subband].
    """

    setup: Setup
    channel: np.ndarray
    recovered_channel: np.ndarray | None
    eigenvectors: np.ndarray
    recovered_eigenvectors: np.ndarray

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):  # a read-only view, since other codecs meet the same arrays
                object.__setattr__(self, name, np.broadcast_to(value, value.shape))


class Metric:
    """A subclass writes `measure`. Its column is the mean over reports, users and drops, with an interval."""

    #: On an axis. The metric's name by default.
    title: ClassVar[str] = ""
    unit: ClassVar[str] = ""
    #: The views whose codecs it holds for. For others its column is empty.
    views: ClassVar[tuple[str, ...]] = tuple(VIEWS)
    #: True if `measure` gives a power ratio, whose mean the column shows in dB.
    in_decibels: ClassVar[bool] = False

    def measure(self, reports: ScoredReports) -> np.ndarray:
        """Real [link, report]. A value depends on its own link and report alone, since batches vary."""
        raise NotImplementedError


def _admit(name: str, cls: type[Metric]) -> None:
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII) or name.endswith("_ci"):
        raise InputError(f"'{name}' cannot name a metric. Use letters, digits, _ and -, and no _ci at the end")
    if name in (*RESULT_COLUMNS, *AXES) or name.startswith("published_"):
        raise InputError(f"the metric name '{name}' is taken by one of csilink's own columns")
    for view in cls.views:
        if view not in VIEWS:
            raise InputError(f"the metric '{name}' has no view '{view}'. {suggest(view, VIEWS)}")


METRICS = Registry("metric", Metric, "csilink.metrics", {}, _admit)


def metric_column(name: str) -> Column:
    metric = METRICS.lookup(name)
    unit, decimals, average = metric.unit, 3, Mean(sample_name(name))
    if metric.in_decibels:
        unit, decimals, average = "dB", 2, MeanInDecibels(sample_name(name))
    return Column(name, metric.title or name, unit, average, views=metric.views, decimals=decimals, compared=True)


def sample_name(name: str) -> str:
    """Apart from the names of the link's own samples."""
    return f"metric:{name}"


def measured(name: str, reports: ScoredReports) -> np.ndarray:
    """What a metric makes of the reports, if that keeps to the contract: float64 [link, report]."""
    try:
        values = np.asarray(METRICS.lookup(name)().measure(reports))
    except Exception as error:
        raise ContractError(f"the metric '{name}' raised {type(error).__name__}: {error}") from error
    shape = reports.channel.shape[:2]
    if values.shape != shape:
        raise ContractError(f"the metric '{name}' should give the shape [link, report], {shape}, not {values.shape}")
    if values.dtype.kind not in "fiub" or not np.isfinite(values).all():
        raise ContractError(f"the metric '{name}' should give finite real numbers")
    return values.astype(np.float64)
