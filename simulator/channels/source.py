"""A scenario's channels: the model's draws at the report times, scaled as the metrics define."""

import numpy as np

from feedback_plugins.dimensions import Setup
from simulator.channels.arrays import Arrays
from simulator.channels.drawn import Drawn
from simulator.channels.options import ChannelOptions
from simulator.streams import Links, Split


class ChannelSource:
    """Making one is cheap and loads no TensorFlow. Options, setup and arrays pickle; a source need not."""

    def __init__(self, options: ChannelOptions, setup: Setup, arrays: Arrays, trains: bool) -> None:
        """`trains`: whether the study needs training drops, which a single file must then set aside."""
        self.options, self.setup, self.arrays, self.trains = options, setup, arrays, trains
        self.model = options.build(setup, arrays)

    def available(self, split: Split) -> int | None:
        """The links that a split has, or None if there is no end to them."""
        return None

    def notes(self) -> list[str]:
        """What the user should be told about the channels, such as the number of drops left out."""
        return []

    def fingerprint(self) -> dict[str, object]:
        """All that shapes the channels, apart from the setup and the seed, as JSON data: contents, never paths."""
        sections = {"channel": self.options, "bs": self.arrays.bs, "ue": self.arrays.ue}
        return {name: section.model_dump(mode="json") for name, section in sections.items()}

    def extra_metrics(self, links: Links, recovered: np.ndarray) -> dict[str, np.ndarray]:
        """Columns particular to this source, as values [link], from Ĝ [link, report, rx, tx, tap]."""
        return {}

    def portable(self, links: Links) -> "ChannelSource | None":
        """A picklable source that serves `links` on a machine without our files, or None if no file is needed."""
        return None

    def draw(self, links: Links) -> Drawn:
        setup = self.setup
        times_s = np.arange(setup.reports) * setup.period_s
        if setup.delay_s:
            times_s = np.concatenate([times_s, times_s + setup.delay_s])
        response = self.model.draw(links, times_s)
        measured = slice(setup.reports)
        entries = setup.rx * setup.tx * setup.subcarriers
        power = response.select(times=measured).energy().mean(axis=1, dtype=np.float64) / entries
        response = response.scaled(power[:, None] ** -0.5)
        now = response.select(times=measured)
        later = response.select(times=slice(setup.reports, None)) if setup.delay_s else now
        return Drawn(now, later, power if self.options.path_loss else np.ones(len(links)))
