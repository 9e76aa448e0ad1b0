import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # a GPU rounds in its own way
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def serial_blas():
    """The tests run side by side, and BLAS's threads spin while they wait for a busy core."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout. A test that needs it is skipped without it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared")
    return folder


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CSILINK_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def small():
    """A scenario that runs in a moment and needs no TensorFlow."""
    return {
        "drops": {"train": 300, "test": 40},
        "channel": {"model": "cost2100-indoor"},
        "bs": {"columns": 8},
        "ofdm": {"subcarriers": 48, "subbands": 4},
        "feedback": {"reports": 2, "taps": 8},
        "link": {"snr_db": [0, 10]},
        "codecs": ["perfect", {"id": "pca", "ratio": ["1/4", "1/16"], "quantizer_bits": 4}],
        "plots": [{"x": "ratio", "y": "rate"}],
    }


@pytest.fixture
def csilink(tmp_path):
    """Runs the command in a process of its own, in the test's folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "simulator", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=600, **options)

    return run


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in the test's folder. Gives the exit status and all that it printed."""
    from simulator.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["csilink", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def private_registry():
    """A plugin that a test registers is forgotten after it."""
    from feedback_plugins.plugin_files import loaded_files
    from simulator.study.storing.plugin_code import REGISTRIES, is_built_in

    yield
    loaded_files.clear()
    for registry in REGISTRIES.values():
        registry._classes = {name: cls for name, cls in registry._classes.items() if is_built_in(cls)}
