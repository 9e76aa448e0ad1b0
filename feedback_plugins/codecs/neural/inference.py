"""Running either half of a network on arrays: whole sequences, or report by report with carried state."""

from collections.abc import Callable
from functools import partial

import numpy as np

from feedback_plugins.codecs.neural.backend import Tensor, backend, never_alone, ops
from feedback_plugins.codecs.neural.layers import ForwardPass
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.options import GROUP
from feedback_plugins.errors import InputError

_BATCH_VALUES = 2**19
Memory = dict[str, np.ndarray]


class Half:
    """The encoder or the decoder of `network`, compiled. It may be called from several threads."""

    def __init__(self, network: Network, method: Callable[[Tensor, ForwardPass], Tensor]) -> None:
        self.network, self.blueprint, self.method = network, network.blueprint, method
        self.graphs = {keep: backend.compile(partial(self._pass, keep), network.variables) for keep in (False, True)}

    def __call__(
        self, inputs: np.ndarray, received: np.ndarray | None = None, memory: Memory | None = None, first: int = 0
    ) -> np.ndarray:
        """Float32 [sequence, report, value], from report number `first` on. `memory` is read and replaced.

        A network that was trained on one group at most starts afresh after as many reports as it was trained on.
        """
        window = self.blueprint.window
        if self.blueprint.turns and inputs.shape[1] % GROUP:
            raise InputError(f"these weights take turns over {GROUP} reports, and cannot code {inputs.shape[1]}")
        received = np.ones(inputs.shape[:2], np.float32) if received is None else received.astype(np.float32)
        carried = {} if memory is None else memory
        outputs = []
        for at in range(0, inputs.shape[1], min(window, GROUP)):
            group = slice(at, min(at + min(window, GROUP), inputs.shape[1]))
            numbers = first + np.arange(group.start, group.stop, dtype=np.int32)
            if window <= GROUP:
                numbers %= window
            past = dict(carried) if numbers[0] else {}
            keep = memory is not None or (window > GROUP and group.stop < inputs.shape[1])
            output, fresh = self._in_batches(self.graphs[keep], inputs[:, group], numbers, received[:, group], past)
            carried.update(fresh)
            outputs.append(output)
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs, axis=1)

    def products(self, width: int) -> float:
        """The multiply-adds for one report, given as `width` values."""
        forward = ForwardPass(slots=np.zeros((1, 1), np.int32), received=np.ones((1, 1), np.float32))
        self.method(ops.zeros((2, 1, width)), forward)
        return float(forward.products)

    def _in_batches(
        self, graph: Callable[..., Tensor], inputs: np.ndarray, numbers: np.ndarray, received: np.ndarray, past: Memory
    ) -> tuple[np.ndarray, Memory]:
        batch = max(2, _BATCH_VALUES // (inputs.shape[1] * self.blueprint.size))
        outputs, memories = [], []
        for at in range(0, len(inputs), batch):
            rows, count = slice(at, at + batch), min(batch, len(inputs) - at)
            memory = {name: never_alone(value[rows]) for name, value in past.items()}
            output, memory = graph(never_alone(inputs[rows]), numbers[None], never_alone(received[rows]), memory)
            outputs.append(output[:count])
            memories.append({name: value[:count] for name, value in memory.items()})
        carried = {name: np.concatenate([memory[name] for memory in memories]) for name in memories[0]}
        return np.concatenate(outputs), carried

    def _pass(self, keep: bool, inputs: Tensor, slots: Tensor, received: Tensor, past: Memory) -> tuple[Tensor, Memory]:
        forward = ForwardPass(past=past, slots=slots, received=received)
        return self.method(inputs, forward), forward.carried if keep else {}
