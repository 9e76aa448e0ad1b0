"""Notes that follow from a study's results: where a column says less than it seems to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simulator.metrics.columns import RANK, truncation_matters
from simulator.progress import listed
from simulator.study.storing.store import TRAINING_GAIN

_SAME_THROUGHPUT = 0.98
_HEAVY_GAP_DB, _HEAVY_LOSS_DB = 3, -15
_FEW_ARRIVALS = 0.5
_NO_GAIN_DB = 0.05

#: One value, or one for each row of the results.
type ByRow = float | np.ndarray | pd.Series


def findings(results: pd.DataFrame, bler_target: ByRow, loss: ByRow, bit_error_rate: ByRow) -> list[str]:
    return [
        *_saturation(results, bler_target),
        *_truncation(results),
        *_arrivals(results, loss, bit_error_rate),
        *_mixed_layers(results),
        *_idle_training(results),
    ]


def on_top_mcs(bler: Any, bler_target: Any) -> Any:
    """Whether most blocks went on the highest MCS. Below it, the outer loop holds the error rate at its target."""
    return bler < bler_target / 2


def chooses_rank(results: pd.DataFrame) -> pd.Series:
    """For each row, whether its UEs chose their rank. Only a study with `rank: auto` has the column `rank`."""
    if "link.rank" in results:
        return results["link.rank"] == "auto"
    return pd.Series(RANK.name in results, results.index)


def _idle_training(results: pd.DataFrame) -> Iterator[str]:
    if TRAINING_GAIN in results:
        idle = results[results[TRAINING_GAIN] < _NO_GAIN_DB]
        if len(idle):
            where = " at some points of the sweep" if len(idle) < results["label"].isin(idle["label"]).sum() else ""
            yield (
                f"Training added nothing to the start of {listed(list(idle['label'].unique()))}{where}: "
                f"less than {_NO_GAIN_DB} dB on the validation drops."
            )


def _saturation(results: pd.DataFrame, bler_target: ByRow) -> Iterator[str]:
    swept = list(results.columns[: results.columns.get_loc("codec")])
    bler_at_most = results.filter(["bler", "bler_ci"]).sum(axis=1, min_count=1)  # few blocks may miss errors by chance
    top = results[on_top_mcs(bler_at_most, bler_target) & (results["throughput_mbps"] > 0)]
    conditions = [*swept, "snr_db"]
    best = top.groupby(conditions, dropna=False)["throughput_mbps"].transform("max")
    tied = top[top["throughput_mbps"] >= _SAME_THROUGHPUT * best]
    tied = tied[tied.duplicated(conditions, keep=False) & ~tied["reference"].astype(bool)]
    if len(tied):
        snrs = ", ".join(f"{value:g}" for value in sorted(tied["snr_db"].unique())[:8])
        at_some = swept and len(tied[swept].drop_duplicates()) < len(results[swept].drop_duplicates())
        where = " at some points of the sweep" if at_some else ""
        instead = "rate" if chooses_rank(tied).any() else "rate or SGCS"
        yield (
            f"Throughput is saturated at SNR {snrs} dB{where}: codecs sit on the "
            f"highest MCS, so it cannot tell them apart. Compare them by {instead}, or at a lower SNR."
        )


def _mixed_layers(results: pd.DataFrame) -> Iterator[str]:
    if chooses_rank(results).any() and (results[RANK.name] > 1).any():
        yield (
            "With link.rank auto, sgcs is a mean over whichever layers each UE chose, so it does not compare codecs. "
            "Read sgcs_layer1, sgcs_layer2 and so on, or set a fixed rank."
        )


def _truncation(results: pd.DataFrame) -> Iterator[str]:
    kept, full = results["nmse_db"], results["nmse_full_db"]
    heavy = results[truncation_matters(kept, full) & (full > kept + _HEAVY_GAP_DB) & (full > _HEAVY_LOSS_DB)]
    if len(heavy):
        worst = heavy.loc[heavy["nmse_db"].idxmin()]
        yield (
            f"nmse_db leaves out the taps that are cut, and they matter here: on all subcarriers, {worst['label']} has "
            f"an NMSE of {worst['nmse_full_db']:z.1f} dB. Read nmse_full_db, or change feedback.taps and first_tap."
        )


def _arrivals(results: pd.DataFrame, loss: ByRow, bit_error_rate: ByRow) -> Iterator[str]:
    intact = (1 - loss) * (1 - bit_error_rate) ** results["bits"].fillna(0)
    rare = intact[(intact < _FEW_ARRIVALS) & (results["bits"] != 0)]
    if len(rare):
        labels = results.loc[rare.sort_values(kind="stable").index, "label"].unique()
        more = f" and {len(labels) - 3} more" if len(labels) > 3 else ""
        yield (
            f"Most reports of {', '.join(labels[:3])}{more} are lost or damaged on the uplink: as few as "
            f"{rare.min():.0%} arrive intact. Those rows measure the uplink more than the codec."
        )
