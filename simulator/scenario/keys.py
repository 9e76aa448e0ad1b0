"""Dotted keys into plain data, and values as short text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from feedback_plugins.errors import InputError


def with_value(data: Any, key: str, value: Any) -> Any:
    """A copy of `data` with `value` at the dotted `key`. A number in the key is a place in a list, from 0."""
    step, _, rest = key.partition(".")
    if isinstance(data, list):
        if not step.isdecimal() or int(step) >= len(data):
            raise InputError(f"'{step}' is not a place in a list of {len(data)}, counted from 0")
        at = int(step)
        item = {"id": data[at]} if rest and isinstance(data[at], str) else data[at]  # a codec given by id alone
        return [*data[:at], with_value(item, rest, value) if rest else value, *data[at + 1 :]]
    if not isinstance(data, dict | None):
        raise InputError(f"'{step}' cannot be set within the plain value {data!r}")
    data = data or {}
    if step == "sweep" and rest:  # its own keys have dots
        return data | {step: (data.get(step) or {}) | {rest: value}}
    return data | {step: with_value(data.get(step), rest, value) if rest else value}


def flattened(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys of nested mappings, with their values."""
    for name, value in data.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def as_text(key: str, value: Any) -> str:
    """A value as a label shows it."""
    if isinstance(value, dict):
        return " ".join(f"{name}={as_text(name, item)}" for name, item in flattened(value) if name) or "default"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(as_text(key, item) for item in value) + "]"
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, float):
        if key.endswith("ratio") and 0 < value < 1 and abs(1 - value * round(1 / value)) < 1e-8:
            return f"1/{round(1 / value)}"
        return f"{value:.9g}"
    return value.name if isinstance(value, Path) else str(value)
