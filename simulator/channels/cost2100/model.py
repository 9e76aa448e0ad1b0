"""COST 2100 paths as a channel between two arrays of isotropic elements, half a wavelength apart."""

from dataclasses import replace
from functools import partial

import numpy as np

from feedback_plugins.dimensions import Setup
from simulator.channels.cost2100.parameters import LAYOUTS
from simulator.channels.cost2100.paths import BLOCK, Paths, trace_block
from simulator.channels.delay_grid import GridResponse, grid_plane_waves
from simulator.channels.model import ChannelModel
from simulator.channels.response import phasors
from simulator.streams import Links


class Cost2100(ChannelModel):
    """The base station's columns lie along x and its rows along z. The UE's antennas lie in a row, turned at random."""

    def __init__(self, setup: Setup, layout: str, speed_kmh: float = 0, carrier_hz: float | None = None) -> None:
        super().__init__(setup)
        self.layout, self.speed_m_s = LAYOUTS[layout], speed_kmh / 3.6
        self.carrier_hz = carrier_hz or self.layout.parameters.carrier_hz

    def paths(self, links: Links, times_s: np.ndarray) -> Paths:
        """The paths of `links`, which are numbered from 0."""

        def stream(block: int, name: str) -> np.random.Generator:
            return links.rng(f"cost2100 {name}", block)

        blocks = []
        for block, part in links.blocks(BLOCK):
            paths = trace_block(partial(stream, block), self.layout, self.carrier_hz, self.speed_m_s * times_s, part)
            blocks.append(replace(paths, link=paths.link + block * BLOCK - links.start))
        return Paths.join(blocks)

    def draw(self, links: Links, times_s: np.ndarray) -> GridResponse:
        setup, paths = self.setup, self.paths(links, times_s)
        lowest_hz = self.carrier_hz - setup.subcarriers // 2 * setup.spacing_hz
        cross_turns = np.broadcast_to(paths.cross_turns[:, None], paths.gain.shape)
        # As in the reference, the phase along a row of the array ignores elevation.
        steps = [
            (setup.rows, -paths.rise / 2),
            (setup.columns, -paths.departure.real / 2),
            (setup.polarizations, cross_turns),
            (setup.rx, -paths.arrival / 2),
        ]
        gain = paths.gain * phasors(-lowest_hz * paths.delay_s)
        return grid_plane_waves(setup, len(links), paths.link, gain, paths.delay_s, steps)
