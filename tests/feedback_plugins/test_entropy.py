import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedback_plugins import Bits, entropy


@st.composite
def symbols(draw):
    """(kind, model, value, probability)"""
    kind = draw(st.sampled_from(["symbol", "uniform", "bit"]))
    if kind == "uniform":
        count = draw(st.integers(1, entropy.MAX_TOTAL))
        return kind, count, draw(st.integers(0, count - 1)), 1 / count
    if kind == "bit":
        zeros, bit = draw(st.integers(1, entropy.BIT_TOTAL - 1)), draw(st.integers(0, 1))
        return kind, zeros, bit, abs(bit - zeros / entropy.BIT_TOTAL)
    counts = draw(st.lists(st.integers(0, 2**20), min_size=1, max_size=9).filter(any))
    value = draw(st.sampled_from(np.flatnonzero(counts).tolist()))
    return kind, np.cumsum([0, *counts]), value, counts[value] / sum(counts)


messages = st.lists(symbols(), max_size=30)


def information(message):
    return -sum(math.log2(probability) for *_, probability in message)


def encode(message, cap):
    data = np.full(cap // 8 + 6, 255, np.uint8)
    coder = entropy.start_encoder(data, cap)
    for kind, model, value, _ in message:
        getattr(entropy, f"encode_{kind}")(coder, data, *((model, value) if kind == "symbol" else (value, model)))
    assert entropy.information_bits(coder) == pytest.approx(information(message), abs=0.01)
    return data, entropy.finish(coder, data)


def decode(message, data, cap):
    coder = entropy.start_decoder(data, cap)
    return [getattr(entropy, f"decode_{kind}")(coder, data, model) for kind, model, *_ in message]


@settings(max_examples=150)
@given(messages, st.floats(-3, 5))
def test_a_message_fits_when_its_information_does_and_ignores_what_follows(message, slack):
    cap = max(0, math.ceil(information(message) + slack))
    data, length = encode(message, cap)
    if length == entropy.OVERFLOW:
        assert information(message) > cap - 0.01
        return
    assert length <= min(cap, information(message) + 2.01)
    counted = Bits(np.full((1, len(data)), 255, np.uint8), np.array([length])).masked()[0]
    assert not (data & ~counted).any()
    for received in data, data | ~counted, data[: (length + 7) // 8]:
        assert decode(message, received, cap) == [value for _, _, value, _ in message]


def test_a_long_message_overflows_without_writing_past_the_cap():
    data, length = encode([("uniform", 1000, 999, 1e-3)] * 50, 16)
    assert length == entropy.OVERFLOW
    assert not data[2:].any()


def test_termination_costs_about_one_bit():
    rng = np.random.default_rng(0)
    drawn = [[("uniform", n, int(rng.integers(n)), 1 / n) for n in rng.integers(2, 99, 7).tolist()] for _ in range(300)]
    assert np.mean([encode(message, 99)[1] - information(message) for message in drawn]) < 1.2


@given(messages, st.binary(max_size=40))
def test_any_bytes_decode_to_possible_symbols(message, noise):
    values = decode(message, np.array(list(noise), np.uint8), 256)
    for (kind, model, *_), value in zip(message, values, strict=True):
        assert model[value + 1] > model[value] if kind == "symbol" else 0 <= value < (2 if kind == "bit" else model)


def test_an_impossible_symbol_is_refused():
    with pytest.raises(ValueError, match="non-zero frequency"):
        encode([("symbol", np.array([0, 4, 4, 8]), 1, 1.0)], 32)


def test_tables_keep_every_symbol_codable():
    table = entropy.cumulative_table(np.array([[3.0, 0.0, 1.0], [0.0, 0.0, 2.0]]), 1003)
    assert np.diff(table).tolist() == [[751, 1, 251], [1, 1, 1001]]
