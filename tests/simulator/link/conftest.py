from dataclasses import replace

import numpy as np
import pytest

from feedback_plugins import views
from feedback_plugins.bits import Bits
from feedback_plugins.codeword import read_floats
from feedback_plugins.contract import Codec
from feedback_plugins.registry import create
from simulator.channels.drawn import Drawn
from simulator.channels.response import DenseResponse
from simulator.link.chain import Chain
from simulator.link.config import EstimationConfig, LinkConfig, UplinkConfig, check_link
from simulator.link.uplink import Ends
from simulator.streams import Links


class Lossless(Codec):
    """Any view as float32, after `spoil`."""

    def __init__(self, setup, view, spoil=lambda report: report):
        super().__init__(setup, None)
        self.view, self.spoil = view, spoil

    def encode(self, report, state):
        return Bits.from_bytes(views.to_real(self.spoil(report)))

    def decode(self, data, state):
        return views.from_real(read_floats(data, self.setup.real_size(self.view)), self.setup.shape(self.view))


class Bench:
    """Channels of known statistics, and the chain run on them."""

    lossless = Lossless

    @staticmethod
    def gaussian(*shape, seed=0):
        values = np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]
        return (values / np.sqrt(2)).astype(np.complex64)

    def rayleigh(self, setup, links, seed=0):
        """Independent on every antenna, subcarrier and report."""
        return self.gaussian(links, setup.reports, *setup.shape("frequency"), seed=seed)

    def multipath(self, setup, links, seed=0):
        """Independent Rayleigh on the kept taps alone."""
        taps = self.gaussian(links, setup.reports, *setup.shape("angular_delay"), seed=seed)
        return views.from_angular_delay(taps * np.float32(np.sqrt(setup.subcarriers / setup.taps)), setup)

    @staticmethod
    def score(setup, channel, codec="perfect", *, later=None, gain=None, start=0, warmup=0, analog=None, **sections):
        estimation = EstimationConfig(**sections.pop("estimation", {}))
        uplink, link = UplinkConfig(**sections.pop("uplink", {})), LinkConfig(**{"throughput": "none"} | sections)
        setup = replace(setup, rank=link.ranks(setup.rx)[-1])
        check_link(setup, link, estimation, uplink)
        now = DenseResponse(setup, channel)
        drawn = Drawn(
            now, now if later is None else DenseResponse(setup, later), np.ones(len(channel)) if gain is None else gain
        )
        codec = create(codec, setup) if isinstance(codec, str) else codec
        chain = Chain(setup, link, estimation, uplink, warmup)
        observed = chain.observe(drawn, Links(7, "test", start, start + len(channel)))
        by_rank = codec if isinstance(codec, dict) else {setup.rank: codec}
        return chain.score(observed, {rank: Ends(each, each) for rank, each in by_rank.items()}, analog)

    def means(self, *arguments, **options):
        """Each metric's mean over drops."""
        return {name: values.mean(axis=0) for name, values in self.score(*arguments, **options).samples.items()}


@pytest.fixture(scope="session")
def bench():
    return Bench()
