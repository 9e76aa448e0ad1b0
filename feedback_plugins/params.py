"""Frozen, validated parameters, shared by codecs and scenarios."""

import re
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from feedback_plugins.errors import suggest


def read_fraction(value: object) -> object:
    if not (isinstance(value, str) and "/" in value):
        return value
    numerator, _, denominator = value.partition("/")
    try:
        return float(numerator) / float(denominator)
    except ValueError, ZeroDivisionError:
        raise ValueError("should be a number such as 0.0625 or 1/16") from None


Number = Annotated[float, BeforeValidator(read_fraction)]
Ratio = Annotated[float, Field(gt=0, le=1), BeforeValidator(read_fraction)]


class Params(BaseModel):
    """Plain parameters. An unknown key is refused, with the nearest valid one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key, value in given.items():
            if key not in cls.model_fields:
                choices = suggest(key, cls.model_fields) if cls.model_fields else "It takes no parameters"
                raise ValueError(f"unknown key '{key}'. {choices}")
            # Pydantic would read `true` as the number 1.
            if isinstance(value, bool) and not re.search(r"bool|Any|True|False", str(cls.model_fields[key].annotation)):
                raise ValueError(
                    f"'{key}' cannot be {str(value).lower()}: give a value, or for a section {{}} or its keys"
                )
        return {key: None if cls._spells_none(key, value) else value for key, value in given.items()}

    @classmethod
    def _spells_none(cls, key: str, value: object) -> bool:
        """Labels and the manual write YAML's null as `none`, and Python as `None`. A key that takes text keeps it."""
        if not (isinstance(value, str) and value in ("none", "None")):
            return False
        annotation = cls.model_fields[key].annotation
        return NoneType in get_args(annotation) and not re.search(r"\bstr\b|'none'", str(annotation))

    @field_validator("*")
    @classmethod
    def _anchor_path(cls, value: Any, info: ValidationInfo) -> Any:
        """A path counts from the folder that the validation context names: the scenario's."""
        if isinstance(value, Path):
            return ((info.context or {}).get("folder", Path()) / value.expanduser()).resolve()
        return value
