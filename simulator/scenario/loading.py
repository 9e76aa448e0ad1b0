"""Scenarios from files, bundled names and dicts."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from feedback_plugins.errors import InputError, suggest
from simulator.scenario.keys import with_value
from simulator.scenario.problems import validated
from simulator.scenario.schema import Scenario
from simulator.scenario.yaml_text import MAX_BYTES, Lines, read_yaml

ScenarioLike = str | Path | Mapping[str, Any] | Scenario


@dataclass
class Origin:
    """Where a scenario's keys were written."""

    name: str = "study"
    file: str = ""
    lines: Lines = field(default_factory=dict)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Add the file and line to the message of an error that opens with a dotted key."""
        try:
            yield
        except InputError as error:
            raise InputError("\n".join(map(self._locate, str(error).splitlines()))) from error.__cause__

    def _locate(self, message: str) -> str:
        key = message.partition(": ")[0]
        while key and key not in self.lines:
            key = key.rpartition(".")[0]
        place = ", ".join(filter(None, [self.file, f"line {self.lines[key]}" if self.lines.get(key) else ""]))
        return f"{place}{', ' if re.match(r'line [0-9]', message) else ': '}{message}" if place else message


def bundled() -> dict[str, Path]:
    """The scenarios that ship with the package, by name."""
    folder = Path(str(files("csilink_scenarios")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load(scenario: ScenarioLike, overrides: Sequence[str] = ()) -> Scenario:
    """A path, a bundled name or a dict as a `Scenario`. An override is `key.path=value`, with the value in YAML."""
    return load_with_origin(scenario, overrides)[0]


def load_with_origin(scenario: ScenarioLike, overrides: Sequence[str] = ()) -> tuple[Scenario, Origin]:
    origin, folder = Origin(), Path.cwd()
    if isinstance(scenario, Scenario):
        given, folder = scenario.model_dump(exclude_unset=True), scenario.folder
    elif isinstance(scenario, Mapping):
        given = dict(scenario)
    else:
        path = _find(scenario)
        origin = Origin(path.stem, str(scenario))
        folder = folder if path in bundled().values() else path.resolve().parent
        with origin.locating():
            given, origin.lines = _read(path)
    for override in overrides:
        key, value = read_assignment(override)
        try:
            given = with_value(given, key, value)
            if isinstance(given.get("sweep"), dict):  # a key that is set is no longer swept
                given["sweep"] = {
                    name: each for name, each in given["sweep"].items() if not f"{name}.".startswith(f"{key}.")
                }
        except InputError as error:
            raise InputError(f"{override}: {error}") from None
        origin.lines = {name: line for name, line in origin.lines.items() if not name.startswith(f"{key}.")} | {key: 0}
    with origin.locating():
        # A section left empty, as when its lines are commented out, takes its defaults.
        given = {key: value for key, value in given.items() if value is not None or key not in Scenario.model_fields}
        return validated(Scenario, given, folder), origin


def read_assignment(text: str) -> tuple[str, Any]:
    """`key=value` from the command line, with the value read as YAML."""
    key, equals, value = text.partition("=")
    try:
        if not (key.strip() and equals):
            raise InputError("should be key=value")
        return key.strip(), read_yaml(os.fsencode(value))[0]
    except InputError as error:
        raise InputError(f"{text}: {str(error).removeprefix('line 1: ')}") from None


def _find(scenario: str | Path) -> Path:
    path, names = Path(scenario).expanduser(), bundled()
    if str(scenario) in names and not path.is_file():
        return names[str(scenario)]
    if not path.exists():
        raise InputError(f"'{scenario}' is neither a file nor a bundled scenario. {suggest(scenario, names)}")
    return path


def _read(path: Path) -> tuple[dict[str, Any], Lines]:
    try:
        with path.open("rb") as file:
            given, lines = read_yaml(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if not isinstance(given, dict):
        raise InputError("a scenario is a mapping with at least the keys `channel` and `codecs`")
    return given, lines
