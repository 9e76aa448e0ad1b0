"""Small runs of every channel model, link mode and codec, with their numbers in `numbers/`.

`python -m tests.frozen.runs [PREFIX...]` writes those files. A run sets every key whose default follows the study.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import simulator
from feedback_plugins import CodewordCodec
from feedback_plugins.codecs.neural.published import PublishedCodec
from feedback_plugins.registry import codec_class
from simulator import revisions
from simulator.streams import Links
from simulator.study.planning.plan import make_plan
from tests.frozen.release import codec_entries, scenario_with

NUMBERS = Path(__file__).parent / "numbers"
RELEASE = Path(__file__).parent / "0.1.0"
SIZES = {
    "bs": {"rows": 2, "columns": 2, "polarizations": 2},
    "ue": {"antennas": 2},
    "ofdm": {"subcarriers": 48, "spacing_hz": 120e3, "subbands": 4},
    "feedback": {"reports": 3, "warmup": 1, "delay_s": 0.005, "taps": 8, "first_tap": -2},
}
CHANNELS = {
    **{model: {"model": model} for model in ("uma", "umi", "rma", "cdl-a", "cdl-b", "cdl-c", "cdl-d", "cdl-e")},
    **{model: {"model": model} for model in ("cost2100-indoor", "cost2100-outdoor")},
    "cost2100-nlos": {"model": "cost2100-outdoor", "layout": "centre", "los": False, "speed_kmh": 30},
    "raytrace": {"model": "raytrace", "rays": 2000},
    "path-loss": {"model": "uma", "path_loss": True, "reference_loss_db": 120},
    "time-model": {"model": "cost2100-indoor", "time_model": {"alpha": 0.3, "sigma": 0.1}},
    "array-errors": {"model": "cost2100-indoor", "array_errors": {"gain_db": 1, "phase_deg": 10, "redraw": True}},
}
LINK = {"snr_db": [0, 15], "precoder": "mrt", "granularity": "subband"}
LINKS = {
    "one-user": {"link": {"granularity": "subcarrier"}},
    "zf": {"link": {"users": 2, "rank": 2, "precoder": "zf"}},
    "rzf-greedy": {"link": {"users": 4, "precoder": "rzf", "selection": "greedy"}},
    "proportional-fair": {"link": {"users": 10, "rank": "auto", "precoder": "rzf", "selection": "proportional-fair"}},
    "rank-auto": {"link": {"rank": "auto"}},
    "ls": {"estimation": {"method": "ls", "snr_db": 10}},
    "lmmse": {"estimation": {"method": "lmmse", "snr_db": 0, "density": 3}},
    "faint-ls": {"estimation": {"method": "ls", "snr_db": -20}},
    "faint-lmmse": {"estimation": {"method": "lmmse", "snr_db": -15}, "codecs": ["perfect", "top-k"]},
    "uplink": {"uplink": {"loss": 0.2, "bit_error_rate": 2e-3, "crc_bits": 11}, "codecs": ["top-k"]},
    "uplink-control": {"uplink": {"bit_error_rate": 0.01}, "link": {"rank": "auto"}, "codecs": ["nr-type1", "top-k"]},
    "nr-subbands": {
        "ofdm": {"subcarriers": 300, "spacing_hz": 30e3, "subbands": 7, "subband_grid": "nr"},
        "link": {"rank": 2},
        "codecs": ["nr-type1", "nr-etype2"],
    },
    "analog": {"uplink": {"analog": {"snr_db": 10}}, "codecs": [{"id": "pca", "ratio": 1 / 8}]},
    "bit-level": {"link": {"throughput": "bit-level", "max_blocks": 8}, "drops": {"test": 2}, "codecs": ["perfect"]},
}
COLUMNS = ["bits", "nmse_db", "nmse_full_db", "rho", "sgcs", "rate", "user_rate_p5", "throughput_mbps", "bler"]
#: Rounding decides a block or a choice of users now and then.
RTOLS = {"throughput_mbps": 0.015, "bler": 0.15, "rate": 0.005, "user_rate_p5": 0.02}


def channel_numbers(channel, codecs=("perfect",)):
    (case,) = make_plan(SIZES | {"channel": channel, "codecs": list(codecs)}).cases
    numbers = {}
    for split in ("test", "train"):
        realization = case.channels.source().draw(Links(1, split, 0, 2))
        entries = np.concatenate(
            [response.frequency().ravel()[::601] for response in (realization.now, realization.later)]
        )
        numbers |= {split: entries.view(np.float32), f"{split}_gain_db": 10 * np.log10(realization.gain)}
    return numbers


def file_numbers():
    """Sionna's layout with a blank user, divided among the splits."""
    h_freq = np.random.default_rng(1).normal(size=(100, 3, 2, 2, 8, 4, 48, 2)) @ [1, 1j]
    h_freq[0, 0] = 0
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "h_freq.npy"), h_freq)
        axes = ["drop", "user", "rx", "bs", "tx", "report", "subcarrier"]
        return channel_numbers({"model": "file", "path": path, "axes": axes, "bs_index": 1}, ["pca"])


