"""Writing a scenario's channels to a file that `model: file` reads back."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

import numpy as np

from feedback_plugins import views
from feedback_plugins.errors import InputError, suggest
from feedback_plugins.storage.files import atomic_path
from feedback_plugins.version import VERSION
from simulator.channels import csinet_rho
from simulator.channels.files.config import FileOptions
from simulator.channels.files.containers import open_container
from simulator.channels.files.header import SECTIONS, Header, SplitEntry, read_header
from simulator.channels.files.hf_all import HF_ALL
from simulator.channels.files.stored import CSINET_OFFSET
from simulator.channels.files.variables import HEADER
from simulator.channels.files.writers import WRITERS, Shapes, byte_count
from simulator.channels.source import ChannelSource
from simulator.output.own_files import set_aside
from simulator.scenario.codecs import expand_codecs
from simulator.scenario.loading import ScenarioLike, load
from simulator.scenario.schema import Scenario
from simulator.scenario.sweep import resolved
from simulator.streams import Links, Split
from simulator.study.planning.defaults import complete_points
from simulator.study.planning.ranks import build_by_rank
from simulator.study.planning.splits import split_drops, testing_channels, training_channels
from simulator.study.tasks.training_drops import SplitDrops, alternated
from simulator.threads import threaded_map

Domain = Literal["frequency", "angular_delay"]

_DOMAINS = "frequency", "angular_delay"
_CSINET_NAMES = {"test": "HT", "train": "HT_train", "validation": "HT_val"}


def write_dataset(
    scenario: ScenarioLike,
    path: str | Path,
    domain: Domain | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> dict[Split, int]:
    """Write the test, training and validation channels to a `.h5`, `.npz` or `.mat` file. Returns each split's links.

    With no `domain`, each split is written in the smaller one that still gives the scenario's results. A `.mat` file
    has the CsiNet layout besides. The file appears whole or not at all.
    """
    path, given = Path(path).expanduser(), load(scenario)
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"cannot tell a format from the name {path.name}. {suggest(suffix, WRITERS)}")
    if domain not in (None, *_DOMAINS):
        raise InputError(f"unknown domain '{domain}'. {suggest(domain, _DOMAINS)}")
    _check_free(path, overwrite)
    points = [point for point, _ in complete_points(given)[0]]
    scenarios = [point.scenario for point in points]
    parts = _parts(scenarios, domain, csinet=suffix == ".mat")
    first = scenarios[0]
    header = Header(
        csilink_version=VERSION,
        setup=first.setup,
        path_loss=parts[0].drops.shares[0].channels.source().keeps_power,
        splits={part.split: part.entry for part in parts},
        sections={name: getattr(first, name).model_dump() for name in SECTIONS},
        csinet_rho=first.channel.csinet_rho,
        scenario=resolved(given, points, path.parent),
    )
    # One link shows what the arrays of a split are like.
    shapes: Shapes = {
        name: ((len(part.drops), *rows.shape[1:]), rows.dtype.type)
        for part in parts
        for name, rows in part.arrays(part.drops.first(1).batches()[0]).items()
    }
    try:
        with atomic_path(path) as scratch:
            _check_room(path, shapes)
            batches = [(part, batch) for part in parts for batch in part.drops.batches()]
            written = dict.fromkeys(shapes, 0)
            with WRITERS[suffix](scratch, shapes, json.dumps(header.model_dump(mode="json"))) as put:
                for index, arrays in enumerate(threaded_map(lambda batch: batch[0].arrays(batch[1]), batches)):
                    for name, rows in arrays.items():
                        put(name, written[name], rows)
                        written[name] += len(rows)
                    progress((index + 1) / len(batches))
            _check_free(path, overwrite)
            if os.path.lexists(path) and not _is_data_set(path):
                set_aside([path])
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    return {part.split: len(part.drops) for part in parts}


@dataclass(frozen=True)
class _Part:
    """One split of the data set."""

    split: Split
    drops: SplitDrops
    view: views.View
    csinet: bool

    @property
    def entry(self) -> SplitEntry:
        packed = self.csinet and self.view.cuts_taps
        name = _CSINET_NAMES[self.split] if packed else self.split
        return SplitEntry(
            form="csinet" if packed else cast(Domain, self.view.name),
            now=name,
            later=f"{name}_later" if self.drops.shares[0].channels.setup.delay_s else None,
            kept=f"{name}_kept" if self.view.cuts_taps else None,
            scale=f"{name}_scale" if packed else None,
        )

    def arrays(self, batch: list[tuple[ChannelSource, Links]]) -> dict[str, np.ndarray]:
        """The rows of each of this split's arrays, for one of `drops.batches`."""
        of_sources = [self._arrays_of(source, links) for source, links in batch]
        return {name: alternated([arrays[name] for arrays in of_sources]) for name in of_sources[0]}

    def _arrays_of(self, source: ChannelSource, links: Links) -> dict[str, np.ndarray]:
        setup, entry, realization = source.setup, self.entry, source.draw(links)
        responses = {"": realization.now, "_later": realization.later} if setup.delay_s else {"": realization.now}
        amplitude = np.sqrt(realization.gain).astype(np.float32).reshape(-1, 1, 1, 1, 1)
        arrays: dict[str, np.ndarray] = {}
        if entry.form != "csinet":
            arrays |= {entry.now + end: self.view.of(response) * amplitude for end, response in responses.items()}
        if entry.kept:
            values = views.to_real(realization.now.angular_delay())
            arrays[entry.kept] = np.vecdot(values, values).mean(axis=1) / (setup.rx * setup.tx * setup.subcarriers)
        if self.csinet:
            name = _CSINET_NAMES[links.split]
            taps = {name + end: response.angular_delay() for end, response in responses.items()}
            scale = np.max([np.abs(each).max(axis=(1, 2, 3, 4), keepdims=True) for each in taps.values()], axis=0) * 2
            for key, each in taps.items():
                arrays[key] = _rows(np.stack([each.real / scale, each.imag / scale], axis=2) + CSINET_OFFSET)
            arrays[f"{name}_scale"] = (scale * amplitude).ravel()
            if links.split == "test":
                arrays[HF_ALL] = _rows(csinet_rho.reference_of(realization.now.frequency()))
        return arrays


