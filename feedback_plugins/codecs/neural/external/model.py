"""A user's encoder and decoder as the training loop sees them, apart from what depends on the framework."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

import numpy as np

from feedback_plugins.codecs.neural.framing import Framing
from feedback_plugins.codecs.neural.learner import Learner
from feedback_plugins.contract import Weights
from feedback_plugins.errors import InputError

Side = Literal["encoder", "decoder"]
PREFIX = "network/"
_BATCH_VALUES = 2**18
_PROBES = 3  # a batch size that no other axis is likely to have
_in_use: WeakValueDictionary[int, Any] = WeakValueDictionary()


@dataclass(frozen=True)
class Layout:
    """What the model takes: `shape` after the batch axis, with `offset` added. `length` is its codeword's."""

    framing: Framing
    shape: tuple[int, int, int]
    channels_first: bool
    offset: float
    length: int

    def inputs(self, values: np.ndarray) -> np.ndarray:
        """[sequence, report, value] to [batch, *shape]."""
        if self.channels_first:
            values = np.einsum("svp->spv", values.reshape(-1, math.prod(self.shape) // 2, 2))
        return np.add(values.reshape(-1, *self.shape), np.float32(self.offset), order="C")  # as `.view` needs

    def values(self, ops: Any, outputs: Any) -> Any:
        """The inverse of `inputs`, as [batch, 1, value]. `ops` is NumPy, PyTorch or `keras.ops`."""
        if self.channels_first:
            outputs = ops.moveaxis(outputs, 1, -1)
        return ops.reshape(outputs, (-1, 1, math.prod(self.shape))) - self.offset


class Model(Learner):
    """A subclass calls `verify` once it can run. Each report is coded on its own."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.framing = layout, layout.framing
        self.new_phases = not layout.framing.view.per_layer  # an eigenvector's phase is fixed by a convention
        #: As the encoder gives a codeword, after the batch axis.
        self.codeword_shape: tuple[int, ...] = (layout.length,)

    @abstractmethod
    def run(self, side: Side, inputs: np.ndarray) -> Any:
        """One half on one batch, as after training. A tensor comes back as an array, and anything else as it is."""

    @abstractmethod
    def flops(self, side: Side, inputs: np.ndarray) -> float | None:
        """Two for each multiply-add of `run` in matrix products and convolutions. None if they cannot be counted."""

    @abstractmethod
    def assign(self, arrays: Weights) -> None:
        """The inverse of `export`."""

    @abstractmethod
    def read(self, path: Path, side: Side | None) -> None:
        """Load a file of the framework's own, into one half or into both."""

    def restore(self, weights: Weights) -> None:
        own = self.export()
        for name, array in own.items():
            if name not in weights or weights[name].shape != array.shape:
                found = f"has the shape {list(weights[name].shape)}" if name in weights else "is missing"
                raise InputError(f"the weights do not fit this model: {name} of shape {list(array.shape)} {found}")
        if extra := [name for name in weights if name.startswith(PREFIX) and name not in own]:
            raise InputError(f"the weights do not fit this model: it has no {extra[0]}")
        self.assign({name: weights[name] for name in own})

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._in_batches(lambda rows: self.run("encoder", self.layout.inputs(rows)), values)

    def decode(self, codewords: np.ndarray) -> np.ndarray:
        def decoded(rows: np.ndarray) -> np.ndarray:
            return self.layout.values(np, self.run("decoder", rows.reshape(-1, *self.codeword_shape)))

        return self._in_batches(decoded, codewords)

    def _in_batches(self, function: Callable[[np.ndarray], np.ndarray], sequences: np.ndarray) -> np.ndarray:
        rows, batch = sequences.reshape(-1, sequences.shape[-1]), max(2, _BATCH_VALUES // math.prod(self.layout.shape))
        outputs = np.concatenate([function(rows[at : at + batch]) for at in range(0, len(rows), batch)])
        return np.ascontiguousarray(outputs, np.float32).reshape(*sequences.shape[:2], -1)

    def squared_errors(self, ops: Any, outputs: Any, target: Any) -> Any:
        """[batch, 1], of the decoder's `outputs` against `target` [batch, 1, value]."""
        return ops.sum(ops.square(self.framing.residual(ops, self.layout.values(ops, outputs), target)), axis=-1)

    def cost(self) -> dict[str, float]:
        shapes: dict[Side, tuple[int, ...]] = {"encoder": self.layout.shape, "decoder": self.codeword_shape}
        cost: dict[str, float] = {"parameters": self.parameter_count}
        for side, shape in shapes.items():
            if (flops := self.flops(side, np.zeros((2, *shape), np.float32))) is not None:
                cost[f"{side}_flops"] = self.framing.parts * flops / 2
        return cost

    def verify(self) -> None:
        """Run both halves once, which also makes the weights of layers that wait for their input's shape."""
        layout, rng = self.layout, np.random.default_rng(0)
        codewords = self._probe("encoder", rng.random((_PROBES, *layout.shape), np.float32))
        if codewords.shape[:1] != (_PROBES,) or codewords[0].size != layout.length:
            found = self.framing.parts * codewords.size // _PROBES
            raise InputError(
                f"the encoder should give [batch, {layout.length}], and gives {_shape_text(codewords)}. "
                f"Build it for self.model_length, or set length: {found} in the codec's entry"
            )
        self.codeword_shape = codewords.shape[1:]
        outputs = self._probe("decoder", 1000 * rng.standard_normal(codewords.shape, np.float32))
        if outputs.shape != (_PROBES, *layout.shape):
            raise InputError(f"the decoder should give {_batch_of(layout.shape)}, and gives {_shape_text(outputs)}")
        if layout.offset <= 0 <= outputs.min() and outputs.any():
            raise InputError(
                "the decoder gives no negative value, as after a sigmoid, but the channel's values lie about zero. "
                'For values from 0 to 1, as in the literature, set scaling = "csinet" in the codec\'s class'
            )

    def _probe(self, side: Side, inputs: np.ndarray) -> np.ndarray:
        try:
            outputs = self.run(side, inputs)
        except Exception as error:
            sizes = ""
            if side == "encoder":
                columns = "feedback.taps" if self.framing.view.cuts_taps else "ofdm"
                sizes = f"The scenario's bs and {columns} set that shape, and self.input_shape holds it. "
            raise InputError(
                f"the {side} fails on an input of {_shape_text(inputs)}. {sizes}{type(error).__name__}: {error}"
            ) from error
        if not isinstance(outputs, np.ndarray) or np.iscomplexobj(outputs):
            found = outputs.dtype if isinstance(outputs, np.ndarray) else type(outputs).__name__
            raise InputError(f"the {side} should give one real tensor, and gives a {found}")
        return outputs


def halves(built: Any, kind: type, name: str) -> tuple[Any, Any]:
    """The encoder and the decoder in what `build` returned. `name` is what messages call the class `kind`."""
    if isinstance(built, tuple | list) and len(built) == 2 and all(isinstance(half, kind) for half in built):
        return built[0], built[1]
    if isinstance(built, kind) and all(callable(getattr(built, side, None)) for side in ("encoder", "decoder")):
        return built.encoder, built.decoder  # type: ignore[attr-defined]
    parts = built if isinstance(built, tuple | list) else [built]
    raise InputError(
        f"build should return the encoder and the decoder as two {name}s, or one that has .encoder and .decoder. "
        f"It returned {', '.join(type(part).__name__ for part in parts)}"
    )


def claim(weights: Iterable[Any]) -> None:
    """Refuse a model that `build` gave before: each setting of a study would overwrite the weights of the others."""
    new = {id(weight): weight for weight in weights}
    if any(key in _in_use for key in new):
        raise InputError(
            "build should make a new model at each call. To use one that you have, save it and name the file in weights"
        )
    _in_use.update(new)


def _batch_of(shape: tuple[int, ...]) -> str:
    return f"[{', '.join(['batch', *map(str, shape)])}]"


def _shape_text(array: np.ndarray) -> str:
    if array.shape[:1] == (_PROBES,):
        return _batch_of(array.shape[1:])
    return f"{list(array.shape)} for a batch of {_PROBES}"
