"""What a codec is: one report to bits, and bits to one report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from feedback_plugins import params as base
from feedback_plugins.bits import Bits
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import ContractError
from feedback_plugins.literature import Published
from feedback_plugins.views import ViewName

Weights = dict[str, np.ndarray]


class State(dict[str, np.ndarray]):
    """What one side remembers between reports: arrays whose first axis is the drop. It starts empty.

    Replace an entry, never write into it: the decoder's entries are rolled back for a user whose report was lost
    (to zeros, if the entry is new). `report` counts the reports from 0, lost ones too, since both ends have a clock.
    """

    report: int = 0


@dataclass
class TrainingData:
    """Training drops in the codec's view, complex64 [drop, report, ...]. They may be read-only maps of a file.

    `train_later` and `validation_later` are the true channel at the time of use, `setup.delay_s` later. They are
    made only for a codec that `predicts`.
    """

    train: np.ndarray
    validation: np.ndarray
    train_later: np.ndarray | None = None
    validation_later: np.ndarray | None = None
    seed: int = 0
    #: A folder of this fit's own that outlives a kill, for checkpoints. It is removed once the fit is stored.
    checkpoints: Path | None = None
    #: `progress(share done, text)` moves the progress bar.
    progress: Callable[[float, str], None] = lambda share, text: None
    #: `shared(key, compute)` runs `compute` once for these drops, this codec id and this JSON `key`, so that the
    #: settings of a sweep share a stage of training that does not depend on the swept parameter.
    shared: Callable[[Any, Callable[[], Weights]], Weights] = field(default=lambda key, compute: compute())
    #: `lasting(key)` names a file for these drops, this codec id and this JSON `key` that stays in the cache, if there
    #: is one. A later fit can go on from it.
    lasting: Callable[[Any], Path | None] = field(default=lambda key: None)
    #: For a codec that `fine_tunes`: the weights to train on from, in place of a fresh start.
    given: Weights | None = None


@dataclass(frozen=True)
class DropsNeeded:
    """With fewer training drops than `least` a study is refused, and with fewer than `wanted` it says so."""

    least: int = 1
    wanted: int = 100


class Codec:
    """An id and plain parameters, prepared once for a `Setup` and then fed batches of drops.

    A subclass declares `Params`, names its `view`, and writes `encode` and `decode`, and `fit` if it learns.
    The constructor only checks the parameters against the setup (raising `InputError`), and must be quick: `validate`
    calls it. Channels come scaled to mean |H|² = 1 over a drop.
    """

    class Params(base.Params):
        pass

    id: ClassVar[str]
    #: Its name in a paper's tables and figures, if that is not its id. A subclass does not inherit it.
    title: ClassVar[str] = ""
    #: Its paper's figures, which the standard table shows where they compare. A subclass does not inherit them.
    published: ClassVar[tuple[Published, ...]] = ()
    #: Names a built-in codec's stored weights and results. Raise it when the same settings give other numbers.
    revision: ClassVar[int] = 1
    #: The name of the view that it codes. `view_of(codec)` is that view, with its shape, transform and metrics.
    view: ViewName = "angular_delay"
    #: False if a report's bits or its decoding use later reports. Such a codec overrides the two `_sequence` methods.
    causal: bool = True
    #: True if the decoder aims at the channel `setup.delay_s` after the report.
    predicts: bool = False
    #: At which reports the decoder can start afresh, needing none before: 1 for all, n for reports 0, n, 2n and so on.
    #: None if the codec does not say. It is read after `load`.
    fresh_every: int | None = None
    #: True if the UE chooses its report for the link's SNR. A study then calls `encode_at_snr`, once for each SNR.
    uses_snr: bool = False
    #: M/N, for a codec with a codeword.
    ratio: float | None = None
    #: True for a bound such as perfect feedback, which plots draw as a level line. It is never sent as analogue.
    reference: ClassVar[bool] = False
    #: For a standard codebook, the 3GPP release that brought it. A study's newest is its default baseline.
    standard_release: ClassVar[int] = 0
    #: True for a codebook of 5G NR. A study that has one puts all its codecs on NR's subbands, unless told otherwise.
    nr_subbands: ClassVar[bool] = False
    #: True promises that coding changes nothing in the instance. All threads then use one encoder and one decoder,
    #: where each would load a pair of its own. The encoder and the decoder are two instances either way.
    shareable: ClassVar[bool] = False
    #: True if `fit` goes on from `TrainingData.given`. An entry with both `weights` and `train` then does that.
    fine_tunes: ClassVar[bool] = False
    #: Parameters that change with the report's size, such as a model's file. A label shows them only if it must.
    sized_with: ClassVar[tuple[str, ...]] = ()
    #: For the estimate of memory, as is `working_bytes`.
    uses_tensorflow: ClassVar[bool] = False

    def __init__(self, setup: Setup, params: Any) -> None:
        self.setup = setup
        self.params = params

    @classmethod
    def pretrained_for(cls, params: Any) -> dict[str, float]:
        """If `params` name weights from elsewhere: the `taps`, `first_tap` and `bandwidth_hz` that those expect."""
        return {}

    @classmethod
    def files_beside(cls, path: Path) -> tuple[str, ...]:
        """The other files that a parameter's file needs, by their paths from its folder.

        Like that file, they are part of the name of stored work, and go with it to workers.
        """
        return ()

    @classmethod
    def stored_params(cls, params: dict[str, Any], revision: int) -> dict[str, Any]:
        """Today's parameters for weights that this `revision` stored with `params`."""
        return params

    @classmethod
    def greatest_rank(cls, setup: Setup, params: Any) -> int:
        """At rank auto, how far up to `setup.rank` a codec of eigenvectors lets the UE choose."""
        return setup.rank

    @property
    def additions(self) -> tuple[str, ...]:
        """What it adds to the published method whose name it bears. Tables and plots show each after the label."""
        return ()

    @property
    def trains(self) -> bool:
        """Whether `load` must be given weights before the first report."""
        return type(self).fit is not Codec.fit

    def check(self) -> None:
        """Raise `InputError` for a fault that is too slow to look for in the constructor. `validate` calls it."""

    def drops_needed(self) -> DropsNeeded:
        """What `fit` needs, so as to come within about half a dB of what many drops give. `validate` calls it."""
        return DropsNeeded()

    def fit(self, data: TrainingData) -> Weights:
        """Learn from the training drops. Only what is returned reaches `load`, perhaps in another process."""
        return {}

    def load(self, weights: Weights) -> None:
        self.weights = weights

    def encode(self, report: np.ndarray, state: State) -> Bits:
        """Complex64 [drop, *setup.shape(view)] to one report for each drop."""
        raise NotImplementedError

    def decode(self, data: np.ndarray, state: State) -> np.ndarray:
        """Uint8 [drop, byte] to complex64 [drop, *setup.shape(view)]. The bytes may be damaged."""
        raise NotImplementedError

    def cost(self) -> dict[str, float]:
        """What the loaded codec knows of `parameters`, `encoder_flops` and `decoder_flops` (for one report)."""
        return {}

    def working_bytes(self) -> float:
        """About how much memory fitting and coding take, apart from libraries and reports. No weights are loaded."""
        return 0.0

    def encode_sequence(self, reports: np.ndarray) -> Bits:
        """Complex64 [drop, report, ...] to bits [drop, report, byte], from an empty state."""
        state, sent = State(), []
        for index in range(reports.shape[1]):
            state.report = index
            sent.append(self.encode(reports[:, index], state))
        data = np.zeros((*reports.shape[:2], max(bits.data.shape[1] for bits in sent)), np.uint8)
        for index, bits in enumerate(sent):
            data[:, index, : bits.data.shape[1]] = bits.data
        return Bits(data, np.stack([bits.lengths for bits in sent], axis=1))

    def encode_at_snr(self, reports: np.ndarray, channels: np.ndarray, snr: np.ndarray) -> Bits:
        """As `encode_sequence`, with all else that the UE measures.

        channels: its estimate of H, read-only complex64 [drop, report, rx, tx, subcarrier]. snr: linear [drop].
        """
        return self.encode_sequence(reports)

    def decode_sequence(self, data: np.ndarray, received: np.ndarray) -> np.ndarray:
        """Uint8 [drop, report, byte] to complex64 [drop, report, ...], from an empty state.

        Where `received` [drop, report] is false the bytes are zeros, and the caller ignores the output.
        """
        return run_decoder(self.decode, data, received)


