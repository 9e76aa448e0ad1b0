"""`recovered.h5`: the bitstreams and the channels of the drops that `drops.keep` asks for."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from feedback_plugins.version import VERSION
from simulator.analysis.tables import case_names
from simulator.study.planning.plan import Case
from simulator.study.storing.store import Store
from simulator.study.tasks.keeping import TRUE

RECOVERED = "recovered.h5"
FORMAT_VERSION = 1


def write_recovered(path: Path, cases: list[Case], kept: Store) -> None:
    """A group for each case, or for each of its SNRs if its reports follow the SNR. See docs/results.md."""
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs.update(format="csilink-recovered", format_version=FORMAT_VERSION, csilink=VERSION)
        truths: dict[tuple[str, str, int], h5py.Dataset] = {}
        for case in (case for case in cases if case.kept_drops):
            groups: dict[str, h5py.Group] = {}
            truth = case.group, case.view, case.kept_drops
            for drops, arrays in kept.runs(case.key, case.kept_drops):
                true = arrays.pop(TRUE)
                for full_name, values in arrays.items():
                    part, _, name = full_name.partition(":")
                    if part not in groups:
                        groups[part] = file.create_group(str(len(file)))
                    _write(groups[part], name, drops, values, case.kept_drops)
                if truth not in truths:
                    _write(groups["0"], TRUE, drops, true, case.kept_drops)
            truths.setdefault(truth, groups["0"].get(TRUE))
            snr_db = case.point.scenario.link.snr_db
            for part, group in groups.items():
                group.attrs.update(_attributes(case), snr_db=snr_db if len(groups) == 1 else [snr_db[int(part)]])
                if TRUE not in group:
                    group[TRUE] = truths[truth]  # a hard link, which takes no room


def _write(group: h5py.Group, name: str, drops: range, values: np.ndarray, count: int) -> None:
    """Bitstreams are as wide as the longest of them, which may come in any run of drops."""
    shape = values.shape[1:]
    if name not in group:
        growing = {"maxshape": (count, *shape[:-1], None), "compression": "gzip"} if name.endswith("bits") else {}
        group.create_dataset(name, (count, *shape), values.dtype, **growing)
    if group[name].shape[-1] < shape[-1]:
        group[name].resize(shape[-1], axis=len(shape))
    group[name][drops.start : drops.stop, ..., : shape[-1]] = values


def _attributes(case: Case) -> dict[str, Any]:
    def as_json(data: Any) -> str:
        return json.dumps(data, default=lambda value: value.name if isinstance(value, Path) else str(value))

    names = case_names(case)
    decoders = [{"setup": asdict(spec.setup), "params": spec.setting.params} for spec in case.specs.values()]
    return {name: names.get(name, "") for name in ("codec", "label", "series", "additions", "causal")} | {
        "view": case.view,
        "warmup": case.point.scenario.feedback.warmup,
        "sweep": as_json(case.point.columns),
        "decoders": as_json(decoders),
    }
