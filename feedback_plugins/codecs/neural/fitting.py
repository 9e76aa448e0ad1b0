"""The stages of training, for a network of any framework: the main run, and fine-tuning through the quantiser."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from feedback_plugins.codecs.neural.learner import Learner
from feedback_plugins.codecs.neural.recipes import Schedule
from feedback_plugins.codecs.neural.training import GAIN, HISTORY, Trainer
from feedback_plugins.codeword import CodewordCodec
from feedback_plugins.contract import TrainingData, Weights
from feedback_plugins.errors import InputError
from feedback_plugins.runtime.memory import give_back_memory

#: The parameters that only the quantiser depends on. Settings that differ in no others share the main run.
_OF_QUANTIZER: dict = {"quantizer_bits": True, "bits": True, "allocate": True, "train": {"quantized_share"}}


class TrainedCodec(CodewordCodec):
    """A codec that the shared loop trains. Its parameters include `train`, of the type `Training`."""

    fine_tunes = True

    @property
    def recipe(self) -> Schedule:
        """The schedule, before `train` changes it."""
        raise NotImplementedError

    def first_learner(self, data: TrainingData) -> Learner:
        """The network before any training. The same `data` give the same one."""
        raise NotImplementedError

    def learner(self, weights: Weights, seed: int) -> Learner:
        """The network with these weights."""
        raise NotImplementedError

    def choose_widths(self, weights: Weights, data: TrainingData) -> np.ndarray:
        """The bits [entry] of one antenna's or layer's codeword, for the network with these weights."""
        raise NotImplementedError

    def fit_transform(self, data: TrainingData) -> Weights:
        if not self.predicts:
            data = replace(data, train_later=None, validation_later=None)
        if data.given is not None:
            return self._fine_tune(data.given, data)
        schedule = self.recipe.following(self.params.train)
        key = self.params.model_dump(mode="json", exclude=_OF_QUANTIZER)
        trunk = data.lasting(key | {"train": key["train"] | {"epochs": None}})
        weights = data.shared(key, lambda: self._train(data, schedule, trunk))
        if self.params.quantizer_bits is None:
            return weights
        return self._through_quantizer(weights, data, schedule.for_quantizer(self.params.train.quantized_share))

    def _train(self, data: TrainingData, schedule: Schedule, trunk: Path | None) -> Weights:
        started = time.monotonic()
        weights = Trainer(self.first_learner(data), data, schedule, started, trunk=trunk).train()
        give_back_memory()
        return weights

    def _through_quantizer(self, weights: Weights, data: TrainingData, schedule: Schedule) -> Weights:
        """`weights`, trained on. The history carries on, and the gain is over the start with such a quantiser."""
        widths = self.choose_widths(weights, data)
        start_db = Trainer(self.first_learner(data), data, schedule, 0, widths).validation_db()
        started, learner = time.monotonic(), self.learner(weights, data.seed)
        trainer = Trainer(learner, replace(data, seed=data.seed + 1), schedule, started, widths)
        tuned = trainer.train()
        tuned["history/minutes"] = tuned["history/minutes"] + weights["history/minutes"].max(initial=0)
        tuned[GAIN] = np.array(start_db - trainer.best_db)
        return weights | tuned | {name: np.concatenate([weights[name], tuned[name]]) for name in HISTORY}

    def _fine_tune(self, given: Weights, data: TrainingData) -> Weights:
        """Train `given` on. If there is a quantiser, the whole budget goes through it."""
        widths = None if self.params.quantizer_bits is None else self.choose_widths(given, data)
        started, learner = time.monotonic(), self.learner(given, data.seed)
        if data.train.shape[1] < learner.window:
            raise InputError(f"feedback.reports: these weights learn from {learner.window} reports at a time")
        schedule = self.recipe.for_given_weights().following(self.params.train)
        return Trainer(learner, data, schedule, started, widths).train()
