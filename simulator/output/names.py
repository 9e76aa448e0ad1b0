"""Codecs' names as a reader would write them: `PCA, 4-bit` for `pca quantizer_bits=4`."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from feedback_plugins.errors import InputError, suggest
from feedback_plugins.registry import codec_class, codec_ids
from simulator.analysis.tables import ADDITIONS
from simulator.output.selection import with_marks
from simulator.scenario.keys import as_text

_PARAMETER = re.compile(r" ([a-z_][\w.]*)=")
#: In the `attrs` of a frame whose names are final.
_NAMED = "named"
#: Of the parameters that the contract and its base classes name.
_WORDS = {
    "ratio": "{}",
    "length": "M = {}",
    "bits": "{} bits",
    "quantizer_bits": "{}-bit",
    "quantizer_bits=none": "unquantised",
    "allocate=true": "allocated bits",
    "allocate=false": "equal bits",
    "train.epochs": "{} epochs",
    "train.epochs=1": "1 epoch",
    "weights": "{}",
    "causal": "",  # † says it
}
_UNITS = {"s": "s", "db": "dB", "dbm": "dBm", "hz": "Hz", "kmh": "km/h", "m": "m", "deg": "degrees"}
_SPELLINGS = {word: word.upper() for word in ("snr", "bs", "ue", "ofdm", "bler", "mcs", "crc", "harq")}
_SPELLINGS["train"] = "training"


def with_names(frame: pd.DataFrame, names: Mapping[str, str] | None = None) -> pd.DataFrame:
    """`frame` with the codecs named as in a paper, each with its marks, which then stay through a pivot.

    names: yours, by a codec's id or label, or by a whole label or series with its parameters.
    """
    require_names(frame, names or {})
    titles = {name: vars(codec_class(name)).get("title") for name in known_names(frame) if name in codec_ids()}
    return in_words(frame, {name: title for name, title in titles.items() if title} | dict(names or {}))


def require_names(frame: pd.DataFrame, names: Mapping[str, str]) -> None:
    known = known_names(frame)
    for name in names.keys() - set(known):
        raise InputError(f"no codec is named '{name}'. {suggest(name, known)}")


def known_names(frame: pd.DataFrame) -> list[str]:
    """All that can be renamed."""
    texts = [text for column in ADDITIONS if column in frame for text in frame[column].dropna().astype(str).unique()]
    return list(dict.fromkeys([*(_PARAMETER.split(text)[0] for text in texts), *texts]))


def in_words(frame: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """`frame` with its marks, and with the parameters of its labels in words. Two codecs never get one name."""
    if frame.attrs.get(_NAMED) and not names:
        return frame
    worded = {}
    for column, added in ADDITIONS.items():
        if column in frame:
            texts = frame[column].astype(str)
            marks = frame[added].astype(str).fillna("") if added in frame else pd.Series("", frame.index)
            pairs = list(zip(texts, marks, strict=True))
            words = {pair: _worded(*pair, names) for pair in dict.fromkeys(pairs)}
            worded[column] = [words[pair] for pair in pairs]
            # With their marks, since those alone may tell two apart.
            shown = with_marks(frame.assign(**{column: worded[column]}))[column].to_numpy()
            worded[column] = texts.where(texts.groupby(shown).transform("nunique") > 1, worded[column]).to_numpy()
    named = with_marks(frame.assign(**worded))
    named.attrs = frame.attrs | {_NAMED: True}
    return named


def key_in_words(key: str) -> str:
    """A swept key on an axis: `Feedback delay (s)` for `feedback.delay_s`."""
    words, unit = _words_and_unit(key)
    return f"{words} ({unit})" if unit else words


def condition_in_words(key: str, value: Any) -> str:
    """`Feedback delay: 0.005 s`."""
    words, unit = _words_and_unit(key)
    return f"{words}: {as_text(key, value)} {unit}".strip()


def _words_and_unit(key: str) -> tuple[str, str]:
    *words, last = re.split(r"[._]", key.removeprefix("link.").removesuffix(".model"))
    unit = _UNITS.get(last, "") if words else ""
    text = " ".join(_SPELLINGS.get(word, word) for word in (words if unit else [*words, last]))
    return text[0].upper() + text[1:], unit


def _worded(label: str, marks: str, names: Mapping[str, str]) -> str:
    if label in names:
        return names[label]
    family, *rest = _PARAMETER.split(label)
    words = [names.get(family, family)]
    for name, value in zip(rest[::2], rest[1::2], strict=True):
        plain = name.rpartition(".")[2].replace("_", " ")
        if (form := _WORDS.get(f"{name}={value}", _WORDS.get(name) if value != "none" else None)) is not None:
            words.append(form.format(value))
        elif value == "true":
            words.append("" if f"+{name}" in marks.split() else plain)
        else:
            words.append({"false": f"no {plain}", "none": f"default {plain}"}.get(value, f"{plain} {value}"))
    return ", ".join(filter(None, words))
