"""A network as a codec. Keras is imported only once there is something to train or load."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from feedback_plugins.bits.allocation import allocate_bits
from feedback_plugins.codecs.neural.fitting import TrainedCodec
from feedback_plugins.codecs.neural.framing import Framing
from feedback_plugins.codecs.neural.learner import Learner
from feedback_plugins.codecs.neural.options import GROUP, Architecture, Blueprint, Training
from feedback_plugins.codecs.neural.recipes import CONVLSTM_CSINET, FAST, FAST_WITH_BYPASS, Schedule
from feedback_plugins.codecs.neural.start import start_tables, with_start
from feedback_plugins.codecs.neural.turns import can_take_turns
from feedback_plugins.codeword import transform_drops
from feedback_plugins.codeword_size import CodewordForm
from feedback_plugins.contract import DropsNeeded, State, TrainingData, Weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError

if TYPE_CHECKING:
    from feedback_plugins.codecs.neural.inference import Half
    from feedback_plugins.codecs.neural.network import Network

_RECURRENT_BATCH_VALUES = 2**16  # of one report in a step, since all layers of eight reports are held for the gradient


class NeuralCodec(TrainedCodec):
    """A subclass names its `architecture`. All receive antennas share the network, and have equal shares of M.

    Unless it has the parameter `bypass`, the fast recipe gives it one.
    """

    class Params(TrainedCodec.Params):
        recipe: Literal["fast", "paper"] = Field("fast", description="paper: train as its authors did")
        train: Training = Field(Training(), description="epochs, minutes, batch, learning_rate, quantized_share")

    architecture: ClassVar[Architecture]
    #: The schedule of `recipe: paper`.
    paper: ClassVar[Schedule] = CONVLSTM_CSINET
    revision = 1  # the base class's does not apply, since a network's widths are settled before its fine-tuning
    shareable = True
    uses_tensorflow = True

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        self.causal, self.rota = getattr(params, "causal", True), getattr(params, "rota", False)
        self.blueprint = self._blueprint(self.length // setup.rx)
        if not self.blueprint.warm and (self.blueprint.bypass or self.rota):
            raise InputError("bypass and rota need a linear start: not recipe: paper, nor the authors' weights")
        self.framing = self._framing(self.blueprint)

    def codeword_form(self) -> CodewordForm:
        return CodewordForm(parts=self.setup.rx, scales=self.setup.rx * self._framing(self._blueprint(1)).sent_scales)

    def _blueprint(self, length: int) -> Blueprint:
        warm = self.params.recipe == "fast"
        bypass = getattr(self.params, "bypass", warm)
        return Blueprint(self.architecture, self.setup.tx, self.setup.taps, length, self.causal, warm, bypass)

    def drops_needed(self) -> DropsNeeded:
        """Those of the linear start. A network without one has all its first layer to learn."""
        blueprint = self.blueprint
        takes_turns = can_take_turns(blueprint, self.setup.reports)
        slots = min(self.setup.reports, GROUP) if self.rota or takes_turns else 1
        return transform_drops(slots * blueprint.length if blueprint.starts_linear else blueprint.size, blueprint.size)

    @property
    def additions(self) -> tuple[str, ...]:
        blueprint = self.blueprint
        used = {
            "bypass": blueprint.bypass and blueprint.starts_linear,
            "rota": self.rota,
            "narrow": self.architecture.recurrent and blueprint.narrow_units,
        }
        return tuple(name for name, present in used.items() if present)

    @property
    def recipe(self) -> Schedule:
        """The schedule, before `train` changes it."""
        if not self.blueprint.warm:
            return self.paper
        schedule = FAST_WITH_BYPASS if self.blueprint.bypass else FAST
        if not self.architecture.recurrent:
            return schedule
        batch = min(schedule.batch, max(2, _RECURRENT_BATCH_VALUES // self.blueprint.size))
        return replace(schedule, batch=batch, peak_rate=schedule.peak_rate * (batch / schedule.batch) ** 0.5)

    def first_learner(self, data: TrainingData) -> Learner:
        from feedback_plugins.codecs.neural.network_learner import first_learner

        return first_learner(self.blueprint, self.rota, self.framing, data)

    def learner(self, weights: Weights, seed: int) -> Learner:
        from feedback_plugins.codecs.neural.network_learner import NetworkLearner

        network = self.network(weights, seed)
        return NetworkLearner(network, self._framing(network.blueprint), start_tables(weights))

    def choose_widths(self, weights: Weights, data: TrainingData) -> np.ndarray:
        return self._widths(with_start(self.blueprint, weights))

    def load_transform(self, weights: Weights) -> None:
        self.halves = self._halves(weights)  # Keras copies the arrays, so they are not kept
        self.framing = self._framing(self.halves[0].blueprint)

    def _framing(self, blueprint: Blueprint) -> Framing:
        return Framing(self.setup, by_peak=not blueprint.warm, norm=blueprint.input_norm)

    def network(self, weights: Weights, seed: int = 0) -> Network:
        """A new Keras network with these weights."""
        from feedback_plugins.codecs.neural.network import Network

        network = Network(with_start(self.blueprint, weights), seed)
        network.restore(weights)
        return network

    @cached_property
    def halves(self) -> tuple[Half, Half]:
        """The encoder and the decoder. Only a network that does not train has them before `load`."""
        return self._halves({})

    def _halves(self, weights: Weights) -> tuple[Half, Half]:
        from feedback_plugins.codecs.neural.inference import Half

        network = self.network(weights)
        return Half(network, network.encode), Half(network, network.decode)

    def bit_widths(self, codewords: np.ndarray) -> np.ndarray:
        return self.framing.bit_widths(self._widths(self.halves[0].blueprint), self.params.quantizer_bits)

    def _widths(self, blueprint: Blueprint) -> np.ndarray:
        """One antenna's bits for each entry. After a linear start, an entry's weight in the error is known."""
        if blueprint.spread is None or not self.params.allocate:
            return np.full(blueprint.length, self.params.quantizer_bits)
        variances = np.mean(blueprint.spread[blueprint.rota] ** 2, axis=0)
        return allocate_bits(variances, blueprint.length * self.params.quantizer_bits)

    def compress(self, report: np.ndarray, state: State) -> np.ndarray:
        return self._compress(report[:, None], state)[:, 0]

    def expand(self, codeword: np.ndarray, state: State) -> np.ndarray:
        return self._expand(codeword[:, None], None, state)[:, 0]

    def compress_sequence(self, reports: np.ndarray) -> np.ndarray:
        return self._compress(reports, None)

    def expand_sequence(self, codewords: np.ndarray, received: np.ndarray) -> np.ndarray:
        if self.architecture.recurrent and self.causal and not received.all():
            return super().expand_sequence(codewords, received)  # which rolls the state back over a lost report
        return self._expand(codewords * received[..., None], np.repeat(received, self.setup.rx, axis=0), None)

    def _compress(self, reports: np.ndarray, state: State | None) -> np.ndarray:
        return self.framing.compressed(reports, lambda values: self._run(self.halves[0], values, None, state))

    def _expand(self, codewords: np.ndarray, received: np.ndarray | None, state: State | None) -> np.ndarray:
        return self.framing.expanded(codewords, lambda rows: self._run(self.halves[1], rows, received, state))

    def _run(self, half: Half, rows: np.ndarray, received: np.ndarray | None, state: State | None) -> np.ndarray:
        if state is None:
            return half(rows, received)
        if not self.causal:
            raise ValueError("with causal: false the codec needs whole sequences")
        memory = {name: value.reshape(-1, *value.shape[2:]) for name, value in state.items()}
        outputs = half(rows, received, memory, state.report)
        state.update({name: value.reshape(-1, self.setup.rx, *value.shape[1:]) for name, value in memory.items()})
        return outputs

    def working_bytes(self) -> float:
        """The two dense layers with their gradients, Adam's moments and a best copy, and one step's activations."""
        batch = self.params.train.batch or self.recipe.batch
        maps = 1500 if self.architecture.recurrent else 100  # of a report's size, over all layers and steps
        return 4.0 * self.blueprint.size * (10 * self.blueprint.length + batch * maps)

    def cost(self) -> dict[str, float]:
        encoder, decoder = self.halves
        return {
            "parameters": encoder.network.count_params(),
            "encoder_flops": 2 * self.setup.rx * encoder.products(self.blueprint.size),
            "decoder_flops": 2 * self.setup.rx * decoder.products(self.blueprint.length),
        }


class RecurrentCodec(NeuralCodec):
    """A network that remembers earlier reports."""

    class Params(NeuralCodec.Params):
        causal: bool = Field(True, description="False lets a group of four reports see each other, as the paper does")
        rota: bool = Field(False, description="Our addition: a wider dense layer, whose outputs take turns")

    revision = 2

    @classmethod
    def stored_params(cls, params: dict[str, Any], revision: int) -> dict[str, Any]:
        return params | {"rota": False} if revision == 1 and params.get("recipe") == "paper" else params
