"""The bits that a series saves over the baseline at equal quality, and the quality that it gains at equal bits."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.special import ndtri, stdtrit

from simulator.analysis.comparisons import Row, compared_columns
from simulator.analysis.findings import on_top_mcs
from simulator.metrics.averages import Samples, half_width
from simulator.metrics.columns import BITS, SGCS, THROUGHPUT
from simulator.study.planning.plan import Case

#: What bits are compared at, each with its name in a sentence.
QUALITIES = {SGCS.name: "SGCS", THROUGHPUT.name: "throughput"}
_RESAMPLES = 1000
_STRIDE = 1.2  # a slope is judged over this factor in bits or more, since close settings never differ clearly
_ROUNDING = 1e-5  # of a quality in single precision
_NO_GAIN = dict.fromkeys(("gain_percent", "gain_percent_ci", "gain_at_bits"), np.nan)


class Curve:
    """A series' quality against its bits at one SNR. `bits` and `quality` are [point, drop], the cheapest first."""

    def __init__(self, labels: list[str], bits: np.ndarray, quality: np.ndarray, capped: np.ndarray) -> None:
        """capped: bool [point], where the quality is at a limit of the link and says nothing of the codec."""
        order = np.argsort(bits.mean(axis=1), kind="stable")
        self.labels = [labels[at] for at in order]
        self.bits, self.quality, self.capped = bits[order], quality[order], capped[order]
        self.sizes, self.levels = self.bits.mean(axis=1), self.quality.mean(axis=1)
        #: The points that beat every cheaper one.
        self.useful = np.flatnonzero(np.diff(np.maximum.accumulate(self.levels), prepend=-np.inf) > 0)

    def cheaper(self, point: int) -> int:
        return max(int(np.searchsorted(self.sizes, self.sizes[point] / _STRIDE, "right")) - 1, 0)

    def dearer(self, point: int) -> int:
        return min(int(np.searchsorted(self.sizes, self.sizes[point] * _STRIDE)), len(self.sizes) - 1)

    def rises_at(self, point: int) -> bool:
        """Whether the point clearly beats a cheaper one, and a dearer one does not merely equal it."""
        low, high, own = self.cheaper(point), self.dearer(point), self.quality[point]
        return (low == point or _order(own, self.quality[low]) > 0) and (
            high == point or _order(own, self.quality[high]) != 0
        )

    def around(self, target: np.ndarray) -> np.ndarray | None:
        """The points to read the bits for a quality `target` [drop] from, if the curve clearly rises through it."""
        levels, last = self.levels[self.useful], len(self.useful) - 1
        if not last or not levels[0] <= target.mean() <= levels[-1]:
            return None
        above = max(int(np.searchsorted(levels, target.mean())), 1)
        low, high = self.useful[above - 1 : above + 1]
        if _order(self.quality[max(high, self.dearer(low))], self.quality[min(low, self.cheaper(high))]) <= 0:
            return None
        if any(_order(target, self.quality[end]) == 0 and not self.rises_at(end) for end in (low, high)):
            return None
        steps = 2 ** np.arange(last.bit_length() + 1)  # the far points matter little, so a long curve is thinned
        return self.useful[np.unique(np.clip([above - steps, above - 1 + steps], 0, last))]


def savings(baselines: list[Case], others: list[Case], samples: dict[str, Samples]) -> Iterator[Row]:
    """For each series of one point, the share of the baseline's bits that it saves at each quality that both reach."""
    by_series: dict[str, list[Case]] = {}
    for case in baselines + others:
        if not case.reference and BITS.name in samples[case.key] and samples[case.key][BITS.name].any():
            by_series.setdefault(case.setting.series, []).append(case)
    point, baseline = baselines[0].point, baselines[0].setting.series
    theirs = by_series.pop(baseline, [])
    if not (theirs and by_series):
        return
    curves = _curves(theirs, samples)
    for series, cases in by_series.items():
        for (quality, snr_db), curve in _curves(cases, samples).items():
            for label, found in matches(curves[quality, snr_db], curve):
                names = {"series": series, "baseline": baseline, "at": label, "snr_db": snr_db, "metric": quality}
                yield point.columns | names | found


def _curves(cases: list[Case], samples: dict[str, Samples]) -> dict[tuple[str, float], Curve]:
    """By quality and SNR."""
    link, labels = cases[0].point.scenario.link, [case.setting.label for case in cases]

    def stacked(name: str, at: int) -> np.ndarray:
        return np.array([samples[case.key][name][:, at] for case in cases])

    curves = {}
    comparable = {column.name for column in compared_columns(cases[0])}
    for quality in (name for name in QUALITIES if name in comparable and name in samples[cases[0].key]):
        for at, snr_db in enumerate(link.snr_db):
            capped = np.zeros(len(cases), bool)
            if quality == THROUGHPUT.name:
                errors, blocks = (stacked(name, at).sum(axis=1) for name in ("block_errors", "blocks"))
                capped = on_top_mcs(errors / np.maximum(blocks, 1), link.bler_target)
            curves[quality, snr_db] = Curve(labels, stacked(BITS.name, at), stacked(quality, at), capped)
    return curves


