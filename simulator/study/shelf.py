"""The codecs that this process has loaded, kept from one scoring task to the next."""

import threading
from dataclasses import dataclass

import numpy as np

from feedback_plugins.contract import Weights
from feedback_plugins.weights import read_weights
from simulator.link.uplink import Ends
from simulator.study.columns import HISTORY
from simulator.study.fitting import ANALOG_PREFIX
from simulator.study.recipes import CodecRecipe, Files
from simulator.study.store import Samples

_GROUPS_KEPT = 2  # tasks of the last group still run while the next begins


@dataclass(frozen=True)
class Loaded:
    """analog: the codeword's moments, for an analogue uplink. cost: its size and training history, to be stored."""

    ends: Ends
    analog: Weights | None
    cost: Samples


_lock = threading.Lock()
_groups: dict[str, dict[tuple[str, int | None], Loaded]] = {}


def shelved(group: str, recipe: CodecRecipe, files: Files) -> Loaded:
    """The loaded codec: this thread's own, unless it is shareable."""
    shared, own = (recipe.key, None), (recipe.key, threading.get_ident())
    with _lock:
        shelf = _groups.setdefault(group, {})
        for old in list(_groups)[:-_GROUPS_KEPT]:
            del _groups[old]
        for other in _groups.values():
            for key in {shared, own} & other.keys():
                return shelf.setdefault(key, other[key])
        loaded = _load(recipe, files)
        return shelf.setdefault(shared if loaded.ends.encoder.shareable else own, loaded)


def clear_shelf() -> None:
    with _lock:
        _groups.clear()


def _load(recipe: CodecRecipe, files: Files) -> Loaded:
    stored = read_weights(files.get(recipe.weights, recipe.weights))[0] if recipe.weights else {}
    analog = {
        name.removeprefix(ANALOG_PREFIX): stored.pop(name) for name in list(stored) if name.startswith(ANALOG_PREFIX)
    }
    codec = recipe.build(files)
    ends = Ends(codec, codec if codec.shareable else recipe.build(files))
    for end in {ends.encoder, ends.decoder} if codec.trains else ():
        end.load(dict(stored))
    history = {name: stored[name] for name in HISTORY if name in stored}
    cost = {f"cost/{name}": np.array(value) for name, value in codec.cost().items()}
    return Loaded(ends, analog or None, history | cost)
