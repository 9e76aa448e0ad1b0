"""The training loop that all networks share, whatever their framework. It works on NumPy arrays alone."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from feedback_plugins.bits.quantizer import Quantizer
from feedback_plugins.codecs.neural.learner import Learner, Step
from feedback_plugins.codecs.neural.recipes import WARMUP_STEPS, Schedule
from feedback_plugins.contract import TrainingData, Weights
from feedback_plugins.errors import InputError
from feedback_plugins.weights import read_weights, write_weights

HISTORY = ("history/train_nmse_db", "history/validation_nmse_db", "history/minutes")
GAIN = "history/gain_db"
_VALIDATION_VALUES = 2**23
_QUANTIZER_VALUES = 2**24
_FOLLOWING = 0.05
#: A checkpoint is four times the weights, so a large network writes fewer.
_CHECKPOINT_S, _CHECKPOINT_S_PER_WEIGHT = 5.0, 3e-6


class Trainer:
    """Trains `learner` and returns its best validation weights, with the history of each epoch.

    With `widths`, the bits of each entry, codewords pass the shared quantiser and gradients go straight through.
    A step's batch depends only on the seed and the step's number, so a resumed run ends as an unbroken one would.
    For the same reason a run of more epochs can go on from `trunk`, a checkpoint from before the rate begins to fall.
    """

    def __init__(
        self,
        learner: Learner,
        data: TrainingData,
        schedule: Schedule,
        started: float,
        widths: np.ndarray | None = None,
        trunk: Path | None = None,
    ) -> None:
        self.learner, self.data, self.schedule, self.widths = learner, data, schedule, widths
        self.framing, self.window = learner.framing, learner.window
        self.quantizer: Quantizer | None = None
        stage = "float" if widths is None else "quantized"
        self.checkpoint = data.checkpoints and data.checkpoints / f"{stage}.npz"
        self.trunk = trunk if schedule.steady_share else None

        self.windows_per_drop = data.train.shape[1] // self.window
        self.samples = len(data.train) * self.windows_per_drop
        self.batch = min(self.samples, max(1, schedule.batch // self.framing.parts))
        self.epoch_steps = self.samples // self.batch

        #: When the budget began, by `time.monotonic`.
        self.started = started
        self.step = 0
        self.epoch_errors: list[float] = []
        self.history: list[tuple[float, float, float]] = []
        self.best: Weights = {}
        self.best_nmse = self.start_nmse = math.inf

    def train(self) -> Weights:
        if not (self._resume(self.checkpoint, math.inf) or self._resume(self.trunk, self._steady_steps())):
            self.start_nmse = self._validate()
        saving_s = _CHECKPOINT_S_PER_WEIGHT * self.learner.parameter_count
        saved = time.monotonic()
        for samples in self._batches():
            done, epoch = self._done(), len(self.history) + 1
            self._learn(samples)
            if self.step % self.epoch_steps == 0:
                self._end_epoch()
            self.data.progress(min(done, 1), f"epoch {epoch}, best {self.best_db:.1f} dB")
            worth_saving = self.step == self._steady_steps() and 60 * self._minutes() > saving_s
            if self.trunk and worth_saving and self.step > _saved_step(self.trunk):
                self._save(self.trunk)
            if self.checkpoint and time.monotonic() - saved > _CHECKPOINT_S + saving_s:
                self._save(self.checkpoint)
                saved = time.monotonic()
        if self.epoch_errors:
            self._end_epoch()
        history = np.reshape(self.history, (-1, len(HISTORY))).T
        gain_db = np.array(_db(self.start_nmse) - self.best_db)
        return self.best | dict(zip(HISTORY, history, strict=True)) | {GAIN: gain_db}

    def validation_db(self) -> float:
        return _db(self._validate())

    @property
    def best_db(self) -> float:
        return _db(self.best_nmse)

    def _steady_steps(self) -> int:
        """The steps that a run of more epochs takes too."""
        return int(self.schedule.steady_share * self.schedule.epochs * self.epoch_steps) if self.trunk else 0

    def _minutes(self) -> float:
        return (time.monotonic() - self.started) / 60

    def _done(self) -> float:
        steps = self.schedule.epochs * self.epoch_steps
        return max(self.step / steps, self._minutes() / self.schedule.minutes) if steps > 0 else 1

    def _batches(self) -> Iterator[np.ndarray]:
        while self._done() < 1:
            epoch, first = divmod(self.step, self.epoch_steps)
            order = np.random.default_rng([self.data.seed, 0, epoch]).permutation(self.samples)
            for at in range(first, self.epoch_steps):
                yield np.sort(order[at * self.batch : (at + 1) * self.batch])
                if self._done() >= 1:
                    return

    def _learn(self, samples: np.ndarray) -> None:
        drops, place = np.divmod(samples[:, None], self.windows_per_drop)
        picked = drops, place * self.window + np.arange(self.window)
        phases: np.ndarray | np.float32 = np.float32(1)
        if self.learner.new_phases:  # a common phase changes nothing about a channel, so each use draws a new one
            turns = np.random.default_rng([self.data.seed, 1, self.step]).random((len(samples), 1, 1, 1, 1))
            phases = np.exp(2j * np.pi * turns).astype(np.complex64)
        later = self.data.train_later
        values, target, nmse_weights = self._examples(
            self.data.train[picked] * phases, None if later is None else later[picked] * phases
        )
        weights = nmse_weights if self.learner.lowers_nmse else np.full_like(nmse_weights, 1 / values.shape[-1])
        done, offsets = self._done(), None if self.quantizer is None else self._quantization_errors
        rate = self.schedule.rate(self.step, done)
        errors = self.learner.learn(Step(self.step + 1, done, rate, values, target, weights, offsets))
        self.step += 1
        self.epoch_errors.append(float(np.mean(errors * nmse_weights)))
        if not math.isfinite(self.epoch_errors[-1]):
            raise self._diverged()

    def _quantization_errors(self, codewords: np.ndarray) -> np.ndarray:
        assert self.quantizer is not None
        self.quantizer = _following(self.quantizer, codewords)
        return self._quantized(codewords) - codewords

    def _examples(self, reports: np.ndarray, later: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The network's input and target, and the weights [sequence, report] that turn its errors into NMSE."""
        values, scales = self.framing.values(reports)
        target = values
        if later is not None:
            target, later_scales = self.framing.values(later)
            target *= later_scales / scales
        powers = np.square(scales[..., 0])
        energy = (np.einsum("srv,srv->sr", target, target) * powers).reshape(len(reports), -1, reports.shape[1])
        energy = np.repeat(energy.mean(axis=1), self.framing.parts, axis=0)
        return values, target, np.divide(powers, energy, out=np.zeros_like(powers), where=energy > 0)

    def _quantized(self, codewords: np.ndarray) -> np.ndarray:
        return codewords if self.quantizer is None else self.quantizer.values(self.quantizer.indices(codewords))

    def _validate(self) -> float:
        """The NMSE as the codec would give it now. The best weights so far are kept."""
        if self.widths is not None:
            codewords = self.learner.encode(self.framing.values(_leading(self.data.train, _QUANTIZER_VALUES))[0])
            self.quantizer = Quantizer.fit(codewords.reshape(-1, len(self.widths)), self.widths)
        reports, later = _leading(self.data.validation, _VALIDATION_VALUES), self.data.validation_later
        values, target, weights = self._examples(reports, None if later is None else later[: len(reports)])
        decoded = self.learner.decode(self._quantized(self.learner.encode(values)))
        nmse = float(np.mean(np.square(self.framing.residual(np, decoded, target), dtype=float).sum(axis=-1) * weights))
        if not math.isfinite(nmse):
            raise self._diverged()
        if nmse < self.best_nmse:
            self.best.clear()  # first, as a large network's weights are a good part of the memory
            self.best_nmse, self.best = nmse, self.learner.export()
        return nmse

    def _end_epoch(self) -> None:
        # Returning the best weights would hide a blow-up behind the start's figure.
        if np.median(self.epoch_errors[-WARMUP_STEPS:]) > max(1, self.start_nmse, self.epoch_errors[0]) * 10:
            raise self._diverged()
        self.history.append((_db(float(np.mean(self.epoch_errors))), _db(self._validate()), self._minutes()))
        self.epoch_errors = []

    def _diverged(self) -> InputError:
        if self.checkpoint:
            self.checkpoint.unlink(missing_ok=True)
        return InputError(
            f"training diverged at step {self.step}. Lower train.learning_rate, now {self.schedule.peak_rate:g}"
        )

    def _save(self, path: Path) -> None:
        arrays = self.learner.state()
        if self.quantizer is not None:
            arrays |= {f"quantizer/{name}": table for name, table in vars(self.quantizer).items()}
        progress = {
            name: getattr(self, name) for name in ("step", "epoch_errors", "history", "best_nmse", "start_nmse")
        }
        write_weights(path, arrays | self.best, {"progress": progress, "minutes": self._minutes()})

    def _resume(self, path: Path | None, latest_step: float) -> bool:
        """False, with nothing changed, if `path` is no whole checkpoint of this network up to `latest_step`."""
        if not (path and 0 < _saved_step(path) <= latest_step):
            return False
        try:
            arrays, header = read_weights(path)
        except InputError:
            return False
        variables = self.learner.state()
        if any(name not in arrays or arrays[name].shape != tuple(each.shape) for name, each in variables.items()):
            return False
        self.learner.set_state({name: arrays.pop(name) for name in variables})
        if self.widths is not None:
            names = [name for name in arrays if name.startswith("quantizer/")]
            self.quantizer = Quantizer(**{name.removeprefix("quantizer/"): arrays.pop(name) for name in names})
        vars(self).update(header["progress"])
        self.best, self.started = arrays, time.monotonic() - 60 * header["minutes"]
        return True


def _leading(reports: np.ndarray, values: int) -> np.ndarray:
    """The first drops of `reports`, so that the checks between epochs stay cheap."""
    return reports[: max(64, values // (2 * reports[0].size))]


def _saved_step(checkpoint: Path) -> int:
    try:
        return read_weights(checkpoint, header_only=True)[1]["progress"]["step"]
    except InputError:
        return 0


def _following(quantizer: Quantizer, codewords: np.ndarray) -> Quantizer:
    """`quantizer`, moved a little towards the moments of a batch, to keep up with the encoder between its refits."""
    rows = codewords.reshape(-1, codewords.shape[-1]) - quantizer.mean
    variance = (1 - _FOLLOWING) * quantizer.std**2 + _FOLLOWING * np.mean(rows**2, axis=0)
    return replace(quantizer, mean=quantizer.mean + _FOLLOWING * rows.mean(axis=0), std=np.sqrt(variance))


def _db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-30))
