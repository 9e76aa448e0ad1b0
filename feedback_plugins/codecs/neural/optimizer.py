"""One step of training."""

from functools import partial

import numpy as np

from feedback_plugins.codecs.neural.backend import ADAM_BETAS, Tensor, Variable, backend, keras, never_alone, ops
from feedback_plugins.codecs.neural.layers import ForwardPass
from feedback_plugins.codecs.neural.names import named_variables
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.soap import REFRESH_STEPS, Axes, has_axes


class Optimizer:
    """Adam on a weighted squared error, compiled together with the network's forward and backward passes.

    Published layers that hold a linear code learn slowly entry by entry, so their kernels take SOAP's steps.

    Each variable brings its `rate`, and may bring more. `free` is 0 for the entries that stay as they are.
    `centre` is for a kernel whose inputs all lie about one offset: its bias and that offset. The kernel then learns as
    if they lay about zero, and the bias makes up for each step. `decay` is AdamW's, for a kernel that has axes.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.trained = [variable for variable in network.trainable_variables if variable.rate]
        self.moments = [
            [keras.Variable("zeros", variable.shape, "float32") for _ in ADAM_BETAS] for variable in self.trained
        ]
        self.axes = {
            at: Axes(each) for at, each in enumerate(self.trained) if network.blueprint.holds_code and has_axes(each)
        }
        #: All that a step changes.
        self.variables = [*network.variables, *(moment for pair in self.moments for moment in pair)]
        self.variables += [matrix for each in self.axes.values() for matrix in each.state().values()]
        backend.free_with(self, self.variables[len(network.variables) :])
        self.refresh = backend.compile(self._refresh, self.variables)
        self.graphs = {lstms: backend.compile(partial(self._step, lstms), self.variables) for lstms in (False, True)}
        #: See `ForwardPass.lstms`.
        self.lstms = True

    def named_state(self) -> dict[str, Variable]:
        """`variables`, by their names in a checkpoint."""
        names = {id(variable): name for name, variable in named_variables(self.network).items()}
        for variable, moments in zip(self.trained, self.moments, strict=True):
            names |= {id(moment): f"{names[id(variable)]}/moment{order}" for order, moment in enumerate(moments, 1)}
        for at, axes in self.axes.items():
            names |= {id(matrix): f"{names[id(self.trained[at])]}/{name}" for name, matrix in axes.state().items()}
        # The only variable that is no weight is the random state of the one dropout layer.
        return {f"state/{names.get(id(variable), 'dropout')}": variable for variable in self.variables}

    def step(
        self, number: int, rate: float, values: np.ndarray, offsets: np.ndarray, target: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Take step `number`, counted from 1, and return the squared errors [sequence, report] before it.

        `values` and `target` are [sequence, report, value], `offsets` are added to the codewords, and the loss is the
        mean of the errors times `weights`.
        """
        corrected = rate * np.sqrt(1 - ADAM_BETAS[1] ** number) / (1 - ADAM_BETAS[0] ** number)
        batch = map(never_alone, (values, offsets, target, weights))
        errors = self.graphs[self.lstms](np.array(rate, np.float32), np.array(corrected, np.float32), *batch)[
            : len(values)
        ]
        if self.axes and number % REFRESH_STEPS == 0:
            self.refresh()
        return errors

    def _refresh(self) -> tuple[()]:
        for at, axes in self.axes.items():
            axes.refresh(self.moments[at])
        return ()

    def _step(
        self,
        lstms: bool,
        rate: Tensor,
        corrected: Tensor,
        values: Tensor,
        offsets: Tensor,
        target: Tensor,
        weights: Tensor,
    ) -> Tensor:
        forward = ForwardPass(training=True, lstms=lstms)

        def loss() -> tuple[Tensor, tuple[Tensor, list[Tensor]]]:
            errors = ops.sum(ops.square(self.network.round_trip(values, offsets, forward) - target), axis=-1)
            return ops.mean(errors * weights) + sum(forward.penalties), (
                errors,
                [value for _, value in forward.updates],
            )

        gradients, (errors, statistics) = backend.gradients(loss, self.trained)
        by_variable = dict(zip(map(id, self.trained), gradients, strict=True))
        for at, (variable, moments, gradient) in enumerate(zip(self.trained, self.moments, gradients, strict=True)):
            if gradient is None:
                continue
            if variable.centre:
                bias, offset = variable.centre
                gradient, before = gradient - offset * by_variable[id(bias)], ops.sum(variable, axis=0)
            if variable.free is not None:
                gradient *= variable.free
            if at in self.axes:
                change = rate * float(variable.rate) * self.axes[at].direction(gradient, moments)
                if variable.decay:
                    change += rate * variable.decay * variable
                variable.assign(variable - (change if variable.free is None else change * variable.free))
            else:
                backend.adam(variable, moments, gradient, corrected * float(variable.rate))
            if variable.centre:
                bias.assign(bias - offset * (ops.sum(variable, axis=0) - before))
        for (variable, _), value in zip(forward.updates, statistics, strict=True):
            variable.assign(value)
        return errors
