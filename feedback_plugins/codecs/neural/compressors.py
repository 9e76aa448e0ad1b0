"""From features [drop, report, value] to the codeword [drop, report, entry], and back."""

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, keras, ops
from feedback_plugins.codecs.neural.layers import Block, Dense, ForwardPass, Lstm
from feedback_plugins.codecs.neural.options import INPUT_NORM, Blueprint

_DROPOUT = 0.3
_SPARSITY, _SPARSITY_WEIGHT = 0.1, 0.01
_SPARSE_STEEPNESS = 4.0  # a flatter sigmoid would only repeat the linear code


def hidden_units(blueprint: Blueprint) -> int:
    """The width of the hidden layers of `sae` and `dbn`."""
    return int(np.clip(4 * blueprint.length, 64, 1024))


class DenseCompressor(Block):
    """One dense layer each way, started from the principal components `basis` [value, component] if they are given."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, basis: np.ndarray | None) -> None:
        super().__init__(blueprint, rng)
        spread = np.ones(blueprint.length) if blueprint.spread is None else blueprint.spread
        self.spread = (spread if blueprint.bypass else np.ones_like(spread)).astype(np.float32)
        self.down = Dense(blueprint, rng, blueprint.size, len(self.spread), start=basis)
        self.up = Dense(blueprint, rng, len(self.spread), blueprint.size, start=None if basis is None else basis.T)
        #: A branch's outputs are of order 1. These bring them to the size of what the start leaves to be learnt.
        self.codeword_gain = blueprint.residual if blueprint.bypass else 1.0
        self.value_gain = float(4 * blueprint.residual * INPUT_NORM / blueprint.size**0.5) if blueprint.bypass else 1.0

    def compress(self, features: Tensor, forward: ForwardPass) -> Tensor:
        return self.down(features, forward=forward) / self.spread

    def expand(self, codeword: Tensor, forward: ForwardPass) -> Tensor:
        return self.up(codeword * self.spread, forward=forward)


class RecurrentCompressor(DenseCompressor):
    """A dense layer and an LSTM side by side, each way.

    With a rota, the dense layer has more outputs than a report has entries. The reports take turns to carry them, and
    the decoder holds each one until it comes again.
    """

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, basis: np.ndarray | None) -> None:
        super().__init__(blueprint, rng, basis)
        self.narrow = blueprint.narrow_units
        self.down_lstm = Lstm(blueprint, rng, self.narrow or blueprint.size, self.narrow or blueprint.length)
        self.up_lstm = Lstm(blueprint, rng, self.narrow or blueprint.length, self.narrow or blueprint.size)
        self.dropout = keras.layers.Dropout(0 if blueprint.warm else _DROPOUT, seed=int(rng.integers(2**31)))
        self.carries = None
        if blueprint.rota is not None and blueprint.slots > 1:
            self.carries = (blueprint.rota[..., None] == np.arange(len(self.spread))).astype(np.float32)

    def compress(self, features: Tensor, forward: ForwardPass) -> Tensor:
        codeword = super().compress(self.dropout(features, training=forward.training), forward)
        if self.carries is not None:
            codeword = ops.einsum("drc,rec->dre", codeword, self._carried_by(forward))
        if not forward.lstms:
            return codeword
        if self.narrow is None:
            return codeword + self.codeword_gain * self.down_lstm(features, forward=forward)
        return codeword + self.codeword_gain * self._on_leading(self.down_lstm, codeword, codeword.shape[-1], forward)

    def expand(self, codeword: Tensor, forward: ForwardPass) -> Tensor:
        components = self.dropout(codeword, training=forward.training)
        if self.carries is not None:
            carries = self._carried_by(forward)
            fresh, sent = ops.einsum("dre,rec->drc", components, carries), ops.sum(carries, axis=1)
            components = (self._hold if self.blueprint.causal else self._nearest)(fresh, sent, forward)
        if not (forward.lstms or self.blueprint.turns):
            return super().expand(components, forward)
        if self.narrow is None:
            return super().expand(components, forward) + self.value_gain * self.up_lstm(codeword, forward=forward)
        branch = self._on_leading(self.up_lstm, codeword, len(self.spread), forward)
        return super().expand(components + self.codeword_gain * branch, forward)

    def _carried_by(self, forward: ForwardPass) -> Tensor:
        """One-hot [report, entry, component]."""
        assert self.carries is not None
        return ops.take(self.carries, forward.slots[0] % len(self.carries), axis=0)

    def _on_leading(self, lstm: Lstm, codeword: Tensor, width: int, forward: ForwardPass) -> Tensor:
        outputs = lstm(codeword[..., : self.narrow], forward=forward)
        return ops.pad(outputs, [(0, 0), (0, 0), (0, width - outputs.shape[-1])])

    def _hold(self, fresh: Tensor, sent: Tensor, forward: ForwardPass) -> Tensor:
        """Each component as it was last sent, decayed."""
        held, outputs = forward.past.get(self.name, 0.0), []
        for at, values in enumerate(ops.unstack(fresh, axis=1)):
            held = values + (1 - sent[at]) * self.blueprint.decay * held
            outputs.append(held)
        forward.carried[self.name] = held
        return ops.stack(outputs, axis=1)

    def _nearest(self, fresh: Tensor, sent: Tensor, forward: ForwardPass) -> Tensor:
        """Each component from the nearest report, earlier or later, that brought it."""
        distance = np.abs(np.arange(fresh.shape[1]) - np.arange(fresh.shape[1])[:, None])
        closeness, gain = np.float32(1e-3**distance), np.float32(self.blueprint.decay**distance)
        weights = ops.einsum("rs,dsc->drc", closeness, sent * forward.received[..., None])
        return ops.einsum("rs,dsc->drc", closeness * gain, fresh) / ops.maximum(weights, 1e-12)


class SparseCompressor(DenseCompressor):
    """A stacked autoencoder: a sigmoid layer each way, kept sparse by a KL penalty, beside the dense layers."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, basis: np.ndarray | None) -> None:
        super().__init__(blueprint, rng, basis)
        units = hidden_units(blueprint)
        self.hidden = [Dense(blueprint, rng, inputs, units) for inputs in (blueprint.size, blueprint.length)]
        self.visible = [Dense(blueprint, rng, units, size, last=True) for size in (blueprint.length, blueprint.size)]
        for layer in self.visible:
            layer.pace(0.3)

    def compress(self, features: Tensor, forward: ForwardPass) -> Tensor:
        unit_variance = self.blueprint.size**0.5 / INPUT_NORM if self.blueprint.bypass else 1.0
        return super().compress(features, forward) + self.codeword_gain * self._branch(
            0, features * unit_variance, forward
        )

    def expand(self, codeword: Tensor, forward: ForwardPass) -> Tensor:
        return super().expand(codeword, forward) + self.value_gain * self._branch(1, codeword, forward)

    def _branch(self, side: int, values: Tensor, forward: ForwardPass) -> Tensor:
        drive = _SPARSE_STEEPNESS * self.hidden[side](values, forward=forward)
        active = ops.sigmoid(drive + np.float32(np.log(_SPARSITY / (1 - _SPARSITY))))
        forward.penalties.append(_SPARSITY_WEIGHT * sparsity_penalty(active))
        return self.visible[side](active - _SPARSITY, forward=forward)


