import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback_plugins import InputError, Setup, State, TrainingData, create
from feedback_plugins.checks import check_codec, toy_reports
from feedback_plugins.codecs.mixture.blend import fit_blend

SETUP = Setup(rows=1, columns=4, polarizations=2, rx=2, subcarriers=32, subbands=4, taps=4, reports=12)
VIEWS = ["eigenvectors", "angular_delay"]


@cache
def reports_of(view="eigenvectors", drops=60, seed=1):
    return toy_reports(SETUP, view, drops, seed)


def fit(setup, train, later=None, **params):
    codec = create("mixture", setup, **params)
    codec.load(codec.fit(TrainingData(train, train, later, later)))
    return codec


@cache
def fitted(view="eigenvectors", **params):
    return fit(SETUP, reports_of(view, 800, 0), view=view, **params)


def with_history():
    return fitted(bits=24, history=True, refresh=4)


def round_trip(codec, reports, lost=()):
    received = np.ones(reports.shape[:2], bool)
    received[:, list(lost)] = False
    return codec.decode_sequence(codec.encode_sequence(reports).masked() * received[..., None], received)


def loss(codec, decoded, reports):
    if codec.view == "eigenvectors":
        return 1 - np.mean(np.abs(np.sum(decoded.conj() * reports, axis=-2)) ** 2)
    return np.sum(np.abs(decoded - reports) ** 2) / np.sum(np.abs(reports) ** 2)


def coding_loss(codec):
    reports = reports_of(codec.view)
    return loss(codec, round_trip(codec, reports), reports)


@pytest.mark.parametrize(
    ("changes", "params"),
    [
        ({}, {}),
        ({"rank": 4, "rx": 4}, {"bits": 37, "history": True, "refresh": 2}),
        ({"rank": 2, "rx": 1, "delay_s": 0.005}, {"history": True}),
        ({"rows": 3, "columns": 3, "subbands": 1, "reports": 1}, {"bits": 4, "history": True}),
        ({"columns": 1, "polarizations": 1, "rx": 1}, {"bits": 2000}),
        ({"subcarriers": 128, "taps": 60, "delay_s": 0.005}, {"view": "angular_delay", "history": True}),
    ],
)
def test_contract(changes, params):
    outcomes = check_codec("mixture", replace(SETUP, **{"reports": 3} | changes), **params)
    assert not any(outcomes.values()), outcomes


def test_too_few_bits_are_refused():
    with pytest.raises(InputError, match=r"too few for 3 layers\. The least is 12"):
        create("mixture", replace(SETUP, rank=3), bits=11)


@pytest.mark.parametrize("view", VIEWS)
def test_more_bits_and_history_each_lower_the_loss(view):
    alone = coding_loss(fitted(view, bits=48))
    assert coding_loss(fitted(view, bits=96)) < 0.7 * alone
    assert coding_loss(fitted(view, bits=48, history=True)) < 0.7 * alone


def test_white_gaussian_channels_come_near_the_bound_but_not_past_it():
    setup = replace(SETUP, rx=1, taps=8, reports=1)
    noise = np.random.default_rng(0).normal(size=(3200, 1, 1, 8, 16)).astype(np.float32).view(np.complex64)
    codec = fit(setup, noise[:3000], view="angular_delay", bits=128)  # one bit for each real value
    assert 0.25 < loss(codec, round_trip(codec, noise[3000:]), noise[3000:]) < 0.36


def test_the_phase_of_an_eigenvector_costs_nothing():
    codec, reports = fitted(bits=48), reports_of()
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((*reports.shape[:-2], 1, SETUP.subbands)))
    turned = (reports * phases).astype(np.complex64)
    assert loss(codec, round_trip(codec, turned), reports) == pytest.approx(coding_loss(codec), rel=0.01)


def test_layers_come_out_orthonormal():
    setup = replace(SETUP, rank=2, reports=1)
    reports = toy_reports(setup, "eigenvectors", 300)
    decoded = round_trip(fit(setup, reports, bits=64), reports[:10])
    gram = np.einsum("drats,drbts->drsab", decoded.conj(), decoded)
    np.testing.assert_allclose(gram, np.broadcast_to(np.eye(2), gram.shape), atol=1e-4)


def test_the_encoder_tracks_the_decoder_exactly():
    codec, sender, receiver = with_history(), State(), State()
    for index, report in enumerate(reports_of().swapaxes(0, 1)):
        sender.report = receiver.report = index
        codec.decode(codec.encode(report, sender).data, receiver)
        np.testing.assert_array_equal(sender["past"], receiver["past"])


@given(st.sets(st.integers(0, 7)).filter(lambda lost: max(lost, default=0) >= 4))
def test_a_refresh_after_a_loss_is_a_fresh_start(lost):
    codec, reports = with_history(), reports_of()[:4]
    np.testing.assert_array_equal(round_trip(codec, reports, lost)[:, 8:], round_trip(codec, reports[:, 8:]))


