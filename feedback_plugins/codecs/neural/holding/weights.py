"""Setting a variable, and how it learns."""

from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.backend import Variable


def hold(variable: Variable, values: Any, where: Any = None) -> None:
    """Set the entries `where`, or all, and keep them from learning."""
    array = np.array(variable.numpy())
    array[... if where is None else where] = values
    variable.assign(array)
    if where is None:
        variable.rate = 0
    else:
        variable.free = np.ones(variable.shape, np.float32) if variable.free is None else variable.free
        variable.free[where] = 0


def scale(variable: Variable, factor: float) -> None:
    """Scale its values and its steps."""
    variable.assign(variable * float(factor))
    variable.rate *= factor


def centre(layer: Any, offset: float) -> None:
    """Let the bias of a dense layer or an LSTM take away the `offset` of its inputs, now and as the kernel learns."""
    if offset:
        layer.bias.assign(layer.bias.numpy() - offset * layer.kernel.numpy().sum(axis=0, dtype=float))
        layer.kernel.centre = layer.bias, offset
