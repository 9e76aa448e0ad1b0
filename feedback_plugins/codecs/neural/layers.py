"""The base of every layer, and the layers that work on vectors [drop, report, value]."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, Variable, backend, keras, ops
from feedback_plugins.codecs.neural.options import INPUT_NORM, NORM_EPSILON, Blueprint

SLOPE = 0.3
_NORM_MOMENTUM = 0.99


@dataclass
class ForwardPass:
    """What the layers share during one pass over some consecutive reports."""

    training: bool = False
    #: False leaves out the compressor's LSTMs, which changes nothing while they are still silent.
    lstms: bool = True
    #: By layer, what the pass over the previous reports carried. Empty at the start of a sequence.
    past: dict[str, Tensor] = field(default_factory=dict)
    carried: dict[str, Tensor] = field(default_factory=dict)
    #: Int [drop, report]: each report's slot in the rota. Float [drop, report]: 0 where it was lost.
    slots: Tensor = None
    received: Tensor = None
    #: Terms to add to the loss, and new values for variables that are not trained by gradient.
    penalties: list[Tensor] = field(default_factory=list)
    updates: list[tuple[Variable, Tensor]] = field(default_factory=list)
    #: Multiply-adds for one report, as the layers are defined and not as they are folded.
    products: float = 0


class Block(keras.layers.Layer):
    """A layer whose sizes are known when it is made, and whose first weights come from a NumPy generator."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator) -> None:
        super().__init__()
        self.blueprint, self.rng = blueprint, rng
        self.built = True

    def weight(self, name: str, values: np.ndarray, rate: float | None) -> Variable:
        """A variable that the fast recipe moves at `rate` times its learning rate. Without one it is not trained."""
        variable = self.add_weight(
            values.shape, lambda shape, dtype: ops.convert_to_tensor(values, dtype), trainable=bool(rate), name=name
        )
        variable.rate = rate if self.blueprint.warm else 1.0
        variable.free = variable.centre = None  # see `Optimizer`
        variable.decay = 0.0  # the same
        variable.correlated = False  # see `Axes`
        return variable

    def pace(self, factor: float) -> None:
        """Scale the fast recipe's rates of all the weights made so far."""
        for variable in self.trainable_weights:
            variable.rate *= factor if self.blueprint.warm else 1

    def kernel_weight(self, name: str, shape: tuple[int, ...], fan_in: int, last: bool = False) -> Variable:
        """A random kernel. In the fast recipe the `last` one of a branch is zero, so the branch starts silent."""
        if last and self.blueprint.warm:
            return self.weight(name, np.zeros(shape, np.float32), self.blueprint.residual / np.sqrt(fan_in))
        values = (self.rng.random(shape, np.float32) - 0.5) * np.float32(np.sqrt(12 / fan_in))
        return self.weight(name, values, 1 / np.sqrt(fan_in))

    def bias_weight(self, name: str, size: int, last: bool = False) -> Variable:
        return self.weight(name, np.zeros(size), self.bias_rate(last))

    def bias_rate(self, last: bool) -> float:
        # A report's values are sparse, so a bias on the output must move far more slowly than the values are large.
        return (0.001 * self.blueprint.residual if last else 0.01) * self.blueprint.input_norm / INPUT_NORM


def activate(values: Tensor) -> Tensor:
    return ops.leaky_relu(values, SLOPE)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """softmax(queries · keysᵀ) · values, for [..., position, map]."""
    return ops.matmul(ops.softmax(ops.matmul(queries, ops.swapaxes(keys, -1, -2))), values)


def complex_kernel(parts: Tensor) -> Tensor:
    """A complex kernel [..., in, out, part] as the real one [..., 2·in, 2·out] for interleaved parts."""
    rotated = ops.stack([-parts[..., 1], parts[..., 0]], axis=-1)
    *window, inputs, outputs, _ = parts.shape
    return ops.reshape(ops.stack([parts, rotated], axis=-3), (*window, 2 * inputs, 2 * outputs))


def _column_sums(rows: Tensor) -> Tensor:
    """As a matrix product, which reads `rows` in memory order and is several times quicker than a reduction."""
    return ops.matmul(ops.ones((1, ops.shape(rows)[0])), rows)[0]


