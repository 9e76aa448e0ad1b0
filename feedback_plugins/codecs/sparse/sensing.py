"""Compressed sensing: the UE sends a random projection of G, and the base station solves for a sparse G."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from feedback_plugins.codecs import published_figures
from feedback_plugins.codeword import CodewordCodec
from feedback_plugins.contract import State
from feedback_plugins.params import Ratio
from feedback_plugins.registry import register

if TYPE_CHECKING:
    from feedback_plugins.codecs.sparse.projection import Projection

_VALUES_AT_ONCE = 2**15  # keeps a solver's arrays in the processor's cache
_REGULARIZATION = "λ over max|Aᵀy|; set from the ratio if unset"


class _Sensing(CodewordCodec):
    """A subclass writes `_solve`."""

    class Params(CodewordCodec.Params):
        seed: int = Field(0, ge=0, description="Of the projection, which both ends know")

    @cached_property
    def _projection(self) -> Projection:
        from feedback_plugins.codecs.sparse.projection import Projection

        return Projection(math.prod(self.setup.shape(self.view)), self.length, self.params.seed)

    def compress(self, report: np.ndarray, state: State) -> np.ndarray:
        return self._projection.measure(report.reshape(len(report), -1).astype(np.complex64, copy=False))

    def expand(self, codeword: np.ndarray, state: State) -> np.ndarray:
        norms = np.linalg.norm(codeword, axis=1, keepdims=True)
        seen = self._projection.transpose(codeword / np.maximum(norms, np.float32(1e-30)))
        batch = max(1, _VALUES_AT_ONCE // self._projection.size)
        solved = np.concatenate([self._solve(seen[at : at + batch]) for at in range(0, len(seen), batch)])
        return (solved * norms).reshape(len(codeword), *self.setup.shape(self.view))

    def error_gains(self, codewords: np.ndarray) -> np.ndarray:
        return np.ones(self.entries)  # the rows are orthonormal, and alike to the solver

    def _solve(self, seen: np.ndarray) -> np.ndarray:
        """See `solvers`."""
        raise NotImplementedError

    def _regularization(self, factor: float) -> float:
        """The fewer the measurements, the more the unrecoverable coefficients act as noise in them."""
        unseen_over_seen = self.setup.real_size(self.view) / self.length - 1
        return self.params.regularization or min(max(factor * unseen_over_seen, 1e-6), 0.2)


@register("lasso")
class Lasso(_Sensing):
    """A random projection, recovered by the LASSO (FISTA)."""

    title, published = "LASSO", published_figures.LASSO

    class Params(_Sensing.Params):
        regularization: float | None = Field(None, gt=0, lt=1, description=_REGULARIZATION)
        iterations: int = Field(100, ge=1, le=100_000, description="FISTA steps")
        debias: bool = Field(False, description="Refit the non-zero coefficients by least squares")

    def _solve(self, seen: np.ndarray) -> np.ndarray:
        from feedback_plugins.codecs.sparse.solvers import lasso

        return lasso(self._projection, seen, self._regularization(0.004), self.params.iterations, self.params.debias)


@register("omp")
class Omp(_Sensing):
    """A random projection, recovered by orthogonal matching pursuit."""

    title = "OMP"

    class Params(_Sensing.Params):
        sparsity: Ratio | None = Field(
            None, description="Coefficients for each complex measurement; √ratio / 2 if unset"
        )

    def _solve(self, seen: np.ndarray) -> np.ndarray:
        from feedback_plugins.codecs.sparse.solvers import omp

        share = self.params.sparsity or math.sqrt(self.length / self.setup.real_size(self.view)) / 2
        return omp(self._projection, seen, max(1, round(share * self.length / 2)))


@register("tv")
class TotalVariation(_Sensing):
    """A random projection, recovered by least total variation over angle and delay, as in TVAL3."""

    title, published = "Total variation", published_figures.TVAL3

    class Params(_Sensing.Params):
        regularization: float | None = Field(None, gt=0, lt=1, description=_REGULARIZATION)
        iterations: int = Field(100, ge=1, le=100_000, description="Primal-dual steps")

    def _solve(self, seen: np.ndarray) -> np.ndarray:
        from feedback_plugins.codecs.sparse.solvers import total_variation

        shape = self.setup.shape(self.view)
        return total_variation(self._projection, seen, shape, self._regularization(0.001), self.params.iterations)
