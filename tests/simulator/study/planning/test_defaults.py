"""Defaults that follow the channel, the codecs and loaded weights."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import simulator
from feedback_plugins import InputError
from simulator.study.planning.plan import make_plan


def completed(scenario):
    return make_plan(scenario).points[0].scenario


@pytest.mark.parametrize(
    ("channel", "subcarriers", "spacing_hz"),
    [
        ({"model": "cost2100-outdoor"}, 1200, 60e3),
        ({"model": "uma"}, 1024, 15e3),
        ({"model": "umi", "carrier_hz": 28e9, "indoor_probability": 0}, 792, 120e3),
        ({"model": "cdl-b", "delay_spread_s": 1e-6}, 624, 30e3),
    ],
    ids=str,
)
def test_the_kept_taps_follow_the_channel(channel, subcarriers, spacing_hz):
    scenario = {"channel": channel, "ofdm": {"subcarriers": subcarriers, "spacing_hz": spacing_hz}}
    scenario |= {"bs": {"columns": 4}, "drops": {"test": 300}, "link": {"snr_db": 0}, "codecs": ["truncated"]}
    feedback = completed(scenario).feedback
    assert -35 < simulator.run(scenario).nmse_full_db[0] < -20  # and no more taps are kept than that needs
    assert any(f"feedback.taps is {feedback.taps}" in note for note in make_plan(scenario).notes)
    assert completed(scenario | {"seed": 2, "drops": {"test": 5}}).feedback == feedback


def test_the_notes_of_a_sweep_say_where_each_choice_holds(small):
    sweep = {"ofdm.spacing_hz": [240e3, 960e3], "link.users": [1, 2]}
    plan = make_plan(small | {"ofdm": {"subcarriers": 256}, "feedback": {}, "sweep": sweep})
    for point in plan.points:
        setup = point.scenario.setup
        ending = f"is {setup.taps} and first_tap is {setup.first_tap}. (At ofdm.spacing_hz={setup.spacing_hz:.0f}.)"
        assert sum(note.endswith(ending) for note in plan.notes) == 1


def test_the_literature_keeps_32_taps_from_0_and_is_told_their_cost():
    for ofdm in ({}, {"subcarriers": 256, "spacing_hz": 78125}):
        plan = make_plan({"channel": {"model": "cost2100-outdoor"}, "ofdm": ofdm, "codecs": ["truncated"]})
        assert (plan.points[0].scenario.setup.taps, plan.points[0].scenario.setup.first_tap) == (32, 0)
        assert any(re.match("Keeping 32 taps from 0 cuts about [2-9]% of the channel", note) for note in plan.notes)


def test_the_taps_of_a_file_are_chosen_on_its_training_drops(tmp_path):
    for name, delays in (("test", slice(0, 4)), ("train", slice(100, 140))):
        taps = np.zeros((30, 2, 256), complex)
        taps[..., delays] = np.exp(2j * np.pi * np.random.default_rng(0).random(taps[..., delays].shape))
        np.save(tmp_path / f"{name}.npy", np.fft.fft(taps))
    channel = {"model": "file", "path": tmp_path / "test.npy", "axes": ["drop", "tx", "subcarrier"]}
    alone = {"channel": channel, "codecs": ["truncated"]}
    both = alone | {"channel": channel | {"train_path": tmp_path / "train.npy"}}
    windows = [completed(each).setup for each in (alone, both, both | {"feedback": {"first_tap": 92}})]
    assert [(setup.taps, setup.first_tap) for setup in windows] == [(32, 0), (40, 100), (48, 92)]


def test_choosing_taps_loads_no_tensorflow():
    program = "from simulator.study.planning.plan import make_plan; import sys\n"
    program += "make_plan({'channel': {'model': 'uma'}, 'codecs': ['paths']}); assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ)


def test_several_users_are_kept_apart_unless_told_otherwise(small):
    scenario = small | {"codecs": ["perfect"], "sweep": {"link.users": [1, 3]}, "link": {"snr_db": 20}}
    assert [point.scenario.link.precoder for point in make_plan(scenario).points] == ["mrt", "rzf"]
    told = scenario | {"link": {"snr_db": 20, "precoder": "mrt"}}
    assert simulator.run(scenario).rate[1] > 1.5 * simulator.run(told).rate[1]
    assert any("does not keep users apart" in note for note in make_plan(told).notes)


def test_a_run_says_when_the_channel_is_held_or_a_drop_is_too_short_for_turns(small):
    def notes(**sections):
        return " ".join(make_plan(small | sections).notes)

    still, crowd = small["channel"] | {"time_model": {}}, {"users": 12, "selection": "proportional-fair"}
    assert "held between" in notes(channel=still) and "held between" not in notes()
    assert "held between" not in notes(channel=still, link={"throughput": "none"})
    assert "take turns in only 14 slots" in notes(link=crowd)
    assert "take turns" not in notes(link=crowd, feedback={"reports": 12})


def test_an_eigenvector_codec_puts_the_whole_study_on_subbands(small):
    views = [{"id": "mixture", "view": view} for view in ("angular_delay", "eigenvectors")]
    assert completed(small | {"codecs": ["perfect", views[0]]}).link.granularity == "subcarrier"
    swept = make_plan(small | {"sweep": {"codecs": [["perfect"], [views[1]]]}})
    assert {point.scenario.link.granularity for point in swept.points} == {"subband"}
    told = make_plan(small | {"codecs": views, "link": {"granularity": "subcarrier"}})
    assert any("have an advantage" in note for note in told.notes)


@pytest.mark.parametrize("model", ["cost2100-indoor", "umi"])
def test_with_path_loss_the_median_user_has_the_snr(small, model):
    scenario = small | {"channel": {"model": model, "path_loss": True}, "codecs": ["none"], "drops": {"test": 400}}
    (case,) = make_plan(scenario).cases
    gains = case.channels.source().draw(simulator.streams.Links(1, "test", 0, 400)).gain
    assert abs(10 * np.log10(np.median(gains))) < 3
    assert simulator.run(scenario).throughput_mbps.min() > 0
    scenario["channel"]["reference_loss_db"] = 0
    assert completed(scenario).channel.reference_loss_db == 0


def test_the_training_channel_inherits_what_it_can(small):
    def training(channel, own):
        return completed(small | {"channel": channel, "train_channel": own}).train_channel

    tested = {"model": "uma", "carrier_hz": 2e9, "speed_kmh": 30, "o2i_model": "high"}
    assert training(tested, {"model": "umi"}).model_dump(include=set(tested)) == tested | {"model": "umi"}
    assert training(tested, {"speed_kmh": 3}).model_dump(include=set(tested)) == tested | {"speed_kmh": 3}
    assert training(tested, {"model": "cdl-c"}).carrier_hz == 2e9
    assert training({"model": "cost2100-indoor", "layout": "corner"}, {"model": "cost2100-outdoor"}).layout == "outer"
    sweep = {"channel.model": ["uma", "rma"], "channel.carrier_hz": [1e9]}
    points = make_plan(small | {"train_channel": {"speed_kmh": 60}, "sweep": sweep}).points
    trained = [point.scenario.train_channel for point in points]
    assert [(each.model, each.carrier_hz) for each in trained] == [("uma", 1e9), ("rma", 1e9)]


def test_a_written_scenario_trains_on_the_channels_that_its_study_did(small, tmp_path):
    scenario = small | {"codecs": ["pca"], "sweep": {"train_channel.model": ["cost2100-indoor", "cost2100-outdoor"]}}
    simulator.run(scenario, tmp_path / "out")
    assert make_plan(tmp_path / "out/scenario.yaml").fits.keys() == make_plan(scenario).fits.keys()


@pytest.fixture
def trained(small, tmp_path, command):
    entry = {"id": "pca", "ratio": 0.25, "quantizer_bits": 3}
    scenario = small | {"codecs": [entry], "ofdm": {"subcarriers": 48, "spacing_hz": 60e3}}
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    assert command("train", "s.yaml", "--out", "w")[0] == 0
    return scenario


def test_weights_bring_their_own_sizes_and_options(trained):
    bare = {key: trained[key] for key in ("drops", "channel", "link")}
    bare |= {"feedback": {"reports": 2}, "codecs": [{"id": "pca", "weights": "w/pca.npz"}]}
    pd.testing.assert_frame_equal(simulator.run(bare), simulator.run(trained))


@pytest.mark.parametrize("ofdm", [{"subcarriers": 48, "spacing_hz": 15e3}, {"subcarriers": 96, "spacing_hz": 30e3}])
def test_weights_of_another_band_are_refused_unless_that_is_the_study(trained, ofdm):
    entry = {"id": "pca", "weights": "w/pca.npz"}
    with pytest.raises(InputError, match=r"trained on 48 subcarriers over 2.88 MHz.*mismatch: true"):
        make_plan(trained | {"ofdm": ofdm, "codecs": [entry]})
    plan = make_plan(trained | {"ofdm": ofdm, "codecs": [entry | {"mismatch": True}]})
    assert any("pca was trained on 48 subcarriers" in note for note in plan.notes)


def test_weights_of_other_conditions_say_so(trained):
    other = {
        "channel": {"model": "cost2100-indoor", "speed_kmh": 30},
        "codecs": [{"id": "pca", "weights": "w/pca.npz"}],
    }
    assert "pca was trained under other conditions: channel.speed_kmh = 3." in make_plan(trained | other).notes


def test_train_beside_released_weights_fine_tunes_unless_it_is_their_own(small):
    weights = simulator.__path__[0] + "/../tests/frozen/0.1.0/weights/sae.npz"
    scenario = {"channel": small["channel"], "codecs": [{"id": "sae", "weights": weights, "train": {"epochs": 1}}]}
    assert not make_plan(scenario).fits
    scenario["codecs"][0]["train"] = {"epochs": 50}
    assert make_plan(scenario).fits
