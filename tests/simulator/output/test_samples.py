"""Single reports: their metrics, their plots, and the bits and channels of the first drops."""

import io
import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import simulator
from feedback_plugins import Setup, create
from simulator.bs.decoding import hold_last
from simulator.output import figures, samples
from simulator.output.folder import stored_samples
from simulator.output.sample_curves import stored_curves
from simulator.study.storing.store import Store

STUDY = {
    "drops": {"test": 6, "keep": 3},
    "channel": {"model": "cost2100-indoor", "csinet_rho": True, "speed_kmh": 10},
    "bs": {"columns": 4, "polarizations": 2},
    "ue": {"antennas": 2},
    "ofdm": {"subcarriers": 48, "subbands": 4},
    "feedback": {"reports": 4, "warmup": 1, "taps": 8},
    "uplink": {"loss": 0.2},
    "link": {"snr_db": [0, 15], "users": 2, "rank": "auto"},
    "codecs": [{"id": "top-k", "bits": [200, 400]}, {"id": "nr-type1", "criterion": "sgcs"}],
    "plots": [{"x": "sgcs", "y": "cdf"}, {"x": "report", "y": "rate", "where": {"codec": "top-k"}}],
}
KEYS = ["label", "snr_db"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CSILINK_CACHE", str(folder / "cache"))
        simulator.run(STUDY, folder / "out")
    return folder / "out"


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "save_figures", lambda folder, drawings: None)


def test_the_samples_average_to_the_results(folder):
    rows, results = simulator.read_samples(folder), simulator.read_results(folder).set_index(KEYS)
    assert len(rows) == len(rows.drop_duplicates([*KEYS, "drop", "user", "report"])) == 3 * 2 * 6 * 2 * 3
    assert rows.report.unique().tolist() == [1, 2, 3] and 0.6 < rows.received.mean() < 1
    assert rows.sgcs_layer2.isna().any() and rows.sgcs_layer2.notna().any()
    rows = rows.astype({"label": str})

    def mean(values):
        return values.groupby([rows[key] for key in KEYS]).mean()

    plain = ["bits", "rho", "rho_csinet_125", "sgcs", "sgcs_layer1", "sgcs_layer2", "rank", "user_throughput_mbps"]
    found = {name: mean(rows[name]) for name in plain}
    found |= {name: 10 * np.log10(mean(10 ** (rows[name] / 10))) for name in ("nmse_db", "nmse_full_db")}
    found["rate"] = 2 * mean(rows.rate)
    found["throughput_mbps"] = 2 * mean(rows.throughput_mbps * rows.slots) / mean(rows.slots)
    found["bler"] = mean(rows.bler.fillna(0) * rows.blocks) / mean(rows.blocks)
    assert set(found) | {"received", "slots", "blocks"} == set(rows.columns[rows.columns.get_loc("time_s") + 1 :])
    for name, values in found.items():
        np.testing.assert_allclose(values.loc[results.index], results[name], rtol=1e-5, err_msg=name)
    by_user = rows.groupby([*KEYS, "drop", "user"]).rate.mean()
    np.testing.assert_allclose(by_user.groupby(KEYS).quantile(0.05).loc[results.index], results.user_rate_p5, rtol=1e-5)


def test_the_command_prints_the_chosen_samples_piece_by_piece(folder, command, monkeypatch):
    rows = simulator.read_samples(folder).query("snr_db == 15 and user == 1 and report != 2")
    monkeypatch.setattr(samples, "_ROWS_AT_ONCE", 7)
    where = ["--where=snr_db=15", "--where=user=1", "--where=report=[1, 3]"]
    printed = pd.read_csv(io.StringIO(command("table", folder, "--samples", *where, "--columns=label,drop,rate")[1]))
    assert printed.label.tolist() == rows.label.tolist() and printed["drop"].tolist() == rows["drop"].tolist()
    np.testing.assert_allclose(printed.rate, rows.rate, rtol=1e-6)
    assert command("table", folder, "--samples", "--format=markdown", *where)[1].startswith("| Codec | Drop | User |")
    for mistake, message in {"--where=drop=6": "no sample with drop", "--where=sgcs=1": "cannot be chosen"}.items():
        assert message in command("table", folder, "--samples", mistake)[1]


def test_the_plots_are_the_distribution_and_the_mean_at_each_report(folder):
    assert (folder / "cdf_vs_sgcs.png").exists() and (folder / "rate_vs_report.pdf").exists()
    where = {"label": "top-k bits=200", "snr_db": 15}
    rows = simulator.read_samples(folder, where=where)
    (line,) = simulator.plot(rows, "rate", "cdf", Figure().subplots()).lines
    np.testing.assert_allclose(line.get_xydata()[1:], np.c_[np.sort(rows.rate), np.arange(1, 37) / 36])
    assert line.axes.get_xlabel() == "User rate (bit/s/Hz)"
    over_time = {y: stored_curves(stored_samples(folder), "report", y, where) for y in ("nmse_db", "rate")}
    np.testing.assert_allclose(
        10 ** (over_time["nmse_db"].nmse_db / 10), (10 ** (rows.nmse_db / 10)).groupby(rows.report).mean(), rtol=1e-5
    )
    sums = rows.groupby(["report", "drop"]).rate.sum().groupby("report")
    np.testing.assert_allclose(
        over_time["rate"][["rate", "rate_ci"]], np.c_[sums.mean(), 2.5706 * sums.sem()], rtol=1e-4
    )
    with pytest.raises(simulator.InputError, match="read_samples"):
        simulator.plot(simulator.read_results(folder), "sgcs", "cdf")
    with pytest.raises(simulator.InputError, match=r"plots\.0: no column 'user_rate_p5'"):
        simulator.run(STUDY | {"plots": [{"x": "user_rate_p5", "y": "cdf"}]})


