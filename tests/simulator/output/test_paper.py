"""Figures for print, and figures of many panels."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simulator
from simulator.output import plots


def study(curves, **swept):
    """Curves that fan out over all of the axes, so that no corner is free."""
    rows = pd.DataFrame(
        {"series": f"pca quantizer_bits={bits or 'none'}", "bits": size, "sgcs": 0.1 + 0.9 * bits / curves}
        for bits in range(curves)
        for size in (64, 256)
    )
    rows = rows.assign(codec="pca", label=rows.series + rows.bits.map(" bits={}".format), sgcs_ci=0.01, rate=rows.sgcs)
    rows = rows.assign(causal=rows.index > 1, additions=np.where(rows.index > 1, None, "+rota"), reference=False)
    for key, values in (swept | {"snr_db": [10]}).items():
        rows = rows.merge(pd.DataFrame({key: values}), how="cross")
    return rows


@pytest.mark.parametrize("curves", [3, 14])
def test_the_legend_lies_inside_the_axes_and_covers_no_curve(curves):
    figure = simulator.figure(study(curves), "bits", "sgcs", width="column")
    figure.draw_without_rendering()
    (ax,) = figure.axes
    legend = ax.get_legend()
    box, texts = legend.get_window_extent(), [text.get_text() for text in legend.texts]
    assert ax.bbox.contains(*box.p0) and ax.bbox.contains(*box.p1)
    assert not any(line.get_path().transformed(line.get_transform()).intersects_bbox(box, False) for line in ax.lines)
    assert texts[:2] == ["PCA, unquantised +rota †", "PCA, 1-bit"] and texts[-1] == "† non-causal"
    assert min(ax.get_yticks()) >= 0 and max(ax.get_yticks()) <= 1 + 1e-9
    assert min(text.get_fontsize() for text in [*legend.texts, *ax.get_xticklabels()]) == 8


@pytest.mark.parametrize(("width", "tex_points"), [("column", 252), ("double", 516)])
def test_a_pdf_has_the_width_of_ieees_page_and_embedded_truetype_fonts(width, tex_points, command):
    Path("out").mkdir()
    study(2).to_csv("out/results.csv", index=False)
    assert command("plot", "out", "-y", "sgcs", "--width", width, "--height", 2, "--out", "f.pdf")[0] == 0
    pdf = Path("f.pdf").read_bytes()
    size = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", pdf).groups()
    assert list(map(float, size)) == pytest.approx([tex_points * 72 / 72.27, 144])
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    for mistake in (["--width", "wide"], ["--width", "nan"], ["--height", 2], ["--cdf", "sgcs", "-x", "bits"]):
        assert command("plot", "out", *mistake)[0] == 2


def test_the_report_leads_with_the_answer_and_has_every_panel(command, monkeypatch):
    monkeypatch.setattr(plots, "MOST_PANELS", 2)
    Path("out").mkdir()
    study(2, **{"link.users": [1, 2, 3]}).to_csv("out/results.csv", index=False)
    Path("out/scenario.yaml").write_text("plots: [{x: bits, y: sgcs}]")
    assert command("report", "out")[0] == 0
    page = Path("out/report.html").read_text("utf-8")
    assert page.index("the highest rate is that of pca, 1-bit") < page.index("<img") < page.index("<table")
    assert page.count("<img") == 2 and "part 2 of 2" in page
    parts = plots.Panels(simulator.read_results("out"), "bits", "sgcs").parts()
    assert [ax.get_title() for part in parts for ax in part.axes] == [f"link.users = {users}" for users in (1, 2, 3)]
