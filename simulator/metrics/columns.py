"""The columns of `results.csv`, after those of the swept keys. Tables, comparisons and plots all read them here."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from feedback_plugins.views import VIEWS
from simulator.metrics.averages import (
    Average,
    FifthPercentile,
    Maximum,
    Mean,
    MeanInDecibels,
    MeanOverUsers,
    RatioOfMeans,
    Samples,
)

_ALL_VIEWS = tuple(VIEWS)
_CHANNEL_VIEWS = tuple(name for name, view in VIEWS.items() if not view.per_layer)
_FLOAT32_ROUNDING_DB = -110.0
_TRUNCATION_MATTERS_DB, _FULL_ROUNDING_DB = 0.5, -60


@dataclass(frozen=True)
class Column:
    """A numeric column. One with no `average` follows from the scenario or from other columns."""

    name: str
    title: str
    unit: str = ""
    average: Average | None = None
    _: KW_ONLY
    #: In a table's heading, if the title is too long for one.
    short_title: str = ""
    #: Which end a table prints in bold. None if neither is the better, or it is not known.
    best: Literal["least", "greatest"] | None = None
    #: The views whose codecs can give it. For others it is empty.
    views: tuple[str, ...] = _ALL_VIEWS
    #: In text tables. None prints the value as a label would.
    decimals: int | None = 2
    #: A value below this is rounding: text tables call it exact, and plots leave it out.
    exact_below: float = -np.inf
    #: True if it is left out of a study in which no row has it.
    optional: bool = False
    #: True if it changes with the SNR even where the reports do not.
    follows_snr: bool = False
    #: True for a measure of a report's size, which plots draw on a log axis.
    is_size: bool = False
    #: True if it lies between 0 and 1.
    is_share: bool = False
    #: True if `differences.csv` has it.
    compared: bool = False
    #: True for a mean over each UE's own layers. If UEs choose their rank, it does not compare codecs.
    mixes_layers: bool = False

    @property
    def axis_label(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    @property
    def heading(self) -> str:
        title = self.short_title or self.title
        return f"{title} ({self.unit})" if self.unit else title

    @property
    def interval_name(self) -> str:
        return f"{self.name}_ci"

    @property
    def names(self) -> list[str]:
        """Its own, and that of its interval if it has one."""
        has_interval = self.average is not None and not isinstance(self.average, Maximum)
        return [self.name, self.interval_name] if has_interval else [self.name]

    def estimate(self, samples: Samples) -> dict[str, np.ndarray]:
        """Values [snr] for each of its `names`, or nothing if the samples do not give it."""
        if self.average is None or not self.average.inputs <= samples.keys():
            return {}
        return dict(zip(self.names, self.average.estimate(samples), strict=False))

    def by_drop(self, samples: Samples) -> np.ndarray | None:
        """As `Mean.by_drop`, or None if it is no mean or the samples do not give it."""
        if isinstance(self.average, Mean) and self.average.inputs <= samples.keys():
            return self.average.by_drop(samples)
        return None


def _nmse(name: str, title: str, short_title: str, sample: str) -> Column:
    traits: dict[str, Any] = {"views": _CHANNEL_VIEWS, "exact_below": _FLOAT32_ROUNDING_DB, "compared": True}
    return Column(name, title, "dB", MeanInDecibels(sample), short_title=short_title, best="least", **traits)


def _correlation(name: str, title: str, average: Average, **traits: Any) -> Column:
    return Column(name, title, "", average, decimals=3, best="greatest", is_share=True, **traits)


def _rate(name: str, title: str, average: Average, **traits: Any) -> Column:
    return Column(name, title, "bit/s/Hz", average, follows_snr=True, best="greatest", **traits)


def _size(name: str, title: str, short_title: str, average: Average | None = None, **traits: Any) -> Column:
    decimals = 0 if average else None
    return Column(name, title, "", average, short_title=short_title, decimals=decimals, is_size=True, **traits)


def _layer_sgcs(layer: int) -> Column:
    average = RatioOfMeans(f"layer{layer}_sgcs", f"layer{layer}_share")
    return _correlation(f"sgcs_layer{layer}", f"SGCS of layer {layer}", average, optional=True, compared=True)


def _throughput(name: str, title: str, average: Average, **traits: Any) -> Column:
    return Column(name, title, "Mbit/s", average, decimals=1, follows_snr=True, best="greatest", **traits)


RATIO = _size("ratio", "Compression ratio M/N", "Ratio")
BIT_RATIO = _size("bit_ratio", "Bits over those of the uncompressed taps", "Bit ratio")
BITS = _size("bits", "Feedback bits per report", "Bits", Mean("bits"))
BITS_MAX = Column("bits_max", "Largest report", "bits", Maximum("bits_max"), decimals=0, is_size=True)
CHANNEL_USES = _size(
    "channel_uses", "Uplink channel uses per report", "Channel uses", Mean("channel_uses"), optional=True
)
SNR = Column("snr_db", "SNR", "dB", decimals=None, follows_snr=True)

NMSE = _nmse("nmse_db", "NMSE on the kept taps", "NMSE", "nmse")
NMSE_FULL = _nmse("nmse_full_db", "NMSE on all subcarriers", "Whole-band NMSE", "nmse_full")
RHO = _correlation("rho", "Correlation ρ", Mean("rho"), short_title="ρ")
RHO_CSINET = _correlation(
    "rho_csinet_125",
    "ρ on 125 of 257 subcarriers",
    Mean("rho_csinet_125"),
    short_title="ρ₁₂₅",
    views=_CHANNEL_VIEWS,
    optional=True,
)
SGCS = _correlation("sgcs", "SGCS", Mean("sgcs"), compared=True, mixes_layers=True)
LAYER_SGCS = tuple(_layer_sgcs(layer) for layer in (1, 2, 3, 4))

RANK = Column("rank", "Mean rank", "", Mean("rank"), optional=True, follows_snr=True)
RATE = _rate("rate", "Rate", Mean("rate"), compared=True)
USER_RATE_P5 = _rate("user_rate_p5", "5th-percentile user rate", FifthPercentile("user_rate"))
THROUGHPUT = _throughput("throughput_mbps", "Throughput", Mean("throughput_mbps"), compared=True)
USER_THROUGHPUT = _throughput(
    "user_throughput_mbps", "Mean user throughput", MeanOverUsers("user_throughput"), optional=True
)
USER_THROUGHPUT_P5 = _throughput(
    "user_throughput_p5_mbps", "5th-percentile user throughput", FifthPercentile("user_throughput"), optional=True
)
BLER = Column("bler", "Block error rate", "", RatioOfMeans("block_errors", "blocks"), decimals=3, follows_snr=True)

_SIZES = (RATIO, BIT_RATIO, BITS, BITS_MAX)
_MEASURES = (
    *(NMSE, NMSE_FULL, RHO, SGCS, RATE, USER_RATE_P5, THROUGHPUT, BLER, RANK, CHANNEL_USES, RHO_CSINET),
    *(USER_THROUGHPUT, USER_THROUGHPUT_P5, *LAYER_SGCS),
)
COLUMNS = {column.name: column for column in (*_SIZES, SNR, *_MEASURES)}


def names_of(columns: Iterable[Column]) -> list[str]:
    return [name for column in columns for name in column.names]


#: In the order of the file.
RESULT_COLUMNS = [
    *["codec", "label", "series", "causal", "reference"],
    *names_of(_SIZES),
    *[SNR.name, "drops"],
    *names_of(_MEASURES),
]


def truncation_matters(nmse_db: Any, nmse_full_db: Any) -> Any:
    """For values or columns, whether the NMSE on the kept taps would mislead without that on all subcarriers."""
    return (abs(nmse_full_db - nmse_db) > _TRUNCATION_MATTERS_DB) & (nmse_full_db > _FULL_ROUNDING_DB)
