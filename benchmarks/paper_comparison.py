"""Our figures beside the published ones, and the plot of what is left of the gain over CsiNet.

    python benchmarks/paper_comparison.py

First run paper-models, paper-indoor, paper-outdoor and causal-doppler into results/.
It writes results/paper-comparison.
"""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from simulator.output.plots import line_style, tidy
from simulator.scenario.loading import load

RESULTS = Path(__file__).parents[1] / "results"
#: Li and Wu, IEEE Wireless Communications Letters, 2020: NMSE in dB at 1/4, 1/8, 1/16 and 1/32, indoors then outdoors.
PUBLISHED = {
    "csinet": [-17.5, -12.3, -9.93, -6.98, -10.2, -7.40, -5.07, -3.43],
    "reccsinet": [-21.5, -18.8, -16.8, -13.4, -15.1, -13.8, -12.9, -9.36],
    "convlstm-csinet": [-24.9, -23.0, -18.7, -13.5, -15.5, -15.1, -14.5, -11.1],
    "convlstm-csinet-a": [-28.4, -23.5, -20.7, -15.0, -20.8, -18.5, -16.5, -13.9],
    "convlstm-csinet-b": [-25.9, -20.7, -18.3, -14.0, -19.0, -14.3, -13.3, -10.5],
    "convlstm-csinet-c": [-26.5, -22.0, -19.0, -14.4, -19.9, -17.0, -14.3, -12.7],
}
DIVISORS = [4, 8, 16, 32]


def beside_published(name: str) -> pd.DataFrame:
    rows = pd.read_csv(RESULTS / name / "results.csv").query("codec in @PUBLISHED or codec == 'pca'")
    rows = rows.merge(pd.read_csv(RESULTS / name / "costs.csv")[["label", "epochs"]], how="left")
    columns = [DIVISORS.index(round(1 / ratio)) + 4 * name.endswith("outdoor") for ratio in rows["ratio"]]
    rows["published_nmse_db"] = [
        PUBLISHED[codec][column] if codec in PUBLISHED else None
        for codec, column in zip(rows["codec"], columns, strict=True)
    ]
    rows = rows.assign(scenario=name, train_drops=load(name).drops.train)
    rows[["published_train_drops", "published_epochs"]] = None
    rows.loc[rows["codec"] != "pca", ["published_train_drops", "published_epochs"]] = 100_000, 1500
    ours = ["scenario", "codec", "causal", "ratio", "nmse_db", "nmse_db_ci", "rho", "train_drops", "epochs"]
    return rows[[*ours, "published_nmse_db", "published_train_drops", "published_epochs"]]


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
        for name, gain_db in zip(names, gains_db if index < 2 else [], strict=False):
            ax.annotate(f"{gain_db:.1f}", (name, gain_db), (7, 5), textcoords="offset points", fontsize=8)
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
    table = pd.concat(map(beside_published, ["paper-models", "paper-indoor", "paper-outdoor"]))
    table.to_csv(folder / "table.csv", index=False, float_format="%.5g")
    gain_figure().savefig(folder / "gain_over_csinet.png", dpi=150)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
