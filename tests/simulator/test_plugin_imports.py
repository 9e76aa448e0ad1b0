"""A plugin imports the files beside it, and `check-codec` takes a scenario's sizes."""

import sys

import numpy as np
import pytest

import simulator
from feedback_plugins import InputError
from feedback_plugins.registry import CODECS, codec_class
from simulator.study.planning.plan import make_plan

#: Scales each report by the gain that its statements give, so its NMSE is (1 − gain)².
PLUGIN = """
import numpy as np
from feedback_plugins import register
from feedback_plugins.codecs.reference import Truncated
{at_top}

def gain():
    {in_function}

@register("{name}")
class Mine(Truncated):
    reference = False

    def fit(self, data):
        return {{"gain": np.float32(gain())}}

    def encode(self, report, state):
        return super().encode(report * self.weights["gain"], state)
"""


def write(folder, files, at_top="", in_function="return GAIN", name="mine", plugin="plugin.py"):
    for path, text in (files | {plugin: PLUGIN.format(at_top=at_top, in_function=in_function, name=name)}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    simulator.load_plugin(folder / plugin)


def gain_of(name="mine"):
    return sys.modules[codec_class(name).__module__].gain()


def gains(results):
    return list(np.round(1 - 10 ** (results.nmse_db / 20), 3))


@pytest.fixture
def study(small):
    return small | {"drops": {"train": 4, "test": 4}, "link": {"snr_db": 10, "throughput": "none"}, "codecs": ["mine"]}


@pytest.mark.parametrize(
    ("files", "at_top", "in_function"),
    [
        ({"models.py": "GAIN = 0.5"}, "from models import *", "return GAIN"),
        ({"models.py": "GAIN = 0.5"}, "from . import models", "return models.GAIN"),
        ({"models.py": "from layers import G", "layers.py": "G = 0.5"}, "", "import os, models as m; return m.G"),
        (
            {"models/net.py": "from .deep.gain import G", "models/deep/gain.py": "G = 0.5"},
            "import models.net",
            "return models.net.G",
        ),
        (
            {"models/__init__.py": "from utils import G", "models/old.py": "print 1", "utils.py": "G = 0.5"},
            "import models",
            "return models.G",
        ),
        (
            {"half.py": "half = 0.5", "other.py": "import half"},
            "from half import half\nimport other",
            "return other.half.half",
        ),
        (
            {"random.py": "1 / 0", "simulator.py": "1 / 0", "numpy/linalg.py": "1 / 0"},
            "import random, simulator, numpy.linalg",
            "return 0.5",
        ),
    ],
    ids=["star", "relative", "late", "folders", "package", "same name", "no shadows"],
)
def test_each_form_of_import_works_from_the_text_alone(tmp_path, files, at_top, in_function):
    path_before = list(sys.path)
    write(tmp_path, files | {"train.py": "1 / 0"}, at_top, in_function)
    carried = {name for name, _ in CODECS.file_of("mine").imported}
    assert carried == {name for name, text in files.items() if text != "1 / 0"}
    for name in files:
        (tmp_path / name).unlink()
    assert gain_of() == 0.5
    assert sys.path == path_before and "models" not in sys.modules


def test_two_plugins_each_have_their_own_models_also_on_workers(study, tmp_path):
    for name, gain in {"a": 0.25, "b": 0.75}.items():
        write(tmp_path / name, {"models.py": f"GAIN = {gain}"}, "", "import models; return models.GAIN", name)
        (tmp_path / name / "models.py").unlink()
    assert gains(simulator.run(study | {"codecs": ["a", "b"]}, workers=2)) == [0.25, 0.75]


def test_an_edit_to_an_imported_file_gives_new_weights_and_results(study, tmp_path):
    def run(files):
        write(tmp_path, {"models.py": "from layers import GAIN"} | files, "", "from models import GAIN; return GAIN")
        return gains(simulator.run(study, tmp_path / "out")), *make_plan(study).fits

    first, edited = run({"layers.py": "GAIN = 0.5"}), run({"layers.py": "GAIN = 0.9"})
    assert (first[0], edited[0]) == ([0.5], [0.9]) and first[1] != edited[1]
    assert run({"layers.py": "GAIN = 0.9  # a comment", "unused.py": "X = 1"}) == edited


def test_one_plugin_may_import_another_that_is_loaded_too(tmp_path):
    write(tmp_path, {}, "GAIN = 0.5", name="base", plugin="base.py")
    write(tmp_path, {}, "from base import GAIN")
    assert (gain_of("base"), gain_of()) == (0.5, 0.5)


def test_a_plugin_named_as_a_library_imports_the_library(tmp_path):
    write(tmp_path, {}, "", "return np.sqrt(0.25)", plugin="numpy.py")
    assert gain_of() == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [("def (", r"SyntaxError.*models\.py, line 1"), ("", "cannot import name 'GAIN' from 'models'")],
)
def test_a_fault_in_an_imported_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path, {"models.py": text}, "from models import GAIN")


FIXED = """
from feedback_plugins import CodewordCodec, register
from feedback_plugins.views import from_real, to_real
import numpy as np

BASIS = np.eye(2048, 64, dtype=np.float32)

@register("fixed")
class Fixed(CodewordCodec):
    def compress(self, report, state):
        return to_real(report) @ BASIS

    def expand(self, codeword, state):
        return from_real(codeword @ BASIS.T, (1, 32, 32))
"""


def test_a_model_of_fixed_sizes_passes_at_a_scenarios(tmp_path, command):
    (tmp_path / "fixed.py").write_text(FIXED)
    check = "check-codec", "fixed", "--plugin", "fixed.py"
    status, printed = command(*check)
    assert status == 1 and "8 ports" in printed and "add --scenario" in printed
    for codecs, more in {"[{id: fixed, length: 64}]": [], "[pca]": ["--set", "ratio=1/32"]}.items():
        (tmp_path / "s.yaml").write_text(f"channel: {{model: cost2100-indoor}}\ncodecs: {codecs}")
        status, printed = command(*check, "--scenario", "s.yaml", *more)
        assert (status, printed.count("passed")) == (0, 9) and "32 ports" in printed
