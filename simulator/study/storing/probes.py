"""Spot checks of stored work: a little of it is done again, and must come out as it did."""

import numpy as np

from feedback_plugins.contract import Codec, TrainingData
from simulator.metrics.averages import Samples
from simulator.metrics.by_report import PREFIX

#: A few numbers [drop, value] for each thing that is probed, as JSON data.
Probes = dict[str, list[list[float]]]

DROPS = 8
_TIMES = {"encode_s", "decode_s"}


def of_drops(data: TrainingData) -> Probes:
    arrays = {name: getattr(data, name) for name in ("train", "validation", "train_later", "validation_later")}
    return {name: _sketch(array[:DROPS]) for name, array in arrays.items() if array is not None} | {
        "seed": [[data.seed]]
    }


def of_codec(codec: Codec, reports: np.ndarray) -> Probes:
    """What a loaded codec makes of the first of `reports` [drop, report, ...]."""
    bits = codec.encode_sequence(np.array(reports[:DROPS]))
    return {"decoded": _sketch(codec.decode_sequence(bits.masked(), np.ones(bits.lengths.shape, bool)))}


def agree(found: Probes, stored: Probes) -> bool:
    for name in found.keys() & stored.keys():
        new, old = np.array(found[name]), np.array(stored[name])
        if new.shape != old.shape or not _most(np.abs(new - old).max(axis=1) <= 1e-3 * np.abs(old).max(axis=1)):
            return False
    return True


def same_samples(found: Samples, stored: Samples) -> bool:
    """Whether the results of some drops are those that were stored for them."""
    names = {name for name in found if "/" not in name and not name.startswith(PREFIX)} - _TIMES
    if any(name not in stored or stored[name].shape != found[name].shape for name in names):
        return False
    same = np.ones(len(found["rate"]), bool)
    for name in names:
        rounding = 1e-10 if name == "nmse" else 1e-5
        close = np.isclose(found[name], stored[name], rtol=1e-4, atol=rounding, equal_nan=True)
        same &= close.reshape(len(same), -1).all(axis=1)
    return _most(same)


def _most(same: np.ndarray) -> bool:
    """In another batch or on another processor, rounding may tip a quantiser in one of the drops."""
    return bool(np.count_nonzero(~same) <= len(same) // DROPS)


def _sketch(drops: np.ndarray) -> list[list[float]]:
    """Fixed projections of each of `drops` [drop, ...], which any change to it moves."""
    values = drops.reshape(len(drops), -1)
    places = np.arange(values.shape[1]) % 4093
    sums = np.stack([values @ np.exp(1j * step * places**2) for step in (0.7548776662, 0.5698402910)], axis=1)
    return sums.view(float).tolist()
