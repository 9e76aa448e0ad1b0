"""The paired intervals of the paper's blocks over all seeds, and the plot of what is left of the gain over CsiNet.

    python benchmarks/paper_comparison.py

First run paper-blocks and causal-doppler into results/. It writes results/paper-comparison.
"""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from simulator.output.plots import line_style, tidy

RESULTS = Path(__file__).parents[1] / "results"
PLAIN = "convlstm-csinet"


def blocks() -> pd.DataFrame:
    """The networks of one seed share their drops and batches. An interval is over the seeds' differences."""
    nmse_db = pd.read_csv(RESULTS / "paper-blocks/results.csv").pivot(index="seed", columns="codec", values="nmse_db")
    differences_db = nmse_db.sub(nmse_db[PLAIN], axis=0)
    half_widths_db = stats.t.ppf(0.975, len(nmse_db) - 1) * differences_db.sem()
    return pd.DataFrame(
        {"nmse_db": nmse_db.mean(), "difference_db": differences_db.mean(), "difference_db_ci": half_widths_db}
    )


def gain_figure() -> Figure:
    rows = pd.read_csv(RESULTS / "causal-doppler/results.csv")
    channels = rows["channel"].unique()
    nmse_db = rows.pivot(index="channel", columns=["codec", "causal"], values="nmse_db").loc[channels]
    names = ["paper's\ntime model" if "time_model" in name else f"{name.rpartition('=')[2]} km/h" for name in channels]
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    ax = figure.add_subplot()
    curves = {
        "ConvlstmCsiNet-A, looking ahead": ("convlstm-csinet-a", False),
        "ConvlstmCsiNet-A, causal": ("convlstm-csinet-a", True),
        "pca over four reports, looking ahead": ("pca", False),
        "pca": ("pca", True),
    }
    for index, (label, column) in enumerate(curves.items()):
        gains_db = nmse_db["csinet", True] - nmse_db[column]
        ax.plot(names, gains_db, label=label, **line_style(index))
    ax.axhline(0, color="black", linewidth=1)
    ax.set(
        ylabel="NMSE gain over CsiNet (dB)", xlabel="Indoor COST 2100 at 5.3 GHz, four reports 5 ms apart, M/N = 1/16"
    )
    ax.legend(frameon=False)
    tidy(ax)
    return figure


def main() -> None:
    folder = RESULTS / "paper-comparison"
    folder.mkdir(exist_ok=True)
    table = blocks()
    table.to_csv(folder / "blocks.csv", float_format="%.4g")
    gain_figure().savefig(folder / "gain_over_csinet.png", dpi=150)
    print(table.round(2))


if __name__ == "__main__":
    main()
