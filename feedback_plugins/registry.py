"""Names and their classes: of codecs here, and of the simulator's other kinds of plugin.

A class comes in by a decorator or an entry point. Built-in ones are entry points too, and all are loaded on demand.
"""

import sys
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from feedback_plugins.contract import Codec
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError, suggest
from feedback_plugins.plugin_files import PluginFile, adopt_package_kernels, loaded_file
from feedback_plugins.reads import files_read
from feedback_plugins.views import VIEWS


class Registry[BaseT]:
    """The subclasses of `base` that a scenario may name.

    kind: what messages call one. group: of entry points. built_in: by name, a module that registers it or
    `module:Class`. admit: called with each name and class before they are filed, and may raise `InputError`.
    """

    def __init__(
        self,
        kind: str,
        base: type[BaseT],
        group: str,
        built_in: dict[str, str],
        admit: Callable[[str, type[BaseT]], None] = lambda name, cls: None,
    ) -> None:
        self.kind, self.base, self.group, self.built_in, self._admit = kind, base, group, built_in, admit
        self._classes: dict[str, type[BaseT]] = {}
        #: By the name of an entry point.
        self._read_on_import: dict[str, set[Path]] = {}

    def register[ClassT: type](self, name: str) -> Callable[[ClassT], ClassT]:
        """A class decorator that files a class under its name. Another package's name cannot be taken."""
        if not isinstance(name, str):
            raise InputError(f'registering a {self.kind} takes its name, as in ("my-name")')

        def file_class(cls: ClassT) -> ClassT:
            if self.base not in getattr(cls, "__mro__", ()):
                raise InputError(f"the {self.kind} '{name}' should be a subclass of {self.base.__name__}")
            self._claim(name, cls.__module__)
            self._admit(name, cls)
            self._classes[name] = cls
            return cls

        return file_class

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._entry_points, *self._classes]))

    def lookup(self, name: str) -> type[BaseT]:
        points = self._entry_points.get(name, [])
        if len(points) > 1:
            raise InputError(f"the {self.kind} '{name}' is claimed by both {points[0].module} and {points[1].module}")
        if points and name not in self._classes:
            self._load(points[0])
        if name not in self._classes:
            way_out = suggest(name, self.names()) if self.names() else "None is registered: load yours with --plugin"
            raise InputError(f"unknown {self.kind} '{name}'. {way_out}")
        return self._classes[name]

    def file_of(self, name: str) -> PluginFile | None:
        """The `--plugin` file that defines or imports it, if one does."""
        loaded = loaded_file(self.lookup(name).__module__)
        return loaded.file if loaded else None

    def read_on_import(self, name: str) -> set[Path]:
        """The data files that were read while its module was loaded."""
        loaded = loaded_file(self.lookup(name).__module__)
        return loaded.read if loaded else self._read_on_import.get(name, set())

    def _claim(self, name: str, module: str) -> None:
        if name in self._classes:
            owners = [self._classes[name].__module__]
        else:
            owners = [point.module for point in self._entry_points.get(name, [])]
        for owner in owners:
            if _package(owner) == _package(module):
                continue
            old, new = loaded_file(owner), loaded_file(module)
            if old and new and new.adopted:
                old.superseded = True
            elif _file_of(owner) != _file_of(module):  # one file runs twice if two plugins import it
                raise InputError(f"the {self.kind} name '{name}' of {_origin(module)} is taken by {_origin(owner)}")

    def _load(self, point: EntryPoint) -> None:
        package = _package(point.module)
        home = Path(getattr(find_spec(package), "origin", None) or package).parent
        with files_read(home) as self._read_on_import[point.name]:
            loaded = point.load()
        adopt_package_kernels(package)
        if point.name not in self._classes and isinstance(loaded, type):
            self.register(point.name)(loaded)

    @cached_property
    def _entry_points(self) -> dict[str, list[EntryPoint]]:
        built_in = [EntryPoint(name, target, self.group) for name, target in self.built_in.items()]
        points: dict[str, list[EntryPoint]] = {}
        for point in [*built_in, *entry_points(group=self.group)]:
            points.setdefault(point.name, []).append(point)
        return points


def _package(module: str) -> str:
    return module.partition(".")[0]


def _origin(module: str) -> str:
    return _file_of(module) if loaded_file(module) else module


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or module


def _admit_codec(codec_id: str, cls: type[Codec]) -> None:
    if isinstance(cls.view, str) and cls.view not in VIEWS:
        raise InputError(f"the codec '{codec_id}' has no view '{cls.view}'. {suggest(cls.view, VIEWS)}")
    cls.id = codec_id


_CODEC_MODULES = {
    "reference": ["perfect", "none", "truncated"],
    "pca": ["pca"],
    "sparse": ["top-k", "lasso", "omp", "tv"],
    "nr": ["nr-type1", "nr-etype2"],
    "paths": ["paths"],
    "mixture": ["mixture"],
    "onnx": ["onnx"],
    "neural": [
        *["csinet", "reccsinet", "convlstm-csinet", "convlstm-csinet-a", "convlstm-csinet-b", "convlstm-csinet-c"],
        *["igcv2-csinet", "e3d-csinet", "cv-csinet", "sae", "dbn", "crnet", "transnet"],
    ],
}
_BUILT_IN = {name: f"feedback_plugins.codecs.{module}" for module, names in _CODEC_MODULES.items() for name in names}

CODECS = Registry("codec", Codec, "csilink.codecs", _BUILT_IN, _admit_codec)
register, codec_ids, codec_class = CODECS.register, CODECS.names, CODECS.lookup


def create(codec_id: str, setup: Setup, /, **params: Any) -> Codec:
    """A codec ready for `fit` and `load`, or for reports if it does not train."""
    cls = codec_class(codec_id)
    return cls(setup, cls.Params(**deepcopy(params)))  # so that two instances share no list or dict
