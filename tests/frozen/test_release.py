"""What users stored with a release opens, whole, and gives its numbers. These files are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simulator
from simulator.output.folder import TABLES
from simulator.study.planning.plan import make_plan
from tests.frozen.release import DATA_SETS, codec_entries, loaded, scenario_with

RELEASE = Path(__file__).parent / "0.1.0"
ENTRIES = codec_entries(RELEASE)
ACCURACY = ["bits", "nmse_db", "rho", "sgcs", "rate"]


def assert_same_rows(found, stored):
    """Another processor may round a coefficient to the next level."""
    assert found.label.tolist() == stored.label.tolist()
    found, stored = (frame[ACCURACY].clip(lower=-100) for frame in (found, stored))
    np.testing.assert_allclose(found, stored, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("label", ENTRIES)
def test_stored_weights_and_bitstreams_decode_as_they_did(label):
    (case,) = make_plan(scenario_with(RELEASE, [ENTRIES[label]])).cases
    codec = loaded(case)
    with np.load(RELEASE / "bitstreams.npz") as stored:
        reports = stored[codec.view]
        data, lengths, decoded = (stored[f"{label}/{name}"] for name in ("data", "lengths", "decoded"))
    received, peak = np.ones(lengths.shape, bool), np.abs(decoded).max()
    np.testing.assert_allclose(codec.decode_sequence(data, received), decoded, atol=1e-4 * peak)
    again = codec.decode_sequence(codec.encode_sequence(reports).masked(), received)
    assert np.mean(np.abs(again - decoded).max(axis=(2, 3, 4)) <= 1e-4 * peak) >= 0.75


def test_a_scenario_with_stored_weights_gives_the_stored_table():
    entries = {label: ENTRIES[label] for label in ("pca", "pca-ahead", "mixture", "strongest", "omp", "csinet")}
    stored = pd.read_csv(RELEASE / "codecs.csv").set_index("label", drop=False).loc[list(entries)]
    assert_same_rows(simulator.run(scenario_with(RELEASE, entries.values())), stored)


def test_a_stored_output_folder_opens_and_runs_again(tmp_path, command):
    folder = shutil.copytree(RELEASE / "output", tmp_path / "output")
    for table in TABLES:
        stored = pd.read_csv(folder / f"{table}.csv")
        pd.testing.assert_frame_equal(simulator.read_results(folder, table=table), stored, check_dtype=False)
    for arguments in (["report"], ["table", "--format", "latex"], ["plot", "-y", "sgcs"]):
        assert command(*arguments, folder)[0] == 0
    assert command("table", folder, "--table", "standard")[0] == command("table", folder, "--table", "savings")[0] == 0
    for arguments in (["table", "--samples"], ["plot", "--cdf", "sgcs"]):
        status, printed = command(*arguments, folder)
        assert status == 2 and "stored only each drop's means" in printed and "csilink run" in printed
    assert command("run", folder / "scenario.yaml", "--out", folder)[0] == 0
    assert len(simulator.read_samples(folder)) == 14 * 6 * 2
    assert_same_rows(simulator.read_results(folder), pd.read_csv(RELEASE / "output/results.csv"))


@pytest.mark.parametrize("name", DATA_SETS)
def test_a_stored_data_set_gives_the_stored_table(name):
    study = simulator.load(RELEASE / "study.yaml")
    scenario = {"channel": {"model": "file", "path": RELEASE / name}, "link": {"snr_db": [0, 10]}}
    stored = pd.read_csv(RELEASE / "output/results.csv")
    assert_same_rows(simulator.run(scenario | {"codecs": study.codecs[:3]}), stored[stored.codec != "sae"])


@pytest.mark.parametrize(
    ("label", "name"), {"mixture": "af4ccb36413a7beb6bc68124", "sae": "2ff92d1cd70a057a6cce70af"}.items()
)
def test_weights_that_the_release_cached_are_not_trained_again(label, name, tmp_path, command):
    (tmp_path / "cache/weights").mkdir(parents=True)
    shutil.copy(RELEASE / f"weights/{label}.npz", tmp_path / f"cache/weights/{name}.npz")
    scenario = scenario_with(RELEASE, []) | {"codecs": [ENTRIES[label]]}
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    assert "To train: nothing" in command("validate", "s.yaml")[1]
    idle = {"mixture": "feedback.taps=8", "sae": "ofdm.subbands=2"}[label]
    assert "To train: nothing" in command("validate", "s.yaml", "--set", idle)[1]
    assert "To train: 1" in command("validate", "s.yaml", "--set", "channel.speed_kmh=30")[1]
    assert f"Reused the cached weights of {label}" in command("train", "s.yaml")[1]
    assert_same_rows(simulator.run(scenario), pd.read_csv(RELEASE / "codecs.csv").query("label == @label"))
