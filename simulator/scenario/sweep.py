"""A scenario's `sweep` as single points."""

import contextlib
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from feedback_plugins.errors import InputError
from feedback_plugins.params import Params, read_fraction
from simulator.scenario.keys import as_text, flattened, with_value
from simulator.scenario.paths import paths_in, rebased, shortened
from simulator.scenario.problems import validated
from simulator.scenario.schema import Scenario

MAX_POINTS = 10_000
_NOT_SWEPT = {"sweep", "baseline", "plots", "description", "metrics"}


@dataclass(frozen=True)
class Point:
    """A scenario with no sweep, and the value of each swept key in it, as its column holds it."""

    scenario: Scenario
    columns: dict[str, Any]

    @property
    def name(self) -> str:
        return ", ".join(f"{key}={as_text(key, value)}" for key, value in self.columns.items())


def expand_sweep(scenario: Scenario) -> list[Point]:
    sweep = scenario.sweep
    if not sweep:
        return [Point(scenario, {})]
    for key, values in sweep.items():
        if key.partition(".")[0] in _NOT_SWEPT:
            raise InputError(f"sweep.{key}: cannot be swept")
        if key == "drops":
            raise InputError("sweep.drops: sweep drops.train or drops.test, since the results have a column `drops`")
        if not values or len({str(value) for value in values}) < len(values):
            raise InputError(f"sweep.{key}: should list one or more values, each once")
    count = math.prod(map(len, sweep.values()))
    if count > MAX_POINTS:
        raise InputError(f"sweep: {count:,} points are over the limit of {MAX_POINTS:,}")
    base = scenario.model_dump(exclude_unset=True, exclude={"sweep"})
    shown = itertools.product(*map(shortened, sweep.values()))
    return [
        _point(base, dict(zip(sweep, values, strict=True)), cells, scenario)
        for values, cells in zip(itertools.product(*sweep.values()), shown, strict=True)
    ]


def _point(base: dict[str, Any], values: dict[str, Any], cells: tuple[Any, ...], scenario: Scenario) -> Point:
    try:
        for key in sorted(values, key=len):  # a section before the keys in it
            if key == "train_channel":
                base = base | {key: _swept_training(base.get(key), values[key])}
            elif isinstance(values[key], dict) and values[key]:  # the section keeps its other keys
                for name, value in values[key].items():
                    base = with_value(base, f"{key}.{name}", value)
            else:
                base = with_value(base, key, values[key])
        single = validated(Scenario, base, scenario.folder)
    except InputError as error:
        raise InputError(f"sweep: at {Point(scenario, values).name}: {error}") from None
    return Point(single, {key: _cell(single, key, value) for key, value in zip(values, cells, strict=True)})


def _swept_training(section: Any, value: Any) -> Any:
    """A single `train_channel` keeps its other keys, in each member of a mix too. A mix is replaced whole."""
    if isinstance(value, list | tuple):
        return [_swept_training(section, member) for member in value]
    if not (isinstance(value, dict) and value):
        return value
    merged = section if isinstance(section, dict) else {}
    for name, each in value.items():
        merged = with_value(merged, name, each)
    return merged


def _cell(scenario: Scenario, key: str, given: Any) -> Any:
    """A number as the schema read it (`1/2` is 0.5); anything else as text."""
    read: Any = scenario
    for step in key.split("."):
        read = getattr(read, step, None) if isinstance(read, Params) else None
    read = read[0] if isinstance(read, tuple) and len(read) == 1 else read
    with contextlib.suppress(ValueError):
        given = read_fraction(given)
    for value in (read, given):
        if type(value) in (int, float):
            return value
    if key == "train_channel" and isinstance(given, list | tuple):
        return " + ".join(_as_name(key, member) for member in given)
    return _as_name(key, given)


def _as_name(key: str, given: Any) -> str:
    if isinstance(given, dict) and "model" in given:
        options = {name: value for name, value in given.items() if name != "model"}
        return f"{given['model']} {as_text(key, options)}" if options else str(given["model"])
    return as_text(key, given)


def resolved(scenario: Scenario, points: list[Point], folder: Path | None = None) -> dict[str, Any]:
    """The scenario as JSON data, with every default written out that all its points share.

    Its paths count from `folder`, or else from the scenario's own.
    """
    given = scenario.model_dump(mode="json", exclude_unset=True)
    whole = [dict(flattened(point.scenario.model_dump(mode="json", exclude=_NOT_SWEPT))) for point in points]
    from_file = any(point.scenario.channel.model == "file" for point in points)  # whose split follows what is unset
    shared = {
        key: value
        for key, value in whole[0].items()
        if not (from_file and key.startswith("drops.")) and all(key in other and other[key] == value for other in whole)
    }
    varying = {key for keys in whole for key in keys} - shared.keys()
    for key, value in shared.items():
        # A `train_channel` that is not written out would inherit what was only a default.
        if not (key.startswith("channel.") and varying & {"train_channel", f"train_{key}"}):
            given = with_value(given, key, value)
    data = {name: given[name] for name in Scenario.model_fields if name in given}
    for name, section in data.items():  # in the schema's order, so that a run of the result resolves to the same text
        if isinstance(getattr(scenario, name), Params) and isinstance(section, dict):
            data[name] = {key: section[key] for key in getattr(scenario, name).__dict__ if key in section} | section
    paths = paths_in([point.scenario for point in points])
    return rebased(data, paths, scenario.folder, folder or scenario.folder)
