"""TransNet's layers. A token is one angle's row of delays, and attention stays within one report."""

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, ops
from feedback_plugins.codecs.neural.layers import Block, Dense, ForwardPass, attend
from feedback_plugins.codecs.neural.options import Blueprint

_HEADS, _FEED_FORWARD, _REPEATS = 2, 2048, 2


class LayerNorm(Block):
    def __init__(self, blueprint: Blueprint, rng: np.random.Generator) -> None:
        super().__init__(blueprint, rng)
        self.gamma = self.weight("gamma", np.ones(2 * blueprint.taps), 0.5)
        self.beta = self.bias_weight("beta", 2 * blueprint.taps)

    def call(self, tokens: Tensor) -> Tensor:
        # With a bypass, the floor keeps a nearly empty row from being blown up to the size of a strong one.
        return ops.layer_normalization(tokens, self.gamma, self.beta, epsilon=1.0 if self.blueprint.bypass else 1e-5)


class Attention(Block):
    def __init__(self, blueprint: Blueprint, rng: np.random.Generator) -> None:
        super().__init__(blueprint, rng)
        width = 2 * blueprint.taps
        self.query, self.key, self.value = (Dense(blueprint, rng, width, width) for _ in range(3))
        self.merge = Dense(blueprint, rng, width, width, last=True)

    def call(self, tokens: Tensor, memory: Tensor, forward: ForwardPass) -> Tensor:
        angles, taps = self.blueprint.angles, self.blueprint.taps
        forward.products += 2 * angles * self.blueprint.size
        queries, keys, values = (
            ops.swapaxes(ops.reshape(layer(source, forward=forward), (-1, angles, _HEADS, taps)), 1, 2)
            for layer, source in ((self.query, tokens), (self.key, memory), (self.value, memory))
        )
        mixed = ops.swapaxes(attend(queries / np.float32(np.sqrt(taps)), keys, values), 1, 2)
        return self.merge(ops.reshape(mixed, (-1, *tokens.shape[1:])), forward=forward)


class Transformer(Block):
    """One layer, applied twice to maps [drop, angle, delay, map]. A decoder's also attends to its first input.

    As published, it normalises after each sum. With a bypass it normalises inside each branch.
    """

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, decoder: bool) -> None:
        super().__init__(blueprint, rng)
        attentions = 2 if decoder else 1
        self.attention = [Attention(blueprint, rng) for _ in range(attentions)]
        self.widen = Dense(blueprint, rng, 2 * blueprint.taps, _FEED_FORWARD)
        self.narrow = Dense(blueprint, rng, _FEED_FORWARD, 2 * blueprint.taps, last=True)
        self.norms = [LayerNorm(blueprint, rng) for _ in range(attentions + 1)]

    def call(self, maps: Tensor, forward: ForwardPass) -> Tensor:
        bypass = self.blueprint.bypass
        tokens = memory = ops.reshape(maps, (-1, 1, self.blueprint.angles, 2 * self.blueprint.taps))
        for _ in range(_REPEATS):
            for at, norm in enumerate(self.norms):
                given = norm(tokens) if bypass else tokens
                if at < len(self.attention):
                    tokens += self.attention[at](given, memory if at else given, forward=forward)
                else:
                    tokens += self.narrow(ops.relu(self.widen(given, forward=forward)), forward=forward)
                tokens = tokens if bypass else norm(tokens)
        return ops.reshape(tokens, (-1, *maps.shape[1:]))
