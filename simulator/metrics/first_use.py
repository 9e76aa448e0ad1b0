"""Accuracy and Shannon rate: each scored report against the true channel at its first moment of use."""

from typing import TYPE_CHECKING

import numpy as np

from feedback_plugins.views import ANGULAR_DELAY, EIGENVECTORS, FREQUENCY
from simulator.bs.precoders import Precoder, precode
from simulator.channels.response import energy
from simulator.link.config import LinkConfig
from simulator.link.footprint import chunk_reports
from simulator.link.reconstruction import Part, Reconstruction, by_drop, with_blind_rows
from simulator.link.sinr import layer_sinr, shannon_rate
from simulator.metrics import accuracy
from simulator.metrics.averages import Samples
from simulator.metrics.plugin import METRICS, ScoredReports, measured, sample_name

if TYPE_CHECKING:
    from simulator.batch import Batch


class FirstUse:
    """`known` is of all the drop's reports, those of the warm-up too. `metrics` names the user's own.

    `sizes` and `score` give arrays [link, scored report, snr or 1], which `per_drop` averages.
    """

    def __init__(self, batch: Batch, link: LinkConfig, known: Reconstruction, metrics: tuple[str, ...] = ()) -> None:
        self.batch, self.link, self.known, self.scored = batch, link, known, slice(batch.warmup, None)
        self.metrics = [name for name in metrics if known.view.name in METRICS.lookup(name).views]
        response = known.response()
        #: Ĝ [link, report, rx, tx, tap], if the view gives it.
        self.recovered = response.angular_delay() if response else None

    def sizes(self, sizes: np.ndarray, unit: str, ranks: np.ndarray) -> Samples:
        """From each report's size [link, report] in the `unit`, and its rank [link, report, snr]."""
        return {unit: sizes[:, self.scored, None], "rank": ranks[:, self.scored]}

    def score(self, precoder: Precoder, ranks: np.ndarray, layers: np.ndarray) -> Samples:
        """ranks: of the reports in hand, [link, report, snr]. layers: as served, [drop, scored report, snr, user]."""
        setup, (drops, reports, *_) = self.batch.setup, layers.shape
        # A few drops at a time, or a few reports of a large one.
        run = chunk_reports(setup, self.link)
        step, chunks = max(run // reports, 1), []
        for drop in range(0, drops, step):
            parts = [(slice(drop, drop + step), slice(report, report + run)) for report in range(0, reports, run)]
            chunks.append(join([self._on_subcarriers(precoder, part, layers[part]) for part in parts], axis=1))
        by_report = join(chunks) | self._sgcs(ranks[:, self.scored]) | self._tap_errors()
        if "nmse" in by_report:
            by_report["nmse"] *= by_report["nmse_full"] > 0  # an exact Ĥ has an exact Ĝ, however the transforms round
        return by_report

    def per_drop(self, by_report: Samples) -> Samples:
        """The means over each drop's users and reports: [drop, snr]. See `Scored` for those that are no such mean."""
        drops, every_snr = len(self.batch.links) // self.link.users, np.ones(len(self.link.snr_db))
        samples = {
            name: values.reshape(drops, -1, values.shape[-1]).mean(axis=1) * every_snr
            for name, values in by_report.items()
        }
        if "bits" in by_report:
            samples["bits_max"] = by_report["bits"].reshape(drops, -1).max(axis=1, keepdims=True) * every_snr
        rates = by_drop(by_report["rate"].mean(axis=1), self.link.users)
        return samples | {"user_rate": rates, "rate": rates.sum(axis=-1)}

    def _on_subcarriers(self, precoder: Precoder, part: Part, layers: np.ndarray) -> Samples:
        """All that needs H on every subcarrier, for some drops and scored reports: [link, report, snr or 1]."""
        batch, known, (drops, reports) = self.batch, self.known, part
        links = slice(drops.start * self.link.users, drops.stop * self.link.users)
        own = links, slice(reports.start + batch.warmup, reports.stop + batch.warmup)
        truth, channel = np.ascontiguousarray(batch.truth(FREQUENCY)[links, reports]), known.channel(own)
        found = {}
        if channel is not None:
            found["rho"] = accuracy.rho(truth, channel)[..., None]
        if self.recovered is not None and not known.view.cuts_taps:
            error = energy(truth - channel)
            found["nmse_full"] = accuracy.normalized(error, batch.true_energy()[links, reports])[..., None]
        if self.metrics:
            recovered = None if known.view.per_layer else channel
            vectors = batch.truth(EIGENVECTORS)[links, reports], known.eigenpairs()[0][own]
            scored = ScoredReports(batch.setup, truth, recovered, *vectors)
            found |= {sample_name(name): measured(name, scored)[..., None] for name in self.metrics}
        if channel is None or known.by_subband(self.link.granularity):
            rows = known.subband_rows(np.arange(batch.setup.subcarriers), own)
        else:
            rows = known.subcarrier_rows(channel)
        snr = batch.measurement.snr(self.link.snr_db)[links]
        return found | {"rate": self._rates(precoder, truth, rows.values, rows.band, layers, snr)}

    def _rates(
        self,
        precoder: Precoder,
        truth: np.ndarray,
        rows: np.ndarray,
        band: np.ndarray,
        layers: np.ndarray,
        snr: np.ndarray,
    ) -> np.ndarray:
        """[link, report, snr], from `truth` and `rows` [link, report, ...] and `snr` [link, snr]."""
        users, rank, (drops, reports, snrs, _) = self.link.users, self.batch.setup.rank, layers.shape
        # Each report is served as if it were a drop of its own.
        truth, rows = (by_drop(each, users).reshape(-1, users, *each.shape[2:]) for each in (truth, rows))
        snr = np.repeat(by_drop(snr, users), reports, axis=0)
        beams = precode(precoder, with_blind_rows(rows, rank), band, layers.reshape(snr.shape), snr)
        rates = shannon_rate(layer_sinr(truth, beams, snr, rank)).sum(axis=-1, dtype=np.float64)
        return np.moveaxis(rates.reshape(drops, reports, snrs, users), -1, 1).reshape(-1, reports, snrs)

    def _sgcs(self, ranks: np.ndarray) -> Samples:
        """[link, report, snr]. A layer's own SGCS is the mean of its `sgcs` over that of its `share`."""
        by_layer = accuracy.sgcs(self.batch.truth(EIGENVECTORS), self.known.eigenpairs()[0][:, self.scored])
        found: Samples = {"sgcs": np.zeros(ranks.shape)}
        for layer in range(by_layer.shape[-1]):
            reported = layer < ranks
            found[f"layer{layer + 1}_sgcs"] = by_layer[..., layer, None] * reported
            found[f"layer{layer + 1}_share"] = reported
            found["sgcs"] += by_layer[..., layer, None] * reported / ranks
        return found

    def _tap_errors(self) -> Samples:
        """The NMSEs [link, report, 1] that follow from Ĝ."""
        if self.recovered is None:
            return {}
        batch, setup = self.batch, self.batch.setup
        error = energy(batch.truth(ANGULAR_DELAY) - self.recovered[:, self.scored])
        kept = batch.kept_energy()
        errors = {"nmse": accuracy.normalized(error, kept)}
        if self.known.view.cuts_taps:  # the transform is unitary, so the taps that were cut add their whole energy
            total = batch.true_energy()
            cut = np.maximum(total - kept, 0) * (setup.taps < setup.subcarriers)
            errors["nmse_full"] = accuracy.normalized(error + cut, total)
        return {name: values[..., None] for name, values in errors.items()}


def join(parts: list[Samples], axis: int = 0) -> Samples:
    return {name: np.concatenate([part[name] for part in parts], axis=axis) for name in parts[0]}
