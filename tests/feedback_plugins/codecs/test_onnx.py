"""ONNX files as a codec. The models keep the first M values of their input, so each result has a closed form."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper, numpy_helper

import simulator
from feedback_plugins import InputError, State, create
from feedback_plugins.checks import SMALL_SETUP, check_codec, toy_reports
from feedback_plugins.errors import ContractError
from simulator.study.planning.plan import make_plan

SETUP = replace(SMALL_SETUP, taps=6, subbands=4)  # of 8 ports, so that no two axes are alike


def save(path, takes, gives, batch="batch", dtype=np.float32, gain=1, external=False, inputs=("x",), declared=None):
    arrays = {
        "flat": np.array([0, -1]),
        "weight": gain * np.eye(np.prod(takes), np.prod(gives), dtype=dtype),
        "shaped": np.array([0, *gives]),
    }
    nodes = [
        helper.make_node("Reshape", ["x", "flat"], ["rows"]),
        helper.make_node("MatMul", ["rows", "weight"], ["product"]),
        helper.make_node("Reshape", ["product", "shaped"], ["y"]),
    ]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info(name, kind, [batch, *takes]) for name in inputs],
        [helper.make_tensor_value_info("y", kind, [batch, *(declared or gives)])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".onnx.data").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=external, location=f"{path.name}.data")
    return path


@pytest.fixture
def pair(tmp_path):
    def files(shape, length=None, folder=tmp_path, **options):
        codeword = [length or int(np.prod(shape))]
        return {
            "encoder": save(folder / "enc.onnx", shape, codeword, **options),
            "decoder": save(folder / "dec.onnx", codeword, shape, **options),
        }

    return files


@pytest.fixture
def study(small):
    return small | {"drops": {"train": 100, "test": 8}, "link": {"snr_db": 10, "throughput": "none"}}


def parts(report, axis):
    return np.stack([report.real, report.imag], axis)


@pytest.mark.parametrize(
    ("params", "shape", "expected"),
    [
        ({}, [2, 8, 6], lambda g: parts(g, 2)),
        ({}, [96], lambda g: parts(g, 2)),
        ({"axes": ["tap", "tx", "real_imag"]}, [6, 8, 2], lambda g: parts(g.swapaxes(2, 3), 4)),
        ({"axes": ["real_imag", "tx", "tap", "rx"]}, [2, 8, 6, 2], lambda g: parts(np.moveaxis(g, 1, 3), 1)),
        ({"view": "eigenvectors"}, [2, 8, 4], lambda w: parts(w, 2)),
        (
            {"view": "eigenvectors", "axes": ["subband", "tx", "real_imag"]},
            [1, 4, 16],
            lambda w: parts(w.swapaxes(2, 3), 4),
        ),
        ({"view": "frequency", "gain": 3, "offset": 1}, [2, 8, 96], lambda h: 3 * parts(h, 2) + 1),
    ],
    ids=["default", "flat", "maps last", "all antennas", "eigenvectors", "tokens", "frequency"],
)
def test_a_model_gets_its_layout_and_gives_the_report_back(pair, params, shape, expected):
    setup = replace(SETUP, rx=2, rank=2)
    codec = create("onnx", setup, **pair(shape), **params)
    report = toy_reports(setup, codec.view, 3)[:, 0]
    codeword = codec.compress(report, State())
    np.testing.assert_allclose(codeword, expected(report).reshape(3, -1), atol=1e-5)
    np.testing.assert_allclose(codec.expand(codeword, State()), report, atol=1e-5)
    assert codec.ratio == 1


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("csinet", lambda g: parts(g / (2 * np.abs(g).max()), 0) + 0.5),
        ("peak", lambda g: parts(g / np.abs(g).max(), 0)),
        ("norm", lambda g: parts(g / np.linalg.norm(g), 0)),
    ],
)
def test_a_scale_is_sent_and_counted(pair, scaling, expected):
    codec = create("onnx", SETUP, **pair([2, 8, 6]), scaling=scaling)
    reports = toy_reports(SETUP, codec.view, 2)
    np.testing.assert_allclose(
        codec.compress(reports[:, 0], State())[0, :96], expected(reports[0, 0]).ravel(), atol=1e-6
    )
    bits = codec.encode_sequence(reports)
    assert (bits.lengths == 32 * 97).all()
    np.testing.assert_allclose(codec.decode_sequence(bits.data, np.ones((2, 3), bool)), reports, atol=1e-4)
    assert create("onnx", SETUP, **pair([2, 8, 4]), scaling=scaling, view="eigenvectors").entries == 64


@pytest.mark.parametrize(
    ("options", "params"),
    [
        ({"batch": 1}, {"scaling": "csinet", "quantizer_bits": 4}),
        ({"batch": 4, "dtype": np.float64}, {"bits": 100}),
        ({"external": True}, {"scaling": "norm"}),
        ({"dtype": np.float16, "gain": 2}, {}),
    ],
    ids=str,
)
def test_models_as_they_are_exported_keep_the_contract(pair, options, params):
    outcomes = check_codec("onnx", SETUP, **pair([2, 8, 6], 24, **options), **params)
    assert len(outcomes) == 9 and not any(outcomes.values()), outcomes


def test_wrong_files_name_what_was_expected_and_found(pair, tmp_path):
    def refused(message, files, **params):
        with pytest.raises(InputError, match=message):
            create("onnx", SETUP, **files, **params)

    refused(
        r"input of enc.onnx should be \[batch, 2, 8, 6\].* but is \[batch, 2, 32, 32\].*feedback.taps",
        pair([2, 32, 32], 4),
    )
    refused(r"but is \[1, 8, 6, 2\]. Set axes", pair([8, 6, 2], 4, batch=1))
    files = pair([2, 8, 6], 12, external=True)
    refused(r"name tx, tap, real_imag once each.* not \[tx, subband\]", files, axes=["tx", "subband"])
    refused("the model has M = 12, but ratio 0.25 of N = 96 gives M = 24", files, ratio=0.25)
    refused(
        r"gives \[batch, 12\], and d.onnx takes \[batch, 9\]", files | {"decoder": save(tmp_path / "d.onnx", [9], [96])}
    )
    refused(
        r"output of d.onnx should be .* is \[batch, 50\]", files | {"decoder": save(tmp_path / "d.onnx", [12], [50])}
    )
    refused(
        r"one input and one output, but has \[x, state\]", pair([96], inputs=["x", "state"], folder=tmp_path / "two")
    )
    refused("should be float16, float32 or float64, not int32", pair([96], dtype=np.int32, folder=tmp_path / "int"))
    (tmp_path / "dec.onnx.data").unlink()
    refused("dec.onnx keeps its weights in dec.onnx.data", files)
    model = onnx.load(files["decoder"], load_external_data=False)
    model.graph.initializer[1].external_data[0].value = "../elsewhere"
    files["decoder"].write_bytes(model.SerializeToString())
    refused("outside its own folder", files)
    for contents in (b"", b"PK\x03\x04 a checkpoint"):
        files["encoder"].write_bytes(contents)
        refused("enc.onnx is not an ONNX model", files)
    files["encoder"].unlink()
    refused("cannot read .*enc.onnx", files)


def test_a_size_that_the_file_leaves_open_is_checked_as_it_runs(pair, tmp_path):
    files, report = pair([2, 8, 6], 12), toy_reports(SETUP, "angular_delay", 2)[:, 0]
    save(files["encoder"], [2, 8, 6], [10], declared=["m"])
    with pytest.raises(ContractError, match=r"enc.onnx should give 12 values for each of 2 rows, not \[2, 10\]"):
        create("onnx", SETUP, **files).compress(report, State())


def test_a_study_counts_bits_and_parameters_and_follows_a_changed_data_file(study, pair, tmp_path):
    files = pair([2, 8, 8], external=True)
    study["codecs"] = [{"id": "onnx", "scaling": "csinet", "quantizer_bits": 12, "offset": 0} | files]
    first = simulator.run(study, tmp_path / "out")
    assert (first.bits[0], first.ratio[0]) == (129 * 12, 1) and first.nmse_db[0] < -40
    assert pd.read_csv(tmp_path / "out/costs.csv").parameters[0] == 2 * 128**2
    graph, fits = files["encoder"].read_bytes(), make_plan(study).fits.keys()
    save(files["encoder"], [2, 8, 8], [128], gain=0.9, external=True)
    assert files["encoder"].read_bytes() == graph and make_plan(study).fits.keys() != fits
    assert simulator.run(study, tmp_path / "out").nmse_db[0] == pytest.approx(-20, abs=0.1)


def test_pairs_of_files_make_one_curve_if_they_state_their_ratio(study, pair, tmp_path):
    entries = [{"id": "onnx"} | pair([2, 8, 8], length, tmp_path / f"m{length}") for length in (8, 32)]
    labels = [case.setting.label for case in make_plan(study | {"codecs": entries}).cases]
    assert labels == [f"onnx encoder=m{length}/enc.onnx decoder=m{length}/dec.onnx" for length in (8, 32)]
    cases = make_plan(study | {"codecs": [entries[0] | {"ratio": "1/16"}, entries[1] | {"ratio": "1/4"}]}).cases
    assert [(case.setting.label, case.setting.series) for case in cases] == [
        ("onnx ratio=1/16", "onnx"),
        ("onnx ratio=1/4", "onnx"),
    ]


def test_a_model_of_eigenvectors_on_nrs_subbands_serves_each_rank(study, pair):
    study |= {"ofdm": {"subcarriers": 288}, "ue": {"antennas": 2}, "bs": {"columns": 4, "polarizations": 2}}
    study["link"] |= {"rank": "auto"}
    entry = {"id": "onnx", "view": "eigenvectors", "quantizer_bits": 2} | pair([2, 8, 6], 24)
    case = make_plan(study | {"codecs": [entry, "nr-type1"]}).cases[0]
    assert [spec.build({}).length for spec in case.specs.values()] == [24, 48]
    assert (case.ratio, case.point.scenario.link.granularity) == (0.25, "subband")


def test_planning_does_not_load_the_runtime(study, pair):
    study["codecs"] = [{"id": "onnx"} | {name: str(path) for name, path in pair([2, 8, 8]).items()}]
    program = f"""
