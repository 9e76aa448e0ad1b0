"""Tables for a paper: any DataFrame, and the standard table."""

import io

import numpy as np
import pandas as pd
import pytest

import simulator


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
