"""A study's output folder: what it may replace, what it holds, and reading it back."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from feedback_plugins.errors import InputError
from feedback_plugins.storage.files import atomic_path, leftovers
from simulator.analysis.tables import StudyTables
from simulator.output.csv_files import csv_text, read_csv
from simulator.output.manifest import FORMAT_VERSION, MANIFEST, STORE, Manifest, read_manifest
from simulator.output.own_files import content_hash, file_hash, is_ours, is_users, set_aside, write_bytes, write_sealed
from simulator.output.record import continuation, keep_unset, record_of, stored_record
from simulator.output.samples import SampledRun, StoredSamples, sample_index
from simulator.progress import say
from simulator.scenario.paths import paths_in, without_folders
from simulator.scenario.sweep import resolved
from simulator.scenario.yaml_text import write_yaml
from simulator.study.planning.plan import Case, Plan
from simulator.study.storing.hashing import versions
from simulator.study.storing.store import Store

TABLES = ("results", "costs", "training", "differences", "savings")
SCENARIO = "scenario.yaml"


@dataclass(frozen=True)
class SavedRun:
    """A finished study, read back. `manifest` is its `run.json`, if that is whole."""

    folder: Path
    manifest: Manifest | None
    frames: dict[str, pd.DataFrame]

    @property
    def scenario_name(self) -> str:
        files = self.manifest.files if self.manifest else []
        return next((name for name in files if name.endswith(".yaml")), SCENARIO)

    @property
    def sampled(self) -> SampledRun:
        return SampledRun(self.folder, self.scenario_name, self.manifest.samples if self.manifest else None)


def read_run(folder: str | Path) -> SavedRun:
    folder = Path(folder)
    if not (folder / "results.csv").is_file():
        raise InputError(f"{folder} holds no results.csv. Give a folder that `csilink run` wrote")
    manifest = read_manifest(folder)
    paths = [folder / f"{name}.csv" for name in TABLES]
    listed = [path for path in paths if not manifest or path.name in ("results.csv", *manifest.files)]
    frames = {path.stem: read_csv(path) for path in listed if path.is_file()}
    missing = {"codec", "label", "series", "causal", "reference", "snr_db"} - set(frames["results"])
    if missing:
        raise InputError(f"{folder / 'results.csv'} lacks the columns {', '.join(sorted(missing))}")
    return SavedRun(folder, manifest, frames)


def run_names(runs: Sequence[SavedRun]) -> list[str]:
    """Each run's folder name, or if two share one, their paths from the folder that holds them all."""
    paths = [run.folder.resolve() for run in runs]
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    common = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(common).as_posix() for path in paths]


def read_results(*folders: str | Path, table: str = "results") -> pd.DataFrame:
    """A table of one or more output folders. With several, a first column `run` names the folder."""
    runs = [read_run(folder) for folder in folders]
    frames = {name: run.frames[table] for name, run in zip(run_names(runs), runs, strict=True) if table in run.frames}
    if not frames:
        raise InputError(f"there is no table '{table}' here. Choices: {', '.join(runs[0].frames)}")
    return (
        frames.popitem()[1]
        if len(runs) == 1
        else pd.concat(frames, names=["run"]).reset_index(0).reset_index(drop=True)
    )


def stored_samples(*folders: str | Path) -> StoredSamples:
    runs = [read_run(folder) for folder in folders]
    return StoredSamples({name: run.sampled for name, run in zip(run_names(runs), runs, strict=True)})


def read_samples(
    *folders: str | Path, where: dict[str, Any] | None = None, columns: Sequence[str] = ()
) -> pd.DataFrame:
    """A row for each setting, SNR, drop, user and scored report of one or more output folders.

    where: the rows to read, such as `{"snr_db": 10, "codec": ["pca", "top-k"]}`. columns: the metrics, or else all.
    """
    return stored_samples(*folders).read(where or {}, columns)


def free_folder(plan: Plan) -> Path:
    """`runs/NAME`, or the first of `runs/NAME-2`, … that holds no other study's results."""
    names = (plan.name if number == 1 else f"{plan.name}-{number}" for number in count(1))
    return next(folder for name in names if _obstacle(folder := Path("runs", name), plan) is None)


@contextmanager
def claimed(folder: Path, plan: Plan, overwrite: bool) -> Iterator[Store]:
    """The folder's store, with the folder kept from every other run until the block ends."""

    def check() -> None:
        obstacle = _obstacle(folder, plan)
        if obstacle and not overwrite:
            raise InputError(f"{folder} {obstacle}. Choose another --out, or add --overwrite")

    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose another --out")
    check()
    (folder / STORE).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / STORE / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Another run is using {folder}. Waiting for it.")
        lock.acquire()
    try:
        check()
        for path in leftovers(folder):
            path.unlink()
        yield Store(folder / STORE)
    finally:
        lock.release()


