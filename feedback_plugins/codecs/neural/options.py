"""What shapes a network and its training. Nothing here imports Keras."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import Field

from feedback_plugins.params import Number, Params

#: Reports in the paper's sequences. Longer ones are run this many at a time, and the rota repeats after as many.
GROUP = 4
#: A report's norm, on average, as a network with a bypass sees it.
INPUT_NORM = 4.0
#: The same for the published layers in the fast recipe: so small that their sigmoid and tanh are straight.
SMALL_NORM = 1 / 32
NORM_EPSILON = 1e-3
_FULL_LSTM_SIZE, _NARROW_LSTM_UNITS = 2048, 512


@dataclass(frozen=True)
class Architecture:
    """The slots of the builder."""

    cell: Literal["convlstm", "eidetic"] | None = None
    features: Literal["conv", "p3d-a", "p3d-b", "p3d-c", "multiscale", "transformer"] | None = "conv"
    compressor: Literal["dense", "recurrent", "sparse", "boltzmann"] = "dense"
    refine: Literal["conv", "separable", "interleaved", "multiscale", "transformer"] | None = "conv"
    complex_valued: bool = False

    @property
    def recurrent(self) -> bool:
        return self.compressor == "recurrent"


class Training(Params):
    """The budget and the optimiser. What is left unset comes from the recipe."""

    epochs: int | None = Field(None, ge=0, description="Passes over the drops: 10, or the paper's, if no minutes")
    minutes: Number | None = Field(None, gt=0, description="Wall time. With epochs too, whichever runs out first")
    batch: int | None = Field(None, ge=1, description="Sequences in a step: 32, or the paper's")
    learning_rate: Number | None = Field(None, gt=0, description="Adam's peak rate: 0.1, relative, or the paper's")
    quantized_share: Number = Field(0.2, ge=0, le=1, description="Extra budget for fine-tuning through the quantiser")


@dataclass(frozen=True)
class Blueprint:
    """All that the builder needs, for one receive antenna."""

    architecture: Architecture
    angles: int
    taps: int
    length: int
    causal: bool = True
    #: The fast recipe: a linear code to start from, fixed statistics, and a rate for each weight.
    warm: bool = True
    #: Our layout: inputs about zero, no final sigmoid, and every block a branch beside the signal.
    bypass: bool = False
    #: Whether the decoder ends in a sigmoid, unless it has a bypass.
    sigmoid: bool = True
    #: The weights are the authors', and keep their batch statistics.
    imported: bool = False
    #: The CsiNet authors' channels-first files normalise along delay, not along the maps.
    delay_norm: bool = False
    #: The reports in a training sequence.
    window: int = 1
    #: Which of the dense layer's outputs each report carries: int [slot, entry]. One slot with all of them if unset.
    rota: np.ndarray | None = None
    #: Whether the start lets the ConvLSTM shift the angles, so that four reports take turns (see `turns.py`).
    turns: bool = False
    #: The weakest values, which such a start or TransNet's gives up for its own use.
    spare: np.ndarray = field(default_factory=lambda: np.arange(2))
    #: The share of a coefficient that is left one report later.
    decay: float = 1.0
    #: The standard deviation of each output of the dense layer. With a bypass the codeword is divided by it.
    spread: np.ndarray | None = None
    #: The relative error (not squared) that the linear start leaves. Branches learn in steps of that size.
    residual: float = 1.0
    #: How much of the refiner's correction the first reports get [report]: as the rota fills in, less is left to mend.
    refine_gains: np.ndarray | None = None
    #: The predictor's first weights [reports seen − 1, age], if the network predicts.
    predictor: np.ndarray | None = None

    @property
    def starts_linear(self) -> bool:
        return self.warm and self.architecture.compressor != "boltzmann"

    @property
    def holds_code(self) -> bool:
        """Whether the published layers themselves carry the linear start (see `holding`)."""
        return self.warm and not self.bypass

    @property
    def input_norm(self) -> float:
        """In the fast recipe."""
        return INPUT_NORM if self.bypass else SMALL_NORM

    @property
    def narrow_units(self) -> int | None:
        """An LSTM with a unit for each value grows as their square. Beyond the paper's size it has only these."""
        return min(self.length, _NARROW_LSTM_UNITS) if self.size > _FULL_LSTM_SIZE else None

    @property
    def slots(self) -> int:
        return 1 if self.rota is None else len(self.rota)

    @property
    def size(self) -> int:
        return 2 * self.angles * self.taps
