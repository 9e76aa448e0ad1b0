"""One codec's reports, from the UEs over the uplink to the base station.

A codec works on whole runs of reports, and no report depends on what the base station does. So all are coded before
the slots begin, and the loop over slots hands each one over when it is due.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from feedback_plugins.bits import Bits
from feedback_plugins.contract import Codec
from feedback_plugins.views import view_of
from simulator.bs.decoding import Decoded, at_own_ranks, decode
from simulator.link.config import LinkConfig, UplinkConfig, goes_analog, indicator_bits, sampled_subcarriers
from simulator.link.messages import Arrival, Payload
from simulator.link.reconstruction import Reconstruction, Rows
from simulator.link.timeline import Timeline
from simulator.ue.measurement import Measurement
from simulator.ue.reporting import UserEquipment, rank_holds_for
from simulator.uplink.transport import carry


@dataclass(frozen=True)
class Ends:
    """A codec at the UE and at the base station. As two instances, they can share nothing by accident."""

    encoder: Codec
    decoder: Codec


class Costs(NamedTuple):
    """Of the drop's own reports. sizes: [link, report], in the `unit`, "bits" or "channel_uses"."""

    sizes: np.ndarray
    unit: str
    encode_s: float
    decode_s: float


class Exchange:
    """runs: the UEs' measurements of each run of reports, the drop's own last. Arrays run over the reports of all.

    snr: linear [link, snr].
    codecs: by rank. One entry, or one for each rank if the codec sends eigenvectors and the rank is auto.
    Then, and for a codec that uses it, the link must have a single SNR.
    moments: what `fit_moments` made of the training codewords, for an analogue uplink.
    """

    def __init__(
        self,
        timeline: Timeline,
        link: LinkConfig,
        uplink: UplinkConfig,
        runs: list[Measurement],
        snr: np.ndarray,
        codecs: dict[int, Ends],
        moments: dict[str, np.ndarray] | None,
    ) -> None:
        setup = self.setup = timeline.setup
        self.timeline, self.link, self.uplink, self.runs, self.codecs = timeline, link, uplink, runs, codecs
        self.snr, self.moments, self.view = snr, moments, view_of(codecs[max(codecs)].encoder)
        self.choices = [rank for rank in link.ranks(setup.rx) if rank <= max(codecs)]
        self.by_rank = list(codecs) != [setup.rank]
        self.subcarriers = sampled_subcarriers(setup, link)

    @cached_property
    def ue(self) -> UserEquipment:
        if self.by_rank or self.uplink != UplinkConfig():
            own = {rank: self._rows([self._own_copy(run, rank) for run in self.runs]) for rank in self.codecs}
        else:  # every report arrives as it was sent, so the UE's copy of the decoder would give just the same
            own = {self.setup.rank: self.rows}
        rows = {rank: own.get(rank, own[max(own)]) for rank in self.choices}
        sounded = np.concatenate([run.sounded(self.subcarriers) for run in self.runs], axis=1)
        return UserEquipment(self.timeline, self.link, sounded, rows, self.snr, self._deciding())

    @cached_property
    def decoded(self) -> list[Decoded]:
        """What the base station makes of each run."""
        if not self.by_rank:
            return [self._received(run, self.setup.rank) for run in self.runs]
        return [
            at_own_ranks(
                {rank: self._received(run, rank, ranks == rank) for rank in self.codecs}, ranks, self.setup.rank
            )
            for run, ranks in zip(self.runs, self._ranks_by_run(), strict=True)
        ]

    @cached_property
    def known(self) -> list[Reconstruction]:
        """Of each run, with a lost report replaced by the last of that run that arrived."""
        return [Reconstruction(self.setup, self.view, decoded.held()) for decoded in self.decoded]

    @cached_property
    def rows(self) -> Rows:
        return self._rows(self.known)

    @cached_property
    def received(self) -> np.ndarray:
        """Bool [link, report]."""
        return np.concatenate([decoded.received for decoded in self.decoded], axis=1)

    def costs(self) -> Costs:
        payloads = {rank: self.payload(self.runs[-1], rank) for rank in self.codecs}
        encode_s, content = sum(payload.encode_s for payload in payloads.values()), payloads[max(payloads)].content
        if not isinstance(content, Bits):
            sizes = np.full(content.shape[:2], content.shape[-1])
            return Costs(sizes, "channel_uses", encode_s, self.decoded[-1].decode_s)
        sizes = content.lengths
        for rank, payload in payloads.items() if self.by_rank else ():
            assert isinstance(payload.content, Bits)
            sizes = np.where(self._ranks_by_run()[-1] == rank, payload.content.lengths, sizes)
        return Costs(sizes + indicator_bits(len(self.choices)), "bits", encode_s, self.decoded[-1].decode_s)

    def payload(self, run: Measurement, rank: int) -> Payload:
        encoder = self.codecs[rank].encoder
        return run.encoded(
            encoder, goes_analog(encoder, self.uplink), self.link.snr_db[0] if encoder.uses_snr else None
        )

    def arrival(self, run: Measurement, rank: int) -> Arrival:
        header_bits = indicator_bits(len(self.choices))
        return carry(self.payload(run, rank), self.uplink, run.links, self.moments, header_bits)

    def _received(self, run: Measurement, rank: int, sent: np.ndarray | None = None) -> Decoded:
        """`sent` [link, report]: those that went at this rank, if not all did."""
        arrival = self.arrival(run, rank)
        if sent is not None:
            arrival.received[:, : arrival.reports] &= sent
        return decode(self.codecs[rank].decoder, arrival, run.codec_gain(self.view))

    def _own_copy(self, run: Measurement, rank: int) -> Reconstruction:
        intact = carry(self.payload(run, rank), UplinkConfig(), run.links)
        decoded = decode(self.codecs[rank].encoder, intact, run.codec_gain(self.view))
        return Reconstruction(self.setup, self.view, decoded.values)

    def _rows(self, known: list[Reconstruction]) -> Rows:
        return Rows.join([each.rows(self.link.granularity, np.array(self.subcarriers)) for each in known])

    def _deciding(self) -> np.ndarray:
        """The report at which the rank of each is chosen."""
        holds, rank = 1, max(self.codecs)
        if len(self.codecs) > 1:
            holds = rank_holds_for(self.codecs[rank].encoder, self.payload(self.runs[-1], rank))
        starts = np.cumsum([0] + [run.reports for run in self.runs])
        return np.concatenate(
            [start + np.arange(run.reports) // holds * holds for start, run in zip(starts, self.runs, strict=False)]
        )

    def _ranks_by_run(self) -> list[np.ndarray]:
        """Each [link, report], at the link's single SNR."""
        return np.split(self.ue.ranks[..., 0], np.cumsum([run.reports for run in self.runs[:-1]], dtype=int), axis=1)
