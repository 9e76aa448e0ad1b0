"""The numeric arrays in a `.npy`, `.npz`, HDF5 or MATLAB file. Reading one never runs code or opens another file."""

import math
import struct
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from feedback_plugins.errors import InputError

HEADER = "csilink"  # the variable or attribute in which a data set describes itself

_COMPLEX_FIELDS = [("real", "imag"), ("re", "im"), ("r", "i")]
_MATLAB_NUMBERS = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}
_load_lock = threading.Lock()

Index = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Variable:
    """`shape` is as the file's author sees it: in MATLAB's order for a MATLAB file."""

    path: Path
    name: str
    shape: tuple[int, ...]
    fetch: Callable[[Index], np.ndarray]

    def read(self, axis: int | None = None, part: slice = slice(None)) -> np.ndarray:
        """A `part` along one `axis`, as a real or complex array of its own."""
        with _reading(self.path):
            values = self.fetch(tuple(part if at == axis else slice(None) for at in range(len(self.shape))))
            if names := _complex_fields(values.dtype):
                return values[names[0]] + 1j * values[names[1]]
            return np.array(values)

    def __str__(self) -> str:
        return f"'{self.name}' in {self.path.name}" if self.name else self.path.name


@dataclass(frozen=True, eq=False)
class Container:
    """`others` says what each entry that is no numeric array is instead."""

    path: Path
    matlab: bool = False
    header: str | None = None
    variables: dict[str, Variable] = field(default_factory=dict)
    others: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, shape: tuple[int, ...], fetch: Callable[[Index], np.ndarray]) -> None:
        self.variables[name] = Variable(self.path, name, shape, fetch)


def open_container(path: Path) -> Container:
    """The same object for as long as the file is unchanged. The format is told from the contents."""
    with _reading(path):
        status = path.stat()
        return _open(path, status.st_ino, status.st_mtime_ns, status.st_size)


def describe(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape)) or "1"


@lru_cache(maxsize=16)
def _open(path: Path, *_stamp: int) -> Container:
    with path.open("rb") as file:
        start = file.read(128)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        container = Container(path)
        with path.open("rb") as file:
            _add_npy(container, "", file, path.stat().st_size, 0)
        return container
    if start.startswith(b"PK"):
        return _open_npz(path)
    if start.startswith(b"MATLAB") and not start.startswith(b"MATLAB 7.3"):
        return _open_matlab_5(path)

    import h5py

    if start.startswith(b"MATLAB") or h5py.is_hdf5(path):
        return _open_hdf5(path, matlab=start.startswith(b"MATLAB"))
    cause = "is empty" if not start else "is not a .npy, .npz, HDF5 or MATLAB (v5 to v7.3) file"
    raise InputError(f"{path} {cause}")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Save it as .npy, HDF5 or MATLAB v7.3") from None
    except Exception as error:  # on damaged bytes, the readers raise errors of every kind
        raise InputError(f"{path} is cut off or damaged: {error}") from None


def _complex_fields(dtype: np.dtype) -> tuple[str, ...] | None:
    names = {name.lower(): name for name in dtype.names or ()}
    return next((tuple(names[part] for part in pair) for pair in _COMPLEX_FIELDS if set(pair) == set(names)), None)


def _is_numeric(dtype: np.dtype) -> bool:
    return (
        all(dtype[name].kind in "iuf" for name in names) if (names := _complex_fields(dtype)) else dtype.kind in "iufc"
    )


def _add_npy(container: Container, name: str, file: IO[bytes], size: int, start: int | None) -> None:
    """`file` is at the first of an array's `size` bytes, which lie at `start` on the disk unless compressed."""
    formats, path = np.lib.format, container.path
    read_header = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if not _is_numeric(dtype):
        container.others[name] = "pickled Python objects, which are never loaded" if dtype.hasobject else str(dtype)
        return
    needed = file.tell() + math.prod(shape) * dtype.itemsize
    if size < needed:
        raise InputError(f"{path} is cut off: an array of {describe(shape)} needs {needed} bytes, but there are {size}")
    if start is None:
        container.add(name, shape, partial(_from_whole, _load_npz, container, name))
        return
    # A new map for each read, so that the pages of earlier reads do not pile up in the process.
    offset = start + file.tell()
    container.add(name, shape, lambda index: np.memmap(path, dtype, "r", offset, shape, "F" if fortran else "C")[index])


