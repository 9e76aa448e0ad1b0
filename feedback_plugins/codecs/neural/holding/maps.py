"""The convolutions and the ConvLSTM as a straight path."""

from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.cells import MAPS
from feedback_plugins.codecs.neural.convolutions import SeparableConv
from feedback_plugins.codecs.neural.holding.weights import hold, scale
from feedback_plugins.codecs.neural.layers import SLOPE
from feedback_plugins.codecs.neural.options import NORM_EPSILON, SMALL_NORM

#: Keeps any value of a report that has up to twice the mean norm above LeakyReLU's bend.
_OFFSET = 2 * SMALL_NORM
#: A bias that shuts a gate.
SHUT = -20.0
_SIGMOID_SLOPE = 0.25
#: The gain of a block whose input is to be lost beside its branch.
_DROWNING_GAIN = 1e3
_SAME = np.eye(MAPS)


def hold_features(features: Any) -> float:
    """Make the encoder pass its input on, which lies about 0.5. Returns the offset of its output."""
    kind, steps = features.blueprint.architecture.features, [step for step in features.steps if step is not None]
    if kind == "multiscale":
        long, short = steps[0].steps
        _pass_on(long.steps[0], 0.5, 0)
        _pass_on(short.steps[0], 0.5, _OFFSET)
        _carry_out(steps[1], _SAME, first=MAPS)
        return _OFFSET
    if features.blueprint.architecture.cell is None:
        _pass_on(steps[0], 0.5, _OFFSET)
        return _OFFSET
    if kind in ("p3d-a", "p3d-b"):
        _shift(steps[0], 0.5, _OFFSET)
        _pass_through_cell(steps[1], _OFFSET)
        return 0
    _pass_through_cell(steps[0], 0.5)
    _shift(steps[1], 0, _OFFSET)
    if kind == "conv":
        _pass_on(steps[2], _OFFSET, 0)
        return 0
    steps[2].spatial.steps[0].mean.assign(np.full(MAPS, _OFFSET))
    return _OFFSET


def hold_refiner(refiner: Any) -> float:
    """Make the decoder, with its sigmoid, multiply its input by the gain that is returned."""
    if refiner.blueprint.architecture.refine == "multiscale":
        head, first, second = refiner.steps
        _pass_on(head.steps[0], 0, 0)
        refiner.pace(2)  # its narrow kernels bear larger steps than RefineNet's
        return _SIGMOID_SLOPE * _straighten_multiscale(first, bends=2) * _straighten_multiscale(second, bends=1)
    first, second, final = refiner.steps
    convs = first.steps[::2]
    gain = _spread_over_reports(convs) if refiner.blueprint.turns else _straighten(convs, bends=1)
    hold(second.steps[-1].norm.beta, _OFFSET)
    _pass_on(final.steps[0], _OFFSET, 0, 1 / _SIGMOID_SLOPE)
    return gain


def _unbending(bends: int) -> tuple[float, float]:
    """a and b such that a·y + b·f(f(y)) undoes `bends` passes through LeakyReLU f."""
    bent = (1 - SLOPE**-bends) / (1 - SLOPE**2)
    return 1 - bent, bent


def _straighten(convs: list[Any], bends: int, first: int = 0, beside: tuple[Any, ...] = ()) -> float:
    """Let two maps of a residual block's three `convs` undo the bends up to its output. Returns the block's gain.

    An offset would do it too, but the zero padding of the next block would turn it into a step at every edge.
    """
    straight, bent = _unbending(bends)
    for conv in (convs[0], *beside):
        scale(_first_kernel(conv), 1 / straight)
    _carry(convs[0], _SAME / straight)
    _carry(convs[1], _SAME)
    _carry_out(convs[2], bent * _SAME, first)
    return 1 / straight


def _straighten_multiscale(block: Any, bends: int) -> float:
    (long, short), merge = block.steps[0].steps, block.steps[1]
    return _straighten([*short.steps[::2], merge], bends, long.steps[0].outputs, beside=(long.steps[0],))


