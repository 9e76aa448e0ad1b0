"""COST 2100 paths as a channel between two arrays of isotropic elements."""

from dataclasses import replace
from functools import partial

import numpy as np

from feedback_plugins.dimensions import Setup
from simulator.channels.arrays import Arrays
from simulator.channels.cost2100.config import Cost2100Options
from simulator.channels.cost2100.paths import BLOCK, Paths, trace_block
from simulator.channels.model import ChannelModel
from simulator.channels.response import Response, phasors
from simulator.streams import Links


class Cost2100(ChannelModel):
    """The base station's columns lie along x and its rows along z. The UE's antennas lie in a row, turned at random."""

    def __init__(self, setup: Setup, arrays: Arrays, options: Cost2100Options) -> None:
        super().__init__(setup)
        self.arrays, self.options = arrays, options

    def paths(self, links: Links, times_s: np.ndarray) -> Paths:
        """The paths of `links`, which are numbered from 0."""

        def stream(block: int, name: str) -> np.random.Generator:
            return links.rng(f"cost2100 {name}", block)

        options, blocks = self.options, []
        travel_m = options.speed_kmh / 3.6 * times_s
        for block, part in links.blocks(BLOCK):
            paths = trace_block(partial(stream, block), options.site, options.carrier_hz, travel_m, part)
            blocks.append(replace(paths, link=paths.link + block * BLOCK - links.start))
        return Paths.join(blocks)

    def draw(self, links: Links, times_s: np.ndarray) -> Response:
        from simulator.channels.delay_grid import GridResponse, grid_plane_waves

        setup, bs, ue, paths = self.setup, self.arrays.bs, self.arrays.ue, self.paths(links, times_s)
        lowest_hz = self.options.carrier_hz - setup.subcarriers // 2 * setup.spacing_hz
        gain = paths.gain * phasors(-lowest_hz * paths.delay_s)

        def cells(first_gain: np.ndarray, cross_turns: np.ndarray) -> np.ndarray:
            # As in the reference implementation, the phase along a row of the array ignores elevation.
            steps = [
                (bs.rows, -bs.vertical_spacing * paths.rise),
                (bs.columns, -bs.horizontal_spacing * paths.departure.real),
                (bs.polarizations, np.broadcast_to(cross_turns[:, None], gain.shape)),
                (ue.antennas // ue.polarization_count, paths.arrival / 2),
            ]
            return grid_plane_waves(setup, len(links), paths.link, first_gain, paths.delay_s, steps)

        second_bs, second_ue, second_both = paths.cross_turns.T
        if ue.polarization_count == 1:
            return GridResponse(setup, cells(gain, second_bs))
        halves = cells(gain, second_bs), cells(gain * phasors(second_ue)[:, None], second_both - second_ue)
        return GridResponse(setup, np.concatenate(halves, axis=3))
