"""What the training loop needs of a network. Each framework fills this in, and nothing here imports one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedback_plugins.codecs.neural.framing import Framing
from feedback_plugins.contract import Weights


@dataclass(frozen=True)
class Step:
    """One step of Adam. The loss is the mean of the squared errors [sequence, report] times `weights`.

    number: from 1. done: the share of the budget that is spent. values, target: float32 [sequence, report, value].
    offsets: if there is a quantiser, what it adds to codewords [sequence, report, entry]. Call it once.
    """

    number: int
    done: float
    rate: float
    values: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    offsets: Callable[[np.ndarray], np.ndarray] | None


class Learner(ABC):
    """An autoencoder of the sequences that `framing` makes, with its optimiser."""

    framing: Framing
    parameter_count: int
    #: The reports in a training sequence.
    window = 1
    #: False for a loss of plain MSE, in place of NMSE.
    lowers_nmse = True
    #: Whether each training sample is turned by a random phase.
    new_phases = True

    @abstractmethod
    def encode(self, values: np.ndarray) -> np.ndarray:
        """Float32 [sequence, report, value] to [sequence, report, entry], as the codec would."""

    @abstractmethod
    def decode(self, codewords: np.ndarray) -> np.ndarray:
        """The inverse of `encode`."""

    @abstractmethod
    def learn(self, step: Step) -> np.ndarray:
        """Take the step, and return the squared errors [sequence, report] before it."""

    @abstractmethod
    def export(self) -> Weights:
        """A copy of all that the codec needs, so as to make this network again."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that a step changes, under names that begin with `state/`: arrays, or what NumPy can make arrays of."""

    @abstractmethod
    def set_state(self, arrays: Weights) -> None:
        """The inverse of `state`."""
