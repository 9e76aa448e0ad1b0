"""A user's model of stock Keras layers as a codec."""

from dataclasses import replace

import numpy as np
import pytest

from feedback_plugins import InputError, KerasCodec, TrainingData, view_of
from feedback_plugins.checks import SMALL_SETUP, toy_reports
from feedback_plugins.codecs.neural import training
from feedback_plugins.codecs.neural.backend import keras
from feedback_plugins.codecs.neural.external.keras_flops import count_flops

layers = keras.layers
SETUP = replace(SMALL_SETUP, reports=1)
DATA = TrainingData(toy_reports(SETUP, "angular_delay", 256, 0), toy_reports(SETUP, "angular_delay", 64, 1))


class Literature(KerasCodec):
    scaling = "csinet"

    def build(self):
        dense = layers.Dense(self.model_length, kernel_regularizer=keras.regularizers.L2(1e-6))
        encoder = [layers.BatchNormalization(momentum=0.8), layers.Flatten(), layers.Dropout(0.05), dense]
        decoder = [layers.Dense(128, "sigmoid"), layers.Reshape((8, 8, 2))]
        return keras.Sequential(encoder), keras.Sequential(decoder)


def make(**params):
    return Literature(SETUP, Literature.Params(**params))


def round_trip(codec):
    return codec.decode_sequence(codec.encode_sequence(DATA.validation).data, np.ones((64, 1), bool))


def test_it_learns_and_an_interrupted_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    codec, steps = make(ratio=1 / 4, train={"epochs": 6, "learning_rate": 0.02}), []
    unbroken = codec.fit(DATA)
    codec.load(unbroken)
    error_db = 10 * np.log10(view_of(codec).distortion(round_trip(codec), DATA.validation).mean())
    assert error_db == pytest.approx(unbroken["history/validation_nmse_db"].min(), abs=0.01) and error_db < -3
    np.testing.assert_allclose(unbroken["network/encoder/2/moving_mean"], 0.5, atol=0.02)
    monkeypatch.setattr(training, "_CHECKPOINT_S", -1)

    def progress(share, text):
        steps.append(share)
        if len(steps) == 20:
            raise KeyboardInterrupt

    data = replace(DATA, checkpoints=tmp_path, progress=progress)
    with pytest.raises(KeyboardInterrupt):
        codec.fit(data)
    np.testing.assert_equal(codec.fit(data) | {"history/minutes": 0}, unbroken | {"history/minutes": 0})
    assert len(steps) == 6 * 8 + 1


@pytest.mark.parametrize("name", ["model.weights.h5", "model.keras"])
def test_a_trained_model_runs_as_it_is(name, tmp_path):
    encoder, decoder = make().build()
    inputs = keras.Input((8, 8, 2))
    model = keras.Model(inputs, decoder(encoder(inputs)))
    (model.save if name.endswith(".keras") else model.save_weights)(tmp_path / name)
    reports = DATA.validation[:, 0, 0]
    scale = 2 * np.abs(reports).max(axis=(1, 2), keepdims=True)
    outputs = np.array(model(np.stack([reports.real, reports.imag], axis=-1) / scale[..., None] + 0.5)) - 0.5
    codec = make(weights=tmp_path / name)
    np.testing.assert_allclose(round_trip(codec)[:, 0, 0], outputs @ [1, 1j] * scale, atol=1e-4)
    assert codec.cost() == {"parameters": model.count_params(), "encoder_flops": 2048, "decoder_flops": 2048}
    with pytest.raises(InputError, match=rf"(?s)cannot load {name}.*\(128, 32\).*\(128, 8\)"):
        make(ratio=1 / 4, weights=tmp_path / name).check()


class SelfAttention(layers.Layer):
    def __init__(self):
        super().__init__()
        self.attention = layers.MultiHeadAttention(2, 4)

    def call(self, rows):
        return self.attention(rows, rows)


class Own(layers.Layer):
    def build(self, shape):
        self.matrix = self.add_weight((6, 6))

    def call(self, rows):
        return rows @ self.matrix


@pytest.mark.parametrize(
    ("layer", "products"),
    [
        (lambda: layers.Conv1D(4, 3, strides=2, padding="same"), 5 * 4 * 3 * 6),
        (lambda: layers.SeparableConv1D(4, 3, padding="same"), 10 * (3 * 6 + 6 * 4)),
        (lambda: layers.Conv1DTranspose(4, 3, strides=2), 10 * 4 * 3 * 6),
        (lambda: layers.LSTM(3), 10 * 4 * 3 * (6 + 3)),
        (SelfAttention, 4 * 10 * 6 * 8 + 2 * 10 * 10 * 8),
        (Own, None),
    ],
)
def test_flops_are_right_or_left_out(layer, products):
    model, rows = layer(), keras.ops.zeros((1, 10, 6))
    model(rows)
    assert count_flops(model, rows) == (products and 2 * products)
