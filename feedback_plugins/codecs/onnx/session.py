"""Running one ONNX model on any number of rows."""

import math
import os
from functools import cached_property
from typing import Any

import numpy as np

from feedback_plugins.codecs.onnx.model_file import ModelFile
from feedback_plugins.errors import ContractError

_BATCH_VALUES = 2**17  # of the larger side, which bounds the memory of the layers between


class Session:
    """The model loads at its first use, so the UE never holds the decoder."""

    def __init__(self, model: ModelFile, takes: tuple[int, ...], gives: int) -> None:
        """takes: the shape of one row, as the model wants it. gives: the values that it returns for each."""
        self.model, self.takes, self.gives = model, takes, gives
        self.fixed_batch = model.input.shape[0] if model.input.shape else None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Float [row, value] to float32 [row, value]."""
        batch = self.fixed_batch or max(1, _BATCH_VALUES // max(math.prod(self.takes), self.gives))
        outputs = np.empty((len(rows), self.gives), np.float32)
        for at in range(0, len(rows), batch):
            part = rows[at : at + batch]
            filled = np.resize(part, (batch, part.shape[1])) if self.fixed_batch else part
            outputs[at : at + batch] = self._run(filled)[: len(part)]
        return outputs

    def _run(self, rows: np.ndarray) -> np.ndarray:
        name, limit = self.model.path.name, np.finfo(self.model.input.dtype).max
        given = rows.clip(-limit, limit).astype(self.model.input.dtype).reshape(len(rows), *self.takes)
        try:
            (output,) = self._runtime.run(None, {self.model.input.name: given})
        except Exception as error:  # ONNX Runtime's have no base class of their own
            raise ContractError(f"ONNX Runtime cannot run {name} on the shape {list(given.shape)}: {error}") from None
        if output.shape[:1] != given.shape[:1] or output.size != len(rows) * self.gives:
            raise ContractError(
                f"{name} should give {self.gives} values for each of {len(rows)} rows, not {list(output.shape)}"
            )
        return output.reshape(len(rows), -1)

    @cached_property
    def _runtime(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its official builds otherwise report to their maker
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a study is parallel by task, and its numbers do not follow the cores
        options.log_severity_level = 4  # errors are raised too
        return onnxruntime.InferenceSession(self.model.path, options, providers=["CPUExecutionProvider"])
