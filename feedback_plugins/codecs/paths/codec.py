"""The codec's parameters, and its entry to the compiled kernels."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from feedback_plugins.bits import Bits
from feedback_plugins.codecs.paths.geometry import Geometry, from_real_beams, geometry_of, to_real_beams
from feedback_plugins.codecs.paths.tables import CodingTables, tables_of
from feedback_plugins.codecs.scale import check_scale
from feedback_plugins.contract import Codec, State
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.registry import register

if TYPE_CHECKING:
    from feedback_plugins.codecs.paths.pursuit import Grid

_HEADER_BITS = 12


@register("paths")
class Paths(Codec):
    """Sends the angle, delay and gain of each propagation path. It needs no training data."""

    title = "Paths"

    class Params(Codec.Params):
        bits: int = Field(256, ge=1, le=16384, description="The cap on each report")
        denoise: bool = Field(True, description="Stop adding paths once only white noise is left")

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        places = setup.rows * setup.columns * setup.taps
        least = _HEADER_BITS + math.ceil(math.log2(places)) + setup.rx * setup.polarizations
        if params.bits < least:
            raise InputError(f"bits: {params.bits} cannot hold one path of this array and band. The least is {least}")

    @cached_property
    def _geometry(self) -> Geometry:
        return geometry_of(self.setup)

    @cached_property
    def _tables(self) -> CodingTables:
        return tables_of(self.setup, self._geometry, self.params.bits, self.params.denoise)

    @cached_property
    def _grid(self) -> Grid:
        from feedback_plugins.codecs.paths.pursuit import grid_of

        return grid_of(self._geometry)

    def encode(self, report: np.ndarray, state: State) -> Bits:
        from feedback_plugins.codecs.paths.encoder import encode_report

        check_scale(report, self.setup)
        data = np.zeros((len(report), math.ceil(self.params.bits / 8)), np.uint8)
        beams = to_real_beams(report, self.setup)
        energies = np.square(beams).sum(axis=(1, 2, 3))
        shared = self._geometry, self._tables, self._grid
        lengths = [encode_report(*one, *shared) for one in zip(beams, energies, data, strict=True)]
        return Bits(data, np.array(lengths))

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        from feedback_plugins.codecs.paths.quantize import decode_report

        beams = [decode_report(one, self._geometry, self._tables) for one in np.array(data, order="C")]
        return from_real_beams(np.stack(beams), self.setup)
