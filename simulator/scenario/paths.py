"""A scenario's paths as others may see them: relative to a folder, so that they name no machine or user."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from simulator.scenario.codecs import expand_codecs
from simulator.scenario.keys import flattened
from simulator.scenario.schema import Scenario

#: By the name of a key, without its section, the files that it stands for.
Paths = dict[str, set[Path]]

_FOLDERS = re.compile(r"""(?<![^\s'"(=\[])/(?:[^\s/'"]+/)+""")


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder.resolve())).as_posix()


def paths_in(scenarios: Sequence[Scenario]) -> Paths:
    """Of the points of a sweep. Their types tell them from other text, also among a plugin's parameters."""
    sections = [channel.model_dump() for scenario in scenarios for channel in scenario.channels.values()]
    for scenario in {repr(scenario.codecs): scenario for scenario in scenarios}.values():
        for setting in expand_codecs(scenario.codecs, scenario.folder):
            sections += [setting.params, {"weights": setting.weights}]
    paths: Paths = {}
    for key, value in (item for section in sections for item in flattened(section)):
        if isinstance(value, Path):
            paths.setdefault(key.rpartition(".")[2], set()).add(value)
    return paths


def rebased(value: Any, paths: Paths, origin: Path, folder: Path, key: str = "") -> Any:
    """JSON data whose `paths` count from `origin`, with them counting from `folder`."""
    if isinstance(value, dict):
        return {name: rebased(item, paths, origin, folder, name.rpartition(".")[2]) for name, item in value.items()}
    if isinstance(value, list):
        return [rebased(item, paths, origin, folder, key) for item in value]
    if isinstance(value, str) and key in paths:
        path = (origin / Path(value).expanduser()).resolve()
        return relative(path, folder) if path in paths[key] else value
    return value


def shortened(values: list[Any]) -> list[Any]:
    """A swept key's values as its column shows them: paths outside the scenario's folder lose what they all share."""
    folders: list[tuple[str, ...]] = []
    _with_outside_paths(values, lambda path: folders.append(path.parent.parts))
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))
    short = _with_outside_paths(values, lambda path: Path(*path.parts[shared:]).as_posix())
    if len(set(map(str, short))) < len(values):  # one now reads like a path within the folder
        return _with_outside_paths(values, lambda path: Path("…", *path.parts[shared:]).as_posix())
    return short


def _with_outside_paths(value: Any, change: Callable[[Path], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _with_outside_paths(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_outside_paths(item, change) for item in value]
    outside = isinstance(value, str | Path) and (Path(value).is_absolute() or str(value).startswith(("../", "~/")))
    return change(Path(value)) if outside else value


def without_folders(text: str, paths: Paths) -> str:
    """A message with only the name of each absolute path in it. Of the known `paths`, the folders may have spaces."""
    for path in (path for of_key in paths.values() for path in of_key):
        text = text.replace(str(path), path.name)
    return _FOLDERS.sub("", text)
