"""The `top-k` codec."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from feedback_plugins.bits import Bits
from feedback_plugins.codecs.scale import HEADROOM, check_scale
from feedback_plugins.contract import Codec, State
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.registry import register

_OVERHEAD_BITS = 18  # the count, the threshold and one value


@register("top-k")
class TopK(Codec):
    """The strongest angular-delay coefficients, as many as fit the cap with their positions."""

    title = "Top-k"

    class Params(Codec.Params):
        bits: int = Field(256, ge=1, le=2**24, description="The cap on each report")

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        least = _OVERHEAD_BITS + math.ceil(math.log2(setup.rx * setup.tx * setup.taps**2))
        if params.bits < least:
            raise InputError(f"bits: {params.bits} cannot hold one coefficient and its position. The least is {least}")
        self._limit = HEADROOM * setup.nominal_norm

    def encode(self, report: np.ndarray, state: State) -> Bits:
        from feedback_plugins.codecs.sparse.top_k_format import encode_report

        check_scale(report, self.setup)
        data = np.zeros((len(report), math.ceil(self.params.bits / 8)), np.uint8)
        values = np.ascontiguousarray(np.moveaxis(report, -1, 1), complex) / self._limit
        ascending = np.sort(np.abs(values).reshape(len(values), -1), axis=1)
        reports = zip(values, np.abs(values), ascending, data, strict=True)
        return Bits(data, np.array([encode_report(*one, self.params.bits) for one in reports]))

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        from feedback_plugins.codecs.sparse.top_k_format import decode_report

        values = np.zeros((len(data), self.setup.taps, self.setup.rx, self.setup.tx), complex)
        for one in zip(values, np.array(data, order="C"), strict=True):
            decode_report(*one, self.params.bits)
        return np.ascontiguousarray(np.moveaxis(values, 1, -1) * self._limit, np.complex64)
