"""The PyTorch and Keras examples that `new-codec` writes, run as a user would."""

import json

import pandas as pd
import pytest
import torch

import simulator
from feedback_plugins import Setup, create


def test_both_examples_run_in_one_study_with_tensorflow_loaded_first(command, csilink, small, tmp_path):
    assert command("new-codec", "in-keras", "--keras")[0] == command("new-codec", "in-torch", "--torch")[0] == 0
    assert command("new-codec", "both", "--torch", "--keras")[0] == command("new-codec", "torch", "--torch")[0] == 2
    (tmp_path / "first.py").write_text("import feedback_plugins.codecs.neural.backend")
    entry = {"ratio": 0.25, "quantizer_bits": 4, "train": {"epochs": 5, "learning_rate": 0.01}}
    small |= {"codecs": [entry | {"id": "in-keras"}, entry | {"id": "in-torch"}], "link": {"throughput": "none"}}
    (tmp_path / "s.yaml").write_text(json.dumps(small | {"plots": [{"x": "bits", "y": "nmse_db"}]}))
    done = csilink("run", "s.yaml", *(f"--plugin={name}.py" for name in ("first", "in_keras", "in_torch")))
    assert done.returncode == 0, done.stderr
    out = tmp_path / "runs/s"
    results, costs = simulator.read_results(out), pd.read_csv(out / "costs.csv")
    assert (results.nmse_db < -4).all() and (results.bits == 4 * 32).all() and (results.training_gain_db > 4).all()
    convolutions = 2 * 9 * 2 * 8
    assert costs.parameters.tolist() == [2 * 128 * 32 + 128 + 32 + convolutions + 10] * 2
    assert costs.decoder_flops.tolist() == [2 * (128 * 32 + 64 * convolutions)] * 2
    assert len(pd.read_csv(out / "training.csv")) == 2 * 6 and (out / "training.png").exists()


def test_weights_made_from_a_state_dict_outlive_it_and_a_misfit_stops_validate(command, small, tmp_path):
    command("new-codec", "mine", "--torch")
    simulator.load_plugin("mine.py")
    torch.save(torch.nn.Sequential(*create("mine", Setup(columns=8, taps=8)).build()).state_dict(), "own.pth")
    entry = {"id": "mine", "weights": "own.pth", "quantizer_bits": 4}
    (tmp_path / "s.yaml").write_text(json.dumps(small | {"codecs": [entry], "link": {"throughput": "none"}}))
    status, printed = command("validate", "s.yaml", "--set", "codecs.0.ratio=1/4")
    assert status == 2 and "[32, 128], and the file's is [8, 128]" in " ".join(printed.split())
    assert command("train", "s.yaml", "--out", "w")[0] == 0
    expected = simulator.run("s.yaml").nmse_db[0]
    (tmp_path / "own.pth").unlink()
    stored = simulator.load("s.yaml", ["codecs=[{id: mine, weights: w/mine.npz}]"])
    assert simulator.run(stored).nmse_db[0] == pytest.approx(expected)
