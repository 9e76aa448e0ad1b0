"""Which users share a slot, and on how many layers: a greedy search for the greatest weighted sum of expected rates."""

from typing import NamedTuple

import numpy as np

from feedback_plugins.kernels import kernel
from simulator.link.sharing import efficiency, shared_sinr

_PATIENCE = 2  # steps that gain nothing before the search ends: a cost that one more stream brings may come only once
_LOWERED = 0.9  # of the expected rate on fewer layers than were reported, which the report was not made for
_WHOLE = 0
_CLEARLY = 1 + 1e-9  # users on the highest MCS tie exactly, and rounding must not choose among them

_kernel = kernel(fastmath=True, error_model="numpy")


class Rules(NamedTuple):
    """whole_ranks: a user gets all the layers that it reported, or none. keeps_apart: see `Precoder`."""

    serve_all: bool
    whole_ranks: bool
    keeps_apart: bool
    rx: int
    tx: int


@_kernel
def pair(
    gram: np.ndarray, alone: np.ndarray, leakage: np.ndarray, ranks: np.ndarray, weights: np.ndarray, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """The layers and the expected bit/s/Hz, both [drop, snr, user].

    gram: of the unit rows [drop, band, row, row], where row = user · layers + layer.
    alone, leakage: [drop, snr, user, layer], see `shared_sinr`. ranks, weights: [drop, snr, user].
    """
    layers, rates = np.zeros(ranks.shape, np.int64), np.zeros(ranks.shape)
    for drop, snr in np.ndindex(*ranks.shape[:2]):
        at = drop, snr
        problem = gram[drop], alone[at], leakage[at], ranks[at], weights[at], rules
        if rules.whole_ranks or not rules.serve_all:
            _search(*problem, _WHOLE, layers[at], rates[at])
        # A user's next layer is the cheapest step, but may keep better users out. So lower ceilings are tried too.
        for ceiling in range(1, 0 if rules.whole_ranks else ranks[at].max() + 1):
            _search(*problem, ceiling, layers[at], rates[at])
    return layers, rates


@_kernel
def _search(
    gram: np.ndarray,
    alone: np.ndarray,
    leakage: np.ndarray,
    ranks: np.ndarray,
    weights: np.ndarray,
    rules: Rules,
    ceiling: int,
    best_layers: np.ndarray,
    best_rates: np.ndarray,
) -> None:
    """Add the best layer up to the `ceiling`, or the best user with its `_WHOLE` rank, again and again.

    The best set met replaces `best_layers`, if it beats them.
    """
    users, most = alone.shape
    size = min(users * most, rules.tx)
    # As RZF's for a usual number of streams. Were it to follow their number, the inverse could not just grow.
    loading = (min(users, max(rules.tx // 4, 1)) / np.maximum(alone, 1e-30) + 1e-6).ravel()
    inverse, trial = np.zeros((2, len(gram), size, size), np.complex128)
    chosen, layers, rates = np.zeros(size, np.int64), np.zeros(users, np.int64), np.zeros(users)
    steps, allowed = (ranks, ranks) if ceiling == _WHOLE else (np.ones_like(ranks), np.minimum(ranks, ceiling))
    count, best, misses = 0, -1.0, 0
    to_beat = np.sum(weights * best_rates) if best_layers.any() else -1.0
    while misses < _PATIENCE or rules.serve_all:
        winner, greatest = -1, -1.0
        if rules.serve_all and not layers[-1]:
            winner = int(np.argmin(layers))
        for user in range(users if winner < 0 else 0):
            step = steps[user]
            if layers[user] + step <= allowed[user] and count + step <= size:
                _grow(gram, loading, inverse, trial, chosen, count, user * most + layers[user], step)
                layers[user] += step
                _rates(gram, loading, trial, chosen[: count + step], layers, ranks, alone, leakage, rules, rates)
                layers[user] -= step
                value = np.sum(weights * rates)
                if value > _CLEARLY * greatest:
                    winner, greatest = user, value
        if winner < 0:
            break
        step = steps[winner]
        _grow(gram, loading, inverse, inverse, chosen, count, winner * most + layers[winner], step)
        count, layers[winner] = count + step, layers[winner] + step
        if layers[-1] or not rules.serve_all:
            _rates(gram, loading, inverse, chosen[:count], layers, ranks, alone, leakage, rules, rates)
            misses += 1
            value = np.sum(weights * rates)
            if value > _CLEARLY * best:
                best, misses = value, 0
            if value > _CLEARLY * to_beat:
                to_beat = value
                best_layers[:] = layers
                best_rates[:] = rates


@_kernel
def _grow(
    gram: np.ndarray,
    loading: np.ndarray,
    inverse: np.ndarray,
    grown: np.ndarray,
    chosen: np.ndarray,
    count: int,
    first_row: int,
    rows: int,
) -> None:
    """Border the `inverse` [band, stream, stream] of the first `count` chosen rows' loaded Gram matrix with more."""
    border = np.empty(count + rows, np.complex128)
    for size in range(count, count + rows):
        new, source = first_row + size - count, inverse if size == count else grown
        chosen[size] = new
        for band in range(len(gram)):
            schur = 1 + loading[new]
            for row in range(size):
                total = 0j
                for other in range(size):
                    total += source[band, row, other] * gram[band, chosen[other], new]
                border[row] = total
                schur -= (gram[band, new, chosen[row]] * total).real
            reciprocal = 1 / max(schur, loading[new])
            for row in range(size):
                scaled = border[row] * reciprocal
                for other in range(size):
                    grown[band, row, other] = source[band, row, other] + scaled * border[other].conjugate()
                grown[band, row, size], grown[band, size, row] = -scaled, -scaled.conjugate()
            grown[band, size, size] = reciprocal


@_kernel
def _rates(
    gram: np.ndarray,
    loading: np.ndarray,
    inverse: np.ndarray,
    chosen: np.ndarray,
    layers: np.ndarray,
    ranks: np.ndarray,
    alone: np.ndarray,
    leakage: np.ndarray,
    rules: Rules,
    rates: np.ndarray,
) -> None:
    bands, most = len(gram), alone.shape[1]
    rates[:] = 0
    for stream, row in enumerate(chosen):
        user, layer = divmod(row, most)
        kept, overlap = 1.0, 0.0
        if rules.keeps_apart:
            shares, reciprocals = 0.0, 0.0
            for band in range(bands):
                share = max(1 / inverse[band, stream, stream].real - loading[row], 1e-3)
                shares, reciprocals = shares + share, reciprocals + 1 / share
            kept = np.sqrt(shares / reciprocals)  # near the geometric mean, which a rate follows
        else:
            for other in chosen:
                for band in range(bands if other // most != user else 0):
                    overlap += abs(gram[band, row, other]) ** 2 / bands
        sinr = shared_sinr(
            alone[user, layer], kept, overlap, leakage[user, layer], layers[user], len(chosen), rules.rx, rules.tx
        )
        rates[user] += efficiency(sinr) * (_LOWERED if layers[user] < ranks[user] else 1)
