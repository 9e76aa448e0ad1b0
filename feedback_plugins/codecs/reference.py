"""The bounds that stand beside every comparison."""

import numpy as np

from feedback_plugins.bits import Bits
from feedback_plugins.codeword import read_floats
from feedback_plugins.contract import Codec, State
from feedback_plugins.registry import register
from feedback_plugins.views import ViewName, from_real, to_real


@register("truncated")
class Truncated(Codec):
    """The kept taps as float32: the best that any codec of the angular-delay view can do."""

    title = "Kept taps, exact"
    ratio: float | None = 1.0
    reference = True

    def encode(self, report: np.ndarray, state: State) -> Bits:
        return Bits.from_bytes(to_real(report))

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        return from_real(read_floats(data, self.setup.real_size(self.view)), self.setup.shape(self.view))


@register("perfect")
class Perfect(Truncated):
    """The whole frequency response as float32."""

    title = "Perfect CSI"
    view: ViewName = "frequency"
    ratio = None


@register("none")
class NoFeedback(Codec):
    """No bits, so the base station precodes blindly."""

    title = "No feedback"
    reference = True

    def encode(self, report: np.ndarray, state: State) -> Bits:
        return Bits(np.zeros((len(report), 0), np.uint8), np.zeros(len(report), int))

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        return np.zeros((len(data), *self.setup.shape(self.view)), np.complex64)
