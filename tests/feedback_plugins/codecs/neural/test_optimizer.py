"""SOAP, the backend's quicker forms of two operations, and the memory that training takes."""

import gc

import numpy as np
import pytest
import tensorflow as tf
from scipy.linalg import block_diag
from scipy.stats import ortho_group

from feedback_plugins import create
from feedback_plugins.checks import SMALL_SETUP
from feedback_plugins.codecs.neural import soap
from feedback_plugins.codecs.neural.backend import backend, keras
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.optimizer import Optimizer


@pytest.mark.parametrize(("inputs", "correlated"), [(6, False), (12, True)])
def test_soap_finds_the_axes_of_the_gradients_and_steps_along_them(inputs, correlated, monkeypatch):
    monkeypatch.setattr(soap, "_LONGEST_SIDE", 6)
    monkeypatch.setattr(soap, "_BLOCK", 6)
    left = block_diag(*(ortho_group.rvs(6, random_state=block) for block in range(inputs // 6)))
    right = ortho_group.rvs(6, random_state=9)
    along = np.tile(np.diag(2.0 ** -np.arange(6)), (inputs // 6, 1))
    gradient = np.float32(left @ along @ right.T)
    kernel, *moments = (keras.Variable(np.zeros_like(gradient)) for _ in range(3))
    kernel.correlated = correlated
    axes = soap.Axes(kernel)
    step = backend.compile(lambda: (axes.direction(tf.constant(gradient), moments), axes.refresh(moments))[0], [])
    for _ in range(600):
        direction = step()
    # Where Adam would give the signs of the entries, every axis gets the same step, however weak it is.
    np.testing.assert_allclose((left.T @ direction @ right)[along > 0], 1, atol=0.02)


@pytest.mark.parametrize("window", [(3, 3), (1, 5), (1, 1)])
def test_a_narrowing_convolution_has_the_gradients_of_a_plain_one(window):
    maps, kernel, weights = (
        tf.constant(np.random.default_rng(0).normal(size=shape), "float32")
        for shape in [(2, 5, 7, 6), (*window, 6, 2), (2, 5, 7, 2)]
    )
    results = []
    for convolve in (backend.narrowing_convolution, lambda maps, kernel: tf.nn.conv2d(maps, kernel, 1, "SAME")):
        with tf.GradientTape() as tape:
            tape.watch([maps, kernel])
            outputs = convolve(maps, kernel)
        results.append([outputs, *tape.gradient(outputs, [maps, kernel], weights)])
    for ours, plain in zip(*results, strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_a_sparse_product_is_the_product():
    rng = np.random.default_rng(0)
    rows, kernel = rng.normal(size=(3, 8)).astype("f"), np.float32(rng.normal(size=(8, 12)) * np.eye(8, 12, 2))
    np.testing.assert_allclose(backend.sparse_product(rows, keras.Variable(kernel)), rows @ kernel, atol=1e-6)


def test_a_trained_network_gives_its_memory_back():
    network = Network(create("reccsinet", SMALL_SETUP, recipe="paper").blueprint)
    optimizer, (size, length) = Optimizer(network), (network.blueprint.size, network.blueprint.length)
    values = np.zeros((2, 2, size), "f")
    optimizer.step(1, 0.1, values, np.zeros((2, 2, length), "f"), values, np.ones((2, 2), "f"))
    handles = [each.value.handle for each in (network.compressor.up_lstm.recurrent, optimizer.moments[-1][0])]
    del network, optimizer
    gc.collect()
    assert [tf.size(tf.raw_ops.ReadVariableOp(resource=each, dtype="float32")) for each in handles] == [0, 0]