def _rows(values: np.ndarray) -> np.ndarray:
    """[link, report, ...] as the CsiNet layout has it: [link, value], or [link, report, value] with several reports."""
    return values.reshape(*values.shape[: 1 + (values.shape[1] > 1)], -1)


def _parts(scenarios: list[Scenario], domain: Domain | None, csinet: bool) -> list[_Part]:
    """The splits, test first. `scenarios` are the points of a sweep, which must all have the same channels."""
    scenario, shared = scenarios[0], ("seed", "drops", "channel", "train_channel", *SECTIONS)
    for other in scenarios:
        if other.link.users != scenario.link.users or any(
            getattr(other, key) != getattr(scenario, key) for key in shared
        ):
            raise InputError("sweep: its points have different channels. Write one at a time, with --set sweep={}")
    trained = [
        (views.view_of(codec), each.estimation.method)
        for each in scenarios
        for setting in expand_codecs(each.codecs, each.folder)
        for codec in build_by_rank(setting, each.setup, each.link)
        if codec.trains
    ]
    taps_suffice = all(view.cuts_taps and method == "ideal" for view, method in trained)

    # A single file is split only where the study would split it.
    trains = scenario.drops.train > 0 and (
        bool(trained) or scenario.train_channel is not None or _has_training(scenario)
    )
    test, train = testing_channels(scenario, trains), training_channels(scenario, scenario.setup)
    wanted: dict[Split, int] = {"test": scenario.drops.test * scenario.link.users}
    if trains:
        wanted |= {"train": scenario.drops.train, "validation": scenario.drops.validation_count}
    parts = []
    for split, count in wanted.items():
        drops = split_drops([test] if split == "test" else train, scenario.seed, split, count)
        needed = views.ANGULAR_DELAY if taps_suffice and split != "test" else views.FREQUENCY
        parts.append(_Part(split, drops, views.VIEWS[domain] if domain else needed, csinet))
    return parts


def _has_training(scenario: Scenario) -> bool:
    """Whether the channel has training drops without giving up test drops."""
    return not isinstance(scenario.channel, FileOptions) or "train" in scenario.channel.pools(
        scenario.setup.shape("angular_delay"), scenario.feedback.reports
    )


def _check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or ask to overwrite it")


def _is_data_set(path: Path) -> bool:
    """Whether a file is a data set of ours, with no variable added to it."""
    try:
        container = open_container(path)
        header = read_header(container)
    except InputError:
        return False
    if header is None or path.is_symlink():
        return False
    stems = {*header.splits, *_CSINET_NAMES.values()}
    ours = {HEADER, HF_ALL, *(stem + end for stem in stems for end in ("", "_later", "_kept", "_scale"))}
    return {*container.variables, *container.others} <= ours


def _check_room(path: Path, shapes: Shapes) -> None:
    needed, free = sum(byte_count(*array) for array in shapes.values()), shutil.disk_usage(path.parent).free
    if needed > free:
        raise InputError(
            f"{path.name} would take {needed / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. "
            "Write fewer drops, or only the angular-delay domain"
        )
