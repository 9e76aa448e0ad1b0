"""The codecs that this process has loaded, kept from one scoring task to the next."""

import threading
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from feedback_plugins.contract import Weights
from feedback_plugins.weights import read_weights
from simulator.exchange import Ends
from simulator.metrics.averages import Samples
from simulator.study.storing.store import GAIN, HISTORY
from simulator.study.tasks.fitting import ANALOG_PREFIX
from simulator.study.tasks.specs import CodecSpec, Files

_GROUPS_KEPT = 2  # tasks of the last group still run while the next begins


@dataclass(frozen=True)
class LoadedCodec:
    """analog: the codeword's moments, for an analogue uplink. cost: its size and training history, to be stored."""

    ends: Ends
    analog: Weights | None
    cost: Samples


_lock = threading.Lock()
_groups: dict[str, dict[tuple[str, int | None], LoadedCodec]] = {}


def loaded_codec(group: str, spec: CodecSpec, files: Files) -> LoadedCodec:
    """An encoder and a decoder that share nothing. The pair is this thread's own, unless the codec is shareable."""
    shared, own = (spec.key, None), (spec.key, threading.get_ident())
    with _lock:
        of_group = _groups.setdefault(group, {})
        for old in list(_groups)[:-_GROUPS_KEPT]:
            del _groups[old]
        for other in _groups.values():
            for key in {shared, own} & other.keys():
                return of_group.setdefault(key, other[key])
        loaded = _load(spec, files)
        return of_group.setdefault(shared if loaded.ends.encoder.shareable else own, loaded)


def unload_codecs() -> None:
    with _lock:
        _groups.clear()


def _load(spec: CodecSpec, files: Files) -> LoadedCodec:
    stored = read_weights(files.get(spec.weights, spec.weights))[0] if spec.weights else {}
    analog = {
        name.removeprefix(ANALOG_PREFIX): stored.pop(name) for name in list(stored) if name.startswith(ANALOG_PREFIX)
    }
    history = {name: stored[name].copy() for name in (*HISTORY, GAIN) if name in stored}
    ends = Ends(spec.build(files), spec.build(files))
    if ends.encoder.trains:
        ends.decoder.load(deepcopy(stored))  # an array that both ends held could carry the channel past the bits
        ends.encoder.load(stored)
    cost = {f"cost/{name}": np.array(value) for name, value in ends.encoder.cost().items()}
    return LoadedCodec(ends, analog or None, history | cost)
