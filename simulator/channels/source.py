"""A scenario's channels: the model's draws at the report times, scaled as the metrics define."""

from copy import copy
from pathlib import Path

import numpy as np

from feedback_plugins.dimensions import Setup
from feedback_plugins.views import ANGULAR_DELAY, View
from simulator.channels import csinet_rho
from simulator.channels.arrays import Arrays
from simulator.channels.model import ChannelModel, Span
from simulator.channels.options import ArrayErrors, ChannelOptions, report_times
from simulator.channels.realization import Realization
from simulator.channels.response import Response
from simulator.channels.time_model import evolve
from simulator.streams import Links, Split


class ChannelSource:
    """Making one is cheap and loads no TensorFlow. Options, setup and arrays pickle; a source need not."""

    def __init__(self, options: ChannelOptions, setup: Setup, arrays: Arrays, trains: bool) -> None:
        """`trains`: whether the study needs training drops, which a single file must then set aside."""
        self.options, self.setup, self.arrays, self.trains = options, setup, arrays, trains
        self.model = options.build(setup, arrays)
        self.model.prepare(trains)

    @property
    def keeps_power(self) -> bool:
        """Whether links differ in their `Realization.gain`."""
        return self.options.path_loss or self.model.keeps_power

    def available(self, split: Split) -> int | None:
        """The links that a split has, or None if there is no end to them."""
        return self.model.available(split)

    def span(self, split: Split) -> Span | None:
        """Where in a file the split lies, if it does."""
        return self.model.span(split)

    def notes(self) -> list[str]:
        """What the user should be told about the channels, such as the number of drops left out."""
        if not self.options.path_loss:
            return self.model.notes()
        loss_db = self.options.reference_loss_db
        note = f"Path loss is on: snr_db is the SNR of a link that loses {loss_db:g} dB (channel.reference_loss_db)."
        return [*self.model.notes(), note]

    def fingerprint(self) -> dict[str, object]:
        """All that shapes the channels, apart from the setup and the seed, as JSON data: contents, never paths."""
        left_out = {name for name, value in self.options if isinstance(value, Path)} | self.options.covered_by_contents
        return {
            "channel": self.options.model_dump(mode="json", exclude=left_out, exclude_defaults=True),
            "contents": self.model.contents(),
            "bs": self.arrays.bs.model_dump(mode="json", exclude_defaults=True),
            "ue": self.arrays.ue.model_dump(mode="json", exclude_defaults=True),
        }

    def idle_sizes(self, view: View) -> set[str]:
        """The fields of the setup that make no difference to the channels in this view."""
        used = {view, *self.model.stored_views()}
        if self.options.time_model:  # which acts on the kept taps
            used.add(ANGULAR_DELAY)
        return {"taps", "first_tap", "subbands", "subband_grid"} - {size for each in used for size in each.sizes}

    def extra_metrics(self, links: Links, recovered: np.ndarray) -> dict[str, np.ndarray]:
        """Columns of this source alone, [link, report], from the last reports' Ĝ [link, report, rx, tx, tap]."""
        reference = self._csinet_reference(links)
        if reference is None:
            return {}
        return {csinet_rho.COLUMN: csinet_rho.csinet_rho(reference[:, -recovered.shape[1] :], recovered, self.setup)}

    def portable(self, links: Links) -> ChannelSource | None:
        """A picklable source that serves `links` on a machine without our files, or None if no file is needed."""
        if not self.model.reads_files:
            return None
        model = self.model.excerpt(links)
        if model is None and self.options.doppler_hz is not None:
            model = self.model  # slots need the channel between reports too, so it travels with what it has read
        if model is not None:
            source = copy(self)
            source.model = model
            return source
        return _Excerpt(self, links)

    def draw(self, links: Links) -> Realization:
        setup, options = self.setup, self.options
        response = _through_array(self.model, options, links, options.model_times(setup))
        if options.time_model:
            steps = np.rint(report_times(setup) / setup.period_s).astype(int)
            response = evolve(response, links, steps, options.time_model.alpha, options.time_model.sigma)
        measured = slice(setup.reports)
        entries = setup.rx * setup.tx * setup.subcarriers
        power = response.select(times=measured).energy().mean(axis=1, dtype=np.float64) / entries
        power /= self.model.energy_share(links)
        response = response.scaled(power[:, None] ** -0.5)
        now = response.select(times=measured)
        later = response.select(times=slice(setup.reports, None)) if setup.delay_s else now
        gain = power * 10 ** (options.reference_loss_db / 10) if self.keeps_power else np.ones(len(links))
        if options.doppler_hz is None:
            return Realization(now, later, gain)

        def at(times_s: np.ndarray) -> Response:
            return _through_array(self.model, options, links, times_s).scaled(power[:, None] ** -0.5)

        return Realization(now, later, gain, at, options.doppler_hz, normalized=not self.keeps_power)

    def _csinet_reference(self, links: Links) -> np.ndarray | None:
        stored = self.model.csinet_reference(links)
        if stored is None and self.options.csinet_rho:
            return csinet_rho.reference_of(self.draw(links).now.frequency())
        return stored


class _Excerpt(ChannelSource):
    """A run of links, drawn beforehand. It serves `draw` and `extra_metrics` only."""

    def __init__(self, source: ChannelSource, links: Links) -> None:
        self.options, self.setup, self.arrays, self.trains = source.options, source.setup, source.arrays, source.trains
        self._links, self._realization, self._reference = links, source.draw(links), source._csinet_reference(links)

    def draw(self, links: Links) -> Realization:
        whole, part = self._realization, self._part(links)
        now = whole.now.select(part)
        return Realization(now, now if whole.later is whole.now else whole.later.select(part), whole.gain[part])

    def _csinet_reference(self, links: Links) -> np.ndarray | None:
        return None if self._reference is None else self._reference[self._part(links)]

    def _part(self, links: Links) -> slice:
        part = slice(links.start - self._links.start, links.stop - self._links.start)
        assert self._links[part] == links
        return part


def _through_array(model: ChannelModel, options: ChannelOptions, links: Links, times_s: np.ndarray) -> Response:
    response = model.draw(links, times_s)
    if options.array_errors:
        return response.scaled(_port_factors(options.array_errors, links, model.setup.tx))
    return response


def _port_factors(errors: ArrayErrors, links: Links, ports: int) -> np.ndarray:
    """Complex [link, tx]. Unless they are redrawn, all users and all splits meet one array."""
    rngs = (links if errors.redraw else Links(links.seed, "test", 0, 1)).rngs("array errors")
    gain, phase = np.stack([rng.standard_normal((2, ports)) for rng in rngs], axis=1)
    factors = 10 ** (errors.gain_db * gain / 20) * np.exp(1j * np.radians(errors.phase_deg) * phase)
    return np.broadcast_to(factors, (len(links), ports))
