"""Block error rates against effective SINR, from the waterfalls that `calibrate` measured."""

import csv
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simulator.link.throughput.mapping import snr_db_for
from simulator.link.throughput.mcs import Scheme, TransportBlock

CURVES_PATH = Path(__file__).with_name("curves.csv")


class Waterfall(NamedTuple):
    """Each code block fails with probability Φ((middle_db + unevenness_db · unevenness − effective SINR) / width)."""

    middle_db: float
    width_db: float
    unevenness_db: float
    code_blocks: int

    def required_db(self, bler: float) -> float:
        """The flat SINR at which transport blocks fail at this rate."""
        return self.middle_db + self.width_db * NormalDist().inv_cdf((1 - bler) ** (1 / self.code_blocks))


def waterfall(scheme: Scheme, block: TransportBlock) -> Waterfall:
    """Between the measured sizes, the width and the gap to capacity are linear in 1/√bits.

    The gap is added to the capacity at the block's own code rate, which rounding and CRCs move off the scheme's.
    """
    rows = [row for row in reversed(_rows()) if (row["order"], row["rate_1024"]) == scheme]
    bits, symbols, middles, widths = (
        np.array([row[name] for row in rows]) for name in ("bits", "symbols", "middle_db", "width_db")
    )
    gaps = middles - snr_db_for(bits / symbols / scheme.order, scheme.order)
    gap, width = (float(np.interp(block.code.bits**-0.5, bits**-0.5, values)) for values in (gaps, widths))
    middle = float(snr_db_for(block.code.rate, scheme.order)) + gap
    return Waterfall(middle, width, rows[0]["unevenness_db"], block.count)


@cache
def _rows() -> list[dict[str, float]]:
    with CURVES_PATH.open(newline="") as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]
