"""A codeword's size as a ratio, as a length or in bits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simulator
from feedback_plugins import CodewordCodec, CodewordForm, InputError, Size, TrainingData, create, register
from feedback_plugins.checks import SMALL_SETUP, toy_reports
from feedback_plugins.errors import ContractError
from feedback_plugins.views import from_real, to_real
from simulator.study.planning.plan import make_plan


class First(CodewordCodec):
    """The first values of the view."""

    def compress(self, report, state):
        return to_real(report)[:, : self.entries]

    def expand(self, codeword, state):
        values = np.zeros((len(codeword), self.setup.real_size(self.view)))
        values[:, : self.entries] = codeword
        return from_real(values, self.setup.shape(self.view))


class Scaled(First):
    def codeword_form(self):
        return CodewordForm(parts=2, scales=2)


def sent_bits(codec):
    reports = toy_reports(codec.setup, codec.view, 40)
    codec.load(codec.fit(TrainingData(reports, reports[:8])))
    (bits,) = np.unique(codec.encode_sequence(reports).lengths)
    return bits


@pytest.mark.parametrize("codec_id", ["pca", "omp", "csinet"])
@pytest.mark.parametrize(
    ("params", "length", "width"),
    [
        ({"length": 20}, 20, None),
        ({"length": 16, "ratio": "1/8"}, 16, None),
        ({"bits": 64, "quantizer_bits": 3}, 21, 3),
        ({"bits": 64, "length": 12}, 12, 5),
        ({"bits": 64, "ratio": "1/16"}, 8, 8),
        ({"bits": 64, "allocate": False}, 16, 4),
    ],
    ids=str,
)
def test_any_two_of_length_width_and_bits_give_the_third(codec_id, params, length, width):
    codec = create(codec_id, SMALL_SETUP, **params)
    assert (codec.length, codec.params.quantizer_bits) == (length, width)
    assert codec.ratio == codec.params.ratio == length / 128


@given(st.integers(24, 140), st.none() | st.integers(1, 4), st.booleans())
def test_a_report_fills_its_bits_as_far_as_whole_entries_go(bits, width, allocate):
    codec = Scaled(SMALL_SETUP, Scaled.Params(bits=bits, quantizer_bits=width, allocate=allocate))
    sent, width = sent_bits(codec), width or 4
    assert sent == codec.length * width + 2 * 8 <= bits
    assert codec.length % 2 == 0 and bits < sent + 2 * width


def test_a_networks_scale_factors_count_in_its_bits():
    codec = create("csinet", replace(SMALL_SETUP, rx=2), bits=64, recipe="paper")
    assert (codec.length, codec.entries) == (12, 14)  # 12 · 4 + 2 · 8


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"length": 8, "ratio": 0.25}, "ratio 0.25 of N = 128 gives M = 32, but length gives M = 8"),
        ({"length": 130}, "more than the N = 128"),
        ({"length": 7}, "multiple of 2"),
        ({"bits": 20}, "bits: 20 are too few.* take 24"),
        ({"bits": 64, "length": 16, "quantizer_bits": 4}, "take 80"),
    ],
    ids=str,
)
def test_sizes_that_cannot_be_met_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        Scaled(SMALL_SETUP, Scaled.Params(**params))


def test_an_undeclared_scale_factor_cannot_pass_the_cap():
    codec = First(SMALL_SETUP, First.Params(bits=64))
    codec.entries += 1
    with pytest.raises(ContractError, match="68 bits, over the cap of 64"):
        sent_bits(codec)


def test_a_plugin_keeps_its_own_length_and_bits_or_gives_ours_a_default():
    class Own(First.Params):
        length: int = 3
        bits: int = 2

    class Longer(First.Params):
        length: Size = 40

    own = First(SMALL_SETUP, Own(bits=5))
    assert (own.length, own.params.length, own.params.quantizer_bits) == (8, 3, None)
    assert [First(SMALL_SETUP, params).length for params in (Longer(), Longer(ratio=0.5))] == [40, 64]


def test_a_ratio_and_its_length_train_once_and_no_label_shows_an_idle_default(small):
    plan = make_plan(small | {"codecs": [{"id": "pca", "ratio": "1/4"}, {"id": "pca", "length": 32}]})
    assert len(plan.fits) == 1
    assert [case.setting.label for case in plan.cases] == ["pca ratio=1/4", "pca length=32"]
    plan = make_plan(small | {"codecs": [{"id": "pca", "ratio": "1/4"}, {"id": "pca", "bits": [32, 64]}]})
    assert [(case.setting.label, case.setting.series) for case in plan.cases] == [
        ("pca ratio=1/4 quantizer_bits=none", "pca quantizer_bits=none"),
        ("pca bits=32", "pca"),
        ("pca bits=64", "pca"),
    ]


@pytest.mark.parametrize("size", [{"length": 10}, {"bits": 50}, {"bits": 20, "length": 8}], ids=str)
def test_weights_bring_their_size(small, tmp_path, size):
    small |= {"drops": {"train": 40, "test": 4}, "link": {"throughput": "none"}, "codecs": [{"id": "pca"} | size]}
    trained = simulator.run(small)
    (weights,) = (path for path in tmp_path.glob("cache/weights/*.npz") if path.stem in make_plan(small).fits)
    for repeated in ({}, size):
        loaded = simulator.run(small | {"codecs": [{"id": "pca", "weights": str(weights)} | repeated]})
        assert (list(loaded.bits), list(loaded.nmse_db)) == (list(trained.bits), list(trained.nmse_db))


@pytest.mark.parametrize(("view", "size"), [("angular_delay", 128), ("eigenvectors", 64), ("frequency", 768)])
def test_the_tables_ratio_is_the_scenarios_on_every_view(small, view, size):
    register("first")(type("Viewed", (First,), {"view": view}))
    results = simulator.run(small | {"link": {"throughput": "none"}, "codecs": [{"id": "first", "ratio": "1/8"}]})
    assert set(zip(results.ratio, results.bits, strict=True)) == {(1 / 8, 32 * size / 8)}


def test_a_rounded_ratio_and_ratios_of_two_views_are_noted(small):
    register("first")(type("Viewed", (First,), {"view": "eigenvectors"}))
    notes = " ".join(make_plan(small | {"codecs": ["first", {"id": "pca", "ratio": 0.1}]}).notes)
    assert "1/10 is rounded to M = 13 of N = 128" in notes and "64 for eigenvectors and 128 for angular_delay" in notes
    assert "ratio" not in " ".join(make_plan(small).notes)
