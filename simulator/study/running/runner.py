"""Carrying out a plan: train what is not cached, then score what is not stored."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched

import numpy as np

from feedback_plugins.registry import codec_class
from simulator.metrics.averages import half_width
from simulator.metrics.columns import COLUMNS
from simulator.progress import listed, progress_bar, say
from simulator.streams import Links
from simulator.study.planning.plan import Case, Plan
from simulator.study.running.pools import Pool
from simulator.study.running.training import train
from simulator.study.storing import probes
from simulator.study.storing.hashing import INSTALLATION, digest
from simulator.study.storing.plugin_code import is_built_in
from simulator.study.storing.store import Store
from simulator.study.tasks.keeping import KeepingTask
from simulator.study.tasks.loaded_codecs import unload_codecs
from simulator.study.tasks.scoring import CaseSpec, ScoringTask

_FIRST_ROUND_DROPS = 64  # fewer would give too rough an interval to stop on
_CASES_KEPT_AT_ONCE = 8  # a task holds the channels of all its cases until it ends


def execute(plan: Plan, store: Store, pool: Pool) -> tuple[list[Case], dict[str, str]]:
    """Returns the finished cases, each with the drops that it ran, and the cause for each that failed, by name."""
    notes_before = len(plan.notes)
    try:
        wholes, failures = _prepare(plan, store, pool)
        cases = [
            replace(case, drops=min(case.drops, _FIRST_ROUND_DROPS)) if case.point.scenario.drops.until else case
            for case in wholes
        ]
        while True:
            _score(_unfinished(cases, store, failures), store, pool, failures)
            wide = {id(case.point) for case in cases if case.key not in failures and _too_wide(case, store, plan)}
            grown = [
                replace(case, drops=min(2 * case.drops, whole.drops)) if id(case.point) in wide else case
                for case, whole in zip(cases, wholes, strict=True)
            ]
            if [case.drops for case in grown] == [case.drops for case in cases]:
                break
            cases = grown
        _keep([case for case in cases if case.key not in failures], store.kept, pool, failures)
    finally:
        unload_codecs()
    if wide:
        plan.note(f"{len(wide)} point(s) ran all their test drops without reaching drops.until.half_width.")
    for note in plan.notes[notes_before:]:
        say(note)
    finished = [case for case in cases if case.key not in failures]
    return finished, {case.name: failures[case.key] for case in cases if case.key in failures}


def _prepare(plan: Plan, store: Store, pool: Pool) -> tuple[list[Case], dict[str, str]]:
    """Train, and give each case the key under which its stored drops, if it has any, are still right."""
    cases = [replace(case, key=store.latest(case.key)) for case in plan.cases]
    # A finished built-in codec is not trained again only to be checked, as on a colleague's machine.
    active = [case for case in cases if _has_weights(case) or not _built_in(case) or _lacks_drops(case, store)]
    failures = train(plan, active, pool)
    doubted = [case for case in active if case.key not in failures and _is_doubted(case, store)]
    outdated = _outdated(doubted, store, pool, failures)
    if outdated:
        labels = listed([case.setting.label for case in doubted if case.key in outdated])
        say(f"The stored drops of {labels} no longer come out the same, so they are scored again.")
    cases = [replace(case, key=store.following(case.key)) if case.key in outdated else case for case in cases]
    stored = {
        case.key: (case.setting.label, case.drops - sum(map(len, store.missing(case.key, case.drops))))
        for case in cases
        if case.key not in failures
    }
    if labels := listed([label for label, drops in stored.values() if drops]):
        say(f"Reused {sum(drops for _, drops in stored.values()):,} stored codec-drops of {labels}.")
    return cases, failures


def _lacks_drops(case: Case, store: Store) -> bool:
    return bool(store.missing(case.key, case.drops) or store.kept.missing(case.key, case.kept_drops))


def _built_in(case: Case) -> bool:
    return is_built_in(codec_class(case.setting.id)) and not case.plugins


def _has_weights(case: Case) -> bool:
    return all(spec.weights is None or spec.weights.exists() for spec in case.specs.values())


def _maker(case: Case) -> str:
    return digest(INSTALLATION, [spec.weights for spec in case.specs.values()])


def _is_doubted(case: Case, store: Store) -> bool:
    """A plugin may read any file, so it is always checked. Ours are once code, libraries or weights change."""
    makers = set(store.pieces(case.key).values())
    return bool(makers) and (not _built_in(case) or makers != {_maker(case)})


def _outdated(cases: list[Case], store: Store, pool: Pool, failures: dict[str, str]) -> set[str]:
    """The keys of those cases whose first stored drops do not come out the same again."""
    runs, probing = {}, {}
    for case in cases:
        count = min(probes.DROPS, case.channels.batch_drops(case.point.scenario.link.users))
        runs[case.key] = [min(store.pieces(case.key), key=lambda drops: drops.start)[:count]]
        probing[case.key] = replace(case, drops=runs[case.key][0].stop)
    outdated = set()
    for task, outcomes in pool.run(_tasks(list(probing.values()), runs, failures)):
        for key, outcome in outcomes.items():
            if isinstance(outcome, str):
                failures.setdefault(key, outcome)
            elif not probes.same_samples(outcome, store.get(key, task.drops.stop, task.drops.start)):
                outdated.add(key)
    return outdated


def _unfinished(cases: list[Case], store: Store, failures: dict[str, str]) -> list[Case]:
    return [case for case in cases if case.key not in failures and store.missing(case.key, case.drops)]


def _too_wide(case: Case, store: Store, plan: Plan) -> bool:
    until = case.point.scenario.drops.until
    if until is None:
        return False
    values = COLUMNS[until.column].by_drop(store.get(case.key, case.drops))
    if values is None and not case.reference:
        plan.note(f"{case.setting.label} has no {until.column}, so drops.until does not wait for it.")
    return values is not None and not np.all(half_width(values) <= until.half_width)


def _score(cases: list[Case], store: Store, pool: Pool, failures: dict[str, str]) -> None:
    longest = {case.key: case for case in sorted(cases, key=lambda case: case.drops)}  # points may share a case
    gaps = {key: store.missing(key, case.drops) for key, case in longest.items()}
    total, done = sum(len(gap) for of_case in gaps.values() for gap in of_case), 0
    if not total:
        return
    makers = {key: _maker(case) for key, case in longest.items()}
    with progress_bar("Scoring") as progress:
        for task, outcomes in pool.run(_tasks(list(longest.values()), gaps, failures)):
            for key, outcome in outcomes.items():
                if isinstance(outcome, str):
                    failures.setdefault(key, outcome)
                else:
                    store.put(key, task.drops, outcome, makers[key])
            done += len(task.drops) * len(outcomes)
            progress(done / total, f"{done:,} codec-drops")


def _keep(cases: list[Case], kept: Store, pool: Pool, failures: dict[str, str]) -> None:
    """Store the bits and channels of the drops that `drops.keep` asks for."""
    longest = {case.key: case for case in sorted(cases, key=lambda case: case.kept_drops) if case.kept_drops}
    for task, outcomes in pool.run(_keeping_tasks(list(longest.values()), kept)):
        for key, outcome in outcomes.items():
            if isinstance(outcome, str):
                failures.setdefault(key, outcome)
            else:
                kept.put(key, task.drops[: task.count], outcome, _maker(longest[key]))


def _keeping_tasks(cases: list[Case], kept: Store) -> list[KeepingTask]:
    groups: dict[tuple[str, int, int], list[Case]] = defaultdict(list)
    for case in cases:
        groups[case.group, case.drops, case.kept_drops].append(case)
    tasks = []
    for (_, drops, count), members in groups.items():
        size = members[0].channels.scored_drops(members[0].point.scenario.link.users)
        gaps = {case.key: kept.missing(case.key, count) for case in members}
        for start in range(0, count, size):
            batch = range(start, min(start + size, drops))
            keys = {key for key, runs in gaps.items() for gap in runs if gap.start < batch.stop and start < gap.stop}
            lacking = [case for case in members if case.key in keys]
            for few in batched(lacking, _CASES_KEPT_AT_ONCE, strict=False):
                for task in _tasks(list(few), {case.key: [batch] for case in few}, {}):
                    tasks.append(KeepingTask(**vars(task), count=count - start))
    return tasks


def _tasks(cases: list[Case], gaps: dict[str, list[range]], failures: dict[str, str]) -> Iterator[ScoringTask]:
    """Tasks lie on a fixed grid of drops, so that a resumed run and any number of workers meet the same batches."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        groups[case.group].append(case)
    for group, members in groups.items():
        channels, scenario = members[0].channels, members[0].point.scenario
        users, size = scenario.link.users, _task_drops(members[0])
        plugins = tuple(dict.fromkeys(plugin for case in members for plugin in case.plugins))
        for start in range(0, max(case.drops for case in members), size):
            by_part: dict[range, list[CaseSpec]] = defaultdict(list)
            for case in (case for case in members if case.key not in failures):
                for gap in gaps[case.key]:
                    if part := range(max(gap.start, start), min(gap.stop, start + size)):
                        by_part[part].append(CaseSpec(case.key, case.point.scenario.link_settings, case.specs))
            for part, sharing in by_part.items():
                links = Links(scenario.seed, "test", part.start * users, part.stop * users)
                yield ScoringTask(group, channels, links, users, sharing, tuple(scenario.metrics), plugins)


def _task_drops(case: Case) -> int:
    return case.channels.task_drops(case.point.scenario.link.users)
