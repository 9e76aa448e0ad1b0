"""The Release 16 enhanced Type II codebook as a codec."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from feedback_plugins.bits import Bits
from feedback_plugins.codecs.nr import payload
from feedback_plugins.codecs.nr.pmi import Pmi, Sizes, greatest_rank, precoders
from feedback_plugins.contract import Codec, State
from feedback_plugins.dimensions import Setup
from feedback_plugins.registry import register
from feedback_plugins.views import ViewName


@register("nr-etype2")
class EnhancedType2(Codec):
    """5G NR enhanced Type II codebook (Release 16): each layer a sparse sum of DFT beams and delay taps."""

    title = "NR eType II"

    class Params(Codec.Params):
        combination: int = Field(2, ge=1, le=8, description="The parameter combination of TS 38.214")
        precoders_per_subband: int | None = Field(
            None, ge=1, le=2, description="R; 2 reads ofdm.subbands as halves of CQI subbands. If unset, 1 up to 19"
        )
        criterion: Literal["rate", "sgcs"] | None = Field(
            None, description="What the search maximises. If unset, sgcs at rank 1 and rate above"
        )

    view: ViewName = "eigenvectors"
    standard_release = 16
    nr_subbands = True
    fresh_every = 1
    revision = 2

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        self.sizes = Sizes.of(setup, params.combination, params.precoders_per_subband)
        self.uses_snr = params.criterion == "rate" or (params.criterion is None and setup.rank > 1)

    @classmethod
    def greatest_rank(cls, setup: Setup, params: Any) -> int:
        return min(setup.rank, greatest_rank(params.combination, setup.subbands, params.precoders_per_subband))

    def encode(self, report: np.ndarray, state: State) -> Bits:
        from feedback_plugins.codecs.nr.search import search

        return self._pack(search(report, self.sizes))

    def encode_at_snr(self, reports: np.ndarray, channels: np.ndarray, snr: np.ndarray) -> Bits:
        from feedback_plugins.codecs.nr.rate_search import etype2_pmi

        vectors, channels = (each.reshape(-1, *each.shape[2:]) for each in (reports, channels))
        pmi = etype2_pmi(vectors, channels, snr.repeat(reports.shape[1]), self.setup, self.sizes)
        return self._pack(pmi).reshaped(reports.shape[:2])

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        return precoders(payload.pmi_of(payload.unpack(data, self.sizes), self.sizes), self.sizes)

    def _pack(self, pmi: Pmi) -> Bits:
        return payload.pack(payload.fields_of(pmi, self.sizes), self.sizes)
