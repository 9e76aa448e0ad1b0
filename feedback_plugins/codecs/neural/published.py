"""Codecs that bear a paper's name. By default they have its layers, and some can load its authors' weights."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from feedback_plugins.codecs.neural.codec import NeuralCodec, RecurrentCodec
from feedback_plugins.codecs.neural.options import Blueprint, Training
from feedback_plugins.codeword import MOMENT_DROPS
from feedback_plugins.contract import DropsNeeded, TrainingData, Weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError

if TYPE_CHECKING:
    from feedback_plugins.codecs.neural.network import Network


class PublishedCodec(NeuralCodec):
    class Params(NeuralCodec.Params):
        bypass: bool = Field(False, description="Our addition: every block is a branch beside the signal")

    revision = 2

    @classmethod
    def stored_params(cls, params: dict[str, Any], revision: int) -> dict[str, Any]:
        params = super().stored_params(params, revision)
        if revision == 1 and params.get("recipe") == "fast" and not params.get("weights"):
            return params | {"bypass": True}
        return params


class PublishedRecurrentCodec(PublishedCodec, RecurrentCodec):
    class Params(PublishedCodec.Params, RecurrentCodec.Params):
        pass


class ImportingCodec(PublishedCodec):
    """It can take its authors' file in place of training, and fine-tunes that if `train` is set."""

    class Params(PublishedCodec.Params):
        weights: Path | None = Field(None, description="The authors' file, in place of training or before it")

    #: The file's network, and its arrays in the order of `in_numbered_order`.
    read_file: ClassVar[Callable[[Path, Blueprint], tuple[Blueprint, list[np.ndarray]]]]
    ratio_of_file: ClassVar[Callable[[Path], float | None]]

    def __init__(self, setup: Setup, params: Any) -> None:
        if params.weights and "ratio" not in params.model_fields_set:
            params = params.model_copy(update={"ratio": type(self).ratio_of_file(params.weights) or params.ratio})
        super().__init__(setup, params)
        self.authors = None
        if params.weights:
            self.blueprint, self.authors = type(self).read_file(params.weights, self.blueprint)
            if not all(np.isfinite(array).all() for array in self.authors):
                raise InputError(f"{params.weights} holds NaN or infinity")

    @classmethod
    def pretrained_for(cls, params: Any) -> dict[str, float]:
        return {"taps": 32, "first_tap": 0, "bandwidth_hz": 20e6} if params.weights else {}

    def _blueprint(self, length: int) -> Blueprint:
        blueprint = super()._blueprint(length)
        return replace(blueprint, warm=False, imported=True) if self.params.weights else blueprint

    @property
    def _only_loads(self) -> bool:
        return bool(self.authors) and self.params.train == Training()

    @property
    def trains(self) -> bool:
        return not self._only_loads or self.params.quantizer_bits is not None

    def drops_needed(self) -> DropsNeeded:
        return MOMENT_DROPS if self.authors else super().drops_needed()

    def fit_transform(self, data: TrainingData) -> Weights:
        if self.authors and data.given is None:
            return {} if self._only_loads else super().fit_transform(replace(data, given={}))
        return super().fit_transform(data)

    def network(self, weights: Weights, seed: int = 0) -> Network:
        from feedback_plugins.codecs.neural.names import in_numbered_order, named_variables
        from feedback_plugins.codecs.neural.network import Network

        if not self.authors or any(name.startswith("network/") for name in weights):
            return super().network(weights, seed)
        network = Network(self.blueprint)
        network.restore(dict(zip(in_numbered_order(named_variables(network)), self.authors, strict=True)))
        return network
