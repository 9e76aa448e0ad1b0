"""Reading the CsiNet authors' Keras 2 weights. Only arrays are read, so a file never runs code."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from feedback_plugins.codecs.neural.options import Blueprint
from feedback_plugins.errors import InputError

_NORM = ("gamma", "beta", "moving_mean", "moving_variance")
_CONV_MAPS = [(2, 2), *[(2, 8), (8, 16), (16, 2)] * 2, (2, 2)]
_AUTHORS_SIZE, _AUTHORS_TAPS = 2048, 32


def read_csinet(path: Path, blueprint: Blueprint) -> tuple[Blueprint, list[np.ndarray]]:
    """The network that the file was saved from, and its arrays in the order and layout of our `csinet`'s weights."""
    layers = _read_layers(path)
    try:
        convs, norms, (down, up) = (layers[kind] for kind in ("conv2d", "batch_normalization", "dense"))
        if [conv["kernel"].shape for conv in convs] != [(3, 3, *maps) for maps in _CONV_MAPS] or len(norms) != 7:
            raise KeyError
        # Keras normalises the last axis: delay in the channels-first release, and the maps in the channels-last one.
        (size, length), widths = down["kernel"].shape, [len(norm["gamma"]) for norm in norms]
        channels_last = widths == [maps for _, maps in _CONV_MAPS[:-1]]
        if channels_last:  # such a file shows only the product of antennas and taps
            taps = _AUTHORS_TAPS if size == _AUTHORS_SIZE or size % (2 * blueprint.taps) else blueprint.taps
        else:
            (taps,) = set(widths)
        if (size, taps) != (blueprint.size, blueprint.taps):
            raise InputError(
                f"{path.name} is for {size // (2 * taps)} antennas × {taps} taps, "
                f"but the scenario has {blueprint.angles} × {blueprint.taps}"
            )
        if length != blueprint.length:
            raise InputError(
                f"{path.name} has M = {length}, but the ratio gives {blueprint.length}. Set ratio: 1/{size / length:g}"
            )
        # Channels first flatten as (part, angle, delay), and we as (angle, delay, part).
        order = np.arange(size) if channels_last else np.arange(size).reshape(2, -1).T.ravel()
        stages = [[conv["kernel"][None], conv["bias"]] for conv in convs]
        for stage, norm in zip(stages, norms, strict=False):
            stage += [norm[name] for name in _NORM]
        stages.insert(1, [down["kernel"][order], down["bias"], up["kernel"][:, order], up["bias"][order]])
    except InputError:
        raise
    except KeyError, ValueError, IndexError:
        raise InputError(f"{path} does not hold a CsiNet: 8 convolutions, 7 normalisations, 2 dense layers") from None
    arrays = [array for stage in stages for array in stage]
    return replace(blueprint, delay_norm=not channels_last), arrays


def csinet_ratio(path: Path) -> float | None:
    """M/N of the file's encoder, if it has one."""
    dense = _read_layers(path).get("dense", [{}])[0]
    shape = dense["kernel"].shape if "kernel" in dense else ()
    return shape[1] / shape[0] if len(shape) == 2 and all(shape) else None


def _read_layers(path: Path) -> dict[str, list[dict[str, np.ndarray]]]:
    """For each kind of layer, the arrays of its layers in the order that they were made."""
    import h5py

    found: dict[str, dict[int, dict[str, np.ndarray]]] = {}

    def collect(name: str, item: object) -> None:
        match = re.search(r"([a-z_\d]+?)(?:_(\d+))?/(\w+):0$", name)
        if match and isinstance(item, h5py.Dataset) and not name.startswith("optimizer"):
            found.setdefault(match[1], {}).setdefault(int(match[2] or 0), {})[match[3]] = item[()]

    try:
        with h5py.File(path) as file:
            file.visititems(collect)
    except OSError as error:
        cause = "it is not a whole HDF5 file" if path.exists() else "there is no such file"
        raise InputError(f"cannot read the weights {path}: {cause}") from error
    return {kind: [layers[number] for number in sorted(layers)] for kind, layers in found.items()}
