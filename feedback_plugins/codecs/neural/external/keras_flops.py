"""Counting the FLOPs of a model of stock Keras layers."""

import math
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from feedback_plugins.codecs.neural.backend import Tensor, keras

layers = keras.layers
_DENSE = layers.Dense, layers.EinsumDense
_CONVOLUTIONS = (
    *(layers.Conv1D, layers.Conv2D, layers.Conv3D),
    *(layers.DepthwiseConv1D, layers.DepthwiseConv2D, layers.SeparableConv1D, layers.SeparableConv2D),
)
_TRANSPOSED = layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose
_RECURRENT = layers.SimpleRNN, layers.GRU, layers.LSTM
_WITH_KERNELS = *_DENSE, *_CONVOLUTIONS, *_TRANSPOSED, *_RECURRENT
_WITHOUT_PRODUCTS = layers.PReLU, layers.Embedding, layers.LayerNormalization, layers.BatchNormalization


def count_flops(model: Any, inputs: Tensor) -> float | None:
    """Two for each multiply-add. None if a layer of another kind has a matrix, since it may multiply by that."""
    every = list(model._flatten_layers())
    known = {
        id(weight) for each in every if isinstance(each, _WITH_KERNELS + _WITHOUT_PRODUCTS) for weight in each.weights
    }
    if any(len(weight.shape) > 1 and id(weight) not in known for weight in model.weights):
        return None
    counted = [layer for layer in every if isinstance(layer, (*_WITH_KERNELS, layers.MultiHeadAttention))]
    products: list[float] = []

    def counting(layer: Any) -> Callable[..., Any]:
        call = layer.call

        @wraps(call)
        def counted_call(*args: Any, **kwargs: Any) -> Any:
            outputs = call(*args, **kwargs)
            products.extend(_products(layer, [*args, *kwargs.values()], outputs))
            return outputs

        return counted_call

    calls = [layer.call for layer in counted]
    for layer in counted:
        layer.call = counting(layer)
    try:
        model(inputs, training=False)
    finally:
        for layer, call in zip(counted, calls, strict=True):
            layer.call = call
    return 2 * sum(products)


def _products(layer: Any, inputs: list[Tensor], outputs: Tensor) -> Iterator[float]:
    """The multiply-adds of one call. Those of an attention layer's projections are its dense layers' own."""
    kernels = sum(math.prod(weight.shape) for weight in layer.weights if "kernel" in weight.name)
    if isinstance(layer, layers.MultiHeadAttention):
        pairs = math.prod(inputs[0].shape[:-1]) * math.prod(inputs[1].shape[1:-1])
        yield pairs * layer.num_heads * (layer.key_dim + layer.value_dim)
    elif isinstance(layer, _DENSE):  # each index of the product is in two of the three tensors
        yield math.sqrt(math.prod(inputs[0].shape) * kernels * math.prod(outputs.shape))
    elif isinstance(layer, _RECURRENT):
        yield kernels * math.prod(inputs[0].shape[:2])
    else:
        shape = (inputs[0] if isinstance(layer, _TRANSPOSED) else outputs).shape
        yield kernels * math.prod(shape) / shape[1 if layer.data_format == "channels_first" else -1]
