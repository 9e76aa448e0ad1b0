"""A scenario's `codecs` list as single settings, each with a label of its own."""

import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from feedback_plugins.codeword_size import derived_parameters
from feedback_plugins.contract import Codec
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.params import Params
from feedback_plugins.registry import codec_class, create
from feedback_plugins.weights import read_weights
from simulator.scenario.keys import as_text, flattened, with_value
from simulator.scenario.problems import validated

MAX_SETTINGS = 1000
_SIZE_PARAMETERS = ("ratio", "length", "bits", "combination")
#: Stands for a default that another parameter overrides, so that no label shows it.
_DERIVED = object()
#: Pydantic's errors for a value that should have been a list, tuple, set or sequence.
_NOT_A_LIST = {"list_type", "tuple_type", "set_type", "frozen_set_type", "is_instance_of", "sequence_str"}


@dataclass(frozen=True)
class Setting:
    """A codec with one value for each parameter.

    label: the id, or the user's label, with the parameters that tell it from its kin. series: the label without the
    parameter that sets the report's size; plots join a series with a line. family: the label with no parameters.
    weights: a file to load in place of training. mismatch: whether its weights may be those of another band.
    fine_tunes: whether they are trained on.
    """

    id: str
    params: dict[str, Any]
    label: str
    series: str
    swept: tuple[str, ...] = ()
    weights: Path | None = None
    entry: int = 0
    mismatch: bool = False
    family: str = ""
    fine_tunes: bool = False

    def build(self, setup: Setup) -> Codec:
        return create(self.id, setup, **self.params)


def expand_codecs(entries: list[Any], folder: Path) -> list[Setting]:
    settings: list[Setting] = []
    for index, entry in enumerate(entries):
        settings += _expand_entry({"id": entry} if isinstance(entry, str) else entry, index, folder)
        if len(settings) > MAX_SETTINGS:
            raise InputError(f"codecs: over the limit of {MAX_SETTINGS} settings")
    families: dict[str, list[Setting]] = {}
    for setting in settings:
        families.setdefault(setting.label, []).append(setting)
    in_turn = {label: _labelled(kin) for label, kin in families.items()}
    labelled = [next(in_turn[setting.label]) for setting in settings]
    seen = set()
    for setting in labelled:
        if setting.label in seen:
            raise InputError(f"codecs.{setting.entry}: '{setting.label}' is listed twice")
        seen.add(setting.label)
    return labelled


def _expand_entry(entry: Any, index: int, folder: Path) -> list[Setting]:
    key = f"codecs.{index}"
    if not (isinstance(entry, dict) and isinstance(entry.get("id"), str)):
        raise InputError(f"{key}: should be a codec's id, or a mapping with an id, such as {{id: pca, ratio: 1/16}}")
    given = dict(entry)
    codec_id = given.pop("id")
    label = str(given.pop("label", codec_id))
    try:
        params_class = codec_class(codec_id).Params
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    lists = {name: values for name, values in flattened(given) if _is_sweep(params_class, name, values)}
    if not 0 < math.prod(map(len, lists.values())) <= MAX_SETTINGS:
        raise InputError(f"{key}: its lists should give from 1 to the limit of {MAX_SETTINGS} settings")
    settings = []
    for values in itertools.product(*lists.values()):
        single = dict(given)
        for name, value in zip(lists, values, strict=True):
            single = with_value(single, name, value)
        weights = None
        if str(single.get("weights")).endswith(".npz"):
            weights = (folder / Path(single.pop("weights")).expanduser()).resolve()
        elif "weights" in single and "weights" not in params_class.model_fields:
            raise InputError(f"{key}.weights: should be an .npz file that `csilink train --out` wrote")
        mismatch = False if "mismatch" in params_class.model_fields else single.pop("mismatch", False)
        if not isinstance(mismatch, bool):
            raise InputError(f"{key}.mismatch: should be true or false, not {mismatch!r}")
        fine_tunes = False
        if weights:
            header = _header_of(codec_id, weights, f"{key}.weights")
            fine_tunes = _asks_to_fine_tune(single, header)
            single = _with_trained_params(single, header, fine_tunes)
        params = validated(params_class, single, folder, key).model_dump(exclude_unset=True)
        setting = Setting(codec_id, params, label, label, tuple(lists), weights, index, mismatch)
        settings.append(replace(setting, fine_tunes=fine_tunes))
    return settings


def _is_sweep(params_class: type[Params], name: str, values: Any) -> bool:
    """A list sweeps a parameter, unless the parameter's type wants a list where one of its items would stand."""
    if not isinstance(values, list | tuple):
        return False
    items = values[:MAX_SETTINGS] or [object()]  # an empty list has no item to ask about
    return not any(_wants_list(params_class, name, item) for item in items)


