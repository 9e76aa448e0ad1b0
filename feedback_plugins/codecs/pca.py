"""The best linear code, as the baseline for everything that learns."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from feedback_plugins.codeword import CodewordCodec, transform_drops
from feedback_plugins.codeword_size import Size
from feedback_plugins.contract import DropsNeeded, State, TrainingData, Weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.linalg.klt import fit_klt, klt_bytes
from feedback_plugins.registry import register

_TYPICAL_WIDTH = 4  # in bits, of an entry that the allocation sends
_POOLED_COMPONENTS = 2048  # bounds the basis when many reports of a large array are pooled


@register("pca")
class Pca(CodewordCodec):
    """Principal components of the training drops.

    With `causal: false` the transform also runs across a drop's reports, and the strongest coefficients of the whole
    sequence are dealt out to the reports in turn. Longer drops go 256 reports at a time.
    """

    title = "PCA"
    shareable = True

    class Params(CodewordCodec.Params):
        bits: Size = Field(None, description="The most in a report. Given alone, they choose components and widths")
        causal: bool = Field(True, description="False codes all the reports of a drop together")

    def __init__(self, setup: Setup, params: Any) -> None:
        has_length = params.length is not None or "ratio" in params.model_fields_set
        if params.bits is not None and params.allocate and params.quantizer_bits is None and not has_length:
            # No more components than bits can be sent. Those left without a bit cost nothing.
            params = params.model_copy(update={"quantizer_bits": 1})
        super().__init__(setup, params)
        self.causal = params.causal
        one_bit_each = params.bits is not None and params.quantizer_bits == 1 and params.allocate
        #: Whether the allocation decides which components are sent, so that there is no M to speak of.
        self.chooses_components = one_bit_each and self.length == min(params.bits, setup.real_size())
        if self.chooses_components:
            self.ratio = None

    def drops_needed(self) -> DropsNeeded:
        sent = self.params.bits // _TYPICAL_WIDTH if self.chooses_components else self.length
        return transform_drops(sent * (1 if self.causal else self.setup.reports), self.setup.real_size())

    def fit_transform(self, data: TrainingData) -> Weights:
        pooled = 1 if self.causal else data.train.shape[1]
        count = self._components(pooled)
        klt = fit_klt(data, self.setup.real_size() // 2, count)
        return {
            "basis": klt["basis"][:count],
            "variances": klt["variances"][:count],
            "temporal": klt["temporal"][:pooled, :pooled],
        }

    def load_transform(self, weights: Weights) -> None:
        self.basis, self.variances, self.temporal = weights["basis"], weights["variances"], weights["temporal"]
        self.analysis = np.ascontiguousarray(self.basis.conj().T)

    def error_gains(self, codewords: np.ndarray) -> np.ndarray:
        return np.ones(self.entries)  # the basis is orthonormal

    @property
    def quantized_bits(self) -> int:
        return self.params.bits if self.chooses_components else super().quantized_bits

    def compress(self, report: np.ndarray, state: State) -> np.ndarray:
        return self.compress_sequence(report[:, None])[:, 0]

    def expand(self, codeword: np.ndarray, state: State) -> np.ndarray:
        return self.expand_sequence(codeword[:, None], np.ones((len(codeword), 1), bool))[:, 0]

    def compress_sequence(self, reports: np.ndarray) -> np.ndarray:
        drops, count = reports.shape[:2]
        spatial = (reports.reshape(drops * count, -1) @ self.analysis).reshape(drops, count, -1)
        if self.causal:
            return spatial.view(np.float32)[..., : self.length]
        codewords = np.empty((drops, count, self.length), np.float32)
        for group in self._groups(count):
            modes, order = self._across_reports(group.stop - group.start)
            values = (modes.conj().T @ spatial[:, group]).view(np.float32).reshape(drops, -1)
            codewords[:, group] = values[:, order] / np.sqrt(len(modes))
        return codewords

    def expand_sequence(self, codewords: np.ndarray, received: np.ndarray) -> np.ndarray:
        drops, count = codewords.shape[:2]
        spatial = np.zeros((drops, count, len(self.basis)), np.complex64)
        if self.causal:
            spatial.view(np.float32)[..., : self.length] = codewords
        else:
            for group in self._groups(count):
                modes, order = self._across_reports(group.stop - group.start)
                values = np.zeros((drops, len(modes) * 2 * len(self.basis)), np.float32)
                values[:, order] = codewords[:, group] * received[:, group, None] * np.sqrt(len(modes))
                spatial[:, group] = modes @ values.view(np.complex64).reshape(drops, len(modes), -1)
        return (spatial.reshape(drops * count, -1) @ self.basis).reshape(drops, count, *self.setup.shape(self.view))

    def cost(self) -> dict[str, float]:
        flops = 8.0 * (self.basis.size + (0 if self.causal else len(self.temporal) * len(self.basis)))
        return {"parameters": 2.0 * self.basis.size, "encoder_flops": flops, "decoder_flops": flops}

    def working_bytes(self) -> float:
        return klt_bytes(self.setup.real_size() // 2, self._components(1 if self.causal else self.setup.reports))

    def _components(self, pooled: int) -> int:
        count = math.ceil(self.length / 2)
        return max(count, min(pooled * count, _POOLED_COMPONENTS))

    def _groups(self, count: int) -> list[slice]:
        """Reports are pooled as many at a time as in training."""
        return [slice(at, min(at + len(self.temporal), count)) for at in range(0, count, len(self.temporal))]

    def _across_reports(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The temporal basis [report, mode], and for each [report, entry] its place in [mode, component, part]."""
        powers, modes = np.linalg.eigh(self.temporal[:count, :count])
        variances = np.outer(np.maximum(powers, 0), np.repeat(self.variances, 2))
        strongest = np.argsort(-variances, axis=None, kind="stable")[: count * self.length]
        return modes.astype(np.complex64), strongest.reshape(self.length, count).T
