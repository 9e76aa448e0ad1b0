"""Kills, full disks, rivals and workers, all for real."""

import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import simulator

#: Logs its work in the folder where it runs, and stalls after 600 drops for as long as a file `stall` is there.
#: A spot check of stored work takes 8 drops.
PLUGIN = """
import os, time
import numpy as np
from feedback_plugins import register
from feedback_plugins.codecs.reference import Truncated

def log(name, count):
    with open(name, "a") as file:
        file.write(f"{count}\\n")

@register("logged")
class Logged(Truncated):
    def fit(self, data):
        log("fits", 1)
        return {"gain": np.float32(0.5)}

    def encode_sequence(self, reports):
        while os.path.exists("stall") and os.path.exists("drops") and sum(map(int, open("drops"))) >= 600:
            log("stalled", 1)
            time.sleep(0.05)
        log("drops" if len(reports) != 8 else "checks", len(reports))
        return super().encode_sequence(reports * self.weights["gain"])

@register("raises")
class Raises(Truncated):
    def encode(self, report, state):
        return 1 / 0

@register("nan")
class Nan(Truncated):
    def decode(self, data, state):
        return super().decode(data, state) * np.nan

@register("untrainable")
class Untrainable(Truncated):
    def fit(self, data):
        raise SystemExit("no luck")
"""
RUN = ["run", "s.yaml", "--plugin", "plugin.py", "--out", "out"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
ROOT = Path(simulator.__file__).parents[1]


@pytest.fixture
def study(small, tmp_path, monkeypatch):
    scenario = small | {"drops": {"train": 300, "test": 2000}, "codecs": ["logged", small["codecs"][1]]}
    scenario["link"] = small["link"] | {"throughput": "none"}  # or the reports that settle the link would be logged too
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    (tmp_path / "plugin.py").write_text(PLUGIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CSILINK_THREADS", "1")
    return tmp_path


@pytest.fixture
def start(study):
    with ExitStack() as stack:

        def process(module, *arguments, **options):
            started = stack.enter_context(subprocess.Popen([sys.executable, "-m", module, *arguments], **options))
            stack.callback(started.kill)
            return started

        yield process


def start_scheduler(start):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    start("dask", "scheduler", "--port", str(port), *LOOPBACK)
    wait_for(lambda: any(link.laddr.port == port and link.status == "LISTEN" for link in psutil.net_connections()))
    return f"tcp://127.0.0.1:{port}"


def logged(path):
    return sum(map(int, path.read_text().split())) if path.exists() else 0


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_as_unbroken(study, command, monkeypatch, *extra):
    monkeypatch.setenv("CSILINK_CACHE", str(study / "unbroken-cache"))
    assert command(*RUN[:-1], "unbroken", *extra)[0] == 0
    assert (study / "out/results.csv").read_text() == (study / "unbroken/results.csv").read_text()
    assert simulator.read_samples(study / "out").equals(simulator.read_samples(study / "unbroken"))
    for kept in (study / "unbroken").glob("recovered.h5"):
        assert kept.read_bytes() == (study / "out/recovered.h5").read_bytes()


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_resumes(study, start, command, monkeypatch, stop, status):
    (study / "stall").touch()
    process = start("simulator", *RUN, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: (study / "stalled").exists() and len(list(study.glob("out/.store/*/[0-9]*.npz"))) >= 6)
    process.send_signal(stop)
    (study / "stall").unlink()
    assert process.wait(60) == status
    (study / "drops").unlink()
    assert command(*RUN)[0] == 0
    assert logged(study / "fits") == 1 and 0 < logged(study / "drops") <= 2000 - 512
    assert_as_unbroken(study, command, monkeypatch)


def test_a_full_disk_is_reported_and_outlived(study, csilink, command, monkeypatch):
    assert command(*RUN, "--set", "drops.test=256")[0] == 0
    before = (study / "out/results.csv").read_text()
    full = csilink(*RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert full.returncode == 1 and "File too large" in full.stderr and "Traceback" not in full.stderr
    assert (study / "out/results.csv").read_text() == before
    assert command(*RUN)[0] == 0
    assert_as_unbroken(study, command, monkeypatch)


def test_only_what_is_new_is_computed(study, command):
    assert command(*RUN, "--set", "drops.test=100", "--set", "codecs=[logged]")[0] == 0
    assert command(*RUN, "--set", "drops.test=100")[0] == 0
    assert (logged(study / "fits"), logged(study / "drops")) == (1, 100)
    assert command(*RUN, "--set", "drops.test=300")[0] == 0
    assert (logged(study / "fits"), logged(study / "drops")) == (1, 300)
    extended = simulator.read_results("out")
    for path in [*study.glob("out/.store/*/100-256.npz"), *study.glob("cache/weights/*.npz")]:
        path.write_bytes(path.read_bytes()[:200])
    assert command(*RUN, "--set", "drops.test=300")[0] == 0
    assert (logged(study / "fits"), logged(study / "drops")) == (2, 456)
    pd.testing.assert_frame_equal(
        simulator.run(simulator.load("s.yaml", ["drops.test=300"])), extended, rtol=1e-5, check_dtype=False
    )


def test_points_that_differ_after_the_ue_encode_once(study, command):
    sweep = "sweep={uplink.loss: [0, 0.5], link.precoder: [mrt, zf]}"
    assert command(*RUN, "--set", "drops.test=30", "--set", sweep)[0] == 0
    assert (logged(study / "fits"), logged(study / "drops")) == (1, 30)


def test_a_changed_plugin_is_run_again_and_the_old_results_kept(study, command):
    assert command(*RUN, "--set", "drops.test=20")[0] == 0
    (study / "plugin.py").write_text(PLUGIN.replace("0.5", "0.9"))
    status, printed = command(*RUN, "--set", "drops.test=20")
    assert status == 0 and "previous" in printed
    assert simulator.read_results("out").nmse_db[0] == pytest.approx(-20, abs=1e-3)
    assert simulator.read_results("out/previous/1").nmse_db[0] == pytest.approx(20 * np.log10(0.5), abs=1e-3)


def test_other_results_are_never_overwritten_silently(study, command):
    short = [*RUN, "--set", "drops.test=20"]
    assert command(*short)[0] == 0
    before = (study / "out/results.csv").read_text()
    for change in ("seed=2", "codecs=[logged]", "drops.test=10"):
        status, printed = command(*short, "--set", change)
        assert status == 2 and "--overwrite" in printed
    assert (study / "out/results.csv").read_text() == before
    assert command(*short, "--set", "seed=2", "--overwrite")[0] == 0
    assert (study / "out/previous/1/results.csv").read_text() == before
    (study / "results.csv").write_text("mine")
    assert command(*RUN[:-1], ".")[0] == 2 and (study / "results.csv").read_text() == "mine"
    for seed in (1, 2, 1):
        assert command(*RUN[:-2], "--set", "drops.test=20", "--set", f"seed={seed}")[0] == 0
    assert sorted(path.name for path in (study / "runs").iterdir()) == ["s", "s-2"]


def test_failing_plugins_are_named_and_the_rest_finish(study, command):
    status, printed = command(*RUN, "--set", "codecs=[raises, nan, untrainable, logged]", "--set", "drops.test=20")
    assert status == 1
    assert "'raises' failed: ZeroDivisionError: division by zero (plugin.py, line" in printed
    assert "'nan' failed: decode returned NaN" in printed
    assert "'untrainable' failed: in training: SystemExit: no luck" in printed
    assert set(simulator.read_results("out").codec) == {"logged"}
    with pytest.raises(simulator.StudyError, match="raises") as failure:
        simulator.run(simulator.load("s.yaml", ["codecs=[raises]", "drops.test=20"]), "nothing")
    assert failure.value.results.empty


def test_rival_runs_share_a_folder_and_a_cache(study, start, command, monkeypatch):
    rivals = [start("simulator", *RUN), start("simulator", *RUN), start("simulator", *RUN[:-1], "other")]
    assert [rival.wait(300) for rival in rivals] == [0, 0, 0]
    assert (logged(study / "fits"), logged(study / "drops")) == (1, 4000)
    assert_as_unbroken(study, command, monkeypatch)


def test_local_workers_die_with_their_parent_and_change_nothing(study, start, csilink, command, monkeypatch):
    (study / "stall").touch()
    process = start("simulator", *RUN, "--workers", "2")
    wait_for((study / "stalled").exists)
    children = psutil.Process(process.pid).children()
    assert len(children) >= 2 and not [link for child in children for link in child.net_connections()]
    process.kill()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    (study / "stall").unlink()
    assert csilink(*RUN, "--workers", "3", "--set=drops.keep=300").returncode == 0
    assert_as_unbroken(study, command, monkeypatch, "--set=drops.keep=300")
    assert (study / "out/recovered.h5").exists()


def test_a_cluster_with_no_shared_disk_outlives_a_worker(study, start, command, monkeypatch):
    """The workers have folders and caches of their own, and the plugin and the data file vanish for them."""
    distributed = pytest.importorskip("distributed")
    np.save(study / "h.npy", np.random.default_rng(0).normal(size=(12_000, 4, 24, 2)) @ [1, 1j])
    file = ["--set", "channel={model: file, path: h.npy, axes: [drop, tx, subcarrier]}"]
    file += ["--set", "bs={}", "--set", "ofdm={}", "--set", "feedback={taps: 4}", "--set", "drops.keep=3"]
    address = start_scheduler(start)
    homes, workers = [study / "first", study / "second"], []
    guard = f"""
import sys
def refuse(event, arguments):
    if event == "open" and any(str(arguments[0]).startswith(f"{study}/{{name}}") for name in ("h.npy", "cache", "out")):
        raise FileNotFoundError(arguments[0])
sys.addaudithook(refuse)
"""
    for home in homes:
        home.mkdir()
        (home / "guard.py").write_text(guard)
        options = ["--nthreads", "1", "--no-nanny", "--preload", "guard.py", "--local-directory", home, *LOOPBACK]
        workers.append(
            start("dask", "worker", address, *options, cwd=home, env=os.environ | {"CSILINK_CACHE": str(home)})
        )
    with distributed.Client(address, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
    (homes[0] / "drops").write_text("600\n")
    (homes[0] / "stall").touch()
    process = start("simulator", *RUN, *file, "--scheduler", address)
    wait_for(lambda: (homes[0] / "stalled").exists() or process.poll() is not None)
    assert process.poll() is None
    workers[0].kill()
    assert process.wait(300) == 0
    assert logged(homes[1] / "drops") == 2000 + 256  # the batch that holds the kept drops is coded once more
    assert (study / "out/recovered.h5").exists() and not (study / "drops").exists() and not (study / "fits").exists()
    assert_as_unbroken(study, command, monkeypatch, *file)


def test_a_cluster_says_what_it_waits_for_and_refuses_other_source(study, start, csilink):
    pytest.importorskip("distributed")
    address = start_scheduler(start)
    run = start("simulator", *RUN, "--scheduler", address, stderr=subprocess.PIPE, text=True)
    assert any("has no worker" in line for line in run.stderr)
    for package in ("simulator", "feedback_plugins"):
        shutil.copytree(ROOT / package, study / "other" / package, ignore=shutil.ignore_patterns("__pycache__"))
    streams = study / "other/simulator/streams.py"
    streams.write_text(streams.read_text().replace("self.seed, spawn_key", "self.seed + 1, spawn_key"))
    start("dask", "worker", address, "--no-nanny", *LOOPBACK, cwd=study / "other")
    joined_late = run.stderr.read()
    there_already = csilink(*RUN, "--scheduler", address)
    assert run.wait(60) == there_already.returncode == 2
    for printed in (joined_late, there_already.stderr):
        assert re.search(r"the worker tcp://127.0.0.1:\d+ has csilink source", printed)
    assert not list(study.glob("out/.store/*/*.npz"))
