"""Weights that a scenario names in place of training: the sizes that they bring, and whether they fit."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from feedback_plugins.contract import Codec
from feedback_plugins.errors import InputError
from feedback_plugins.registry import codec_class
from feedback_plugins.views import VIEWS, View, view_of
from feedback_plugins.weights import read_weights
from simulator.channels.model import Span
from simulator.channels.options import ChannelOptions, Sections
from simulator.scenario.codecs import Setting, trained_params
from simulator.scenario.keys import as_text, flattened, with_value
from simulator.scenario.problems import validated
from simulator.scenario.schema import Scenario
from simulator.study.storing.weights_cache import trained_spans

#: For each size of a `Setup` that weights may bring, its section and key in a scenario.
_KEYS = {
    **{name: ("bs", name) for name in ("rows", "columns", "polarizations")},
    **{name: ("ofdm", name) for name in ("subcarriers", "spacing_hz", "subbands", "subband_grid")},
    **{name: ("feedback", name) for name in ("taps", "first_tap")},
    "rx": ("ue", "antennas"),
}
#: The parameters that fine-tuning may change.
_TUNABLE = ("train", "quantizer_bits", "bits", "allocate")


def rank_file(path: Path, rank: int, top_rank: int) -> Path:
    """At rank auto an eigenvector codec has weights for each rank. Those of the lower ones lie beside the top one's."""
    return path if rank == top_rank else path.with_suffix(f".rank{rank}.npz")


def own_sizes(scenario: Scenario, settings: list[Setting]) -> Sections:
    """Defaults for the scenario: the sizes that its weights were trained at, unless a data file dictates others."""
    dictated = scenario.channel.dictated(scenario.model_dump(exclude_unset=True))
    sections: Sections = {}
    for setting in reversed(settings):  # of several, the first decides
        trained = _trained_at(setting)
        names = trained.keys() & _KEYS.keys()
        if setting.mismatch:
            names -= {"subcarriers", "spacing_hz"}
        if trained and not named_view(setting).cuts_taps:
            names -= {"taps", "first_tap"}
        if trained and not named_view(setting).per_layer:
            names -= {"subbands", "subband_grid"}
        for section, key in (_KEYS[name] for name in names):
            if key not in dictated.get(section, {}):
                sections.setdefault(section, {})[key] = trained["rx" if key == "antennas" else key]
        if "bandwidth_hz" in trained and not setting.mismatch and "spacing_hz" not in dictated.get("ofdm", {}):
            sections.setdefault("ofdm", {})["spacing_hz"] = trained["bandwidth_hz"] / scenario.ofdm.subcarriers
    if scenario.bs.model_fields_set:  # half of another array is no array that anyone meant
        sections.pop("bs", None)
    return sections


def with_nulls_of_weights(scenario: Scenario, settings: list[Setting]) -> Scenario | None:
    """The scenario with its file's null subcarriers kept, if it leaves that open and its weights expect them."""
    given = scenario.model_dump(exclude_unset=True)
    narrowed = scenario.channel.narrowed(given)
    if not narrowed or "keep_nulls" in given["channel"]:
        return None
    whole, used = narrowed
    setups = [_trained_at(setting) for setting in settings if not setting.mismatch]
    if not any(whole in (setup.get("subcarriers"), setup.get("subbands")) for setup in setups):
        return None
    for section, key in (_KEYS[name] for name in ("subcarriers", "subbands", "taps")):
        if given.get(section, {}).get(key) == used:  # it was cut down to the band without the nulls
            del given[section][key]
    return validated(Scenario, with_value(given, "channel.keep_nulls", True), scenario.folder)


def _trained_at(setting: Setting) -> dict[str, Any]:
    if setting.weights:
        return {"subband_grid": "equal"} | _header(setting.weights)["setup"]
    cls = codec_class(setting.id)
    return cls.pretrained_for(cls.Params(**setting.params))


def named_view(setting: Setting) -> View:
    """Its view, as far as that can be told without making the codec."""
    cls = codec_class(setting.id)
    chosen = getattr(cls.Params(**setting.params), "view", None)  # a plugin's own parameter may mean something else
    return VIEWS.get(str(chosen)) or view_of(cls)