def write_run(
    folder: Path, plan: Plan, cases: list[Case], tables: StudyTables, failures: dict[str, str], overwrite: bool
) -> None:
    from simulator.output.figures import save_figures, study_figures
    from simulator.output.recovered import RECOVERED, write_recovered

    scenario, old, record = plan.scenario, None, record_of(cases, folder)
    with suppress(InputError):  # of a newer release, and --overwrite was given
        old = read_manifest(folder)
    before = old and stored_record(old, folder)
    if before:
        keep_unset(before, record)
    paths = paths_in([point.scenario for point in plan.points])
    texts = {f"{name}.csv": csv_text(frame).encode() for name, frame in tables.frames.items()}
    ran, samples = _scenario_name(folder, plan, old, overwrite), sample_index(cases, tables.frames["results"])
    chosen = [plot.model_dump() for plot in scenario.plots]
    figures = study_figures(tables, chosen, lambda: StoredSamples({plan.name: SampledRun(folder, ran, samples)}))
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        versions=versions(),
        name=plan.name,
        description=scenario.description,
        notes=[without_folders(note, paths) for note in plan.notes + tables.notes],
        failures={without_folders(name, paths): without_folders(cause, paths) for name, cause in failures.items()},
        files=[ran, *texts, *(f"{name}.{kind}" for name in figures for kind in ("png", "pdf"))],
        hashes={name: content_hash(text) for name, text in texts.items()},
        record=record,
        samples=samples,
    )
    with ExitStack() as pending:
        if any(case.kept_drops for case in cases):  # it takes its place once room is made
            scratch = pending.enter_context(atomic_path(folder / RECOVERED))
            write_recovered(scratch, cases, Store(folder / STORE).kept)
            manifest.files.append(RECOVERED)
            manifest.hashes[RECOVERED] = file_hash(scratch)
        stale = _make_room(folder, old, manifest, same_numbers=bool(before and continuation(before, record).gives_all))
        # The manifest goes first: after a kill from here on, the folder is still known to be this study's.
        write_sealed(folder / MANIFEST, manifest.model_dump_json().encode() + b"\n")
    for path in stale:
        path.unlink()
    write_sealed(folder / ran, write_yaml(resolved(scenario, plan.points, folder)).encode())
    for name, text in texts.items():
        write_bytes(folder / name, text)
    save_figures(folder, figures)
    if ran != SCENARIO:
        say(f"{folder / SCENARIO} stays as it is. What ran is in {folder / ran}.")


def _scenario_name(folder: Path, plan: Plan, old: Manifest | None, overwrite: bool) -> str:
    """Where the scenario that ran is written. One of the user's stays, above all if it may be the one being run."""
    path = folder / SCENARIO
    may_be_running = Path(os.path.realpath(path)).parent == plan.scenario.folder
    if (overwrite or (old and old.format_version == 1)) and not may_be_running:  # version 1 sealed nothing
        return SCENARIO
    others = ("scenario.ran.yaml" if number == 1 else f"scenario.ran-{number}.yaml" for number in count(1))
    return next(name for name in others if not is_users(folder / name)) if is_users(path) else SCENARIO


def _make_room(folder: Path, old: Manifest | None, new: Manifest, same_numbers: bool) -> list[Path]:
    """Keep in `previous/` what the new files would replace: the user's always, and ours if its numbers change.

    Returns the files of ours that the new study does not write.
    """
    names = dict.fromkeys([MANIFEST, *(old.files if old else _lost_files(folder)), *new.files])
    present = [folder / name for name in names if os.path.lexists(folder / name)]
    ours = [path for path in present if is_ours(path, old.hashes.get(path.name) if old else None)]
    staying = [path for path in present if path.suffix == ".yaml" and path.name not in new.files]
    moved = [path for path in present if path not in ours + staying]
    # Version 1's scenario.yaml may be the one being run, and is also the record of the tables that are set aside.
    of_old = [path for path in staying if old and path not in ours and path.is_file()]
    copied = [] if same_numbers else ours + of_old
    if moved or copied:
        set_aside(moved, copied)
    return [path for path in ours if path.name not in (MANIFEST, *new.files)]


def _lost_files(folder: Path) -> list[str]:
    """With no manifest to list them, the files that an earlier study may have left."""
    names = [*_outputs(folder), SCENARIO]
    return [name for name in names if name.endswith(".csv") or is_ours(folder / name)]


def _obstacle(folder: Path, plan: Plan) -> str | None:
    """Why the plan may not write here. It may if it only repeats or extends what the folder holds."""
    if os.path.lexists(folder) and not folder.is_dir():
        return "is a file"
    try:
        manifest = read_manifest(folder)
    except InputError:
        return "holds results that need a newer csilink"
    if manifest is None:
        found = [name for name in _outputs(folder) if is_users(folder / name)]
        return f"already holds {found[0]}" if found and not _was_ours(folder) else None
    before = stored_record(manifest, folder)
    if before is None or not continuation(before, record_of(plan.cases, folder)).asks_all:
        return "holds other results, which this scenario would not give again"
    return None


def _was_ours(folder: Path) -> bool:
    """Whether a folder whose manifest is lost or damaged has a study's store or results."""
    with suppress(InputError):
        return (folder / STORE).is_dir() or bool(read_run(folder))
    return False


def _outputs(folder: Path) -> list[str]:
    """The files that have the names of a study's tables and figures."""
    patterns = [f"{name}.csv" for name in TABLES]
    patterns += [f"{figure}.{kind}" for figure in ("*_vs_*", "angular_delay", "training") for kind in ("png", "pdf")]
    return sorted(path.name for pattern in patterns for path in folder.glob(pattern))
