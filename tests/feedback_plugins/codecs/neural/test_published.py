"""A paper's name runs that paper's network, which starts as a linear code."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from feedback_plugins import InputError, Setup, TrainingData, create
from feedback_plugins.codecs.neural.names import named_variables
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.optimizer import Optimizer
from feedback_plugins.codecs.neural.options import SMALL_NORM
from feedback_plugins.codecs.neural.start import fit_start, with_start

CONVLSTMS = ["convlstm-csinet", "convlstm-csinet-a", "convlstm-csinet-b", "convlstm-csinet-c"]
SETUP = Setup(columns=8, subcarriers=48, taps=6, reports=4)
stock_network = runpy.run_path(str(Path(__file__).parents[4] / "benchmarks/stock_network.py"))["stock_network"]


def still(drops, seed, decay=0.99):
    """Two paths, in reports that only decay. The last tap is empty."""
    angles, delays, phases = np.random.default_rng(seed).random((3, drops, 2, 1))
    along_delay = np.sinc(np.arange(6) - 3 * delays**2) * (np.arange(6) < 5)
    first = np.einsum("dpa,dpt->dat", np.sinc(np.arange(8) - 7 * angles) * np.exp(2j * np.pi * phases), along_delay)
    first *= SETUP.nominal_norm / np.linalg.norm(first, axis=(1, 2), keepdims=True)
    return np.complex64(first[:, None, None] * decay ** np.arange(4)[:, None, None, None])


TRAIN, TEST = still(256, 0), still(16, 1)


def fitted(codec_id, train=TRAIN, epochs=None, **params):
    codec = create(codec_id, SETUP, **params, **({} if epochs is None else {"train": {"epochs": epochs}}))
    weights = codec.fit(TrainingData(train, train[:64]))
    codec.load(weights)
    return codec, weights


def round_trip(codec, reports):
    return codec.decode_sequence(codec.encode_sequence(reports).data, np.ones(reports.shape[:2], bool))


def nmse_db(decoded, reports):
    return 10 * np.log10(np.sum(np.abs(decoded - reports) ** 2) / np.sum(np.abs(reports) ** 2))


@pytest.mark.parametrize(
    ("codec_id", "params"),
    [
        *((codec_id, {}) for codec_id in ("csinet", "reccsinet", "crnet", "transnet", "convlstm-csinet-a")),
        *((codec_id, {"causal": False}) for codec_id in CONVLSTMS),
    ],
)
def test_trained_weights_give_the_same_output_in_stock_layers(codec_id, params):
    codec = create(codec_id, SETUP, ratio=1 / 16, **params)
    tables, basis = fit_start(TrainingData(TRAIN, TRAIN), codec.blueprint, rota=False)
    assert tables.get("start/turns", False) == ("causal" in params) and not codec.additions
    network = Network(with_start(codec.blueprint, tables), basis=basis)
    start, optimizer, values = network.export(), Optimizer(network), codec.framing.values(TRAIN[:16])[0]
    offsets, per_energy = np.zeros((16, 4, codec.length), np.float32), np.full((16, 4), SMALL_NORM**-2, np.float32)
    for number in range(1, 21):
        optimizer.step(number, 0.1, values, offsets, values, per_energy)
    weights = tables | network.export()
    learning = [name for name, variable in named_variables(network).items() if variable.rate]
    assert np.mean([np.any(weights[name] != start[name]) for name in learning]) > 0.8
    codec.load(weights)

    stock = stock_network(codec_id, weights, (4, 8, 6), causal=codec.causal)
    assert stock.count_params() == codec.cost()["parameters"]
    assert stock.count_params() == sum(array.size for name, array in weights.items() if name.startswith("network/"))
    scale = np.sqrt(8 * 48) / SMALL_NORM
    parts = np.stack([TEST.real, TEST.imag], axis=-1)[:, :, 0]
    expected = scale * (np.asarray(stock(parts / scale + 0.5)) - 0.5) @ [1, 1j]
    assert nmse_db(round_trip(codec, TEST)[:, :, 0], expected) < -55


@pytest.mark.parametrize("codec_id", ["csinet", "reccsinet", "crnet", "transnet", *CONVLSTMS])
def test_the_start_is_pca(codec_id):
    codec, pca = fitted(codec_id, epochs=0, ratio=1 / 4)[0], fitted("pca", ratio=1 / 4)[0]
    assert nmse_db(round_trip(codec, TEST), round_trip(pca, TEST)) < -35


@pytest.mark.parametrize("length", [24, 21])
def test_four_reports_that_take_turns_hold_the_whole_matrix(length):
    codec = fitted("convlstm-csinet-a", epochs=0, ratio=length / 96, causal=False)[0]
    assert nmse_db(round_trip(codec, TEST), TEST) < -35
    with pytest.raises(InputError, match="take turns over 4 reports, and cannot code 3"):
        round_trip(codec, TEST[:, :3])


def test_the_turns_have_the_error_that_was_planned():
    codec, weights = fitted("convlstm-csinet-c", epochs=0, ratio=1 / 16, causal=False)
    errors = np.sum(np.abs(round_trip(codec, TRAIN) - TRAIN) ** 2, axis=(1, 2, 3, 4))
    found = np.mean(errors / np.sum(np.abs(TRAIN) ** 2, axis=(1, 2, 3, 4)))
    assert found == pytest.approx(weights["start/residual"] ** 2, rel=0.01)


def test_reports_that_differ_take_no_turns():
    unrelated = still(1024, 2)[:, 0].reshape(TRAIN.shape)
    assert "start/turns" not in fitted("convlstm-csinet-a", unrelated, epochs=0, causal=False)[1]


def test_additions_are_named():
    assert create("reccsinet", SETUP, bypass=True, rota=True).additions == ("bypass", "rota")
    assert create("convlstm-csinet-a", replace(SETUP, columns=256)).additions == ("narrow",)
    assert create("transnet", SETUP, recipe="paper", sigmoid=True).additions == ("sigmoid",)
    assert create("sae", SETUP).additions == ("bypass",)
    assert not create("sae", SETUP, recipe="paper").additions and not create("dbn", SETUP).additions


@pytest.mark.parametrize("addition", ["bypass", "rota"])
def test_the_papers_recipe_takes_no_addition(addition):
    with pytest.raises(InputError, match="need a linear start"):
        create("reccsinet", SETUP, recipe="paper", **{addition: True})


def test_a_large_array_trains_on_fewer_sequences_at_a_time():
    batches = [create("reccsinet", Setup(columns=columns)).recipe.batch for columns in (8, 32, 256)]
    assert batches == [32, 32, 4]
