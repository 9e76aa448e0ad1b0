"""The complex Karhunen-Loève transform of training reports: the linear code of `pca`, and the networks' start.

A channel's common phase is arbitrary, so the basis is complex and no mean is removed. That equals a real PCA of
infinitely many phase-rotated copies of the data, at an eighth of the cost.
"""

import math
from collections.abc import Iterator

import numpy as np

from feedback_plugins.contract import TrainingData, Weights

_FULL_SIZE = 2048  # up to here, the whole eigendecomposition takes seconds and serves every ratio
_FIT_VALUES = 2**27  # beyond this many, reports of one drop are skipped first, since they are alike
_BATCH_VALUES = 2**22
_SUBSPACE_PASSES = 3
_TEMPORAL_REPORTS = 256  # the covariance of 10,000 would take gigabytes


def fit_klt(data: TrainingData, size: int, count: int) -> Weights:
    """At least the `count` leading components of the vectors of `size` values that make up each training report.

    basis: complex64 [component, size], orthonormal; a vector x has the coefficients x @ basisᴴ.
    variances: [component], descending, as shares of a vector's energy.
    temporal: complex [report, report], the mean of x(t) x(s)ᴴ over the first 256 at most, with a mean diagonal of 1.
    """
    count = size if size <= _FULL_SIZE else min(count, size)
    return data.shared(["klt", size, count], lambda: _fit(data.train, size, count))


def real_basis(basis: np.ndarray) -> np.ndarray:
    """Complex64 [component, size] as the real [2·size, 2·component], for interleaved real and imaginary parts."""
    return np.stack([basis, 1j * basis], axis=1).view(np.float32).reshape(2 * len(basis), -1).T


def klt_bytes(size: int, count: int) -> int:
    """About how much memory `fit_klt` takes."""
    return 8 * size * (4 * size if size <= _FULL_SIZE or 2 * count > size else 8 * count)


def _fit(reports: np.ndarray, size: int, count: int) -> Weights:
    from scipy.linalg import blas, eigh, qr

    if 2 * count > size:
        covariance = np.zeros((size, size), np.complex64, order="F")
        for vectors in _unit_vectors(reports, size):
            covariance = blas.cherk(1.0, vectors.T, 1.0, covariance, lower=True, overwrite_c=True)
        variances, basis = eigh(covariance, overwrite_a=True, driver="evd")
    else:
        # Subspace iteration never forms the size × size covariance. Spare columns speed up its convergence.
        image = np.random.default_rng(0).standard_normal((size, 2 * (count + count // 4 + 8)), np.float32)
        image = image.view(np.complex64)
        for _ in range(_SUBSPACE_PASSES + 1):
            subspace = qr(image, mode="economic")[0]
            image = np.zeros_like(subspace)
            for vectors in _unit_vectors(reports, size):
                image += vectors.T @ (vectors.conj() @ subspace)
        variances, rotation = eigh(subspace.conj().T @ image)
        basis = subspace @ rotation
    variances = variances[::-1][:count] / _vector_count(reports, size)
    return {
        "basis": np.ascontiguousarray(basis.T[::-1][:count]),
        "variances": np.maximum(variances, 1e-9),
        "temporal": _temporal_covariance(reports[:, :_TEMPORAL_REPORTS]),
    }


def _sample(reports: np.ndarray) -> np.ndarray:
    """A view of the reports [drop, report, ...] that are fitted."""
    step = math.ceil(reports.size / _FIT_VALUES)
    return reports[: max(8192, _FIT_VALUES // reports[0, 0].size), ::step]


def _vector_count(reports: np.ndarray, size: int) -> int:
    return _sample(reports).size // size


def _unit_vectors(reports: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Batches [vector, size] of unit norm, because NMSE weighs all reports alike."""
    sample = _sample(reports)
    batch = max(1, _BATCH_VALUES // sample[0].size)
    for at in range(0, len(sample), batch):
        yield _normalised(sample[at : at + batch].reshape(-1, size))


def _temporal_covariance(reports: np.ndarray) -> np.ndarray:
    drops, count = min(len(reports), max(256, _BATCH_VALUES // reports[0].size)), reports.shape[1]
    covariance = np.zeros((count, count), complex)
    for drop in reports[:drops]:
        sequence = _normalised(drop.reshape(1, -1)).reshape(count, -1)
        covariance += sequence @ sequence.conj().T
    return covariance * count / drops


def _normalised(rows: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(rows, np.complex64).view(np.float32)
    norms = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
    return (values / np.maximum(norms, 1e-20)).view(np.complex64)
