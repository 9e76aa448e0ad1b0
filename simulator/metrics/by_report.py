"""The columns of `read_samples`: each metric for one user and one scored report, before any average."""

from collections.abc import Iterable

import numpy as np

from simulator.metrics.averages import Mean, Samples
from simulator.metrics.columns import BLER, RATE, THROUGHPUT, Column

#: Before a column's name, among the samples of a case.
PREFIX = "report:"
#: What tells the rows of one setting and SNR apart, and the moment at which the report is measured.
DROP, USER, REPORT, TIME = "drop", "user", "report", "time_s"
#: Whether the report arrived, the slots that its throughput is over, and the first transmissions that its `bler` is.
RECEIVED, SLOTS, BLOCKS = "received", "slots", "blocks"
#: The vertical axis of a plot of a column's distribution.
CDF = "cdf"
#: The columns by which rows can be chosen, besides the swept keys.
NAMING = ("codec", "label", "series", "causal", "reference", "ratio", "snr_db", DROP, USER, REPORT)
AXES = {
    column.name: column
    for column in (
        Column(DROP, "Drop", decimals=None),
        Column(USER, "User", decimals=None),
        Column(REPORT, "Report", decimals=None),
        Column(TIME, "Time", "s", decimals=None),
        Column(RECEIVED, "Received", decimals=3, is_share=True),
        Column(SLOTS, "Slots", decimals=0),
        Column(BLOCKS, "Blocks", decimals=0, follows_snr=True),
        Column(CDF, "CDF", decimals=3, is_share=True),
    )
}
#: A row holds its user's share of these. The results have their sums over users.
SUMMED_OVER_USERS = (RATE.name, THROUGHPUT.name)
#: For a column whose mean is weighted, that of the weights.
WEIGHTS = {BLER.name: BLOCKS}


def is_plot_of_samples(x: str, y: str) -> bool:
    return y == CDF or x in (REPORT, TIME)


def has_samples(column: Column) -> bool:
    """A percentile or a maximum has no value for one report."""
    return isinstance(column.average, Mean)


def report_columns(found: Samples, columns: Iterable[Column], users: int, snrs: int) -> Samples:
    """By column, values [drop, user, report, snr] from the samples `found` [link, report or 1, snr or 1]."""
    values = {name: found[name] for name in (RECEIVED, SLOTS, BLOCKS) if name in found}
    for column in columns:
        if isinstance(column.average, Mean) and column.average.inputs <= found.keys():
            values[column.name] = column.average.each(found)
    links, reports, _ = found[RATE.name].shape
    return {
        name: np.broadcast_to(_narrow(each), (links, reports, snrs)).reshape(-1, users, reports, snrs)
        for name, each in values.items()
    }


def _narrow(values: np.ndarray) -> np.ndarray:
    """Channels are held in single precision, so no digit is lost."""
    return values.astype({"f": np.float32, "b": bool}.get(values.dtype.kind, np.int32))
