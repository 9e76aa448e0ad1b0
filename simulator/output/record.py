"""What a study asked for, and whether another one repeats or extends it.

A default that follows the study may change when a codec is added, so a key that neither study sets is not compared.
Paths count from the output folder, so that it can move with its data.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from feedback_plugins.errors import InputError
from simulator.output.manifest import Manifest, PointRecord, Record
from simulator.scenario.codecs import Setting, expand_codecs
from simulator.scenario.keys import flattened
from simulator.scenario.loading import load
from simulator.scenario.paths import relative
from simulator.scenario.schema import Scenario
from simulator.scenario.sweep import expand_sweep
from simulator.study.planning.plan import Case
from simulator.study.storing.hashing import digest

#: What shapes no row, or only says how many there are.
_LEFT_OUT: dict[str, Any] = dict.fromkeys(("description", "codecs", "metrics", "sweep", "baseline", "plots"), True) | {
    "drops": {"test", "until", "keep"},
    "link": {"snr_db"},
}
#: Version 1 wrote these out whether the user had set them or not.
_VERSION_1_DEFAULTS = {"link.precoder": "mrt", "link.granularity": "subcarrier", "uplink.crc_bits": 24}


@dataclass(frozen=True)
class Continuation:
    """asks_all: the new study asks for each old row, on as many drops or more. gives_all: and with its old numbers."""

    asks_all: bool
    gives_all: bool


def record_of(cases: list[Case], folder: Path) -> Record:
    points = []
    for _, group in groupby(cases, key=lambda case: id(case.point)):
        of_point = list(group)
        scenario = of_point[0].point.scenario
        given = [key for key, _ in flattened(scenario.model_dump(exclude=_LEFT_OUT, exclude_unset=True))]
        points.append(_point(scenario, given, ((case.setting, case.key, case.drops) for case in of_point), folder))
    if not points:
        return Record()
    shared = {
        key: value
        for key, value in points[0].settings.items()
        if all(key in point.settings and point.settings[key] == value for point in points)
    }
    for point in points:
        point.settings = {key: value for key, value in point.settings.items() if key not in shared}
    return Record(settings=shared, points=points)


def stored_record(manifest: Manifest, folder: Path) -> Record | None:
    """That of a version 1 folder comes from its `scenario.yaml`. None if that no longer loads."""
    if manifest.record is not None:
        return manifest.record
    most_drops, points = max((drops for _, drops in manifest.rows.values()), default=0), []
    if not most_drops:
        return Record()
    try:
        for point in expand_sweep(load(folder / "scenario.yaml")):
            scenario = point.scenario
            changed = flattened(scenario.model_dump(exclude=_LEFT_OUT, exclude_defaults=True))
            given = [key for key, value in changed if value != _VERSION_1_DEFAULTS.get(key)]
            settings, drops = expand_codecs(scenario.codecs, scenario.folder), min(scenario.drops.test, most_drops)
            points.append(_point(scenario, given, ((setting, "", drops) for setting in settings), folder))
    except InputError:
        return None
    return Record(points=points)


def continuation(old: Record, new: Record) -> Continuation:
    by_key = {key: drops for point in new.points for key, drops in point.cases.values()}
    asks_all = gives_all = True
    for point, alike in _alike(old, new):
        for codec, (key, drops) in point.cases.items():
            if by_key.get(key, 0) < drops:
                gives_all = False
                again = [other for other in alike if other.cases.get(codec, ("", 0))[1] >= drops]
                asks_all &= set(point.snr_db) <= {snr_db for other in again for snr_db in other.snr_db}
    return Continuation(asks_all, gives_all)


def keep_unset(old: Record, new: Record) -> None:
    """A run of the folder's own `scenario.yaml` sets every key. Those that the user left open stay so in `new`."""
    for point, alike in list(_alike(old, new)):
        for other in alike:
            other.given = [key for key in other.given if key in point.given]


def _alike(old: Record, new: Record) -> Iterator[tuple[PointRecord, list[PointRecord]]]:
    """Each old point, with the new ones that agree with it on every key that either sets."""
    by_given: dict[frozenset[str], list[PointRecord]] = defaultdict(list)
    for point in new.points:
        by_given[frozenset(point.given)].append(point)
    indexes: dict[tuple[frozenset[str], frozenset[str]], dict[str, list[PointRecord]]] = {}
    for point in old.points:
        alike = []
        for given, others in by_given.items():
            keys = given.union(point.given)
            if (given, keys) not in indexes:
                index = indexes[given, keys] = defaultdict(list)
                for other in others:
                    index[_values(new, other, keys)].append(other)
            alike += indexes[given, keys].get(_values(old, point, keys), [])
        yield point, alike


def _values(record: Record, point: PointRecord, keys: frozenset[str]) -> str:
    settings = record.settings | point.settings
    return json.dumps({key: settings[key] for key in sorted(keys) if key in settings})


def _point(
    scenario: Scenario, given: list[str], cases: Iterable[tuple[Setting, str, int]], folder: Path
) -> PointRecord:
    def plain(data: Any) -> Any:
        def as_text(value: Any) -> str:
            return relative(value, folder) if isinstance(value, Path) else str(value)

        return json.loads(json.dumps(data, default=as_text))

    return PointRecord(
        settings=dict(flattened(plain(scenario.model_dump(exclude=_LEFT_OUT)))),
        given=given,
        snr_db=list(scenario.link.snr_db),
        cases={digest(plain([each.id, each.params, each.weights]))[:12]: (key, drops) for each, key, drops in cases},
    )
