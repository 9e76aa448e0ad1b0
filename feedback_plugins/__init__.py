"""The codec contract, and all that a codec's author needs."""

from typing import TYPE_CHECKING, Any

from feedback_plugins.bits import Bits, unpack_fields
from feedback_plugins.codeword import CodewordCodec
from feedback_plugins.codeword_size import CodewordForm, Size
from feedback_plugins.contract import Codec, DropsNeeded, State, TrainingData, Weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.literature import Published
from feedback_plugins.params import Number, Params, Ratio
from feedback_plugins.registry import create, register
from feedback_plugins.views import View, ViewName, view_of

if TYPE_CHECKING:
    from feedback_plugins.codecs.neural.external.codec import KerasCodec, TorchCodec

__all__ = [
    "Bits",
    "Codec",
    "CodewordCodec",
    "CodewordForm",
    "DropsNeeded",
    "InputError",
    "KerasCodec",
    "Number",
    "Params",
    "Published",
    "Ratio",
    "Setup",
    "Size",
    "State",
    "TorchCodec",
    "TrainingData",
    "View",
    "ViewName",
    "Weights",
    "create",
    "register",
    "unpack_fields",
    "view_of",
]


def __getattr__(name: str) -> Any:
    """The base classes of users' models bring the training loop, so they load on first use."""
    if name in ("KerasCodec", "TorchCodec"):
        from feedback_plugins.codecs.neural.external import codec

        return getattr(codec, name)
    raise AttributeError(f"module 'feedback_plugins' has no attribute '{name}'")
