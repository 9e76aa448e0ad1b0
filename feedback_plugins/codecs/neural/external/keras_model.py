"""A user's model of stock Keras layers."""

import random
import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.backend import ADAM_BETAS, Tensor, Variable, backend, keras, never_alone, ops
from feedback_plugins.codecs.neural.external.keras_flops import count_flops
from feedback_plugins.codecs.neural.external.model import PREFIX, Layout, Model, Side, claim, halves
from feedback_plugins.codecs.neural.learner import Step
from feedback_plugins.contract import Weights
from feedback_plugins.errors import InputError

_random_lock = threading.Lock()


class KerasModel(Model):
    def __init__(self, build: Callable[[], Any], layout: Layout, seed: int) -> None:
        super().__init__(layout)
        self.graphs: dict[str, Callable[..., Any]] = {}
        with _random_lock:  # each new layer draws its seed from Python's own stream
            before = random.getstate()
            random.seed(seed)
            try:
                built = build()
                self.halves = dict(zip(("encoder", "decoder"), halves(built, keras.Layer, "Keras model"), strict=True))
                if not all(isinstance(half, keras.Layer) for half in self.halves.values()):
                    raise InputError("the model's encoder and decoder should be Keras models or layers, not methods")
                self.verify()
            finally:
                random.setstate(before)
        self.whole = built if isinstance(built, keras.Layer) else None
        #: By their places, since Keras numbers its layers' names by how many were made before.
        self.weights = self._named(lambda half: half.weights)
        self.variables = self._named(lambda half: half.variables)  # with the random states of dropout
        claim(self.weights.values())
        self.parameter_count = sum(int(np.prod(weight.shape)) for weight in self.weights.values())
        self.graphs = {
            side: backend.compile(partial(half, training=False), half.variables) for side, half in self.halves.items()
        }

    def _named(self, variables_of: Callable[[Any], list[Variable]]) -> dict[str, Variable]:
        """A variable that both halves share is named once."""
        named: dict[int, tuple[str, Variable]] = {}
        for side, half in self.halves.items():
            for at, variable in enumerate(variables_of(half)):
                named.setdefault(id(variable), (f"{PREFIX}{side}/{at}/{variable.name}", variable))
        return dict(named.values())

    def run(self, side: Side, inputs: np.ndarray) -> Any:
        if self.graphs:
            return np.asarray(self.graphs[side](never_alone(inputs)))[: len(inputs)]
        outputs = self.halves[side](ops.convert_to_tensor(inputs), training=False)
        return ops.convert_to_numpy(outputs) if ops.is_tensor(outputs) else outputs

    @cached_property
    def _moments(self) -> dict[str, list[Variable]]:
        trained = {id(variable) for half in self.halves.values() for variable in half.trainable_variables}
        if not trained:
            raise InputError("the model has no parameter to train")
        return {
            name: [keras.Variable("zeros", variable.shape, "float32") for _ in ADAM_BETAS]
            for name, variable in self.variables.items()
            if id(variable) in trained
        }

    @cached_property
    def _step_graph(self) -> Callable[..., Any]:
        return backend.compile(self._step, list(self.state().values()))

    def learn(self, step: Step) -> np.ndarray:
        offsets = np.zeros((len(step.values), 1, self.layout.length), np.float32)
        if step.offsets:
            offsets = step.offsets(self.encode(step.values))
        rate = step.rate * np.sqrt(1 - ADAM_BETAS[1] ** step.number) / (1 - ADAM_BETAS[0] ** step.number)
        batch = self.layout.inputs(step.values), offsets.reshape(-1, *self.codeword_shape), step.target, step.weights
        return self._step_graph(np.array(rate, np.float32), *map(never_alone, batch))[: len(step.values)]

    def _step(self, rate: Tensor, inputs: Tensor, offsets: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        encoder, decoder = self.halves.values()

        def loss() -> tuple[Tensor, tuple[Tensor, list[Tensor]]]:
            codewords, encoder_state, encoder_penalties = _training_pass(encoder, inputs)
            # Quantisation errors grow with the entry. A gradient that did not know would inflate it without end.
            spread = ops.sqrt(ops.var(codewords, axis=0) + 1e-12)
            codewords += offsets * (spread / ops.stop_gradient(spread))
            outputs, decoder_state, decoder_penalties = _training_pass(decoder, codewords)
            errors = self.squared_errors(ops, outputs, target)
            total = ops.mean(errors * weights) + sum(encoder_penalties) + sum(decoder_penalties)
            return total, (errors, [*encoder_state, *decoder_state])

        trained = [self.variables[name] for name in self._moments]
        gradients, (errors, state) = backend.gradients(loss, trained)
        for variable, moments, gradient in zip(trained, self._moments.values(), gradients, strict=True):
            if gradient is not None:
                backend.adam(variable, moments, gradient, rate)
                if variable.constraint is not None:
                    variable.assign(variable.constraint(variable))
        untrained = [*encoder.non_trainable_variables, *decoder.non_trainable_variables]
        for variable, value in zip(untrained, state, strict=True):
            variable.assign(value)
        return errors

    def export(self) -> Weights:
        return {name: np.array(variable.numpy()) for name, variable in self.weights.items()}

    def assign(self, arrays: Weights) -> None:
        for name, array in arrays.items():
            self.weights[name].assign(array)

    def state(self) -> dict[str, Variable]:
        state = {f"state/{name}": variable for name, variable in self.variables.items()}
        for name, moments in self._moments.items():
            state |= {f"state/{name}/moment{order}": moment for order, moment in enumerate(moments, 1)}
        return state

    def set_state(self, arrays: Weights) -> None:
        for name, variable in self.state().items():
            variable.assign(arrays[name])

    def read(self, path: Path, side: Side | None) -> None:
        """`load_weights` reads arrays alone, even from a `.keras` file."""
        model = self.halves[side] if side else self.whole
        if model is None:
            model = keras.Sequential([keras.Input(self.layout.shape), *self.halves.values()])
        model.built = True  # an autoencoder that was never called whole has its halves' weights all the same
        try:
            model.load_weights(path)
        except Exception as error:
            raise InputError(f"cannot load {path.name} into the {side or 'model'}: {error}") from None

    def flops(self, side: Side, inputs: np.ndarray) -> float | None:
        return count_flops(self.halves[side], ops.convert_to_tensor(inputs))


def _training_pass(half: Any, inputs: Tensor) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """The output, the new values of the variables that are not trained, and the regularisers' penalties."""
    values = (
        [variable.value for variable in each] for each in (half.trainable_variables, half.non_trainable_variables)
    )
    return half.stateless_call(*values, inputs, training=True, return_losses=True)