def sparsity_penalty(active: Tensor) -> Tensor:
    """The KL divergence of each unit's mean activation from the target, averaged over `active` [drop, report, unit]."""
    mean = ops.clip(ops.mean(active, axis=(0, 1)), 1e-6, 1 - 1e-6)
    return ops.mean(_SPARSITY * ops.log(_SPARSITY / mean) + (1 - _SPARSITY) * ops.log((1 - _SPARSITY) / (1 - mean)))


class BoltzmannCompressor(Block):
    """Two restricted Boltzmann machines, unrolled into an autoencoder. They are its start."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, basis: np.ndarray | None) -> None:
        super().__init__(blueprint, rng)
        sizes = [blueprint.size, hidden_units(blueprint), blueprint.length]
        self.down = [Dense(blueprint, rng, sizes[at], sizes[at + 1]) for at in range(2)]
        self.up = [Dense(blueprint, rng, sizes[at + 1], sizes[at]) for at in range(2)]
        self.pace(0.3)
        #: Brings the values to the size that Gaussian units expect.
        self.gain = float(blueprint.size**0.5 / INPUT_NORM)

    def unroll(self, level: int, weights: np.ndarray, visible_bias: np.ndarray, hidden_bias: np.ndarray) -> None:
        self.down[level].set_weights([weights, hidden_bias])
        self.up[level].set_weights([weights.T, visible_bias])

    def compress(self, features: Tensor, forward: ForwardPass) -> Tensor:
        return self.down[1](ops.sigmoid(self.down[0](features * self.gain, forward=forward)), forward=forward)

    def expand(self, codeword: Tensor, forward: ForwardPass) -> Tensor:
        return self.up[0](ops.sigmoid(self.up[1](codeword, forward=forward)), forward=forward) / self.gain


COMPRESSORS = {
    "dense": DenseCompressor,
    "recurrent": RecurrentCompressor,
    "sparse": SparseCompressor,
    "boltzmann": BoltzmannCompressor,
}
