import csv
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import simulator
from simulator.output.csv_files import csv_text, read_csv
from simulator.output.figures import CurveFigure

ODD = "<b>=1+$x_"
FORMULA = "=1+$a_b$"


@pytest.fixture
def results(small, tmp_path):
    pca = small["codecs"][1]
    codecs = [
        "perfect",
        pca | {"label": ODD},
        pca | {"label": FORMULA, "causal": False},
        {"id": "none", "label": "_NA"},
    ]
    return simulator.run(small | {"codecs": codecs, "description": "<script>alert(1)</script>"}, tmp_path / "a")


def test_a_study_leaves_its_tables_and_figures(small, tmp_path):
    results = simulator.run(small | {"plots": []}, tmp_path / "out")
    pd.testing.assert_frame_equal(simulator.read_results(tmp_path / "out"), results, check_dtype=False)
    for name in ("rate_vs_ratio", "rate_vs_bits", "nmse_vs_ratio", "rho_vs_ratio", "rate_vs_snr", "angular_delay"):
        assert (tmp_path / f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"out/{name}.pdf").read_bytes().startswith(b"%PDF")
    manifest = json.loads((tmp_path / "out/run.json").read_text())
    assert manifest["format_version"] == 2 and manifest["versions"]["pandas"] == pd.__version__
    assert simulator.load(tmp_path / "out/scenario.yaml").feedback.period_s == 0.005


def test_plot_draws_the_table_with_a_reference_line(results):
    rows = results[results.snr_db == 10]
    ax = simulator.plot(rows, "bits", "rate", Figure().subplots())
    curves = [(list(line.get_xdata()), list(line.get_ydata())) for line in ax.lines]
    own = rows[rows.series == ODD].sort_values("bits")
    assert (list(own.bits), list(own.rate)) in curves
    assert ([0, 1], [rows.rate.iloc[0]] * 2) in curves
    texts = ax.get_legend().get_texts()
    assert [text.get_text() for text in texts] == ["perfect", ODD, f"{FORMULA} (non-causal)", "_NA"]
    assert not any(text.get_parse_math() for text in texts)


def test_fifteen_codecs_differ_without_colour(results):
    rows = results[(results.series == ODD) & (results.snr_db == 10)]
    many = pd.concat([rows.assign(series=f"codec {index}") for index in range(15)])
    handles = simulator.plot(many, ax=Figure().subplots()).get_legend().legend_handles
    assert len({(handle.get_marker(), handle.get_markerfacecolor() == "white") for handle in handles}) == 15


def test_labels_stay_text_in_tables(results, tmp_path):
    with (tmp_path / "a/results.csv").open() as file:
        assert {row["series"] for row in csv.DictReader(file)} == {"perfect", ODD, f"'{FORMULA}", "_NA"}
    assert r"\textless{}b\textgreater{}=1+\$x\_ ratio=1/4" in simulator.to_latex(results)
    assert r"| &lt;b&gt;=1+\$x\_ ratio=1/4 |" in simulator.to_markdown(results)
    assert "ratio=1/4 †" in simulator.to_markdown(results)
    frame = pd.DataFrame({"label": ["=a", "'=a", "-1", "NA", "@x", " +1", "'q"], "nmse_db": -1.5})
    (tmp_path / "t.csv").write_text(csv_text(frame))
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), frame)


def test_plot_and_table_commands_overlay_runs(results, small, command, tmp_path):
    simulator.run(small | {"sweep": {"channel.model": ["cost2100-indoor", "cost2100-outdoor"]}}, tmp_path / "b")
    for x, y in (("bits", "sgcs"), ("channel.model", "rate"), ("nmse_db", "label")):
        assert command("plot", "a", "b", "--x", x, "--y", y, "--out", f"{y}.svg")[0] == 0
        assert "pca" in (tmp_path / f"{y}.svg").read_text()
    assert "Did you mean 'rate'" in command("plot", "a", "--y", "rat")[1]
    assert command("plot", "nowhere")[0] == 2
    status, printed = command(
        "table", "a", "b", "--where", "ratio=1/16", "--where", "snr_db=10", "--columns", "run,bits"
    )
    assert (status, printed.splitlines()[2:]) == (0, ["| a | 32 |"] * 2 + ["| b | 32 |"] * 2)