def matches(baseline: Curve, own: Curve) -> Iterator[tuple[str, Row]]:
    """The savings whose interval leaves out zero, each with the label of the point whose quality it is read at.

    Those are the baseline's points, or, if the other curve can be read at none of them, its own.
    """
    for anchors, other in ((baseline, own), (own, baseline)):
        read = False
        for anchor in anchors.useful.tolist():
            target = anchors.quality[anchor]
            # One drop, or copies of one, tell nothing of the spread.
            points = other.around(target) if np.ptp(target) > 0 and not anchors.capped[anchor] else None
            if points is None or not anchors.rises_at(anchor):
                continue
            read = True
            drawn = _redrawn(np.vstack([anchors.bits[anchor], target, other.bits[points], other.quality[points]]))
            pair = np.maximum(drawn[:, 0], 1e-9), bits_to_reach(drawn[:, 1], *np.hsplit(drawn[:, 2:], 2))
            baseline_bits, bits = pair if anchors is baseline else pair[::-1]
            saved = 100 * (1 - bits / baseline_bits)
            low, high = np.percentile(saved[1:], [2.5, 97.5])
            if low * high > 0 and is_clear(saved[0], (high - low) / 2):
                found = {"value": target.mean(), "baseline_bits": baseline_bits[0], "bits": bits[0]}
                found |= {"saved_percent": saved[0], "saved_percent_ci": (high - low) / 2}
                yield anchors.labels[anchor], found | _gain(anchors, anchor, other, anchors is baseline)
        if read:
            return


def _gain(anchors: Curve, anchor: int, other: Curve, of_baseline: bool) -> Row:
    """The series' quality over the baseline's at the anchor's bits, if the other curve spans them.

    of_baseline: whether the anchor is the baseline's. Quality is read as in `bits_to_reach`, so that a curve's point
    that a cheaper one beats is passed over.
    """
    size, sizes = anchors.sizes[anchor], other.sizes[other.useful]
    if not sizes[0] <= size <= sizes[-1]:
        return _NO_GAIN
    above = max(int(np.searchsorted(sizes, size)), 1)
    ends = other.useful[above - 1 : above + 1]
    drawn = _redrawn(np.vstack([anchors.bits[anchor], other.bits[ends], anchors.quality[anchor], other.quality[ends]]))
    at, low, high = np.log(np.maximum(drawn[:, :3], 1e-9)).T
    quality, at_low, at_high = drawn[:, 3:].T
    read = at_low + np.clip((at - low) / np.maximum(high - low, 1e-12), -1, 2) * (at_high - at_low)
    own, theirs = (read, quality) if of_baseline else (quality, read)
    if theirs.min() <= 0:
        return _NO_GAIN
    gain = 100 * (own / theirs - 1)
    interval = np.ptp(np.percentile(gain[1:], [2.5, 97.5])) / 2
    return {"gain_percent": gain[0], "gain_percent_ci": interval, "gain_at_bits": size}


def is_clear(saved_percent: float, interval: float) -> bool:
    """Whether a saving is beyond its interval, and would not be printed as 0%."""
    return abs(saved_percent) > interval and abs(saved_percent) >= 1


def _order(first: np.ndarray, second: np.ndarray) -> int:
    """The sign of the mean of `first` less `second` [drop], or 0 if it lies within its interval."""
    difference = first - second
    least = max(half_width(difference).item(), _ROUNDING * abs(first.mean()))
    return int(np.sign(difference.mean())) if abs(difference.mean()) > least else 0


def _redrawn(values: np.ndarray) -> np.ndarray:
    """The means of `values` [quantity, drop], then draws of them from their joint normal law: [1 + draw, quantity].

    The law is widened to Student's 95% interval.
    """
    drops, means = values.shape[1], values.mean(axis=1)
    factor = np.linalg.qr(values.T - means, mode="r") / np.sqrt(drops * (drops - 1))
    widening = stdtrit(drops - 1, 0.975) / ndtri(0.975)
    return np.vstack([means, means + widening * _normals(len(factor)) @ factor])


@lru_cache(maxsize=32)
def _normals(count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((_RESAMPLES, count))


def bits_to_reach(target: np.ndarray, bits: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """The fewest bits [draw] at which a curve reaches `target` [draw], from its points [draw, point].

    Quality is taken as linear in log bits between points. A point that a cheaper one beats is passed over.
    """
    order = np.argsort(bits[0])
    log_bits, quality = np.log(np.maximum(bits[:, order], 1e-9)), quality[:, order]
    useful = quality[0] >= np.maximum.accumulate(quality[0])
    log_bits, quality = log_bits[:, useful], np.maximum.accumulate(quality[:, useful], axis=1)
    draw = np.arange(len(target))
    above = np.clip((quality < target[:, None]).sum(axis=1), 1, quality.shape[1] - 1)
    low, high = quality[draw, above - 1], quality[draw, above]
    share = np.clip((target - low) / np.maximum(high - low, 1e-12), -1, 2)
    return np.exp(log_bits[draw, above - 1] + share * (log_bits[draw, above] - log_bits[draw, above - 1]))
