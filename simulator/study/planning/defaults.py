"""The defaults that follow from a study's codecs, their weights and its channel."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from feedback_plugins.contract import Codec
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.registry import codec_class
from feedback_plugins.views import view_of
from simulator.channels.checks import check_model
from simulator.channels.options import ChannelOptions
from simulator.channels.source import ChannelSource
from simulator.channels.survey import MOST_CUT, Survey, choose_taps, cut_shares
from simulator.scenario.codecs import Setting, expand_codecs
from simulator.scenario.loading import ScenarioLike, load_with_origin
from simulator.scenario.schema import Scenario
from simulator.scenario.sweep import Point, expand_sweep
from simulator.study.failures import blame
from simulator.study.planning.given_weights import named_view, own_sizes, with_nulls_of_weights
from simulator.study.planning.subbands import nr_subbands, subband_note
from simulator.study.storing.plugin_code import is_built_in

MAX_CASES = 50_000
_WORKING_LOSS_DB = 20  # channels this near to unit power are on the SNR's scale already


def complete_points(scenario: Scenario) -> tuple[list[tuple[Point, list[Setting]]], list[str]]:
    """The points of the sweep with nothing left open, each with its codec settings, and what the user is to be told."""
    points, expanded = expand_sweep(scenario), {}
    for point in points:
        entries = repr(point.scenario.codecs)
        if entries not in expanded:
            expanded[entries] = expand_codecs(point.scenario.codecs, scenario.folder)
        if len(points) * len(expanded[entries]) > MAX_CASES:
            raise InputError(f"sweep: points × codec settings are over the limit of {MAX_CASES:,}")
    samples = [_sample(setting, points[0]) for settings in expanded.values() for setting in settings]
    completer = _Completer(samples, _tested_alike(points))
    completed = []
    given_at: dict[str, list[Point]] = {}
    for point in points:
        settings, completer.notes = expanded[repr(point.scenario.codecs)], []
        try:
            completed.append((replace(point, scenario=completer.complete(point.scenario, settings)), settings))
        except InputError as error:
            raise InputError(f"sweep: at {point.name}: {error}") if point.columns else error from None
        for note in completer.notes:
            given_at.setdefault(note, []).append(point)
    return completed, [note + _where(some, points) for note, some in given_at.items()]


def first_use(given: ScenarioLike, codec_id: str) -> tuple[Setup, dict[str, Any]]:
    """The sizes and parameters of this codec's first setting in a scenario, without its training budget.

    If the scenario does not list the codec, they are the sizes of its first point, and no parameters.
    """
    scenario, origin = load_with_origin(given)
    with origin.locating():
        points = complete_points(scenario)[0]
    for point, settings in points:
        for setting in settings:
            if setting.id == codec_id:
                return point.scenario.setup, {name: each for name, each in setting.params.items() if name != "train"}
    return points[0][0].scenario.setup, {}


def _where(some: list[Point], points: list[Point]) -> str:
    """For a note that holds at only `some` points: the swept values that they alone share, or else the first few."""
    if len(some) == len(points):
        return ""
    shared = {key: value for key, value in some[0].columns.items() if all(each.columns[key] == value for each in some)}
    if sum(shared.items() <= point.columns.items() for point in points) == len(some):
        return f" (At {replace(some[0], columns=shared).name}.)"
    return f" (At {'; '.join(point.name for point in some[:3])}{', and others' if len(some) > 3 else ''}.)"


def _training_name(scenario: Scenario) -> str | None:
    """The same for points whose `train_channel` can give them the same weights, if they keep the same taps."""
    channels = [channel.model_dump_json() for channel in scenario.train_channels.values()]
    band = scenario.ofdm.subcarriers, scenario.ofdm.spacing_hz
    return repr((channels, band, scenario.arrays, scenario.feedback.reports)) if channels else None


def _tested_alike(points: list[Point]) -> dict[str | None, dict[Survey, Scenario]]:
    """For each `_training_name`, the delay profiles that are tested on, each with a point that has it."""
    groups: dict[str | None, dict[Survey, Scenario]] = {}
    for scenario in (point.scenario for point in points):
        if name := _training_name(scenario):
            survey = Survey.of(scenario.channel, scenario.setup, scenario.arrays)
            groups.setdefault(name, {}).setdefault(survey, scenario)
    return groups


def _sample(setting: Setting, point: Point) -> Codec | type[Codec]:
    """What its view is read from. A codec may refuse sizes that are not final yet, and then its class stands in."""
    with suppress(Exception):
        return setting.build(point.scenario.setup)
    return type(setting.id, (codec_class(setting.id),), {"view": named_view(setting).name})


class _Completer:
    """`codecs` are those of the whole study, so that all its points are compared on one grid.

    The channels that are `tested_alike` keep the same taps, so that one trained model meets them all.
    """

    def __init__(
        self, codecs: list[Codec | type[Codec]], tested_alike: dict[str | None, dict[Survey, Scenario]]
    ) -> None:
        self.codecs, self.tested_alike = codecs, tested_alike
        self.notes: list[str] = []
        self.checked: set[ChannelOptions] = set()
        self.tap_shares, self.median_loss_db = cache(Survey.tap_shares), cache(Survey.median_loss_db)

    def complete(self, scenario: Scenario, settings: list[Setting]) -> Scenario:
        alike = self.tested_alike.get(_training_name(scenario), {})
        for each in (scenario, *alike.values()):
            self._check_channel_plugins(each)
        if with_nulls := with_nulls_of_weights(scenario, settings):
            scenario = with_nulls
            self.notes.append(
                "channel.keep_nulls is true, since the loaded weights expect the file's null subcarriers. They lower "
                "ρ and the rates of every codec: train again to leave them out."
            )
        sizes = own_sizes(scenario, settings)
        scenario = self._on_one_grid(self._with_subbands(scenario.with_defaults(sizes)))
        scenario = self._with_taps(scenario, alike, of_weights="taps" in sizes.get("feedback", {}))
        for section in scenario.channels:
            scenario = self._with_link_budget(scenario, section)
        return scenario

    def _check_channel_plugins(self, scenario: Scenario) -> None:
        """Before a survey is the first to draw from one."""
        for section, options in scenario.channels.items():
            if is_built_in(type(options)) or options in self.checked:
                continue
            self.checked.add(options)
            try:
                check_model(ChannelSource(options, scenario.setup, scenario.arrays, trains=False))
            except Exception as error:
                raise InputError(f"{section}.model: {options.model}: {blame(error)}") from None

    def _with_subbands(self, scenario: Scenario) -> Scenario:
        if not any(codec.nr_subbands for codec in self.codecs):
            return scenario
        scenario = scenario.with_defaults({"ofdm": nr_subbands(scenario)})
        if note := subband_note(scenario.setup):
            self.notes.append(note)
        return scenario

    def _on_one_grid(self, scenario: Scenario) -> Scenario:
        if not any(view_of(codec).per_layer for codec in self.codecs):
            return scenario
        scenario = scenario.with_defaults({"link": {"granularity": "subband"}})
        if scenario.link.granularity == "subcarrier":
            self.notes.append(
                "link.granularity is subcarrier, but eigenvector codecs have one precoder for each subband, "
                "so the others' rates have an advantage."
            )
        return scenario

    def _with_taps(self, scenario: Scenario, alike: dict[Survey, Scenario], of_weights: bool) -> Scenario:
        channel, feedback, given = scenario.channel, scenario.feedback, scenario.feedback.model_fields_set
        survey = Survey.of(channel, scenario.setup, scenario.arrays)
        # A bound without a codeword sends nothing of its view.
        used = any(view_of(codec).cuts_taps and (codec.ratio or not codec.reference) for codec in self.codecs)
        if feedback.taps == scenario.ofdm.subcarriers:
            return scenario
        if of_weights or channel.fixes_taps(scenario.setup) or {"taps", "first_tap"} <= given:
            if used and not channel.slow:
                self._note_cut(scenario, survey)
            return scenario
        if fixing := [other.feedback for other in alike.values() if other.channel.fixes_taps(other.setup)]:
            scenario = scenario.with_defaults({"feedback": fixing[0].model_dump(include={"taps", "first_tap"})})
            if used:
                self._note_cut(scenario, survey)
            return scenario
        taps, first_tap = choose_taps(
            [self.tap_shares(each) for each in alike or [survey]],
            feedback.taps if "taps" in given else None,
            feedback.first_tap if "first_tap" in given else None,
        )
        scenario = scenario.with_defaults({"feedback": {"taps": taps, "first_tap": first_tap}})
        if used:
            self.notes.append(
                f"The kept taps follow the channel's delays: feedback.taps is {taps} and first_tap is {first_tap}."
            )
            self._note_cut(scenario, survey)
        return scenario

    def _note_cut(self, scenario: Scenario, survey: Survey) -> None:
        taps, first_tap = scenario.feedback.taps, scenario.feedback.first_tap
        cut = cut_shares(self.tap_shares(survey), taps, first_tap).mean()
        if cut > MOST_CUT:
            self.notes.append(
                f"Keeping {taps} taps from {first_tap} cuts about {cut:.0%} of the channel's energy. "
                "nmse_db leaves that out, and nmse_full_db counts it."
            )

    def _with_link_budget(self, scenario: Scenario, section: str) -> Scenario:
        channel = scenario.channels[section]
        if not channel.path_loss or "reference_loss_db" in channel.model_fields_set:
            return scenario
        if section != "channel" and "reference_loss_db" in scenario.channel.model_fields_set:
            return scenario  # it has inherited the user's
        loss_db = self.median_loss_db(Survey.of(channel, scenario.setup, scenario.arrays))
        if abs(loss_db) <= _WORKING_LOSS_DB:
            return scenario
        self.notes.append(f"{section}.reference_loss_db is not set, so it is the median user's loss, {loss_db:g} dB.")
        return scenario.with_defaults({section: {"reference_loss_db": loss_db}})
