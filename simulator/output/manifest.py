"""`run.json`: what an output folder says of itself."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from feedback_plugins.errors import InputError

FORMAT_VERSION = 2
MANIFEST = "run.json"
STORE = ".store"

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*\.(csv|png|pdf|yaml|h5)$")]


class PointRecord(BaseModel):
    """What ran at one point of the sweep.

    settings: by dotted key, those that differ between points. given: the keys that the user set.
    cases: by a hash of the codec setting, the key of its stored work and its number of drops.
    """

    settings: dict[str, Any]
    given: list[str]
    snr_db: list[float]
    cases: dict[str, tuple[str, int]]


class Record(BaseModel):
    """What ran. `settings` are those that all points share."""

    settings: dict[str, Any] = {}
    points: list[PointRecord] = []


class SampledCase(BaseModel):
    """names: its cells in the columns that name a row. key: that of its stored work."""

    names: dict[str, Any]
    key: str = Field(pattern=r"^[0-9a-f]+(-[0-9]+)?$")
    drops: int
    snr_db: list[float]
    first_report: int
    period_s: float


class SampleIndex(BaseModel):
    """Where the samples of single reports are in the store. decibels: the columns that are averaged as powers."""

    columns: list[str]
    decibels: list[str]
    cases: list[SampledCase]


class _Stamp(BaseModel):
    """What every format version has, and another program's `run.json` has not."""

    format_version: int = Field(ge=1, strict=True)
    versions: dict[str, str]


class Manifest(_Stamp):
    """hashes: of the tables, which have no room for a seal. rows: version 1's record, which names no settings."""

    name: str
    description: str
    notes: list[str]
    failures: dict[str, str]
    files: list[FileName]
    hashes: dict[str, str] = {}
    record: Record | None = None
    samples: SampleIndex | None = None
    rows: dict[str, tuple[str, int]] = Field({}, exclude=True)


def read_manifest(folder: Path) -> Manifest | None:
    """None if there is none, or if it is damaged or another program's."""
    try:
        text = (folder / MANIFEST).read_bytes()
        stamp = _Stamp.model_validate_json(text)
        if stamp.format_version > FORMAT_VERSION and "csilink" in stamp.versions:
            raise InputError(f"{folder} has format version {stamp.format_version}, which needs a newer csilink")
        return Manifest.model_validate_json(text)
    except OSError, ValidationError:
        return None
