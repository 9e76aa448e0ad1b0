"""Codecs against the baseline, on the same drops: which is the baseline, and the paired differences from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from feedback_plugins.registry import codec_class
from simulator.metrics.averages import RatioOfMeans, Samples, half_width
from simulator.metrics.columns import COLUMNS, Column
from simulator.study.planning.plan import Case

Row = dict[str, Any]

#: After a column's name, for its difference as a share of the baseline's value.
GAIN_SUFFIX = "_gain_percent"
_MOST_PAIRED = 16


def sides(cases: list[Case], chosen: str | None) -> tuple[list[Case], list[Case]]:
    """Of one point's cases, the baseline's series, and those that are compared with it.

    The default is the newest standard codebook, or else the first codec that is not a reference. Its own other series
    are compared with it only if the scenario names it.
    """
    if chosen is None:
        named = [max(cases, key=lambda case: (codec_class(case.setting.id).standard_release, not case.reference))]
    else:
        named = [case for case in cases if case.setting.series == chosen]
        named += [case for case in cases if case.setting.id == chosen]
    if not named:
        return [], []
    baseline = named[0].setting
    others = [case for case in cases if case.setting.series != baseline.series]
    return (
        [case for case in cases if case.setting.series == baseline.series],
        [case for case in others if chosen is not None or case.setting.family != baseline.family],
    )


def compared_columns(case: Case) -> list[Column]:
    """The columns by which the codecs at this case's point of the sweep can be compared."""
    scenario = case.point.scenario
    rank_varies = len(scenario.link.ranks(scenario.ue.antennas)) > 1
    columns = [*COLUMNS.values(), *scenario.metric_columns]
    return [column for column in columns if column.compared and not (column.mixes_layers and rank_varies)]


def differences(baselines: list[Case], others: list[Case], samples: dict[str, Samples]) -> Iterator[Row]:
    """Each of `others` less each case of the baseline, or if those are many the nearest in bits, for each SNR."""
    columns = compared_columns(baselines[0])
    values = {case.key: [column.by_drop(samples[case.key]) for column in columns] for case in baselines + others}
    if len(baselines) <= _MOST_PAIRED:
        pairs = [(case, baseline) for baseline in baselines for case in others]
    else:
        bits = np.array([_mean_bits(samples[baseline.key]) for baseline in baselines])
        pairs = [(case, baselines[np.abs(bits - _mean_bits(samples[case.key])).argmin()]) for case in others]
    for case, baseline in pairs:
        found = {}
        for column, own, theirs in zip(columns, values[case.key], values[baseline.key], strict=True):
            if own is not None and theirs is not None and not np.isnan(own - theirs).all():
                found[column.name] = (own - theirs).mean(axis=0)
                found[column.interval_name] = half_width(own - theirs)
                if column.best == "greatest":  # a share of a value in dB would mean nothing
                    gain = column.name + GAIN_SUFFIX
                    found[gain], found[f"{gain}_ci"] = _gain_percent(own, theirs)
        for at, snr_db in enumerate(case.point.scenario.link.snr_db):
            names = {"label": case.setting.label, "baseline": baseline.setting.label, "snr_db": snr_db}
            yield case.point.columns | names | {name: by_snr[at] for name, by_snr in found.items()}


def _gain_percent(own: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the mean of `own` [drop, snr] over that of `theirs`, with its paired interval. There is none over 0."""
    share, interval = RatioOfMeans("difference", "theirs").estimate({"difference": own - theirs, "theirs": theirs})
    return 100 * share, 100 * interval


def _mean_bits(samples: Samples) -> float:
    return float(samples["bits" if "bits" in samples else "channel_uses"].mean())
