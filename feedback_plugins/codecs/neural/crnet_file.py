"""Reading the CRNet authors' checkpoints."""

from pathlib import Path

import numpy as np

from feedback_plugins.codecs.neural.options import NORM_EPSILON, Blueprint
from feedback_plugins.codecs.neural.pytorch import read_state_dict
from feedback_plugins.errors import InputError

_ANGLES = _TAPS = 32
_THEIR_EPSILON = 1e-5
#: Each convolution with its kernel's [out, in, angle, delay], in the order of our layers.
_ENCODER = {
    "encoder1.conv3x3_bn": (2, 2, 3, 3),
    "encoder1.conv1x9_bn": (2, 2, 1, 9),
    "encoder1.conv9x1_bn": (2, 2, 9, 1),
    "encoder2": (2, 2, 3, 3),
    "encoder_conv.conv1x1_bn": (2, 4, 1, 1),
}
_BLOCK = {
    "path1.conv3x3": (7, 2, 3, 3),
    "path1.conv1x9": (7, 7, 1, 9),
    "path1.conv9x1": (7, 7, 9, 1),
    "path2.conv1x5": (7, 2, 1, 5),
    "path2.conv5x1": (7, 7, 5, 1),
    "conv1x1": (2, 14, 1, 1),
}
_DECODER = {"decoder_feature.conv5x5_bn": (2, 2, 5, 5)} | {
    f"decoder_feature.CRBlock{block}.{name}": shape for block in (1, 2) for name, shape in _BLOCK.items()
}


def read_crnet(path: Path, blueprint: Blueprint) -> tuple[Blueprint, list[np.ndarray]]:
    """The network that the file was saved from, and its arrays in the order and layout of our `crnet`'s weights."""
    tensors, size, length = read_state_dict(path), blueprint.size, blueprint.length

    def tensor(name: str, *shape: int) -> np.ndarray:
        if name not in tensors or tensors[name].shape != shape:
            raise InputError(f"{path} does not hold a CRNet: it lacks {name} of shape {shape}")
        return tensors[name].astype(np.float32)

    def convolutions(shapes: dict[str, tuple[int, int, int, int]]) -> list[np.ndarray]:
        arrays = []
        for name, shape in shapes.items():
            arrays.append(np.einsum("oiat->atio", tensor(f"{name}.conv.weight", *shape))[None])
            arrays += [tensor(f"{name}.bn.{part}", shape[0]) for part in ("weight", "bias", "running_mean")]
            arrays.append(tensor(f"{name}.bn.running_var", shape[0]) + (_THEIR_EPSILON - NORM_EPSILON))
        return arrays

    encoder, decoder = convolutions(_ENCODER), convolutions(_DECODER)
    if (blueprint.angles, blueprint.taps) != (_ANGLES, _TAPS):
        raise InputError(
            f"{path.name} is for {_ANGLES} antennas × {_TAPS} taps, "
            f"but the scenario has {blueprint.angles} × {blueprint.taps}"
        )
    if (ratio := _ratio(tensors)) and ratio * size != length:
        raise InputError(
            f"{path.name} has M = {ratio * size:g}, but the ratio gives {length}. Set ratio: 1/{1 / ratio:g}"
        )
    order = np.arange(size).reshape(2, -1).T.ravel()  # they flatten as (part, angle, delay), and we with the part last
    down = [tensor("encoder_fc.weight", length, size).T[order], tensor("encoder_fc.bias", length)]
    up = [tensor("decoder_fc.weight", size, length)[order].T, tensor("decoder_fc.bias", size)[order]]
    return blueprint, [*encoder, *down, *up, *decoder]


def crnet_ratio(path: Path) -> float | None:
    """M/N of the file's encoder, if it has one."""
    return _ratio(read_state_dict(path))


def _ratio(tensors: dict[str, np.ndarray]) -> float | None:
    shape = tensors["encoder_fc.weight"].shape if "encoder_fc.weight" in tensors else ()
    return shape[0] / shape[1] if len(shape) == 2 and all(shape) else None
