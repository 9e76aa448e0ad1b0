"""The base classes for a user's own model."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from feedback_plugins.bits.allocation import allocate_bits, measure_gains
from feedback_plugins.codecs.neural.external.model import Layout, Model
from feedback_plugins.codecs.neural.fitting import TrainedCodec
from feedback_plugins.codecs.neural.framing import Framing
from feedback_plugins.codecs.neural.options import Training
from feedback_plugins.codecs.neural.recipes import EXTERNAL, Schedule
from feedback_plugins.codecs.neural.training import Trainer
from feedback_plugins.codeword import MOMENT_DROPS, transform_drops
from feedback_plugins.codeword_size import CodewordForm
from feedback_plugins.contract import DropsNeeded, State, TrainingData, Weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.params import Number
from feedback_plugins.views import view_of

_NORM = 16.0
_ALLOCATION_DROPS = 512
_MAPS = 100  # of a report's size, as for CsiNet: a guess at one sample's activations
_TORCH_BYTES = 0.6e9  # the library itself


class ModelTraining(Training):
    epochs: int | None = Field(None, ge=0, description="Passes over the drops: 10, if no minutes")
    batch: int | None = Field(None, ge=1, description="Reports in a step: 32")
    learning_rate: Number | None = Field(None, gt=0, description=f"Adam's peak rate: {EXTERNAL.peak_rate:g}")


class ModelCodec(TrainedCodec):
    """A subclass writes `build`. All receive antennas, or layers, share the model and have equal shares of M."""

    class Params(TrainedCodec.Params):
        train: ModelTraining = Field(
            ModelTraining(), description="epochs, minutes, batch, learning_rate, quantized_share"
        )
        weights: Path | None = Field(None, description="A trained model's file, in place of training or before it")
        weights_decoder: Path | None = Field(None, description="The decoder's, if weights has only the encoder's")

    #: "fixed" scales all reports alike. "csinet" divides each by twice its largest magnitude, which is sent too.
    scaling: ClassVar[Literal["fixed", "csinet"]] = "fixed"
    #: Added to the real and imaginary parts. Unless set: 0.5 with "csinet", as in the literature, and otherwise 0.
    offset: ClassVar[float | None] = None
    #: With "fixed", the mean norm of an input before the offset. Unless set: 16, or that of unit eigenvectors.
    norm: ClassVar[float | None] = None
    #: Whether the axis of the real and imaginary parts comes first after the batch, or last.
    channels_first: ClassVar[bool]
    revision = 1
    fresh_every = 1

    def __init__(self, setup: Setup, params: Any) -> None:
        if self.scaling not in ("fixed", "csinet"):
            raise InputError(f'scaling should be "fixed" or "csinet", not {self.scaling!r}')
        if self.norm is not None and (self.scaling == "csinet" or not self.norm > 0):
            raise InputError('norm should be above 0, and goes only with scaling = "fixed"')
        if params.weights_decoder and not params.weights:
            raise InputError("weights_decoder needs the encoder's file in weights")
        view = view_of(self)
        norm = self.norm or (math.sqrt(setup.subbands) if view.per_layer else _NORM)
        self.framing = Framing(setup, self.scaling == "csinet", norm, view)
        super().__init__(setup, params)
        parts, *grid = view.shape(setup)
        #: What the encoder takes and the decoder gives, after the batch axis.
        self.input_shape = (2, grid[0], grid[1]) if self.channels_first else (grid[0], grid[1], 2)
        #: The values that the encoder gives: M, or one antenna's or layer's share of it.
        self.model_length = self.length // parts
        offset = (0.5 if self.framing.by_peak else 0.0) if self.offset is None else self.offset
        self._layout = Layout(self.framing, self.input_shape, self.channels_first, offset, self.model_length)

    def build(self) -> Any:
        """A new encoder and decoder, as a pair or as one model that has `.encoder` and `.decoder`."""
        raise InputError(f"{type(self).__name__} needs a method build(self) that returns its encoder and decoder")

    def _new_model(self, seed: int) -> Model:
        raise NotImplementedError

    def codeword_form(self) -> CodewordForm:
        return CodewordForm(parts=self.framing.parts, scales=self.framing.parts * self.framing.sent_scales)

    def check(self) -> None:
        """The model is built twice, which shows whether `build` makes a new one each time."""
        self._new_model(0)
        if self.params.weights:
            self.learner({}, 0)
        else:
            self._new_model(0)

    @classmethod
    def stored_params(cls, params: dict[str, Any], revision: int) -> dict[str, Any]:
        """Our weights hold the whole model, so they do not need the files that it came from."""
        return params | {"weights": None, "weights_decoder": None}

    @property
    def recipe(self) -> Schedule:
        return EXTERNAL

    @property
    def _only_loads(self) -> bool:
        return bool(self.params.weights) and not self.params.train.model_dump(exclude_defaults=True)

    @property
    def trains(self) -> bool:
        return not self._only_loads or self.params.quantizer_bits is not None

    def drops_needed(self) -> DropsNeeded:
        size = math.prod(self.input_shape)
        return MOMENT_DROPS if self.params.weights else transform_drops(size, size)

    def first_learner(self, data: TrainingData) -> Model:
        return self._new_model(data.seed)

    def learner(self, weights: Weights, seed: int) -> Model:
        """With no `weights`, it has those of the parameter of that name."""
        model, params = self._new_model(seed), self.params
        if weights or not params.weights:
            model.restore(weights)
            return model
        model.read(params.weights, "encoder" if params.weights_decoder else None)
        if params.weights_decoder:
            model.read(params.weights_decoder, "decoder")
        if any(np.isnan(array).any() for array in model.export().values()):  # an attention mask may hold infinity
            raise InputError(f"{params.weights} holds NaN")
        return model

    def fit_transform(self, data: TrainingData) -> Weights:
        if not self.params.weights or data.given is not None:
            return super().fit_transform(data)
        weights = self.learner({}, data.seed).export()
        if not self._only_loads:
            return super().fit_transform(replace(data, given=weights))
        if self.params.quantizer_bits is not None:
            self.choose_widths(weights, data)
        return weights

    def choose_widths(self, weights: Weights, data: TrainingData) -> np.ndarray:
        """The allocation takes entries to be Gaussian and their errors to add, so it has to beat equal widths."""
        width = self.params.quantizer_bits
        self._widths = np.full(self.model_length, width)
        if self.params.allocate:
            model = self.learner(weights, data.seed)
            codewords = model.encode(self.framing.values(data.train[:_ALLOCATION_DROPS, :1])[0])
            costs = codewords.var(axis=(0, 1)) * measure_gains(model.decode, codewords, width)
            choices = self._widths, allocate_bits(costs, self.model_length * width)
            self._widths = min(choices, key=lambda each: Trainer(model, data, self.recipe, 0, each).validation_db())
        return self._widths

    def bit_widths(self, codewords: np.ndarray) -> np.ndarray:
        return self.framing.bit_widths(self._widths, self.params.quantizer_bits)

    def load_transform(self, weights: Weights) -> None:
        self._model = self.learner(weights, 0)

    @cached_property
    def _model(self) -> Model:
        """Only a codec that does not train has it before `load`."""
        return self.learner({}, 0)

    def compress(self, report: np.ndarray, state: State) -> np.ndarray:
        return self.compress_sequence(report[:, None])[:, 0]

    def expand(self, codeword: np.ndarray, state: State) -> np.ndarray:
        return self.framing.expanded(codeword[:, None], self._model.decode)[:, 0]

    def compress_sequence(self, reports: np.ndarray) -> np.ndarray:
        return self.framing.compressed(reports, self._model.encode)

    def expand_sequence(self, codewords: np.ndarray, received: np.ndarray) -> np.ndarray:
        return self.framing.expanded(codewords, self._model.decode)

    def cost(self) -> dict[str, float]:
        return self._model.cost()

    def working_bytes(self) -> float:
        """As for a built-in network of one dense layer each way."""
        batch = self.params.train.batch or self.recipe.batch
        return 4.0 * math.prod(self.input_shape) * (10 * self.model_length + batch * _MAPS)


class TorchCodec(ModelCodec):
    """Two `nn.Module`s: an encoder from [batch, 2, tx, tap] to [batch, M], and a decoder that goes back."""

    channels_first = True
    #: PyTorch's threads while it trains on a CPU. The last digits of its sums follow their number.
    training_threads: ClassVar[int] = 1

    def _new_model(self, seed: int) -> Model:
        from feedback_plugins.codecs.neural.external.torch_model import TorchModel

        return TorchModel(self.build, self._layout, seed, self.training_threads)

    def working_bytes(self) -> float:
        return _TORCH_BYTES + super().working_bytes()


class KerasCodec(ModelCodec):
    """Two Keras models: an encoder from [batch, tx, tap, 2] to [batch, M], and a decoder that goes back."""

    channels_first = False
    uses_tensorflow = True

    def _new_model(self, seed: int) -> Model:
        from feedback_plugins.codecs.neural.external.keras_model import KerasModel

        return KerasModel(self.build, self._layout, seed)
