"""The shared training loop."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from feedback_plugins import InputError, TrainingData, create
from feedback_plugins.checks import SMALL_SETUP, toy_reports
from feedback_plugins.codecs.neural import training
from feedback_plugins.weights import read_weights

SETUP = replace(SMALL_SETUP, reports=2)
DATA = TrainingData(toy_reports(SETUP, "angular_delay", 256, 0), toy_reports(SETUP, "angular_delay", 64, 1))
DATA.train.flags.writeable = False
PRELUDE = """
import os, signal, sys
from dataclasses import replace
from pathlib import Path
from feedback_plugins import TrainingData, create
from feedback_plugins.checks import SMALL_SETUP, toy_reports
from feedback_plugins.codecs.neural import training
from feedback_plugins.weights import write_weights
setup, folder = replace(SMALL_SETUP, reports=2), Path(sys.argv[1])
data = TrainingData(toy_reports(setup, "angular_delay", 256, 0), toy_reports(setup, "angular_delay", 64, 1))
"""


def fit(data=DATA, codec_id="sae", **params):
    return create(codec_id, SETUP, **params).fit(data)


def validation_db(codec_id, weights, **params):
    codec, reports = create(codec_id, SETUP, **params), DATA.validation
    codec.load(weights)
    decoded = codec.decode_sequence(codec.encode_sequence(reports).data, np.ones(reports.shape[:2], bool))
    energy = [np.square(np.abs(part)).sum(axis=(2, 3, 4)) for part in (decoded - reports, reports)]
    return 10 * np.log10(np.mean(energy[0] / energy[1]))


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(tmp_path):
    script = """
training._CHECKPOINT_S = -1
def progress(share, text):
    if share > 0.6:
        os.kill(os.getpid(), signal.SIGKILL)
create("sae", setup, train={"epochs": 3}).fit(replace(data, checkpoints=folder, progress=progress))
"""
    assert subprocess.run([sys.executable, "-c", PRELUDE + script, tmp_path]).returncode == -signal.SIGKILL
    shares = []
    resumed = fit(
        replace(DATA, checkpoints=tmp_path, progress=lambda share, _: shares.append(share)), train={"epochs": 3}
    )
    assert 0.55 < shares[0] < 0.65
    for name, value in fit(train={"epochs": 3}).items():
        if name != "history/minutes":
            np.testing.assert_allclose(resumed[name], value, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("fault", ["cut", "zeroed", "of another network"])
def test_an_unusable_checkpoint_is_passed_over(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_S", -1)
    data, path = replace(DATA, checkpoints=tmp_path), tmp_path / "float.npz"
    unbroken = fit(data, train={"epochs": 1})
    whole = path.read_bytes()
    if fault == "of another network":
        fit(data, ratio=1 / 4, train={"epochs": 1})
    else:
        path.write_bytes(whole[: len(whole) // 2] if fault == "cut" else whole[:5000] + bytes(5000) + whole[10000:])
    np.testing.assert_equal(fit(data, train={"epochs": 1}) | {"history/minutes": 0}, unbroken | {"history/minutes": 0})


def test_the_seed_decides_the_weights():
    first, again, other = (fit(replace(DATA, seed=seed), train={"epochs": 1}) for seed in (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first if name != "history/minutes")
    assert first["history/train_nmse_db"] != other["history/train_nmse_db"]


def test_weights_trained_under_jax_load_under_tensorflow(tmp_path):
    script = """
from feedback_plugins.codecs.neural import network_learner
network_learner._LSTM_SHARE = 0  # one graph to compile, not two
write_weights(folder / "fast.npz", create("convlstm-csinet-a", setup, train={"epochs": 4}).fit(data), {})
paper = create("reccsinet", setup, recipe="paper", train={"epochs": 40, "batch": 32})
write_weights(folder / "paper.npz", paper.fit(data), {})
assert sys.modules["keras"].backend.backend() == "jax"
"""
    without_tensorflow = "import sys; sys.modules['tensorflow'] = sys.modules['sionna'] = None\n"
    command = [sys.executable, "-c", without_tensorflow + PRELUDE + script, tmp_path]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    for recipe, codec_id in (("fast", "convlstm-csinet-a"), ("paper", "reccsinet")):
        weights = read_weights(tmp_path / f"{recipe}.npz")[0]
        history = weights["history/validation_nmse_db"]
        assert history[-1] < history[0]
        assert validation_db(codec_id, weights, recipe=recipe) == pytest.approx(history.min(), abs=0.01)


def test_fine_tuning_helps_a_coarse_quantiser_and_shares_the_first_stage():
    stages = {}

    def shared(key, compute):
        return stages[str(key)] if str(key) in stages else stages.setdefault(str(key), compute())

    errors_db = []
    for share in (0, 1):
        params = {"ratio": 1 / 4, "quantizer_bits": 1, "train": {"epochs": 10, "quantized_share": share}}
        weights = fit(replace(DATA, shared=shared), "csinet", **params)
        assert len(weights["history/minutes"]) == 10 + 10 * share
        assert (np.diff(weights["history/minutes"]) > 0).all()
        errors_db.append(validation_db("csinet", weights, **params))
    assert len(stages) == 2  # the KLT and the unquantised training
    assert errors_db[1] < errors_db[0] - 0.05
    untrained = params | {"train": {"epochs": 0}}
    start_db = validation_db("csinet", fit(DATA, "csinet", **untrained), **untrained)
    assert weights["history/gain_db"] == pytest.approx(start_db - errors_db[1], abs=0.01)
    assert errors_db[1] == pytest.approx(weights["history/validation_nmse_db"][10:].min(), abs=0.01)


def test_a_budget_in_minutes_ends_the_run(monkeypatch):
    shares = []
    monkeypatch.setattr(training.Trainer, "_minutes", lambda trainer: trainer.step / 20)
    weights = fit(replace(DATA, progress=lambda share, text: shares.append(share)), train={"minutes": 2})
    assert shares == pytest.approx(np.arange(40) / 40)
    assert weights["history/minutes"].tolist() == [0.8, 1.6, 2]


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_divergence_is_an_error(rate, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_S", -1)
    with pytest.raises(InputError, match=r"diverged.*Lower train\.learning_rate"):
        fit(replace(DATA, checkpoints=tmp_path), train={"epochs": 2, "learning_rate": rate})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("codec_id", "epochs", "batch", "rates"),
    [
        ("convlstm-csinet-a", 1500, 250, {0: 1e-3, 999: 1e-3, 1000: 5e-4, 1199: 5e-4, 1200: 1e-4}),
        ("csinet", 1000, 200, {0: 1e-3, 999: 1e-3}),
        ("crnet", 2500, 200, {15: 1e-3, 30: 2e-3, 1265: (2e-3 + 5e-5) / 2, 2500: 5e-5}),
        ("transnet", 2500, 200, {0: 1e-4, 999: 1e-4}),
    ],
)
def test_each_papers_schedule(codec_id, epochs, batch, rates):
    schedule = create(codec_id, SETUP, recipe="paper").recipe
    assert (schedule.epochs, schedule.batch) == (epochs, batch)
    assert [schedule.rate(0, epoch / epochs) for epoch in rates] == pytest.approx(list(rates.values()))
