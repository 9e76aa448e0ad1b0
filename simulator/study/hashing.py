"""Names for finished work: hashes of all that shapes it."""

import hashlib
import json
import sys
import uuid
from dataclasses import asdict, is_dataclass
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from feedback_plugins.contract import Codec
from feedback_plugins.errors import InputError
from feedback_plugins.registry import codec_class, plugin_of
from feedback_plugins.version import VERSION

_ROOT = Path(__file__).parents[2]
_NUMERIC_LIBRARIES = ("numpy", "scipy", "numba", "keras", "tensorflow", "sionna-no-rt")
_OTHER_LIBRARIES = ("sionna-rt", "jax", "pandas", "matplotlib", "h5py", "pydantic", "distributed")


def digest(*parts: Any) -> str:
    """A hash of plain data, dataclasses and parameters. A path stands for its file's contents."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[:24]


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return file_digest(value)
    if isinstance(value, BaseModel):
        return value.model_dump()
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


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


@cache
def stage_digest(*stages: str) -> str:
    """Of the source and tables of these parts of `simulator`, as this process first found them."""
    folders = (_ROOT / "simulator" / stage for stage in stages)
    return digest(sorted(path for folder in folders for kind in ("*.py", "*.csv") for path in folder.rglob(kind)))


def code_digest(codec_id: str) -> str:
    """Of a codec's source: its `--plugin` file, and the packages or lone modules that its classes come from."""
    plugin = plugin_of(codec_id)
    sources: set[Path] = set()
    for cls in codec_class(codec_id).__mro__:
        module, top = (sys.modules.get(name) for name in (cls.__module__, cls.__module__.partition(".")[0]))
        if not issubclass(cls, Codec) or (plugin and cls.__module__ == codec_class(codec_id).__module__):
            continue
        if cls.__module__ == "__main__" or not getattr(module, "__file__", None):
            # A script's or notebook's class may depend on anything in it, so nothing is ever reused.
            return uuid.uuid4().hex
        path = Path(getattr(module, "__file__", ""))
        if cls.__module__.startswith("feedback_plugins."):
            sources |= {*path.parent.glob("*.py"), *(_ROOT / "feedback_plugins/codecs").glob("*.py")}
        else:
            sources |= {path, *(file for root in getattr(top, "__path__", []) for file in Path(root).rglob("*.py"))}
    return digest(plugin and hashlib.sha256(plugin.source).hexdigest(), sorted(sources))


@cache
def versions(numeric_only: bool = False) -> dict[str, str]:
    """Of csilink and the installed libraries, or of just those that shape the numbers."""
    found = {"csilink": VERSION} if numeric_only else {"csilink": VERSION, "python": sys.version.split()[0]}
    for name in _NUMERIC_LIBRARIES + (() if numeric_only else _OTHER_LIBRARIES):
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found
