"""What a channel model is."""

from abc import ABC, abstractmethod

import numpy as np

from feedback_plugins.dimensions import Setup
from simulator.channels.response import Response
from simulator.streams import Links


class ChannelModel(ABC):
    """A link's channel depends on the seed, the split and the link's number alone, never on the batch that it is in.

    `draw` may be called from several threads at once.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def draw(self, links: Links, times_s: np.ndarray) -> Response:
        """The channels of `links` at `times_s` [time], in any order, from one draw each, at the model's scale."""
