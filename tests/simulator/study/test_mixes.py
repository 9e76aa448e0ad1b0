"""Training on a mix of channels, and the table of trained-on against tested-on."""

from dataclasses import replace

import jsonschema
import numpy as np
import pytest

import simulator
from feedback_plugins import InputError
from feedback_plugins.views import ANGULAR_DELAY
from simulator.dataset import write_dataset
from simulator.scenario.json_schema import json_schema
from simulator.scenario.sweep import resolved
from simulator.study.planning.plan import make_plan
from simulator.study.tasks.training_drops import forget_training_drops, training_views

INDOOR, OUTDOOR = {"model": "cost2100-indoor"}, {"model": "cost2100-outdoor"}


@pytest.fixture
def study(small, tmp_path, monkeypatch):
    """The channels of the file `name` have all their energy in four angles of their own."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cache").mkdir()
    rng = np.random.default_rng(0)
    for name, angles in {"left": slice(4), "right": slice(4, 8)}.items():
        for split, drops in {"train": 200, "test": 8}.items():
            taps = np.zeros((drops, 8, 2), np.complex64)
            taps[:, angles] = rng.normal(size=(drops, 4, 2, 2)) @ [1, 1j]
            np.save(f"{name}-{split}.npy", taps)
    return {
        "channel": {"model": "file", "path": "left-test.npy", "axes": ["drop", "tx", "tap"]},
        "train_channel": [{"path": "left-train.npy"}, {"path": "right-train.npy"}],
        "drops": {"train": 101, "validation": 10},
        "ofdm": {"subcarriers": 16},
        "link": {"snr_db": 10, "throughput": "none"},
        "codecs": [{"id": "pca", "length": 16}],
        "plots": [{"x": "ratio", "y": "rate"}],
    }


def drops_of(scenario):
    (fit,) = make_plan(scenario).fits.values()
    forget_training_drops()
    views = [training_views("", split, fit.estimation, ANGULAR_DELAY, lambda *_: None)[0] for split in fit.splits]
    forget_training_drops()
    return views


def is_left(drops):
    return list(np.abs(drops[:, 0, 0, 4:]).max(axis=(1, 2)) < 1e-4)


def test_training_and_validation_drops_alternate_and_never_repeat(study):
    train, validation = drops_of(study)
    assert is_left(train) == [True, False] * 50 + [True] and is_left(validation) == [True, False] * 5
    assert len(np.unique(np.concatenate([train, validation]).reshape(111, -1), axis=0)) == 111
    np.testing.assert_array_equal(train[1::2], drops_of(study | {"train_channel": {"path": "right-train.npy"}})[0][:50])


def test_a_short_file_gives_what_it_has_and_the_study_says_so(study):
    np.save("right-train.npy", np.load("right-train.npy")[:11])
    assert is_left(drops_of(study)[0]) == [True, False] * 10 + [True] * 41
    assert "uneven, with 51 + 10 drops" in " ".join(make_plan(study).notes)


def test_models_draw_drops_of_their_own_and_a_mix_of_one_is_that_one(small, tmp_path):
    (tmp_path / "cache").mkdir()
    small |= {"codecs": ["pca"], "drops": {"train": 6, "test": 1}}
    train = drops_of(small | {"train_channel": [{"speed_kmh": 3}, {"speed_kmh": 30}]})[0]
    assert len(np.unique(train[:, 0].round(3).reshape(6, -1), axis=0)) == 6
    one, listed = (make_plan(small | {"train_channel": each}).fits.keys() for each in (OUTDOOR, [OUTDOOR]))
    assert one == listed


def test_one_study_gives_trained_on_against_tested_on(study):
    left, right = mix = study.pop("train_channel")
    study["sweep"] = {"train_channel": [left, right, mix], "channel.path": ["left-test.npy", "right-test.npy"]}
    plan = make_plan(study)
    assert len(plan.fits) == 3 and "train again" not in " ".join(plan.notes)
    table = simulator.run(study, "out").pivot(index="train_channel", columns="channel.path", values="nmse_db")
    # 16 values hold one file's channels whole, none of the other's, and about half of each of the two.
    assert table.loc["path=left-train.npy"].iloc[0] < -100 and table.loc["path=right-train.npy"].iloc[1] < -100
    assert table.loc["path=left-train.npy"].iloc[1] == pytest.approx(0, abs=1e-3)
    assert list(table.loc["path=left-train.npy + path=right-train.npy"]) == pytest.approx([-3, -3], abs=1.5)
    assert make_plan("out/scenario.yaml").fits.keys() == plan.fits.keys()


def test_no_member_is_tested_on_now_or_through_its_weights(study, tmp_path):
    for leak in ({"path": "left-test.npy"}, {"path": "right-train.npy", "validation_path": "left-test.npy"}):
        with pytest.raises(InputError, match=r"train_channel\.1\.path: it has the test drops"):
            make_plan(study | {"train_channel": [study["train_channel"][0], leak]})
    simulator.run(study)
    (key,) = make_plan(study).fits
    study["codecs"] = [{"id": "pca", "weights": f"cache/weights/{key}.npz"}]
    del study["train_channel"]
    assert make_plan(study).cases
    for name in ("left-train.npy", "right-train.npy"):
        with pytest.raises(InputError, match=r"weights were trained on drops of channel\.path"):
            make_plan(study | {"channel": study["channel"] | {"path": name}})


def test_a_data_set_holds_the_mix_and_a_remote_task_carries_it(study, tmp_path):
    (fit,) = make_plan(study).fits.values()
    assert write_dataset(study, "mixed.h5") == {"test": 8, "train": 101, "validation": 10}
    stored = drops_of({"channel": {"model": "file", "path": "mixed.h5"}, "codecs": ["pca"]})
    np.testing.assert_allclose(stored[0], drops_of(study)[0], atol=1e-4)
    task = fit.portable()
    for path in tmp_path.glob("*.npy"):
        path.unlink()
    assert task.run({}).trained
    assert not replace(task, remote=False).run({}).trained  # its spot check meets the same first drops


def test_a_mix_is_named_inherits_and_is_written_out(small):
    small |= {"codecs": ["pca"], "drops": {"train": 4, "test": 1}, "link": {"throughput": "none"}}
    small |= {"channel": INDOOR | {"speed_kmh": 9}, "train_channel": {"carrier_hz": 3e9}}
    small["sweep"] = {"train_channel": [OUTDOOR, [INDOOR, OUTDOOR | {"speed_kmh": 30}]]}
    plan = make_plan(small)
    assert [point.columns["train_channel"] for point in plan.points] == [
        "cost2100-outdoor",
        "cost2100-indoor + cost2100-outdoor speed_kmh=30",
    ]
    members = plan.points[1].scenario.train_channel
    assert [(each.speed_kmh, each.carrier_hz) for each in members] == [(9, 3e9), (30, 3e9)]
    for changes in ({"train_channel": None}, {"train_channel": [INDOOR, OUTDOOR], "sweep": {}}):
        plan = make_plan(small | changes)
        assert make_plan(resolved(plan.scenario, plan.points)).fits.keys() == plan.fits.keys()
    assert "trained with model = [cost2100-indoor, cost2100-outdoor]" in " ".join(plan.notes)
    jsonschema.validate(small | changes, json_schema())


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ([], "train_channel: .*at least 1 item"),
        ([INDOOR, {"model": "umu"}], r"train_channel\.1\.model: unknown channel model 'umu'"),
        ([INDOOR, {"sped_kmh": 3}], r"train_channel\.1\.sped_kmh: unknown key"),
        (["uma", "umi"], r"train_channel\.0: should be a mapping"),
        ([INDOOR, {}], r"train_channel\.1: is the same channel as train_channel\.0"),
    ],
    ids=str,
)
def test_a_wrong_mix_is_named(small, mix, message):
    with pytest.raises(InputError, match=message):
        make_plan(small | {"train_channel": mix})


def test_tested_channels_share_their_taps_or_the_study_says_why_they_cannot(small):
    small |= {
        "channel": {"model": "cdl-c"},
        "ofdm": {"subcarriers": 256, "spacing_hz": 60e3},
        "feedback": {},
        "codecs": ["pca"],
    }
    small["sweep"] = {"channel.delay_spread_s": [30e-9, 1e-6]}
    own = [point.scenario.feedback.taps for point in make_plan(small).points]
    plan = make_plan(small | {"train_channel": {"delay_spread_s": 300e-9}})
    assert own[0] < own[1] and len(plan.fits) == 1
    assert all(point.scenario.feedback.taps >= own[1] for point in plan.points)
    assert "train again" in " ".join(make_plan(small | {"train_channel": {"model": "cdl-a"}}).notes)
