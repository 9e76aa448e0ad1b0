"""A study in a few lines: the ranking, and the bits saved."""

import pandas as pd

from simulator.output.selection import condition_text, conditions, middle_snr

_METRIC_NAMES = {"sgcs": "SGCS", "throughput_mbps": "throughput"}


def ranking(results: pd.DataFrame) -> pd.DataFrame:
    """The rows at the middle SNR, by rate within each point of the sweep. Throughput would tie on the highest MCS."""
    rows = results[results["snr_db"] == middle_snr(results)]
    swept = conditions(rows)[:-1]
    point = rows.groupby(swept, sort=False, dropna=False).ngroup() if swept else 0
    return (
        rows.assign(point=point)
        .sort_values(["point", "rate"], ascending=[True, False], kind="stable")
        .drop(columns="point")
    )


def savings_lines(savings: pd.DataFrame) -> list[str]:
    """One sentence for each series, quality and point, at the middle SNR."""
    rows, swept, lines = savings[savings["snr_db"] == middle_snr(savings)], conditions(savings)[:-1], []
    for (*values, series, baseline, metric), found in rows.groupby(
        [*swept, "series", "baseline", "metric"], sort=False
    ):
        where = [*map(condition_text, swept, values)]
        where += [condition_text("snr_db", found["snr_db"].iloc[0])] if metric != "sgcs" else []
        place = f" ({', '.join(where)})" if where else ""
        against = f"{baseline} at {_span(found['baseline_bits'])} bits"
        lines.append(f"At equal {_METRIC_NAMES[metric]}{place}, {series} needs {_saving(found)} than {against}.")
    return lines


def _saving(rows: pd.DataFrame) -> str:
    saved, interval = rows["saved_percent"], rows["saved_percent_ci"].max()
    share, direction = (-saved, "more") if saved.median() < 0 else (saved, "fewer")
    return f"{_span(share)}% " + (f"(±{interval:.0f}) " if pd.notna(interval) else "") + f"{direction} bits"


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:z.0f}" for value in (values.min(), values.max())))
