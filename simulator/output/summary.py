"""A study in a few lines: the answer, the ranking, and the bits saved."""

import math

import pandas as pd

from simulator.analysis.savings import QUALITIES, is_clear
from simulator.output.selection import column_named, condition_text, conditions, middle_snr, with_marks

_NEAR = 0.05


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


def leader_lines(results: pd.DataFrame) -> list[str]:
    """For each point, at the middle SNR: the codec of the highest rate, and the cheapest that comes near it."""
    rows, swept, lines = with_marks(ranking(results)), conditions(results)[:-1], []
    for _, point in rows.groupby(swept, sort=False, dropna=False) if swept else [((), rows)]:
        codecs = point[~point["reference"].astype(bool) & point["rate"].notna()]
        if codecs.empty:
            continue
        best = codecs.iloc[0]
        place = ", ".join(condition_text(name, best[name]) for name in [*swept, "snr_db"])
        line = f"At {place}, the highest rate is that of {_with_size(best)}: {best['rate']:.2f} bit/s/Hz"
        bound = point[point["reference"].astype(bool)].head(1)
        if len(bound) and bound["rate"].item() >= best["rate"] > 0:
            line += f", or {best['rate'] / bound['rate'].item():.1%} of {bound['label'].item()}'s"
        line += "."
        near = codecs[(codecs["rate"] >= (1 - _NEAR) * best["rate"]) & (codecs["bits"] < best["bits"])]
        if len(near):
            cheapest = near.sort_values("bits", kind="stable").iloc[0]
            line += f" The smallest report within {_NEAR:.0%} of it is that of {_with_size(cheapest)}."
        lines.append(line)
    return lines


def _with_size(row: pd.Series) -> str:
    return row["label"] + (f" ({row['bits']:,.0f} bits)" if pd.notna(row["bits"]) else "")


def savings_lines(savings: pd.DataFrame, results: pd.DataFrame) -> list[str]:
    """One sentence for each series, quality, point and direction, at the study's middle SNR."""
    clear = savings.loc[list(map(is_clear, savings["saved_percent"], savings["saved_percent_ci"], strict=True))]
    swept, snr_db, lines = conditions(savings)[:-1], middle_snr(results), []
    rows = with_marks(clear[clear["snr_db"] == snr_db])
    for (*values, series, baseline, metric), found in rows.groupby(
        [*swept, "series", "baseline", "metric"], sort=False, dropna=False
    ):
        where = [*map(condition_text, swept, values, strict=True)]
        if column_named(metric).follows_snr:
            where.append(condition_text("snr_db", snr_db))
        place = f" ({', '.join(where)})" if where else ""
        for _, alike in found.groupby(found["saved_percent"] > 0, sort=False):
            against = f"{baseline} at {_span(alike['baseline_bits'])} bits"
            saving = f"At equal {QUALITIES[metric]}{place}, {series} needs {_saving(alike)} than {against}."
            lines.append(saving + _gain(alike, QUALITIES[metric]))
    for metric, found in clear[~clear["metric"].isin(rows["metric"])].groupby("metric"):
        snrs = _span(found["snr_db"])
        lines.append(f"savings.csv compares bits at equal {QUALITIES[metric]} at SNR {snrs} dB, not at {snr_db:g}.")
    return lines


def _saving(rows: pd.DataFrame) -> str:
    saved, interval = rows["saved_percent"], max(math.ceil(rows["saved_percent_ci"].max()), 1)
    return f"{_span(saved.abs())}% (±{interval}) {'fewer' if saved.min() > 0 else 'more'} bits"


def _gain(rows: pd.DataFrame, quality: str) -> str:
    """Release 0.1.0 stored none."""
    if "gain_percent" not in rows or rows["gain_percent"].isna().all():
        return ""
    gains = rows["gain_percent"].dropna()
    span = " to ".join(dict.fromkeys(f"{value:+z.1f}" for value in (gains.min(), gains.max())))
    interval = max(math.ceil(10 * rows["gain_percent_ci"].max()) / 10, 0.1)
    return f" With both at {_span(rows['gain_at_bits'])} bits, its gain in {quality} is {span}% (±{interval:.1f})."


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:z.0f}" for value in (values.min(), values.max())))
