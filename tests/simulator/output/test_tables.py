"""Tables for a paper: any DataFrame, and the standard table."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import simulator
from feedback_plugins.registry import codec_class, register
from simulator.analysis.published import published_cells
from simulator.output import figures
from simulator.study.planning.plan import make_plan

TIME_MODEL = {"channel": {"model": "cost2100-indoor", "time_model": {}}, "feedback": {"reports": 4}}


@pytest.fixture
def rows():
    return pd.DataFrame(
        {
            "label": ["a", "a", "b", "b"],
            "additions": [None, None, "+rota", "+rota"],
            "causal": [True, True, False, False],
            "ratio": [1 / 4, 1 / 16] * 2,
            "nmse_db": [-17.361, -8.649, -21.5, -9.0],
            "nmse_db_ci": 0.1,
            "rho": [0.99, 0.9312, 0.9951, 0.95],
        }
    )


def test_a_pivoted_frame_keeps_its_index_its_marks_and_its_headings(rows):
    pivoted = rows.pivot(index=["label", "additions", "causal"], columns="ratio", values="nmse_db")
    assert simulator.to_markdown(pivoted).splitlines() == [
        "| Codec | 1/16 | 1/4 |",
        "|---|--:|--:|",
        "| a | -8.65 | -17.36 |",
        "| b +rota † | -9.00 | -21.50 |",
        "",
        "A word after + is an addition to the published method. † looks ahead at later reports.",
    ]
    assert "| a | -8.6 | -17.4 |" in simulator.to_markdown(pivoted, decimals=1)
    assert "| a | -17.36 |" in simulator.to_markdown(pivoted, [1 / 4])


def test_the_levels_of_a_multiindex_become_lines_of_the_head(rows):
    pivoted = rows.pivot(index="label", columns="ratio", values=["nmse_db", "nmse_db_ci", "rho"])
    latex = simulator.to_latex(pivoted)
    assert (
        r"\multicolumn{2}{c}{NMSE (dB)} & \multicolumn{2}{c}{$\rho$} \\ \cmidrule(lr){2-3}\cmidrule(lr){4-5}" in latex
    )
    assert r"a & $-$8.65 $\pm$ 0.10 & $-$17.36 $\pm$ 0.10 & 0.931 & 0.990 \\" in latex
    stored = pd.read_csv(io.StringIO(simulator.to_csv(pivoted)), index_col="Codec")
    assert stored.loc["a", "NMSE (dB), 1/4"] == -17.361 and stored.loc["b", "NMSE (dB) ±, 1/16"] == 0.1


@pytest.mark.parametrize(
    ("make", "line"),
    [
        (lambda rows: rows.groupby("label").nmse_db.min(), "| a | -17.36 |"),
        (lambda rows: rows.groupby("label").nmse_db.agg(["min", "count"]), "| a | -17.36 | 2 |"),
        (lambda rows: rows.groupby("label").agg({"rho": ["max"]}).reset_index(), "| a | 0.990 |"),
        (lambda rows: rows[["nmse_db", "rho"]].describe(), "| max | -8.65 | 0.995 |"),
        (lambda rows: rows.pivot(index="ratio", columns="label", values="rho"), "| 1/16 | 0.931 | 0.950 |"),
        (lambda rows: rows.set_index("label", drop=False).iloc[2:3, :4], "| b +rota † | 1/4 |"),
        (lambda rows: rows[["rho", "rho"]], "| 0.990 | 0.990 |"),
        (lambda rows: rows.iloc[:0, [0, 4]], "| Codec | NMSE (dB) |"),
        (lambda rows: pd.DataFrame(np.array([[1e-5, np.inf], [2.5e-5, np.nan]])), "| 0.0000100 | inf |"),
        (lambda rows: pd.DataFrame({"x": [[1, 2]], "y": pd.array([None], "Int64")}), r"| \[1, 2\] |  |"),
        (lambda rows: pd.crosstab(rows.label, rows.causal), "| Codec | causal = false | causal = true |"),
    ],
)
def test_any_frame_exports(rows, make, line):
    frame = make(rows)
    assert line in simulator.to_markdown(frame).splitlines()
    assert simulator.to_latex(frame).endswith("\\end{tabular}\n")
    assert len(pd.read_csv(io.StringIO(simulator.to_csv(frame)))) == len(frame)


def test_a_formula_in_a_heading_or_an_index_stays_text_in_csv():
    frame = pd.DataFrame({"=a": [-1.5]}, index=["@b"])
    assert simulator.to_csv(frame) == ",'=a\n'@b,-1.5\n"


def test_the_id_bears_the_marks_where_no_label_is_shown(rows):
    assert "| b +rota † | 0.950 |" in simulator.to_markdown(rows.assign(codec=rows.label), ["codec", "rho"])


@pytest.fixture
def results():
    """As a study of three series would give, of which one has published figures at two of its ratios."""
    levels = {
        "csinet quantizer_bits=none": [-17, -8, -6],
        "csinet quantizer_bits=4": [-16, -8.001, -5],
        "mine": [-9, -7, -6.5],
    }
    rows = pd.DataFrame(
        {"series": series, "label": f"{series} ratio=1/{divisor}", "ratio": 1 / divisor, "nmse_db": float(value)}
        for series, values in levels.items()
        for divisor, value in zip((4, 16, 32), values, strict=True)
    )
    rows = rows.assign(
        codec="csinet", causal=rows.series != "mine", reference=False, snr_db=10, rho=1 + 1 / rows.nmse_db
    )
    rows["additions"] = rows.series.map({"mine": "+bypass +rota"})
    published = pd.DataFrame({"nmse_db": [-17.36, -8.65], "method": "CsiNet", "source": "Wen"})
    return rows.join(published.add_prefix("published_"))


def test_the_standard_table_has_our_best_in_bold_and_the_published_row_apart(results):
    assert simulator.standard_table(results, columns=["nmse_db"], names={"mine": "Ours"}).splitlines()[:6] == [
        "| Codec | 1/4, NMSE (dB) | 1/16, NMSE (dB) | 1/32, NMSE (dB) |",
        "|---|--:|--:|--:|",
        "| CsiNet, unquantised | **-17.00** | **-8.00** | -6.00 |",
        "| *CsiNet, published (a)* | *-17.36* | *-8.65* |  |",
        "| CsiNet, 4-bit | -16.00 | **-8.00** | -5.00 |",
        "| Ours +bypass +rota † | -9.00 | -7.00 | **-6.50** |",
    ]
    latex = simulator.standard_table(results, "latex", stacked=True)
    assert r"mine +bypass +rota \dag{} & 0.889 & 0.857 & \textbf{\boldmath 0.846} \\" in latex
    assert latex.count("published (a)") == 1 and "(a) Wen" in latex
    stored = pd.read_csv(io.StringIO(simulator.standard_table(results, "csv")))
    assert stored.Source.tolist() == ["Simulated", "Published: Wen", "Simulated", "Simulated"]
    assert stored["1/16, NMSE (dB)"].tolist() == [-8, -8.65, -8.001, -7] and stored.Codec[3] == "mine +bypass +rota †"


def test_each_point_of_a_sweep_has_its_own_best(results):
    points = [results.assign(**{"channel.speed_kmh": speed, "nmse_db": results.nmse_db + speed}) for speed in (3, 30)]
    text = simulator.standard_table(pd.concat(points), columns=["nmse_db"])
    assert all(part in text for part in ("**Channel speed: 30 km/h**", "**-14.00**", "**13.00**"))
    across = simulator.standard_table(pd.concat(points), columns=["nmse_db"], by="channel.speed_kmh")
    assert "| CsiNet, unquantised, 1/4 | **-14.00** | **13.00** |" in across and "CsiNet, 1/16, published" in across


def test_names_in_words_keep_their_marks_and_stay_apart(results):
    named = simulator.with_names(results).pivot(index="series", columns="ratio", values="nmse_db")
    assert "| mine +bypass +rota † | -6.50 |" in simulator.to_markdown(named)
    alike = pd.DataFrame({"label": ["pca", "PCA", "a causal=true", "a causal=false", "a rota=true", "a rota=false"]})
    alike["causal"], alike["additions"] = alike.label != "a causal=false", alike.label.map({"a rota=true": "+rota"})
    assert simulator.with_names(alike).label.tolist() == ["pca", "PCA", "a", "a †", "a +rota", "a, no rota"]
    with pytest.raises(simulator.InputError, match="Did you mean 'mine'"):
        simulator.with_names(results, {"mien": "Ours"})


@pytest.mark.parametrize(
    ("codec", "sections", "nmse_db"),
    [
        ({"id": "csinet"}, {}, -8.65),
        ({"id": "csinet"}, TIME_MODEL, -9.93),
        ({"id": "convlstm-csinet-a", "causal": False}, TIME_MODEL, -20.7),
        ({"id": "convlstm-csinet-a"}, TIME_MODEL, None),
        ({"id": "convlstm-csinet-a", "causal": False}, {"feedback": {"reports": 4}}, None),
        ({"id": "csinet", "ratio": 1 / 8}, {}, None),
        ({"id": "csinet", "quantizer_bits": 4}, {}, None),
        ({"id": "csinet", "length": 128, "bits": 512}, {}, None),
        ({"id": "csinet"}, {"channel": {"model": "cost2100-outdoor"}}, None),
        ({"id": "csinet"}, {"train_channel": {"model": "cost2100-outdoor"}}, None),
        ({"id": "csinet"}, {"bs": {"columns": 16}}, None),
        ({"id": "csinet"}, {"feedback": {"delay_s": 0.005}}, None),
        ({"id": "csinet"}, {"estimation": {"method": "ls"}}, None),
        ({"id": "lasso"}, {"channel": {"model": "file", "path": "DATA_Htestin.mat"}}, -2.72),
        ({"id": "derived"}, {}, None),
    ],
)
def test_a_published_figure_is_given_only_in_its_own_setting(codec, sections, nmse_db, tmp_path, monkeypatch):
    register("derived")(type("Derived", (codec_class("lasso"),), {}))
    monkeypatch.chdir(tmp_path)
    savemat("DATA_Htestin.mat", {"HT": np.random.default_rng(0).uniform(0.4, 0.6, (4, 2048))})
    (case,) = make_plan({"channel": {"model": "cost2100-indoor"}, "codecs": [codec]} | sections).cases
    assert published_cells(case).get("published_nmse_db") == nmse_db


def test_a_study_gives_the_marks_and_the_gain_in_every_table(small, command, monkeypatch):
    monkeypatch.setattr(figures, "save_figures", lambda folder, drawings: None)
    small["codecs"] = ["top-k", {"id": "pca", "ratio": 1 / 4, "causal": False}]
    results = simulator.run(small | {"link": {"snr_db": 0, "throughput": "none"}}, "out")
    gain = simulator.read_results("out", table="differences").rate_gain_percent.item()
    assert gain == pytest.approx(100 * (results.rate[1] / results.rate[0] - 1))
    for table in ("results", "standard", "costs", "differences"):
        assert r"Ours \dag{} &" in command("table", "out", "--table", table, "--format=latex", "--name=pca=Ours")[1]
    assert "pca,1024,False" in command("table", "out", "--format=csv", "--columns=label,bits_max")[1]
    assert command("table", "out", "--stacked")[0] == command("table", "out", "--name=pac=Ours")[0] == 2
