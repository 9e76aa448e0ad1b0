"""Each `run` imports the files afresh, as a new process would, and finds what earlier ones left on the disk."""

import importlib
import os
import subprocess
import sys
import tempfile

import numba
import numpy as np
import pytest

from feedback_plugins import InputError
from feedback_plugins.kernels import kernel
from feedback_plugins.plugin_files import load_plugin
from feedback_plugins.storage.cache import cache_folder

FILES = {
    "far_constants": """
from typing import NamedTuple
import numpy as np
GAIN = 2
TABLE = np.array([10, 20])
UNUSED = 7
class Pair(NamedTuple):
    first: int
    second: int
""",
    "far_callee": """
from far_constants import TABLE
from feedback_plugins.kernels import kernel
@kernel
def shifted(x):
    return x + TABLE[1] + 100
""",
    "far_caller": """
import far_constants
from far_callee import shifted
from feedback_plugins.kernels import kernel
@kernel
def outer(pair):
    return far_constants.GAIN * shifted(pair.first)
""",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    yield tmp_path
    forget()


def forget():
    for name in FILES:
        sys.modules.pop(name, None)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def run():
    """The result, and whether the cache gave the kernel."""
    forget()
    caller = importlib.import_module("far_caller")
    return caller.outer(caller.far_constants.Pair(1, 5)), bool(caller.outer.stats.cache_hits)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("far_callee", "+ 100", "+ 200", (442, False)),
        ("far_constants", "GAIN = 2", "GAIN = 3", (363, False)),
        ("far_constants", "[10, 20]", "[10, 30]", (262, False)),
        ("far_constants", "first: int\n    second", "second: int\n    first", (250, False)),
        ("far_constants", "UNUSED = 7", "UNUSED = 8", (242, True)),
        ("far_callee", "@kernel", "# a remark\n@kernel", (242, True)),
    ],
)
def test_a_kernel_is_compiled_again_exactly_when_what_it_uses_changes(folder, name, old, new, expected):
    assert run() == (242, False)
    edit(folder / f"{name}.py", old, new)
    assert run() == expected


def test_a_kernel_is_compiled_again_when_what_it_calls_moves(folder):
    assert run() == (242, False)
    (folder / "far_callee.py").rename(folder / "far_moved.py")
    edit(folder / "far_caller.py", "far_callee", "far_moved")
    importlib.invalidate_caches()
    assert run() == (242, False)


def test_an_edit_between_import_and_first_call_does_not_label_the_old_code_as_new(folder):
    caller = importlib.import_module("far_caller")
    edit(folder / "far_callee.py", "+ 100", "+ 200")
    assert caller.outer(caller.far_constants.Pair(1, 5)) == 242
    assert run() == (442, False)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:900] + data[901:]])
def test_a_damaged_file_heals(folder, damage):
    run()
    for path in folder.glob("__pycache__/*.kernel"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(242, False), (242, True)]


def test_a_plugin_that_uses_numbas_own_cache_sees_an_edit_too(folder):
    edit(folder / "far_caller.py", "from feedback_plugins.kernels import kernel", "import numba")
    edit(folder / "far_caller.py", "@kernel", "@numba.njit(cache=True)")

    def run_plugin():
        forget()
        load_plugin(folder / "far_caller.py")
        (plugin,) = (
            module for name, module in sys.modules.items() if "csilink_plugin" in name and "outer" in vars(module)
        )
        return plugin.outer(plugin.far_constants.Pair(1, 5))

    assert run_plugin() == 242
    edit(folder / "far_callee.py", "+ 100", "+ 200")
    assert run_plugin() == 442


def test_the_projects_kernels_are_found_again_by_another_process():
    script = """
import numpy as np
from feedback_plugins import Setup, create
from feedback_plugins.codecs.paths import encoder
from numba.extending import is_jitted
setup = Setup(columns=4, subcarriers=16, taps=4)
create("paths", setup, bits=64).encode_sequence(np.ones((1, 1, *setup.shape("angular_delay")), np.complex64))
print(sum(len(each.stats.cache_misses) for each in vars(encoder).values() if is_jitted(each)))
"""
    misses = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert int(misses[1]) == 0


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """A file where the folder should be stops root too."""
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CSILINK_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_a_read_only_install_and_home_still_compile_only_once(folder, homeless):
    (folder / "__pycache__").touch()
    assert [run(), run()] == [(242, False), (242, True)]
    assert cache_folder().parent == folder


def test_a_study_runs_with_no_home_to_write_to(homeless, csilink, tmp_path):
    """Sionna, Keras and matplotlib each keep files there."""
    (tmp_path / "s.yaml").write_text(
        "{channel: {model: uma}, bs: {columns: 4}, ofdm: {subcarriers: 48}, drops: {train: 100, test: 4},"
        " feedback: {taps: 8, reports: 1}, codecs: [{id: sae, train: {epochs: 0}}]}"
    )
    done = csilink("run", "s.yaml", "--out", "out", env=os.environ | {"TMPDIR": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    assert list(tmp_path.glob("csilink-*/weights/*.npz")) and (tmp_path / "out/results.csv").exists()


def test_a_temporary_folder_that_others_can_write_is_not_used(folder, homeless):
    (folder / "__pycache__").touch()
    cache_folder().chmod(0o777)
    assert [run(), run()] == [(242, False), (242, False)]
    with pytest.raises(InputError, match="Set CSILINK_CACHE"):
        cache_folder()


def test_a_callee_gets_no_machine_code_of_its_own_and_python_can_still_call_it(folder):
    assert run() == (242, False)
    shifted = sys.modules["far_callee"].shifted
    (compiled,) = shifted.callee.overloads.values()
    assert not shifted.overloads and not compiled.library.get_pointer_to_function("any")
    assert shifted(1) == 121


def test_plain_numba_functions_that_a_kernel_was_first_to_call_still_run_alone():
    plain, spread = numba.njit(lambda x: 2 * x), numba.vectorize(lambda x: x + 1)
    inner = kernel(lambda x: plain(spread(x)))
    assert kernel(lambda x: inner(x))(3) == 8
    assert plain(3) == 6 and spread(np.arange(2)).tolist() == [1, 2]
