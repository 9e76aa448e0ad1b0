"""Figures from a codec's paper, which a study's standard table sets beside its own where the setting is the paper's."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Published:
    """One row of a paper's table, for an unquantised codeword sent at once and without errors.

    method: its name there. source: the citation.
    figures: by the name of a column of the results, the value at each ratio M/N.
    settings: the scenarios that it compares with, each as dotted keys and the values that they must have. A file is
    given by its name. causal: false if the paper's method looks ahead at later reports.
    """

    method: str
    source: str
    figures: dict[str, dict[float, float]] = field(hash=False)
    settings: tuple[dict[str, Any], ...] = field(hash=False)
    causal: bool = True


_SIZES: dict[str, Any] = {"bs.rows": 1, "bs.columns": 32, "bs.polarizations": 1, "ue.antennas": 1}
_SIZES |= {"feedback.taps": 32, "feedback.first_tap": 0, "channel.time_model": None}
_INDOOR_MODEL = _SIZES | {
    "channel.model": "cost2100-indoor",
    "channel.layout": "corner",
    "channel.carrier_hz": 5.3e9,
    "bs.horizontal_spacing": 0.5,
    "ofdm.subcarriers": 1024,
    "ofdm.spacing_hz": 20e6 / 1024,
}
_FOUR_REPORTS = {"feedback.reports": 4, "feedback.warmup": 0}


def _with_time_model(setting: dict[str, Any]) -> dict[str, Any]:
    still = {key: value for key, value in setting.items() if key != "channel.time_model"}
    return still | _FOUR_REPORTS | {"channel.time_model.alpha": 0.1, "channel.time_model.sigma": 1e-3}


def _file(name: str) -> dict[str, Any]:
    return _SIZES | {"channel.path": name}


#: The CsiNet authors' indoor data, and the layout on which their weights come within 0.3 dB of their figures.
CSINET_INDOOR = (_file("DATA_Htestin.mat"), _INDOOR_MODEL)
#: The same under the time model of ConvlstmCsiNet's paper, and the file that its authors make with it.
CONVLSTM_INDOOR = (*map(_with_time_model, CSINET_INDOOR), _file("DATA_Htestin_T.mat") | _FOUR_REPORTS)
#: No layout of the model reproduces the outdoor data, so only the files compare.
CONVLSTM_OUTDOOR = (_with_time_model(_file("DATA_Htestout.mat")), _file("DATA_Htestout_T.mat") | _FOUR_REPORTS)