def _header(path: Path) -> dict[str, Any]:
    return read_weights(path, header_only=True)[1]


def check_weights(path: Path, codec: Codec, fine_tunes: bool) -> list[Span]:
    """Refuse weights of another codec, other parameters or other sizes. Returns the file drops that they trained on."""
    header = _header(path)
    if header.get("codec") != codec.id:
        raise InputError(f"{path.name} holds weights of '{header.get('codec')}'")
    if header.get("revision", 1) > codec.revision:
        raise InputError(f"{path.name} is of revision {header['revision']} of the codec, which needs a newer one")
    sizes = ["rows", "columns", "polarizations", *view_of(codec).sizes]
    if codec.predicts:
        sizes.append("delay_s")
    if not codec.causal:
        sizes.append("reports")
    ours = dict(flattened(codec.params.model_dump(mode="json"))) | {name: asdict(codec.setup)[name] for name in sizes}
    theirs = {"subband_grid": "equal"} | header["setup"] | trained_params(header)
    for name, value in ours.items():
        tunable = codec.fine_tunes and name.partition(".")[0] in _TUNABLE
        if theirs.get(name, value) != value and not (tunable and fine_tunes):
            way_out = ". Add train to fine-tune them for that" if tunable else ""
            raise InputError(f"{path.name} was trained with {name} = {theirs[name]}, not {value}{way_out}")
    return [Span(*span) for span in trained_spans(header)]


def check_band(setting: Setting, scenario: Scenario) -> list[str]:
    """Refuse weights of another band, unless the entry asks for a mismatch. Returns notes on all that differs."""
    trained, setup = _trained_at(setting), scenario.setup
    if not trained:
        if setting.mismatch:
            raise InputError("mismatch is for weights that are loaded, and this entry has none")
        return []
    notes, subcarriers = [], trained.get("subcarriers", setup.subcarriers)
    bandwidth_hz = trained.get("bandwidth_hz") or subcarriers * trained["spacing_hz"]
    if subcarriers != setup.subcarriers or not math.isclose(bandwidth_hz, setup.bandwidth_hz, rel_tol=0.01):
        bands = (
            f"trained on {subcarriers} subcarriers over {bandwidth_hz / 1e6:.4g} MHz, but ofdm.subcarriers and "
            f"ofdm.spacing_hz give {setup.subcarriers} over {setup.bandwidth_hz / 1e6:.4g} MHz"
        )
        if not setting.mismatch:
            raise InputError(f"the weights were {bands}. To test them on another band, add mismatch: true beside them")
        notes.append(f"{setting.label} was {bands}.")
    if setting.weights and not setting.fine_tunes:
        theirs = dict(flattened(_header(setting.weights).get("conditions", {})))
        ours = dict(flattened(conditions(scenario, "channel")))
        if setup.reports > 1 and trained["reports"] > 1:
            theirs["feedback.period_s"], ours["feedback.period_s"] = trained["period_s"], setup.period_s
        other = [f"{key} = {as_text(key, theirs[key])}" for key in theirs if ours.get(key, theirs[key]) != theirs[key]]
        if other:
            notes.append(f"{setting.label} was trained under other conditions: {', '.join(other)}.")
    return notes


def conditions(scenario: Scenario, section: str) -> dict[str, Any]:
    """What else shapes the drops of `channel` or `train_channel`, for the record that weights keep.

    An option in which the members of a mix differ is the list of their values.
    """
    trained = list(scenario.train_channels.values()) if section == "train_channel" else []
    members = [_without_files(channel) for channel in trained or [scenario.channel]]
    channel = {}
    for name in dict.fromkeys(name for member in members for name in member):
        values = [member[name] for member in members if name in member]
        channel[name] = values[0] if values.count(values[0]) == len(values) else values
    return {
        "channel": channel,
        "bs": scenario.bs.model_dump(include={"horizontal_spacing", "vertical_spacing"}),
        "estimation": scenario.estimation.model_dump(),
    }


def _without_files(channel: ChannelOptions) -> dict[str, Any]:
    paths = {name for name, value in channel if isinstance(value, Path)}
    return channel.model_dump(mode="json", exclude=paths | channel.covered_by_contents | {"csinet_rho"})
