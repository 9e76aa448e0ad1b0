"""ConvlstmCsiNet-A on stock Keras layers, as the peer of `networks.py` and the reference of the tests."""

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, keras
from feedback_plugins.codecs.neural.network import Network

layers = keras.layers


def stock_copy(ours: Network, reports: int, dropout: float = 0.3) -> keras.Model:
    """A model of sequences [drop, report, value] with the weights of `ours`, in the paper's layout."""
    blueprint = ours.blueprint
    shape = (reports, blueprint.angles, blueprint.taps, 2)

    def apply(layer: keras.Layer, inputs: Tensor, *weights: Tensor) -> Tensor:
        outputs = layer(inputs)
        layer.set_weights([np.asarray(weight) for weight in weights])
        return outputs

    def conv(maps: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        return apply(layers.Conv3D(kernel.shape[-1], kernel.shape[:3], padding="same"), maps, kernel, bias)

    def norm(maps: Tensor, source: keras.Layer) -> Tensor:
        return apply(layers.BatchNormalization(), maps, *source.weights)

    def activate(maps: Tensor) -> Tensor:
        return layers.LeakyReLU(0.3)(maps)

    def separable(maps: Tensor, source: keras.Layer) -> Tensor:
        filters, biases = source.depthwise.numpy(), source.depthwise_bias.numpy()
        each = [
            conv(maps[..., at : at + 1], filters[..., at, None, None], biases[at : at + 1]) for at in range(len(biases))
        ]
        maps = conv(layers.Concatenate()(each), source.pointwise.numpy()[None, None, None], source.bias)
        return maps if source.norm is None else norm(maps, source.norm)

    def dense_and_lstm(values: Tensor, dense: keras.Layer, lstm: keras.Layer) -> Tensor:
        linear = apply(layers.Dense(dense.outputs), layers.Dropout(dropout)(values), *dense.weights)
        stock = layers.LSTM(dense.outputs, return_sequences=True, recurrent_initializer="zeros")
        return linear + apply(stock, values, *lstm.weights)

    inputs = keras.Input((reports, blueprint.size))
    first_norm, _, cell, p3d = ours.features.steps
    maps = activate(norm(layers.Reshape(shape)(inputs + 0.5), first_norm))
    stock_cell = layers.ConvLSTM2D(2, 3, padding="same", return_sequences=True)
    maps = branch = apply(stock_cell, maps, *cell.weights)
    for part_norm, _, part in (p3d.spatial.steps, p3d.temporal.steps):
        branch = conv(activate(norm(branch, part_norm)), part.kernel, part.bias)

    compressor = ours.compressor
    codeword = dense_and_lstm(layers.Reshape((reports, -1))(maps + branch), compressor.down, compressor.down_lstm)
    maps = layers.Reshape(shape)(dense_and_lstm(codeword, compressor.up, compressor.up_lstm))

    *blocks, last = ours.refiner.steps
    for block in blocks:
        branch = maps
        for step in block.steps:
            branch = activate(branch) if step is None else separable(branch, step)
        maps = activate(maps + branch)
    maps = layers.Activation("sigmoid")(separable(maps, last.steps[0]))
    return keras.Model(inputs, layers.Reshape((reports, -1))(maps) - 0.5)
