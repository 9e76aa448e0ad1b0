"""Picklable descriptions of channels and codecs, from which any worker builds its own."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedback_plugins.contract import Codec
from feedback_plugins.dimensions import Setup
from feedback_plugins.plugin_files import adopt_plugin
from feedback_plugins.storage.cache import cache_folder
from feedback_plugins.storage.files import atomic_path
from simulator.channels.arrays import Arrays
from simulator.channels.options import ChannelOptions
from simulator.channels.source import ChannelSource
from simulator.link.timeline import Timeline
from simulator.scenario.codecs import Setting
from simulator.streams import Links
from simulator.study.storing.hashing import digest, file_digest
from simulator.study.storing.plugin_code import PluginCode

#: For each file that a task reads, where the worker finds it. One that is not listed is where it says.
Files = Mapping[Path, Path]

_BATCH_BYTES = 32 * 2**20
_MOST_BATCH_DROPS = 256
_TASK_BATCHES, _TASK_REPORTS = 8, 2**16
_REPORT_BYTES = 64  # at the least, for its size, its fate and its errors


@dataclass(frozen=True)
class ChannelSpec:
    """`carried` holds the channels of a task that goes to a machine without our files."""

    options: ChannelOptions
    setup: Setup
    arrays: Arrays
    trains: bool
    carried: ChannelSource | None = None

    def source(self) -> ChannelSource:
        return self.carried or ChannelSource(self.options, self.setup, self.arrays, self.trains)

    def carrying(self, links: Links) -> ChannelSpec:
        return replace(self, carried=self.source().portable(links))

    @property
    def link_bytes(self) -> int:
        """A link's largest array: H, or else its paths' gains or their phases on each subcarrier."""
        setup, paths = self.setup, self.options.path_count
        report_bytes = max(8 * setup.rx * setup.tx * max(setup.subcarriers, paths), _REPORT_BYTES)
        return max(setup.reports * report_bytes, 8 * paths * max(setup.subcarriers, 4 * setup.taps))

    def task_drops(self, users: int) -> int:
        """Whole batches, and fewer where drops are long, since a task holds each report's samples until it ends."""
        batch = self.batch_drops(users)
        batches = min(max(_TASK_REPORTS // (batch * users * self.setup.reports), 1), _TASK_BATCHES)
        return min(batches * batch, _MOST_BATCH_DROPS)

    def scored_drops(self, users: int) -> int:
        """As `batch_drops`, with room for the reports before the drop, on which link adaptation settles."""
        earlier = Timeline(self.setup, 0, self.options.doppler_hz).earlier
        return self.batch_drops(users * max(earlier // self.setup.reports, 1))

    def batch_drops(self, users: int = 1) -> int:
        """A power of two that follows from the sizes alone, so that batches and their rounding are always the same."""
        drop_bytes = users * self.link_bytes
        return min(2 ** max((_BATCH_BYTES // drop_bytes).bit_length() - 1, 0), _MOST_BATCH_DROPS)


@dataclass(frozen=True)
class CodecSpec:
    """key: a hash of all that shapes the loaded codec. weights: the file to load, if there is one.

    beside: for a parameter's file, the others that it needs, by their paths from its folder.
    """

    setting: Setting
    setup: Setup
    code: PluginCode
    key: str
    weights: Path | None
    beside: dict[Path, tuple[str, ...]] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        named = [path for path in (self.weights, *self.setting.params.values()) if isinstance(path, Path)]
        return named + [path.parent / name for path, names in self.beside.items() for name in names]

    def build(self, files: Files) -> Codec:
        """The codec, with no weights loaded."""
        if self.code.file:  # another study's task on this worker may just have taken the id
            adopt_plugin(self.code.file)
        params = self.setting.params
        moved = {name: self._found(value, files) for name, value in params.items() if isinstance(value, Path)}
        return replace(self.setting, params=params | moved).build(self.setup)

    def _found(self, path: Path, files: Files) -> Path:
        """Files arrive under their hashes. One that needs others gets a folder with them, all under their own names."""
        if path not in files or path not in self.beside:
            return files.get(path, path)
        received = {name: files[path.parent / name] for name in (path.name, *self.beside[path])}
        folder = cache_folder() / "received" / digest(received)
        for name, source in received.items():
            if not ((folder / name).exists() and file_digest(folder / name) == file_digest(source)):
                with atomic_path(folder / name) as scratch:
                    shutil.copyfile(source, scratch)
        return folder / path.name