def _wants_list(params_class: type[Params], name: str, value: Any) -> bool:
    try:
        params_class.model_validate(with_value({}, name, value))
    except ValidationError as error:
        steps = tuple(name.split("."))
        return any(each["type"] in _NOT_A_LIST and each["loc"][: len(steps)] == steps for each in error.errors())
    except Exception:  # a plugin's check of the whole may fail for want of the other parameters
        return False
    return False


def trained_params(header: dict[str, Any]) -> dict[str, Any]:
    """By dotted name, the parameters that the weights with this header were trained with."""
    return dict(flattened(codec_class(header["codec"]).stored_params(header["params"], header.get("revision", 1))))


def _header_of(codec_id: str, weights: Path, key: str) -> dict[str, Any]:
    try:
        header = read_weights(weights, header_only=True)[1]
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    if header.get("codec") != codec_id:
        raise InputError(f"{key}: {weights.name} holds weights of '{header.get('codec')}'")
    return header


def _asks_to_fine_tune(given: dict[str, Any], header: dict[str, Any]) -> bool:
    """In 0.1.0, whose weights have no revision, an entry could repeat the `train` that had made its weights."""
    if "train" not in given or not codec_class(header["codec"]).fine_tunes:
        return False
    trained = trained_params(header)
    repeats = all(trained.get(name) == value for name, value in flattened({"train": given["train"]}))
    return "revision" in header or not repeats


def _with_trained_params(given: dict[str, Any], header: dict[str, Any], fine_tunes: bool) -> dict[str, Any]:
    """`given`, with what it leaves unset as the weights were trained. Fine-tuning has a budget of its own."""
    trained, own = trained_params(header), dict(flattened(given))
    if fine_tunes:
        trained = {name: value for name, value in trained.items() if not name.startswith("train.")}
        if own.keys() & {"bits", "quantizer_bits"}:  # either asks for another quantiser
            trained = {name: value for name, value in trained.items() if name not in ("bits", "quantizer_bits")}
    params_class = codec_class(header["codec"]).Params
    defaults = dict(flattened(params_class.model_construct().model_dump(mode="json")))
    if (trained | own).get("bits") is not None:  # M stays that of the weights, even at the default ratio
        defaults.pop("ratio", None)
    for name, value in trained.items():
        known = name.partition(".")[0] in params_class.model_fields
        if known and name not in own and (name not in defaults or defaults[name] != value):
            given = with_value(given, name, value)
    return given


def _labelled(kin: list[Setting]) -> Iterator[Setting]:
    """Settings of one label, each with the parameters that tell it from the others."""
    values = _with_folders([_all_values(setting) for setting in kin])
    swept = {name for setting in kin for name in setting.swept}
    names = dict.fromkeys(name for own in values for name in own)
    differing = [name for name in names if name in swept or any(own.get(name) != values[0].get(name) for own in values)]
    # Training budgets and files often follow the ratio. They enter the label only if nothing else tells two apart.
    following = ("train", "weights", *(name for setting in kin for name in codec_class(setting.id).sized_with))
    main = [name for name in differing if name in swept or not name.startswith(following)]
    if len({tuple(str(own.get(name)) for name in main) for own in values}) == len(values):
        differing = main
    for setting, own in zip(kin, values, strict=True):
        told = {name: value for name, value in own.items() if name in differing and value is not _DERIVED}
        shown = {name: f" {name}={as_text(name, value)}" for name, value in told.items()}
        numeric = [name for name in shown if type(own[name]) in (int, float)]
        size = next((name for name in [*_SIZE_PARAMETERS, *numeric] if name in shown), None)
        series = setting.label + "".join(text for name, text in shown.items() if name != size)
        yield replace(setting, label=setting.label + "".join(shown.values()), series=series, family=setting.label)


def _with_folders(values: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A label shows a file by its name, but files of one name also by the folders in which they differ."""
    for name in {name for own in values for name, value in own.items() if isinstance(value, Path)}:
        paths = {own[name] for own in values if isinstance(own.get(name), Path)}
        if len({path.name for path in paths}) < len(paths):
            short = {path: path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths}
            values = [own | {name: short[own[name]]} if isinstance(own.get(name), Path) else own for own in values]
    return values


def _all_values(setting: Setting) -> dict[str, Any]:
    params = codec_class(setting.id).Params(**setting.params)
    values = dict(flattened(params.model_dump())) | dict.fromkeys(derived_parameters(params), _DERIVED)
    has_model = values.get("weights") or codec_class(setting.id).sized_with
    if has_model and "ratio" in values.keys() - setting.params.keys():  # the file has its own
        values["ratio"] = _DERIVED
    return {"id": setting.id} | values | {"weights": setting.weights or values.get("weights")}
