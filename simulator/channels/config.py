"""The `channel` section of a scenario."""

from typing import Annotated

from pydantic import Field

from simulator.channels.tr38901.config import CdlOptions, SystemLevelOptions

ChannelConfig = Annotated[SystemLevelOptions | CdlOptions, Field(discriminator="model")]
