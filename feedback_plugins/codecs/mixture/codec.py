from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from pydantic import Field

from feedback_plugins import views
from feedback_plugins.bits import Bits
from feedback_plugins.bits.packing import unpack_bits
from feedback_plugins.codecs.mixture.algebra import orthonormal_layers
from feedback_plugins.contract import Codec, DropsNeeded, State, TrainingData, Weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.registry import register

_LEAST_ITEM_BITS = 4


@register("mixture")
class Mixture(Codec):
    """A learned mixture of transforms with a tree code; with `history`, it codes what changed since the last report."""

    title = "Mixture"
    shareable = True

    class Params(Codec.Params):
        bits: int = Field(128, ge=_LEAST_ITEM_BITS, le=2**16, description="Hard cap on the size of every report")
        history: bool = Field(False, description="Code each report against those decoded before it")
        view: Literal["eigenvectors", "angular_delay"] = Field("eigenvectors", description="What is coded")
        refresh: int = Field(8, ge=1, le=1024, description="With history, every so many reports one stands alone")
        predict: bool = Field(True, description="With history and a feedback delay, aim at the time of use")
        candidates: int = Field(6, ge=1, le=256, description="Transforms that the encoder tries in full")

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        self.view = params.view
        self.predicts = params.history and params.predict and setup.delay_s > 0
        self._free_phase = views.view_of(self).per_layer
        #: Each layer, or each receive antenna, is an item: it is coded alone, with an equal share of the bits.
        self._items = setup.shape(self.view)[0]
        self._item_bits = params.bits // self._items
        if self._item_bits < _LEAST_ITEM_BITS:
            items = f"{self._items} {'layers' if self._free_phase else 'receive antennas'}"
            raise InputError(
                f"{params.bits} bits are too few for {items}. The least is {_LEAST_ITEM_BITS * self._items}"
            )

    def drops_needed(self) -> DropsNeeded:
        return DropsNeeded(least=2, wanted=3000)  # see benchmarks/training_drops.py

    def fit(self, data: TrainingData) -> Weights:
        from feedback_plugins.codecs.mixture.training import Trainer

        history = self.params.history
        cycle = self.params.refresh if history else 1
        trainer = Trainer(
            data, self.setup, self._to_matrices, self._item_bits, self._free_phase, cycle, history, self.predicts
        )
        return trainer.fit().to_weights()

    def load(self, weights: Weights) -> None:
        from feedback_plugins.codecs.mixture.model import Model

        super().load(weights)
        self.model = Model.from_weights(weights, self.setup, self._item_bits, self._free_phase)
        self.fresh_every = self.model.cycle

    def encode(self, report: np.ndarray, state: State) -> Bits:
        from feedback_plugins.codecs.mixture.model import extrapolate

        with self._by_item(state) as memory:
            matrices = extrapolate(self._to_matrices(report), memory, self.model.extrapolation, self._free_phase)
            bits = self.model.encode(matrices, memory, state.report, self.params.candidates).reshape(len(report), -1)
        return Bits.from_bits(bits)

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        bits = unpack_bits(data, self._items * self._item_bits).reshape(-1, self._item_bits)
        with self._by_item(state) as memory:
            matrices = self.model.decode(bits, memory, state.report).reshape(-1, *self.setup.shape(self.view))
        return orthonormal_layers(matrices) if self._free_phase else views.ports_to_angles(matrices)

    def cost(self) -> dict[str, float]:
        return {"parameters": sum(array.size * (1 + np.iscomplexobj(array)) for array in self.weights.values())}

    def _to_matrices(self, reports: np.ndarray) -> np.ndarray:
        """[drop, ...] in the view to [item, port, column]."""
        matrices = reports if self._free_phase else views.angles_to_ports(reports)
        return np.ascontiguousarray(matrices, np.complex64).reshape(-1, *matrices.shape[-2:])

    @contextmanager
    def _by_item(self, state: State) -> Iterator[dict[str, np.ndarray]]:
        """The state with its axes [drop, item] merged, as the model takes it."""
        memory = {name: array.reshape(len(array) * self._items, *array.shape[2:]) for name, array in state.items()}
        yield memory
        for name, array in memory.items():
            state[name] = array.reshape(len(array) // self._items, self._items, *array.shape[1:])
