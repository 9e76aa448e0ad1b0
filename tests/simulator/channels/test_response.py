import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback_plugins import Setup
from feedback_plugins.views import ANGULAR_DELAY, FREQUENCY
from simulator.channels import response as responses
from simulator.channels.response import DenseResponse, PathResponse, TapResponse


def assert_as_dense(response, matrix):
    dense = DenseResponse(response.setup, matrix.astype(np.complex64))
    for view in (FREQUENCY, ANGULAR_DELAY):
        np.testing.assert_allclose(view.of(response), view.of(dense), atol=1e-4 * np.abs(matrix).max())
    columns = np.array([0, 7, 39])
    np.testing.assert_allclose(response.at_subcarriers(columns), matrix[..., columns], atol=1e-4 * np.abs(matrix).max())
    np.testing.assert_allclose(response.energy(), dense.energy(), rtol=1e-4)
    (vectors, values), (true_vectors, true_values) = response.eigenpairs(dense.setup), dense.eigenpairs(dense.setup)
    np.testing.assert_allclose(values, true_values, rtol=1e-3)
    np.testing.assert_allclose(np.abs(np.vecdot(vectors, true_vectors, axis=-2)), 1, atol=1e-3)


@given(st.sampled_from([40, 41, 257, 1024]), st.integers(1, 13), st.integers(-4, 4))
def test_closed_forms_equal_the_sum_over_subcarriers(subcarriers, subbands, first_tap):
    setup = Setup(columns=6, rx=2, subcarriers=subcarriers, subbands=subbands, taps=16, first_tap=first_tap, rank=2)
    rng = np.random.default_rng(subbands)
    gains = (rng.normal(size=(4, 2, 2, 6, 16, 2)) @ [1, 1j]).astype(np.complex64)
    delays_s = rng.uniform(size=(4, 16)) * np.array([[1e-8], [1e-6], [4e-6], [4e-5]])
    ramps = np.exp(-2j * np.pi * delays_s[:, None, None, :, None] * setup.spacing_hz * np.arange(subcarriers))
    assert_as_dense(PathResponse(setup, gains, delays_s), gains @ ramps)
    padded = np.zeros((4, 2, 2, 6, subcarriers), complex)
    padded[..., setup.tap_indices] = np.fft.ifftshift(gains, axes=-2)
    assert_as_dense(TapResponse(setup, gains), np.fft.fft2(padded, norm="ortho"))


@pytest.mark.parametrize(("subcarriers", "subbands"), [(612, 13), (1272, 14), (3276, 18), (1740, 5), (1163, 12)])
def test_so_do_those_on_nr_subbands_whose_last_is_narrower_than_its_nodes_are_many(subcarriers, subbands):
    setup = Setup(columns=6, rx=2, subcarriers=subcarriers, subbands=subbands, subband_grid="nr", rank=2)
    rng = np.random.default_rng(subbands)
    gains = (rng.normal(size=(3, 1, 2, 6, 16, 2)) @ [1, 1j]).astype(np.complex64)
    delays_s = rng.uniform(size=(3, 16)) * np.array([[1e-8], [1e-6], [4e-6]])
    ramps = np.exp(-2j * np.pi * delays_s[:, None, None, :, None] * setup.spacing_hz * np.arange(subcarriers))
    assert_as_dense(PathResponse(setup, gains, delays_s), gains @ ramps)


def test_a_large_drop_has_the_same_eigenvectors_a_few_times_at_once(monkeypatch):
    setup = Setup(columns=4, subcarriers=48, taps=4)
    taps = np.random.default_rng(0).standard_normal((2, 5, 1, 4, 8), np.float32).view(np.complex64)
    whole = TapResponse(setup, taps).eigenpairs(setup)
    monkeypatch.setattr(responses, "_RUN_ENTRIES", 2 * 2 * 4 * 48)
    for in_runs, at_once in zip(TapResponse(setup, taps).eigenpairs(setup), whole, strict=True):
        np.testing.assert_allclose(in_runs, at_once, atol=1e-5)
