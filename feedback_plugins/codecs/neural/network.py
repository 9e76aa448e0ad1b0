"""The one builder: features, compressor and refiner, put together from a blueprint."""

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, backend, ops
from feedback_plugins.codecs.neural.blocks import feature_extractor, refiner
from feedback_plugins.codecs.neural.cells import MAPS, Predictor
from feedback_plugins.codecs.neural.compressors import COMPRESSORS
from feedback_plugins.codecs.neural.holding import hold_linear_code
from feedback_plugins.codecs.neural.layers import Block, ForwardPass
from feedback_plugins.codecs.neural.names import from_numbered, named_variables
from feedback_plugins.codecs.neural.options import GROUP, Blueprint
from feedback_plugins.contract import Weights
from feedback_plugins.errors import InputError


class Network(Block):
    """An autoencoder of one receive antenna's reports [drop, report, value], real and imaginary parts interleaved."""

    def __init__(self, blueprint: Blueprint, seed: int = 0, basis: np.ndarray | None = None) -> None:
        rng = np.random.default_rng(seed)
        super().__init__(blueprint, rng)
        self.predictor = None if blueprint.predictor is None else Predictor(blueprint, rng, blueprint.predictor)
        self.features = feature_extractor(blueprint, rng)
        compressor = COMPRESSORS[blueprint.architecture.compressor]
        self.compressor = compressor(blueprint, rng, basis if blueprint.bypass else None)
        self.refiner = refiner(blueprint, rng)
        if blueprint.holds_code:
            hold_linear_code(self.features, self.compressor, self.refiner, basis)
        backend.free_with(self, self.variables)

    def encode(self, values: Tensor, forward: ForwardPass) -> Tensor:
        if self.predictor is not None:
            values = self.predictor(values, forward=forward)
        values = values if self.blueprint.bypass else values + 0.5
        return self.compressor.compress(self._on_maps(self.features, values, forward), forward)

    def decode(self, codewords: Tensor, forward: ForwardPass) -> Tensor:
        rough = self.compressor.expand(codewords, forward)
        values = self._on_maps(self.refiner, rough, forward)
        if self.blueprint.refine_gains is not None:
            gains = self.blueprint.refine_gains.astype(np.float32)
            values = rough + (values - rough) * ops.take(gains, ops.minimum(forward.slots[0], len(gains) - 1))[:, None]
        if self.blueprint.bypass:
            return values
        return (ops.sigmoid(values) if self.blueprint.sigmoid else values) - 0.5

    def round_trip(self, values: Tensor, offsets: Tensor, forward: ForwardPass) -> Tensor:
        """What the decoder makes of whole sequences, once `offsets` are added to their codewords."""
        decoded = []
        for at in range(0, values.shape[1], GROUP):
            group = slice(at, at + GROUP)
            forward.past, forward.carried = forward.carried, {}
            forward.slots, forward.received = (
                np.arange(values.shape[1], dtype=np.int32)[None, group],
                np.ones((1, 1), "f"),
            )
            codewords = self.encode(values[:, group], forward)
            # Quantisation errors grow with the entry. A gradient that did not know would inflate it without end.
            size = ops.sqrt(ops.mean(ops.square(codewords), axis=(0, 1)) + 1e-12)
            decoded.append(self.decode(codewords + offsets[:, group] * (size / ops.stop_gradient(size)), forward))
        return ops.concatenate(decoded, axis=1)

    def export(self) -> Weights:
        return {name: np.array(variable.numpy()) for name, variable in named_variables(self).items()}

    def restore(self, weights: Weights) -> None:
        variables = named_variables(self)
        weights = from_numbered(weights, variables)
        for name, variable in variables.items():
            if name not in weights or weights[name].shape != tuple(variable.shape):
                raise InputError(f"the weights do not fit this network: it needs {name} of shape {variable.shape}")
            variable.assign(weights[name])

    def _on_maps(self, block: Block, values: Tensor, forward: ForwardPass) -> Tensor:
        """Apply `block` to `values` as maps, with the reports in the channels if it reaches across them."""
        reports, grid = values.shape[1], (self.blueprint.angles, self.blueprint.taps)
        if self.blueprint.architecture.cell is None:
            maps = block(ops.reshape(values, (-1, *grid, MAPS)), forward=forward)
        else:
            by_report = ops.reshape(values, (-1, reports, grid[0] * grid[1], MAPS))  # [drop, report, position, map]
            maps = block(ops.reshape(ops.swapaxes(by_report, 1, 2), (-1, *grid, reports * MAPS)), forward=forward)
            by_position = ops.reshape(maps, (-1, grid[0] * grid[1], reports, MAPS))
            maps = ops.swapaxes(by_position, 1, 2)
        return ops.reshape(maps, (-1, *values.shape[1:]))
