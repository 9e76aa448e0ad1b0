"""The scenario's JSON Schema, for editors."""

from typing import Any

from feedback_plugins.registry import codec_class, codec_ids
from simulator.bs.precoders import PRECODERS
from simulator.channels.config import CHANNEL_MODELS
from simulator.channels.options import ChannelOptions
from simulator.scenario.schema import Scenario

_FRACTION = {"type": "string", "pattern": r"^\s*[-+0-9.eE]+\s*(/\s*[-+0-9.eE]+\s*)?$"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def json_schema() -> dict[str, Any]:
    """With every plugin that is known now, so that a user's own are in it too."""
    schema = Scenario.model_json_schema()
    definitions = schema["$defs"]
    definitions |= _channel_definitions()
    for definition in definitions.values():
        _loosen(definition, sweeps=False)
    definitions["LinkConfig"]["properties"]["precoder"]["enum"] = PRECODERS.names()
    snr = definitions["LinkConfig"]["properties"]["snr_db"]
    definitions["LinkConfig"]["properties"]["snr_db"] = {
        "anyOf": [snr, snr["items"]],
        "description": snr["description"],
    }
    entries: list[dict[str, Any]] = [{"enum": codec_ids()}]
    for codec_id in codec_ids():
        cls = codec_class(codec_id)
        entry = cls.Params.model_json_schema(ref_template=f"#/$defs/{codec_id}.{{model}}")
        nested = {f"{codec_id}.{name}": definition for name, definition in entry.pop("$defs", {}).items()}
        for definition in [entry, *nested.values()]:
            _loosen(definition, sweeps=True)
        named = {"id": {"const": codec_id}, "label": {"type": "string"}, "weights": {"type": "string"}}
        named["mismatch"] = {"type": "boolean", "description": "Test loaded weights on another band than theirs"}
        entry |= {"title": codec_id, "description": summary_line(codec_id), "properties": named | entry["properties"]}
        entries.append(entry | {"required": ["id", *entry.get("required", [])]})
        definitions |= nested
    schema["properties"]["codecs"]["items"] = {"anyOf": entries}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _channel_definitions() -> dict[str, Any]:
    """`ChannelOptions` becomes the choice between the options of all models."""
    names_by_class: dict[type[ChannelOptions], list[str]] = {}
    for name in CHANNEL_MODELS.names():
        names_by_class.setdefault(CHANNEL_MODELS.lookup(name), []).append(name)
    definitions: dict[str, Any] = {}
    choices = []
    for cls, names in names_by_class.items():
        options = cls.model_json_schema()
        options["properties"]["model"] = {"enum": names}
        definitions |= options.pop("$defs", {}) | {f"channel.{names[0]}": options}
        choices.append({"$ref": f"#/$defs/channel.{names[0]}"})
    return definitions | {ChannelOptions.__name__: {"oneOf": choices}}


def summary_line(codec_id: str) -> str:
    return (codec_class(codec_id).__doc__ or "").strip().partition("\n")[0]


def _loosen(definition: dict[str, Any], sweeps: bool) -> None:
    """Allow `1/16` for a number, and a list for a parameter that `sweeps`."""
    for name, field in definition.get("properties", {}).items():
        field.pop("title", None)
        notes = {key: field.pop(key) for key in ("description", "default") if key in field}
        choices = field.pop("anyOf", None) or [field]
        choices = [{_BOUNDS.get(key, key): value for key, value in choice.items()} for choice in choices]
        if any(choice.get("type") == "number" for choice in choices):
            choices.append(_FRACTION)
        if {"type": "null"} in choices:
            choices.append({"enum": ["none", "None"]})
        if sweeps:
            choices.append({"type": "array", "items": {"anyOf": list(choices)}})
        definition["properties"][name] = notes | (choices[0] if len(choices) == 1 else {"anyOf": choices})