def test_the_report_stands_alone_in_a_browser(results, small, command, tmp_path):
    simulator.run(small, tmp_path / "b")
    assert command("report", "a", "b", "--out", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(source.startswith(("data:image/png", "#")) for source in re.findall(r'(?:src|href)="([^"]*)', page))
    assert all(text in page for text in ("Ranking", "Encoding (ms)", "cost2100-indoor", f"pandas {pd.__version__}"))
    browser = shutil.which("chromium") or pytest.skip("no Chromium")
    flags = "--headless --disable-gpu --disable-quic --no-first-run"
    flags += " --disable-background-networking --disable-component-update --disable-sync"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    arguments = [
        browser,
        *flags.split(),
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "page.html").as_uri(),
    ]
    shown = subprocess.run(arguments, capture_output=True, encoding="utf-8", timeout=300, check=True).stdout
    assert "&lt;b&gt;=1+$x_" in shown and "<b>" not in shown and "<script" not in shown
    assert shown.count("<img") == 4


def test_an_overlay_keeps_runs_that_share_no_snr(results):
    runs = pd.concat([results.assign(run="a"), results.assign(run="b", snr_db=results.snr_db + 1)])
    labels = {text.get_text() for text in CurveFigure(runs, None, "bits", "rate", {}).whole().legends[0].get_texts()}
    assert {"a: perfect", "b: perfect"} <= labels


def test_a_default_study_can_be_extended_and_a_users_files_are_kept(small, tmp_path):
    scenario = {key: value for key, value in small.items() if key != "link"} | {"codecs": ["none"]}
    (tmp_path / "out").mkdir()
    (tmp_path / "out/scenario.yaml").write_text("# mine")
    simulator.run(scenario, tmp_path / "out", overwrite=True)
    assert (tmp_path / "out/previous/1/scenario.yaml").read_text() == "# mine"
    assert len(simulator.run(scenario | {"link": {"snr_db": [0, 10, 20, 30]}}, tmp_path / "out")) == 4


def test_the_whole_band_nmse_stands_beside_that_of_the_taps_where_it_differs(small, command, tmp_path):
    taps = np.random.default_rng(0).normal(size=(10, 4, 24, 2)) @ [1, 1j]
    for part, share in ((taps[..., :4], 0.75), (taps[..., 4:], 0.25)):
        part *= np.sqrt(share) / np.linalg.norm(part, axis=(1, 2), keepdims=True)
    np.save(tmp_path / "h.npy", np.fft.fft(taps))
    channel = {"model": "file", "path": "h.npy", "axes": ["drop", "tx", "subcarrier"]}
    scenario = {"channel": channel, "feedback": {"taps": 4, "first_tap": 0}, "link": {"snr_db": 0}}
    (tmp_path / "s.yaml").write_text(json.dumps(scenario | {"codecs": ["truncated", {"id": "top-k", "bits": 200}]}))
    printed = command("run", "s.yaml", "--out", "out")[1]
    assert re.search(r"exact +-6\.02 ±", printed) and "truncated has an NMSE of -6.0 dB" in printed
    assert (tmp_path / "out/nmse_full_db_vs_bits.png").exists()
    results = simulator.read_results("out")
    assert "| exact | -6.02 ± 0.00 |" in simulator.to_markdown(results)
    assert "exact (whole band: $-$6.02)" in simulator.to_latex(results, ["label", "nmse_db"])
    assert "Whole-band" not in simulator.to_markdown(results.assign(nmse_full_db=results.nmse_db + 0.1))


def test_hundreds_of_curves_are_thinned_and_the_legend_says_so(results):
    row = results[(results.series == ODD) & (results.snr_db == 10)].iloc[[0] * 400]
    legend = simulator.figure(row.assign(series=[f"codec {index}" for index in range(400)])).legends[0]
    assert legend.get_title().get_text() == "40 of 400 curves" and legend.get_texts()[-1].get_text() == "codec 399"
