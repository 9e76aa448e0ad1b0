"""Stored samples as the tables and pictures of a study."""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pandas as pd

from simulator.analysis import comparisons
from simulator.analysis.comparisons import Row
from simulator.analysis.findings import findings
from simulator.analysis.published import is_published, published_cells
from simulator.analysis.savings import savings
from simulator.metrics.averages import Samples
from simulator.metrics.columns import BIT_RATIO, BITS, BLER, CHANNEL_USES, COLUMNS, RANK, RESULT_COLUMNS, names_of
from simulator.scenario.keys import as_text
from simulator.study.planning.plan import Case, Plan
from simulator.study.storing.store import GAIN, HISTORY, TRAINING_GAIN, Store

#: For each column that names a codec, the column of its additions to the published method. Only a table in which some
#: codec has any holds it.
ADDITIONS = {"label": "additions", "series": "additions", "baseline": "baseline_additions"}
#: Likewise, the column that is false if it looks ahead. The results always hold it.
CAUSAL = {"label": "causal", "series": "causal", "baseline": "baseline_causal"}
MARK_COLUMNS = list(dict.fromkeys([*ADDITIONS.values(), *CAUSAL.values()]))


@dataclass
class StudyTables:
    """frames: by file name, `results` first. pictures: one drop's G [tx, tap], as it was and by label as recovered.

    notes: what the reader should know of these results, besides the plan's notes.
    """

    frames: dict[str, pd.DataFrame]
    pictures: dict[str, np.ndarray] = field(default_factory=dict)
    original: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)


def make_tables(plan: Plan, cases: list[Case], store: Store) -> StudyTables:
    rows: dict[str, list[Row]] = {name: [] for name in ("results", "costs", "training", "differences", "savings")}
    tables, taken = StudyTables({}), {}
    for index, (_, group) in enumerate(groupby(cases, key=lambda case: id(case.point))):
        of_point, compared = list(group), {}
        for case in of_point:
            samples = store.get(case.key, case.drops)
            compared[case.key] = _needed_to_compare(case, samples)
            rows["results"] += _result_rows(case, samples)
            rows["costs"].append(_cost_row(case, samples))
            rows["training"] += training_rows(case.point.columns | {"label": case.setting.label}, samples)
            if index == 0 and "picture/original" in samples:
                tables.original = samples["picture/original"]
                if not case.reference or all(each.reference for each in of_point):
                    name = " ".join(filter(None, [case.setting.label, _marks(case), "" if case.causal else "†"]))
                    tables.pictures[name] = samples["picture/recovered"]
        baselines, others = comparisons.sides(of_point, plan.scenario.baseline)
        if any(not case.reference for case in others):  # otherwise there was no choice to speak of
            taken[baselines[0].setting.series] = True
        if others:
            rows["differences"] += comparisons.differences(baselines, others, compared)
            rows["savings"] += savings(baselines, others, compared)
    tables.frames = {"results": _results(plan, rows.pop("results"))}
    tables.frames |= {name: pd.DataFrame(found) for name, found in rows.items() if found}
    tables.frames = {name: _with_mark_columns(frame, cases) for name, frame in tables.frames.items()}
    tables.notes = _findings(tables.frames["results"], cases) if cases else []
    if taken and plan.scenario.baseline is None:
        names = " or ".join(list(taken)[:3])
        if len(taken) > 3:
            names += ", and so on"
        tables.notes.append(f"The baseline of the comparisons is {names}. Set baseline to choose another.")
    return tables


def case_names(case: Case) -> Row:
    """Its cells in the columns that say which case a row belongs to."""
    setting = case.setting
    names = case.point.columns | {"codec": setting.id, "label": setting.label, "series": setting.series}
    names |= {"causal": case.causal, "reference": case.reference, "ratio": case.ratio}
    return names | ({ADDITIONS["label"]: _marks(case)} if case.additions else {})


def _marks(case: Case) -> str:
    return " ".join(f"+{name}" for name in case.additions)


