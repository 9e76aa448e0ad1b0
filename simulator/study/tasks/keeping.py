"""The task that keeps the first drops whole: what went up the link, and what the base station made of it."""

from dataclasses import dataclass

import numpy as np

from feedback_plugins.bits import Bits
from simulator.batch import Batch
from simulator.chain import Chain
from simulator.channels.source import ChannelSource
from simulator.exchange import Exchange
from simulator.metrics.averages import Samples
from simulator.study.tasks.loaded_codecs import loaded_codec
from simulator.study.tasks.scoring import CaseSpec, ScoringTask
from simulator.study.tasks.specs import Files

#: Among a task's arrays, the true channel. Each of the others is named `PART:NAME`, where PART counts the SNRs of a
#: codec whose reports follow the SNR, and is 0 for any other.
TRUE = "true"


@dataclass(frozen=True)
class KeepingTask(ScoringTask):
    """Its links are one batch of the scoring, and so round as they did there. It keeps the first `count` drops."""

    count: int = 0

    def _score(self, case: CaseSpec, chain: Chain, batch: Batch, source: ChannelSource, files: Files) -> Samples:
        loaded = {rank: loaded_codec(self.group, spec, files) for rank, spec in case.specs.items()}
        codecs = {rank: each.ends for rank, each in loaded.items()}
        kept: Samples = {}
        for part, at_snr in enumerate(chain.by_snr(codecs)):
            exchange = at_snr.exchange(batch, codecs, loaded[max(loaded)].analog)
            kept |= {f"{part}:{name}": values for name, values in _exchanged(exchange).items()}
        kept[TRUE] = exchange.view.of(batch.realization.later)
        drops = len(batch.links) // self.users
        by_drop = {name: values.reshape(drops, self.users, *values.shape[1:]) for name, values in kept.items()}
        return {name: values[: self.count].copy() for name, values in by_drop.items()}


def _exchanged(exchange: Exchange) -> Samples:
    """[link, ...], of the drop's own reports."""
    run, decoded = exchange.runs[-1], exchange.decoded[-1]
    gain = run.codec_gain(exchange.view)
    kept = {
        "recovered": exchange.known[-1].decoded,
        "received": decoded.received,
        "scale": np.ones(len(run.links), np.float32) if gain is None else gain.reshape(-1),
    }
    sent = {rank: exchange.payload(run, rank).content for rank in exchange.codecs}
    arrived = {rank: exchange.arrival(run, rank).data for rank in exchange.codecs}
    bits = {rank: content for rank, content in sent.items() if isinstance(content, Bits)}
    if not bits:
        return kept | {"codewords": arrived[max(arrived)].astype(np.float32)}
    ranks = np.full(decoded.received.shape, max(bits))
    if exchange.by_rank:
        ranks = kept["rank"] = exchange.ue.ranks[:, -run.reports :, 0]
    kept["bits"] = _at_own_ranks(arrived, ranks)
    kept["lengths"] = np.select([ranks == rank for rank in bits], [content.lengths for content in bits.values()])
    if exchange.uplink.bit_error_rate:
        kept["sent_bits"] = _at_own_ranks({rank: content.masked() for rank, content in bits.items()}, ranks)
    return kept


def _at_own_ranks(by_rank: dict[int, np.ndarray], ranks: np.ndarray) -> np.ndarray:
    """Each report's bytes [link, report, byte] from the codec of its rank in `ranks` [link, report]."""
    data = np.zeros((*ranks.shape, max(each.shape[-1] for each in by_rank.values())), np.uint8)
    for rank, each in by_rank.items():
        data[ranks == rank, : each.shape[-1]] = each[ranks == rank]
    return data
