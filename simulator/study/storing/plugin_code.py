"""What stands for the code of a codec, or of any other plugin, in the names of stored work."""

import ast
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from feedback_plugins.contract import Codec
from feedback_plugins.plugin_files import PluginFile, loaded_file
from feedback_plugins.reads import is_users
from feedback_plugins.registry import CODECS, Registry
from simulator.bs.precoders import PRECODERS
from simulator.channels.config import CHANNEL_MODELS
from simulator.metrics.plugin import METRICS
from simulator.study.storing.hashing import digest

_OURS = ("feedback_plugins", "simulator")

#: By kind, which is how a task names one.
REGISTRIES: dict[str, Registry] = {registry.kind: registry for registry in (CODECS, CHANNEL_MODELS, PRECODERS, METRICS)}


@dataclass(frozen=True)
class PluginCode:
    """What a worker needs so as to run the same class: its `--plugin` file, or else the digest to check its own by."""

    kind: str
    name: str
    digest: str
    file: PluginFile | None

    @classmethod
    def of(cls, registry: Registry, name: str) -> PluginCode:
        return cls(registry.kind, name, code_digest(registry, name), registry.file_of(name))


def is_built_in(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in _OURS


def home_of(cls: type) -> Path:
    """The folder of a class's package, or of its lone file."""
    if loaded := loaded_file(cls.__module__):
        return loaded.file.folder
    if folders := getattr(sys.modules.get(cls.__module__.partition(".")[0]), "__path__", None):
        return Path(next(iter(folders)))
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file).parent if file else Path()


def code_digest(registry: Registry, name: str) -> str:
    """A built-in codec's revision. A plugin's author declares nothing, so there it is the code, less comments."""
    cls = registry.lookup(name)
    lineage: list[Any] = [base for base in cls.__mro__ if issubclass(base, registry.base)]
    revisions = []
    if issubclass(cls, Codec):  # for the other kinds, the revision of their stage speaks for what they inherit
        revisions = [cls.revision, next(filter(is_built_in, lineage)).revision]
    if is_built_in(cls):
        return digest(name, *revisions[:1])
    modules = [sys.modules.get(base.__module__) for base in lineage if not is_built_in(base)]
    if any(module is None or module.__name__ == "__main__" or not hasattr(module, "__file__") for module in modules):
        return uuid.uuid4().hex  # a script's or notebook's class may depend on anything in it
    file, paths = registry.file_of(name), _source_files([module for module in modules if module], home_of(cls))
    carried = file.sources if file else {}  # as they were loaded, with those that a function has yet to import
    texts = [*carried.values(), *(path.read_bytes() for path in paths - carried.keys())]
    data = sorted(digest(path) for path in registry.read_on_import(name) if path.is_file())
    return digest(name, revisions, sorted(map(_statements, texts)), data)


def _source_files(modules: list[ModuleType], home: Path) -> set[Path]:
    """Of these modules, of their whole packages, and of the user's other modules that they take names from."""
    files, seen = set(), set(modules)
    while modules:
        module = modules.pop()
        top = sys.modules.get(module.__name__.partition(".")[0])
        files.add(Path(module.__file__ or ""))
        files.update(path for folder in getattr(top, "__path__", []) for path in Path(folder).rglob("*.py"))
        for value in list(vars(module).values()):
            name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            used = sys.modules.get(name) if isinstance(name, str) and name.partition(".")[0] not in _OURS else None
            file = Path(getattr(used, "__file__", None) or "")
            if used and used not in seen and file.suffix == ".py" and is_users(file, home):
                seen.add(used)
                modules.append(used)
    return files


def _statements(source: bytes) -> str:
    """The code without its comments, docstrings, layout and version number."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # a file of the package that is never imported
        return source.hex()
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_remark(statement)]
    return ast.unparse(tree)


def _is_remark(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]) == "__version__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
