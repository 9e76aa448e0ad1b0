"""The ways in which per-drop samples become a value with a 95% interval. The drop is the independent sample."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

#: Arrays whose first axis is the drop, and under names with a slash, what belongs to the case as a whole.
Samples = dict[str, np.ndarray]

#: An exact result, which spreadsheets could not read as -inf.
FLOOR_DB = -300.0


def half_width(values: np.ndarray) -> np.ndarray:
    """Of Student's interval for the mean of `values` [drop, ...]. One drop gives none."""
    from scipy.special import stdtrit

    drops = len(values)
    if drops < 2:
        return np.full(values.shape[1:], np.nan)
    return stdtrit(drops - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(drops)


@dataclass(frozen=True)
class Average(ABC):
    """sample: the name of the array that it is taken of."""

    sample: str

    @property
    def inputs(self) -> set[str]:
        """The names of all the samples that it reads."""
        return {self.sample}

    @abstractmethod
    def estimate(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        """The value [snr], and the half-width of its interval."""


class Mean(Average):
    """Of a sample [drop, snr]."""

    def by_drop(self, samples: Samples) -> np.ndarray:
        """Values [drop, snr] whose mean is the estimate and whose spread is its uncertainty, to first order (the delta
        method). Two codecs' values subtract drop by drop for a paired interval."""
        return samples[self.sample]

    def each(self, samples: Samples) -> np.ndarray:
        """Each value of samples that are not averaged yet, in the column's unit."""
        return samples[self.sample]

    def estimate(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        values = self.by_drop(samples)
        return values.mean(axis=0), half_width(values)


class MeanInDecibels(Mean):
    """10 log₁₀ of the mean of a sample [drop, snr] in linear units."""

    def by_drop(self, samples: Samples) -> np.ndarray:
        values = samples[self.sample]
        mean = np.maximum(values.mean(axis=0), 10 ** (FLOOR_DB / 10))
        return 10 * np.log10(mean) + 10 / np.log(10) * (values - values.mean(axis=0)) / mean

    def each(self, samples: Samples) -> np.ndarray:
        return 10 * np.log10(np.maximum(samples[self.sample], 10 ** (FLOOR_DB / 10)))


class MeanOverUsers(Mean):
    """Of a sample [drop, snr, user]."""

    def by_drop(self, samples: Samples) -> np.ndarray:
        return samples[self.sample].mean(axis=-1)


@dataclass(frozen=True)
class RatioOfMeans(Mean):
    """Of two samples [drop, snr]. It is NaN where the `denominator` is 0 in every drop."""

    denominator: str

    @property
    def inputs(self) -> set[str]:
        return {self.sample, self.denominator}

    def by_drop(self, samples: Samples) -> np.ndarray:
        numerator, denominator = samples[self.sample], samples[self.denominator]
        mean_denominator = np.where(denominator.any(axis=0), denominator.mean(axis=0), np.nan)
        ratio = numerator.mean(axis=0) / mean_denominator
        return ratio + (numerator - ratio * denominator) / mean_denominator

    def each(self, samples: Samples) -> np.ndarray:
        denominator = samples[self.denominator]
        return samples[self.sample] / np.where(denominator, denominator, np.nan)

    def estimate(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        ratio, interval = super().estimate(samples)
        drops_with_any = np.count_nonzero(samples[self.denominator], axis=0)
        return ratio, np.where(drops_with_any > 1, interval, np.nan)


class Maximum(Average):
    """Of a sample [drop, snr]. It has no interval."""

    def estimate(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        largest = samples[self.sample].max(axis=0)
        return largest, np.full(largest.shape, np.nan)


class FifthPercentile(Average):
    """Over all users of all drops, of a sample [drop, snr, user].

    The interval is Woodruff's: that of the share of a drop's users below the percentile, mapped back to values.
    """

    def estimate(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        percentiles, half_widths = np.transpose([self._at_one_snr(at) for at in samples[self.sample].swapaxes(0, 1)])
        return percentiles, half_widths

    @staticmethod
    def _at_one_snr(values: np.ndarray) -> tuple[float, float]:
        percentile = np.quantile(values, 0.05)
        spread = half_width((values <= percentile).mean(axis=1))
        if np.isnan(spread):
            return percentile, np.nan
        low, high = np.quantile(values, np.clip([0.05 - spread, 0.05 + spread], 0, 1))
        return percentile, (high - low) / 2
