"""An array in a file, read as channels: which axis is which, and whether its values can be trusted."""

import hashlib
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from feedback_plugins.errors import InputError
from simulator.channels.files.containers import Variable, describe

Axis = Literal["drop", "report", "rx", "tx", "subcarrier", "tap", "subband", "layer", "real_imag", "packed"]
Domain = Literal["frequency", "angular_delay", "antenna_delay", "eigenvectors"]

Packed = tuple[int, int, int]  # the [rx, tx, tap] of a report in the CsiNet layout

CSINET_OFFSET = 0.5
CSINET_SIZES = 1, 32, 32
_PAPER_STEPS = 4
#: Names that stand for one of the five axes of a channel.
ROLES = {"layer": "rx", "subcarrier": "column", "tap": "column", "subband": "column"}
_ORDER = "real_imag", "drop", "report", "rx", "tx", "column"
_SCAN_VALUES = 2**21
_WIDEST_GAP = 16  # drops that are read only to be thrown away


@dataclass(frozen=True)
class Stored:
    """The variable, reshaped in C order to `shape`, has these `roles`. Its drops run along its own `drop_axis`.

    offset: what was added to the real and imaginary parts. None if nothing is known of one.
    offset_guessed: whether it comes from the CsiNet convention, and so has to be borne out by the values.
    """

    variable: Variable
    roles: tuple[str, ...]
    shape: tuple[int, ...]
    drop_axis: int | None
    domain: Domain
    offset: float | None = None
    offset_guessed: bool = False

    def size(self, role: str) -> int:
        return self.shape[self.roles.index(role)] if role in self.roles else 1

    @property
    def sizes(self) -> tuple[int, ...]:
        """Of [drop, report, rx, tx, column]."""
        return tuple(self.size(role) for role in _ORDER[1:])

    def take(self, drops: np.ndarray) -> np.ndarray:
        """Complex [drop, report, rx, tx, column], at the file's precision and scale, for ascending `drops`."""
        runs = np.split(drops, np.flatnonzero(np.diff(drops) > _WIDEST_GAP) + 1)
        values = np.concatenate([self.raw(run[0], run[-1] + 1)[run - run[0]] for run in runs])
        return values - complex(self.offset, self.offset) if self.offset else values

    def raw(self, start: int, stop: int) -> np.ndarray:
        """As `take` for a run of drops, with the offset left in."""
        values = self.variable.read(self.drop_axis, slice(start, stop))
        if np.iscomplexobj(values) == ("real_imag" in self.roles):
            raise InputError(
                f"{self.variable} is complex, but would be read as real and imaginary parts. Name its axes in "
                "channel.axes, without real_imag or packed"
                if "real_imag" in self.roles
                else f"{self.variable} is real. Name the axis that holds its real and imaginary parts real_imag"
            )
        missing = [role for role in _ORDER if role not in self.roles]
        shape = [-1 if role == "drop" else size for role, size in zip(self.roles, self.shape, strict=True)]
        values = values.reshape(*shape, *[1] * len(missing))
        parts = values.transpose([[*self.roles, *missing].index(role) for role in _ORDER])
        if len(parts) == 1:
            return parts[0]
        result = np.empty(parts.shape[1:], np.result_type(parts.dtype, np.complex64))
        result.real, result.imag = parts
        return result


@dataclass(frozen=True)
class Survey:
    """blank: bool [drop], where a report is all zero. digest: of the values, whatever their format and axis order."""

    blank: np.ndarray
    digest: str


