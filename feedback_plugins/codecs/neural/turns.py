"""A linear code in which four reports take turns, and which the published ConvLSTM networks can hold.

The ConvLSTM adds each report to its last output, shifted by one angle: h(t) = x(t) + S h(t − 1). The dense layer D
reads every fourth angle. If the channel only decays, x(t) = ρᵗ x, the codewords give y(t) − ρ y(t − 1) = D Sᵗ x. So
four of them cover all angles.
"""

from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.options import GROUP, INPUT_NORM, Blueprint
from feedback_plugins.linalg.klt import real_basis

_FIT_VALUES = 2**23


def can_take_turns(blueprint: Blueprint, reports: int) -> bool:
    if blueprint.architecture.cell != "convlstm" or blueprint.causal or blueprint.bypass or blueprint.narrow_units:
        return False
    return reports % GROUP == blueprint.angles % GROUP == 0 and 2 <= blueprint.length <= blueprint.size // GROUP


def plan_turns(reports: np.ndarray, blueprint: Blueprint) -> tuple[dict[str, Any], np.ndarray]:
    """The start's tables and the basis [value, turn·entry], from training reports [drop, report, rx, angle, tap]."""
    count = blueprint.length // 2
    sample = reports[: max(256, _FIT_VALUES // reports[0, :GROUP].size), :GROUP]
    sample = np.einsum("drxat->dxrat", sample).reshape(-1, GROUP, blueprint.angles, blueprint.taps)
    norms = np.linalg.norm(sample.reshape(len(sample), -1), axis=1) / GROUP**0.5
    sample = sample / np.maximum(norms, 1e-20)[:, None, None, None]
    first, last = (np.linalg.norm(sample[:, report]) for report in (0, -1))
    decay = float(np.clip(last / max(first, 1e-20), 0, 1) ** (1 / (GROUP - 1)))

    # Four neighbouring angles share their principal components along delay.
    rows = sample[:, 0].reshape(len(sample), -1, GROUP, blueprint.taps)
    variances, profiles = np.linalg.eigh(np.einsum("dgat,dgau->gtu", rows, rows.conj(), optimize=True))
    groups, ranks = np.unravel_index(np.argsort(-variances, axis=None, kind="stable")[:count], variances.shape)
    maps = np.zeros((GROUP, count, blueprint.angles, blueprint.taps), np.complex64)
    for turn in range(GROUP):
        maps[turn, np.arange(count), GROUP * groups + turn] = profiles[groups, :, ranks]
    basis = maps.reshape(GROUP, count, -1)

    spare = blueprint.length % 2  # an odd entry carries nothing at first
    spread = np.sqrt(np.maximum(variances[groups, ranks], 1e-6 * variances.max()) / (2 * GROUP * len(sample)))
    tables = {
        "turns": True,
        "spare": 2 * np.square(np.abs(sample[:, 0])).sum(axis=0).argmin()[None],
        "rota": np.arange(blueprint.length)[None],
        "decay": decay,
        "spread": INPUT_NORM * np.pad(np.repeat(spread, 2), (0, spare), "edge"),
        "residual": np.sqrt(max(_error(sample.reshape(len(sample), GROUP, -1), basis, decay), 1e-4)),
    }
    return tables, np.hstack([np.pad(real_basis(turn), [(0, 0), (0, spare)]) for turn in basis])


def _error(reports: np.ndarray, basis: np.ndarray, decay: float) -> float:
    """The code's NMSE on `reports` [drop, report, value], however they change. `basis` is [turn, component, value]."""
    picture = np.zeros_like(reports[:, 0])
    before: np.ndarray | int = 0
    for turn in range(GROUP):
        codeword = sum(reports[:, turn - age] @ basis[age].conj().T for age in range(turn + 1))
        picture += (codeword - decay * before) @ basis[turn]
        before = codeword
    error = sum(np.linalg.norm(reports[:, report] - decay**report * picture) ** 2 for report in range(GROUP))
    return float(error / (GROUP * len(reports)))
