"""Networks in a study: their marks, what training added, more epochs, and fine-tuning."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure

import simulator
from feedback_plugins import InputError
from feedback_plugins.codecs.neural import training
from feedback_plugins.weights import read_weights
from simulator.output.folder import TABLES
from simulator.study.planning.plan import make_plan
from tests.frozen.runs import RELEASE

CSINET = {"id": "csinet", "ratio": 1 / 16}


@pytest.fixture
def study(small, tmp_path):
    def write(*codecs, **sections):
        scenario = small | {"link": {"snr_db": 10, "throughput": "none"}, "codecs": list(codecs)} | sections
        (tmp_path / "s.yaml").write_text(json.dumps(scenario))
        return tmp_path / "s.yaml"

    return write


def test_additions_and_the_gain_of_training_show(study, command, tmp_path):
    ours = {"id": "reccsinet", "label": "ours", "bypass": True, "rota": True, "train": {"epochs": 0}}
    status, printed = command("run", study(ours, CSINET | {"train": {"epochs": 20}}), "--out", "out")
    assert status == 0
    results = simulator.read_results(tmp_path / "out")
    assert "Training added nothing to the start of ours:" in " ".join(printed.split()), results.training_gain_db
    assert results.label.tolist() == ["ours", "csinet"]
    assert results.training_gain_db[0] == 0 and results.training_gain_db[1] > 0.05
    for table in {"results", "costs", "differences"} & set(TABLES):
        frame = simulator.read_results(tmp_path / "out", table=table)
        for text in (simulator.to_markdown(frame), simulator.to_latex(frame)):
            assert "ours +bypass +rota" in text and "csinet +" not in text and "an addition to the published" in text
    ax = Figure().add_subplot()
    simulator.plot(results, x="bits", y="nmse_db", ax=ax)
    assert [text.get_text() for text in ax.get_legend().texts] == ["ours +bypass +rota", "csinet"]


def test_more_epochs_go_on_from_fewer_and_end_as_an_unbroken_run(study, command, tmp_path, monkeypatch):
    steps, learn = [], training.Trainer._learn
    monkeypatch.setattr(training.Trainer, "_learn", lambda self, batch: steps.append(self.step) or learn(self, batch))

    def train(epochs, out):
        steps.clear()
        assert command("train", study(CSINET | {"train": {"epochs": epochs}}), "--out", out)[0] == 0
        return steps[0], read_weights(tmp_path / out / "csinet.npz")[0] | {"history/minutes": 0}

    epoch_steps = 300 * 2 // 32
    assert train(3, "short")[0] == 0
    first_step, continued = train(5, "continued")
    assert first_step == 2 * epoch_steps
    assert train(1, "shorter")[0] == 0
    monkeypatch.setenv("CSILINK_CACHE", str(tmp_path / "another"))
    first_step, unbroken = train(5, "unbroken")
    assert first_step == 0
    np.testing.assert_equal(continued, unbroken)


@pytest.mark.parametrize(
    ("entry", "sections"),
    [({}, {"channel": {"model": "cost2100-indoor", "layout": "centre"}}), ({"quantizer_bits": 1}, {})],
)
def test_weights_with_train_are_fine_tuned(study, command, entry, sections):
    assert command("train", study(CSINET | {"train": {"epochs": 2}}), "--out", "w")[0] == 0
    given = {"id": "csinet", "weights": "w/csinet.npz"} | entry
    if entry:
        with pytest.raises(InputError, match=r"quantizer_bits = None, not 1\. Add train to fine-tune"):
            make_plan(study(given))
    else:
        given_only = simulator.run(study(given, **sections))
    results = simulator.run(study(given | {"train": {"epochs": [0, 10]}}, **sections))
    before, after = results.nmse_db
    assert after < before - 0.02 and results.training_gain_db[1] > 0.02
    assert (results.bits == (8 if entry else 8 * 32)).all()
    if not entry:
        assert before == pytest.approx(given_only.nmse_db[0], abs=1e-4)


@pytest.mark.parametrize(
    ("label", "additions"),
    [("csinet", ("bypass",)), ("convlstm-csinet-a", ("bypass", "rota")), ("convlstm-paper", ())],
)
def test_released_weights_bring_their_additions(small, label, additions):
    weights = RELEASE / f"weights/{label}.npz"
    entry = {"id": read_weights(weights)[1]["codec"], "weights": weights}
    scenario = {"channel": small["channel"], "feedback": {"reports": 4}, "codecs": [entry]}
    assert make_plan(scenario).cases[0].additions == additions
    if additions:
        with pytest.raises(InputError, match="trained with bypass = True, not False"):
            make_plan(scenario | {"codecs": [entry | {"bypass": False}]})
