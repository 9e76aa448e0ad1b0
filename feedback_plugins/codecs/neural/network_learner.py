"""A built-in network as the training loop sees it, and its first weights."""

import numpy as np

from feedback_plugins.codecs.neural.backend import Variable
from feedback_plugins.codecs.neural.boltzmann import pretrain
from feedback_plugins.codecs.neural.compressors import BoltzmannCompressor, hidden_units
from feedback_plugins.codecs.neural.framing import Framing
from feedback_plugins.codecs.neural.inference import Half
from feedback_plugins.codecs.neural.learner import Learner, Step
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.optimizer import Optimizer
from feedback_plugins.codecs.neural.options import Blueprint
from feedback_plugins.codecs.neural.start import fit_start, with_start
from feedback_plugins.contract import TrainingData, Weights
from feedback_plugins.runtime.memory import give_back_memory

_PRETRAINING_STEPS = 1500
#: The LSTMs beside the dense layers double the cost of a step and add little early on. They join at the first of these.
_LSTM_STEP, _LSTM_SHARE = 10_000, 0.75


class NetworkLearner(Learner):
    """`tables` are those of the network's start, which training leaves as they are."""

    def __init__(self, network: Network, framing: Framing, tables: Weights) -> None:
        self.network, self.framing, self.tables = network, framing, tables
        self.parameter_count, self.window = network.count_params(), network.blueprint.window
        self.lowers_nmse = self.new_phases = network.blueprint.warm
        self.encoder, self.decoder = Half(network, network.encode), Half(network, network.decode)
        self.optimizer = Optimizer(network)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.encoder(values)

    def decode(self, codewords: np.ndarray) -> np.ndarray:
        return self.decoder(codewords)

    def learn(self, step: Step) -> np.ndarray:
        blueprint = self.network.blueprint
        offsets = np.zeros((*step.values.shape[:2], blueprint.length), np.float32)
        if step.offsets:
            offsets = step.offsets(self.encode(step.values))
        lstms_wait = blueprint.architecture.recurrent and blueprint.warm and not step.offsets
        self.optimizer.lstms = not lstms_wait or step.number > _LSTM_STEP or step.done >= _LSTM_SHARE
        return self.optimizer.step(step.number, step.rate, step.values, offsets, step.target, step.weights)

    def export(self) -> Weights:
        return self.tables | self.network.export()

    def state(self) -> dict[str, Variable]:
        return self.optimizer.named_state()  # NumPy copies one at a time

    def set_state(self, arrays: Weights) -> None:
        for name, variable in self.state().items():
            variable.assign(arrays[name])


def first_learner(blueprint: Blueprint, rota: bool, framing: Framing, data: TrainingData) -> NetworkLearner:
    """The network as training finds it: a linear code, pretrained machines or random weights."""
    tables, basis = fit_start(data, blueprint, rota)
    network = Network(with_start(blueprint, tables), data.seed, basis)
    if isinstance(network.compressor, BoltzmannCompressor):
        _pretrain(network.compressor, framing, data)
    del basis
    give_back_memory()
    return NetworkLearner(network, framing, tables)


def _pretrain(compressor: BoltzmannCompressor, framing: Framing, data: TrainingData) -> None:
    rng, blueprint = np.random.default_rng(data.seed), compressor.blueprint

    def draw(samples: int) -> np.ndarray:
        picked = tuple(rng.integers(count, size=(samples, 1)) for count in data.train.shape[:2])
        return framing.values(data.train[picked])[0][:, 0] * np.float32(compressor.gain)

    data.progress(0, "contrastive divergence")
    sizes = [blueprint.size, hidden_units(blueprint), blueprint.length]
    for level, machine in enumerate(pretrain(draw, sizes, _PRETRAINING_STEPS, data.seed)):
        compressor.unroll(level, machine.weights, machine.visible_bias, machine.hidden_bias)
