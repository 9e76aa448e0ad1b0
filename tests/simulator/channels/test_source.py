import pickle

import numpy as np
import pytest

import simulator
from feedback_plugins import InputError, Setup, views
from simulator.channels import csinet_rho
from simulator.channels.source import ChannelSource
from simulator.streams import Links

LINKS = Links(1, "test", 0, 8)


def source_of(channel=None, **sections):
    channel = {"model": "cost2100-indoor"} | (channel or {})
    scenario = simulator.load({"channel": channel, "codecs": ["perfect"]} | sections)
    return ChannelSource(scenario.channel, scenario.setup, scenario.arrays, trains=False)


@pytest.mark.parametrize(
    "options", [{}, {"time_model": {"alpha": 0.5, "sigma": 0.1}, "array_errors": {"gain_db": 3, "phase_deg": 20}}]
)
def test_each_link_has_unit_power_over_its_reports(options):
    realization = source_of(options, feedback={"reports": 3, "delay_s": 0.01}).draw(LINKS)
    now, later = realization.now.frequency(), realization.later.frequency()
    np.testing.assert_allclose((np.abs(now) ** 2).mean(axis=(1, 2, 3, 4)), 1, rtol=1e-4)
    np.testing.assert_allclose(later[:, 0], now[:, 2], atol=1e-4)
    np.testing.assert_allclose(
        realization.now.angular_delay(), views.to_angular_delay(now, realization.now.setup), atol=2e-3
    )
    np.testing.assert_array_equal(realization.gain, 1)


@pytest.mark.parametrize("model", ["cost2100-indoor", "cost2100-outdoor", "uma", "cdl-c"])
def test_a_moving_channel_is_the_same_one_between_its_reports(model):
    channel = {"model": model, "speed_kmh": 30, "array_errors": {"gain_db": 3, "phase_deg": 20}}
    sizes = {"bs": {"columns": 4}, "ofdm": {"subcarriers": 48}}
    coarse, fine = (
        source_of(channel, feedback={"reports": reports, "period_s": period_s}, **sizes).draw(LINKS)
        for reports, period_s in ((2, 0.004), (5, 0.001))
    )
    slots, columns = coarse.at(np.arange(5) * 0.001), np.array([0, 7, 47])
    np.testing.assert_allclose(slots.frequency()[:, ::4], coarse.now.frequency(), atol=1e-3)
    np.testing.assert_allclose(slots.at_subcarriers(columns), slots.frequency()[..., columns], atol=1e-3)
    ratios = fine.now.frequency() / slots.frequency()  # each drop has a scale of its own
    np.testing.assert_allclose(np.median(ratios.reshape(8, 5, -1), axis=-1).real.std(axis=1), 0, atol=1e-3)


def test_path_loss_is_relative_to_the_reference_loss():
    source = source_of({"path_loss": True, "reference_loss_db": 70})
    raw = source.model.draw(LINKS, np.zeros(1)).frequency()
    np.testing.assert_allclose(source.draw(LINKS).gain, 1e7 * (np.abs(raw) ** 2).mean(axis=(1, 2, 3, 4)), rtol=1e-4)
    with pytest.raises(InputError, match="no effect unless"):
        source_of({"reference_loss_db": 70})


def test_time_model_follows_its_recursion():
    alpha, sigma = 0.3, 0.01
    source = source_of({"time_model": {"alpha": alpha, "sigma": sigma}}, feedback={"reports": 4})
    now = source.draw(LINKS).now
    taps = now.angular_delay()
    taps = taps * 0.5 / np.abs(taps[:, :1]).max(axis=(2, 3, 4), keepdims=True)
    noise = (taps[:, 1:] - (1 - alpha**2) * taps[:, :-1]) / alpha**2
    assert (noise.real.std(), noise.imag.std()) == pytest.approx((sigma, sigma), rel=0.02)
    assert abs(np.mean(noise[:, 0] * noise[:, 1].conj())) < 0.1 * sigma**2
    beyond = np.fft.ifft(now.frequency())[..., 32:]
    np.testing.assert_allclose(beyond[:, 3], (1 - alpha**2) ** 3 * beyond[:, 0], atol=1e-5)
    np.testing.assert_allclose(source.draw(LINKS[5:6]).now.angular_delay()[0], now.angular_delay()[5], atol=1e-4)


