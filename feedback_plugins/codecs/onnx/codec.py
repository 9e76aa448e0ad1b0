"""The codec `onnx`."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from feedback_plugins.codecs.onnx.layout import Axis, Layout
from feedback_plugins.codecs.onnx.model_file import ModelFile, read_model
from feedback_plugins.codecs.onnx.session import Session
from feedback_plugins.codeword import CodewordCodec
from feedback_plugins.codeword_size import CodewordForm
from feedback_plugins.contract import State
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.params import Number, Ratio
from feedback_plugins.registry import register
from feedback_plugins.views import ViewName, view_of

_CSINET_HALF = 0.5  # the literature's values reach this far on either side of it
_LARGE_ENTRY = 256  # whose square overflows float16


@register("onnx")
class Onnx(CodewordCodec):
    """Your trained encoder and decoder, from two ONNX files."""

    class Params(CodewordCodec.Params):
        ratio: Ratio = Field(1 / 16, description="M/N. The files fix it, so set it only to name and check them")
        encoder: Path = Field(description="It takes [batch, *axes] and gives [batch, M]")
        decoder: Path = Field(description="It takes [batch, M] and gives [batch, *axes]")
        view: ViewName = Field("angular_delay", description="The form of the channel that the model codes")
        axes: tuple[Axis, ...] | None = Field(
            None, min_length=1, description="After the batch: real_imag, tx, then tap, subband or subcarrier, if unset"
        )
        scaling: Literal["none", "norm", "peak", "csinet"] = Field(
            "none", description="Divide each input by its norm or its peak, which is sent. csinet: into 0 to 1"
        )
        gain: Number = Field(1.0, gt=0, description="A fixed factor, after the scaling")
        offset: Number | None = Field(None, description="Added after the gain: 0, or 0.5 with scaling: csinet")

    shareable = True
    sized_with = ("encoder", "decoder")

    def __init__(self, setup: Setup, params: Any) -> None:
        self.view = params.view
        self.layout = Layout(view_of(self), setup, params.axes)
        encoder, decoder = read_model(params.encoder), read_model(params.decoder)
        takes = self.layout.shape_for(encoder.input, f"the input of {encoder.path.name}")
        self.layout.shape_for(decoder.output, f"the output of {decoder.path.name}")
        self.row_length = _codeword_length(encoder, decoder)
        # A direction has no strength to restore.
        self.sends_scale = params.scaling != "none" and not view_of(self).per_layer
        super().__init__(setup, params)
        self.encoder = Session(encoder, takes, self.row_length)
        self.decoder = Session(decoder, _codeword_shape(encoder, decoder), self.layout.size)
        csinet = params.scaling == "csinet"
        self.gain = params.gain * (_CSINET_HALF if csinet else 1)
        self.offset = (_CSINET_HALF if csinet else 0) if params.offset is None else params.offset

    @classmethod
    def files_beside(cls, path: Path) -> tuple[str, ...]:
        return read_model(path).external

    def codeword_form(self) -> CodewordForm:
        rows = self.layout.rows
        return CodewordForm(parts=rows, scales=rows if self.sends_scale else 0, length=rows * self.row_length)

    def compress(self, report: np.ndarray, state: State) -> np.ndarray:
        scales = self._scales(report)
        inputs = self.layout.split(report) * (self.gain / scales.reshape(-1, 1)) + self.offset
        codewords = self.encoder(inputs).reshape(len(report), -1)
        return np.concatenate([codewords, scales], axis=1) if self.sends_scale else codewords

    def expand(self, codeword: np.ndarray, state: State) -> np.ndarray:
        rows = codeword[:, : self.length].reshape(-1, self.row_length)
        scales = codeword[:, self.length :].reshape(-1, 1) if self.sends_scale else 1
        with np.errstate(over="ignore", invalid="ignore"):
            values = (self.decoder(rows) - self.offset) * (scales / self.gain)
        # Damaged bits may overflow the model. Any other NaN is the model's own, and fails the codec.
        values[(np.abs(rows).max(axis=1) > _LARGE_ENTRY) & ~np.isfinite(values).all(axis=1)] = 0
        return self.layout.join(values)

    def _scales(self, report: np.ndarray) -> np.ndarray:
        """What each row of the model is divided by: float32 [drop, row]."""
        if self.params.scaling == "none":
            return np.ones((len(report), self.layout.rows), np.float32)
        rows = report.reshape(len(report), self.layout.rows, -1)
        scales = np.linalg.norm(rows, axis=-1) if self.params.scaling == "norm" else np.abs(rows).max(axis=-1)
        return np.maximum(scales, np.float32(1e-12))

    def cost(self) -> dict[str, float]:
        return {"parameters": self.encoder.model.parameters + self.decoder.model.parameters}

    def working_bytes(self) -> float:
        """The weights as they are read and as the runtime packs them, and about a hundred maps of a batch."""
        return 8.0 * self.cost()["parameters"] + 50e6


def _codeword_length(encoder: ModelFile, decoder: ModelFile) -> int:
    """For one row. Exporters often leave it open at the encoder's end."""
    lengths = {encoder.output.row_size, decoder.input.row_size} - {None}
    ends = f"{encoder.path.name} gives {encoder.output}, and {decoder.path.name} takes {decoder.input}"
    if len(lengths) != 1:
        raise InputError(f"the codeword should be [batch, M] with one fixed M, but {ends}")
    return lengths.pop() or 0


def _codeword_shape(encoder: ModelFile, decoder: ModelFile) -> tuple[int, ...]:
    told = decoder.input if decoder.input.row_size else encoder.output
    return tuple(filter(None, (told.shape or ())[1:]))
