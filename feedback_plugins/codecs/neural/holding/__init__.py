"""First weights with which the published layers compute a linear code. The layers themselves are not changed.

Signals are so small that sigmoid and tanh are straight. LeakyReLU is kept straight by an offset, or its bend is undone
beforehand. The weights that see to this are held: they stay as they are while the others learn.
"""

from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.holding.compressor import hold_compressor
from feedback_plugins.codecs.neural.holding.maps import hold_features, hold_refiner
from feedback_plugins.codecs.neural.holding.tokens import hold_transformer


def hold_linear_code(features: Any, compressor: Any, refiner: Any, basis: np.ndarray | None) -> None:
    """Set the weights and their rates. `basis` is [value, component], and may be left out if weights will be loaded."""
    blueprint = compressor.blueprint
    if blueprint.architecture.features == "transformer":
        anchor, sink = blueprint.spare
        for transformer in (features, refiner):
            hold_transformer(transformer, anchor, sink)
        hold_compressor(compressor, basis, offset_in=0.5, offset_out=0.5)
        compressor.pace(0.5)
    else:
        hold_compressor(compressor, basis, offset_in=hold_features(features), gain=1 / hold_refiner(refiner))
        for variable in (*features.trainable_weights, *refiner.trainable_weights):
            variable.rate *= 0.2 if variable.name == "gamma" else 1  # it scales a whole map at a step
        if blueprint.turns:  # its errors reach all four reports
            refiner.pace(0.5)
