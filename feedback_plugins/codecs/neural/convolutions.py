"""Convolutions over maps [drop, angle, delay, report·map].

CPUs and GPUs are quick only at plain 2D convolutions with many channels. So each kind below multiplies out to one
dense kernel, takes in its normalisation, and reaches across reports as a banded mixing of the channels.
"""

import math

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, backend, ops
from feedback_plugins.codecs.neural.layers import Block, ForwardPass, Norm, complex_kernel
from feedback_plugins.codecs.neural.options import Blueprint

Window = tuple[int, int, int]  # reports, angles, delays
_LANES = 16


def convolve(maps: Tensor, kernel: Tensor, bias: Tensor, first: int, reports: int, training: bool) -> Tensor:
    """Apply `kernel` [lag, angle, delay, in, out]. Output report t reads the input reports from `first` + t on."""
    lags, angles, delays, inputs, outputs = kernel.shape
    given = maps.shape[-1] // inputs
    lag = np.arange(given)[:, None] - np.arange(reports) - first
    band = np.float32(lag[..., None] == np.arange(lags)).reshape(-1, lags)
    banded = ops.reshape(ops.matmul(band, ops.reshape(kernel, (lags, -1))), (given, reports, *kernel.shape[1:]))
    banded = ops.transpose(banded, (2, 3, 0, 4, 1, 5))  # [angle, delay, given report, in, report, out]
    banded = ops.reshape(banded, (angles, delays, -1, reports * outputs))

    if training and banded.shape[2] > banded.shape[3]:
        return backend.narrowing_convolution(maps, banded) + ops.tile(bias, [reports])

    # Many channels into few leave the vector unit part empty, so neighbouring delays are computed together.
    # The gradient of a strided convolution loses more than that gains.
    spare = _LANES // (reports * outputs) if given * inputs >= _LANES and not training else 0
    stride = math.gcd(maps.shape[2], max(1, spare))
    if stride > 1:
        shifted = [ops.pad(banded, [(0, 0), (at, stride - 1 - at), (0, 0), (0, 0)]) for at in range(stride)]
        banded = ops.concatenate(shifted, axis=-1)
    result = ops.conv(maps, banded, (1, stride), "same", "channels_last") + ops.tile(bias, [stride * reports])
    return ops.reshape(result, (-1, *maps.shape[1:3], reports * outputs)) if stride > 1 else result


class Conv(Block):
    """A convolution, then batch normalisation if `norm`. A causal one carries the reports that it will need again."""

    def __init__(
        self,
        blueprint: Blueprint,
        rng: np.random.Generator,
        window: Window,
        inputs: int,
        outputs: int,
        norm: bool = False,
        bias: bool = True,
        last: bool = False,
    ) -> None:
        super().__init__(blueprint, rng)
        self.window, self.inputs, self.outputs = window, inputs, outputs
        self.products = self.make_kernels(last)
        self.bias = self.bias_weight("bias", outputs, last) if bias else np.zeros(outputs, np.float32)
        self.norm = Norm(blueprint, rng, outputs, last) if norm else None

    def make_kernels(self, last: bool) -> int:
        """Make the weights, and return the multiply-adds for one position."""
        shape: tuple[int, ...] = (*self.window, self.inputs, self.outputs)
        if self.blueprint.architecture.complex_valued:
            shape = (*self.window, self.inputs // 2, self.outputs // 2, 2)
        self.kernel = self.kernel_weight("kernel", shape, math.prod(self.window) * self.inputs, last)
        return math.prod(self.window) * self.inputs * self.outputs

    def stages(self, reports: int) -> list[tuple[Tensor, Tensor]]:
        """The kernels [lag, angle, delay, in, out] and biases that the weights amount to."""
        return [(complex_kernel(self.kernel) if self.blueprint.architecture.complex_valued else self.kernel, self.bias)]

    def call(self, maps: Tensor, forward: ForwardPass) -> Tensor:
        forward.products += self.products * self.blueprint.angles * self.blueprint.taps
        reports, reach = maps.shape[-1] // self.inputs, self.window[0] - 1
        first = -(reach // 2)
        if reach and self.blueprint.causal:
            if self.name in forward.past:
                maps = ops.concatenate([forward.past[self.name], maps], axis=-1)
            latest = maps[..., -reach * self.inputs :]
            forward.carried[self.name] = ops.pad(latest, [(0, 0)] * 3 + [(reach * self.inputs - latest.shape[-1], 0)])
            first = maps.shape[-1] // self.inputs - reports - reach

        *earlier, (kernel, bias) = self.stages(reports)
        if self.norm is not None and self.norm.folds(forward):
            scale, shift = self.norm.affine()
            kernel, bias = kernel * scale, bias * scale + shift
        elif self.norm is not None:  # the batch's mean cancels the bias
            bias = ops.stop_gradient(bias)
        for stage in (*earlier, (kernel, bias)):
            maps, first = convolve(maps, *stage, first, reports, forward.training), 0
        return maps if self.norm is None or self.norm.folds(forward) else self.norm(maps, forward=forward)


class SeparableConv(Conv):
    """DS-Conv: one filter and bias for each input map, then a 1×1×1 convolution."""

    def make_kernels(self, last: bool) -> int:
        self.depthwise = self.kernel_weight("depthwise", (*self.window, self.inputs), math.prod(self.window))
        if self.blueprint.warm:  # a map has only this one filter, so it starts by passing the map on
            filters = 0.3 * self.depthwise.numpy()
            filters[-1 if self.blueprint.causal else 1, 1, 1] += 1
            self.depthwise.assign(filters)
        self.depthwise_bias = self.bias_weight("depthwise_bias", self.inputs)
        return math.prod(self.window) * self.inputs + self.make_mixing(last)

    def make_mixing(self, last: bool) -> int:
        self.pointwise = self.kernel_weight("pointwise", (self.inputs, self.outputs), self.inputs, last)
        self.pointwise.rate *= 2 if self.blueprint.warm else 1
        return self.inputs * self.outputs

    def mixing(self) -> Tensor:
        return self.pointwise

    def stages(self, reports: int) -> list[tuple[Tensor, Tensor]]:
        mixing, depthwise = self.mixing(), ops.expand_dims(self.depthwise, -1)
        if _LANES <= reports * self.inputs < reports * self.outputs:  # a layer that widens is cheaper widened last
            filters = depthwise * np.eye(self.inputs, dtype=np.float32)
            return [(filters, self.depthwise_bias), (ops.expand_dims(mixing, (0, 1, 2)), self.bias)]
        bias = ops.sum(ops.expand_dims(self.depthwise_bias, -1) * mixing, axis=0) + self.bias
        return [(depthwise * mixing, bias)]


class InterleavedConv(SeparableConv):
    """IGCV2 on K² maps: the depthwise filters, then two 1×1×1 convolutions in K groups of K maps.

    The permutation between them transposes the K × K grid of maps. So the groups are balanced and complementary.
    """

    def make_mixing(self, last: bool) -> int:
        group = math.isqrt(self.inputs)
        self.within = self.kernel_weight("within", (group, group, group), group)
        self.across = self.kernel_weight("across", (group, group, group), group, last)
        return 2 * group**3

    def mixing(self) -> Tensor:
        # Input (g, i) reaches output (j, o) through map (g, j) of the first layer, and by no other path.
        return ops.reshape(ops.einsum("gij,jgo->gijo", self.within, self.across), (self.inputs, self.outputs))
