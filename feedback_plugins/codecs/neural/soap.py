"""SOAP (Vyas et al., 2024): Adam along the principal axes of a kernel's gradients, and not along its entries."""

import math

import numpy as np

from feedback_plugins.codecs.neural.backend import ADAM_BETAS, ADAM_EPSILON, Tensor, Variable, keras, ops

#: Steps between two updates of the axes.
REFRESH_STEPS = 20
_LONGEST_SIDE, _BLOCK, _MOST_ENTRIES = 256, 128, 2**19
_MEMORY = 0.99


def has_axes(variable: Variable) -> bool:
    """For a larger kernel they would cost more than the rest of a step."""
    return len(variable.shape) > 1 and math.prod(variable.shape) <= _MOST_ENTRIES


class Axes:
    """The axes of a kernel, taken as a matrix [input, output], on each side that is short enough to afford them.

    A kernel that is marked `correlated` has them on a long input side too, within blocks of its inputs.
    """

    def __init__(self, kernel: Variable) -> None:
        self.shape = (math.prod(kernel.shape[:-1]), kernel.shape[-1])
        blocks = {0: math.gcd(self.shape[0], _BLOCK)} if kernel.correlated else {}
        blocks |= {side: size for side, size in enumerate(self.shape) if size <= _LONGEST_SIDE}
        #: By side, [block, entry, axis].
        self.bases = {
            side: keras.Variable(np.tile(np.eye(block, dtype=np.float32), (self.shape[side] // block, 1, 1)))
            for side, block in blocks.items()
        }
        self.covariances = {side: keras.Variable("zeros", each.shape, "float32") for side, each in self.bases.items()}

    def state(self) -> dict[str, Variable]:
        kinds = {"covariance": self.covariances, "axes": self.bases}
        return {f"{kind}{side}": each for kind, sides in kinds.items() for side, each in sides.items()}

    def direction(self, gradient: Tensor, moments: list[Variable]) -> Tensor:
        """Adam's step before its rate. The `moments` are kept along the axes."""
        for side, covariance in self.covariances.items():
            blocks = self._in_blocks(gradient, side)
            covariance.assign(_MEMORY * covariance + ops.matmul(blocks, _transposed(blocks)))
        along = self._mixed(gradient, {side: _transposed(basis) for side, basis in self.bases.items()})
        mean = ADAM_BETAS[0] * moments[0] + (1 - ADAM_BETAS[0]) * along
        power = _MEMORY * moments[1] + (1 - _MEMORY) * ops.square(along)
        moments[0].assign(mean)
        moments[1].assign(power)
        # Axes that have just moved can find a mean where no power was seen, so the ratio is bounded.
        return self._mixed(ops.clip(mean / (ops.sqrt(power) + ADAM_EPSILON), -1, 1), self.bases)

    def refresh(self, moments: list[Variable]) -> None:
        """Move the axes by one step of subspace iteration, and the `moments` with them."""
        changes = {}
        for side, basis in self.bases.items():
            covariance = self.covariances[side] / (ops.max(self.covariances[side], (1, 2), keepdims=True) + 1e-30)
            moved = ops.qr(ops.matmul(covariance, basis) + 1e-7 * basis)[0]
            changes[side] = ops.matmul(_transposed(moved), basis)
            basis.assign(moved)
        moments[0].assign(self._mixed(moments[0], changes))
        moments[1].assign(self._mixed(moments[1], {side: ops.square(change) for side, change in changes.items()}))

    def _in_blocks(self, kernel: Tensor, side: int) -> Tensor:
        """[block, entry of this side, entry of the other]."""
        matrix = ops.reshape(kernel, self.shape)
        return ops.reshape(ops.transpose(matrix) if side else matrix, (*self.bases[side].shape[:2], -1))

    def _mixed(self, kernel: Tensor, mixings: dict[int, Tensor]) -> Tensor:
        """`kernel` with the blocks of each side multiplied by its `mixings` [block, new, old]."""
        for side, mixing in mixings.items():
            mixed = ops.matmul(mixing, self._in_blocks(kernel, side))
            kernel = ops.reshape(_transposed(mixed) if side else mixed, kernel.shape)
        return kernel


def _transposed(blocks: Tensor) -> Tensor:
    return ops.swapaxes(blocks, 1, 2)
