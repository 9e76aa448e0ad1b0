"""The samples of one setting and SNR as a curve: their distribution, or their mean at each report."""

import numpy as np
import pandas as pd

from simulator.metrics.averages import FLOOR_DB, RatioOfMeans
from simulator.metrics.by_report import CDF, DROP, REPORT, SUMMED_OVER_USERS, TIME, WEIGHTS

_MOST_STEPS = 1000


def distribution(samples: pd.DataFrame, column: str) -> pd.DataFrame:
    """The empirical CDF: at each value of `column`, the share of the samples up to it. Many steps are thinned."""
    values = np.sort(samples[column].dropna().to_numpy())
    counts = np.linspace(0, len(values), min(len(values), _MOST_STEPS) + 1).round().astype(int)
    if not len(values):
        return pd.DataFrame({column: [], CDF: []})
    return pd.DataFrame({column: values[np.maximum(counts - 1, 0)].astype(float), CDF: counts / len(values)})


def over_reports(samples: pd.DataFrame, column: str, in_decibels: bool) -> pd.DataFrame:
    """`column` at each report, averaged over drops and users as the results average it, with its 95% interval."""
    values = samples[column].astype(float)
    weights = values.notna() * (samples[WEIGHTS[column]].fillna(0) if column in WEIGHTS else 1)
    parts = pd.DataFrame({"sum": weights * (10 ** (values / 10) if in_decibels else values), "weight": weights})
    by_drop = parts.groupby([samples[DROP], samples[REPORT]]).sum().unstack(fill_value=0)
    sums, counts = (by_drop[name].to_numpy(float) for name in ("sum", "weight"))
    if column in SUMMED_OVER_USERS:
        counts = np.minimum(counts, 1)
    mean, interval = RatioOfMeans("sum", "weight").estimate({"sum": sums, "weight": counts})
    if in_decibels:
        mean = np.maximum(mean, 10 ** (FLOOR_DB / 10))
        mean, interval = 10 * np.log10(mean), 10 / np.log(10) * interval / mean
    times = samples.groupby(REPORT)[TIME].first()
    return pd.DataFrame({REPORT: times.index, TIME: times.to_numpy(), column: mean, f"{column}_ci": interval})
