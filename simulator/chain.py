"""From a batch of true channels and a codec to each drop's samples: the four parties are put together here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from feedback_plugins.dimensions import Setup
from simulator.batch import Batch
from simulator.bs.adaptation import LinkAdaptation
from simulator.bs.decoding import hold_last
from simulator.bs.precoders import PRECODERS, Precoder
from simulator.bs.scheduler import Scheduler
from simulator.bs.station import BaseStation
from simulator.channels.realization import Realization
from simulator.exchange import Ends, Exchange
from simulator.link.config import (
    EstimationConfig,
    LinkConfig,
    UplinkConfig,
    has_throughput,
    pilot_share,
    resource_elements,
    slot_s,
)
from simulator.link.messages import Acks, Grant
from simulator.link.reconstruction import by_drop
from simulator.link.throughput.adaptation import McsTable, mcs_table
from simulator.link.timeline import Slot, Timeline, least_reports
from simulator.metrics.averages import Samples
from simulator.metrics.by_report import RECEIVED, report_columns
from simulator.metrics.columns import COLUMNS
from simulator.metrics.first_use import FirstUse, join
from simulator.metrics.plugin import metric_column
from simulator.metrics.tally import Tally
from simulator.phy.air import Air
from simulator.slots import run_slots
from simulator.streams import Links
from simulator.uplink.control import Uplink


@dataclass(frozen=True)
class Scored:
    """One codec on one batch.

    samples: float [drop, snr] for each metric that the view can give, as a mean over users and scored reports in linear
    units. `rate` and `throughput_mbps` are sums over users, `bits_max` is a maximum, `blocks` and `block_errors` count
    first transmissions, and `user_rate` and `user_throughput` are [drop, snr, user].
    by_report: by the name of its column, each metric before any average: [drop, user, scored report, snr].
    recovered: Ĝ, complex64 [link, report, rx, tx, tap] over the drop's reports, or None from eigenvectors.
    encode_s, decode_s: wall time in the codec, since a network works on threads of its own.
    """

    samples: Samples
    by_report: Samples
    recovered: np.ndarray | None
    encode_s: float
    decode_s: float


@dataclass(frozen=True)
class Chain:
    """A scenario's link. It keeps nothing from one batch to the next, so threads may share it."""

    setup: Setup
    link: LinkConfig
    estimation: EstimationConfig
    uplink: UplinkConfig
    warmup: int = 0
    #: The names of the user's own.
    metrics: tuple[str, ...] = ()

    def observe(self, realization: Realization, links: Links) -> Batch:
        """For links that make whole drops. It serves any chain with this setup and the same `batch_settings`."""
        doppler_hz = realization.doppler_hz if realization.at else None
        timeline = Timeline(self.setup, self.warmup, doppler_hz, self._least_reports)
        return Batch(timeline, self.estimation, realization, links)

    @property
    def batch_settings(self) -> tuple[str, int, int]:
        return str(self.estimation), self.warmup, self._least_reports

    @property
    def _looks_back(self) -> bool:
        """Whether the reports before the drop are needed."""
        return has_throughput(self.setup, self.link) or self.link.adapts

    @property
    def _least_reports(self) -> int:
        return least_reports(self.uplink.loss if self._looks_back else 0)

    def score(self, batch: Batch, codecs: dict[int, Ends], analog: Samples | None = None) -> Scored:
        """Run one codec. For `codecs` and `analog`, see `Exchange`."""
        if len(chains := self.by_snr(codecs)) > 1:
            return _joined_along_snr([chain.score(batch, codecs, analog) for chain in chains])
        exchange = self.exchange(batch, codecs, analog)
        costs, first_use = exchange.costs(), FirstUse(batch, self.link, exchange.known[-1], self.metrics)
        sent, held = self._ranks(exchange)
        found = first_use.sizes(costs.sizes, costs.unit, sent)
        found |= first_use.score(self._precoder(), held, self._first_layers(exchange))
        samples = first_use.per_drop(found)
        found[RECEIVED] = exchange.decoded[-1].received[:, self.warmup :, None]
        if has_throughput(self.setup, self.link):
            tally = self._throughput(batch, exchange)
            samples |= tally.samples()
            found |= tally.by_report()
        columns = [*COLUMNS.values(), *map(metric_column, self.metrics)]
        by_report = report_columns(found, columns, self.link.users, len(self.link.snr_db))
        return Scored(samples, by_report, first_use.recovered, costs.encode_s, costs.decode_s)

    def by_snr(self, codecs: dict[int, Ends]) -> list[Chain]:
        """A chain for each SNR if the codec's reports differ from one to the next, or else this one."""
        if len(codecs) == 1 and not codecs[max(codecs)].encoder.uses_snr:
            return [self]
        return [replace(self, link=self.link.model_copy(update={"snr_db": (snr_db,)})) for snr_db in self.link.snr_db]

    def exchange(self, batch: Batch, codecs: dict[int, Ends], analog: Samples | None = None) -> Exchange:
        if self._looks_back:
            runs, snr = [*batch.earlier(), batch.measurement], batch.slot_snr(self.link.snr_db)
        else:
            runs, snr = [batch.measurement], batch.measurement.snr(self.link.snr_db)
        return Exchange(batch.timeline, self.link, self.uplink, runs, snr, codecs, analog)

    def air(self, batch: Batch, exchange: Exchange) -> Air:
        kind: type[Air] = Air
        if self.link.throughput == "bit-level":
            from simulator.phy.bit_level import BitLevelAir

            kind = BitLevelAir
        channels = batch.slot_channels(self.link.users, exchange.subcarriers)
        return kind(self.link, self.estimation, self._mcs_table(), channels, self._snr(exchange), batch.links)

    def slots(self, batch: Batch, exchange: Exchange, air: Air) -> Iterator[tuple[Slot, Grant, Acks]]:
        link, scheduler = self.link, self._scheduler(exchange)
        adaptation = LinkAdaptation(link, self._mcs_table(), scheduler.snr.shape)
        bs = BaseStation(scheduler, self._precoder(), adaptation)
        slots = batch.timeline.slots(link, exchange.codecs[max(exchange.codecs)].decoder.predicts)
        return run_slots(slots, exchange.ue, self._uplink(exchange), bs, air)

    def _throughput(self, batch: Batch, exchange: Exchange) -> Tally:
        air, first_scored = self.air(batch, exchange), batch.timeline.earlier + self.warmup
        with_pilots_s = slot_s(self.setup) / (1 - pilot_share(self.setup, self.link, self.estimation))
        tally = Tally(self.setup.reports - self.warmup, air.snr.shape, with_pilots_s)
        for slot, grant, acks in self.slots(batch, exchange, air):
            if slot.scored:
                tally.add(slot.report - first_scored, grant.blocks, acks, air.counted)
        return tally

    def _ranks(self, exchange: Exchange) -> tuple[np.ndarray, np.ndarray]:
        """Of the drop's reports as they are sent, and of those that the base station holds: int [link, report, snr]."""
        received = exchange.decoded[-1].received
        if self.link.rank != "auto":
            ranks = np.full((*received.shape, len(self.link.snr_db)), self.link.rank)
            return ranks, ranks
        ranks = exchange.ue.ranks[:, -self.setup.reports :]
        return ranks, np.maximum(hold_last(ranks, received), 1)

    def _first_layers(self, exchange: Exchange) -> np.ndarray:
        """What each user is given at each scored report's first moment of use: int [drop, report, snr, user]."""
        setup, scored, snr = self.setup, self.setup.reports - self.warmup, self._snr(exchange)
        if not self.link.adapts:
            return np.full((len(snr), scored, *snr.shape[1:]), self.link.rank)
        scheduler, uplink, layers = self._scheduler(exchange), self._uplink(exchange), []
        for number in range(exchange.received.shape[1]):
            scheduler.receive(uplink.carry_report(exchange.ue.report(number)))
            layers.append(scheduler.choose(scheduler.knowledge(scheduler.entries(0)), setup.period_s / slot_s(setup)))
        return np.stack(layers[-scored:], axis=1)

    def _scheduler(self, exchange: Exchange) -> Scheduler:
        return Scheduler(self.setup, self.link, exchange.rows, self._snr(exchange), self._precoder().keeps_apart)

    def _precoder(self) -> Precoder:
        return PRECODERS.lookup(self.link.precoder)()

    def _uplink(self, exchange: Exchange) -> Uplink:
        return Uplink(by_drop(exchange.received, self.link.users), self.link.harq_round_trip_slots)

    def _snr(self, exchange: Exchange) -> np.ndarray:
        """Linear [drop, snr, user]."""
        return by_drop(exchange.snr, self.link.users)

    def _mcs_table(self) -> McsTable:
        link = self.link
        return mcs_table(link.mcs_table, resource_elements(self.setup, link), self.setup.rank, link.bler_target)


def _joined_along_snr(parts: list[Scored]) -> Scored:
    samples, by_report = join([part.samples for part in parts], 1), join([part.by_report for part in parts], -1)
    encode_s, decode_s = np.mean([(part.encode_s, part.decode_s) for part in parts], axis=0).tolist()
    return Scored(samples, by_report, parts[-1].recovered, encode_s, decode_s)
