"""Reading the CsiNet authors' Keras 2 weights. Only arrays are read, so a file never runs code."""

import re
from pathlib import Path

import numpy as np

from feedback_plugins.codecs.neural.options import Blueprint
from feedback_plugins.errors import InputError

_NORM = ("gamma", "beta", "moving_mean", "moving_variance")
_CONV_MAPS = [(2, 2), *[(2, 8), (8, 16), (16, 2)] * 2, (2, 2)]


def read_csinet(path: Path, blueprint: Blueprint) -> list[np.ndarray]:
    """The file's arrays, in the order and layout of our `csinet`'s weights."""
    layers = _read_layers(path)
    try:
        convs, norms, (down, up) = (layers[kind] for kind in ("conv2d", "batch_normalization", "dense"))
        if [conv["kernel"].shape for conv in convs] != [(3, 3, *maps) for maps in _CONV_MAPS] or len(norms) != 7:
            raise KeyError
        (size, length), taps = down["kernel"].shape, len(norms[0]["gamma"])
        if (size, taps) != (blueprint.size, blueprint.taps):
            raise InputError(
                f"{path.name} is for {size // (2 * taps)} antennas × {taps} taps, "
                f"but the scenario has {blueprint.angles} × {blueprint.taps}"
            )
        if length != blueprint.length:
            raise InputError(
                f"{path.name} has M = {length}, but the ratio gives {blueprint.length}. Set ratio: 1/{size / length:g}"
            )
        # The authors flatten (part, angle, delay), and we (angle, delay, part).
        order = np.arange(size).reshape(2, -1).T.ravel()
        stages = [[conv["kernel"][None], conv["bias"]] for conv in convs]
        for stage, norm in zip(stages, norms, strict=False):
            stage += [norm[name] for name in _NORM]
        stages.insert(1, [down["kernel"][order], down["bias"], up["kernel"][:, order], up["bias"][order]])
    except InputError:
        raise
    except (KeyError, ValueError, IndexError):
        raise InputError(f"{path} does not hold a CsiNet: 8 convolutions, 7 normalisations, 2 dense layers") from None
    arrays = [array for stage in stages for array in stage]
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError(f"{path} holds NaN or infinity")
    return arrays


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
