import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from feedback_plugins.codecs.mixture import tree
from feedback_plugins.codecs.mixture.classes import allocate


def round_trip(values, scales, widths, seed=0):
    bits = np.zeros(widths.sum(), np.uint8)
    tree.search(values, scales, widths, seed, bits)
    return tree.walk(bits, scales, widths, seed)


@pytest.mark.parametrize(("rate", "scalar_db"), [(0.5, 1.67), (1, 4.40), (2, 9.30)])
def test_the_code_lies_between_lloyd_max_and_the_rate_distortion_bound(rate, scalar_db):
    # Lloyd-Max figures for a Gaussian; half a bit is one bit for every other value.
    shares = allocate(np.ones((1, 200)), int(200 * rate))
    values = np.random.default_rng(0).normal(size=(100, 200)).astype(np.float32)
    decoded = [round_trip(row, shares["scale"][0], shares["width"][0], seed) for seed, row in enumerate(values)]
    snr_db = 10 * np.log10(np.sum(values**2) / np.sum((values - decoded) ** 2))
    assert scalar_db + 0.5 < snr_db < 6.02 * rate


@given(st.lists(st.integers(0, tree.MAX_WIDTH), min_size=1, max_size=30), st.integers(0, 2**20))
def test_a_codeword_is_found_again(widths, seed):
    widths, scales = np.array(widths, np.int32), np.ones(len(widths), np.float32)
    codeword = tree.walk(np.random.default_rng(seed).integers(0, 2, widths.sum(), np.uint8), scales, widths, seed)
    np.testing.assert_array_equal(round_trip(codeword, scales, widths, seed), codeword)


def test_a_tree_that_fits_in_the_beam_is_searched_exhaustively():
    widths, scales = np.array([1, 0, 1, 1, 0, 1, 1], np.int32), np.linspace(2, 1, 7, dtype=np.float32)
    names = np.unpackbits(np.arange(32, dtype=np.uint8)[:, None], axis=1)[:, 3:].copy()
    codebook = np.array([tree.walk(name, scales, widths, 0) for name in names])
    for values in np.random.default_rng(1).normal(size=(50, 7)).astype(np.float32):
        nearest = codebook[np.argmin(np.sum((codebook - values) ** 2, axis=1))]
        np.testing.assert_array_equal(round_trip(values, scales, widths), nearest)


@given(st.integers(1, 150), st.floats(0, 2))
@example(12, 0.0)
def test_allocation_spends_every_bit(bits, decay):
    shares = allocate(np.arange(1.0, 101)[None] ** -decay, bits)
    assert shares["width"][0, : shares["length"][0]].sum() == bits
    assert shares["width"].min() >= 0
    assert np.all(shares["scale"][0, : shares["length"][0]] > 0)


def test_allocation_gives_one_more_bit_for_four_times_the_variance():
    shares = allocate(np.array([[16.0, 4, 1, 1e-6]]), 12)
    assert shares["length"][0] == 3
    np.testing.assert_allclose(np.diff(-np.log2(1 - shares["kept"][0]) / 2), -1, atol=1e-3)
