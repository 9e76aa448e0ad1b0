"""The cache of trained weights."""

from pathlib import Path
from typing import Any

from feedback_plugins.errors import InputError
from feedback_plugins.storage.cache import cache_folder
from feedback_plugins.weights import read_weights


def weights_path(key: str) -> Path:
    return cache_folder() / "weights" / f"{key}.npz"


def sound_header(path: Path) -> dict[str, Any] | None:
    """The header, if every array in the file is whole. A damaged file counts as absent, and is made again."""
    try:
        return read_weights(path)[1]
    except InputError:
        return None


def trained_spans(header: dict[str, Any]) -> list[Any]:
    """Where in data files the weights' training drops lie, with those of the weights that they were tuned from."""
    spans = *header.get("trained_before_on", []), header.get("trained_on"), *header.get("also_trained_on", [])
    return [span for span in spans if span]


def is_cached(key: str) -> bool:
    return sound_header(weights_path(key)) is not None
