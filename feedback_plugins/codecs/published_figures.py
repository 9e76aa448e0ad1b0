"""The figures that the built-in codecs' papers give. Their ρ is that of `rho_csinet_125`."""

from collections.abc import Sequence

from feedback_plugins.literature import CONVLSTM_INDOOR, CONVLSTM_OUTDOOR, CSINET_INDOOR, Published

_WEN = "Wen, Shih and Jin, 2018"
_LI = "Li and Wu, 2020"


def _at(divisors: Sequence[int], values: Sequence[float]) -> dict[float, float]:
    return {1 / divisor: value for divisor, value in zip(divisors, values, strict=True)}


def _indoors(method: str, source: str, nmse_db: Sequence[float]) -> tuple[Published]:
    """At 1/4 to 1/64. CsiNet's paper has no 1/8."""
    divisors = (4, 16, 32, 64) if source == _WEN else (4, 8, 16, 32, 64)
    return (Published(method, source, {"nmse_db": _at(divisors, nmse_db)}, CSINET_INDOOR),)


def _in_time(
    method: str, nmse_db: Sequence[float], rho: Sequence[float] = (), causal: bool = False
) -> tuple[Published, ...]:
    """At 1/4, 1/8, 1/16 and 1/32 indoors, and then the same outdoors."""
    rows = []
    for settings, part in ((CONVLSTM_INDOOR, slice(4)), (CONVLSTM_OUTDOOR, slice(4, 8))):
        columns = {"nmse_db": nmse_db[part], "rho_csinet_125": rho[part]}
        figures = {name: _at((4, 8, 16, 32), values) for name, values in columns.items() if values}
        rows.append(Published(method, _LI, figures, settings, causal))
    return tuple(rows)


LASSO = _indoors("LASSO", _WEN, [-7.59, -2.72, -1.03, -0.14])
TVAL3 = _indoors("TVAL3", _WEN, [-14.87, -2.61, -0.27, 0.63])
CRNET = _indoors("CRNet", "Lu, Wang and Song, 2020", [-26.99, -16.01, -11.35, -8.93, -6.49])
TRANSNET = _indoors("TransNet", "Cui et al., 2022", [-32.38, -22.91, -15.00, -10.49, -6.08])
CSINET = _indoors("CsiNet", _WEN, [-17.36, -8.65, -6.24, -5.84]) + _in_time(
    "CsiNet",
    [-17.5, -12.3, -9.93, -6.98, -10.2, -7.40, -5.07, -3.43],
    [0.951, 0.931, 0.904, 0.874, 0.898, 0.851, 0.771, 0.668],
    causal=True,
)
RECCSINET = _in_time("RecCsiNet", [-21.5, -18.8, -16.8, -13.4, -15.1, -13.8, -12.9, -9.36], causal=True)
CONVLSTM = _in_time("ConvlstmCsiNet", [-24.9, -23.0, -18.7, -13.5, -15.5, -15.1, -14.5, -11.1])
CONVLSTM_A = _in_time(
    "ConvlstmCsiNet-A",
    [-28.4, -23.5, -20.7, -15.0, -20.8, -18.5, -16.5, -13.9],
    [0.958, 0.957, 0.955, 0.942, 0.943, 0.940, 0.935, 0.927],
)
CONVLSTM_B = _in_time("ConvlstmCsiNet-B", [-25.9, -20.7, -18.3, -14.0, -19.0, -14.3, -13.3, -10.5])
CONVLSTM_C = _in_time("ConvlstmCsiNet-C", [-26.5, -22.0, -19.0, -14.4, -19.9, -17.0, -14.3, -12.7])
