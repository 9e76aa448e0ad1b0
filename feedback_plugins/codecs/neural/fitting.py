"""The stages of training: a start, the main run, and fine-tuning through the quantiser."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from feedback_plugins.codecs.neural.boltzmann import pretrain
from feedback_plugins.codecs.neural.compressors import BoltzmannCompressor, hidden_units
from feedback_plugins.codecs.neural.framing import Framing
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.options import Blueprint
from feedback_plugins.codecs.neural.recipes import Schedule
from feedback_plugins.codecs.neural.start import fit_start, with_start
from feedback_plugins.codecs.neural.training import GAIN, HISTORY, Trainer
from feedback_plugins.contract import TrainingData, Weights

_PRETRAINING_STEPS = 1500


def train(
    blueprint: Blueprint, rota: bool, framing: Framing, data: TrainingData, schedule: Schedule, trunk: Path | None
) -> Weights:
    """The weights for codewords that are not quantised."""
    started = time.monotonic()
    tables, network = _start(blueprint, rota, framing, data)
    return tables | Trainer(network, framing, data, schedule, started, trunk=trunk).train()


def through_quantizer(
    blueprint: Blueprint,
    rota: bool,
    weights: Weights,
    widths: np.ndarray,
    framing: Framing,
    data: TrainingData,
    schedule: Schedule,
) -> Weights:
    """`weights`, trained on through a quantiser of these `widths`.

    The history carries on, and the gain is over the start with such a quantiser.
    """
    start_db = Trainer(_start(blueprint, rota, framing, data)[1], framing, data, schedule, 0, widths).validation_db()
    started = time.monotonic()
    network = Network(with_start(blueprint, weights), data.seed)
    network.restore(weights)
    trainer = Trainer(network, framing, replace(data, seed=data.seed + 1), schedule, started, widths)
    tuned = trainer.train()
    tuned["history/minutes"] = tuned["history/minutes"] + weights["history/minutes"].max(initial=0)
    tuned[GAIN] = np.array(start_db - trainer.best_db)
    return weights | tuned | {name: np.concatenate([weights[name], tuned[name]]) for name in HISTORY}


def _start(blueprint: Blueprint, rota: bool, framing: Framing, data: TrainingData) -> tuple[Weights, Network]:
    tables, basis = fit_start(data, blueprint, rota)
    network = Network(with_start(blueprint, tables), data.seed, basis)
    if isinstance(network.compressor, BoltzmannCompressor):
        _pretrain(network.compressor, framing, data)
    return tables, network


def _pretrain(compressor: BoltzmannCompressor, framing: Framing, data: TrainingData) -> None:
    rng, blueprint = np.random.default_rng(data.seed), compressor.blueprint

    def draw(samples: int) -> np.ndarray:
        picked = tuple(rng.integers(count, size=(samples, 1)) for count in data.train.shape[:2])
        return framing.values(data.train[picked])[0][:, 0] * np.float32(compressor.gain)

    data.progress(0, "contrastive divergence")
    sizes = [blueprint.size, hidden_units(blueprint), blueprint.length]
    for level, machine in enumerate(pretrain(draw, sizes, _PRETRAINING_STEPS, data.seed)):
        compressor.unroll(level, machine.weights, machine.visible_bias, machine.hidden_bias)