def _open_npz(path: Path) -> Container:
    with zipfile.ZipFile(path) as archive, path.open("rb") as raw:
        members = {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}
        container = Container(path, header=str(_load_npz(path, HEADER)) if members.pop(HEADER, None) else None)
        for name, info in members.items():
            raw.seek(info.header_offset + 26)  # the lengths of the name and the extra field end the local header
            start = sum(struct.unpack("<HH", raw.read(4))) + raw.tell()
            with archive.open(info) as file:
                stored = info.compress_type == zipfile.ZIP_STORED
                _add_npy(container, name, file, info.file_size, start if stored else None)
    return container


def _open_hdf5(path: Path, matlab: bool) -> Container:
    import h5py

    def fetch(key: str, index: Index) -> np.ndarray:
        with h5py.File(path, "r") as file:
            return file[key][index[::-1]].T if matlab else file[key][index]

    def visit(key: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or key.startswith("#"):
            return
        name, kind = (
            key.replace("/", ".") if matlab else key,
            np.bytes_(item.attrs.get("MATLAB_class", "double")).decode(),
        )
        if item.is_virtual or item.external:
            container.others[name] = "kept in other files, which are never opened"
        elif item.shape is None or item.attrs.get("MATLAB_empty"):
            container.others[name] = "empty"
        elif kind not in _MATLAB_NUMBERS or not _is_numeric(item.dtype):
            container.others[name] = kind if matlab else str(item.dtype)
        else:
            container.add(name, item.shape[::-1] if matlab else item.shape, partial(fetch, key))

    with h5py.File(path, "r") as file:
        container = Container(path, matlab, file.attrs.get(HEADER))
        file.visititems(visit)  # by hard links only
    return container


def _open_matlab_5(path: Path) -> Container:
    import scipy.io

    def add_fields(name: str, value: np.ndarray) -> None:
        if value.dtype.names and value.size == 1:
            for key in value.dtype.names:
                add_fields(f"{name}.{key}", np.asarray(value[key].item()))
        elif _is_numeric(value.dtype):
            container.add(name, value.shape, partial(_from_whole, _load_matlab_5, container, name))
        else:
            container.others[name] = "no numeric array"

    with path.open("rb") as file:
        listed = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(file)}
    container = Container(path, True, str(_load_matlab_5(path, HEADER).item()) if listed.pop(HEADER, None) else None)
    for name, (shape, kind) in listed.items():
        if kind in _MATLAB_NUMBERS:
            container.add(name, shape, partial(_from_whole, _load_matlab_5, container, name))
        elif kind == "struct":
            add_fields(name, _load_matlab_5(path, name))
        else:
            container.others[name] = kind
    return container


def _load_npz(path: Path, name: str) -> np.ndarray:
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]


def _load_matlab_5(path: Path, name: str) -> np.ndarray:
    import scipy.io

    top, *fields = name.split(".")
    with path.open("rb") as file:
        value = scipy.io.loadmat(file, variable_names=[top], spmatrix=False)[top]
    for key in fields:
        value = value[key].item()
    return value


def _from_whole(load: Callable[[Path, str], np.ndarray], container: Container, name: str, index: Index) -> np.ndarray:
    """For the formats that cannot be read in slices."""
    with _load_lock:
        return _whole(load, container, name)[index]


@lru_cache(maxsize=8)
def _whole(load: Callable[[Path, str], np.ndarray], container: Container, name: str) -> np.ndarray:
    return load(container.path, name)
