"""What a scenario leaves to its author's judgement, said before the run and kept with its results."""

import math
from collections.abc import Iterator

from feedback_plugins.contract import Codec
from simulator.bs.precoders import PRECODERS
from simulator.link.config import has_throughput
from simulator.link.timeline import Timeline, slots_for_a_turn
from simulator.scenario.codecs import Setting
from simulator.scenario.keys import as_text, flattened
from simulator.scenario.schema import Scenario
from simulator.scenario.sweep import Point
from simulator.study.planning.given_weights import conditions

_SETTLING_REPORTS = 20
_TURNS = 10  # of each user in a drop, for its throughput to be more than chance


def caveats(point: Point, trains: bool) -> Iterator[str]:
    scenario = point.scenario
    channel, link, estimation = scenario.channel, scenario.link, scenario.estimation
    yield from channel.caveats(link.users, trains)
    yield from channel.assumptions(scenario.setup, scenario.model_dump(exclude_unset=True))
    if link.users > 1 and not PRECODERS.lookup(link.precoder).keeps_apart:
        yield f"link.precoder is {link.precoder}, which does not keep users apart, so interference limits every codec."
    if has_throughput(scenario.setup, link):
        yield from _about_slots(scenario)
    if estimation.method != "ideal" and "snr_db" not in estimation.model_fields_set:
        yield f"The pilots are at {estimation.snr_db:g} dB (estimation.snr_db), whatever link.snr_db is."
    if scenario.feedback.reports > 1 and (scenario.uplink.loss or scenario.uplink.bit_error_rate):
        yield "The UE is not told of a lost report, so a codec that builds on earlier ones errs until it starts afresh."
    if trains and scenario.train_channel:
        tested, trained = (dict(flattened(conditions(scenario, name))) for name in ("channel", "train_channel"))
        if point.columns.keys() & {"train_channel", "train_channel.model"}:  # each row names its own
            del trained["channel.model"]
        other = [
            f"{key.removeprefix('channel.')} = {as_text(key, value)}"
            for key, value in trained.items()
            if tested.get(key, value) != value
        ]
        if other:
            yield f"Codecs are tested on {channel.model}, but trained with {', '.join(other)}."


def ratio_caveats(settings: list[Setting], codecs: list[Codec]) -> Iterator[str]:
    """Where the column `ratio` is not the entry's number, or does not compare codecs."""
    sizes = {}
    for setting, codec in zip(settings, codecs, strict=True):
        if codec.ratio is None or codec.reference:
            continue
        size = sizes[codec.view] = codec.setup.real_size(codec.view)
        asked = setting.params.get("ratio")
        if isinstance(asked, float) and not math.isclose(asked, codec.ratio):
            yield (
                f"A ratio of {as_text('ratio', asked)} is rounded to M = {codec.ratio * size:g} of N = {size:,}, so "
                f"the column ratio shows {codec.ratio:.4g}."
            )
    if len(set(sizes.values())) > 1:
        counts = " and ".join(f"{size:,} for {view}" for view, size in sizes.items())
        yield f"ratio is M/N in each codec's own view, and N is {counts}. Compare across views by bits."


def _about_slots(scenario: Scenario) -> Iterator[str]:
    setup, link = scenario.setup, scenario.link
    timeline = Timeline(setup, scenario.feedback.warmup, scenario.channel.doppler_hz)
    if timeline.doppler_hz is None:
        yield "The channel is known only at the reports, so for throughput it is held between them."
        if setup.delay_s and timeline.warmup < _SETTLING_REPORTS:
            yield (
                "Link adaptation learns what the delay costs from the warm-up alone, so bler may be above its target. "
                f"Raise feedback.warmup to {_SETTLING_REPORTS} if there are enough reports."
            )
    wanted = _TURNS * slots_for_a_turn(link, setup.tx)
    if link.selection == "proportional-fair" and link.users > 1 and timeline.scored_slots < wanted:
        yield (
            f"{link.users} users take turns in only {timeline.scored_slots} slots, so user_throughput_p5_mbps is low "
            f"by chance. Raise feedback.reports until a drop has {wanted:.0f} slots or more."
        )
