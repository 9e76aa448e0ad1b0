"""A user's PyTorch model as a codec."""

import argparse
import os
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from feedback_plugins import InputError, Setup, TorchCodec, TrainingData, create, register, view_of
from feedback_plugins.checks import SMALL_SETUP, check_codec, toy_reports
from feedback_plugins.codecs.neural import training

SETUP = replace(SMALL_SETUP, reports=1)
DATA = TrainingData(toy_reports(SETUP, "angular_delay", 256, 0), toy_reports(SETUP, "angular_delay", 64, 1))
ONE_EPOCH = {"epochs": 1}


class Autoencoder(nn.Module):
    """As in the literature: fixed sizes, batch normalisation, dropout and a final sigmoid."""

    def __init__(self, length=8):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2), nn.Flatten(), nn.Dropout(0.05), nn.Linear(128, length)
        )
        self.decoder = nn.Sequential(nn.Linear(length, 128), nn.Unflatten(1, (2, 8, 8)), nn.Sigmoid())


class Literature(TorchCodec):
    scaling = "csinet"

    def build(self):
        return Autoencoder(self.model_length)


MADE_ONCE = Autoencoder().encoder, Autoencoder().decoder[:2]


class Linear(TorchCodec):
    def build(self):
        size, length = np.prod(self.input_shape), self.model_length
        encoder = nn.Sequential(nn.Flatten(), nn.Linear(size, length))
        return encoder, nn.Sequential(nn.Linear(length, size), nn.Unflatten(1, self.input_shape))


def make(cls=Literature, setup=SETUP, **params):
    return cls(setup, cls.Params(**params))


def building(build, **attributes):
    return type("Mine", (TorchCodec,), {"build": build} | attributes)


def round_trip(codec, weights, reports=DATA.validation):
    if codec.trains:
        codec.load(weights)
    return codec.decode_sequence(codec.encode_sequence(reports).data, np.ones(reports.shape[:2], bool))


def error_db(codec, weights, reports=DATA.validation):
    return 10 * np.log10(view_of(codec).distortion(round_trip(codec, weights, reports), reports).mean())


def timeless(weights):
    return weights | {"history/minutes": 0}


@pytest.mark.parametrize("params", [{}, {"quantizer_bits": 3}])
def test_the_contract_holds_with_batch_normalisation_and_dropout(params):
    register("mine")(Literature)
    assert not any(check_codec("mine", replace(SMALL_SETUP, rx=2), **params).values())


@pytest.mark.parametrize("view", ["angular_delay", "eigenvectors", "frequency"])
def test_it_learns_and_its_history_is_the_codecs_error(view):
    """For eigenvectors that error is 1 − SGCS."""
    setup = replace(SETUP, rx=2, subcarriers=8)
    data = TrainingData(toy_reports(setup, view, 256, 0), toy_reports(setup, view, 64, 1))
    codec = make(type("OfView", (Linear,), {"view": view}), setup, ratio=1 / 4, train={"learning_rate": 0.01})
    weights = codec.fit(data)
    assert error_db(codec, weights, data.validation) == pytest.approx(
        weights["history/validation_nmse_db"].min(), abs=0.01
    )
    assert weights["history/validation_nmse_db"].min() < -4


def test_the_seed_alone_decides_the_weights_and_the_callers_settings_stay():
    threads, fits = torch.get_num_threads(), []
    for seed, own_seed in [(1, 0), (1, 7), (2, 0)]:
        stream = torch.manual_seed(own_seed).get_state()
        fits.append(timeless(make(train=ONE_EPOCH).fit(replace(DATA, seed=seed))))
        assert torch.equal(torch.get_rng_state(), stream) and torch.get_num_threads() == threads
    np.testing.assert_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0]["network/encoder.0.weight"], fits[2]["network/encoder.0.weight"])


