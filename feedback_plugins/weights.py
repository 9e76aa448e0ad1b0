"""Files of weights, and of finished drops: NumPy `.npz` archives of plain arrays with a JSON header.

Reading one never runs code.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from feedback_plugins.contract import Weights
from feedback_plugins.errors import InputError
from feedback_plugins.files import atomic_path

FORMAT_VERSION = 1
_HEADER = "csilink_header"


class DamagedFile(InputError):
    """A file that is cut short, or is not ours."""


def write_weights(path: Path, weights: Weights, header: dict[str, Any]) -> None:
    """Write whole or not at all."""
    arrays: dict[str, Any] = weights | {_HEADER: np.array(json.dumps(header | {"format_version": FORMAT_VERSION}))}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_weights(path: Path, header_only: bool = False) -> tuple[Weights, dict[str, Any]]:
    """The arrays and the header."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            weights = {name: archive[name] for name in archive if name == _HEADER or not header_only}
        header = json.loads(str(weights.pop(_HEADER)))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DamagedFile(f"{path} is not a whole csilink archive: {error}") from None
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {header['format_version']}, which needs a newer csilink")
    return weights, header
