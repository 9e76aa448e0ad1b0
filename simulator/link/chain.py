"""From a batch of true channels and a codec to each drop's metrics."""

from dataclasses import dataclass, replace

import numpy as np

from feedback_plugins import views
from feedback_plugins.contract import Codec
from feedback_plugins.dimensions import Setup, View
from simulator.channels.drawn import Drawn
from simulator.channels.response import DenseResponse, Response, TapResponse
from simulator.link.config import EstimationConfig, LinkConfig, UplinkConfig, has_throughput
from simulator.link.downlink import serve
from simulator.link.observed import Observed
from simulator.link.sinr import user_rates
from simulator.link.throughput.meter import Meter
from simulator.link.uplink import Feedback, carry
from simulator.metrics import accuracy
from simulator.streams import Links

Samples = dict[str, np.ndarray]

_CHUNK_BYTES = 2**22  # of H, so that Ĥ is still in cache when it is used


@dataclass(frozen=True)
class Scored:
    """One codec on one batch.

    samples: float [drop, snr] for each metric that the view can give, as a mean over users and scored reports in linear
    units. `rate` and `throughput_mbps` are sums over users, `bits_max` is a maximum, `blocks` and `block_errors` are
    counts, and `user_rate` is [drop, snr, user].
    recovered: Ĝ, complex64 [link, report, rx, tx, tap] over all reports, or None from eigenvectors.
    encode_s, decode_s: the calling thread's processor time in the codec.
    """

    samples: Samples
    recovered: np.ndarray | None
    encode_s: float
    decode_s: float