@ops.custom_gradient
def _scale_and_shift(rows: Tensor, scale: Tensor, shift: Tensor) -> Any:
    def gradient(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return upstream * scale, _column_sums(upstream * rows), _column_sums(upstream)

    return rows * scale + shift, gradient


@ops.custom_gradient
def _power_sums(rows: Tensor) -> Any:
    """The column sums of `rows` and of their squares. The automatic gradient would take twice the passes."""

    def gradient(upstream: Tensor) -> Tensor:
        return rows * (2 * upstream[1]) + upstream[0]

    return ops.stack([_column_sums(rows), _column_sums(ops.square(rows))]), gradient


def split_last(values: Tensor, parts: int) -> list[Tensor]:
    """`ops.split` along the last axis, by way of a transpose, which is several times quicker for narrow parts."""
    width = values.shape[-1] // parts
    planes = ops.transpose(ops.reshape(values, (-1, parts, width)), (1, 0, 2))
    return [ops.reshape(plane, (-1, *values.shape[1:-1], width)) for plane in ops.unstack(planes)]


def join_last(parts: list[Tensor]) -> Tensor:
    """The inverse of `split_last`."""
    *leading, width = parts[0].shape
    planes = ops.reshape(ops.stack(parts), (len(parts), -1, width))
    return ops.reshape(ops.transpose(planes, (1, 0, 2)), (-1, *leading[1:], len(parts) * width))


class Norm(Block):
    """Batch normalisation of maps [drop, angle, delay, report·map], as a scale and a shift.

    The fast recipe leaves the statistics as they start, so the pair always folds into a convolution.
    """

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, maps: int, last: bool = False) -> None:
        super().__init__(blueprint, rng)
        self.size = blueprint.taps if blueprint.delay_norm else maps
        self.gamma = self.weight("gamma", np.ones(self.size), 0.5)
        self.beta = self.bias_weight("beta", self.size, last)
        self.mean = self.weight("mean", np.zeros(self.size), None)
        self.variance = self.weight("variance", np.ones(self.size), None)

    def folds(self, forward: ForwardPass) -> bool:
        fixed = self.blueprint.warm or self.blueprint.imported or not forward.training
        return fixed and not self.blueprint.delay_norm

    def affine(self) -> tuple[Tensor, Tensor]:
        scale = self.gamma * ops.rsqrt(self.variance + NORM_EPSILON)
        return scale, self.beta - self.mean * scale

    def call(self, maps: Tensor, forward: ForwardPass) -> Tensor:
        if self.blueprint.delay_norm:
            scale, shift = self.affine()
            return maps * scale[:, None] + shift[:, None]
        rows = ops.reshape(maps, (-1, maps.shape[2] * maps.shape[3]))  # sums and scalings run quicker on long rows
        repeats = rows.shape[-1] // self.size
        if self.folds(forward):
            scale, shift = self.affine()
        else:
            sums = ops.sum(ops.reshape(_power_sums(rows), (2, repeats, self.size)), axis=1)
            mean, square = ops.unstack(sums / ops.cast(ops.shape(rows)[0] * repeats, "float32"))
            variance = ops.relu(square - ops.square(mean))
            for variable, value in ((self.mean, mean), (self.variance, variance)):
                forward.updates.append((variable, _NORM_MOMENTUM * variable + (1 - _NORM_MOMENTUM) * value))
            scale = self.gamma * ops.rsqrt(variance + NORM_EPSILON)
            shift = self.beta - mean * scale
        rows = _scale_and_shift(rows, ops.tile(scale, [repeats]), ops.tile(shift, [repeats]))
        return ops.reshape(rows, (-1, *maps.shape[1:]))


class Dense(Block):
    """A real or a complex dense layer, started from the real matrix `start` if there is one."""

    def __init__(
        self,
        blueprint: Blueprint,
        rng: np.random.Generator,
        inputs: int,
        outputs: int,
        last: bool = False,
        start: np.ndarray | None = None,
    ) -> None:
        super().__init__(blueprint, rng)
        self.inputs, self.outputs = inputs, outputs
        self.complex_valued = blueprint.architecture.complex_valued
        shape = (math.ceil(inputs / 2), math.ceil(outputs / 2), 2) if self.complex_valued else (inputs, outputs)
        if start is None:
            self.kernel = self.kernel_weight("kernel", shape, inputs, last)
        else:
            if self.complex_valued:
                start = np.pad(start[::2], [(0, 0), (0, outputs % 2)]).reshape(shape)
            # The later reports of a rota have far smaller errors than the first, and want a steadier basis.
            speed = 2.0 if blueprint.slots == 1 else 0.5
            self.kernel = self.weight("kernel", start, speed * blueprint.residual / np.sqrt(blueprint.size))
        self.bias = self.bias_weight("bias", outputs, last or start is not None)

    def call(self, values: Tensor, forward: ForwardPass) -> Tensor:
        forward.products += self.inputs * self.outputs * np.prod(values.shape[2:-1])
        kernel = complex_kernel(self.kernel)[: self.inputs, : self.outputs] if self.complex_valued else self.kernel
        return product(values, kernel, self.bias)


