"""The `channel` section of a scenario."""

from typing import Annotated

from pydantic import Field

from simulator.channels.cost2100.config import IndoorOptions, OutdoorOptions
from simulator.channels.files.config import FileOptions
from simulator.channels.raytrace.config import RaytraceOptions
from simulator.channels.tr38901.config import CdlOptions, SystemLevelOptions

ChannelConfig = Annotated[
    SystemLevelOptions | CdlOptions | IndoorOptions | OutdoorOptions | RaytraceOptions | FileOptions,
    Field(discriminator="model"),
]
