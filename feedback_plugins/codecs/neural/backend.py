"""Keras, and what it leaves to each backend: compiling, differentiating, and training's slowest operations."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from feedback_plugins.errors import InputError
from feedback_plugins.runtime.quiet import quiet_import

if TYPE_CHECKING:
    import keras
else:
    keras = quiet_import("keras")

ops = keras.ops
Tensor = Any
Variable = Any

ADAM_BETAS, ADAM_EPSILON = (0.9, 0.999), 1e-8


def never_alone(sequences: np.ndarray) -> np.ndarray:
    """A lone sequence twice. oneDNN convolves a batch of one some hundred times slower than a batch of two."""
    return np.repeat(sequences, 2, axis=0) if len(sequences) == 1 else sequences


class _TensorFlow:
    def __init__(self) -> None:
        self.tf = quiet_import("tensorflow")
        # A GPU would round products to ten bits, and the published layers carry small signals on an offset of 0.5.
        self.tf.config.experimental.enable_tensor_float_32_execution(False)

    def compile(self, function: Callable[..., Any], variables: Sequence[Variable]) -> Callable[..., Any]:
        """`function` of nested arrays with the drop first, as a graph for each shape that it meets."""
        tf, graphs, lock = self.tf, {}, threading.Lock()

        def spec(array: Any) -> Any:
            return tf.TensorSpec((None, *array.shape[1:]) if array.ndim else (), array.dtype)

        def run(*arguments: Any) -> Any:
            specs = tf.nest.map_structure(spec, arguments)
            with lock:
                if repr(specs) not in graphs:
                    graphs[repr(specs)] = tf.function(function, input_signature=specs, autograph=False)
                    graphs[repr(specs)].get_concrete_function()
            return tf.nest.map_structure(lambda tensor: tensor.numpy(), graphs[repr(specs)](*arguments))

        return run

    def free_with(self, owner: object, variables: Sequence[Variable]) -> None:
        """A graph with a custom gradient stays in a global table for good, and would keep its variables' values."""

        def free(handles: list[Tensor]) -> None:
            with self.tf.init_scope():  # the collector may run in the middle of a trace
                for handle in handles:
                    self.tf.raw_ops.AssignVariableOp(resource=handle, value=np.zeros(0, np.float32))

        handles = [variable.value.handle for variable in variables if variable.dtype == "float32"]
        weakref.finalize(owner, free, handles).atexit = False

    def gradients(self, loss: Callable[[], tuple[Tensor, Any]], variables: Sequence[Variable]) -> tuple[Any, Any]:
        """The gradients of the first result of `loss` (perhaps None for an unused variable), and its second."""
        value, extra = loss()
        return self.tf.gradients(value, [variable.value for variable in variables]), extra

    def adam(self, variable: Variable, moments: Sequence[Variable], gradient: Tensor, rate: Tensor) -> None:
        """One step, with the bias correction already in `rate`. The stock optimiser takes ten passes over memory."""
        self.tf.raw_ops.ResourceApplyAdam(
            var=variable.value.handle,
            m=moments[0].value.handle,
            v=moments[1].value.handle,
            beta1_power=0.0,
            beta2_power=0.0,
            lr=rate,
            beta1=ADAM_BETAS[0],
            beta2=ADAM_BETAS[1],
            epsilon=ADAM_EPSILON,
            grad=self.tf.convert_to_tensor(gradient),
        )

    def narrowing_convolution(self, maps: Tensor, kernel: Tensor) -> Tensor:
        """Of many channels into few. oneDNN finds the kernel's gradient up to nine times sooner the other way round."""
        tf, same = self.tf, {"strides": [1] * 4, "padding": "SAME"}

        def convolved(maps: Tensor, kernel: Tensor) -> Any:
            def gradient(upstream: Tensor) -> tuple[Tensor, Tensor]:
                sizes = [*kernel.shape[:2], kernel.shape[3], kernel.shape[2]]
                mirrored = tf.raw_ops.Conv2DBackpropFilter(
                    input=upstream, filter_sizes=sizes, out_backprop=maps, **same
                )
                of_maps = tf.nn.conv2d_transpose(upstream, kernel, tf.shape(maps), **same)
                return tf.ensure_shape(of_maps, maps.shape), tf.transpose(mirrored[::-1, ::-1], (0, 1, 3, 2))

            return tf.nn.conv2d(maps, kernel, **same), gradient

        return tf.custom_gradient(convolved)(maps, kernel)

    def sparse_product(self, rows: Tensor, kernel: Variable) -> Tensor:
        """`rows @ kernel`, for a kernel that is nearly all zeros and stays as it is now."""
        with self.tf.init_scope():
            entries = self.tf.sparse.from_dense(kernel.value)
        return self.tf.transpose(self.tf.sparse.sparse_dense_matmul(entries, self.tf.transpose(rows), adjoint_a=True))


class _Jax:
    """The same methods. JAX traces pure functions, so variables go in as arguments and come out as results."""

    def __init__(self) -> None:
        self.jax = quiet_import("jax")
        self.jax.config.update("jax_default_matmul_precision", "highest")

    def compile(self, function: Callable[..., Any], variables: Sequence[Variable]) -> Callable[..., Any]:
        @self.jax.jit
        def pure(values: Any, arguments: Any) -> Any:
            with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
                before = [variable.value for variable in variables]
                result = function(*arguments)
            after = map(scope.get_current_value, variables)
            return result, {at: new for at, (old, new) in enumerate(zip(before, after, strict=True)) if new is not old}

        def run(*arguments: Any) -> Any:
            result, changed = pure([variable.value for variable in variables], arguments)
            for at, value in changed.items():
                variables[at].assign(value)
            return self.jax.tree.map(ops.convert_to_numpy, result)

        return run

    def free_with(self, owner: object, variables: Sequence[Variable]) -> None:
        """JAX keeps no values in its graphs."""

    def gradients(self, loss: Callable[[], tuple[Tensor, Any]], variables: Sequence[Variable]) -> tuple[Any, Any]:
        def of_values(values: Any) -> tuple[Tensor, Any]:
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
            return loss()

        values = [variable.value for variable in variables]
        result = self.jax.grad(of_values, has_aux=True)(values)
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        return result

    def adam(self, variable: Variable, moments: Sequence[Variable], gradient: Tensor, rate: Tensor) -> None:
        for moment, beta, sample in zip(moments, ADAM_BETAS, (gradient, gradient**2), strict=True):
            moment.assign(beta * moment + (1 - beta) * sample)
        variable.assign(variable - rate * moments[0] / (ops.sqrt(moments[1]) + ADAM_EPSILON))

    def narrowing_convolution(self, maps: Tensor, kernel: Tensor) -> Tensor:
        return ops.conv(maps, kernel, padding="same", data_format="channels_last")

    def sparse_product(self, rows: Tensor, kernel: Variable) -> Tensor:
        return ops.matmul(rows, kernel)


if keras.backend.backend() not in ("tensorflow", "jax"):
    raise InputError(f"the networks need KERAS_BACKEND=tensorflow or jax, not {keras.backend.backend()}")
backend = _Jax() if keras.backend.backend() == "jax" else _TensorFlow()
