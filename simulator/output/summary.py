"""A study in a few lines: the ranking, and the bits saved."""

import pandas as pd

from simulator.output.selection import condition_text, conditions, middle_snr

_METRIC_NAMES = {"sgcs": "SGCS", "throughput_mbps": "throughput"}


def ranking(results: pd.DataFrame) -> pd.DataFrame:
    """The rows at the middle SNR, best first within each point of the sweep."""
    rows = results[results["snr_db"] == middle_snr(results)]
    swept = conditions(rows)[:-1]
    merit = "throughput_mbps" if rows["throughput_mbps"].notna().all() else "rate"
    point = rows.groupby(swept, sort=False, dropna=False).ngroup() if swept else 0
    return (
        rows.assign(point=point)
        .sort_values(["point", merit], ascending=[True, False], kind="stable")
        .drop(columns="point")
    )


def savings_lines(savings: pd.DataFrame) -> list[str]:
    """One sentence for each series, quality and point, at the middle SNR."""
    rows, swept, lines = savings[savings["snr_db"] == middle_snr(savings)], conditions(savings)[:-1], []
    for (*values, series, baseline, metric), found in rows.groupby(
        [*swept, "series", "baseline", "metric"], sort=False
    ):
        shares = [
            f"{row.saved_percent:z.0f}"
            + (f" ± {row.saved_percent_ci:.0f}" if pd.notna(row.saved_percent_ci) else "")
            + f"% of {row.baseline_bits:.0f}"
            for row in found.sort_values("baseline_bits").itertuples()
        ]
        where = [*map(condition_text, swept, values)]
        where += [condition_text("snr_db", found["snr_db"].iloc[0])] if metric != "sgcs" else []
        place = f" ({', '.join(where)})" if where else ""
        lines.append(f"At equal {_METRIC_NAMES[metric]}{place}, {series} saves {', '.join(shares)} bits of {baseline}.")
    return lines