class Chain:
    """A scenario's link. It keeps nothing from one batch to the next, so threads may share it."""

    def __init__(
        self, setup: Setup, link: LinkConfig, estimation: EstimationConfig, uplink: UplinkConfig, warmup: int = 0
    ) -> None:
        self.setup, self.link, self.estimation, self.uplink, self.warmup = setup, link, estimation, uplink, warmup
        self.meter = Meter(setup, link, estimation) if has_throughput(setup, link) else None

    def observe(self, drawn: Drawn, links: Links) -> Observed:
        """What all codecs share for these links, which must make whole drops."""
        return Observed(self.setup, self.link, self.estimation, self.warmup, drawn, links)

    def score(self, observed: Observed, codecs: dict[int, Codec], analog: Samples | None = None) -> Scored:
        """Run one codec. `codecs` has it by rank: one entry, or one for each rank if it sends eigenvectors at rank auto.

        analog: what `fit_moments` made of its training codewords, for an analogue uplink.
        """
        view = next(iter(codecs.values())).view
        by_rank = view == "eigenvectors" and len(codecs) > 1
        feedback = {}
        for rank in np.unique(observed.ranks()).tolist() if by_rank else list(codecs):
            reports = observed.measured(view)[:, :, : rank if view == "eigenvectors" else None]
            feedback[rank] = carry(codecs[rank], reports, self.uplink, observed.links, analog)
        sent, recovered = next(iter(feedback.values())), None
        if by_rank:
            parts = [self._score_at_chosen_ranks(observed, feedback, snr) for snr in range(len(self.link.snr_db))]
            samples = _join(parts, axis=1)
        else:
            samples = self._score(observed, view, sent, slice(None))
            if view != "eigenvectors":
                recovered = self._response(view, sent.decoded).angular_delay()
                samples |= self._score_taps(observed, view, recovered[:, self.warmup :])
        encode_s, decode_s = np.sum([(each.encode_s, each.decode_s) for each in feedback.values()], axis=0).tolist()
        return Scored(samples, recovered, encode_s, decode_s)

    def _score_at_chosen_ranks(self, observed: Observed, feedback: dict[int, Feedback], snr: int) -> Samples:
        """At one SNR, with each link's eigenvectors from the codec of its own rank."""
        sent = next(iter(feedback.values()))
        decoded = np.zeros((*sent.size.shape, *self.setup.shape("eigenvectors")), np.complex64)
        mixed = replace(sent, decoded=decoded, size=sent.size.copy(), received=sent.received.copy())
        for rank, each in feedback.items():
            own = observed.ranks()[:, snr] == rank
            mixed.decoded[own, :, :rank] = each.decoded[own]
            mixed.size[own], mixed.received[own] = each.size[own], each.received[own]
        return self._score(observed, "eigenvectors", mixed, slice(snr, snr + 1))

    def _score(self, observed: Observed, view: View, sent: Feedback, snrs: slice) -> Samples:
        decoded, size = sent.decoded[:, self.warmup :], sent.size[:, self.warmup :]
        ranks, truth = observed.ranks()[:, snrs], observed.truth("frequency")
        step = self.link.users * max(1, _CHUNK_BYTES // truth[: self.link.users].nbytes)
        chunks = [slice(start, start + step) for start in range(0, len(truth), step)]
        samples = _join([self._score_chunk(observed, view, decoded[links], sent, links, snrs) for links in chunks])
        vectors = decoded if view == "eigenvectors" else samples.pop("vectors")
        by_layer = accuracy.sgcs(observed.truth("eigenvectors"), vectors).mean(axis=1)
        used = np.arange(by_layer.shape[-1]) < ranks[..., None]
        samples["sgcs"] = self._per_drop((by_layer[:, None] * used).sum(axis=-1) / ranks)
        samples["rank"] = self._per_drop(ranks)
        if sent.unit == "bits":
            size = size + (len(self.link.ranks(self.setup.rx)) - 1).bit_length()  # the rank indicator
            samples["bits_max"] = (
                size.reshape(-1, size[: self.link.users].size).max(axis=1, keepdims=True).astype(float)
            )
        samples[sent.unit] = self._per_drop(size.mean(axis=1, keepdims=True))
        return {name: self._for_each_snr(values, ranks.shape[1]) for name, values in samples.items()}

    def _score_chunk(
        self, observed: Observed, view: View, decoded: np.ndarray, sent: Feedback, links: slice, snrs: slice
    ) -> Samples:
        """All that needs Ĥ on every subcarrier."""
        setup, truth, samples = self.setup, observed.truth("frequency")[links], {}
        if view == "eigenvectors":
            rows = self._nominal_rows(decoded)
            channel = views.from_eigenvectors(decoded, setup) if setup.rx == 1 else None
        else:
            response = self._response(view, decoded)
            channel = response.frequency()
            samples["vectors"], values = response.eigenpairs(setup)
            if self.link.granularity == "subband":
                rows = _rows(samples["vectors"], values)
            elif setup.rx == 1:
                rows = channel
            else:
                rows = _rows(*DenseResponse(setup, channel).eigenpairs(replace(setup, subbands=setup.subcarriers)))
        if channel is not None:
            samples["rho"] = self._per_drop(accuracy.rho(truth, channel).mean(axis=1, keepdims=True))
        if view == "frequency":
            errors = accuracy.normalized(accuracy.energy(truth - decoded), observed.true_energy(view)[links])
            samples["nmse_full"] = self._per_drop(errors.mean(axis=1, keepdims=True))
        downlink = serve(truth, rows, observed.ranks()[links, snrs], observed.snr()[links, snrs], self.link)
        samples["user_rate"] = user_rates(downlink.sinr).mean(axis=1)
        samples["rate"] = samples["user_rate"].sum(axis=-1)
        if self.meter is not None:
            subcarriers, estimate = observed.sounded()
            received = sent.received[links, self.warmup :].copy()
            received[:, 0] = sent.received[links, : self.warmup + 1].any(axis=1)  # warm-up reports carry a CQI too
            samples |= self.meter.measure(downlink, (subcarriers, estimate[links]), received, observed.links[links])
        return samples

    def _score_taps(self, observed: Observed, view: View, recovered: np.ndarray) -> Samples:
        error, kept = (
            accuracy.energy(observed.truth("angular_delay") - recovered),
            observed.true_energy("angular_delay"),
        )
        errors = {"nmse": accuracy.normalized(error, kept)}
        if view == "angular_delay":  # the transform is unitary, so the taps that were cut add their whole energy
            total = observed.true_energy("frequency")
            cut = np.maximum(total - kept, 0) * (self.setup.taps < self.setup.subcarriers)
            errors["nmse_full"] = accuracy.normalized(error + cut, total)
        count = len(self.link.snr_db)
        return {
            name: self._for_each_snr(self._per_drop(values.mean(axis=1, keepdims=True)), count)
            for name, values in errors.items()
        }

    def _response(self, view: View, decoded: np.ndarray) -> Response:
        return (TapResponse if view == "angular_delay" else DenseResponse)(self.setup, np.ascontiguousarray(decoded))

    def _nominal_rows(self, vectors: np.ndarray) -> np.ndarray:
        """Eigenvectors say nothing of strength, so a user's layers are taken to share the channel's mean energy."""
        norms = np.vecdot(vectors, vectors, axis=-2).real
        layers = np.count_nonzero(norms > 1e-30, axis=-2, keepdims=True).astype(np.float32)
        return _rows(vectors, self.setup.rx * self.setup.tx / np.maximum(norms * layers, 1e-30))

    def _per_drop(self, values: np.ndarray) -> np.ndarray:
        """[link, snr or 1] to its mean over each drop's users."""
        return values.reshape(-1, self.link.users, values.shape[-1]).mean(axis=1)

    @staticmethod
    def _for_each_snr(values: np.ndarray, count: int) -> np.ndarray:
        return values if values.shape[1] == count else np.repeat(values, count, axis=1)


def _rows(vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The channel rows that have these eigenvectors [..., layer, tx, band] and eigenvalues [..., layer, band]."""
    return vectors.conj() * np.sqrt(np.maximum(values, 0), dtype=np.float32)[..., None, :]


def _join(parts: list[Samples], axis: int = 0) -> Samples:
    return {name: np.concatenate([part[name] for part in parts], axis=axis) for name in parts[0]}
