"""Every channel model, codec and link mode, through the command line and Python, at a small size and a large one.

`command s` and `peak GB` are of a whole `csilink run`, with start-up, training (on a token budget) and one plot.
`python ms` is for one drop through `simulator.run`, with libraries loaded and weights cached. `growth` is the large
size's `python ms` over the small one's, divided by the ratio of their channel entries: above 1, it grows faster than H.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import simulator
from feedback_plugins.registry import codec_class, codec_ids
from simulator.scenario.keys import with_value

SIZES = {
    "small": {"bs.columns": 16, "ofdm.subcarriers": 312, "feedback.reports": 4, "drops": {"train": 256, "test": 128}},
    "large": {"bs.columns": 128, "ofdm.subcarriers": 3276, "feedback.reports": 40, "drops": {"train": 8, "test": 2}},
}
BASE = {
    "channel": {"model": "cost2100-indoor"},
    "bs": {"polarizations": 2},
    "ofdm": {"spacing_hz": 30e3},
    "feedback": {"taps": 32, "first_tap": 0},  # at both sizes, whatever the channel
    "link": {"snr_db": 10},
    "codecs": ["truncated"],
    "plots": [{"x": "bits", "y": "rate"}],
}
MODELS = ["uma", "umi", "rma", *(f"cdl-{x}" for x in "abcde"), "cost2100-indoor", "cost2100-outdoor", "raytrace"]
LINKS = {
    "rate only": {"link.throughput": "none"},
    "4 users, mrt": {"link.users": 4, "link.precoder": "mrt"},
    "4 users, zf": {"link.users": 4, "link.precoder": "zf"},
    "4 users, rzf, greedy": {"link.users": 4, "link.precoder": "rzf", "link.selection": "greedy"},
    "4 rx, rank auto": {"ue.antennas": 4, "link.rank": "auto"},
    "subband": {"link.granularity": "subband"},
    "ls": {"estimation.method": "ls"},
    "lmmse": {"estimation.method": "lmmse"},
    "delay": {"feedback.delay_s": 0.005},
    "loss and bit errors": {"uplink": {"loss": 0.1, "bit_error_rate": 1e-5}},
    "analogue": {"uplink.analog": {}, "codecs": ["pca"]},
    "bit-level": {"link.throughput": "bit-level", "link.max_blocks": 4, "drops.test": 2},
}


def items():
    """Each item's name, and what it changes in the scenario."""
    for model in MODELS:
        yield f"channel {model}", {"channel.model": model}
    yield (
        "channel file",
        {"channel": {"model": "file", "path": "h.npy", "axes": ["drop", "report", "tx", "subcarrier"]}},
    )
    for codec_id in codec_ids():
        if any(field.is_required() for field in codec_class(codec_id).Params.model_fields.values()):
            continue  # it runs a model of the user's
        entry = {"id": codec_id} | (
            {"train": {"epochs": 1}} if "train" in codec_class(codec_id).Params.model_fields else {}
        )
        # The standard's largest array has 32 ports.
        yield f"codec {codec_id}", {"codecs": [entry]} | ({"bs.columns": 16} if codec_id.startswith("nr-") else {})
    for name, changes in LINKS.items():
        yield f"link {name}", changes


def write_scenario(folder, size, changes):
    scenario = BASE
    for key, value in [*size.items(), *changes.items()]:
        scenario = with_value(scenario, key, value)
    if scenario["channel"]["model"] == "file":
        shape = size["drops"]["test"], size["feedback.reports"], 2 * size["bs.columns"], 2 * size["ofdm.subcarriers"]
        np.save(folder / "h.npy", np.random.default_rng(0).standard_normal(shape, np.float32).view(np.complex64))
    (folder / "scenario.yaml").write_text(json.dumps(scenario))
    return folder / "scenario.yaml"


def command_time(*arguments):
    """Seconds and peak gigabytes. The child reports its own peak, which would otherwise count this process's too."""
    program = (
        "import atexit; from simulator.cli.main import main; "
        "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
    )
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1e6


def python_time(path):
    """Milliseconds for a drop, and a drop's channel entries."""
    scenario = simulator.load(path)
    with contextlib.redirect_stderr(io.StringIO()):
        if scenario.drops.test > 2 or scenario.link.throughput == "bit-level":  # else a warm-up would double the wait
            simulator.run(simulator.load(path, ["drops.test=2"]))
        start = time.perf_counter()
        simulator.run(scenario)
    return 1e3 * (time.perf_counter() - start) / scenario.drops.test, scenario.drop_entries


def start_up():
    importing = [sys.executable, "-c", "import tensorflow"]
    tensorflow_s = min(
        timeit.repeat(lambda: subprocess.run(importing, capture_output=True, check=True), number=1, repeat=3)
    )
    print(f"import tensorflow: {tensorflow_s:.2f} s")
    for arguments in (["--help"], ["validate", "quickstart"], ["validate", "nr-uma"]):
        seconds = min(command_time(*arguments)[0] for _ in range(3))
        print(f"csilink {' '.join(arguments)}: {seconds:.2f} s, {seconds / tensorflow_s:.0%} of that")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the items whose names hold one of these words, or `start-up`")
    only = parser.parse_args().only
    if not only or "start-up" in only:
        start_up()
    columns = [f"{size}: {what}" for size in SIZES for what in ("command s", "peak GB", "python ms")]
    print(f"\n| | {' | '.join(columns)} | growth |\n|---|{'--:|' * (len(columns) + 1)}", flush=True)
    for name, changes in items():
        if only and not any(word in name for word in only):
            continue
        cells, per_entry = [], []
        for size in SIZES.values():
            with tempfile.TemporaryDirectory() as folder:
                os.environ["CSILINK_CACHE"] = folder
                path = write_scenario(Path(folder), size, changes)
                seconds, peak_gb = command_time("run", path, "--out", Path(folder, "out"))
                milliseconds, entries = python_time(path)
            cells += [f"{seconds:.1f}", f"{peak_gb:.1f}", f"{milliseconds:,.{int(milliseconds < 100)}f}"]
            per_entry.append(milliseconds / entries)
        print(f"| {name} | {' | '.join(cells)} | {per_entry[1] / per_entry[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
