import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import simulator
from feedback_plugins import InputError
from simulator.analysis.savings import bits_to_reach
from simulator.study.planning.plan import make_plan


def gaussian(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]


def run_file(tmp_path, channel, codecs, **sections):
    np.save(tmp_path / "h.npy", channel)
    source = {"model": "file", "path": tmp_path / "h.npy", "axes": ["drop", "tx", "subcarrier"]}
    return simulator.run({"channel": source, "codecs": codecs, "link": {"snr_db": 10}} | sections).set_index("codec")


def test_a_tenth_of_the_energy_beyond_the_taps_is_minus_ten_db(tmp_path):
    taps = gaussian(20, 8, 64)
    for part, share in ((taps[..., :8], 0.9), (taps[..., 8:], 0.1)):
        part *= np.sqrt(share) / np.linalg.norm(part, axis=(1, 2), keepdims=True)
    row = run_file(tmp_path, np.fft.fft(taps), ["truncated"], feedback={"taps": 8}).loc["truncated"]
    assert row.nmse_full_db == pytest.approx(-10, abs=1e-3)
    assert row.nmse_db < -100
    assert row.bits == row.bits_max == 32 * 2 * 8 * 8


def test_zeros_give_zero_db_and_no_nan(tmp_path):
    row = run_file(tmp_path, gaussian(20, 8, 64), ["none"]).loc["none"]
    assert (row.nmse_db, row.rho, row.sgcs, row.bits) == (0, 0, 0, 0)
    assert row.nmse_full_db == pytest.approx(0, abs=1e-5)
    assert row.drop(["ratio"]).notna().all()


