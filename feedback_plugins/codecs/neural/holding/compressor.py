"""The dense layers and the LSTMs beside them as a linear code."""

from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.holding.maps import SHUT
from feedback_plugins.codecs.neural.holding.weights import centre, hold, scale
from feedback_plugins.codecs.neural.options import GROUP, Blueprint

#: Gate biases: of the outputs before the last report, and of the clock's input and output.
_AJAR, _FAINT = -7.5, -10.0
#: The clock's candidate starts at the first and grows by the second, so it jumps to 1 at the third report.
_CLOCK_START, _CLOCK_GROWTH = 1e-9, 1e5


def hold_compressor(
    compressor: Any, basis: np.ndarray | None, offset_in: float, offset_out: float = 0, gain: float = 1
) -> None:
    """Make the compressor project on `basis` [value, component], and multiply by `gain`."""
    blueprint, down, up = compressor.blueprint, compressor.down, compressor.up
    # A rota's later reports have far smaller errors than its first, and want a steadier basis. With turns each weight
    # serves four angles, so its gradient is less noisy.
    speed = 4.0 if blueprint.turns else 2.0 if blueprint.slots == 1 else 0.5
    rate = speed * blueprint.residual / np.sqrt(blueprint.size)
    if basis is not None:
        down.kernel.assign(basis[:, : down.outputs])
        up.kernel.assign(basis[:, : down.outputs].T)
    down.kernel.rate = up.kernel.rate = rate
    down.bias.rate = up.bias.rate = bias_rate = down.bias_rate(last=True)
    up.bias.assign(up.bias + offset_out)
    centre(down, offset_in)
    scale(up.kernel, gain)
    scale(up.bias, gain)
    if not blueprint.architecture.recurrent:
        return
    compressor.down_lstm.bias.rate = compressor.up_lstm.bias.rate = bias_rate
    if blueprint.narrow_units:
        return
    centre(compressor.down_lstm, offset_in)
    compressor.up_lstm.kernel.rate *= gain
    compressor.up_lstm.bias.rate *= gain
    if blueprint.turns:
        hold(up.kernel, 0)
        hold(up.bias, 0)
        down.kernel.free = compressor.down_lstm.kernel.free = _in_turn(blueprint, 0)[:, None]
        _gather(compressor.up_lstm, basis, gain, rate)


def _in_turn(blueprint: Blueprint, turn: int) -> np.ndarray:
    """1 for the values [value] of every fourth angle, from `turn` on."""
    return np.repeat(np.arange(blueprint.angles) % GROUP == turn, 2 * blueprint.taps).astype(np.float32)


def _gather(lstm: Any, basis: np.ndarray | None, gain: float, rate: float) -> None:
    """Let the LSTM gather the four turns of `basis` [value, turn·entry], and give the picture out at the last report.

    Its state is the picture of the turns so far. Each codeword moves them one angle back and adds its own. Only how it
    adds is learnt. The unit of the weakest value is a clock, which keeps the output gates all but shut until the last
    report.
    """
    blueprint, (clock,) = lstm.blueprint, lstm.blueprint.spare
    size = blueprint.size
    ajar, faint = 1 / (1 + np.exp([-_AJAR, -_FAINT]))
    entering, returning = 2 * gain, 2 / ajar  # the input gate is half open
    pictured = np.arange(size) != clock
    free = np.zeros((4, size), np.float32)  # [gate, unit]: input, forget, candidate, output
    free[2] = pictured * _in_turn(blueprint, GROUP - 1)
    lstm.kernel.rate, lstm.kernel.free = entering * rate, free.ravel()

    bias = np.outer([0, SHUT, 0, _AJAR], np.ones(size))
    bias[:, clock] = _FAINT, SHUT, _CLOCK_START, _FAINT
    hold(lstm.bias, bias.ravel())
    lstm.recurrent.rate = 0
    if basis is None:
        return
    kernel = np.zeros((blueprint.length, 4, size), np.float32)
    kernel[:, 2] = entering * basis[:, -blueprint.length :].T * pictured
    lstm.kernel.assign(kernel.reshape(lstm.kernel.shape))

    moves = np.eye(GROUP, k=-1, dtype=np.float32)  # [from angle, to angle], among four neighbours
    moves[:, -1] = -(blueprint.decay ** np.arange(GROUP, 0, -1))  # takes the previous codeword from the new one
    of_angles = np.kron(np.eye(blueprint.angles // GROUP, dtype=np.float32), moves)
    recurrent = np.zeros((size, 4, size), np.float32)
    recurrent[:, 2] = np.kron(returning * of_angles, np.eye(2 * blueprint.taps)) * np.outer(pictured, pictured)
    recurrent[clock, 3] = pictured * (-SHUT - _AJAR) / faint**2
    recurrent[clock, 2, clock] = _CLOCK_GROWTH / faint**2
    lstm.recurrent.assign(recurrent.reshape(lstm.recurrent.shape))
