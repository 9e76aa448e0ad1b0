"""The codec contract, and all that a codec's author needs."""

from feedback_plugins.bits import Bits, unpack_fields
from feedback_plugins.codeword import CodewordCodec
from feedback_plugins.codeword_size import CodewordForm, Size
from feedback_plugins.contract import Codec, DropsNeeded, State, TrainingData, Weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.params import Number, Params, Ratio
from feedback_plugins.registry import create, register
from feedback_plugins.views import View, ViewName, view_of

__all__ = [
    "Bits",
    "Codec",
    "CodewordCodec",
    "CodewordForm",
    "DropsNeeded",
    "InputError",
    "Number",
    "Params",
    "Ratio",
    "Setup",
    "Size",
    "State",
    "TrainingData",
    "View",
    "ViewName",
    "Weights",
    "create",
    "register",
    "unpack_fields",
    "view_of",
]