def product(values: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """`values @ kernel + bias` as one matrix product, whatever the leading axes."""
    rows = ops.matmul(ops.reshape(values, (-1, values.shape[-1])), kernel)
    rows = ops.add(rows, bias)  # its gradient is quicker than that of +
    return ops.reshape(rows, (-1, *values.shape[1:-1], kernel.shape[-1]))


@ops.custom_gradient
def _wide_product(rows: Tensor, kernel: Tensor) -> Any:
    """`rows @ kernel`. The automatic gradient transposes the kernel, which can take 20 times longer."""

    def gradient(upstream: Tensor) -> tuple[Tensor, Tensor]:
        # Through a third axis, or the graph optimiser would move the transpose back into the product.
        columns = ops.transpose(ops.expand_dims(upstream, -1), (1, 0, 2))[..., 0]
        return ops.transpose(ops.matmul(kernel, columns)), ops.matmul(ops.transpose(rows), upstream)

    return ops.matmul(rows, kernel), gradient


class Recurrence(Block):
    """The LSTM equations, with the gates in Keras's order: input, forget, candidate, output.

    The candidate is the branch's last kernel. An empty state is skipped, not multiplied by zeros.
    """

    def make_gates(self, window: tuple[int, ...], inputs: int, units: int) -> None:
        taps = int(np.prod(window))
        self.kernel = self.kernel_weight("kernel", (*window, inputs, 4 * units), taps * inputs)
        self.recurrent = self.kernel_weight("recurrent", (*window, units, 4 * units), taps * units)
        self.bias = self.weight("bias", np.repeat([0.0, 1.0, 0.0, 0.0], units), 0.03)
        if self.blueprint.warm:
            self.kernel.assign(self.kernel * np.repeat([1, 1, 0, 1], units).astype(np.float32))
        self.pace(0.5 * self.blueprint.residual)

    def gates(self, report: Tensor, hidden: Tensor | None, forward: ForwardPass) -> list[Tensor]:
        raise NotImplementedError

    def unroll(self, reports: list[Tensor], forward: ForwardPass) -> list[Tensor]:
        """The hidden state after each report."""
        hidden, cell = (forward.past.get(f"{self.name}/{part}") for part in ("hidden", "cell"))
        outputs = []
        for report in reports:
            write, keep, candidate, read = self.gates(report, hidden, forward)
            written = ops.sigmoid(write) * ops.tanh(candidate)
            cell = written if cell is None else ops.sigmoid(keep) * cell + written
            hidden = ops.sigmoid(read) * ops.tanh(cell)
            outputs.append(hidden)
        forward.carried |= {f"{self.name}/hidden": hidden, f"{self.name}/cell": cell}
        return outputs


class Lstm(Recurrence):
    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, inputs: int, units: int) -> None:
        super().__init__(blueprint, rng)
        self.make_gates((), inputs, units)

    def gates(self, report: Tensor, hidden: Tensor | None, forward: ForwardPass) -> list[Tensor]:
        if hidden is not None and forward.training and not self.recurrent.rate:  # it only gathers the turns
            report += backend.sparse_product(hidden, self.recurrent)
        elif hidden is not None:  # the reshape makes a plain tensor of the variable, as a custom gradient needs
            report += _wide_product(hidden, ops.reshape(self.recurrent, self.recurrent.shape))
        return ops.split(report, 4, axis=-1)

    def call(self, values: Tensor, forward: ForwardPass) -> Tensor:
        forward.products += np.prod(self.kernel.shape) + np.prod(self.recurrent.shape)
        rows = product(ops.reshape(ops.swapaxes(values, 0, 1), (-1, values.shape[-1])), self.kernel, self.bias)
        driven = ops.reshape(rows, (values.shape[1], -1, rows.shape[-1]))
        return ops.stack(self.unroll(ops.unstack(driven), forward), axis=1)


class Sequential(Block):
    """Layers in a row, where None stands for the activation."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator, *steps: Any) -> None:
        super().__init__(blueprint, rng)
        self.steps = list(steps)

    def call(self, values: Tensor, forward: ForwardPass) -> Tensor:
        for step in self.steps:
            values = activate(values) if step is None else step(values, forward=forward)
        return values