def name_axes(variable: Variable, axes: tuple[str, ...], packed: Packed) -> tuple[tuple, tuple]:
    """The roles and the shape for `Stored`. A `packed` axis holds [report, real_imag, rx, tx, tap]."""
    roles: list[str] = []
    shape: list[int] = []
    for axis, size in zip(axes, variable.shape + (1,) * len(axes), strict=False):
        if axis == "packed":
            width = 2 * math.prod(packed)
            if size % width or (size != width and "report" in axes):
                raise InputError(wrong_width(variable, packed))
            roles += ["report"] * ("report" not in axes) + ["real_imag", "rx", "tx", "column"]
            shape += [size // width] * ("report" not in axes) + [2, *packed]
        elif axis == "real_imag" and size != 2:
            raise InputError(
                f"channel.axes: real_imag has length {size}, not 2, in {variable} ({describe(variable.shape)})"
            )
        else:
            roles.append(ROLES.get(axis, axis))
            shape.append(size)
    return tuple(roles), tuple(shape)


def csinet_axes(variable: Variable, packed: Packed, reports: int) -> tuple[str, ...]:
    """The axes of an array in the CsiNet layout, or in its form with several steps, for a study of `reports`."""
    shape, width = variable.shape, 2 * math.prod(packed)
    steps = ("report",) * (len(shape) % 2)
    if len(shape) in (2, 3):
        # A wide row could as well be a larger array, so it counts as steps only where that many are to be expected.
        count, rest = divmod(shape[-1], width)
        in_a_row = packed == CSINET_SIZES and not steps and not rest and (count == _PAPER_STEPS or 1 < reports <= count)
        first, last = shape[-1] == width or in_a_row, shape[0] == width
        if first and last and shape[-1] != width:
            raise InputError(
                f"{variable} is {describe(shape)}, so either axis could be the drops. "
                "Set channel.axes to [drop, packed] or [packed, drop]"
            )
        if first or last:
            return ("drop", *steps, "packed") if first else ("packed", *steps, "drop")
    if len(shape) in (4, 5) and shape[-3:] == (2, *packed[1:]):
        return "drop", *steps, "real_imag", "tx", "tap"
    raise InputError(wrong_width(variable, packed))


def wrong_width(variable: Variable, packed: Packed) -> str:
    rx, tx, taps = packed
    width, antennas = 2 * rx * tx * taps, f"{rx} × {tx}" if rx > 1 else tx
    return (
        f"{variable} is {describe(variable.shape)}, but the CsiNet layout for {antennas} antennas and {taps} taps is "
        f"drops × {width} or drops × reports × {width}. Set bs.columns and feedback.taps to the file's, or name its "
        "axes in channel.axes"
    )


@lru_cache(maxsize=16)
def survey(stored: Stored) -> Survey:
    """One pass over the values, which refuses NaN and an offset that is not accounted for."""
    drops, *rest = stored.sizes
    step, offset = max(1, _SCAN_VALUES // math.prod(rest)), complex(stored.offset or 0, stored.offset or 0)
    blank, digest = np.empty(drops, bool), hashlib.sha256(repr((rest, stored.domain, offset)).encode())
    low, high, total, filled = np.inf, -np.inf, 0j, 0
    for start in range(0, drops, step):
        values = np.ascontiguousarray(stored.raw(start, start + step))
        values = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(len(values), rest[0], -1)
        parts = values.view(values.real.dtype)
        least, most = parts.min(axis=-1), parts.max(axis=-1)
        broken = ~(np.isfinite(least) & np.isfinite(most)).all(axis=1)
        if broken.any():
            raise InputError(
                f"{stored.variable} holds NaN or infinity, first in drop {start + broken.argmax()} (counting from 0). "
                "Remove such drops, or set them to zero to have them left out"
            )
        empty = (least == most) & ((least == 0) | (least == offset.real))
        blank[start : start + step] = empty.any(axis=1)
        low, high = min(low, least.min()), max(high, most.max())
        total, filled = total + values.mean(axis=-1)[~empty].sum(), filled + (~empty).sum()
        digest.update(parts.data)
    if filled:
        _check_offset(stored, low, high, total / filled)
    return Survey(blank, digest.hexdigest())


def _check_offset(stored: Stored, low: float, high: float, mean: complex) -> None:
    about_half = low > -0.01 and high < 1.01 and abs(mean - complex(CSINET_OFFSET, CSINET_OFFSET)) < 0.05
    found = f"{stored.variable} spans {low:.3g} to {high:.3g} with a mean of {(mean.real + mean.imag) / 2:.3g}"
    if stored.offset_guessed and not about_half:
        raise InputError(
            f"{found}, but the CsiNet layout lies between 0 and 1, about an offset of 0.5. "
            "Set channel.offset to what was added to the values: 0 if nothing was"
        )
    if stored.offset is None and about_half:
        raise InputError(f"{found}, as if 0.5 had been added. Set channel.offset to 0.5 if so, and otherwise to 0")
