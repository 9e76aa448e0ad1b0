"""Samples of single reports as the rows of a plot: a CDF, or a curve over the reports, for each setting."""

from typing import Any

import pandas as pd

from feedback_plugins.errors import InputError
from simulator.analysis.distributions import distribution, over_reports
from simulator.analysis.tables import MARK_COLUMNS
from simulator.metrics.averages import MeanInDecibels
from simulator.metrics.by_report import CDF, DROP, REPORT, TIME, WEIGHTS
from simulator.metrics.columns import RANK
from simulator.output.samples import DECIBELS, StoredSamples
from simulator.output.selection import at_middle_snr, column_named, conditions, require


def sample_curves(samples: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """From the rows of `read_samples`, those of the CDF of x if y is `cdf`, or else of y over the reports."""
    if DROP not in samples:
        raise InputError(f"{y} against {x} is drawn from single reports. Give the rows of simulator.read_samples")
    column = x if y == CDF else y
    require(samples, column, *([] if y == CDF else [REPORT, TIME, WEIGHTS.get(column, column)]))
    if samples[column].dtype.kind not in "fiub":
        raise InputError(f"'{column}' is no metric, so it has neither a CDF nor a mean")
    in_decibels = column in samples.attrs.get(DECIBELS, ()) or isinstance(column_named(column).average, MeanInDecibels)
    naming = ["run", "codec", "label", "series", "reference", *MARK_COLUMNS, *conditions(samples)]
    naming, curves = [name for name in naming if name in samples and name != column], []
    for names, rows in samples.groupby(naming, sort=False, dropna=False):
        curve = distribution(rows, column) if y == CDF else over_reports(rows, column, in_decibels)
        if RANK.name in rows and RANK.name not in curve:  # it tells a plot that reports may follow the SNR
            curve[RANK.name] = rows[RANK.name].mean()
        curves.append(curve.assign(**dict(zip(naming, names, strict=True))))
    return pd.concat(curves, ignore_index=True) if curves else samples.assign(**{CDF: 0.0})


def stored_curves(stored: StoredSamples, x: str, y: str, where: dict[str, Any]) -> pd.DataFrame:
    """As `sample_curves`, with one column of one case in memory at a time. By default at the middle SNR."""
    column = x if y == CDF else y
    columns = [column, *(name for name in (WEIGHTS.get(column), RANK.name) if name in stored.columns)]
    choices = [where]
    if not {"snr_db", "link.snr_db"} & set(where):
        middle = at_middle_snr(stored.chosen(where))
        choices = [where | each for each in middle.filter(["run", "snr_db"]).drop_duplicates().to_dict("records")]
    cases = (chunks for choice in choices for chunks in stored.cases(choice, columns))
    return pd.concat([sample_curves(pd.concat(chunks, ignore_index=True), x, y) for chunks in cases], ignore_index=True)
