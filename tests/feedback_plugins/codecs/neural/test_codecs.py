"""The networks as codecs."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from feedback_plugins import Codec, InputError, Setup, TrainingData, create, views
from feedback_plugins.checks import SMALL_SETUP, check_codec, toy_reports
from feedback_plugins.codecs.neural import NeuralCodec, network_learner, options
from feedback_plugins.registry import codec_ids

NETWORKS = [
    *["csinet", "reccsinet", "convlstm-csinet", "convlstm-csinet-a", "convlstm-csinet-b", "convlstm-csinet-c"],
    *["igcv2-csinet", "e3d-csinet", "cv-csinet", "sae", "dbn", "crnet", "transnet"],
]
ODD = Setup(columns=5, rx=2, subcarriers=40, taps=3, reports=9)


def toy(setup, drops, seed):
    return toy_reports(setup, "angular_delay", drops, seed)


def fitted(codec_id, setup, drops=256, **params):
    codec = create(codec_id, setup, **params)
    codec.load(codec.fit(TrainingData(toy(setup, drops, 0), toy(setup, 64, 1))))
    return codec


def round_trip(codec, reports, received=None):
    received = np.ones(reports.shape[:2], bool) if received is None else received
    return codec.decode_sequence(codec.encode_sequence(reports).masked() * received[..., None], received)


def nmse_db(decoded, reports):
    energy = [np.square(np.abs(part)).sum(axis=(2, 3, 4)) for part in (decoded - reports, reports)]
    return 10 * np.log10(np.mean(energy[0] / energy[1]))


@cache
def stirred(codec_id):
    """A recurrent codec in which no weight is silent."""
    additions = {"rota": True} | ({} if codec_id == "e3d-csinet" else {"bypass": True})
    codec, rng = create(codec_id, ODD, ratio=1 / 8, train={"epochs": 0}, **additions), np.random.default_rng(0)
    reports = toy(ODD, 256, 0)
    weights = codec.fit(TrainingData(reports, reports[:4], reports, reports[:4]))
    codec.load({n: w + rng.normal(0, 0.1, w.shape).astype("f") if "network/" in n else w for n, w in weights.items()})
    return codec


def test_every_network_is_listed_and_none_imports_keras():
    assert set(NETWORKS) <= set(codec_ids())
    script = (
        f"import sys; from feedback_plugins import *; [create(i, Setup()) for i in {NETWORKS}]; print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"keras", "tensorflow", "scipy", "h5py"} & set(modules)


# The ConvLSTM networks differ only in their feature block, and `test_published.py` trains each against stock layers.
@pytest.mark.parametrize("codec_id", [each for each in NETWORKS if not each.endswith(("lstm-csinet", "-b", "-c"))])
def test_contract_and_learning(codec_id, monkeypatch):
    """Each network passes the checks, with weights that have gone beyond their start."""
    histories = []
    fit = NeuralCodec.fit_transform

    def recorded(codec, data):
        histories.append(fit(codec, replace(data, validation=data.train)))
        return histories[-1]

    monkeypatch.setattr(NeuralCodec, "fit_transform", recorded)
    if codec_id != "reccsinet":  # one graph to trace, not two
        monkeypatch.setattr(network_learner, "_LSTM_SHARE", 0)
    setup = replace(SMALL_SETUP, reports=2)
    assert not any(check_codec(codec_id, setup, ratio=1 / 4, train={"epochs": 20}).values())
    (weights,) = histories
    errors_db = weights["history/validation_nmse_db"]
    start_db = 20 * np.log10(weights["start/residual"]) if "start/residual" in weights else errors_db[0]
    assert errors_db[-1] < min(start_db - 0.05, -3)


@pytest.mark.parametrize(
    ("codec_id", "params"),
    [
        ("convlstm-csinet-a", {"causal": False, "quantizer_bits": 4}),
        ("reccsinet", {"recipe": "paper", "quantizer_bits": 4}),
    ],
)
def test_contract_with_options(codec_id, params):
    assert not any(check_codec(codec_id, replace(SMALL_SETUP, rx=2, reports=2), **params).values())


@pytest.mark.parametrize("codec_id", ["convlstm-csinet-a", "e3d-csinet"])
def test_report_by_report_equals_the_whole_sequence(codec_id):
    codec, reports = stirred(codec_id), toy(ODD, 3, 2)[:, :6]
    bits = Codec.encode_sequence(codec, reports)
    np.testing.assert_allclose(bits.data.view("f"), codec.compress_sequence(reports), atol=1e-3)
    stepwise = Codec.decode_sequence(codec, bits.data, np.ones((3, 6), bool))
    assert nmse_db(stepwise, round_trip(codec, reports)) < -70


def test_later_reports_and_other_users_change_nothing():
    codec, reports = stirred("convlstm-csinet-a"), toy(ODD, 3, 2)[:, :6]
    changed = reports.copy()
    changed[0], changed[1, 2] = reports[2], reports[2, 0]
    before, after = round_trip(codec, reports), round_trip(codec, changed)
    np.testing.assert_array_equal(after[2], before[2])
    np.testing.assert_array_equal(after[1, :2], before[1, :2])
    assert nmse_db(after[1:2, 5:], before[1:2, 5:]) > -50  # the state does carry, from one group into the next


def test_a_lost_report_touches_only_its_user_and_its_bytes_are_not_read():
    codec, reports = stirred("convlstm-csinet-a"), toy(ODD, 3, 2)[:, :6]
    received = np.ones((3, 6), bool)
    received[0, [0, 3]] = False
    lossy = round_trip(codec, reports, received)
    assert nmse_db(lossy[1:], round_trip(codec, reports)[1:]) < -70
    with_bytes = codec.decode_sequence(codec.encode_sequence(reports).data, received)
    np.testing.assert_array_equal(with_bytes[received], lossy[received])


@pytest.mark.parametrize(("bypass", "rounding_db"), [(True, -70), (False, -35)])
@pytest.mark.parametrize(("causal", "pooled"), [(True, [1, 2, 3, 4]), (False, [4, 4, 4, 4])])
def test_on_a_still_channel_a_rota_starts_as_pca_of_the_pooled_codewords(
    causal, pooled, bypass, rounding_db, monkeypatch
):
    monkeypatch.setattr(options, "_FULL_LSTM_SIZE", 0 if causal else 2048)  # a large array's layout, too
    setup = replace(SMALL_SETUP, reports=4)
    train, test = (np.repeat(toy(setup, drops, drops)[:, :1], 4, axis=1) for drops in (300, 20))
    codec = create(
        "convlstm-csinet-a", setup, ratio=1 / 32, causal=causal, rota=True, bypass=bypass, train={"epochs": 0}
    )
    codec.load(codec.fit(TrainingData(train, train[:4])))
    decoded = round_trip(codec, np.tile(test, (1, 2, 1, 1, 1)))  # twice as long as in training
    for report, count in enumerate(2 * pooled):
        pca = create("pca", setup, ratio=count / 32)
        pca.load(pca.fit(TrainingData(train, train[:4])))
        assert nmse_db(decoded[:, [report]], round_trip(pca, test[:, :1])) < rounding_db


def test_e3d_aims_at_the_time_of_use():
    setup = replace(SMALL_SETUP, reports=4, delay_s=0.02)
    train, test = (toy(replace(setup, reports=8), drops, drops) for drops in (256, 32))
    codec = create("e3d-csinet", setup, ratio=1, train={"epochs": 0})
    assert codec.predicts and not create("e3d-csinet", replace(setup, delay_s=0)).predicts
    codec.load(codec.fit(TrainingData(train[:, :4], train[:4, :4], train[:, 4:], train[:4, 4:])))
    assert nmse_db(round_trip(codec, test[:, :4])[:, 2:], test[:, 6:]) < nmse_db(test[:, 2:4], test[:, 6:]) - 10


@pytest.mark.parametrize(
    ("params", "bits"), [({}, 32 * 8), ({"quantizer_bits": 3}, 3 * 8), ({"recipe": "paper"}, 32 * 9)]
)
def test_report_size(params, bits):
    codec = fitted("sae", SMALL_SETUP, train={"epochs": 0}, **params)
    assert (codec.encode_sequence(toy(SMALL_SETUP, 2, 2)).lengths == bits).all()


def test_cost_of_csinet():
    codec = fitted("csinet", SMALL_SETUP, train={"epochs": 0})
    convs = [2 * 2, 2 * (2 * 8 + 8 * 16 + 16 * 2) + 2 * 2]
    expected = [2 * (128 * 8 + 64 * 9 * maps) for maps in convs]
    assert [codec.cost()["encoder_flops"], codec.cost()["decoder_flops"]] == expected


@pytest.mark.parametrize(
    ("codec_id", "file", "drops", "expected_db"),
    [
        ("csinet", "model_CsiNet_indoor_dim128.h5", 1000, -8.79),
        ("csinet", "model_CsiNet_indoor_dim32.h5", 1000, -5.70),
        ("csinet", "model_CsiNet_indoor_dim32_channels_last.h5", 1000, -6.28),
        ("crnet", "crnet-indoor-32.pth", 500, -9.6),
    ],
)
def test_the_authors_weights(shared, codec_id, file, drops, expected_db):
    paths = dict(np.load(shared / "data/cost2100-indoor-paths.npz"))
    setup, reports = Setup(), []
    for picked in np.split(np.arange(len(paths["gain"])), np.cumsum(paths["count"])[:-1])[:drops]:
        ports = np.exp(-1j * np.pi * np.outer(np.arange(32), np.cos(paths["azimuth_rad"][picked])))
        band = np.exp(-2j * np.pi * np.outer(paths["delay_s"][picked], np.arange(1024) * setup.spacing_hz))
        channel = (ports * paths["gain"][picked]) @ band
        reports.append(views.to_angular_delay(channel / np.sqrt(np.mean(np.abs(channel) ** 2)), setup))
    reports = np.array(reports, np.complex64)[:, None, None]
    codec = create(codec_id, setup, weights=shared / "data" / file)
    assert not codec.trains
    assert nmse_db(round_trip(codec, reports), reports) == pytest.approx(expected_db, abs=0.05)
    if codec_id == "crnet":  # and they can be fine-tuned, here for channels that they do not know
        reports = reports[:64, :, :, ::-1].copy()
        before_db = nmse_db(round_trip(codec, reports), reports)
        tuned = create(codec_id, setup, weights=shared / "data" / file, train={"epochs": 10, "batch": 16})
        tuned.load(tuned.fit(TrainingData(reports, reports)))
        assert nmse_db(round_trip(tuned, reports), reports) < before_db - 0.1


def test_channels_last_weights_give_what_stock_keras_gives(tmp_path):
    import h5py
    import keras
    from keras import layers

    def stage(maps, count):
        return layers.BatchNormalization()(layers.Conv2D(count, 3, padding="same")(maps))

    leaky, setup, rng = layers.LeakyReLU(0.3), Setup(columns=4, subcarriers=24, taps=6), np.random.default_rng(1)
    given = keras.Input((4, 6, 2))
    maps = layers.Reshape((4, 6, 2))(layers.Dense(48)(layers.Dense(12)(layers.Flatten()(leaky(stage(given, 2))))))
    for _ in range(2):
        maps = leaky(maps + stage(leaky(stage(leaky(stage(maps, 8)), 16)), 2))
    model = keras.Model(given, layers.Conv2D(2, 3, padding="same", activation="sigmoid")(maps))
    with h5py.File(tmp_path / "stock.h5", "w") as file:
        for index, layer in enumerate(model.layers):
            for weight in layer.weights:
                weight.assign(weight + rng.uniform(-0.1, 0.1, weight.shape))
                file[f"{layer.name.rstrip('_0123456789')}_{index}/{weight.name}:0"] = weight.numpy()

    reports = toy(setup, 5, 1)[:, :1]
    scale = 2 * np.abs(reports).max(axis=(1, 2, 3, 4), keepdims=True)
    taps = (reports / scale)[:, 0, 0]
    expected = (np.asarray(model(np.stack([taps.real, taps.imag], axis=-1) + 0.5)) - 0.5) @ [1, 1j]
    codec = create("csinet", setup, weights=tmp_path / "stock.h5")  # the ratio is the file's
    np.testing.assert_allclose((round_trip(codec, reports) / scale)[:, 0, 0], expected, atol=1e-4)


@pytest.mark.parametrize("release", ["", "_channels_last"])
def test_the_authors_weights_are_refused_where_they_do_not_fit(shared, release):
    path = shared / f"data/model_CsiNet_indoor_dim32{release}.h5"
    with pytest.raises(InputError, match=r"M = 32, but the ratio gives 128\. Set ratio: 1/64"):
        create("csinet", Setup(), ratio=1 / 16, weights=path)
    with pytest.raises(InputError, match="32 antennas × 32 taps, but the scenario has 64 × 16"):
        create("csinet", Setup(columns=64, taps=16), ratio=1 / 64, weights=path)


def test_other_files_are_refused(tmp_path):
    import h5py

    path = tmp_path / "weights.h5"
    with pytest.raises(InputError, match="no such file"):
        create("csinet", Setup(), weights=path)
    path.write_text("text")
    with pytest.raises(InputError, match="not a whole HDF5 file"):
        create("csinet", Setup(), weights=path)
    with h5py.File(path, "w") as file:
        file["dense_1/dense_1/kernel:0"] = np.zeros((4, 4))
    with pytest.raises(InputError, match="does not hold a CsiNet"):
        create("csinet", Setup(), weights=path)
