"""The blocks that extract features before the compressor and refine the picture after it.

The published layers pass the signal through each stage and its activation. With our bypass they have the same weights,
but each stage only adds a branch to an untouched signal.
"""

from functools import partial
from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, ops
from feedback_plugins.codecs.neural.cells import MAPS, ConvLstm, EideticLstm
from feedback_plugins.codecs.neural.convolutions import Conv, InterleavedConv, SeparableConv, Window
from feedback_plugins.codecs.neural.layers import Block, ForwardPass, Norm, Sequential, activate
from feedback_plugins.codecs.neural.options import Blueprint
from feedback_plugins.codecs.neural.transformer import Transformer

_REFINE_BLOCKS = 2


class Bypass(Sequential):
    """Layers in a row, which the signal also goes round if the network has a bypass."""

    def call(self, values: Tensor, forward: ForwardPass) -> Tensor:
        branch = super().call(values, forward)
        return values + branch if self.blueprint.bypass else branch


class Residual(Sequential):
    """Layers in a row, plus their input. Without a bypass the sum is activated."""

    def call(self, values: Tensor, forward: ForwardPass) -> Tensor:
        total = values + super().call(values, forward)
        return total if self.blueprint.bypass else activate(total)


class Parallel(Sequential):
    """Branches side by side, their maps concatenated."""

    def call(self, values: Tensor, forward: ForwardPass) -> Tensor:
        return ops.concatenate([branch(values, forward=forward) for branch in self.steps], axis=-1)


class PseudoConv3d(Block):
    """A P3D block: a spatial convolution S and a temporal one T, each after normalisation and activation."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator) -> None:
        super().__init__(blueprint, rng)
        norm = partial(Norm, blueprint, rng, MAPS, last=True)
        conv = partial(Conv, blueprint, rng, inputs=MAPS, outputs=MAPS)
        in_series = blueprint.architecture.features == "p3d-a"  # where two silent kernels would never learn
        self.spatial = Sequential(blueprint, rng, norm(), None, conv((1, 3, 3), last=not in_series))
        self.temporal = Sequential(blueprint, rng, norm(), None, conv((3, 1, 1), last=True))

    def call(self, maps: Tensor, forward: ForwardPass) -> Tensor:
        kind, spatial = self.blueprint.architecture.features, self.spatial(maps, forward=forward)
        total = maps + self.temporal(maps if kind == "p3d-b" else spatial, forward=forward)
        return total if kind == "p3d-a" else total + spatial


def feature_extractor(blueprint: Blueprint, rng: np.random.Generator) -> Block:
    """The encoder's layers before the compressor."""
    architecture = blueprint.architecture
    if architecture.features is None:
        return Sequential(blueprint, rng)
    if architecture.features == "transformer":
        return Transformer(blueprint, rng, decoder=False)
    if architecture.features == "multiscale":
        branches = _branches(blueprint, rng, MAPS, [(1, 3, 3), (1, 1, 9), (1, 9, 1)], [(1, 3, 3)])
        return Bypass(blueprint, rng, *branches, None)
    if architecture.cell is None:
        return Bypass(blueprint, rng, Conv(blueprint, rng, (1, 3, 3), MAPS, MAPS, norm=True, last=True), None)

    cell = (ConvLstm if architecture.cell == "convlstm" else EideticLstm)(blueprint, rng)
    norm = Norm(blueprint, rng, MAPS, last=True)
    if architecture.features == "conv":
        return Bypass(blueprint, rng, cell, norm, None, Conv(blueprint, rng, (3, 3, 3), MAPS, MAPS))
    head = (cell, norm, None) if architecture.features == "p3d-c" else (norm, None, cell)
    return Bypass(blueprint, rng, *head, PseudoConv3d(blueprint, rng))


def refiner(blueprint: Blueprint, rng: np.random.Generator) -> Block:
    """The decoder's layers after the compressor, up to the sigmoid."""
    kind = blueprint.architecture.refine
    if kind is None:
        return Sequential(blueprint, rng)
    if kind == "transformer":
        return Transformer(blueprint, rng, decoder=True)
    if kind == "multiscale":
        head = Conv(blueprint, rng, (1, 5, 5), MAPS, MAPS, norm=True, bias=False, last=True)
        windows = [(1, 3, 3), (1, 1, 9), (1, 9, 1)], [(1, 1, 5), (1, 5, 1)]
        blocks = [Residual(blueprint, rng, *_branches(blueprint, rng, 7, *windows)) for _ in range(_REFINE_BLOCKS)]
        return Sequential(blueprint, rng, Bypass(blueprint, rng, head, None), *blocks)

    window = (1, 3, 3) if kind == "conv" else (3, 3, 3)
    conv = partial(Conv if kind == "conv" else SeparableConv, blueprint, rng, window)
    middle, width = (partial(InterleavedConv, blueprint, rng, window), 16) if kind == "interleaved" else (conv, 8)
    blocks = [
        Residual(
            blueprint,
            rng,
            *(conv(MAPS, width, norm=True), None),
            *(middle(width, 16, norm=True), None),
            conv(16, MAPS, norm=True, last=True),
        )
        for _ in range(_REFINE_BLOCKS)
    ]
    return Sequential(blueprint, rng, *blocks, Bypass(blueprint, rng, conv(MAPS, MAPS, last=True)))


def _branches(blueprint: Blueprint, rng: np.random.Generator, width: int, *paths: list[Window]) -> list[Any]:
    """CRNet's paths of different reach, side by side, and the 1×1 convolution that merges them."""
    conv = partial(Conv, blueprint, rng, norm=True, bias=False)
    chains = []
    for windows in paths:
        convs = [conv(window, width if at else MAPS, width) for at, window in enumerate(windows)]
        chains.append(Sequential(blueprint, rng, *(step for layer in convs for step in (layer, None))))
    return [Parallel(blueprint, rng, *chains), conv((1, 1, 1), len(paths) * width, MAPS, last=True)]
