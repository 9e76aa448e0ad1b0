"""Budgets and learning rates: ours, and those of each network's authors. Nothing here imports Keras."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from feedback_plugins.codecs.neural.options import Training

WARMUP_STEPS = 20
_FINE_TUNING_RATE, _FINE_TUNING_EPOCHS = 0.3, 10
_STEADY_SHARE = 2 / 3


@dataclass(frozen=True)
class Schedule:
    """A budget and the learning rate along it."""

    curve: Literal["plateau", "cosine", "constant", "steps", "crnet"]
    epochs: float
    batch: int
    peak_rate: float
    minutes: float = math.inf

    def following(self, options: Training) -> Schedule:
        """With what the user has set."""
        epochs = math.inf if options.minutes else self.epochs
        return replace(
            self,
            epochs=epochs if options.epochs is None else options.epochs,
            batch=options.batch or self.batch,
            peak_rate=options.learning_rate or self.peak_rate,
            minutes=options.minutes or math.inf,
        )

    def for_given_weights(self) -> Schedule:
        return replace(self, epochs=_FINE_TUNING_EPOCHS, peak_rate=self.peak_rate * _FINE_TUNING_RATE)

    def for_quantizer(self, share: float) -> Schedule:
        rate = self.peak_rate * _FINE_TUNING_RATE
        return replace(self, epochs=self.epochs * share, minutes=self.minutes * share, peak_rate=rate)

    @property
    def steady_share(self) -> float:
        """The share of the budget over which a run of more epochs takes the same steps."""
        if self.minutes < math.inf:
            return 0
        return {"plateau": _STEADY_SHARE, "steps": _STEADY_SHARE, "constant": 1}.get(self.curve, 0)

    def rate(self, step: int, done: float) -> float:
        """The learning rate at this step, with the share `done` of the budget spent."""
        warmed = min(1, (step + 1) / WARMUP_STEPS)
        match self.curve:
            case "plateau":
                return self.peak_rate * warmed * min(1, (1 - done) / (1 - _STEADY_SHARE))
            case "cosine":
                return self.peak_rate * warmed * _half_cosine(done)
            case "steps":  # at epochs 1,000 and 1,200 of 1,500
                return self.peak_rate * (1 if done < _STEADY_SHARE else 0.5 if done < 0.8 else 0.1)
            case "crnet":  # up over 30 epochs of 2,500, then down from 2e-3 to 5e-5
                rise, floor = 30 / 2500, 5e-5 / 2e-3
                falling = floor + (1 - floor) * _half_cosine((done - rise) / (1 - rise))
                return self.peak_rate * (done / rise if done < rise else falling)
        return self.peak_rate


def _half_cosine(share: float) -> float:
    return (1 + math.cos(math.pi * share)) / 2


FAST = Schedule("plateau", epochs=10, batch=32, peak_rate=0.1)
FAST_WITH_BYPASS = replace(FAST, curve="cosine")
#: For a user's own model, which starts from random weights. Its rate is absolute.
EXTERNAL = replace(FAST, peak_rate=2e-3)
#: As each paper's authors train.
CONVLSTM_CSINET = Schedule("steps", epochs=1500, batch=250, peak_rate=1e-3)
CSINET = Schedule("constant", epochs=1000, batch=200, peak_rate=1e-3)
CRNET = Schedule("crnet", epochs=2500, batch=200, peak_rate=2e-3)
TRANSNET = Schedule("constant", epochs=2500, batch=200, peak_rate=1e-4)
