"""Modulation and coding schemes, CQI and transport block sizes, from TS 38.214 clauses 5.1.3 and 5.2.2.1."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

MAX_CODE_RATE = 0.95  # a UE need not decode above it


class Scheme(NamedTuple):
    """Bits for each QAM symbol, and the target code rate times 1024."""

    order: int
    rate_1024: float

    @property
    def rate(self) -> float:
        return self.rate_1024 / 1024


def _schemes(rates_by_order: dict[int, tuple[float, ...]]) -> tuple[Scheme, ...]:
    return tuple(Scheme(order, rate) for order, rates in rates_by_order.items() for rate in rates)


#: Tables 5.1.3.1-1 and -2, by MCS index.
MCS_TABLES = {
    1: _schemes(
        {
            2: (120, 157, 193, 251, 308, 379, 449, 526, 602, 679),
            4: (340, 378, 434, 490, 553, 616, 658),
            6: (438, 466, 517, 567, 616, 666, 719, 772, 822, 873, 910, 948),
        }
    ),
    2: _schemes(
        {
            2: (120, 193, 308, 449, 602),
            4: (378, 434, 490, 553, 616, 658),
            6: (466, 517, 567, 616, 666, 719, 772, 822, 873),
            8: (682.5, 711, 754, 797, 841, 885, 916.5, 948),
        }
    ),
}
#: Tables 5.2.2.1-2 and -3, for CQI 1 to 15. CQI 0 means out of range.
CQI_TABLES = {
    1: _schemes({2: (78, 120, 193, 308, 449, 602), 4: (378, 490, 616), 6: (466, 567, 666, 772, 873, 948)}),
    2: _schemes({2: (78, 193, 449), 4: (378, 490, 616), 6: (466, 567, 666, 772, 873), 8: (711, 797, 885, 948)}),
}
#: Table 5.1.3.2-1.
_SMALL_SIZES = (
    *range(24, 192, 8), *range(192, 384, 16), 384, 408, 432, 456, 480, 504, 528, 552, 576, 608, 640, 672, 704, 736, 768,
    808, 848, 888, 928, 984, 1032, 1064, 1128, 1160, 1192, 1224, 1256, 1288, 1320, 1352, 1416, 1480, 1544, 1608, 1672,
    1736, 1800, 1864, 1928, 2024, 2088, 2152, 2216, 2280, 2408, 2472, 2536, 2600, 2664, 2728, 2792, 2856, 2976, 3104,
    3240, 3368, 3496, 3624, 3752, 3824,
)  # fmt: skip


@dataclass(frozen=True)
class Code:
    """An LDPC code block of `bits`, CRCs included, sent as `symbols` QAM symbols of `order` bits."""

    bits: int
    symbols: int
    order: int
    base_graph: int

    @property
    def rate(self) -> float:
        return self.bits / (self.symbols * self.order)


@dataclass(frozen=True)
class TransportBlock:
    """`payload` information bits, in `count` code blocks."""

    payload: int
    count: int
    code: Code


def base_graph(payload: int, rate: float) -> int:
    """TS 38.212 clause 7.2.2."""
    return 2 if payload <= 292 or (payload <= 3824 and rate <= 0.67) or rate <= 0.25 else 1


def transport_block(scheme: Scheme, elements: int, layers: int) -> TransportBlock:
    """The block that fills `elements` resource elements on each of `layers`."""
    information, count = elements * layers * scheme.order * scheme.rate, 1
    if information <= 3824:
        step = 2 ** max(3, math.floor(math.log2(information)) - 6)
        payload = _SMALL_SIZES[bisect_left(_SMALL_SIZES, information // step * step)]
    else:
        step = 2 ** (math.floor(math.log2(information - 24)) - 5)
        rounded = max(3840, step * math.floor((information - 24) / step + 0.5))
        count = math.ceil((rounded + 24) / (3816 if scheme.rate <= 0.25 else 8424))
        count = 1 if scheme.rate > 0.25 and rounded <= 8424 else count
        payload = 8 * count * math.ceil((rounded + 24) / (8 * count)) - 24
    bits = (payload + (24 if payload > 3824 else 16)) // count + (24 if count > 1 else 0)
    code = Code(bits, elements // count * layers, scheme.order, base_graph(payload, scheme.rate))
    return TransportBlock(payload, count, code)
