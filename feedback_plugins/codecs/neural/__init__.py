"""The neural codecs: each is a choice of slots for one builder. Importing this does not import Keras."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from feedback_plugins.codecs import published_figures
from feedback_plugins.codecs.neural import recipes
from feedback_plugins.codecs.neural.codec import NeuralCodec, RecurrentCodec
from feedback_plugins.codecs.neural.crnet_file import crnet_ratio, read_crnet
from feedback_plugins.codecs.neural.keras2 import csinet_ratio, read_csinet
from feedback_plugins.codecs.neural.options import Architecture, Blueprint
from feedback_plugins.codecs.neural.published import ImportingCodec, PublishedCodec, PublishedRecurrentCodec
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError
from feedback_plugins.registry import register


@register("csinet")
class CsiNet(ImportingCodec):
    """CsiNet (Wen et al., 2018): a convolution, a dense layer each way, and two RefineNet blocks."""

    title, published = "CsiNet", published_figures.CSINET
    architecture, paper = Architecture(), recipes.CSINET
    read_file, ratio_of_file = read_csinet, csinet_ratio


@register("reccsinet")
class RecCsiNet(PublishedRecurrentCodec):
    """RecCsiNet (Lu et al., 2019): CsiNet with an LSTM beside each dense layer."""

    title, published = "RecCsiNet", published_figures.RECCSINET
    architecture = Architecture(compressor="recurrent")


@register("convlstm-csinet")
class ConvLstmCsiNet(PublishedRecurrentCodec):
    """ConvlstmCsiNet (Li and Wu, 2020): RecCsiNet with a ConvLSTM in front and separable 3D convolutions behind."""

    title, published = "ConvlstmCsiNet", published_figures.CONVLSTM
    architecture = Architecture("convlstm", "conv", "recurrent", "separable")


@register("convlstm-csinet-a")
class ConvLstmCsiNetA(PublishedRecurrentCodec):
    """ConvlstmCsiNet with a P3D-A block: the spatial and temporal convolutions in series."""

    title, published = "ConvlstmCsiNet-A", published_figures.CONVLSTM_A
    architecture = Architecture("convlstm", "p3d-a", "recurrent", "separable")


@register("convlstm-csinet-b")
class ConvLstmCsiNetB(PublishedRecurrentCodec):
    """ConvlstmCsiNet with a P3D-B block: the spatial and temporal convolutions side by side."""

    title, published = "ConvlstmCsiNet-B", published_figures.CONVLSTM_B
    architecture = Architecture("convlstm", "p3d-b", "recurrent", "separable")


@register("convlstm-csinet-c")
class ConvLstmCsiNetC(PublishedRecurrentCodec):
    """ConvlstmCsiNet with a P3D-C block: in series, with the spatial convolution also added."""

    title, published = "ConvlstmCsiNet-C", published_figures.CONVLSTM_C
    architecture = Architecture("convlstm", "p3d-c", "recurrent", "separable")


@register("igcv2-csinet")
class Igcv2CsiNet(RecurrentCodec):
    """ConvlstmCsiNet-A with wider RefineNet blocks of interleaved group convolutions (Xie et al., 2018)."""

    title = "IGCV2-CsiNet"
    architecture = Architecture("convlstm", "p3d-a", "recurrent", "interleaved")


@register("e3d-csinet")
class EideticCsiNet(RecurrentCodec):
    """ConvlstmCsiNet-A with an Eidetic 3D LSTM (Wang et al., 2019). It predicts across the feedback delay."""

    title = "E3D-CsiNet"

    class Params(RecurrentCodec.Params):
        predict: bool = Field(True, description="Aim at the channel feedback.delay_s later")

    architecture = Architecture("eidetic", "p3d-a", "recurrent", "separable")

    def __init__(self, setup: Setup, params: Any) -> None:
        super().__init__(setup, params)
        self.predicts = params.predict and setup.delay_s > 0


@register("cv-csinet")
class ComplexCsiNet(NeuralCodec):
    """CsiNet with complex-valued convolutions and dense layers."""

    title = "CV-CsiNet"
    architecture = Architecture(complex_valued=True)


@register("sae")
class StackedAutoencoder(NeuralCodec):
    """A stacked autoencoder with a KL sparsity penalty on its hidden layers."""

    title = "SAE"
    architecture = Architecture(features=None, compressor="sparse", refine=None)


@register("dbn")
class DeepBeliefNetwork(NeuralCodec):
    """An autoencoder unrolled from restricted Boltzmann machines, pretrained by contrastive divergence."""

    title = "DBN"
    architecture = Architecture(features=None, compressor="boltzmann", refine=None)


@register("crnet")
class CrNet(ImportingCodec):
    """CRNet (Lu et al., 2020): convolutions of several reaches side by side."""

    title, published = "CRNet", published_figures.CRNET
    architecture, paper = Architecture(features="multiscale", refine="multiscale"), recipes.CRNET
    read_file, ratio_of_file = read_crnet, crnet_ratio


@register("transnet")
class TransNet(PublishedCodec):
    """TransNet (Cui et al., 2022): a transformer over the rows of the angular-delay matrix."""

    title, published = "TransNet", published_figures.TRANSNET

    class Params(PublishedCodec.Params):
        sigmoid: bool = Field(False, description="Our addition, with recipe: paper: end in a sigmoid as CsiNet does")

    architecture, paper = Architecture(features="transformer", refine="transformer"), recipes.TRANSNET

    @classmethod
    def stored_params(cls, params: dict[str, Any], revision: int) -> dict[str, Any]:
        params = super().stored_params(params, revision)
        return params | {"sigmoid": True} if revision == 1 and params.get("recipe") == "paper" else params

    def _blueprint(self, length: int) -> Blueprint:
        if self.params.sigmoid and self.params.recipe != "paper":
            raise InputError("sigmoid needs recipe: paper")
        return replace(super()._blueprint(length), sigmoid=self.params.sigmoid)

    @property
    def additions(self) -> tuple[str, ...]:
        return ("sigmoid",) if self.params.sigmoid else super().additions
