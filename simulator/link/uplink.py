"""A codec's reports on their way from the UE to the base station."""

import time
from dataclasses import dataclass

import numpy as np

from feedback_plugins.bits import Bits
from feedback_plugins.checks import verify_bits, verify_decoded
from feedback_plugins.codeword import CodewordCodec
from feedback_plugins.contract import Codec
from simulator.link import analog, crc
from simulator.link.config import UplinkConfig, goes_analog
from simulator.streams import Links


@dataclass(frozen=True)
class Feedback:
    """What the base station holds after each report, and what that cost.

    decoded: complex64 [link, report, ...] in the codec's view: the last good report, or zeros before the first.
    received: bool [link, report]. size: [link, report], in the `unit`, "bits" or "channel_uses".
    """

    decoded: np.ndarray
    received: np.ndarray
    size: np.ndarray
    unit: str
    encode_s: float
    decode_s: float


def carry(
    codec: Codec, reports: np.ndarray, config: UplinkConfig, links: Links, moments: dict[str, np.ndarray] | None = None
) -> Feedback:
    """Encode `reports` [link, report, ...], send them and decode them. The encoder never learns what arrived."""
    received = np.ones(reports.shape[:2], bool)
    if config.loss > 0:
        received = np.array([rng.random(reports.shape[1]) for rng in links.rngs("loss")]) >= config.loss
    reports = reports.copy()  # a codec that writes into its input must not spoil the others' channels
    start = time.thread_time()
    if goes_analog(codec, config):
        assert isinstance(codec, CodewordCodec) and config.analog is not None and moments is not None
        codewords = codec.compress_sequence(reports)
        encode_s = time.thread_time() - start
        size, unit, decode = np.full(received.shape, codewords.shape[-1]), "channel_uses", codec.expand_sequence
        data = analog.send(codewords, received, moments, config.analog, links)
    else:
        bits = codec.encode_sequence(reports)
        encode_s = time.thread_time() - start
        verify_bits(bits, reports)
        size, unit, decode = bits.lengths, "bits", codec.decode_sequence  # type: ignore[assignment]
        data = bits.masked()
        if config.bit_error_rate > 0:
            data, passed = flip_bits(Bits(data, size), config, links)
            received &= passed
    if not received.all():
        data = data * received[..., None]
    start = time.thread_time()
    decoded = decode(data, received)
    decode_s = time.thread_time() - start
    verify_decoded(decoded, reports)
    return Feedback(
        hold_last(decoded.astype(np.complex64, copy=False), received), received, size, unit, encode_s, decode_s
    )


def flip_bits(bits: Bits, config: UplinkConfig, links: Links) -> tuple[np.ndarray, np.ndarray]:
    """The bytes [link, report, byte] after a binary symmetric channel, and whether each report passes its CRC."""
    data, passed = bits.data.copy(), np.empty(bits.lengths.shape, bool)
    for link, (lengths, rng) in enumerate(zip(bits.lengths, links.rngs("bit errors"), strict=True)):
        places = _error_places(rng, config.bit_error_rate, len(lengths), int(lengths.max()) + config.crc_bits)
        passed[link] = crc.passes(places, lengths, config.crc_bits)
        errors, reports = np.nonzero((places < lengths) & passed[link])
        place = places[errors, reports]
        np.bitwise_xor.at(data[link], (reports, place // 8), (128 >> place % 8).astype(np.uint8))
    return data, passed


def _error_places(rng: np.random.Generator, rate: float, reports: int, length: int) -> np.ndarray:
    """Rising places [error, report] that run past `length`. Reports of any length meet the same errors."""
    gaps = np.zeros((0, reports), np.int64)
    while gaps.sum(axis=0).min() <= length:
        more = rng.geometric(rate, (int(rate * length) + 4, reports))
        gaps = np.concatenate([gaps, np.minimum(more, 2**40)])
    return np.cumsum(gaps, axis=0) - 1


def hold_last(values: np.ndarray, received: np.ndarray) -> np.ndarray:
    """`values` [link, report, ...] with each lost report replaced by the last that arrived, or by zeros."""
    if received.all():
        return values
    last = np.maximum.accumulate(np.where(received, np.arange(received.shape[1]), -1), axis=1)
    held = values[np.arange(len(values))[:, None], last]
    held[last < 0] = 0
    return held
