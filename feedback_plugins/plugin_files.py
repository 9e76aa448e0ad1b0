"""Running a `--plugin` file with the files that it imports, here or on a worker that has only their text."""

import hashlib
import os
import sys
import threading
from dataclasses import dataclass, field
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import ModuleType

from feedback_plugins.errors import InputError
from feedback_plugins.plugin_imports import compile_within, imported_files
from feedback_plugins.reads import files_read

_MAIN = "__plugin__"  # the plugin's own module, within its package


@dataclass(frozen=True)
class PluginFile:
    """A `--plugin` file as text, so that it can travel to a worker that has no copy.

    imported: the files beside it that it imports, each as its path from there and its text.
    """

    path: str
    source: bytes
    imported: tuple[tuple[str, bytes], ...] = ()

    @property
    def package(self) -> str:
        """Which holds its module and those that it imports."""
        return "csilink_plugin_" + hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        return Path(self.path).parent

    @property
    def sources(self) -> dict[Path, bytes]:
        return {Path(self.path): self.source} | {self.folder / name: source for name, source in self.imported}


@dataclass
class LoadedFile:
    """adopted: it came with a task, and may take the names of other files. superseded: it has lost one that way.

    read: the data files that it read as it ran.
    """

    file: PluginFile
    adopted: bool
    superseded: bool = False
    read: set[Path] = field(default_factory=set)


#: By the name of its package.
loaded_files: dict[str, LoadedFile] = {}
_adoption_lock = threading.Lock()


def loaded_file(module: str) -> LoadedFile | None:
    """The `--plugin` file that is, or that imported, the module of this name."""
    return loaded_files.get(module.partition(".")[0])


def load_plugin(path: str | Path) -> None:
    """Run a Python file, so that the codecs, channel models, precoders and metrics that it registers are known.

    It may import the Python files and packages beside it. Loading it again reads all of them again.
    """
    try:
        source = Path(path).read_bytes()
        imported = imported_files(Path(path).resolve(), source)
    except OSError as error:
        raise InputError(f"cannot read the plugin {error.filename}: {error.strerror}") from None
    _run(PluginFile(str(Path(path).resolve()), source, tuple(sorted(imported.items()))), adopted=False)


def adopt_plugin(file: PluginFile) -> None:
    """Make `file` the source of all that it registers. A worker outlives studies, so it may hold another's plugins."""
    with _adoption_lock:
        loaded = loaded_files.get(file.package)
        if loaded is None or loaded.file != file or loaded.superseded:
            _run(file, adopted=True)


def _run(file: PluginFile, adopted: bool) -> None:
    loaded = loaded_files[file.package] = LoadedFile(file, adopted)
    for name in [name for name in list(sys.modules) if name.partition(".")[0] == file.package]:
        del sys.modules[name]
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    try:
        with files_read(file.folder) as loaded.read:
            import_module(f"{file.package}.{_MAIN}")
    except Exception as error:
        del loaded_files[file.package]
        cause = f"{type(error).__name__}: {error}".replace(f"{file.package}.", "")
        raise InputError(f"the plugin {file.path} failed to load: {cause}") from error


class _Finder:
    """Finds the modules of a plugin's package in the text that it carries, so the disk is never asked."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not (loaded := loaded_file(name)):
            return None
        file, parts = loaded.file, name.split(".")[1:]
        place, sources = file.folder.joinpath(*parts), file.sources
        if parts == [_MAIN]:
            return spec_from_file_location(name, file.path, loader=_TextLoader(file, Path(file.path)))
        if parts and (init := place / "__init__.py") in sources:
            return spec_from_file_location(
                name, init, loader=_TextLoader(file, init), submodule_search_locations=[str(place)]
            )
        if parts and (module := place.with_suffix(".py")) in sources:
            return spec_from_file_location(name, module, loader=_TextLoader(file, module))
        if any(source.is_relative_to(place) for source in sources):  # a plain folder
            return ModuleSpec(name, None, is_package=True)
        return None


class _TextLoader(Loader):
    def __init__(self, file: PluginFile, path: Path) -> None:
        self.file, self.path, self.source = file, path, file.sources[path]

    def get_source(self, name: str) -> str:
        """For tracebacks and `inspect`, on a machine without the file."""
        return decode_source(self.source)

    def exec_module(self, module: ModuleType) -> None:
        names = [name for name, _ in self.file.imported]
        exec(compile_within(self.file.package, names, self.source, str(self.path)), vars(module))
        adopt_package_kernels(self.file.package)


def adopt_package_kernels(package: str) -> None:
    """A plugin's kernels may call ours, and in numba's own cache they would outlive a change to those."""
    if "numba" in sys.modules:
        from feedback_plugins.kernels import adopt_kernels

        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == package:
                adopt_kernels(module)
