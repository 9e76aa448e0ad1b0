"""The architectures: their sizes, and their layers against direct calculations."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from feedback_plugins import Setup, create
from feedback_plugins.codecs.neural.backend import keras, ops
from feedback_plugins.codecs.neural.boltzmann import Machine
from feedback_plugins.codecs.neural.cells import recall
from feedback_plugins.codecs.neural.compressors import sparsity_penalty
from feedback_plugins.codecs.neural.convolutions import Conv, InterleavedConv
from feedback_plugins.codecs.neural.layers import Dense, ForwardPass
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.optimizer import Optimizer

SMALL = Setup(columns=6, taps=8, reports=4)


def blueprint(codec_id, setup=SMALL, **params):
    return create(codec_id, setup, **params).blueprint


def randomize(layer, rng):
    layer.set_weights([rng.uniform(0.2, 1, w.shape) * rng.choice([-1, 1], w.shape) for w in layer.get_weights()])


DENSE = 2 * 2048 * 128 + 2048 + 128
LSTMS = 4 * (2048 + 128) * (2048 + 128 + 1)
CSINET = DENSE + (38 + 8) + 2 * (152 + 1168 + 290 + 4 * 26) + 38


@pytest.mark.parametrize(
    ("codec_id", "expected"),
    [
        ("csinet", CSINET),
        ("reccsinet", CSINET + LSTMS),
        ("convlstm-csinet-a", 19_477_574),  # as its authors released it
        ("convlstm-csinet-b", 19_477_574),
        ("convlstm-csinet-c", 19_477_574),
        ("convlstm-csinet", 19_477_574 - (8 + 38 + 8 + 14) + 110),  # a 3×3×3 convolution for the P3D block
        ("crnet", 529_590 + 2 * (5 * 2 + 2 + 2 * 37)),  # as published, and the batch statistics
        ("transnet", 1_105_536),
    ],
)
def test_parameter_counts(codec_id, expected):
    assert Network(blueprint(codec_id, Setup())).count_params() == expected


def test_size_stays_sane_for_a_large_array():
    network = Network(blueprint("convlstm-csinet-a", Setup(columns=256, rx=4), ratio=1 / 64))
    assert network.count_params() < 2 * 16384 * 256 + 2e6


def test_same_output_and_same_step_as_stock_layers():
    stock_network = runpy.run_path(str(Path(__file__).parents[4] / "benchmarks/stock_network.py"))["stock_network"]
    rng = np.random.default_rng(0)
    ours = Network(blueprint("convlstm-csinet-a", causal=False, recipe="paper"))
    ours.set_weights([weight + rng.uniform(0, 0.1, weight.shape) for weight in ours.get_weights()])
    ours.compressor.dropout.rate = 0
    model = stock_network("convlstm-csinet-a", ours.export(), (4, 6, 8))

    def stock(values, training=False):
        return ops.reshape(model(values.reshape(-1, 4, 6, 8, 2) + 0.5, training=training), values.shape) - 0.5

    values, offsets = rng.normal(0, 0.2, (5, 4, 96)).astype("f"), np.zeros((5, 4, 6), "f")
    np.testing.assert_allclose(ours.round_trip(values, offsets, ForwardPass()), stock(values), atol=1e-5)

    # Adam's first moment after one step is a tenth of the gradient.
    import tensorflow as tf

    with tf.GradientTape() as tape:
        loss = ops.mean(ops.square(stock(values, training=True) - values))
    first = next(layer for layer in model.layers if isinstance(layer, keras.layers.ConvLSTM2D))
    last = [layer for layer in model.layers if isinstance(layer, keras.layers.LSTM)][-1]
    expected = tape.gradient(loss, [*first.weights, *last.weights])
    optimizer = Optimizer(ours)
    errors = optimizer.step(1, 0.0, values, offsets, values, np.full((5, 4), 1 / 96, "f"))
    assert errors.mean() / 96 == pytest.approx(float(loss), rel=1e-4)
    moments = dict(zip(map(id, optimizer.trained), optimizer.moments, strict=True))
    for variable, gradient in zip(
        [*ours.features.steps[2].weights, *ours.compressor.up_lstm.weights], expected, strict=True
    ):
        np.testing.assert_allclose(10 * moments[id(variable)][0].numpy(), gradient, atol=5e-3 * np.abs(gradient).max())
    np.testing.assert_allclose(
        ours.round_trip(values, offsets, ForwardPass()), stock(values), atol=1e-5
    )  # new statistics


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("taps", [5, 8])
def test_banded_convolution_is_a_3d_convolution(causal, taps):
    rng = np.random.default_rng(1)
    layer = Conv(replace(blueprint("reccsinet", causal=causal), taps=taps), rng, (3, 3, 3), 8, 2)
    maps = rng.normal(size=(2, 6, taps, 4, 8)).astype("f")
    padded = np.pad(maps, [(0, 0), (1, 1), (1, 1), (2, 0) if causal else (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 3), axis=(3, 1, 2))
    expected = np.einsum("dawtilhv,lhvio->dawto", windows, layer.kernel.numpy())
    found = layer(maps.reshape(2, 6, taps, -1), forward=ForwardPass())
    np.testing.assert_allclose(np.reshape(found, expected.shape), expected, atol=1e-4)


def test_interleaved_kernel_is_dense_with_one_path_for_each_pair():
    rng = np.random.default_rng(2)
    layer = InterleavedConv(blueprint("igcv2-csinet"), rng, (3, 3, 3), 16, 16)
    randomize(layer, rng)
    from scipy.linalg import block_diag

    first, second = block_diag(*layer.within.numpy()), block_diag(*layer.across.numpy())
    shuffle = np.eye(16)[np.arange(16).reshape(4, 4).T.ravel()]
    assert ((first != 0) @ shuffle @ (second != 0) == 1).all()
    ((kernel, _),) = layer.stages(4)
    assert (np.asarray(kernel) != 0).all()
    np.testing.assert_allclose(kernel, layer.depthwise.numpy()[..., None] * (first @ shuffle @ second), atol=1e-6)


def test_recall_against_a_direct_calculation():
    gate, *memories = np.random.default_rng(3).normal(size=(3, 2, 3, 5, 2)).astype("f")
    found = np.asarray(recall(gate, memories))
    for drop, angle, delay in np.ndindex(2, 3, 5):
        pool = np.concatenate([memory[drop, angle] for memory in memories])
        expected = softmax([gate[drop, angle, delay] @ position for position in pool]) @ pool
        np.testing.assert_allclose(found[drop, angle, delay], expected, atol=1e-5)


def test_complex_layer_is_a_complex_product():
    rng = np.random.default_rng(4)
    layer = Dense(blueprint("cv-csinet"), rng, 6, 4)
    values = (rng.normal(size=(2, 1, 3, 2)) @ [1, 1j]).astype(np.complex64)
    found = np.array(layer(values.view("f"), forward=ForwardPass())).view(np.complex64)
    np.testing.assert_allclose(found, values @ (layer.kernel.numpy() @ [1, 1j]), atol=1e-5)


def test_sparsity_penalty_is_the_kl_divergence():
    assert float(sparsity_penalty(np.full((4, 1, 3), 0.1, "f"))) == pytest.approx(0, abs=1e-6)
    expected = 0.1 * np.log(0.1 / 0.5) + 0.9 * np.log(0.9 / 0.5)
    assert float(sparsity_penalty(np.full((4, 1, 3), 0.5, "f"))) == pytest.approx(expected, rel=1e-5)


def test_contrastive_divergence_lowers_the_free_energy_of_the_data():
    rng = np.random.default_rng(5)
    centres = rng.normal(size=(4, 24))

    def draw(samples):
        return (centres[rng.integers(4, size=samples)] + 0.3 * rng.normal(size=(samples, 24))).astype("f")

    def free_energy(visible):
        drive = visible @ machine.weights + machine.hidden_bias
        return np.mean(np.square(visible - machine.visible_bias).sum(-1) / 2 - np.logaddexp(0, drive).sum(-1))

    machine, data = Machine(24, 16, True, rng), draw(200)
    machine.train(draw, 500, 3e-3)
    assert free_energy(data) < free_energy(rng.permuted(data, axis=0)) - 3
    assert np.mean(np.square(machine.down(machine.up(data)) - data)) < 0.3 * np.var(data, axis=0).mean()
