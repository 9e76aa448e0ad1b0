"""The Type I single-panel codebook, mode 1 (TS 38.214, section 5.2.2.2.1)."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from feedback_plugins.bits import Bits, unpack_fields
from feedback_plugins.codecs.nr.panel import PANELS, Panel, index_bits
from feedback_plugins.contract import Codec, State
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.registry import register
from feedback_plugins.subbands import MAX_HALF_SUBBANDS, MAX_SUBBANDS
from feedback_plugins.views import ViewName

_SCORES_AT_ONCE = 2**18  # stays in the processor's cache
_NOMINAL_SNR = 100.0  # for a search on eigenvectors alone

# For each i1,3, how far the second beam lies from the first, in orthogonal beams.
_OFFSETS_ABOVE_RANK_2 = {
    (2, 1): [(1, 0)],
    (4, 1): [(1, 0), (2, 0), (3, 0)],
    (6, 1): [(1, 0), (2, 0), (3, 0), (4, 0)],
    (2, 2): [(1, 0), (0, 1), (1, 1)],
    (3, 2): [(1, 0), (0, 1), (1, 1), (2, 0)],
}


def _offsets(panel: Panel, rank: int) -> list[tuple[int, int]]:
    if rank == 1:
        return [(0, 0)]
    if rank > 2:
        return _OFFSETS_ABOVE_RANK_2[panel.n1, panel.n2]
    if panel.n2 == 1:
        return [(k, 0) for k in range(min(panel.n1, 4))]
    return [(0, 0), (1, 0), (0, 1), (1, 1) if panel.n1 == panel.n2 else (2, 0)]


def codebook(panel: Panel, rank: int) -> np.ndarray:
    """Every precoder, with unit-norm layers: complex64 [i1,1, i1,2, i1,3, i2, layer, port]."""
    x, y = np.arange(panel.n1 * panel.o1)[:, None, None], np.arange(panel.n2 * panel.o2)[:, None]
    if rank > 2 and panel.ports >= 16:
        half = Panel(panel.n1 // 2, panel.n2).beams(x[: len(x) // 2], y) / np.sqrt(2)
        turned = np.exp(1j * np.pi * np.arange(4) / 4)[:, None] * half
        first, second = (np.concatenate(np.broadcast_arrays(half, sign * turned), axis=-1) for sign in (1, -1))
    else:
        k1, k2 = np.transpose(_offsets(panel, rank))
        first, second = np.broadcast_arrays(panel.beams(x, y), panel.beams(x + panel.o1 * k1, y + panel.o2 * k2))
    beams = np.stack([first, second, first, second][:rank], axis=-2)[..., None, :, :]
    signs = np.array([1, -1] if rank == 2 else [1, 1, -1, -1][:rank])
    cophases = np.multiply.outer([1, 1j, -1, -1j] if rank == 1 else [1, 1j], signs)[..., None]
    return (np.concatenate(np.broadcast_arrays(beams, cophases * beams), axis=-1) / np.sqrt(2)).astype(np.complex64)


@register("nr-type1")
class Type1(Codec):
    """5G NR Type I single-panel codebook: one DFT beam for each layer, chosen for the highest SGCS or rate."""

    title = "NR Type I"

    class Params(Codec.Params):
        subband_pmi: bool = Field(True, description="Send the co-phase i2 for each subband, not once for the band")
        criterion: Literal["rate", "sgcs", "subspace"] | None = Field(
            None, description="What the search maximises. If unset, sgcs at rank 1 and rate above"
        )

    view: ViewName = "eigenvectors"
    standard_release = 15
    nr_subbands = True
    fresh_every = 1
    revision = 2

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        self.panel = Panel.of(setup, ((1, 1), *PANELS))
        if params.subband_pmi and setup.subbands > MAX_HALF_SUBBANDS:
            raise InputError(
                f"Type I reports at most {MAX_SUBBANDS} subbands, which may be given as {MAX_HALF_SUBBANDS} halves, "
                f"not {setup.subbands}. Lower ofdm.subbands, or set subband_pmi to false"
            )
        self.criterion = params.criterion or ("sgcs" if setup.rank == 1 else "rate")
        self.uses_snr = self.criterion == "rate"
        #: The subbands that share an i2. More than NR has are halves, which only enhanced Type II tells apart.
        self._span = setup.subbands
        if params.subband_pmi:
            self._span = 1 if setup.subbands <= MAX_SUBBANDS else 2

    @cached_property
    def _codebook(self) -> np.ndarray:
        return codebook(self.panel, self.setup.rank)

    @cached_property
    def _words(self) -> np.ndarray:
        """The codebook as [port, layer, i2, i1]."""
        return self._codebook.reshape(-1, *self._codebook.shape[3:]).T.copy()

    @cached_property
    def _widths(self) -> np.ndarray:
        *wideband, cophase = map(index_bits, self._codebook.shape[:4])
        return np.array(wideband + [cophase] * math.ceil(self.setup.subbands / self._span))

    @cached_property
    def _padding(self) -> int:
        """A wideband report has one part, so it is equally long at every allowed rank (TS 38.212, 6.3.1.1.2)."""
        if self.params.subband_pmi or self.setup.max_rank is None:
            return 0
        shapes = [codebook(self.panel, rank + 1).shape[:4] for rank in range(self.setup.max_rank)]
        return max(sum(map(index_bits, shape)) for shape in shapes) - self._widths.sum()

    def encode(self, report: np.ndarray, state: State) -> Bits:
        if self.uses_snr:  # with no more to go by, the layers are taken to be equally strong
            edges = np.arange(self.setup.subbands + 1)
            return self._pack([self._by_rate(one.conj(), edges, one, _NOMINAL_SNR) for one in report])
        batch = max(1, _SCORES_AT_ONCE // (self._codebook[..., 0, 0].size * self.setup.subbands))
        return self._pack([self._by_overlap(report[at : at + batch]) for at in range(0, len(report), batch)])

    def encode_at_snr(self, reports: np.ndarray, channels: np.ndarray, snr: np.ndarray) -> Bits:
        edges, leading = self.setup.subband_edges, reports.shape[:2]
        choices = [self._by_rate(channels[at], edges, reports[at], snr[at[0]]) for at in np.ndindex(leading)]
        return self._pack(choices).reshaped(leading)

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        fields = unpack_fields(data, self._widths)
        wideband = fields[:, :3] % self._codebook.shape[:3]  # only damage gives an index that the table lacks
        cophases = fields[:, 3 + np.arange(self.setup.subbands) // self._span]
        i11, i12, i13 = np.split(wideband, 3, axis=1)
        return np.einsum("dslp->dlps", self._codebook[i11, i12, i13, cophases]).copy()

    def _pack(self, parts: list[np.ndarray]) -> Bits:
        """From runs of choices [drop, i1 and each i2]."""
        choices = np.concatenate(parts)
        wideband = np.unravel_index(choices[:, 0], self._codebook.shape[:3])
        fields = np.column_stack([*wideband, choices[:, 1:], np.zeros(len(choices), int)])
        return Bits.from_fields(fields, [*self._widths, self._padding])

    def _by_overlap(self, report: np.ndarray) -> np.ndarray:
        """The choices for eigenvectors [drop, layer, port, subband]."""
        drops, rank, ports, subbands = report.shape
        words = self._words.reshape(ports, rank, -1)
        targets = np.einsum("dlps->ldsp", report.conj()).reshape(rank, -1, ports)
        pairs = [(a, b) for a in range(rank) for b in range(rank) if a == b or self.criterion == "subspace"]
        scores = np.add.reduce([np.abs(targets[a] @ words[:, b]) ** 2 for a, b in pairs])
        return self._best(scores.reshape(drops, subbands, *self._words.shape[2:]))

    def _by_rate(self, channel: np.ndarray, edges: np.ndarray, vectors: np.ndarray, snr: float) -> np.ndarray:
        """The choices for one report. See `type1_scores`."""
        from feedback_plugins.codecs.nr.rate_search import type1_scores

        candidates, scores = type1_scores(self._words, channel.astype(np.complex64, copy=False), edges, vectors, snr)
        choices = self._best(scores[None])
        choices[:, 0] = candidates[choices[:, 0]]
        return choices

    def _best(self, scores: np.ndarray) -> np.ndarray:
        """The choices [drop, i1 and each i2] with the highest sum of `scores` [drop, subband, i2, i1]."""
        if self._span > 1:
            scores = np.add.reduceat(scores, np.arange(0, self.setup.subbands, self._span), axis=1)
        wideband = scores.max(axis=2).sum(axis=1).argmax(axis=1)
        return np.column_stack([wideband, scores[np.arange(len(scores)), :, :, wideband].argmax(axis=-1)])