def _with_mark_columns(frame: pd.DataFrame, cases: list[Case]) -> pd.DataFrame:
    """`frame`, with the columns of `ADDITIONS` and `CAUSAL`. A codec's additions may follow the point of the sweep."""
    swept = [name for name in (cases[0].point.columns if cases else []) if name in frame]
    named = {
        (name, *(as_text(key, case.point.columns[key]) for key in swept)): case
        for case in cases
        for name in (case.setting.series, case.setting.label)
    }
    for column in filter(frame.__contains__, ADDITIONS):
        rows = frame[[column, *swept]].itertuples(index=False)
        found = [named[name, *map(as_text, swept, values, strict=True)] for name, *values in rows]
        if ADDITIONS[column] not in frame and any(case.additions for case in found):
            frame = frame.assign(**{ADDITIONS[column]: [_marks(case) or None for case in found]})
        if CAUSAL[column] not in frame and not all(case.causal for case in found):
            frame = frame.assign(**{CAUSAL[column]: [case.causal for case in found]})
    return frame


def _needed_to_compare(case: Case, samples: Samples) -> Samples:
    """Only these are held for all the cases of a point at once."""
    columns = [BITS, CHANNEL_USES, BLER, *comparisons.compared_columns(case)]
    names = {name for column in columns if column.average for name in column.average.inputs}
    return {name: samples[name] for name in names & samples.keys()}


def _results(plan: Plan, rows: list[Row]) -> pd.DataFrame:
    names = [*plan.scenario.sweep, *RESULT_COLUMNS, *names_of(plan.scenario.metric_columns)]
    if any(TRAINING_GAIN in row for row in rows):
        names.append(TRAINING_GAIN)
    results = pd.DataFrame(rows)
    results = results.reindex(columns=[*names, *filter(is_published, results)])
    absent = [column for column in COLUMNS.values() if column.optional and results[column.name].isna().all()]
    if all(point.scenario.link.rank != "auto" for point in plan.points):
        absent.append(RANK)
    return results.drop(columns=names_of(absent)).astype({"ratio": float})


def _findings(results: pd.DataFrame, cases: list[Case]) -> list[str]:
    scenarios = [case.point.scenario for case in cases for _ in case.point.scenario.link.snr_db]
    by_row = np.array([(each.link.bler_target, each.uplink.loss, each.uplink.bit_error_rate) for each in scenarios])
    return findings(results, *by_row.T)


def _result_rows(case: Case, samples: Samples) -> list[Row]:
    scenario = case.point.scenario
    summary: dict[str, np.ndarray] = {}
    for column in (*COLUMNS.values(), *scenario.metric_columns):
        if case.view in column.views:
            summary |= column.estimate(samples)
    if BITS.name in summary:
        summary[BIT_RATIO.name] = summary[BITS.name] / (32 * scenario.setup.real_size())
    fixed = case_names(case) | {"drops": case.drops} | published_cells(case)
    if GAIN in samples:
        fixed[TRAINING_GAIN] = float(samples[GAIN])
    return [
        fixed | {"snr_db": snr_db} | {name: values[at] for name, values in summary.items()}
        for at, snr_db in enumerate(scenario.link.snr_db)
    ]


def _cost_row(case: Case, samples: Samples) -> Row:
    # The median leaves out the first batch's compilation.
    times = {f"{side}_ms": 1e3 * np.median(samples[f"{side}_s"]) for side in ("encode", "decode")}
    sizes = {name.removeprefix("cost/"): float(value) for name, value in samples.items() if name.startswith("cost/")}
    minutes = samples.get("history/minutes", np.zeros(0))
    training = {"epochs": len(minutes), "train_minutes": minutes[-1]} if len(minutes) else {}
    return case.point.columns | {"label": case.setting.label} | times | sizes | training


def training_rows(names: Row, samples: Samples) -> list[Row]:
    """A row for each epoch in the `history/` arrays, opening with `names`."""
    if not set(HISTORY) <= samples.keys():
        return []
    history = {name.removeprefix("history/"): samples[name] for name in HISTORY}
    epochs = pd.DataFrame(history).rename_axis("epoch").reset_index().to_dict("records")
    return [names | epoch for epoch in epochs]
