"""The options that every channel model has, and the hooks through which a scenario asks about its model."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from feedback_plugins.dimensions import Setup
from feedback_plugins.params import Number, Params
from simulator.channels.arrays import Arrays

if TYPE_CHECKING:
    from simulator.channels.model import ChannelModel


class ChannelOptions(Params):
    """A `Path` field is made absolute, from the scenario's folder, before any hook is called."""

    model: str
    path_loss: bool = Field(False, description="Keep the model's own power in the link, in place of mean |H|² = 1")

    def defaults(self) -> dict[str, dict[str, Any]]:
        """Defaults for other sections of the scenario, such as `{"ofdm": {"subcarriers": 257}}` from a file."""
        return {}

    def check(self, setup: Setup, arrays: Arrays) -> None:
        """Raise `InputError` if the model cannot serve these sizes. It must be quick."""

    def build(self, setup: Setup, arrays: Arrays) -> "ChannelModel":
        raise NotImplementedError


class GeneratedOptions(ChannelOptions):
    """A model that draws its channels."""

    carrier_hz: Number = Field(4e9, ge=1e7, le=1e12)
    speed_kmh: Number = Field(3.0, ge=0, le=2000, description="Of the UE, in a random horizontal direction")
