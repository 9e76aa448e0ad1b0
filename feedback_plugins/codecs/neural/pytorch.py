"""Reading the arrays of a PyTorch checkpoint, without PyTorch.

A checkpoint is a pickle, which names the functions that rebuild it. None is ever imported: the three kinds that a
dictionary of tensors needs have stand-ins here that only hold data, and a file that names any other is refused.
"""

import io
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from feedback_plugins.errors import InputError

_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}
_MAGIC = 0x1950A86A20F9469CFC6C


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        #: By key, the type of each storage that the pickle has named.
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return type("OrderedDict", (dict,), {})
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda key, offset, shape, strides, *rest: _Tensor(key, offset, shape, strides)
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        raise InputError(f"it calls for {module}.{name}, and only plain tensors are read. Save the state_dict alone")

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
        return np.ndarray(self.shape, dtype, storage, int(self.offset) * dtype.itemsize, strides)


def read_state_dict(path: Path) -> dict[str, np.ndarray]:
    """The tensors of a state dictionary, saved alone or under `state_dict`, in either of PyTorch's formats."""
    try:
        with path.open("rb") as file:
            read = _read_archive if file.peek(2)[:2] == b"PK" else _read_stream
            saved, dtypes, storages = read(file)
        tensors = {name: each for name, each in saved.get("state_dict", saved).items() if isinstance(each, _Tensor)}
        return {name: each.array(dtypes[each.key], storages[each.key]) for name, each in tensors.items()}
    except InputError as error:
        cause = str(error)
    except Exception:  # damage reaches the unpickler, zipfile and NumPy, each with its own errors
        cause = "it is not a whole PyTorch checkpoint" if path.exists() else "there is no such file"
    raise InputError(f"cannot read the weights {path}: {cause}")


def _read_archive(file: BinaryIO) -> tuple[Any, dict[str, np.dtype], dict[str, bytes]]:
    """Since PyTorch 1.6: a zip file of the pickle and its storages."""
    with zipfile.ZipFile(file) as archive:
        (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        unpickler, folder = _Unpickler(io.BytesIO(archive.read(index))), index.removesuffix(".pkl")
        saved = unpickler.load()
        return saved, unpickler.dtypes, {key: archive.read(f"{folder}/{key}") for key in unpickler.dtypes}


def _read_stream(file: BinaryIO) -> tuple[Any, dict[str, np.dtype], dict[str, bytes]]:
    """Before: five pickles, the last of which lists the storages that follow, each after its count of values."""
    magic, _version, _system = (_Unpickler(file).load() for _ in range(3))
    if magic != _MAGIC:
        raise ValueError
    unpickler, storages = _Unpickler(file), {}
    saved = unpickler.load()
    for key in _Unpickler(file).load():
        storages[key] = file.read(int.from_bytes(file.read(8), "little") * unpickler.dtypes[key].itemsize)
    return saved, unpickler.dtypes, storages
