"""The encoder's memory of earlier reports."""

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, ops
from feedback_plugins.codecs.neural.convolutions import Conv
from feedback_plugins.codecs.neural.layers import Block, ForwardPass, Recurrence, attend, join_last, split_last
from feedback_plugins.codecs.neural.options import Blueprint

MAPS = 2  # real and imaginary parts
_RECALLED_STATES = 2


class ConvLstm(Recurrence):
    """A ConvLSTM with two 3×3 filters, over maps [drop, angle, delay, report·map]."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator) -> None:
        super().__init__(blueprint, rng)
        self.make_gates((3, 3), MAPS, MAPS)

    def gates(self, report: Tensor, hidden: Tensor | None, forward: ForwardPass) -> list[Tensor]:
        kernel = self.kernel
        if hidden is not None:
            report, kernel = join_last([report, hidden]), ops.concatenate([kernel, self.recurrent], axis=2)
        return split_last(ops.conv(report, kernel, padding="same", data_format="channels_last") + self.bias, 4)

    def call(self, maps: Tensor, forward: ForwardPass) -> Tensor:
        forward.products += np.prod(self.kernel.shape) * self.blueprint.size
        return join_last(self.unroll(split_last(maps, maps.shape[-1] // MAPS), forward))


def recall(gate: Tensor, memories: list[Tensor]) -> Tensor:
    """softmax(R · Pᵀ) · P, from the recall gate R and the memory states P, each [drop, angle, delay, map].

    Each angle attends over its own delays. Attention over all positions would grow as the square of the array.
    """
    pool = ops.concatenate(memories, axis=2)
    return attend(gate, pool, pool)


class EideticLstm(Block):
    """The Eidetic 3D LSTM of Wang et al. (2019), as one layer whose second memory passes on to the next report."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator) -> None:
        super().__init__(blueprint, rng)
        self.from_input = Conv(blueprint, rng, (3, 3, 3), MAPS, 7 * MAPS)
        self.from_state = Conv(blueprint, rng, (1, 3, 3), 2 * MAPS, 7 * MAPS, bias=False)
        self.from_memories = Conv(blueprint, rng, (1, 3, 3), 2 * MAPS, MAPS, bias=False)
        self.fuse = Conv(blueprint, rng, (1, 1, 1), 2 * MAPS, MAPS, bias=False, last=True)
        self.gain = self.weight("gain", np.full(MAPS, 0.1), 0.1)

    def call(self, maps: Tensor, forward: ForwardPass) -> Tensor:
        reports = maps.shape[-1] // MAPS
        driven = split_last(self.from_input(maps, forward=forward), reports)
        names = [f"{self.name}/{part}" for part in range(2 + _RECALLED_STATES)]
        hidden, spatial, *cells = (forward.past.get(name, ops.zeros_like(maps[..., :MAPS])) for name in names)
        outputs, products = [], forward.products
        for gates in driven:
            gates += self.from_state(ops.concatenate([hidden, spatial], axis=-1), forward=forward)
            gate, write, candidate, spatial_write, spatial_candidate, spatial_keep, read = split_last(gates, 7)
            recalled = ops.layer_normalization(
                cells[-1] + recall(ops.sigmoid(gate), cells), axis=(1, 2, 3), epsilon=1e-3
            )
            cells = [*cells[1:], ops.sigmoid(write) * ops.tanh(candidate) + self.gain * recalled]
            spatial = ops.sigmoid(spatial_write) * ops.tanh(spatial_candidate) + ops.sigmoid(spatial_keep) * spatial
            both = ops.concatenate([cells[-1], spatial], axis=-1)
            hidden = ops.sigmoid(read + self.from_memories(both, forward=forward)) * ops.tanh(
                self.fuse(both, forward=forward)
            )
            outputs.append(hidden)
        attention = 2 * self.blueprint.size * self.blueprint.taps * _RECALLED_STATES
        forward.products = products + (forward.products - products) / reports + attention
        forward.carried |= dict(zip(names, [hidden, spatial, *cells], strict=True))
        return join_last(outputs)


class Predictor(Block):
    """A linear filter over the latest reports [drop, report, value], with its own taps while fewer have been seen."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, filters: np.ndarray) -> None:
        super().__init__(blueprint, rng)
        self.filters = self.weight("filters", filters, 0.01)

    def call(self, values: Tensor, forward: ForwardPass) -> Tensor:
        order = self.filters.shape[0]
        forward.products += order * self.blueprint.size
        seen = ops.unstack(forward.past[self.name], axis=1) if self.name in forward.past else []
        outputs = []
        for report in ops.unstack(values, axis=1):
            seen = [report, *seen][:order]
            outputs.append(sum(self.filters[len(seen) - 1, age] * value for age, value in enumerate(seen)))
        forward.carried[self.name] = ops.stack(seen, axis=1)
        return ops.stack(outputs, axis=1)