def link_numbers(sections):
    scenario = SIZES | {"channel": {"model": "cost2100-indoor"}, "drops": {"train": 400, "test": 8}}
    scenario |= {"codecs": ["perfect", "truncated", "none"]} | sections
    return columns_of(simulator.run(scenario | {"link": LINK | sections.get("link", {})}), COLUMNS)


def codec_numbers(entry):
    """Trained afresh, if it trains."""
    scenario = scenario_with(RELEASE, []) | {"codecs": [entry], "drops": {"train": 300, "test": 32}}
    return columns_of(simulator.run(scenario), ["bits", "nmse_db", "sgcs"])


def columns_of(results, names):
    return {name: results[name].clip(lower=-60) for name in names if results[name].notna().all()}


@dataclass(frozen=True)
class FrozenRun:
    """revisions: of all that shapes the numbers, by name."""

    compute: Callable[[], dict]
    revisions: dict[str, int]
    rtol: float = 2e-3

    def drifted(self, found, frozen):
        """The names of the numbers that differ by more than another processor's rounding."""
        return [
            key
            for key in found.keys() | frozen.keys()
            if np.shape(found.get(key)) != np.shape(frozen.get(key))
            or not np.allclose(found[key], frozen[key], rtol=RTOLS.get(key, self.rtol), atol=2e-3)
        ]


def codec_revisions(entries):
    """The fixture's plugin stands for the base class, which every codec with a codeword builds on."""
    ids = [entry if isinstance(entry, str) else entry["id"] for entry in entries]
    return {each: (CodewordCodec if each == "strongest" else codec_class(each)).revision for each in ids}


def frozen_runs():
    channels, runs = {"channels": revisions.CHANNELS}, {}
    for name, channel in CHANNELS.items():
        runs[f"channel-{name}"] = FrozenRun(partial(channel_numbers, channel), channels)
    runs["channel-file"] = FrozenRun(file_numbers, channels)
    for name, sections in LINKS.items():
        used = channels | {"link": revisions.LINK} | codec_revisions(sections.get("codecs", []))
        if "estimation" in sections:
            used["estimation"] = revisions.ESTIMATION
        runs[f"link-{name}"] = FrozenRun(partial(link_numbers, sections), used)
    for label, entry in codec_entries(RELEASE).items():
        # Clustering magnifies rounding, and so do SOAP's axes.
        soap = entry["id"] != "strongest" and issubclass(codec_class(entry["id"]), PublishedCodec)
        soap &= entry.get("recipe") != "paper"
        rtol = 0.03 if entry["id"] == "mixture" else 0.01 if soap else FrozenRun.rtol
        runs[f"codec-{label}"] = FrozenRun(partial(codec_numbers, entry), channels | codec_revisions([entry]), rtol)
    allocated = {"id": "strongest", "ratio": 1 / 2, "quantizer_bits": 2}
    runs["codec-allocated"] = FrozenRun(partial(codec_numbers, allocated), channels | codec_revisions([allocated]))
    return runs


RUNS = frozen_runs()


def freeze(name):
    """Numbers that moved are written only under a new revision."""
    run, path = RUNS[name], NUMBERS / f"{name}.json"
    numbers = {key: [float(f"{value:.6g}") for value in values] for key, values in run.compute().items()}
    if path.exists():
        frozen = json.loads(path.read_text())
        if not run.drifted(numbers, frozen["numbers"]):
            numbers = frozen["numbers"]
        elif frozen["revisions"] == run.revisions:
            sys.exit(f"{name} has other numbers. Raise the revision of what changed: one of {run.revisions}")
    path.write_text(json.dumps({"revisions": run.revisions, "numbers": numbers}) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CSILINK_CACHE"] = cache
        for name in RUNS:
            if any(name.startswith(start) for start in sys.argv[1:] or [""]):
                freeze(name)
