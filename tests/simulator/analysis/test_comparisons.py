import json

import numpy as np
import pandas as pd
import pytest

import simulator
from simulator.analysis.comparisons import sides
from simulator.analysis.findings import findings
from simulator.analysis.savings import Curve, matches
from simulator.output.summary import savings_lines
from simulator.scenario import codecs
from simulator.study.planning.plan import make_plan


def curve(bits, levels, seed=0, drops=200, noise=0.01, capped=False):
    """Each drop has a quality of its own that all curves share, and noise that they do not."""
    shared = np.random.default_rng(99).normal(0, 0.05, drops)
    quality = np.array(levels)[:, None] + shared + np.random.default_rng(seed).normal(0, noise, (len(bits), drops))
    return Curve(list(map(str, bits)), np.outer(bits, np.ones(drops)), quality, np.full(len(bits), capped))


def saved(baseline, own):
    return [row["saved_percent"] for _, row in matches(baseline, own)]


def rising(bits):
    return 0.1 * np.log2(bits)


@pytest.mark.parametrize("bits", [[64], [48, 96, 192], np.geomspace(32, 256, 400)], ids=["one", "three", "dense"])
def test_the_same_quality_at_half_the_bits_saves_half(bits):
    bits, theirs = np.array(bits), np.array([64, 160, 512])
    own, baseline = curve(bits, rising(2 * bits), 1), curve(theirs, rising(theirs))
    assert saved(baseline, own) and saved(baseline, own) == pytest.approx([50] * len(saved(baseline, own)), abs=1.5)
    assert saved(own, baseline) and saved(own, baseline) == pytest.approx([-100] * len(saved(own, baseline)), abs=6)


def test_the_gain_at_equal_bits_stands_beside_the_saving():
    bits, theirs = np.array([48, 96, 192]), np.array([64, 160, 512])
    own, baseline = curve(bits, rising(2 * bits), 1), curve(theirs, rising(theirs))
    rows = [row for _, row in matches(baseline, own)]
    assert [row["gain_at_bits"] for row in rows] == [160]
    assert rows[0]["gain_percent"] == pytest.approx(100 * 0.1 / rising(160), abs=0.3)
    assert 0 < rows[0]["gain_percent_ci"] < 0.5
    names = {"series": "a", "baseline": "b", "snr_db": 0, "metric": "sgcs", "causal": False}
    (line,) = savings_lines(pd.DataFrame(rows).assign(**names), pd.DataFrame({"snr_db": [0]}))
    assert "a † needs 50%" in line and "With both at 160 bits, its gain in SGCS is +13." in line
    # A lone point is the anchor itself, and lies below the baseline's bits.
    assert np.isnan(next(matches(baseline, curve([48], rising([96]), 1)))[1]["gain_percent"])


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("bits", "levels"),
    [([32], [0.9]), ([16, 32], [0.9, 0.9]), ([8, 16, 32], [0.5, 0.9, 0.9])],
    ids=["point", "flat", "plateau"],
)
@pytest.mark.parametrize("their_levels", [[0.9], [0.9, 0.9, 0.9], [0.89, 0.9, 0.9]])
def test_nothing_is_saved_where_a_curve_is_flat(bits, levels, their_levels, noise):
    baseline = curve([64, 128, 256][: len(their_levels)], their_levels, noise=noise)
    own = curve(bits, levels, 1, noise=noise)
    found = [row["value"] for pair in ((baseline, own), (own, baseline)) for _, row in matches(*pair)]
    assert all(value < baseline.levels[-1] - 0.005 for value in found)


@pytest.mark.parametrize("change", [{"drops": 1}, {"capped": True}])
def test_nothing_is_saved_on_one_drop_or_on_the_highest_mcs(change):
    bits = np.array([64, 128, 256])
    assert not saved(curve(bits, rising(bits), **change), curve(bits, rising(2 * bits), 1, **change))


def test_equal_codecs_seldom_show_a_saving():
    bits = np.array([64, 128, 256])
    pairs = [[curve(bits, rising(bits), 2 * seed + side, 8, 0.02) for side in (0, 1)] for seed in range(100)]
    assert sum(len(saved(*pair)) for pair in pairs) <= 0.05 * 2 * len(pairs)


def test_saturated_throughput_is_said_and_saves_nothing(small, command, tmp_path):
    entries = [{"id": "top-k", "bits": 100, "label": "lean"}, {"id": "top-k", "bits": [256, 512]}]
    scenario = small | {"codecs": entries, "link": {"snr_db": [0, 50]}, "baseline": "top-k"}
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    printed = command("run", "s.yaml", "--out", "out")[1]
    assert "Throughput is saturated at SNR 50 dB:" in printed and "At equal" not in printed
    assert not (tmp_path / "out/savings.csv").exists()
    assert command("report", "out")[0] == 0
    assert "saturated at SNR 50 dB" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(("interval", "said"), [(0.005, True), (0.03, False)])
