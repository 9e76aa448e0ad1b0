"""What an ONNX file says of itself. Reading that runs nothing, and needs no ONNX Runtime."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from feedback_plugins.errors import InputError

_FLOATS: dict[str, type[np.floating]] = {"FLOAT16": np.float16, "FLOAT": np.float32, "DOUBLE": np.float64}
_NO_WEIGHTS = ("INT64", "INT32", "BOOL", "STRING")  # shapes, indices and masks


@dataclass(frozen=True)
class Tensor:
    """A model's input or output. shape: None for a size that the file leaves open, or for all if it gives no shape."""

    name: str
    dtype: type[np.floating]
    shape: tuple[int | None, ...] | None

    @property
    def row_size(self) -> int | None:
        """The values for each item of the batch, if the file tells."""
        if self.shape is None or len(self.shape) < 2 or None in self.shape[1:]:
            return None
        return math.prod(filter(None, self.shape[1:]))

    def __str__(self) -> str:
        sizes = [size or ("?" if axis else "batch") for axis, size in enumerate(self.shape or ())]
        return f"[{', '.join(map(str, sizes))}]"


@dataclass(frozen=True)
class ModelFile:
    """parameters: the numbers in its weight arrays. external: the files that hold those, from its own folder."""

    path: Path
    input: Tensor
    output: Tensor
    parameters: int
    external: tuple[str, ...]


def read_model(path: Path) -> ModelFile:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError('ONNX models need the extra onnx: in the csilink folder, run pip install ".[onnx]"')
    try:
        status = path.stat()
        model = _read(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    for name in model.external:
        if not (path.parent / name).is_file():
            raise InputError(f"{path.name} keeps its weights in {name}, which should lie beside it but does not")
    return model


@lru_cache(maxsize=64)
def _read(path: Path, *stamp: int) -> ModelFile:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise InputError(f"{path.name} is not an ONNX model, or is damaged")
    stored = {tensor.name for tensor in model.graph.initializer}  # which old exporters list among the inputs
    inputs, outputs = [each for each in model.graph.input if each.name not in stored], model.graph.output
    if len(inputs) != 1 or len(outputs) != 1:
        found = " and ".join(f"[{', '.join(each.name for each in side)}]" for side in (inputs, outputs))
        raise InputError(f"{path.name} should have one input and one output, but has {found}")
    arrays = list(_arrays(model))
    weights = [
        each for each in arrays if each.dims and onnx.TensorProto.DataType.Name(each.data_type) not in _NO_WEIGHTS
    ]
    external = {entry.value for each in arrays for entry in each.external_data if entry.key == "location"}
    for name in external:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise InputError(f"{path.name} keeps its weights in {name}, outside its own folder")
    parameters = sum(math.prod(each.dims) for each in weights)
    return ModelFile(path, _tensor(inputs[0], path), _tensor(outputs[0], path), parameters, tuple(sorted(external)))


def _arrays(message: Any) -> Iterator[Any]:
    """Every array within a part of the file: initialisers and constants, in subgraphs and functions too."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                yield from _arrays(part)


def _tensor(declared: Any, path: Path) -> Tensor:
    import onnx

    tensor = declared.type.tensor_type
    kind = onnx.TensorProto.DataType.Name(tensor.elem_type)
    if kind not in _FLOATS:
        raise InputError(f"'{declared.name}' of {path.name} should be float16, float32 or float64, not {kind.lower()}")
    shape = tuple(size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim)
    return Tensor(declared.name, _FLOATS[kind], shape if tensor.HasField("shape") else None)