def test_time_model_refuses_a_delay_between_reports():
    with pytest.raises(InputError, match=r"delay_s.*whole number of periods"):
        source_of({"time_model": {}}, feedback={"delay_s": 0.002})


@pytest.mark.parametrize("redraw", [False, True])
def test_array_errors_are_one_factor_for_each_port(redraw):
    sections = {"bs": {"columns": 1024}, "ofdm": {"subcarriers": 12}, "feedback": {"reports": 2}}
    errors = {"array_errors": {"gain_db": 1, "phase_deg": 10, "redraw": redraw}}

    def factors(links):
        ratio = (
            source_of(errors, **sections).draw(links).now.frequency()
            / source_of(**sections).draw(links).now.frequency()
        )
        assert np.median(np.abs(ratio / ratio[:, :1, ..., :1] - 1)) < 1e-5
        return ratio[:, 0, 0, :, 0]

    test, train = factors(LINKS), factors(Links(1, "train", 0, 1))
    assert (20 * np.log10(np.abs(test))).std(axis=1) == pytest.approx(1, rel=0.1)
    assert np.angle(test, deg=True).std(axis=1) == pytest.approx(10, rel=0.1)
    for other in (test[1], train[0]):
        assert (np.angle(other / test[0]).std() > 0.01) == redraw


def test_csinet_rho_is_the_literatures_recipe():
    rng, setup = np.random.default_rng(0), Setup(subcarriers=257)
    truth, recovered = (rng.normal(size=(3, 1, 1, 32, width, 2)) @ [1, 1j] for width in (257, 32))
    reference = csinet_rho.reference_of(truth)
    np.testing.assert_allclose(reference, views.ports_to_angles(truth)[..., :125], atol=1e-4)
    estimate = np.fft.fft(recovered, 257)[..., :125]
    norms = np.linalg.norm(reference, axis=3) * np.linalg.norm(estimate, axis=3)
    expected = (np.abs((reference.conj() * estimate).sum(axis=3)) / norms).mean(axis=(2, 3))
    np.testing.assert_allclose(csinet_rho.csinet_rho(reference, recovered, setup), expected, rtol=1e-5)
    np.testing.assert_array_equal(csinet_rho.csinet_rho(reference, 0 * recovered, setup), 0)


def test_csinet_rho_on_another_grid_is_one_for_a_channel_within_the_kept_taps():
    setup = Setup(first_tap=-4)
    taps = np.random.default_rng(0).normal(size=(2, 1, 1, 32, 32)).astype(np.complex64)
    reference = csinet_rho.reference_of(views.from_angular_delay(taps, setup))
    np.testing.assert_allclose(csinet_rho.csinet_rho(reference, taps, setup), 1, atol=1e-5)


def test_csinet_rho_is_a_column_only_on_request():
    source = source_of({"csinet_rho": True})
    taps = source.draw(LINKS).now.angular_delay()
    assert source_of().extra_metrics(LINKS, taps) == {}
    assert 0.9 < source.extra_metrics(LINKS, taps)["rho_csinet_125"].mean() < 1


def test_a_run_of_links_travels_without_its_file(tmp_path):
    path = tmp_path / "channels.npy"
    np.save(path, np.random.default_rng(0).normal(size=(20, 4, 16, 2)))
    source = source_of({"model": "file", "path": path, "axes": ["drop", "tx", "subcarrier", "real_imag"]})
    links = Links(1, "test", 5, 15)
    expected, parcel = source.draw(links[2:4]).now.frequency(), pickle.dumps(source.portable(links))
    path.unlink()
    np.testing.assert_array_equal(pickle.loads(parcel).draw(links[2:4]).now.frequency(), expected)
    assert source_of().portable(links) is None
