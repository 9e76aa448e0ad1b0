"""The stages of training: a start, the main run, and fine-tuning through the quantiser."""

import time
from dataclasses import replace

import numpy as np

from feedback_plugins.codecs.neural.boltzmann import pretrain
from feedback_plugins.codecs.neural.compressors import BoltzmannCompressor, hidden_units
from feedback_plugins.codecs.neural.framing import Framing
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.options import Blueprint, Training
from feedback_plugins.codecs.neural.start import fit_start, with_start
from feedback_plugins.codecs.neural.training import HISTORY, Schedule, Trainer
from feedback_plugins.contract import TrainingData, Weights

_PRETRAINING_STEPS = 1500


def train(blueprint: Blueprint, rota: bool, framing: Framing, data: TrainingData, options: Training) -> Weights:
    """The weights for codewords that are not quantised."""
    started = time.monotonic()
    tables, basis = fit_start(data, blueprint, rota)
    network = Network(with_start(blueprint, tables), data.seed, basis)
    if isinstance(network.compressor, BoltzmannCompressor):
        _pretrain(network.compressor, framing, data)
    return tables | Trainer(network, framing, data, Schedule.of(options, blueprint.published), started).train()


def fine_tune(
    blueprint: Blueprint, weights: Weights, widths: np.ndarray, framing: Framing, data: TrainingData, options: Training
) -> Weights:
    """`weights`, trained on through a quantiser of these `widths`. The history carries on."""
    started = time.monotonic()
    network = Network(with_start(blueprint, weights), data.seed)
    network.restore(weights)
    schedule = Schedule.of(options, blueprint.published).fine_tuning(options.quantized_share)
    tuned = Trainer(network, framing, replace(data, seed=data.seed + 1), schedule, started, widths).train()
    tuned["history/minutes"] = tuned["history/minutes"] + weights["history/minutes"].max(initial=0)
    return weights | tuned | {name: np.concatenate([weights[name], tuned[name]]) for name in HISTORY}


def _pretrain(compressor: BoltzmannCompressor, framing: Framing, data: TrainingData) -> None:
    rng, blueprint = np.random.default_rng(data.seed), compressor.blueprint

    def draw(samples: int) -> np.ndarray:
        picked = tuple(rng.integers(count, size=(samples, 1)) for count in data.train.shape[:2])
        return framing.values(data.train[picked])[0][:, 0] * np.float32(compressor.gain)

    data.progress(0, "contrastive divergence")
    sizes = [blueprint.size, hidden_units(blueprint), blueprint.length]
    for level, machine in enumerate(pretrain(draw, sizes, _PRETRAINING_STEPS, data.seed)):
        compressor.unroll(level, machine.weights, machine.visible_bias, machine.hidden_bias)