@pytest.mark.parametrize("stop", [12, 28])
def test_an_interrupted_run_ends_as_an_unbroken_one(stop, tmp_path, monkeypatch):
    """Of the 32 steps, the last 16 go through the quantiser."""
    params, steps = {"quantizer_bits": 2, "train": {"epochs": 2, "quantized_share": 1}}, []
    unbroken = make(**params).fit(DATA)
    monkeypatch.setattr(training, "_CHECKPOINT_S", -1)

    def progress(share, text):
        steps.append(share)
        if len(steps) == stop:
            raise KeyboardInterrupt

    data = replace(DATA, checkpoints=tmp_path, progress=progress)
    with pytest.raises(KeyboardInterrupt):
        make(**params).fit(data)
    np.testing.assert_equal(timeless(make(**params).fit(data)), timeless(unbroken))
    assert len(steps) == 33


def test_more_epochs_go_on_from_fewer(tmp_path):
    steps = []
    data = replace(DATA, lasting=lambda key: tmp_path / "trunk", progress=lambda share, text: steps.append(share))
    make(train={"epochs": 3}).fit(data)
    continued = make(train={"epochs": 4}).fit(data)
    assert len(steps) == 8 * (3 + 2)
    np.testing.assert_equal(timeless(continued), timeless(make(train={"epochs": 4}).fit(DATA)))


def test_a_sweep_of_quantisers_trains_once_and_fine_tuning_helps():
    stages, errors_db = {}, []

    def shared(key, compute):
        return stages[str(key)] if str(key) in stages else stages.setdefault(str(key), compute())

    for bits, share in [(1, 0), (1, 1), (4, 0.2)]:
        train = {"learning_rate": 0.02, "quantized_share": share}
        codec = make(Linear, ratio=1 / 4, quantizer_bits=bits, train=train)
        errors_db.append(error_db(codec, codec.fit(replace(DATA, shared=shared))))
        assert codec.encode_sequence(DATA.validation).lengths[0, 0] == 32 * bits
    assert len(stages) == 1
    assert errors_db[2] < errors_db[1] < errors_db[0] - 0.1


def prefixed(prefix, state):
    return OrderedDict((prefix + name, tensor) for name, tensor in state.items())


SAVED = {
    "alone": lambda model: model.state_dict(),
    "in a checkpoint": lambda model: {
        "model_state_dict": model.state_dict(),
        "ema": Autoencoder().state_dict(),
        "optimizer": torch.optim.Adam(model.parameters()).state_dict(),
        "args": argparse.Namespace(epochs=3),
        "best": np.float64(-9),
    },
    "DataParallel": lambda model: {"state_dict": prefixed("module.", model.state_dict())},
    "compiled, in Lightning": lambda model: {"state_dict": prefixed("net._orig_mod.", model.state_dict())},
    "by halves": lambda model: {"enc": model.encoder.state_dict(), "dec": model.decoder.state_dict()},
    "in a Sequential": lambda model: nn.Sequential(model.encoder, model.decoder).state_dict(),
    "after thop": lambda model: model.state_dict() | {"encoder.0.total_ops": torch.zeros(1, dtype=torch.double)},
    "as parameters": lambda model: model.state_dict(keep_vars=True),
}


@pytest.fixture
def trained():
    """A model whose batch statistics have moved, and what it makes of the validation drops by the usual script."""
    torch.manual_seed(0)
    model, reports = Autoencoder(), DATA.validation[:, 0, 0]
    scale = 2 * np.abs(reports).max(axis=(1, 2), keepdims=True)
    inputs = torch.tensor(np.stack([(reports / scale).real, (reports / scale).imag], axis=1)) + 0.5
    with torch.no_grad():
        model.encoder(inputs)
        outputs = model.eval().decoder(model.encoder(inputs)).numpy() - 0.5
    return model, ((outputs[:, 0] + 1j * outputs[:, 1]) * scale)[:, None, None]


@pytest.mark.parametrize("form", [*SAVED, "in two files"])
def test_a_state_dict_runs_as_it_is(form, trained, tmp_path):
    (model, expected), params = trained, {"weights": tmp_path / "model.pth"}
    if form in SAVED:
        torch.save(SAVED[form](model), params["weights"])
    else:
        params["weights_decoder"] = tmp_path / "decoder.pth"
        for half, path in zip(model.children(), params.values(), strict=True):
            torch.save(half.state_dict(), path)
    as_pair = building(lambda self: tuple(Autoencoder().children()), scaling="csinet")
    for codec in make(**params), make(as_pair, **params):
        assert not codec.trains
        np.testing.assert_allclose(round_trip(codec, {}), expected, atol=1e-4)


