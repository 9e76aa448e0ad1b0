"""What the base station expects of a set of users, going by their reports alone, and its choice among them."""

import numpy as np

from simulator.link.estimation import evenly_spaced
from simulator.link.sinr import stream_sinr, user_rates

_BANDS = 32  # of a report, enough to judge a wideband choice by


def expected_rates(gram: np.ndarray, active: np.ndarray, snr: np.ndarray, precoder: str) -> np.ndarray:
    """The rates [..., trial, user] if the reports were the channels. The arguments are those of `stream_sinr`."""
    sampled = gram.take(evenly_spaced(gram.shape[-1], _BANDS), axis=-1)
    return user_rates(stream_sinr(sampled, sampled, active, snr, precoder))


def select_greedily(gram: np.ndarray, wanted: np.ndarray, snr: np.ndarray, precoder: str, tx: int) -> np.ndarray:
    """Add the user who raises the expected sum rate most, until nobody raises it.

    wanted: bool [..., snr, user, layer], the layers that each user would get. Returns those of the chosen users.
    """
    *leading, snrs, users, _ = wanted.shape
    chosen, best = np.zeros((*leading, snrs, users), bool), np.full((*leading, snrs), -1.0)
    growing, alone = np.ones(best.shape, bool), np.eye(users, dtype=bool)
    snr = np.repeat(snr, users, axis=-2)
    while growing.any():
        trials = (chosen[..., None, :] | alone)[..., None] & wanted[..., None, :, :]
        allowed = growing[..., None] & ~chosen & (trials.sum(axis=(-1, -2)) <= tx)
        active = (trials & allowed[..., None, None]).reshape(*leading, snrs * users, -1)
        rates = np.where(allowed, expected_rates(gram, active, snr, precoder).sum(axis=-1).reshape(allowed.shape), -1)
        growing = rates.max(axis=-1) > best
        best = np.maximum(best, rates.max(axis=-1))
        chosen |= alone[rates.argmax(axis=-1)] & growing[..., None]
    return wanted & chosen[..., None]
