"""Names for finished work: hashes of all that shapes it."""

import hashlib
import json
import sys
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from feedback_plugins.errors import InputError
from feedback_plugins.version import VERSION

_ROOT = Path(__file__).parents[3]
_NUMERIC_LIBRARIES = ("numpy", "scipy", "numba", "keras", "tensorflow", "sionna-no-rt")
_OTHER_LIBRARIES = ("sionna-rt", "jax", "torch", "pandas", "matplotlib", "h5py", "pydantic", "distributed")


def digest(*parts: Any) -> str:
    """A hash of plain data, dataclasses and parameters. A path stands for its file's contents."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[:24]


def _plain(value: Any) -> Any:
    """Defaults are left out, so that a release which adds a key renames nothing."""
    if isinstance(value, Path):
        return file_digest(value)
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_defaults=True) | {name: each for name, each in value if isinstance(each, Path)}
    if is_dataclass(value):
        values = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: each for field, each in values if each != field.default}
    return str(value)


def file_digest(path: Path) -> str:
    try:
        status = path.stat()
        return _contents_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@lru_cache(maxsize=1024)
def _contents_digest(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_digest() -> str:
    """Of csilink's code and tables as they now lie on disk."""
    packages = (_ROOT / package for package in ("simulator", "feedback_plugins"))
    paths = sorted(path for package in packages for kind in ("*.py", "*.csv") for path in package.rglob(kind))
    text = "".join(path.read_text("utf-8") for path in paths if path.is_file())
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@cache
def versions(numeric_only: bool = False) -> dict[str, str]:
    """Of csilink and the installed libraries, or of just those that shape the numbers."""
    found = {"csilink": VERSION} if numeric_only else {"csilink": VERSION, "python": sys.version.split()[0]}
    for name in _NUMERIC_LIBRARIES + (() if numeric_only else _OTHER_LIBRARIES):
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


#: As this process first found the source. It names no stored work, and only says when that should be checked.
SOURCE = source_digest()
INSTALLATION = digest(SOURCE, versions(numeric_only=True))
