"""The published networks on stock Keras layers, as the peer of `networks.py` and the reference of the tests.

Nothing of csilink is imported: a network is built from its description, and takes a codec's stored arrays by name.
"""

import keras
import numpy as np
from keras import layers


def stock_network(
    codec_id: str,
    weights: dict[str, np.ndarray],
    shape: tuple[int, int, int],
    causal: bool = False,
    dropout: float = 0.0,
    grouped: bool = False,
) -> keras.Model:
    """A model from values about 0.5 to the same, [drop, report, angle, tap, part], with `shape` the middle three.

    `grouped` runs the depthwise filters as one grouped convolution, and not as one convolution for each map.
    """
    stock = _Stock(weights, causal, dropout, grouped)
    given = keras.Input((*shape, 2))
    if codec_id == "transnet":
        tokens = stock.transformer(layers.Reshape((*shape[:2], -1))(given), "features", attentions=1)
        tokens = stock.transformer(stock.bottleneck(tokens, lstms=False), "refiner", attentions=2)
        return keras.Model(given, layers.Reshape((*shape, 2))(tokens))
    if codec_id == "crnet":
        maps = stock.crnet(given)
    else:
        maps = stock.bottleneck(stock.features(given, codec_id), lstms=codec_id != "csinet")
        maps = stock.refine(maps, stock.separable if codec_id.startswith("convlstm") else stock.conv)
    return keras.Model(given, layers.Activation("sigmoid")(maps))


def _activate(maps):
    return layers.LeakyReLU(0.3)(maps)


class _Stock:
    """Each method applies layers, with the arrays that are stored under `network/PLACE`."""

    def __init__(self, weights, causal, dropout, grouped):
        self.weights = {name.removeprefix("network/"): array for name, array in weights.items()}
        self.causal, self.dropout, self.grouped = causal, dropout, grouped

    def arrays(self, place, *names):
        return [self.weights[f"{place}/{name}"] for name in names if f"{place}/{name}" in self.weights]

    def loaded(self, layer, inputs, arrays):
        outputs = layer(inputs)
        layer.set_weights(arrays)
        return outputs

    def norm(self, maps, place):
        arrays = self.arrays(place, "gamma", "beta", "mean", "variance")
        return self.loaded(layers.BatchNormalization(), maps, arrays) if arrays else maps

    def conv3d(self, maps, kernel, *bias, groups=1):
        padding = "same"
        if self.causal:
            lags, angles, taps = kernel.shape[:3]
            maps, padding = layers.ZeroPadding3D([(lags - 1, 0), angles // 2, taps // 2])(maps), "valid"
        layer = layers.Conv3D(kernel.shape[-1], kernel.shape[:3], padding=padding, groups=groups, use_bias=bool(bias))
        return self.loaded(layer, maps, [kernel, *bias])

    def conv(self, maps, place):
        return self.norm(self.conv3d(maps, *self.arrays(place, "kernel", "bias")), f"{place}/norm")

    def separable(self, maps, place):
        filters, biases, mixing, bias = self.arrays(place, "depthwise", "depthwise_bias", "pointwise", "bias")
        if self.grouped:
            maps = self.conv3d(maps, filters[..., None, :], biases, groups=len(biases))
        else:
            each = [
                self.conv3d(maps[..., at : at + 1], filters[..., at, None, None], biases[[at]])
                for at in range(len(biases))
            ]
            maps = layers.Concatenate()(each)
        return self.norm(self.conv3d(maps, mixing[None, None, None], bias), f"{place}/norm")

    def dense(self, values, place):
        kernel, bias = self.arrays(place, "kernel", "bias")
        return self.loaded(layers.Dense(len(bias)), values, [kernel, bias])

    def bottleneck(self, maps, lstms):
        values = layers.Reshape((maps.shape[1], -1))(maps)
        for place in ("compressor/down", "compressor/up"):
            dense = self.dense(layers.Dropout(self.dropout)(values), place)
            if lstms:
                lstm = layers.LSTM(dense.shape[-1], return_sequences=True, recurrent_initializer="zeros")
                dense += self.loaded(lstm, values, self.arrays(f"{place}_lstm", "kernel", "recurrent", "bias"))
            values = dense
        return layers.Reshape(maps.shape[1:])(values)

    def features(self, maps, codec_id):
        def cell(maps, place):
            layer = layers.ConvLSTM2D(2, 3, padding="same", return_sequences=True)
            return self.loaded(layer, maps, self.arrays(place, "kernel", "recurrent", "bias"))

        def p3d(maps, part):
            return self.conv(_activate(self.norm(maps, f"features/3/{part}/0")), f"features/3/{part}/2")

        if not codec_id.startswith("convlstm"):
            return _activate(self.conv(maps, "features/0"))
        if codec_id.endswith(("-a", "-b")):
            maps = cell(_activate(self.norm(maps, "features/0")), "features/2")
        else:
            maps = _activate(self.norm(cell(maps, "features/0"), "features/1"))
        if codec_id == "convlstm-csinet":
            return self.conv(maps, "features/3")
        spatial = p3d(maps, "spatial")
        if codec_id.endswith("-a"):
            return maps + p3d(spatial, "temporal")
        return maps + spatial + p3d(maps if codec_id.endswith("-b") else spatial, "temporal")

    def refine(self, maps, conv):
        for block in ("refiner/0", "refiner/1"):
            branch = _activate(conv(_activate(conv(maps, f"{block}/0")), f"{block}/2"))
            maps = _activate(maps + conv(branch, f"{block}/4"))
        return conv(maps, "refiner/2/0")

    def crnet(self, maps):
        def two_paths(maps, place, lengths):
            paths = [maps, maps]
            for path, length in enumerate(lengths):
                for step in range(length):
                    paths[path] = _activate(self.conv(paths[path], f"{place}/0/{path}/{2 * step}"))
            return self.conv(layers.Concatenate()(paths), f"{place}/1")

        maps = self.bottleneck(_activate(two_paths(maps, "features", (3, 1))), lstms=False)
        maps = _activate(self.conv(maps, "refiner/0/0"))
        for block in ("refiner/1", "refiner/2"):
            maps = _activate(maps + two_paths(maps, block, (3, 2)))
        return maps

    def transformer(self, memory, place, attentions):
        """One layer applied twice to tokens [drop, report, angle, value]. Attention stays within a report."""
        width, made = memory.shape[-1], []

        def once(layer, arrays):
            made.append((layer, arrays))
            return layer

        def dense(name, activation=None):
            kernel, bias = self.arrays(f"{place}/{name}", "kernel", "bias")
            return once(layers.Dense(len(bias), activation), [kernel, bias])

        def attention(at):
            parts = [
                self.arrays(f"{place}/attention/{at}/{part}", "kernel", "bias")
                for part in ("query", "key", "value", "merge")
            ]
            return once(
                layers.MultiHeadAttention(2, width // 2, attention_axes=2), [array for part in parts for array in part]
            )

        attend = [attention(at) for at in range(attentions)]
        widen, narrow = dense("widen", "relu"), dense("narrow")
        norms = [
            once(layers.LayerNormalization(epsilon=1e-5), self.arrays(f"{place}/norms/{at}", "gamma", "beta"))
            for at in range(attentions + 1)
        ]
        tokens = memory
        for _ in range(2):
            for at in range(attentions):
                tokens = norms[at](tokens + attend[at](tokens, memory if at else tokens))
            tokens = norms[-1](tokens + narrow(widen(tokens)))
        for layer, arrays in made:
            layer.set_weights([array.reshape(own.shape) for array, own in zip(arrays, layer.weights, strict=True)])
        return tokens
