import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from feedback_plugins.codecs.neural.start import fit_predictor, plan_rota

VARIANCES = 0.5 ** np.arange(1, 9)


def test_a_still_channel_gets_new_components_in_each_report():
    rota, error = plan_rota(VARIANCES, np.ones((4, 4)), 1.0, 2)
    assert rota.tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert error == pytest.approx(0.25 ** np.arange(1, 5))


def test_independent_reports_get_no_rota():
    rota, error = plan_rota(VARIANCES, np.eye(4), 0.0, 2)
    assert rota.tolist() == [[0, 1]]
    assert error == pytest.approx(0.25)


@given(st.floats(0, 1), st.integers(1, 8))
def test_a_rota_is_never_worse_than_none(decay, length):
    rota, error = plan_rota(VARIANCES, toeplitz(decay ** np.arange(4)), decay, length)
    assert all(len(set(slot)) == length for slot in rota)
    assert error.max() <= 1 - VARIANCES[:length].sum() + 1e-12


def test_predictor_continues_a_sinusoid():
    rng = np.random.default_rng(0)
    phases = rng.choice([-0.8, 0.8], (500, 1)) * np.arange(3) + rng.uniform(0, 2 * np.pi, (500, 1))
    wave = np.exp(1j * phases).astype(np.complex64).reshape(500, 3, 1, 1, 1)
    filters = fit_predictor(wave[:, :2], wave[:, 1:])
    np.testing.assert_allclose(filters, [[np.cos(0.8), 0], [2 * np.cos(0.8), -1]], atol=1e-2)
