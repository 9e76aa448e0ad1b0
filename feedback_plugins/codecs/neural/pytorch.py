"""Reading the arrays of a PyTorch checkpoint, without PyTorch.

A checkpoint is a pickle, which names the functions that rebuild it. None is ever imported. Those that a dictionary of
tensors needs have stand-ins here that only hold data, and what any other would have made is left out.
"""

import io
import pickle
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from feedback_plugins.errors import InputError

_BFLOAT16 = "<u2"  # the upper half of a float32
_TYPES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "BFloat16": _BFLOAT16, "ComplexFloat": "<c8", "Bool": "?"}
_TYPES |= {"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1"}
_STORAGES = {f"{name}Storage": code for name, code in _TYPES.items()}
_DEEPEST = 3  # of dictionaries within dictionaries
_MAGIC = 0x1950A86A20F9469CFC6C


class _LeftOut:
    """Stands for anything else in a checkpoint, such as the training script's arguments. It does and keeps nothing."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = add = __init__


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, left_out: list[str]) -> None:
        super().__init__(file)
        self.left_out = left_out
        #: By key, the type of each storage that the pickle has named.
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return type("OrderedDict", (dict,), {})
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda key, offset, shape, strides, *rest: _Tensor(key, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *rest: tensor
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        self.left_out.append(f"{module}.{name}")
        return type("LeftOut", (_LeftOut,), {})

    def persistent_load(self, storage: Any) -> str:
        _, dtype, key, *_ = storage
        self.dtypes[key] = np.dtype({code: code for code in _STORAGES.values()}[dtype])
        return key


@dataclass(frozen=True)
class _Tensor:
    """A view of the storage `key`, counted in values."""

    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self, dtype: np.dtype, storage: bytes) -> np.ndarray:
        """NumPy checks that the view stays within the storage."""
        strides = [int(stride) * dtype.itemsize for stride in self.strides]
        array = np.ndarray(self.shape, dtype, storage, int(self.offset) * dtype.itemsize, strides)
        return np.asarray(array.astype("<u4") << 16).view("<f4") if dtype == _BFLOAT16 else array


def read_state_dict(path: Path) -> dict[str, np.ndarray]:
    """The tensors of a state dictionary, saved alone or under `state_dict`."""
    entries = read_checkpoint(path)
    return entries.get("state_dict", entries.get("", {}))


def read_checkpoint(path: Path) -> dict[str, dict[str, np.ndarray]]:
    """Each dictionary of tensors in a file of either of PyTorch's formats, under the dotted keys that lead to it."""
    left_out: list[str] = []
    cause = "it holds no dictionary of tensors"
    try:
        with path.open("rb") as file:
            read = _read_archive if file.peek(2)[:2] == b"PK" else _read_stream
            saved, dtypes, storages = read(file, left_out)
        entries = {
            entry: {name: each.array(dtypes[each.key], storages[each.key]) for name, each in tensors.items()}
            for entry, tensors in _dictionaries(saved, ())
        }
        if entries:
            return entries
    except Exception:  # damage reaches the unpickler, zipfile and NumPy, each with its own errors
        cause = "it is not a whole PyTorch checkpoint" if path.exists() else "there is no such file"
    if left_out:
        cause += f". It calls for {left_out[0]}, and only plain tensors are read: save the model's state_dict()"
    raise InputError(f"cannot read the weights {path}: {cause}")


def _dictionaries(saved: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, dict[str, _Tensor]]]:
    if not isinstance(saved, dict) or len(keys) > _DEEPEST:
        return
    named = {name: each for name, each in saved.items() if isinstance(name, str)}  # an optimiser's state is numbered
    if tensors := {name: each for name, each in named.items() if isinstance(each, _Tensor)}:
        yield ".".join(keys), tensors
    for name, each in named.items():
        yield from _dictionaries(each, (*keys, name))


def _read_archive(file: BinaryIO, left_out: list[str]) -> tuple[Any, dict[str, np.dtype], dict[str, bytes]]:
    """Since PyTorch 1.6: a zip file of the pickle and its storages."""
    with zipfile.ZipFile(file) as archive:
        (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        unpickler, folder = _Unpickler(io.BytesIO(archive.read(index)), left_out), index.removesuffix(".pkl")
        saved = unpickler.load()
        return saved, unpickler.dtypes, {key: archive.read(f"{folder}/{key}") for key in unpickler.dtypes}


def _read_stream(file: BinaryIO, left_out: list[str]) -> tuple[Any, dict[str, np.dtype], dict[str, bytes]]:
    """Before: five pickles, the last of which lists the storages that follow, each after its count of values."""
    magic, _version, _system = (_Unpickler(file, left_out).load() for _ in range(3))
    if magic != _MAGIC:
        raise ValueError
    unpickler, storages = _Unpickler(file, left_out), {}
    saved = unpickler.load()
    for key in _Unpickler(file, left_out).load():
        storages[key] = file.read(int.from_bytes(file.read(8), "little") * unpickler.dtypes[key].itemsize)
    return saved, unpickler.dtypes, storages
