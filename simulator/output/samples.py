"""Each user's metrics for each report, read from a folder's store a few drops at a time."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feedback_plugins.errors import InputError, suggest
from simulator.analysis.tables import case_names
from simulator.metrics.averages import MeanInDecibels, Samples
from simulator.metrics.by_report import BLOCKS, DROP, PREFIX, RECEIVED, REPORT, SLOTS, TIME, USER, has_samples
from simulator.metrics.columns import COLUMNS, RATE, RATIO, SNR, THROUGHPUT
from simulator.output.manifest import STORE, SampledCase, SampleIndex
from simulator.output.selection import select
from simulator.study.planning.plan import Case
from simulator.study.storing.store import Store

#: In a frame's `attrs`, the columns in dB that are averaged as powers. A plugin's may not be known where it is read.
DECIBELS = "decibels"
_PLACES = (DROP, USER, REPORT)
_ROWS_AT_ONCE = 2**16


def sample_index(cases: list[Case], results: pd.DataFrame) -> SampleIndex:
    """Its columns are those of the results that have a value for one report."""
    plugins = cases[0].point.scenario.metric_columns if cases else []
    columns = [each for each in (*COLUMNS.values(), *plugins) if has_samples(each) and each.name in results]
    columns = [each for each in columns if results[each.name].notna().any()]
    return SampleIndex(
        columns=[RECEIVED, *(each.name for each in columns), *([SLOTS, BLOCKS] if THROUGHPUT in columns else [])],
        decibels=[each.name for each in columns if isinstance(each.average, MeanInDecibels)],
        cases=[
            SampledCase(
                names=case_names(case),
                key=case.key,
                drops=case.drops,
                snr_db=list(case.point.scenario.link.snr_db),
                first_report=case.point.scenario.feedback.warmup,
                period_s=case.point.scenario.feedback.period_s,
            )
            for case in cases
        ],
    )


@dataclass(frozen=True)
class SampledRun:
    """`scenario` is the file that would run the study again."""

    folder: Path
    scenario: str
    index: SampleIndex | None

    def lacking(self, cause: str) -> InputError:
        command = shlex.join(["csilink", "run", str(self.folder / self.scenario), "--out", str(self.folder)])
        return InputError(f"{self.folder} holds no samples of single reports: {cause}. To make them: {command}")


class StoredSamples:
    """Of one or more runs, by name. `settings` has a row for each of their cases and SNRs."""

    def __init__(self, runs: dict[str, SampledRun]) -> None:
        self._cases: list[tuple[SampledRun, SampledCase]] = []
        self.columns: list[str] = []
        self.decibels: list[str] = []
        rows = []
        for name, run in runs.items():
            if run.index is None:
                raise run.lacking("it is of a release that stored only each drop's means, or its run.json is lost")
            self.columns += [column for column in run.index.columns if column not in self.columns]
            self.decibels += run.index.decibels
            for case in run.index.cases:
                names = ({"run": name} if len(runs) > 1 else {}) | case.names
                rows += [(len(self._cases), names | {SNR.name: snr_db}) for snr_db in case.snr_db]
                self._cases.append((run, case))
        if not rows:
            raise InputError("there are no samples, since no codec finished")
        settings = pd.DataFrame([row for _, row in rows], [place for place, _ in rows]).astype({RATIO.name: float})
        self.settings = settings[[*settings.columns.drop(SNR.name), SNR.name]]
        # As categories, a name takes a byte in each row.
        self._kinds = {
            name: pd.CategoricalDtype(cells.dropna().unique())
            for name, cells in self.settings.items()
            if cells.dtype.kind not in "fiub"
        }

    def read(self, where: dict[str, Any], columns: Sequence[str] = ()) -> pd.DataFrame:
        return pd.concat(self.chunks(where, columns), ignore_index=True)

    def chunks(self, where: dict[str, Any], columns: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
        """The rows with the values `where`, with these metrics or all, in frames of a bounded size."""
        for of_case in self.cases(where, columns):
            yield from of_case

    def cases(self, where: dict[str, Any], columns: Sequence[str] = ()) -> Iterator[Iterator[pd.DataFrame]]:
        """As `chunks`, case by case."""
        for name in where.keys() - {*self.settings, *_PLACES}:
            raise InputError(f"samples cannot be chosen by '{name}'. {suggest(name, [*self.settings, *_PLACES])}")
        for name in set(columns) - set(self.columns):
            raise InputError(f"the samples have no metric '{name}'. {suggest(name, self.columns)}")
        places = {name: np.atleast_1d(where[name]) for name in _PLACES if name in where}
        for name, values in places.items():
            if values.dtype.kind not in "iu":
                raise InputError(f"{name} should be a whole number or a list of them, not {where[name]}")
        for place, rows in self.chosen(where).groupby(level=0, sort=False):
            run, case = self._cases[place]
            yield self._of_case(run, case, rows.astype(self._kinds), places, columns or self.columns)

    def chosen(self, where: dict[str, Any]) -> pd.DataFrame:
        """The rows of `settings` that `where` allows."""
        return select(self.settings, {name: value for name, value in where.items() if name in self.settings})

    def _of_case(
        self,
        run: SampledRun,
        case: SampledCase,
        settings: pd.DataFrame,
        places: dict[str, np.ndarray],
        columns: Sequence[str],
    ) -> Iterator[pd.DataFrame]:
        store, found = Store(run.folder / STORE), False
        if store.missing(case.key, case.drops):
            raise run.lacking(f"those of {case.names.get('label')} are missing from its hidden folder {STORE}")
        snrs = np.array([case.snr_db.index(snr_db) for snr_db in settings[SNR.name]])
        for drops, samples in store.runs(case.key, case.drops):
            _, users, reports, _ = samples[PREFIX + RATE.name].shape
            firsts = {DROP: drops.start, USER: 0, REPORT: case.first_report}
            axes = []
            for name, count in zip(_PLACES, (len(drops), users, reports), strict=True):
                along = np.arange(count)
                axes.append(along[np.isin(along + firsts[name], places[name])] if name in places else along)
            shape = len(axes[0]), len(axes[1]), len(axes[2]), len(snrs)
            for start in range(0, math.prod(shape), _ROWS_AT_ONCE):
                *at, snr = np.unravel_index(np.arange(start, min(start + _ROWS_AT_ONCE, math.prod(shape))), shape)
                within = [axis[each] for axis, each in zip(axes, at, strict=True)]
                cells: dict[str, np.ndarray] = {
                    name: (each + firsts[name]).astype(np.int32) for name, each in zip(_PLACES, within, strict=True)
                }
                cells[TIME] = cells[REPORT] * case.period_s
                cells |= {name: _values(samples, name, (*within, snrs[snr])) for name in columns}
                frame, found = settings.iloc[snr].reset_index(drop=True).assign(**cells), True
                frame.attrs[DECIBELS] = self.decibels
                yield frame
        if not found:
            asked = " and ".join(f"{name} = {values.tolist()}" for name, values in places.items())
            raise InputError(f"{case.names.get('label')} has no sample with {asked}")


def _values(samples: Samples, column: str, places: tuple[np.ndarray, ...]) -> np.ndarray:
    """A column that the codec cannot give is empty."""
    if PREFIX + column not in samples:
        return np.full(len(places[0]), np.nan, np.float32)
    return samples[PREFIX + column][places]
