"""Codecs against the baseline, on the same drops: paired differences, and the bits saved at equal quality."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simulator.study.plan import Case
from simulator.study.statistics import half_width, linearized
from simulator.study.store import Samples

Row = dict[str, Any]

DIFFERENCES = ("nmse_db", "sgcs", "rate", "throughput_mbps")
_QUALITIES = ("sgcs", "throughput_mbps")
_RESAMPLES = 1000


def baseline_series(cases: list[Case], chosen: str | None) -> str | None:
    """The series that `baseline` names, or else the first that is not a reference, or else the first."""
    if chosen is None:
        return next((case for case in cases if not case.reference), cases[0]).setting.series
    named = [case for case in cases if case.setting.series == chosen] or [c for c in cases if c.setting.id == chosen]
    return named[0].setting.series if named else None


def differences(cases: list[Case], samples: dict[str, Samples], baseline: str) -> Iterator[Row]:
    """Each case of one point less each case of the baseline, for each SNR."""
    for other in (case for case in cases if case.setting.series == baseline):
        for case in (case for case in cases if case is not other):
            columns = {}
            for column in DIFFERENCES:
                own, theirs = (linearized(samples[each.key], column) for each in (case, other))
                if own is not None and theirs is not None:
                    columns[column], columns[f"{column}_ci"] = (own - theirs).mean(axis=0), half_width(own - theirs)
            for at, snr_db in enumerate(case.point.scenario.link.snr_db):
                names = {"label": case.setting.label, "baseline": other.setting.label, "snr_db": snr_db}
                yield case.point.columns | names | {name: values[at] for name, values in columns.items()}


def savings(cases: list[Case], samples: dict[str, Samples], baseline: str) -> Iterator[Row]:
    """For each series of one point, the share of the baseline's bits that it saves at each quality that both reach."""
    by_series: dict[str, list[Case]] = {}
    for case in cases:
        if not case.reference and "bits" in samples[case.key] and samples[case.key]["bits"].any():
            by_series.setdefault(case.setting.series, []).append(case)
    theirs = by_series.pop(baseline, [])
    for series, own in by_series.items() if theirs else ():
        both = [samples[case.key] for case in theirs + own]
        for quality in (name for name in _QUALITIES if name in both[0]):
            for at, snr_db in enumerate(own[0].point.scenario.link.snr_db):
                values = np.array([[each[name][:, at] for each in both] for name in ("bits", quality)])
                for anchor, found in _matches(values, len(theirs)):
                    names = {"series": series, "baseline": baseline, "at": (theirs + own)[anchor].setting.label}
                    yield own[0].point.columns | names | {"snr_db": snr_db, "metric": quality} | found


def _matches(values: np.ndarray, baselines: int) -> Iterator[tuple[int, Row]]:
    """values: [bits or quality, case, drop], the baseline's cases first.

    Both curves are read at the quality of each of the baseline's cases, or, if the other curve reaches none of those,
    of each of its own. The interval comes from redrawing all the means at once from their joint normal law.
    """
    _, count, drops = values.shape
    means = values.mean(axis=-1)
    covariance = np.cov(values.reshape(-1, drops)) / drops if drops > 1 else np.zeros((2 * count, 2 * count))
    drawn = np.random.default_rng(0).multivariate_normal(
        means.ravel(), covariance, _RESAMPLES, method="eigh", check_valid="ignore"
    )
    bits, quality = np.concatenate([means[None], drawn.reshape(-1, 2, count)]).swapaxes(0, 1)
    curves = slice(baselines), slice(baselines, count)
    for anchors, other in (curves, curves[::-1]):
        reach = means[1, other]
        rising = [anchors.indices(count)[0] + at for at in _rising(values[:, anchors])]
        within = [anchor for anchor in rising if reach.min() <= means[1, anchor] <= reach.max()]
        for anchor in within:
            pair = bits[:, anchor], bits_to_reach(quality[:, anchor], bits[:, other], quality[:, other])
            baseline_bits, own_bits = pair if anchor < baselines else pair[::-1]
            saved = 100 * (1 - own_bits / baseline_bits)
            interval = np.ptp(np.percentile(saved[1:], [2.5, 97.5])) / 2 if drops > 1 else np.nan
            yield (
                anchor,
                {
                    "value": means[1, anchor],
                    "baseline_bits": baseline_bits[0],
                    "bits": own_bits[0],
                    "saved_percent": saved[0],
                    "saved_percent_ci": interval,
                },
            )
        if within:
            return


def _rising(values: np.ndarray) -> list[int]:
    """The cases of a curve [bits or quality, case, drop] that clearly beat every cheaper one, and that the next dearer
    one does not merely equal. Where a curve is flat, as on the highest MCS, its bits say nothing of what is needed."""
    order, quality = np.argsort(values[0].mean(axis=-1)).tolist(), values[1]

    def gain(case: int, other: int) -> tuple[float, float]:
        difference = quality[case] - quality[other]
        return difference.mean(), np.nan_to_num(half_width(difference)).item()

    return [
        case
        for at, case in enumerate(order)
        if all(mean > spread for mean, spread in (gain(case, cheaper) for cheaper in order[:at]))
        and all(abs(mean) > spread for mean, spread in (gain(dearer, case) for dearer in order[at + 1 : at + 2]))
    ]


def bits_to_reach(target: np.ndarray, bits: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """The fewest bits [draw] at which a curve reaches `target` [draw], from its points [draw, point].

    Quality is taken as linear in log bits between points. A point that a cheaper one beats is passed over.
    """
    order = np.argsort(bits[0])
    log_bits, quality = np.log(np.maximum(bits[:, order], 1e-9)), quality[:, order]
    useful = quality[0] >= np.maximum.accumulate(quality[0])
    log_bits, quality = log_bits[:, useful], np.maximum.accumulate(quality[:, useful], axis=1)
    if quality.shape[1] == 1:
        return np.exp(log_bits[:, 0])
    draw = np.arange(len(target))
    above = np.clip((quality < target[:, None]).sum(axis=1), 1, quality.shape[1] - 1)
    low, high = quality[draw, above - 1], quality[draw, above]
    share = np.clip((target - low) / np.maximum(high - low, 1e-12), -1, 2)
    return np.exp(log_bits[draw, above - 1] + share * (log_bits[draw, above] - log_bits[draw, above - 1]))