import sys
from simulator.scenario.json_schema import json_schema
from simulator.study.planning.plan import make_plan
json_schema()
assert "onnx" not in sys.modules
assert make_plan({study}).cases and "onnxruntime" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_models_and_a_plugins_imports_reach_a_cluster_that_lacks_their_files(study, pair, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    ours = tmp_path / "ours"
    files = pair([2, 8, 8], 32, ours, external=True)
    (ours / "models.py").write_text("from feedback_plugins.codecs.pca import Pca")
    (ours / "mine.py").write_text(
        "import models, feedback_plugins\n@feedback_plugins.register('mine')\nclass Mine(models.Pca): pass"
    )
    simulator.load_plugin(ours / "mine.py")
    (ours / "models.py").unlink()
    study["codecs"] = [{"id": "onnx", "quantizer_bits": 4} | files, "mine"]
    here = simulator.run(study)

    def refuse_our_folder(folder=str(ours)):
        def hook(event, arguments):
            if event == "open" and str(arguments[0]).startswith(folder):
                raise FileNotFoundError(arguments[0])

        sys.addaudithook(hook)

    monkeypatch.setenv("CSILINK_CACHE", str(tmp_path / "another"))
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as pool:
        with distributed.Client(pool) as client:
            client.run(refuse_our_folder)
        pd.testing.assert_frame_equal(simulator.run(study, scheduler=pool.scheduler_address), here)
    assert len(list(tmp_path.glob("another/received/*/*.onnx.data"))) == 2
