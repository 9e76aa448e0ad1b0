"""Codecs that yield M real numbers, which the shared quantiser turns into bits."""

from copy import deepcopy
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from feedback_plugins.bits import Bits, unpack_fields
from feedback_plugins.bits.allocation import allocate_bits, clearly_lower, measure_gains
from feedback_plugins.bits.quantizer import MAX_BITS, Quantizer
from feedback_plugins.codeword_size import CodewordForm, Size, length_at, scale_width, settled, size_parameter
from feedback_plugins.contract import Codec, DropsNeeded, State, TrainingData, Weights, run_decoder, verified_weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import ContractError, InputError
from feedback_plugins.params import Ratio
from feedback_plugins.views import view_of

_PREFIX = "quantizer/"
_FIT_VALUES = 2**25  # of training reports: plenty for the quantiser's moments, and bounded in time and memory
_FIT_BATCH_VALUES = 2**21
_TRIAL_DROPS = 256  # on which two sets of widths are compared

#: For each entry's mean and deviation, which the quantiser and analogue feedback rest on.
MOMENT_DROPS = DropsNeeded(least=2, wanted=100)


def transform_drops(entries: int, size: int) -> DropsNeeded:
    """For learning which `entries` directions among `size` to keep. See `benchmarks/training_drops.py`."""
    return replace(MOMENT_DROPS, wanted=max(MOMENT_DROPS.wanted, 5 * min(entries, size // 2)))


class CodewordCodec(Codec):
    """A subclass writes `compress` and `expand`, with `fit_transform` and `load_transform` if it learns.

    One that looks ahead, or is quicker on whole sequences, writes the `_sequence` forms of the first two.
    """

    class Params(Codec.Params):
        ratio: Ratio = Field(1 / 16, description="M/N: codeword length over the real numbers of the view")
        length: Size = Field(None, description="M itself, in place of ratio")
        bits: Size = Field(None, description="The most in a report. They set M, or quantizer_bits if M is given")
        quantizer_bits: int | None = Field(None, ge=1, le=MAX_BITS, description="Mean bits an entry; float32 if unset")
        allocate: bool = Field(True, description="Give more bits to the entries that matter more; else the same to all")

    revision = 2
    _form = CodewordForm()

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        size, self._form = setup.real_size(self.view), self.codeword_form()
        self.params = settled(params, size, self._form, MAX_BITS)
        #: M, and with the scale factors after it, all the numbers that `compress` returns.
        self.length = length_at(self.params.ratio, size, self._form)
        self.entries = self.length + self._form.scales
        if self.length < 1:
            least = f"1/{size // self._form.parts}"
            raise InputError(f"ratio {params.ratio:g} leaves none of the {size} values. The least is {least}")
        self.quantizer: Quantizer | None = None

    def codeword_form(self) -> CodewordForm:
        """What constrains M, and what is sent beside it. The constructor asks, once `setup` and `params` are set."""
        return CodewordForm()

    @cached_property
    def ratio(self) -> float | None:  # type: ignore[override]
        """M/N, where N counts the real numbers of this codec's view, as for the parameter."""
        return self.length / self.setup.real_size(self.view)

    def compress(self, report: np.ndarray, state: State) -> np.ndarray:
        """Complex64 [drop, *setup.shape(view)] to float [drop, entry]."""
        raise NotImplementedError

    def expand(self, codeword: np.ndarray, state: State) -> np.ndarray:
        """Float32 [drop, entry] to complex64 [drop, *setup.shape(view)]."""
        raise NotImplementedError

    def compress_sequence(self, reports: np.ndarray) -> np.ndarray:
        """Complex64 [drop, report, ...] to float [drop, report, entry]."""
        state, codewords = State(), []
        for index in range(reports.shape[1]):
            state.report = index
            codewords.append(self.compress(reports[:, index], state))
        return np.stack(codewords, axis=1)

    def expand_sequence(self, codewords: np.ndarray, received: np.ndarray) -> np.ndarray:
        """Float32 [drop, report, entry] to complex64 [drop, report, ...]. See `Codec.decode_sequence`."""
        return run_decoder(self.expand, codewords, received)

    def fit_transform(self, data: TrainingData) -> Weights:
        return {}

    def load_transform(self, weights: Weights) -> None:
        self.weights = weights

    def bit_widths(self, codewords: np.ndarray) -> np.ndarray:
        """Equal widths [entry]. An override, given training `codewords` [sample, entry], replaces the allocation."""
        return self._with_scale_widths(np.full(self.entries - self._form.scales, self.params.quantizer_bits))

    def _with_scale_widths(self, widths: np.ndarray) -> np.ndarray:
        return np.append(widths, np.full(self._form.scales, scale_width(self.params.quantizer_bits)))

    def error_gains(self, codewords: np.ndarray) -> np.ndarray:
        """What a unit of squared error in each entry costs a decoded report, given `codewords` [drop, report, entry].

        It is measured on the decoder. A codec that knows it can save that time.
        """
        return measure_gains(self._expand_all, codewords, self.params.quantizer_bits)

    @property
    def quantized_bits(self) -> int:
        """The bits that the allocation shares out. Scale factors have their own."""
        return (self.entries - self._form.scales) * self.params.quantizer_bits

    def training_codewords(self, reports: np.ndarray) -> np.ndarray:
        """The codewords [drop, report, entry] of a bounded number of the first drops of `reports`."""
        batch = max(1, _FIT_BATCH_VALUES // reports[0].size)
        drops = min(len(reports), max(256, _FIT_VALUES // reports[0].size))
        return np.concatenate(
            [self.compress_sequence(np.array(reports[at : at + batch])) for at in range(0, drops, batch)]
        )

    @property
    def trains(self) -> bool:
        return self.params.quantizer_bits is not None or type(self).fit_transform is not CodewordCodec.fit_transform

    def drops_needed(self) -> DropsNeeded:
        if type(self).fit_transform is CodewordCodec.fit_transform:
            return MOMENT_DROPS
        needed = transform_drops(self.length, self.setup.real_size(self.view))
        # A plugin's `fit_transform` may only load a model, and so make do with one drop.
        return replace(needed, least=1) if self.params.quantizer_bits is None else needed

    def fit(self, data: TrainingData) -> Weights:
        weights = verified_weights(self.fit_transform(data))
        if self.params.quantizer_bits is None:
            return weights
        self.load_transform(deepcopy(weights))
        quantizer, cap = self._fit_shared_quantizer(data), size_parameter(self.params, "bits")
        if cap is not None and quantizer.widths.sum() > cap:
            raise ContractError(
                f"a report has {quantizer.widths.sum()} bits, over the cap of {cap}. "
                "Declare the scale factors that it sends in codeword_form"
            )
        return weights | {_PREFIX + name: value for name, value in asdict(quantizer).items()}

    def _fit_shared_quantizer(self, data: TrainingData) -> Quantizer:
        codewords = self._verified_codewords(self.training_codewords(data.train))
        rows = codewords.reshape(-1, self.entries)
        # A plugin's own parameter of this name may be of any type.
        allocates = getattr(self.params, "allocate", True) is True
        if not allocates or type(self).bit_widths is not CodewordCodec.bit_widths:
            return Quantizer.fit(rows, self.bit_widths(rows))
        count, total = self.entries - self._form.scales, self.quantized_bits
        equal = Quantizer.fit(rows, self._with_scale_widths(allocate_bits(np.ones(count), total)))
        costs = rows.var(axis=0) * self.error_gains(codewords)
        widths = self._with_scale_widths(allocate_bits(costs[:count], total))
        if np.array_equal(widths, equal.widths):
            return equal
        # The allocation takes entries to be Gaussian and their errors to add, so it has to prove itself.
        allocated = Quantizer.fit(rows, widths)
        return allocated if clearly_lower(*self._trial_errors(data, [allocated, equal])) else equal

    def _trial_errors(self, data: TrainingData, quantizers: list[Quantizer]) -> np.ndarray:
        """The errors [quantiser, drop] on validation drops, and on training drops where those are few."""
        splits = [
            (data.validation[:_TRIAL_DROPS], data.validation_later),
            (data.train[: max(0, _TRIAL_DROPS - len(data.validation))], data.train_later),
        ]
        batch, errors = max(1, _FIT_BATCH_VALUES // data.train[0].size), []
        for reports, later in splits:
            targets = later[: len(reports)] if self.predicts and later is not None else reports
            for at in range(0, len(reports), batch):
                codewords = self.compress_sequence(np.array(reports[at : at + batch]))
                decoded = (self._expand_all(each.values(each.indices(codewords))) for each in quantizers)
                errors.append([view_of(self).distortion(each, targets[at : at + batch]) for each in decoded])
        return np.concatenate(errors, axis=1)

    def _expand_all(self, codewords: np.ndarray) -> np.ndarray:
        decoded = self.expand_sequence(codewords, np.ones(codewords.shape[:2], bool))
        if (found := decoded.shape[2:]) != self.setup.shape(self.view):
            raise ValueError(f"expand must return the shape {self.setup.shape(self.view)} for a report, not {found}")
        return decoded

    def load(self, weights: Weights) -> None:
        tables = {name.removeprefix(_PREFIX): value for name, value in weights.items() if name.startswith(_PREFIX)}
        self.quantizer = Quantizer(**tables) if self.params.quantizer_bits is not None else None
        self.load_transform({name: value for name, value in weights.items() if not name.startswith(_PREFIX)})

    def encode(self, report: np.ndarray, state: State) -> Bits:
        return self._pack(self.compress(report, state))

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        return self.expand(self._unpack(data), state)

    def encode_sequence(self, reports: np.ndarray) -> Bits:
        return self._pack(self.compress_sequence(reports))

    def decode_sequence(self, data: np.ndarray, received: np.ndarray) -> np.ndarray:
        return self.expand_sequence(self._unpack(data), received)

    def _verified_codewords(self, codewords: np.ndarray) -> np.ndarray:
        if codewords.shape[-1] != self.entries or np.iscomplexobj(codewords):
            found = f"{codewords.shape[-1]} of type {codewords.dtype}"
            raise ValueError(f"compress must return {self.entries} real numbers for a report, not {found}")
        if not np.isfinite(codewords).all():
            raise ValueError("compress returned NaN or infinity")
        return codewords

    def _pack(self, codewords: np.ndarray) -> Bits:
        self._verified_codewords(codewords)
        if self.quantizer is not None:
            return Bits.from_fields(self.quantizer.indices(codewords), self.quantizer.widths)
        return Bits.from_bytes(np.asarray(codewords, "<f4").reshape(-1, self.entries)).reshaped(codewords.shape[:-1])

    def _unpack(self, data: np.ndarray) -> np.ndarray:
        if self.quantizer is not None:
            return self.quantizer.values(unpack_fields(data, self.quantizer.widths))
        return read_floats(data, self.entries)


def read_floats(data: np.ndarray, count: int) -> np.ndarray:
    """The first `count` float32 values of uint8 [..., byte]. One that only damage can explain reads as 0."""
    values = np.ascontiguousarray(data[..., : 4 * count]).view("<f4")
    with np.errstate(invalid="ignore"):
        plausible = np.abs(values) < 1e9
    return values if plausible.all() else np.where(plausible, values, np.float32(0))
