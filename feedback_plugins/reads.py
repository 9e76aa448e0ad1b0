"""Which files a plugin reads, so that what was made from them is not reused once they change."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from feedback_plugins.storage.cache import cache_folder

_thread = threading.local()


@contextmanager
def files_read(home: Path) -> Iterator[set[Path]]:
    """Once the block ends, the set holds the data files that this thread opened in it and did not write.

    Files of the system and of installed libraries are left out, except in `home`, the plugin's own folder.
    """
    _listen()
    started = time.time()
    read: set[Path] = set()
    opened: list[tuple[str, int]] = []
    outer, _thread.opened = getattr(_thread, "opened", None), opened
    try:
        yield read
    finally:
        _thread.opened = outer
        if outer is not None:
            outer += opened
        written = {name for name, flags in opened if flags & (os.O_WRONLY | os.O_RDWR)}
        for path in map(Path, {name for name, _ in opened} - written):
            is_code = path.suffix == ".py" or "__pycache__" in path.parts
            if not is_code and is_users(path, home) and not started < path.stat().st_mtime <= time.time():
                read.add(path)


def is_users(path: Path, home: Path) -> bool:
    """Whether this is a file of the user's, and not of Python, a library, the system or csilink."""
    system = map(Path, (sys.prefix, sys.base_prefix, "/proc", "/sys", "/etc", "/usr"))
    others = [*system, Path(os.path.expanduser("~/.keras")), cache_folder(), Path(__file__).parent]  # noqa: PTH111
    # Libraries also lie outside the environment: after `pip install --user`, or among a cluster's modules.
    others += [folder for folder in path.parents if folder.name in ("site-packages", "dist-packages")]
    # The innermost folder decides: a plugin may be installed in an environment, or have one beside it.
    within = [folder for folder in (home, *others) if path.is_relative_to(folder)]
    return path.is_file() and max(within, key=lambda folder: len(folder.parts), default=home) == home


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and getattr(_thread, "opened", None) is not None and not isinstance(arguments[0], int):
            _thread.opened.append((os.path.abspath(os.fsdecode(arguments[0])), arguments[2]))  # noqa: PTH100

    sys.addaudithook(hook)