def test_scale_changes_nothing(tmp_path):
    codecs = ["truncated", {"id": "pca", "ratio": 0.25, "quantizer_bits": 4}]
    one, tiny = (run_file(tmp_path, scale * gaussian(400, 4, 24), codecs, feedback={"taps": 4}) for scale in (1, 1e-6))
    pd.testing.assert_frame_equal(one, tiny, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("tx", [4, 48, 64])
def test_perfect_mrt_on_rayleigh_meets_its_closed_form(tmp_path, tx):
    row = run_file(tmp_path, gaussian(100, tx, 256), ["perfect"]).loc["perfect"]
    expected = integrate.quad(lambda gain: np.log2(1 + 10 * gain) * stats.gamma.pdf(gain, tx), 0, 400, points=[tx])[0]
    assert row.rate == pytest.approx(expected, abs=0.01)
    assert (row.rho, row.sgcs) == pytest.approx((1, 1), abs=1e-4)


def test_the_seed_decides_the_numbers(small, monkeypatch, tmp_path):
    first = simulator.run(small)
    monkeypatch.setenv("CSILINK_CACHE", str(tmp_path / "another"))
    monkeypatch.setenv("CSILINK_THREADS", "3")
    pd.testing.assert_frame_equal(simulator.run(small), first, check_exact=True)
    assert not np.isin(simulator.run(small | {"seed": 2}).rate, first.rate).any()


def test_a_sweep_equals_its_points_and_trains_once(small):
    sweep = {"link.users": [1, 2], "feedback.delay_s": [0, "1/100"]}
    assert len(make_plan(small | {"sweep": sweep}).fits) == 2
    swept = simulator.run(small | {"sweep": sweep})
    single = simulator.run(simulator.load(small, ["link.users=2", "feedback.delay_s=0.01"]))
    assert list(swept.columns[:2]) == list(sweep)
    point = swept[(swept["link.users"] == 2) & (swept["feedback.delay_s"] == 0.01)]
    pd.testing.assert_frame_equal(point.iloc[:, 2:].reset_index(drop=True), single)


def test_training_on_another_channel_is_worse(small):
    matched, other = (simulator.run(small | extra) for extra in ({}, {"train_channel": {"model": "cost2100-outdoor"}}))
    assert other.rate[0] == matched.rate[0]
    assert other.nmse_db[2] > matched.nmse_db[2] + 3


def test_a_study_runs_until_its_intervals_are_narrow(small):
    results = simulator.run(small | {"drops": {"train": 300, "test": 5000, "until": {"half_width": 0.12}}})
    (drops,) = set(results.drops)
    assert 64 < drops < 5000 and results.rate_ci.max() <= 0.12
    assert simulator.run(small | {"drops": {"train": 300, "test": drops // 2}}).rate_ci.max() > 0.12


def test_bits_are_read_off_a_curve_in_log_bits():
    bits, quality = np.array([[400.0, 100, 200]]), np.array([[0.9, 0.7, 0.6]])  # the point at 200 bits is beaten
    assert bits_to_reach(np.array([0.8]), bits, quality) == pytest.approx(200)


def test_differences_are_paired_and_savings_are_exact_for_a_known_pair(small, tmp_path):
    ratios = ["1/4", "1/8", "1/16"]
    codecs = [{"id": "pca", "ratio": ratios, "label": "float"}, {"id": "pca", "ratio": ratios, "quantizer_bits": 16}]
    results = simulator.run(small | {"codecs": codecs, "baseline": "float"}, tmp_path / "out")
    differences, savings = (simulator.read_results(tmp_path / "out", table=name) for name in ("differences", "savings"))
    twins = differences[(differences.label == "pca ratio=1/8") & (differences.baseline == "float ratio=1/8")]
    assert twins.rate.abs().max() < 0.01 and twins.rate_ci.max() < results.rate_ci.min() / 10
    np.testing.assert_allclose(savings[savings.metric == "sgcs"].saved_percent, 50, atol=1)


def test_exported_weights_load_in_place_of_training(small, tmp_path, command):
    (tmp_path / "s.yaml").write_text(json.dumps(small))
    assert command("train", "s.yaml", "--out", "w")[0] == 0
    entry = {"id": "pca", "ratio": 0.25, "quantizer_bits": 4, "weights": "w/pca_ratio_1_4.npz"}
    assert not make_plan(small | {"codecs": [entry]}).fits
    assert simulator.run(small | {"codecs": [entry]}).rate.tolist() == simulator.run(small).rate[2:4].tolist()
    with pytest.raises(InputError, match=r"was trained with ratio = 0\.25, not 0\.5"):
        make_plan(small | {"codecs": [entry | {"ratio": 0.5}]})


def test_nothing_is_tested_on_drops_that_it_was_trained_on(tmp_path, command):
    for name, drops in (("h", 100), ("copy", 100), ("other", 50)):
        np.save(tmp_path / f"{name}.npy", gaussian(drops, 4, 24))
    channel = {"model": "file", "path": "h.npy", "axes": ["drop", "tx", "subcarrier"]}
    scenario = {"channel": channel, "codecs": ["pca"]}
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    assert command("train", "s.yaml", "--out", "w")[0] == 0
    loaded = scenario | {"codecs": [{"id": "pca", "weights": "w/pca.npz"}]}
    pd.testing.assert_frame_equal(simulator.run(loaded), simulator.run(scenario))
    with pytest.raises(InputError, match="first 20 at most"):
        make_plan(loaded | {"drops": {"test": 50}})
    with pytest.raises(InputError, match="it has the test drops"):
        make_plan(scenario | {"train_channel": channel | {"path": "copy.npy"}})
    (fit,) = make_plan(scenario | {"train_channel": channel | {"path": "other.npy"}}).fits.values()
    assert [len(split) for split in fit.splits] == [45, 5]


def test_weights_for_every_rank_load_from_one_name(small, tmp_path, command):
    entry = {"id": "mixture", "bits": 16}
    scenario = small | {"ue": {"antennas": 2}, "link": {"rank": "auto"}, "codecs": [entry]}
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    assert command("train", "s.yaml", "--out", "w")[0] == 0
    loaded = simulator.run(scenario | {"codecs": [entry | {"weights": "w/mixture.npz"}]}, "out")
    pd.testing.assert_frame_equal(loaded, simulator.run(scenario))
    assert not make_plan("out/scenario.yaml").fits


def test_the_columns_of_users_and_layers_add_up(small):
    changes = {"ue": {"antennas": 2}, "link": {"snr_db": 10, "users": 2}, "sweep": {"link.rank": [1, 2]}}
    results = simulator.run(small | changes)
    one, two = (results[results["link.rank"] == rank] for rank in (1, 2))
    assert "sgcs_layer3" not in results and one.sgcs_layer2.isna().all()
    np.testing.assert_allclose(one.sgcs_layer1, one.sgcs)
    np.testing.assert_allclose((two.sgcs_layer1 + two.sgcs_layer2) / 2, two.sgcs)
    np.testing.assert_allclose(2 * results.user_throughput_mbps, results.throughput_mbps)
    assert (results.user_throughput_p5_mbps < results.user_throughput_mbps).all()
    assert "user_throughput_mbps" not in simulator.run(small | {"link": {"throughput": "none"}})
