"""Telling the files that csilink wrote from the user's, and keeping the user's.

A seal is a hash of the rest of a file, where its format allows a comment. Any edit breaks it.
"""

import hashlib
import os
import re
import shutil
import struct
import zlib
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from feedback_plugins.storage.files import atomic_path
from simulator.progress import say

#: By suffix, the text of the seal, and the bytes before whose last occurrence it stands. No bytes mean the end.
_SEALS = {
    ".png": (b"tEXtComment\0%s", b"\0\0\0\0IEND"),
    ".pdf": (b"%% %s\n", b"startxref"),
    ".svg": (b"<!-- %s -->\n", b""),
    ".html": (b"<!-- %s -->\n", b""),
    ".htm": (b"<!-- %s -->\n", b""),
    ".yaml": (b"# %s\n", b""),
    ".json": (b',"seal":"%s"', b"}"),
}
_PREFIX = b"Written by csilink, sha256 "
_MOST_NAMED = 6


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_hash(path: Path) -> str:
    """The `content_hash` of a file, which need not fit in memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def sealed(data: bytes, suffix: str) -> bytes:
    at = data.rindex(_SEALS[suffix][1])
    return data[:at] + _seal(content_hash(data), suffix) + data[at:]


def _seal(known: str, suffix: str) -> bytes:
    seal = _SEALS[suffix][0] % (_PREFIX + known.encode())
    return struct.pack(">I", len(seal) - 4) + seal + struct.pack(">I", zlib.crc32(seal)) if suffix == ".png" else seal


def is_ours(path: Path, known: str | None = None) -> bool:
    """Whether a file is just as csilink wrote it, by its seal or by the `known` hash. A link never is."""
    if path.is_symlink() or not path.is_file():
        return False
    suffix = path.suffix.lower()
    if suffix not in _SEALS:
        return known is not None and file_hash(path) == known
    data = path.read_bytes()
    claims = [claim.decode() for claim in re.findall(_PREFIX + rb"([0-9a-f]{32})", data)[-1:]]
    return any(content_hash(data.replace(_seal(claim, suffix), b"", 1)) == claim for claim in claims)


def is_users(path: Path, known: str | None = None) -> bool:
    """Whether something is there that must not be replaced."""
    return os.path.lexists(path) and not is_ours(path, known)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def write_sealed(path: Path, data: bytes) -> None:
    """Replace only a file of ours. Any other is set aside first."""
    if is_users(path):
        set_aside([path])
    write_bytes(path, sealed(data, path.suffix.lower()))


def set_aside(moved: list[Path], copied: Iterable[Path] = ()) -> None:
    """Put files of one folder into a new `previous/N` in it, and say so."""
    copied = list(copied)
    folder = [*moved, *copied][0].parent
    homes = (folder / ("previous" if number == 1 else f"previous-{number}") for number in count(1))
    home = next(path for path in homes if path.is_dir() or not os.path.lexists(path))
    target = next(path for number in count(1) if not os.path.lexists(path := home / str(number)))
    target.mkdir(parents=True)
    for path in copied:
        shutil.copy2(path, target)
    for path in moved:
        if path.is_symlink():  # a relative link would point elsewhere from its new place
            (target / path.name).symlink_to(os.path.realpath(path))
            path.unlink()
        else:
            shutil.move(path, target / path.name)
    if copied:
        say(f"What {folder} held before is kept in {target}.")
    if moved:
        more = f" and {len(moved) - _MOST_NAMED} more" if len(moved) > _MOST_NAMED else ""
        say(f"Moved to {target}, to make room: {', '.join(path.name for path in moved[:_MOST_NAMED])}{more}.")
