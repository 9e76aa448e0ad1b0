from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback_plugins import Setup, TrainingData, create
from feedback_plugins.bits.allocation import allocate_bits
from feedback_plugins.checks import SMALL_SETUP, check_codec, toy_reports
from feedback_plugins.linalg import klt

SETUP = Setup(columns=4, taps=8, subcarriers=32, reports=4)
VARIANCES = 0.7 ** np.arange(32)


def gaussian(drops, seed, reports=4):
    """Unchanging channels with the eigenvalues VARIANCES in a fixed random basis."""
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(32, 32, 2)) @ [1, 1j])[0]
    values = (np.random.default_rng(seed).normal(size=(drops, 32, 2)) @ [1, 1j] * np.sqrt(VARIANCES)) @ basis
    return np.repeat(values.reshape(drops, 1, 1, 4, 8), reports, axis=1).astype(np.complex64)


def fitted(train, setup=SETUP, **params):
    codec = create("pca", setup, **params)
    codec.load(codec.fit(TrainingData(train, train[:8])))
    return codec


def error_db(codec, reports):
    decoded = codec.decode_sequence(codec.encode_sequence(reports).masked(), np.ones(reports.shape[:2], bool))
    return 10 * np.log10(np.sum(np.abs(decoded - reports) ** 2) / np.sum(np.abs(reports) ** 2))


@pytest.mark.parametrize(
    "params", [{}, {"quantizer_bits": 3}, {"bits": 45}, {"ratio": 7 / 128}, {"causal": False, "quantizer_bits": 4}]
)
def test_contract(params):
    assert not any(check_codec("pca", replace(SMALL_SETUP, rx=2), **params).values())


@pytest.mark.parametrize(("causal", "reports", "kept"), [(True, 4, 4), (False, 4, 16), (False, 2, 8), (False, 8, 16)])
def test_error_is_the_tail_of_the_spectrum(causal, reports, kept):
    codec = fitted(gaussian(4000, 1), ratio=1 / 8, causal=causal)
    expected = 10 * np.log10(VARIANCES[kept:].sum() / VARIANCES.sum())
    assert error_db(codec, gaussian(2000, 2, reports)) == pytest.approx(expected, abs=0.2)


def test_subspace_iteration_matches_the_whole_decomposition(monkeypatch):
    train = toy_reports(SMALL_SETUP, "angular_delay", 500)
    whole = error_db(fitted(train, SMALL_SETUP, ratio=1 / 8), train)
    monkeypatch.setattr(klt, "_FULL_SIZE", 16)
    assert error_db(fitted(train, SMALL_SETUP, ratio=1 / 8), train) == pytest.approx(whole, abs=0.02)


def test_allocation_beats_equal_widths_at_the_same_size():
    train, test = gaussian(4000, 1), gaussian(500, 2)
    equal, allocated = (fitted(train, ratio=1 / 2, quantizer_bits=3, allocate=choice) for choice in (False, True))
    budget = fitted(train, bits=96)
    for codec in (equal, allocated, budget):
        assert (codec.encode_sequence(test).lengths == 96).all()
    assert error_db(budget, test) < error_db(allocated, test) + 0.05
    assert error_db(allocated, test) < error_db(equal, test) - 2


@given(st.lists(st.floats(1e-3, 1e3), min_size=3, max_size=3), st.integers(1, 9))
def test_allocation_is_the_best_of_all(variances, total):
    lloyd_max = np.array([1, 0.3634, 0.1175, 0.03454, 0.009497, 0.002499, 6.44e-4, 1.63e-4, 4.1e-5, 1.04e-5])
    best = min(lloyd_max[list(widths)] @ variances for widths in product(range(10), repeat=3) if sum(widths) == total)
    widths = allocate_bits(np.array(variances), total)
    assert widths.sum() == total
    assert lloyd_max[widths] @ variances <= 1.02 * best
