"""Sparse recovery, in batches.

Each solver takes `seen`, the transposed projection of the codeword, as complex64 [drop, coefficient] of unit norm, and
returns the coefficients. Each runs a fixed number of steps, so that a drop's result does not depend on its batch.
"""

import math

import numpy as np

from feedback_plugins.codecs.sparse.projection import Projection

_TINY = np.float32(1e-30)
_OMP_ROUNDS = 48
_OMP_STEPS = 2  # of conjugate gradients in a round: nearly orthogonal atoms and a warm start need few
_REFIT_STEPS = 6


def lasso(projection: Projection, seen: np.ndarray, regularization: float, iterations: int, debias: bool) -> np.ndarray:
    """FISTA for ½‖y − Ax‖² + λ Σ|x|, with λ = `regularization` · max|Aᵀy|, lowered to that over the first half."""
    peak = np.abs(seen).max(axis=1, keepdims=True)
    estimate = ahead = np.zeros_like(seen)
    for step in range(iterations):
        weight = peak * regularization ** min(1, 2 * (step + 1) / iterations)
        moved = ahead + seen - projection.visible(ahead)
        moved *= 1 - weight / np.maximum(np.abs(moved), weight + _TINY)
        estimate, ahead = moved, moved + step / (step + 3) * (moved - estimate)
    if debias:
        estimate, _ = _least_squares(
            projection, estimate, seen - projection.visible(estimate), estimate != 0, _REFIT_STEPS
        )
    return estimate


def omp(projection: Projection, seen: np.ndarray, atoms: int) -> np.ndarray:
    """Orthogonal matching pursuit of `atoms` coefficients, with several in a round if there are many."""
    estimate, misfit, support = np.zeros_like(seen), seen, np.zeros(seen.shape, bool)
    for count in np.diff(np.rint(np.linspace(0, atoms, min(atoms, _OMP_ROUNDS) + 1)).astype(int)):
        chosen = np.argpartition(np.where(support, 1, -np.abs(misfit)), count - 1, axis=1)[:, :count]
        np.put_along_axis(support, chosen, True, axis=1)
        estimate, misfit = _least_squares(projection, estimate, misfit, support, _OMP_STEPS)
    return _least_squares(projection, estimate, misfit, support, _REFIT_STEPS)[0]


def total_variation(
    projection: Projection, seen: np.ndarray, shape: tuple[int, int, int], regularization: float, iterations: int
) -> np.ndarray:
    """Chambolle and Pock's method for ½‖y − Ax‖² + λ TV(x), with λ = `regularization` · max|Aᵀy|.

    TV is isotropic over the last two axes of `shape`. Angles wrap round, and the tap after the last is zero.
    """
    peak = np.abs(seen).max(axis=1, keepdims=True) + _TINY
    step = 0.3 / math.sqrt(projection.length)
    pull = step / (step + regularization * peak)
    estimate = ahead = seen
    by_angle, by_delay = np.zeros((2, len(seen), *shape), np.complex64)
    for _ in range(iterations):
        image = ahead.reshape(-1, *shape) * (1 / (8 * step))  # 8 bounds the squared norm of the differences
        by_angle += np.roll(image, -1, axis=-2) - image
        by_delay[..., :-1] += image[..., 1:]
        by_delay -= image
        shrink = 1 / np.maximum(np.sqrt(np.abs(by_angle) ** 2 + np.abs(by_delay) ** 2), 1)
        by_angle *= shrink
        by_delay *= shrink
        divergence = by_angle - np.roll(by_angle, 1, axis=-2) + by_delay
        divergence[..., 1:] -= by_delay[..., :-1]
        moved = estimate + step * divergence.reshape(seen.shape)
        moved += pull * (seen - projection.visible(moved))
        estimate, ahead = moved, 2 * moved - estimate
    return estimate


def _least_squares(
    projection: Projection, estimate: np.ndarray, misfit: np.ndarray, support: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Conjugate-gradient steps on the `support`. `misfit` is Aᵀ(y − Ax). Returns the new estimate and misfit."""
    direction, last = np.zeros_like(estimate), np.ones((len(estimate), 1), np.float32)
    for _ in range(steps):
        gradient = misfit * support
        power = _inner(gradient, gradient)
        direction, last = gradient + power / (last + _TINY) * direction, power
        response = projection.visible(direction)
        length = power / (_inner(direction, response) + 1e-14)
        estimate, misfit = estimate + length * direction, misfit - length * response
    return estimate, misfit


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The real inner product of each drop's rows: [drop, 1]."""
    return np.einsum("dn,dn->d", left.view(np.float32), right.view(np.float32))[:, None]