def test_half_precision_is_read(trained, tmp_path):
    torch.save(trained[0].bfloat16().state_dict(), tmp_path / "w.pth")
    np.testing.assert_allclose(round_trip(make(weights=tmp_path / "w.pth"), {}), trained[1], atol=0.1)


def test_a_state_dict_is_quantised_as_it_is_and_fine_tuned_only_with_train(trained, tmp_path):
    torch.save(trained[0].state_dict(), path := tmp_path / "w.pth")
    quantised = make(weights=path, quantizer_bits=8)
    weights = quantised.fit(DATA)
    np.testing.assert_equal(weights["network/decoder.0.weight"], trained[0].decoder[0].weight.detach().numpy())
    before_db = error_db(quantised, weights)
    assert quantised.encode_sequence(DATA.validation).lengths[0, 0] == 8 * 9  # with the peak
    tuned = make(weights=path, train={"epochs": 3, "learning_rate": 0.02})
    weights = tuned.fit(DATA)
    assert error_db(tuned, weights) == pytest.approx(before_db - weights["history/gain_db"], abs=0.05)
    assert weights["history/gain_db"] > 1


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (lambda: Autoencoder(16).state_dict(), r"4\.weight of shape \[8, 128\], and the file's is \[16, 128\]"),
        (lambda: Autoencoder().encoder.state_dict(), r"decoder has 0\.weight of shape \[128, 8\]"),
        (lambda: Autoencoder().state_dict() | {"encoder.gain": torch.ones(1)}, "the model lacks, such as encoder.gain"),
        (lambda: {"a": Autoencoder().state_dict(), "b": Autoencoder().state_dict()}, "a and b would each do"),
        (lambda: {"w": torch.ones(1)}, "the file has names such as w"),
        (lambda: Autoencoder().state_dict() | {"decoder.0.bias": torch.full((128,), np.nan)}, "holds NaN"),
        (lambda: nn.Linear(2, 2), r"save the model's state_dict\(\)"),
        (MakesFolder, r"calls for \w+\.mkdir"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(saved, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(saved(), "w.pth")
    with pytest.raises(InputError, match=message):
        make(weights="w.pth").check()
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda self: Autoencoder(4), r"encoder should give \[batch, 8\], and gives \[batch, 4\].*length: 4"),
        (lambda self: Autoencoder(), 'no negative value.*scaling = "csinet"'),
        (
            lambda self: (Autoencoder().encoder, nn.Linear(8, 128)),
            r"decoder should give \[batch, 2, 8, 8\], and gives \[batch, 128\]",
        ),
        (
            lambda self: (nn.Sequential(nn.Flatten(), nn.Linear(2048, 8)), nn.Identity()),
            r"encoder fails on an input of \[batch, 2, 8, 8\].*feedback\.taps.*2048",
        ),
        (lambda self: (Autoencoder().encoder, nn.LSTM(8, 8)), "decoder should give one real tensor, and gives a tuple"),
        (lambda self: MADE_ONCE, "a new model at each call"),
        (lambda self: nn.Linear(2, 2), "two nn.Modules, or one that has .encoder and .decoder. It returned Linear"),
    ],
)
def test_a_wrong_model_is_told_what_was_expected_and_found(build, message):
    with pytest.raises(InputError, match=message):
        make(building(build)).check()


