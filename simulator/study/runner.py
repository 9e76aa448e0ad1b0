"""Carrying out a plan: train what is not cached, then score what is not stored."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from feedback_plugins.files import atomic_path
from simulator.streams import Links
from simulator.study.fitting import forget_training_drops, is_cached, weights_path
from simulator.study.plan import Case, Plan
from simulator.study.pools import Pool
from simulator.study.progress import progress_bar, say
from simulator.study.scoring import Entry, Scoring
from simulator.study.shelf import clear_shelf
from simulator.study.statistics import half_width, linearized
from simulator.study.store import Store

_TASK_BATCHES = 8
_MOST_TASK_DROPS = 256
_FIRST_ROUND_DROPS = 64  # fewer would give too rough an interval to stop on


def train(plan: Plan, cases: list[Case], pool: Pool) -> dict[str, str]:
    """Put the weights that `cases` need in the cache. Returns the cause for each case whose codec failed, by key."""
    needed = {recipe.weights for case in cases for recipe in case.recipes.values()}
    fits = [fit for fit in plan.fits.values() if weights_path(fit.key) in needed and not is_cached(fit.key)]
    fits.sort(key=lambda fit: fit.data_key)
    causes: dict[Path | None, str] = {}

    def keep(key: str, outcome: bytes | str) -> None:
        if isinstance(outcome, str):
            causes[weights_path(key)] = f"in training: {outcome}"
        elif not is_cached(key):
            with atomic_path(weights_path(key)) as scratch:
                scratch.write_bytes(outcome)

    if pool.local:
        try:
            for fit in fits:
                with progress_bar(f"Training {fit.codec.setting.label}") as progress:
                    keep(fit.key, fit.run({}, progress))
        finally:
            forget_training_drops()
    elif fits:
        with progress_bar(f"Training {len(fits)} codecs") as progress:
            for done, (fit, outcome) in enumerate(pool.run(fits), 1):
                keep(fit.key, outcome)
                progress(done / len(fits), fit.codec.setting.label)
    return {
        case.key: causes[recipe.weights]
        for case in cases
        for recipe in case.recipes.values()
        if recipe.weights in causes
    }


def execute(plan: Plan, store: Store, pool: Pool) -> tuple[list[Case], dict[str, str]]:
    """Returns the finished cases, each with the drops that it ran, and the cause for each that failed, by name."""
    for key in {case.key for case in plan.cases}:
        store.discard_damaged(key)
    cases = [
        replace(case, drops=min(case.drops, _FIRST_ROUND_DROPS)) if case.point.scenario.drops.until else case
        for case in plan.cases
    ]
    failures: dict[str, str] = {}
    notes_before = len(plan.notes)
    try:
        while True:
            failures |= train(plan, _unfinished(cases, store, failures), pool)
            _score(_unfinished(cases, store, failures), store, pool, failures)
            wide = {id(case.point) for case in cases if case.key not in failures and _too_wide(case, store, plan)}
            grown = [
                replace(case, drops=min(2 * case.drops, whole.drops)) if id(case.point) in wide else case
                for case, whole in zip(cases, plan.cases, strict=True)
            ]
            if [case.drops for case in grown] == [case.drops for case in cases]:
                break
            cases = grown
    finally:
        clear_shelf()
    if wide:
        plan.note(f"{len(wide)} point(s) ran all their test drops without reaching drops.until.half_width.")
    for note in plan.notes[notes_before:]:
        say(note)
    finished = [case for case in cases if case.key not in failures]
    return finished, {case.name: failures[case.key] for case in cases if case.key in failures}


def _unfinished(cases: list[Case], store: Store, failures: dict[str, str]) -> list[Case]:
    return [case for case in cases if case.key not in failures and store.missing(case.key, case.drops)]


def _too_wide(case: Case, store: Store, plan: Plan) -> bool:
    until = case.point.scenario.drops.until
    if until is None:
        return False
    values = linearized(store.get(case.key, case.drops), until.column)
    if values is None and not case.reference:
        plan.note(f"{case.setting.label} has no {until.column}, so drops.until does not wait for it.")
    return values is not None and not np.all(half_width(values) <= until.half_width)


def _score(cases: list[Case], store: Store, pool: Pool, failures: dict[str, str]) -> None:
    longest = {case.key: case for case in sorted(cases, key=lambda case: case.drops)}  # points may share a case
    gaps = {key: store.missing(key, case.drops) for key, case in longest.items()}
    total, done = sum(len(gap) for of_case in gaps.values() for gap in of_case), 0
    if not total:
        return
    with progress_bar("Scoring") as progress:
        for task, outcomes in pool.run(_tasks(list(longest.values()), gaps, failures)):
            for key, outcome in outcomes.items():
                if isinstance(outcome, str):
                    failures.setdefault(key, outcome)
                else:
                    store.put(key, task.drops, outcome)
            done += len(task.drops) * len(outcomes)
            progress(done / total, f"{done:,} codec-drops")


def _tasks(cases: list[Case], gaps: dict[str, list[range]], failures: dict[str, str]) -> Iterator[Scoring]:
    """Tasks lie on a fixed grid of drops, so that a resumed run and any number of workers meet the same batches."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        groups[case.group].append(case)
    for group, members in groups.items():
        channels, scenario = members[0].channels, members[0].point.scenario
        users = scenario.link.users
        size = min(_TASK_BATCHES * channels.batch_drops(users), _MOST_TASK_DROPS)
        for start in range(0, max(case.drops for case in members), size):
            entries: dict[range, list[Entry]] = defaultdict(list)
            for case in (case for case in members if case.key not in failures):
                for gap in gaps[case.key]:
                    if part := range(max(gap.start, start), min(gap.stop, start + size)):
                        entries[part].append(Entry(case.key, case.point.scenario.link_settings, case.recipes))
            for part, sharing in entries.items():
                links = Links(scenario.seed, "test", part.start * users, part.stop * users)
                yield Scoring(group, channels, links, users, sharing)
