"""Trained weights, copied from the cache to a folder of the user's."""

import filecmp
import os
import re
import shutil
from itertools import count
from pathlib import Path

import pandas as pd

from feedback_plugins.errors import InputError
from feedback_plugins.storage.files import atomic_path
from feedback_plugins.weights import read_weights
from simulator.analysis.tables import training_rows
from simulator.output.figures import save_figure, training_figure
from simulator.output.own_files import is_users, set_aside
from simulator.study.planning.given_weights import rank_file
from simulator.study.planning.plan import Plan
from simulator.study.storing.weights_cache import is_cached, weights_path


def weights_files(plan: Plan, folder: Path, overwrite: bool) -> dict[str, Path]:
    """A file for each fit's key, named after its label. Other weights are never in the way."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose another --out")
    targets: dict[str, Path] = {}
    for case in plan.cases:
        keys = {rank: spec.weights.stem for rank, spec in case.specs.items() if spec.weights}
        if not keys or keys[max(keys)] in targets or keys[max(keys)] not in plan.fits:
            continue
        stem = re.sub(r"[^\w-]+", "_", case.setting.label).strip("_")
        if folder / f"{stem}.npz" in targets.values():  # the same label at another point of the sweep
            stem += "_" + re.sub(r"[^\w-]+", "_", case.point.name)
        targets |= {key: rank_file(folder / f"{stem}.npz", rank, max(keys)) for rank, key in keys.items()}
    for key, target in targets.items():
        if os.path.lexists(target) and not (overwrite or _holds(target, key)):
            raise InputError(f"{target} holds other weights. Choose another --out, or add --overwrite")
    return targets


def export_weights(plan: Plan, targets: dict[str, Path]) -> list[Path]:
    """Copy those that are trained, and draw their losses. Returns the files written."""
    written, history = [], []
    trained = {key: target for key, target in targets.items() if is_cached(key)}
    # Other weights may be the only copy of a long training, so they are kept too.
    if others := [target for key, target in trained.items() if os.path.lexists(target) and not _holds(target, key)]:
        set_aside(others)
    for key, target in trained.items():
        if not target.exists():
            with atomic_path(target) as scratch:
                shutil.copyfile(weights_path(key), scratch)
        written.append(target)
        spec = plan.fits[key].codec
        codec = spec.build({})
        marks = {"additions": " ".join(f"+{name}" for name in codec.additions) or None, "causal": codec.causal}
        history += training_rows({"label": spec.setting.label} | marks, read_weights(target)[0])
    if history:
        stems = ("training" if number == 1 else f"training-{number}" for number in count(1))
        pairs = ([written[0].with_name(f"{stem}.{kind}") for kind in ("png", "pdf")] for stem in stems)
        paths = next(pair for pair in pairs if not any(map(is_users, pair)))
        save_figure(training_figure(pd.DataFrame(history)), *paths)
        written.append(paths[0])
    return written


def _holds(target: Path, key: str) -> bool:
    return target.is_file() and is_cached(key) and filecmp.cmp(target, weights_path(key), shallow=False)