def test_decoding_on_after_a_loss_beats_holding():
    codec, reports = with_history(), reports_of()
    decoded = round_trip(codec, reports, lost=[1])
    assert loss(codec, decoded[:, 3], reports[:, 3]) < loss(codec, decoded[:, 0], reports[:, 3])


def test_a_lost_refresh_holds_the_last_output():
    decoded = round_trip(with_history(), reports_of(), lost=[4])
    np.testing.assert_array_equal(decoded[:, 5:8], np.repeat(decoded[:, 3:4], 3, axis=1))


def test_one_users_loss_leaves_the_others_alone():
    codec, reports = with_history(), reports_of()[:8]
    received = np.random.default_rng(0).random(reports.shape[:2]) > 0.3
    data = codec.encode_sequence(reports).data * received[..., None]
    together = codec.decode_sequence(data, received)
    for drop, heard in enumerate(received):
        alone = codec.decode_sequence(data[drop, None], heard[None])[0]
        np.testing.assert_allclose(together[drop, heard], alone[heard], atol=1e-6)


def test_smoothing_hides_the_refresh():
    codec, reports = with_history(), reports_of()
    smoothed, bare = round_trip(codec, reports)[:, 4], round_trip(codec, reports[:, 4:])[:, 0]
    assert loss(codec, smoothed, reports[:, 4]) < 0.8 * loss(codec, bare, reports[:, 4])


def test_history_is_dropped_on_a_channel_without_memory():
    train = toy_reports(replace(SETUP, reports=1), "eigenvectors", 3000).reshape(1000, 3, 1, SETUP.tx, -1)
    assert fit(replace(SETUP, reports=3), train, bits=24, history=True).model.cycle == 1


@pytest.mark.parametrize("view", VIEWS)
def test_prediction_beats_holding(view):
    setup, train, test = replace(SETUP, reports=8, delay_s=0.02), reports_of(view, 800, 0)[:300], reports_of(view)
    losses = []
    for predict in (True, False):
        codec = fit(setup, train[:, :-4], train[:, 4:], view=view, bits=96, history=True, predict=predict)
        assert codec.predicts == predict
        losses.append(loss(codec, round_trip(codec, test[:, :-4])[:, 3:], test[:, 7:]))
    assert losses[0] < 0.7 * losses[1]


def test_the_extrapolator_of_a_tone_is_its_recurrence():
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (50, 1, 2, 2))
    tone = np.cos(0.3 * np.arange(3)[:, None, None] + phases).astype(np.complex64)
    weights = fit_blend(tone[:, 1], tone[:, :1], tone[:, 2], free_phase=False)
    np.testing.assert_allclose(weights, [2 * np.cos(0.3), -1], atol=1e-3)


@pytest.mark.parametrize("view", VIEWS)
@given(data=st.binary(min_size=72, max_size=72))
def test_any_bytes_decode_to_something_bounded(view, data):
    codec = fitted(view, bits=48, history=True)
    decoded = codec.decode_sequence(np.frombuffer(data, np.uint8).reshape(1, 12, 6), np.ones((1, 12), bool))
    assert np.abs(decoded).max() < 10 * np.abs(reports_of(view)).max()


@pytest.mark.parametrize("view", VIEWS)
def test_silence_is_fitted_and_coded(view):
    silence = np.zeros_like(reports_of(view)[:1])
    for codec in (fit(SETUP, silence, view=view, history=True), fitted(view, bits=48, history=True)):
        assert np.isfinite(round_trip(codec, silence)).all()


def test_a_sweep_of_bits_fits_the_bases_once():
    store = {}

    def shared(key, compute):
        return store[str(key)] if str(key) in store else store.setdefault(str(key), compute())

    for bits in (32, 64):
        create("mixture", SETUP, bits=bits).fit(TrainingData(reports_of(), reports_of(), shared=shared))
    assert sum("beams" in weights for weights in store.values()) == 1


def test_another_process_gives_the_same_bits_and_vectors(tmp_path, monkeypatch):
    codec, reports = with_history(), reports_of()
    (tmp_path / "in").write_bytes(pickle.dumps((SETUP, codec.params.model_dump(), codec.weights, reports[7:8])))
    script = """
import pickle, sys, numpy as np, feedback_plugins
setup, params, weights, reports = pickle.load(open(sys.argv[1] + "/in", "rb"))
codec = feedback_plugins.create("mixture", setup, **params)
codec.load(weights)
data = codec.encode_sequence(reports).data
np.savez(sys.argv[1] + "/out", data=data, decoded=codec.decode_sequence(data, np.ones(data.shape[:2], bool)))
"""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", script, str(tmp_path)], check=True)
    with np.load(tmp_path / "out.npz") as other:
        np.testing.assert_array_equal(other["data"][0], codec.encode_sequence(reports).data[7])
        np.testing.assert_allclose(other["decoded"][0], round_trip(codec, reports)[7], atol=1e-6)
