"""The Python files beside a plugin that it imports.

They are found by reading `import` statements, those inside functions too, so that they can travel to a worker and name
stored work before they have run. They load into a package of the plugin's own, so two plugins may each have a
`models.py`, and `sys.path` stays as it is.
"""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path, PurePosixPath
from types import CodeType

#: No file beside a plugin stands in for these.
_RESERVED = {*sys.stdlib_module_names, "feedback_plugins", "simulator"}


def imported_files(plugin: Path, source: bytes) -> dict[str, bytes]:
    """By their paths from its folder, the files that the plugin imports, and those that they do. Packages are whole."""
    found: dict[str, bytes] = {}
    unread = [(plugin.name, source)]
    while unread:
        for module in _imported_modules(*unread.pop()):
            for path in _files_of(module, plugin.parent):
                name = path.relative_to(plugin.parent).as_posix()
                if name not in found and path != plugin:
                    found[name] = path.read_bytes()
                    unread.append((name, found[name]))
    return found


def _imported_modules(name: str, source: bytes) -> Iterator[tuple[str, ...]]:
    """All that the file may import, each as the parts of its name. `from a import b` may mean a module b."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # which is raised if the file is ever run
        return
    folders = PurePosixPath(name).parent.parts
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(folders) + 1:
            start = folders[: len(folders) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ((*start, *module, alias.name) for alias in node.names)


def _files_of(module: tuple[str, ...], folder: Path) -> list[Path]:
    """As in Python, a package goes before a file of its name, and a plain folder yields to an installed module."""
    if module[0] in _RESERVED:
        return []
    for depth in range(1, len(module) + 1):
        path = folder.joinpath(*module[:depth])
        if (path / "__init__.py").is_file():
            return sorted(file for file in path.rglob("*.py") if file.is_file())
        if path.with_suffix(".py").is_file():
            return [path.with_suffix(".py")]
        if not path.is_dir() or (depth == 1 and getattr(PathFinder.find_spec(module[0]), "origin", None)):
            break
    return []


def compile_within(package: str, files: list[str], source: bytes, path: str) -> CodeType:
    """`source`, with its imports of any of `files` taken from `package`."""
    names = {PurePosixPath(file).parts[0].removesuffix(".py") for file in files}
    tree = _Redirection(package, names).visit(ast.parse(source, path))
    return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)


class _Redirection(ast.NodeTransformer):
    def __init__(self, package: str, names: set[str]) -> None:
        self.package, self.names = package, names

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if not node.level and node.module and node.module.partition(".")[0] in self.names:
            node.module = f"{self.package}.{node.module}"
        return node

    def visit_Import(self, node: ast.Import) -> ast.Import:
        aliases = []
        for alias in node.names:
            top = alias.name.partition(".")[0]
            if top not in self.names:
                aliases.append(alias)
                continue
            aliases.append(ast.alias(f"{self.package}.{alias.name}", alias.asname or top))
            if alias.name != top and not alias.asname:  # `import a.b` loads b, and binds a
                aliases.append(ast.alias(f"{self.package}.{top}", top))
        node.names = aliases
        return node
