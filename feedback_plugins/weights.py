"""Weights files: NumPy `.npz` archives of plain arrays with a JSON header. Reading one never runs code."""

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


def write_weights(path: Path, weights: Weights, header: dict[str, Any]) -> None:
    """Write whole or not at all."""
    arrays: dict[str, Any] = weights | {_HEADER: np.array(json.dumps(header | {"format_version": FORMAT_VERSION}))}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_weights(path: Path) -> tuple[Weights, dict[str, Any]]:
    """The arrays and the header."""
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True, allow_pickle=False) as archive:
            weights = dict(archive)
        header = json.loads(str(weights.pop(_HEADER)))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a whole csilink archive: {error}") from None
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {header['format_version']}, which needs a newer csilink")
    return weights, header
