"""The linear code that a network starts as."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.options import GROUP, INPUT_NORM, Blueprint
from feedback_plugins.codecs.neural.turns import can_take_turns, plan_turns
from feedback_plugins.contract import TrainingData, Weights
from feedback_plugins.linalg.klt import fit_klt, real_basis
from feedback_plugins.linalg.ridge import ridge_regression

_ROTA_COMPONENTS = 2048  # bounds the dense layers of a large array
_PREDICTOR_VALUES = 2**23
_PREDICTOR_RIDGE = 1e-4
_PREFIX = "start/"


def fit_start(data: TrainingData, blueprint: Blueprint, rota: bool) -> tuple[Weights, np.ndarray | None]:
    """The tables for `with_start`, and the principal components as a real matrix [value, component] if it has them."""
    reports = min(data.train.shape[1], GROUP) if blueprint.architecture.recurrent else 1
    # Only a causal network that sees two whole groups learns to carry on from one group into the next.
    carries_on = reports > 1 and blueprint.causal and data.train.shape[1] >= 2 * GROUP
    tables: dict[str, Any] = {"window": 2 * GROUP if carries_on else reports, "bypass": blueprint.bypass}
    basis = None
    if blueprint.starts_linear:
        code, basis = _linear_code(data, blueprint, reports if rota else 1)
        if not rota and can_take_turns(blueprint, data.train.shape[1]):
            code, basis = min((code, basis), plan_turns(data.train, blueprint), key=lambda each: each[0]["residual"])
        tables |= code
    if data.train_later is not None:
        tables["predictor"] = fit_predictor(data.train, data.train_later)
    return {_PREFIX + name: np.asarray(table) for name, table in tables.items()}, basis


def _linear_code(data: TrainingData, blueprint: Blueprint, slots: int) -> tuple[dict[str, Any], np.ndarray]:
    length = blueprint.length
    limit = min(slots * length, max(length, _ROTA_COMPONENTS), blueprint.size)
    klt = fit_klt(data, blueprint.size // 2, math.ceil(limit / 2))
    variances = np.repeat(klt["variances"], 2)[:limit] / 2

    temporal = klt["temporal"].real[:slots, :slots]
    decay = float(np.clip(np.trace(temporal, 1) / np.trace(temporal[:-1, :-1]), 0, 1)) if slots > 1 else 0.0
    rota, errors = plan_rota(variances, temporal, decay, length)
    components = rota.max() + 1

    basis = real_basis(klt["basis"][: math.ceil(components / 2)])[:, :components]
    tables = {
        "rota": rota,
        "decay": decay,
        "spread": INPUT_NORM * np.sqrt(np.maximum(variances[:components], 1e-6 * variances[0])),
        "residual": np.sqrt(max(errors.mean() if blueprint.causal else errors[-1], 1e-4)),
    }
    if blueprint.architecture.features == "transformer" and not blueprint.bypass:
        powers = (klt["variances"] @ np.square(np.abs(klt["basis"]))).reshape(blueprint.angles, -1).sum(axis=0)
        tables["spare"] = 2 * powers.argmin() + np.arange(2)
    if len(rota) > 1 and blueprint.causal and blueprint.bypass:
        tables["refine_gains"] = np.sqrt(np.maximum(errors, 0) / max(errors.max(), 1e-12))
    return tables, basis


def start_tables(weights: Weights) -> Weights:
    return {name: table for name, table in weights.items() if name.startswith(_PREFIX)}


def with_start(blueprint: Blueprint, weights: Weights) -> Blueprint:
    """`blueprint` with the tables among `weights`."""
    tables = {name.removeprefix(_PREFIX): table for name, table in start_tables(weights).items()}
    fields: dict[str, Any] = {name: table if table.ndim else table.item() for name, table in tables.items()}
    if fields and "bypass" not in fields:  # of revision 1, where the recipe decided the layers
        fields |= {"bypass": blueprint.warm, "sigmoid": True}
    return replace(blueprint, **fields)


def plan_rota(
    variances: np.ndarray, covariance: np.ndarray, decay: float, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Let each report carry the `length` components of which the base station's copy is worst.

    On a still channel every report brings new components; on a fast one all repeat the strongest. `variances`
    [component] are shares of the energy, and `covariance` is [report, report]. Returns the components [slot, entry]
    and the NMSE [slot] to expect.
    """
    last_sent = np.full(len(variances), -1)
    rota, left = [], []
    for slot in range(len(covariance)):
        gain = np.where(last_sent < 0, 0, decay ** (slot - last_sent))
        mismatch = gain**2 * covariance[last_sent, last_sent] - 2 * gain * covariance[slot, last_sent]
        errors = variances * (1 + mismatch / covariance[slot, slot])
        chosen = np.sort(np.argsort(-errors, kind="stable")[:length])
        last_sent[chosen] = slot
        rota.append(chosen)
        left.append(1 - variances.sum() + errors.sum() - errors[chosen].sum())
    return np.array(rota if last_sent[length:].max(initial=-1) >= 0 else rota[:1]), np.array(left)


def fit_predictor(reports: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Wiener filters [reports seen − 1, age] from the latest reports to the channel at the time of use."""
    drops = max(256, _PREDICTOR_VALUES // reports[0].size)
    order = min(GROUP, reports.shape[1])
    past = np.array([reports[:drops, order - 1 - age] for age in range(order)], np.complex128)
    target, penalty = later[:drops, order - 1], _PREDICTOR_RIDGE * np.vdot(past[0], past[0]).real
    filters = np.zeros((order, order))
    for seen in range(1, order + 1):
        filters[seen - 1, :seen] = ridge_regression(past[:seen], target, penalty)
    return filters