class Rows(nn.Module):
    """Runs a layer for sequences over 8 rows of 16 values."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, values):
        outputs = self.layer(values.reshape(-1, 8, 16))
        return (outputs[0] if isinstance(outputs, tuple) else outputs).reshape(-1, 2, 8, 8)


@pytest.mark.parametrize(
    ("layer", "products"),
    [
        (lambda: nn.Conv1d(8, 8, 3, padding=1, groups=2), 16 * 8 * 4 * 3),
        (lambda: nn.LSTM(16, 16, batch_first=True), 8 * 4 * 2 * 16 * 16),
        (lambda: nn.GRU(16, 16, batch_first=True), 8 * 3 * 2 * 16 * 16),
        (lambda: nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 8 * 16 * (4 * 16 + 2 * 8 + 2 * 32)),
    ],
)
def test_parameters_and_flops(layer, products):
    def build(self):
        return nn.Sequential(nn.Flatten(), nn.Linear(128, 8)), nn.Sequential(nn.Linear(8, 128), Rows(layer()))

    codec = make(building(build), replace(SETUP, rx=2), train={"epochs": 0})
    codec.load(codec.first_learner(DATA).export())
    own = sum(parameter.numel() for parameter in layer().parameters())
    assert codec.cost() == {
        "parameters": 2 * 1024 + 8 + 128 + own,
        "encoder_flops": 2 * 2 * 1024,
        "decoder_flops": 2 * 2 * (1024 + products),
    }


def named(**modules):
    return nn.Sequential(OrderedDict(modules))


def conv_bn(inputs, outputs, *kernel):
    return named(conv=nn.Conv2d(inputs, outputs, kernel, padding="same", bias=False), bn=nn.BatchNorm2d(outputs))


class CrBlock(nn.Module):
    def __init__(self):
        super().__init__()
        bend = nn.LeakyReLU(0.3)
        self.path1 = named(
            conv3x3=conv_bn(2, 7, 3, 3), a=bend, conv1x9=conv_bn(7, 7, 1, 9), b=bend, conv9x1=conv_bn(7, 7, 9, 1)
        )
        self.path2 = named(conv1x5=conv_bn(2, 7, 1, 5), a=bend, conv5x1=conv_bn(7, 7, 5, 1))
        self.conv1x1, self.bend = conv_bn(14, 2, 1, 1), bend

    def forward(self, maps):
        return self.bend(maps + self.conv1x1(self.bend(torch.cat([self.path1(maps), self.path2(maps)], dim=1))))


class CrNet(nn.Module):
    """With the names in its authors' checkpoints. Its halves are methods."""

    def __init__(self, length):
        super().__init__()
        bend = nn.LeakyReLU(0.3)
        self.encoder1 = named(
            conv3x3_bn=conv_bn(2, 2, 3, 3),
            a=bend,
            conv1x9_bn=conv_bn(2, 2, 1, 9),
            b=bend,
            conv9x1_bn=conv_bn(2, 2, 9, 1),
        )
        self.encoder2, self.encoder_conv = conv_bn(2, 2, 3, 3), named(a=bend, conv1x1_bn=conv_bn(4, 2, 1, 1), b=bend)
        self.encoder_fc, self.decoder_fc = nn.Linear(2048, length), nn.Linear(length, 2048)
        self.decoder_feature = named(conv5x5_bn=conv_bn(2, 2, 5, 5), a=bend, CRBlock1=CrBlock(), CRBlock2=CrBlock())

    def encoder(self, maps):
        return self.encoder_fc(self.encoder_conv(torch.cat([self.encoder1(maps), self.encoder2(maps)], 1)).flatten(1))

    def decoder(self, codeword):
        return self.decoder_feature(self.decoder_fc(codeword).view(-1, 2, 32, 32)).sigmoid()


def test_crnets_own_checkpoint_gives_what_the_built_in_network_gives(shared):
    params, setup = {"ratio": 1 / 32, "weights": shared / "data/crnet-indoor-32.pth"}, Setup()
    reports = toy_reports(setup, "angular_delay", 4)
    theirs = make(building(lambda self: CrNet(self.model_length), scaling="csinet"), setup, **params)
    expected = round_trip(create("crnet", setup, **params), {}, reports)
    assert np.linalg.norm(round_trip(theirs, {}, reports) - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("scaling", ["fixed", "csinet"])
def test_a_model_may_flatten_with_view_as_the_literatures_do(scaling):
    class Viewing(nn.Linear):
        def forward(self, maps):
            return super().forward(maps.view(len(maps), -1))

    def build(self):
        return Viewing(128, self.model_length), Linear.build(self)[1]

    codec = make(building(build, scaling=scaling), train=ONE_EPOCH)
    assert round_trip(codec, codec.fit(DATA)).shape == DATA.validation.shape
