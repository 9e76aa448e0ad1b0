"""The contract checks behind `csilink check-codec`."""

import tempfile
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from feedback_plugins.bits import Bits
from feedback_plugins.contract import Codec, TrainingData, Weights, verified_weights
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import ContractError
from feedback_plugins.registry import codec_class, create
from feedback_plugins.views import VIEWS, ViewName
from feedback_plugins.weights import read_weights, write_weights

SMALL_SETUP = Setup(rows=1, columns=4, polarizations=2, rx=1, subcarriers=96, subbands=8, taps=8, reports=3)
_TEST_SEED = 2  # the training and validation drops have 0 and 1
_TRAIN_DROPS, _FEWEST_TRAIN_DROPS = 256, 16
_TRAIN_VALUES = 2**25  # with large reports there are fewer drops
_BATCH_VALUES = 2**22


def toy_reports(setup: Setup, view: ViewName, drops: int, seed: int = 0) -> np.ndarray:
    """A few moving plane waves, in this view: complex64 [drop, report, ...]."""
    rng, paths = np.random.default_rng(seed), 4

    def wave(length: int, low: float, high: float) -> np.ndarray:
        return np.exp(-2j * np.pi * rng.uniform(low, high, (drops, paths, 1)) * np.arange(length))

    gains = rng.normal(size=(drops, paths, setup.rx, 2)) @ [1, 1j]
    delays = wave(setup.subcarriers, 0, setup.taps / 2 / setup.subcarriers)
    factors = gains, wave(setup.reports, -0.02, 0.02), wave(setup.tx, -0.2, 0.2), delays
    batch, reports = max(1, _BATCH_VALUES // (setup.reports * setup.real_size("frequency"))), []
    for at in range(0, drops, batch):
        channel = np.einsum("dpr,dpt,dpa,dpf->dtraf", *(each[at : at + batch] for each in factors), optimize=True)
        channel /= np.sqrt(np.mean(np.abs(channel) ** 2, axis=(1, 2, 3, 4), keepdims=True))
        reports.append(VIEWS[view].transform(channel.astype(np.complex64), setup))
    return np.concatenate(reports)


def verify_bits(bits: Bits, shape: tuple[int, ...]) -> None:
    """Raise unless `bits` is well formed, for reports of this `shape` [drop, report, ...]."""
    expected = shape[:2]
    if bits.data.dtype != np.uint8 or bits.data.shape[:-1] != expected or bits.lengths.shape != expected:
        found = f"{bits.data.dtype} {bits.data.shape} with lengths {bits.lengths.shape}"
        raise ContractError(f"encode should give uint8 bytes and a length for each of {expected} reports, not {found}")
    if bits.lengths.min() < 0 or bits.lengths.max() > 8 * bits.data.shape[-1]:
        raise ContractError(f"encode gave lengths outside its {bits.data.shape[-1]} bytes")


def verify_decoded(decoded: np.ndarray, shape: tuple[int, ...]) -> None:
    """Raise unless `decoded` is finite and has this `shape` [drop, report, ...]."""
    if decoded.shape != shape:
        raise ContractError(
            f"decode should give the shape {shape[:1] + shape[2:]}, not {decoded.shape[:1] + decoded.shape[2:]}"
        )
    if not np.isfinite(decoded).all():
        raise ContractError("decode returned NaN or infinity")


def check_codec(codec_id: str, setup: Setup = SMALL_SETUP, /, **params: Any) -> dict[str, str | None]:
    """Run every check on toy channels. Returns each check's name with what went wrong, or None if it passed."""
    if "train" in codec_class(codec_id).Params.model_fields:
        params = {"train": {"epochs": 1}} | params
    subject = _Subject(lambda: create(codec_id, setup, **params))
    outcomes: dict[str, str | None] = {}
    for name, check in _CHECKS.items():
        try:
            check(subject)
            outcomes[name] = None
        except Exception as error:
            outcomes[name] = str(error) if isinstance(error, ContractError) else f"{type(error).__name__}: {error}"
            if name == "shapes":
                break
    return outcomes


class _Subject:
    """A codec under test, with the reports that it first coded."""

    def __init__(self, build: Callable[[], Codec]) -> None:
        self.build, self.codec = build, build()
        self.reports = toy_reports(self.codec.setup, self.codec.view, 6, _TEST_SEED)
        self.weights: Weights | None = None

    def shapes(self) -> None:
        codec = self.codec
        if codec.trains:
            drops = int(np.clip(_TRAIN_VALUES // self.reports[0].size, _FEWEST_TRAIN_DROPS, _TRAIN_DROPS))
            train, validation = (
                toy_reports(codec.setup, codec.view, count, seed) for seed, count in enumerate([drops, drops // 8])
            )
            data = TrainingData(train, validation)
            data = replace(data, train_later=train, validation_later=validation) if codec.predicts else data
            with tempfile.TemporaryDirectory() as folder:
                write_weights(Path(folder, "weights.npz"), verified_weights(self.build().fit(data)), {})
                self.weights = read_weights(Path(folder, "weights.npz"))[0]
            codec.load(deepcopy(self.weights))
        self.bits = codec.encode_sequence(self.reports.copy())
        verify_bits(self.bits, self.reports.shape)
        self.decoded = _decode(codec, self.bits.masked())
        verify_decoded(self.decoded, self.reports.shape)

    def bit_count(self) -> None:
        self._check_cap(self.bits)
        counted = Bits(np.full_like(self.bits.data, 255), self.bits.lengths).masked()
        for filler in (0xFF, 0x45):
            padded = self.bits.masked() | (~counted & filler)
            _same(_decode(self.codec, padded), self.decoded, "the decoder reads bits that are not counted")

    def repeatability(self) -> None:
        reports = self.reports.copy()
        again = self.codec.encode_sequence(reports)
        if not np.array_equal(reports, self.reports):
            raise ContractError("encode wrote into its input")
        if not (
            np.array_equal(again.masked(), self.bits.masked()) and np.array_equal(again.lengths, self.bits.lengths)
        ):
            raise ContractError("the same reports gave other bits the second time")
        _same(_decode(self.codec, again.masked()), self.decoded, "the same bits gave another result the second time")

    def causality(self) -> None:
        if self.codec.causal and self.reports.shape[1] > 1:
            changed = self.reports.copy()
            changed[:, -1] = self.reports[::-1, 0]
            problem = "a later report changed an earlier output, but the codec does not declare causal = False"
            _same(self._round_trip(changed)[:, :-1], self.decoded[:, :-1], problem)

    def batch_independence(self) -> None:
        for drops in ([2], [5, 0, 3]):
            _same(self._round_trip(self.reports[drops]), self.decoded[drops], "a drop's result depends on its batch")

    def fresh_decoder(self) -> None:
        fresh = self.build()
        if self.weights is not None:
            fresh.load(deepcopy(self.weights))
        self.codec.encode_sequence(self.reports[::-1] * np.complex64(0.5j))  # spoils what is smuggled in a global
        problem = "a new instance decodes the bits differently: something besides bits and weights reaches the decoder"
        _same(_decode(fresh, self.bits.masked()), self.decoded, problem)

    def damaged_bits(self) -> None:
        noise = np.random.default_rng(3).integers(0, 256, self.bits.data.shape, np.uint8)
        for data in (noise, np.zeros_like(noise), np.full_like(noise, 255)):
            verify_decoded(_decode(self.codec, data), self.reports.shape)

    def lost_reports(self) -> None:
        received = np.ones(self.reports.shape[:2], bool)
        received[0, 0] = received[1, len(received[1]) // 2] = False
        decoded = self.codec.decode_sequence(self.bits.masked() * received[..., None], received)
        verify_decoded(decoded, self.reports.shape)
        _same(decoded[2:], self.decoded[2:], "one user's lost report changed another's result")

    def encoding_at_an_snr(self) -> None:
        """The checks above met only `encode`, and a study calls `encode_at_snr` in its place."""
        if not self.codec.uses_snr:
            return
        channels = toy_reports(self.codec.setup, "frequency", len(self.reports), _TEST_SEED)
        snr = np.logspace(-1, 3, len(channels))

        def encode(drops: list[int] | slice) -> Bits:
            measured = channels[drops], snr[drops]
            for array in measured:
                array.flags.writeable = False
            return self.codec.encode_at_snr(self.reports[drops].copy(), *measured)

        bits = encode(slice(None))
        verify_bits(bits, self.reports.shape)
        self._check_cap(bits)
        decoded = _decode(self.codec, bits.masked())
        verify_decoded(decoded, self.reports.shape)
        problem = "a drop's result depends on its batch, or differs the second time"
        _same(_decode(self.codec, encode([5, 0, 3]).masked()), decoded[[5, 0, 3]], problem)

    def _check_cap(self, bits: Bits) -> None:
        cap = getattr(self.codec.params, "bits", None)
        if isinstance(cap, int) and bits.lengths.max() > cap:
            raise ContractError(f"a report has {bits.lengths.max()} bits, over the cap of {cap}")

    def _round_trip(self, reports: np.ndarray) -> np.ndarray:
        return _decode(self.codec, self.codec.encode_sequence(reports).masked())


_CHECKS: dict[str, Callable[[_Subject], None]] = {
    "shapes": _Subject.shapes,
    "bit count": _Subject.bit_count,
    "repeatability": _Subject.repeatability,
    "causality": _Subject.causality,
    "batch independence": _Subject.batch_independence,
    "fresh decoder": _Subject.fresh_decoder,
    "damaged bits": _Subject.damaged_bits,
    "lost reports": _Subject.lost_reports,
    "encoding at an SNR": _Subject.encoding_at_an_snr,
}


def _decode(codec: Codec, data: np.ndarray) -> np.ndarray:
    return codec.decode_sequence(data, np.ones(data.shape[:2], bool))


def _same(found: np.ndarray, expected: np.ndarray, problem: str) -> None:
    # Matrix products round differently at different batch sizes.
    if found.shape != expected.shape or not np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected):
        raise ContractError(problem)
