"""The antenna arrays at both ends."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from feedback_plugins.params import Number, Params

MAX_PORTS = 4096


class BsArray(Params):
    rows: int = Field(1, ge=1, le=MAX_PORTS)
    columns: int = Field(32, ge=1, le=MAX_PORTS)
    polarizations: Literal[1, 2] = Field(1, description="1: vertical. 2: slanted by -45° and +45°")
    horizontal_spacing: Number = Field(0.5, gt=0, le=100, description="Between columns, in wavelengths")
    vertical_spacing: Number = Field(0.5, gt=0, le=100, description="Between rows, in wavelengths")

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        ports = self.rows * self.columns * self.polarizations
        if ports > MAX_PORTS:
            raise ValueError(f"rows × columns × polarizations is {ports} ports, over the limit of {MAX_PORTS}")
        return self


class UeArray(Params):
    """A row of isotropic elements, half a wavelength apart."""

    antennas: int = Field(1, ge=1, le=64)
    polarizations: Literal[1, 2] | None = Field(
        None, description="2: vertical and horizontal pairs, the default for an even number of antennas"
    )

    @property
    def polarization_count(self) -> int:
        return self.polarizations or 2 - self.antennas % 2

    @model_validator(mode="after")
    def _pairs_up(self) -> Self:
        if self.antennas % self.polarization_count:
            raise ValueError(f"two polarizations need an even number of antennas, not {self.antennas}")
        return self


@dataclass(frozen=True)
class Arrays:
    bs: BsArray
    ue: UeArray