def test_a_bler_that_is_low_by_chance_is_not_called_saturation(interval, said):
    same = {"snr_db": 0, "reference": False, "bits": 64, "nmse_db": -9.0, "nmse_full_db": -9.0, "throughput_mbps": 5}
    results = pd.DataFrame({"codec": ["a", "b"], "label": ["a", "b"], "bler": 0.04, "bler_ci": interval} | same)
    assert bool(findings(results, 0.1, 0, 0)) == said


def test_reports_that_seldom_arrive_are_said(small, capsys):
    simulator.run(small | {"codecs": ["none", {"id": "top-k", "bits": [32, 900]}], "uplink": {"bit_error_rate": 0.01}})
    assert "Most reports of top-k bits=900 are lost or damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("entries", "baseline", "others"),
    [
        (["perfect", "top-k", "nr-type1", "nr-etype2"], "nr-etype2", ["perfect", "top-k", "nr-type1"]),
        (["top-k", "nr-type1"], "nr-type1", ["top-k"]),
        (["none", {"id": "pca", "ratio": [0.5, 0.25], "quantizer_bits": [3, 4]}], "pca quantizer_bits=3", ["none"]),
    ],
)
def test_the_default_baseline_is_the_newest_codebook_and_never_meets_itself(small, entries, baseline, others):
    panel = {"bs": {"columns": 4, "polarizations": 2}, "ofdm": {"subcarriers": 288}}
    theirs, rest = sides(make_plan(small | panel | {"codecs": entries}).cases, None)
    assert ({case.setting.series for case in theirs}, [case.setting.series for case in rest]) == ({baseline}, others)


def test_a_line_is_at_the_studys_middle_snr_and_has_one_direction():
    rows = pd.DataFrame({"snr_db": [0, 0, 10, 10, 10, 20], "saved_percent": [9, 9, 40, -20, 3, 9]}).assign(
        series="a", baseline="b", metric="throughput_mbps", baseline_bits=64, saved_percent_ci=[1, 1, 0, 2.2, 5, 1]
    )
    assert savings_lines(rows, pd.DataFrame({"snr_db": [0, 10, 20]})) == [
        "At equal throughput (SNR 10 dB), a needs 40% (±1) fewer bits than b at 64 bits.",
        "At equal throughput (SNR 10 dB), a needs 20% (±3) more bits than b at 64 bits.",
    ]
    assert savings_lines(rows, pd.DataFrame({"snr_db": [0, 10, 20, 30, 40, 50]})) == [
        "savings.csv compares bits at equal throughput at SNR 0 to 20 dB, not at 30."
    ]


def test_a_thousand_settings_are_each_read_once_for_their_labels(monkeypatch, tmp_path):
    read, all_values = [], codecs._all_values
    monkeypatch.setattr(codecs, "_all_values", lambda setting: read.append(setting) or all_values(setting))
    settings = codecs.expand_codecs([{"id": "top-k", "bits": list(range(100, 1100))}], tmp_path)
    assert len(read) == 1000 and (settings[-1].label, settings[-1].series) == ("top-k bits=1099", "top-k")


def test_a_long_baseline_is_paired_by_bits(small, tmp_path):
    entries = [{"id": "top-k", "bits": list(range(100, 600, 25))}, {"id": "top-k", "bits": 300, "label": "twin"}]
    simulator.run(small | {"codecs": entries, "drops": {"test": 4}, "link": {"snr_db": 0}}, tmp_path)
    (row,) = simulator.read_results(tmp_path, table="differences").itertuples()
    assert (row.label, row.baseline, row.rate) == ("twin", "top-k bits=300", 0)


def test_no_comparison_rests_on_the_sgcs_of_chosen_ranks(small, tmp_path):
    ratios = ["1/4", "1/8", "1/16"]
    entries = [{"id": "pca", "ratio": ratios, "label": "float"}, {"id": "pca", "ratio": ratios, "quantizer_bits": 8}]
    changes = {"codecs": entries, "ue": {"antennas": 2}, "link": {"snr_db": 10}, "sweep": {"link.rank": [1, "auto"]}}
    simulator.run(small | changes, tmp_path)
    savings, differences = (simulator.read_results(tmp_path, table=name) for name in ("savings", "differences"))
    assert set(savings[savings.metric == "sgcs"]["link.rank"].astype(str)) == {"1"}
    assert (differences.sgcs.isna() == (differences["link.rank"] == "auto")).all()
    assert "sgcs is a mean over whichever layers" in (tmp_path / "run.json").read_text("utf-8")
