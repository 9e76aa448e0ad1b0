"""TransNet's layers as a straight path.

Layer normalisation takes a token's size and mean away. Two of its weakest values are given up to keep them. The anchor
is made so large that the size is constant. The sink is empty, so it shows the mean that was taken; the feed-forward
layer puts that back, and moves the token's sum into the sink, where the last normalisation finds no mean to take.
"""

from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.holding.weights import centre, hold, scale
from feedback_plugins.codecs.neural.options import INPUT_NORM, SMALL_NORM

_ANCHOR = 128 * SMALL_NORM
_DECAY = 0.004


def hold_transformer(transformer: Any, anchor: int, sink: int) -> None:
    """Make it pass on its input, which lies about 0.5, but for the values `anchor` and `sink` of each token."""
    width, spare = 2 * transformer.blueprint.taps, [anchor, sink]
    deviation, mean = _ANCHOR * np.sqrt(width - 1) / width, _ANCHOR / width
    for norm in transformer.norms:
        passed = ~np.isin(np.arange(width), spare if norm is transformer.norms[-1] else [anchor])
        hold(norm.gamma, deviation * passed)
        hold(norm.beta, 0.5 + mean * passed)
    widen, narrow = transformer.widen, transformer.narrow
    for layer in (narrow, *(attention.merge for attention in transformer.attention)):
        hold(layer.kernel, 0, (slice(None), spare))
        hold(layer.bias, [_ANCHOR, 0], spare)

    in_sink = np.arange(width) == sink
    restoring = (width - 1) * in_sink - 1.0 * (np.arange(width) != anchor)
    hold(widen.kernel, np.outer(in_sink, [1, -1]), (slice(None), slice(2)))  # relu(y) − relu(−y) is straight
    hold(widen.bias, 0, slice(2))
    hold(narrow.kernel, np.outer([1, -1], restoring), slice(2))
    centre(widen, 0.5)
    # Its 2,048 inputs are all positive and come from a few values, so their steps add up.
    narrow.kernel.correlated = True
    narrow.pace(0.5)
    for variable in transformer.trainable_weights:
        # Weights that the loss hardly feels wander until their gain makes training diverge, after some 10,000 steps.
        variable.decay = _DECAY if variable.name == "kernel" else 0
    for attention in transformer.attention:
        for variable in (*attention.query.weights, *attention.key.weights):
            scale(variable, INPUT_NORM / SMALL_NORM)
            variable.rate *= 0.3
        attention.pace(0.5)  # any faster, and the loss has spikes
        for layer in (attention.query, attention.key, attention.value):
            centre(layer, 0.5)
