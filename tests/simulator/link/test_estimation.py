from dataclasses import replace

import numpy as np
import pytest

from feedback_plugins.dimensions import Setup
from simulator.channels.response import DenseResponse, PathResponse
from simulator.link.config import EstimationConfig
from simulator.link.estimation import estimate
from simulator.streams import Links

SETUP = Setup(columns=8, subcarriers=240, spacing_hz=15e3, subbands=4, taps=4, reports=2)
LINKS = Links(1, "test", 0, 20)


def error_db(truth, gain=None, **config):
    found = estimate(truth, EstimationConfig(**config), LINKS, gain).frequency()
    return 10 * np.log10(np.mean(np.abs(found - truth.frequency()) ** 2))


@pytest.fixture
def truth(bench):
    delays_s = np.random.default_rng(0).uniform(0, 1e-6, (20, 6))
    return PathResponse(SETUP, bench.gaussian(20, 2, 1, 8, 6) / np.float32(6**0.5), delays_s)


def test_the_ideal_estimate_is_the_channel(truth):
    assert estimate(truth, EstimationConfig(), LINKS) is truth


def test_ls_on_every_subcarrier_errs_by_the_noise(truth):
    assert error_db(truth, method="ls", density=12, snr_db=7) == pytest.approx(-7, abs=0.1)
    assert error_db(truth, np.full(20, 0.1), method="ls", density=12, snr_db=7) == pytest.approx(3, abs=0.1)


def test_ls_between_pilots_keeps_two_thirds_of_the_noise():
    flat = DenseResponse(SETUP, np.ones((20, 2, 1, 8, 240), np.complex64))
    inside = 19 / 20  # of the band; beyond the outer pilots all of the noise stays
    assert error_db(flat, method="ls", snr_db=0) == pytest.approx(10 * np.log10(1 - inside / 3), abs=0.2)


def test_lmmse_on_a_white_channel_meets_its_closed_form(bench):
    setup = replace(SETUP, columns=64, subcarriers=24)
    white = DenseResponse(setup, bench.rayleigh(setup, 20))
    assert error_db(white, method="lmmse", density=12, snr_db=0) == pytest.approx(10 * np.log10(1 / 2), abs=0.1)


@pytest.mark.parametrize("snr_db", [-10, 0, 10, 20, 40])
def test_lmmse_beats_ls_and_gains_from_more_pilots(truth, snr_db):
    sparse, dense = (error_db(truth, method="lmmse", snr_db=snr_db, density=density) for density in (1, 3))
    assert dense + 2 < sparse < error_db(truth, method="ls", snr_db=snr_db) - 1


def test_the_codec_sees_the_estimate_and_is_scored_against_the_truth(bench):
    estimation = {"method": "ls", "density": 12, "snr_db": 10}
    found = bench.means(SETUP, bench.rayleigh(SETUP, 10), estimation=estimation)
    assert found["nmse_full"] == pytest.approx(0.1, rel=0.03)