def verified_weights(weights: object) -> Weights:
    """What a codec's fit returned, if it is fit to be stored."""
    if not isinstance(weights, dict):
        raise ContractError(f"a fit should return a dict of arrays, not {type(weights).__name__}")
    for name, value in weights.items():
        array = np.asarray(value)
        if array.dtype == object or (array.dtype.kind in "fc" and np.isnan(array).any()):
            raise ContractError(f"the fit's '{name}' should be an array of numbers, with no NaN")
    return weights


def run_decoder(
    step: Callable[[np.ndarray, State], np.ndarray], inputs: np.ndarray, received: np.ndarray
) -> np.ndarray:
    """Run `step` along the reports of `inputs` [drop, report, ...]. A lost report leaves its user's state as it was."""
    state, outputs = State(), []
    for index in range(inputs.shape[1]):
        state.report, before = index, dict(state)
        outputs.append(step(np.ascontiguousarray(inputs[:, index]), state))
        if not received[:, index].all():
            for name, value in state.items():
                if np.shape(value)[:1] != inputs.shape[:1]:
                    raise ContractError(
                        f"the decoder's state['{name}'] should be an array whose first axis is the drop"
                    )
                arrived = received[:, index].reshape(-1, *[1] * (value.ndim - 1))
                state[name] = np.where(arrived, value, before.get(name, np.zeros_like(value)))
    return np.stack(outputs, axis=1)
