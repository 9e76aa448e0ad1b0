"""Finding a model's tensors in a PyTorch checkpoint, however its author wrapped and prefixed them."""

import re
from pathlib import Path
from typing import Any

from feedback_plugins.codecs.neural.pytorch import read_checkpoint
from feedback_plugins.contract import Weights
from feedback_plugins.errors import InputError

#: By name, a model's own tensors.
Tensors = dict[str, Any]

#: `DataParallel` and `torch.compile` add these to each name.
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")
#: The FLOP counter `thop` leaves these in a model, and old PyTorch did not count batches.
_BOOKKEEPING = ("total_ops", "total_params", "num_batches_tracked")
#: Where several entries of a checkpoint fit, as a model and its running average do, one of these is meant.
_USUAL_ENTRIES = ("state_dict", "model_state_dict", "model", "net")


def matching_tensors(path: Path, choices: list[dict[str, Tensors]]) -> list[tuple[Tensors, Weights]]:
    """For each part of the model, its tensors and the file's arrays under the same names.

    Each of `choices` divides the model into named parts, and the first that the file holds is taken.
    """
    entries = {entry: _plain(arrays) for entry, arrays in read_checkpoint(path).items()}
    problems = []
    for parts in choices:
        try:
            return _match(parts, entries)
        except _Misfit as misfit:
            problems.append(misfit)
    raise InputError(f"{path.name} does not fit the model: {max(problems, key=lambda misfit: misfit.matched)}")


class _Misfit(Exception):
    """`matched` counts the names that were found, so that the nearest miss is the one to be told."""

    def __init__(self, message: str, matched: float) -> None:
        super().__init__(message)
        self.matched = matched


def _plain(tensors: Tensors) -> Tensors:
    return {_WRAPPERS.sub("", name): tensor for name, tensor in tensors.items()}


def _learned(tensors: Tensors) -> list[str]:
    return [name for name in tensors if not name.endswith(_BOOKKEEPING)]


def _match(parts: dict[str, Tensors], entries: dict[str, Weights]) -> list[tuple[Tensors, Weights]]:
    found: list[tuple[Tensors, Weights]] = []
    used: dict[str, set[str]] = {}
    for part, tensors in parts.items():
        own = _plain(tensors)
        if not _learned(own):
            continue
        entry, prefix = _place(part, own, entries)
        arrays = {name: entries[entry][prefix + name] for name in _learned(own)}
        found.append((own, arrays))
        used.setdefault(entry, set()).update(prefix + name for name in arrays)
    for entry, names in used.items():
        if extra := [name for name in _learned(entries[entry]) if name not in names]:
            raise _Misfit(f"it has {len(extra)} tensor(s) that the model lacks, such as {extra[0]}", len(names))
    return found


def _place(part: str, own: Tensors, entries: dict[str, Weights]) -> tuple[str, str]:
    """The checkpoint's entry, and the prefix there, under which all of `own` lie."""
    names = _learned(own)
    places = {
        (entry, name[: len(name) - len(wanted)])
        for entry, arrays in entries.items()
        for name in arrays
        for wanted in names
        if f".{name}".endswith(f".{wanted}")
    }

    def misfits(place: tuple[str, str]) -> list[str]:
        arrays, prefix = entries[place[0]], place[1]
        return [name for name in names if getattr(arrays.get(prefix + name), "shape", None) != own[name].shape]

    def known(place: tuple[str, str]) -> int:
        return sum(place[1] + name in entries[place[0]] for name in names)

    def named(place: tuple[str, str]) -> bool:
        return part != "model" and part[:3] in ".".join(place).lower()

    if not places:
        held = [name for arrays in entries.values() for name in arrays]
        raise _Misfit(f"the {part} has {names[0]}, and the file has names such as {held[0]}", 0)
    fitting = sorted(place for place in places if not misfits(place))
    if not fitting:
        entry, prefix = nearest = max(sorted(places), key=lambda place: (named(place), known(place)))
        name = misfits(nearest)[0]
        array = entries[entry].get(prefix + name)
        found = "the file has none" if array is None else f"the file's is {list(array.shape)}"
        hint = "" if array is None else ". Is it for another ratio, or for other antennas or taps?"
        raise _Misfit(f"the {part} has {name} of shape {list(own[name].shape)}, and {found}{hint}", known(nearest))
    fitting = list(filter(named, fitting)) or fitting
    fitting = [place for place in fitting if place[0] in _USUAL_ENTRIES] or fitting
    if len(fitting) > 1:
        listed = " and ".join(f"{entry}.{prefix}".strip(".") for entry, prefix in fitting)
        raise _Misfit(f"{listed} would each do for the {part}. Save the one that you mean alone", float("inf"))
    return fitting[0]