def _spread_over_reports(convs: list[Any]) -> float:
    """Let a residual block copy the last of four reports, which alone is not empty, to all. Returns its gain."""
    straight, bent = _unbending(1)
    scale(convs[0].pointwise, _DROWNING_GAIN)
    _carry(convs[0], _DROWNING_GAIN * _SAME)
    _carry(convs[1], np.hstack([_SAME, -_SAME]))  # f(−f(y)) is straight
    _carry_out(convs[2], np.vstack([bent * _SAME, -straight / SLOPE * _SAME]))
    # Weights of the previous, the same and the next report. The picture moves from 3 to 2, to 1 and 2, and to all.
    decay = convs[0].blueprint.decay
    for conv, lags in zip(convs, [(0, 0, 1), (0, decay, 1), (decay**2, 0, 1)], strict=True):
        conv.depthwise.assign(np.multiply.outer(lags, conv.depthwise.numpy()[1]))
    return _DROWNING_GAIN


def _first_kernel(conv: Any) -> Any:
    return conv.pointwise if isinstance(conv, SeparableConv) else conv.kernel


def _here(conv: Any) -> np.ndarray:
    """The filter [lag, angle, delay] that reads only its own position."""
    lags, angles, delays = conv.window
    window = np.zeros(conv.window)
    window[lags - 1 if conv.blueprint.causal else lags // 2, angles // 2, delays // 2] = 1
    return window


def _mix(conv: Any, matrix: np.ndarray, first: int, where: tuple[Any, ...]) -> None:
    """Hold the kernel's [in, out] entries `where` at zero, but for `matrix` from the input map `first` on."""
    inputs = slice(first, first + len(matrix))
    mixing = np.zeros((conv.inputs, conv.outputs))
    mixing[inputs, : matrix.shape[1]] = matrix
    if isinstance(conv, SeparableConv):
        hold(conv.depthwise, _here(conv)[..., None], (..., inputs))
        hold(conv.depthwise_bias, 0, inputs)
        hold(conv.pointwise, mixing[where], where)
    else:
        hold(conv.kernel, np.multiply.outer(_here(conv), mixing[where]), (..., *where))
    if conv.norm is not None:
        conv.norm.variance.assign(np.full(conv.outputs, 1 - NORM_EPSILON))
        hold(conv.norm.gamma, 1, slice(matrix.shape[1]))


def _carry(conv: Any, matrix: np.ndarray) -> None:
    """Let the leading output maps be the leading input maps times `matrix`, and nothing else. The others learn."""
    outputs = slice(matrix.shape[1])
    _mix(conv, matrix, 0, (slice(None), outputs))
    if not isinstance(conv.bias, np.ndarray):
        hold(conv.bias, 0, outputs)
    if conv.norm is not None:
        hold(conv.norm.beta, 0, outputs)


def _carry_out(conv: Any, matrix: np.ndarray, first: int = 0) -> None:
    """Let the carried maps, from `first` on, reach the output through `matrix`. The others learn to add to them."""
    _mix(conv, matrix, first, (slice(first, first + len(matrix)), slice(None)))


def _pass_on(conv: Any, offset_in: float, offset_out: float, gain: float = 1) -> None:
    """Let a convolution of two maps only move the offset. Any other tap would meet the offset's step at the edges."""
    _carry(conv, gain * _SAME)
    if conv.norm is None:
        hold(conv.bias, offset_out - gain * offset_in)
    else:
        _shift(conv.norm, gain * offset_in, offset_out)
    for variable in conv.trainable_weights:
        variable.rate = 0


def _shift(norm: Any, offset_in: float, offset_out: float) -> None:
    norm.mean.assign(np.full(MAPS, offset_in))
    norm.variance.assign(np.full(MAPS, 1 - NORM_EPSILON))
    hold(norm.gamma, 1)
    hold(norm.beta, offset_out)


def _pass_through_cell(cell: Any, offset: float) -> None:
    """h(t) = x(t), plus h(t − 1) from the next angle if the reports take turns. The recurrent kernel learns."""
    candidate, gain = slice(2 * MAPS, 3 * MAPS), 4  # the input and output gates are half open
    kernel, recurrent = np.zeros((2, *cell.kernel.shape))
    kernel[1, 1, :, candidate] = gain * _SAME
    if cell.blueprint.turns:
        recurrent[2, 1, :, candidate] = gain * _SAME
    hold(cell.kernel, kernel)
    hold(cell.bias, np.repeat([0, SHUT, -gain * offset, 0], MAPS))
    cell.recurrent.assign(recurrent)
