"""Where a scenario's test, training and validation drops come from. They never overlap."""

from collections.abc import Sequence
from dataclasses import replace

from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from simulator.channels.model import Span
from simulator.scenario.schema import Scenario
from simulator.streams import Links, Split
from simulator.study.tasks.specs import ChannelSpec
from simulator.study.tasks.training_drops import Share, SplitDrops

_LEARNED_FROM: tuple[Split, ...] = "train", "validation"


def training_channels(scenario: Scenario, setup: Setup) -> list[ChannelSpec]:
    """One, or the members of a mix."""
    members = [options.for_training_only() for options in scenario.train_channels.values()] or [scenario.channel]
    return [ChannelSpec(options, setup, scenario.arrays, trains=True) for options in members]


def split_drops(channels: list[ChannelSpec], seed: int, split: Split, wanted: int) -> SplitDrops:
    """Each channel gives an equal share of the `wanted` drops, or as many as its file has."""
    shares, start = [], 0
    for index, spec in enumerate(channels):
        count = max(len(range(index, wanted, len(channels))), min(wanted, 1))
        available = spec.source().available(split)
        # Models get link numbers of their own, or two that differ in one option would draw nearly the same drops.
        links = (start, start + count) if available is None else (0, min(count, available))
        shares.append(Share(spec, Links(seed, split, *links)))
        start += count
    return SplitDrops(tuple(shares))


def testing_channels(scenario: Scenario, trains: bool, learned_from: Sequence[Span] = ()) -> ChannelSpec:
    """`trains`: whether the study needs training drops. `learned_from`: the drops that loaded weights have seen."""
    spec = ChannelSpec(scenario.channel, scenario.setup, scenario.arrays, trains and not scenario.train_channel)
    members = training_channels(scenario, scenario.setup) if trains and scenario.train_channel else []
    for key, member in zip(scenario.train_channels, members, strict=False):
        source = member.source()
        if any(_meets(spec, source.span(split)) for split in _LEARNED_FROM if source.available(split)):
            way_out = (
                "Give it a file of other drops" if len(members) > 1 else "Remove train_channel to have the file split"
            )
            raise InputError(f"{key}.path: it has the test drops. {way_out}")
    for span in learned_from:
        spec = replace(spec, trains=True) if _meets(spec, span) else spec
        if _meets(spec, span):
            way_out = f"Test on its first {span.start:,} at most" if span.start else "Test on another file"
            raise InputError(f"drops.test: a codec's weights were trained on drops of channel.path. {way_out}")
    return spec


def _meets(testing: ChannelSpec, trained: Span | None) -> bool:
    tested = testing.source().span("test") if trained else None
    return bool(tested and trained and tested.digest == trained.digest and tested.stop > trained.start)
