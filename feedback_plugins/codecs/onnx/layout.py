"""Between a view's reports and the rows that a model takes."""

import math
from itertools import accumulate
from operator import mul
from typing import Literal

import numpy as np

from feedback_plugins.codecs.onnx.model_file import Tensor
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.views import View, from_real, to_real

Axis = Literal["real_imag", "rx", "layer", "tx", "tap", "subband", "subcarrier"]

_KEYS = {
    "rx": "ue.antennas",
    "layer": "link.rank",
    "tx": "bs",
    "tap": "feedback.taps",
    "subband": "ofdm.subbands",
    "subcarrier": "ofdm.subcarriers",
}


class Layout:
    """`axes` follow the batch. Unless they name the receive antennas or the layers, each of those is a row."""

    def __init__(self, view: View, setup: Setup, axes: tuple[str, ...] | None) -> None:
        self.report_shape = view.shape(setup)
        first, *needed = held = [*view.axes, "real_imag"]
        self.axes = axes or ("real_imag", *view.axes[1:])
        if sorted(self.axes) not in (sorted(needed), sorted(held)):
            raise InputError(
                f"axes: for the view {view.name}, name {', '.join(needed)} once each, and {first} if the model takes "
                f"all at once, not [{', '.join(self.axes)}]"
            )
        sizes = dict(zip(held, [*self.report_shape, 2], strict=True))
        self.shape = tuple(sizes[axis] for axis in self.axes)
        self.size = math.prod(self.shape)
        #: For each report.
        self.rows = 1 if first in self.axes else sizes[first]
        whole = self.axes if first in self.axes else (first, *self.axes)
        self._order = [0, *(1 + held.index(axis) for axis in whole)]
        self._ordered_shape = [sizes[axis] for axis in whole]

    def split(self, reports: np.ndarray) -> np.ndarray:
        """Complex [drop, *view's shape] to float32 [row, value]."""
        values = to_real(reports).reshape(len(reports), *self.report_shape, 2)
        return values.transpose(self._order).reshape(-1, self.size)

    def join(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        values = rows.reshape(-1, *self._ordered_shape).transpose(np.argsort(self._order))
        return from_real(values.reshape(len(values), -1), self.report_shape)

    def shape_for(self, tensor: Tensor, what: str) -> tuple[int, ...]:
        """One row's shape as `tensor` has it. A model may merge neighbouring axes, or add some of length 1."""
        if tensor.shape is None:
            return self.shape
        found = tensor.shape[1:]
        if len(found) == len(self.shape):
            found = tuple(size or ours for size, ours in zip(found, self.shape, strict=True))
        elif found.count(None) == 1:
            found = tuple(size or self.size // math.prod(filter(None, found)) for size in found)
        sizes = tuple(size or 0 for size in found)
        if math.prod(sizes) == self.size and set(accumulate(sizes, mul)) <= {1, *accumulate(self.shape, mul)}:
            return sizes
        keys = ", ".join(_KEYS[axis] for axis in self.axes if axis in _KEYS)
        raise InputError(
            f"{what} should be [batch, {', '.join(map(str, self.shape))}], for the axes [{', '.join(self.axes)}], "
            f"but is {tensor}. Set axes or view for another layout, or change the scenario's {keys}"
        )
