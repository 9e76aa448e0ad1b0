"""The UE's wideband CQI, and the SINR that the base station expects from it."""

import numpy as np

from simulator.link.downlink import Downlink
from simulator.link.products import inner_products
from simulator.link.selection import expected_rates
from simulator.link.sinr import stream_sinr
from simulator.link.throughput.curves import waterfall
from simulator.link.throughput.mapping import effective_sinr
from simulator.link.throughput.mcs import Scheme, transport_block
from simulator.link.uplink import hold_last

_CQI_BLER = 0.1
_OUT_OF_RANGE_DB = 2.0  # CQI 0 is read as this far below CQI 1


class CqiTable:
    """The SINR that CQI 1 to 15 stand for on an allocation, at each rank."""

    def __init__(self, schemes: tuple[Scheme, ...], elements: int, ranks: int) -> None:
        curves = [
            [waterfall(scheme, transport_block(scheme, elements, rank + 1)) for scheme in schemes]
            for rank in range(ranks)
        ]
        self.modulations = np.array([scheme.order // 2 - 1 for scheme in schemes])
        self.unevenness_db = np.array([curve.unevenness_db for curve in curves[0]])
        self.required_db = np.array([[curve.required_db(_CQI_BLER) for curve in row] for row in curves])

    def report(self, sinr: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """The highest CQI [...] that meets a BLER of 0.1 at `sinr` [..., layer, column] on `ranks` [...] layers."""
        decibels, unevenness = (part[..., self.modulations] for part in effective_sinr(sinr, ranks))
        met = decibels - self.unevenness_db * unevenness >= self.required_db[ranks - 1]
        return np.max(met * np.arange(1, met.shape[-1] + 1), axis=-1)

    def read(self, cqi: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """The SINR in dB that each CQI promises."""
        return self.required_db[ranks - 1, np.maximum(cqi - 1, 0)] - _OUT_OF_RANGE_DB * (cqi == 0)


def expected_sinr_db(
    table: CqiTable, downlink: Downlink, sounded: np.ndarray, received: np.ndarray, precoder: str
) -> np.ndarray:
    """What the base station expects of each user before the outer loop: float [drop, report, snr, user].

    The UE measures its CQI as if it were alone, on its own estimate (`sounded`, see `Observed.sounded`). The CQI
    travels with the report, and is lost with it unless `received` [link, report]. The base station then takes off what
    it would cost to share the slot if the reported channels were the true ones.
    """
    drops, _, snrs, users, layers, _ = downlink.sinr.shape
    rows = downlink.rows
    # From here each link is a drop of its own.
    gram, cross = inner_products(rows, rows, 1), inner_products(sounded, rows, 1)
    wanted = downlink.wanted.swapaxes(1, 3).swapaxes(2, 3).reshape(-1, 1, snrs, layers)
    snr, ranks = downlink.snr.swapaxes(1, 3).reshape(-1, 1, snrs, 1), wanted.sum(axis=-1)
    cqi = table.report(stream_sinr(cross, gram, wanted, snr, "mrt")[..., 0, :, :], ranks)
    promised_db = table.read(hold_last(cqi, received), ranks)

    def by_drop(values: np.ndarray) -> np.ndarray:
        return values.reshape(drops, users, -1, snrs).transpose(0, 2, 3, 1)

    if users == 1:
        return by_drop(promised_db)
    alone_db = _flat_db(expected_rates(gram, wanted, snr, "mrt")[..., 0] / ranks)
    shared_db = _flat_db(expected_rates(downlink.gram, downlink.active, downlink.snr, precoder) / by_drop(ranks))
    return by_drop(promised_db - alone_db) + shared_db


def _flat_db(rates: np.ndarray) -> np.ndarray:
    """The SINR in dB that gives each of these rates."""
    return 10 * np.log10(np.maximum(np.expm1(rates * np.log(2)), 1e-30))