def test_a_folder_without_its_store_says_what_it_lacks(folder, command):
    shutil.copytree(folder, "sent", ignore=shutil.ignore_patterns(".store", "cdf_*"))
    status, printed = command("table", "sent", "--samples")
    assert status == 2 and "missing from its hidden folder .store" in printed
    assert command("report", "sent")[0] == 0


def decoded(group):
    """As the manual says: each report goes to the decoder of its rank."""
    received, whole = group["received"][:], np.zeros(group["recovered"].shape, np.complex64)
    for decoder in json.loads(group.attrs["decoders"]):
        codec = create(group.attrs["codec"], setup := Setup(**decoder["setup"]), **decoder["params"])
        own = received & (group["rank"][:] == setup.rank) if "rank" in group else received
        values = codec.decode_sequence(np.concatenate(group["bits"][:] * own[..., None]), np.concatenate(own))
        whole[own, : values.shape[2]] = values[np.concatenate(own)]
    return hold_last(
        np.concatenate(whole / group["scale"][:].reshape(*own.shape[:2], 1, 1, 1, 1)), np.concatenate(received)
    )


def test_the_kept_bits_decode_to_the_kept_channels_and_these_give_the_samples(folder):
    with h5py.File(folder / "recovered.h5") as file:
        assert file.attrs["format_version"] == 1
        assert [group.attrs["snr_db"].tolist() for group in file.values()] == [[0, 15], [0, 15], [0], [15]]
        assert file["0/true"] == file["1/true"] and set(np.unique([file["2/rank"], file["3/rank"]])) == {1, 2}
        for group in file.values():
            np.testing.assert_allclose(decoded(group), np.concatenate(group["recovered"]), atol=1e-5)
            where = {"label": group.attrs["label"], "snr_db": group.attrs["snr_db"][0], "drop": [0, 1, 2]}
            rows = simulator.read_samples(folder, where=where)
            assert (group["lengths"][..., 1:].ravel() + 1 == rows.bits).all()  # with the rank indicator
            if group.attrs["view"] == "angular_delay":
                true, recovered = (group[name][:, :, 1:].reshape(len(rows), -1) for name in ("true", "recovered"))
                errors = np.linalg.norm(true - recovered, axis=1) / np.linalg.norm(true, axis=1)
                np.testing.assert_allclose(20 * np.log10(errors), rows.nmse_db, atol=1e-3)


def test_damaged_bits_and_a_faint_estimate_are_kept_as_the_decoder_met_them(small, tmp_path, no_figures):
    small |= {
        "drops": {"test": 8, "keep": 99},
        "codecs": ["top-k", "none"],
        "link": {"snr_db": 0, "throughput": "none"},
    }
    small |= {"uplink": {"bit_error_rate": 0.003, "crc_bits": 0}, "estimation": {"method": "lmmse", "snr_db": -20}}
    simulator.run(small, tmp_path / "out")
    with h5py.File(tmp_path / "out/recovered.h5") as file:
        group = file["0"]
        assert len(group["bits"]) == 8 and (group["bits"][:] != group["sent_bits"][:]).any()
        assert (group["scale"][:] != 1).any() and not file["1/lengths"][:].any()
        np.testing.assert_allclose(decoded(group), np.concatenate(group["recovered"]), atol=1e-5)


def test_a_study_that_is_extended_keeps_what_an_unbroken_one_does(small, tmp_path, no_figures, capsys):
    small |= {"codecs": ["top-k"], "feedback": {"reports": 1, "taps": 8}, "link": {"snr_db": 0, "throughput": "none"}}
    for out, steps in {"steps": [(20, 0), (20, 5), (300, 270)], "whole": [(300, 270)]}.items():
        for test, keep in steps:
            simulator.run(small | {"drops": {"test": test, "keep": keep}}, tmp_path / out)
    assert not (tmp_path / "steps/previous").exists()
    pd.testing.assert_frame_equal(*(simulator.read_samples(tmp_path / out) for out in ("steps", "whole")), rtol=1e-4)
    with h5py.File(tmp_path / "steps/recovered.h5") as steps, h5py.File(tmp_path / "whole/recovered.h5") as whole:
        for name, values in whole["0"].items():
            np.testing.assert_allclose(steps["0"][name], values, atol=1e-4)
        np.testing.assert_allclose(decoded(whole["0"]), np.concatenate(whole["0/recovered"]), atol=1e-5)
    (tmp_path / "whole/recovered.h5").write_text("mine")
    simulator.run(small | {"drops": {"test": 300, "keep": 1}}, tmp_path / "whole")
    assert (tmp_path / "whole/previous/1/recovered.h5").read_text() == "mine"


def test_the_store_holds_a_value_that_repeats_once(tmp_path):
    values = np.random.default_rng(0).normal(size=(256, 1, 4, 1)).astype(np.float32) * np.ones(30, np.float32)
    stored = {"report:a": values, "report:b": values, "report:c": np.full(values.shape, 7), "report:d": values * np.nan}
    Store(tmp_path).put("key", range(256), stored, "")
    assert (tmp_path / "key/0-256.npz").stat().st_size < 4 * 256 * 4 + 4000
    ((drops, found),) = Store(tmp_path).runs("key", 200, 10)
    assert drops == range(10, 200)
    np.testing.assert_equal(found, {name: each[10:200] for name, each in stored.items()})
