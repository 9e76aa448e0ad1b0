"""Training and inference speed of ConvlstmCsiNet-A (32 × 32, T = 4, M = 128): ours against stock Keras layers.

    python benchmarks/networks.py [--batch 250] [--repeats 3]

Both run the paper's layout in float32, with batch statistics, dropout and Adam, from the same weights. Tracing is left
out, all take turns, and the median call counts. Our inference includes the hand-over of the codewords. The stock
network runs with its depthwise filters apart and grouped, with XLA and without, and the ratio is to the fastest.
A version that takes twice as long as another on a small batch is not run on the full one.
"""

import argparse
import timeit
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from paths import measure
from stock_network import stock_network

import simulator
from feedback_plugins import Setup, create
from feedback_plugins.codecs.neural.backend import keras
from feedback_plugins.codecs.neural.inference import Half
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.optimizer import Optimizer
from feedback_plugins.codecs.neural.start import with_start
from simulator.channels.source import ChannelSource
from simulator.streams import Links

REPORTS, TRIAL_BATCH = 4, 16


def rates(calls: dict[str, Callable[[int], object]], batch: int, repeats: int) -> dict[str, float]:
    """The sequences a second of each call, which takes the size of its batch."""
    for call in calls.values():
        call(batch)
    seconds = [[timeit.timeit(partial(call, batch), number=1) for call in calls.values()] for _ in range(repeats)]
    return dict(zip(calls, batch / np.median(seconds, axis=0), strict=True))


def compare(task: str, stock: dict[str, Callable], ours: Callable, batch: int, repeats: int) -> str:
    """Returns the name of the fastest stock version."""

    def listed(measured: dict[str, float]) -> str:
        return ", ".join(f"{name} {rate:.1f}" for name, rate in measured.items())

    trial = rates(stock, TRIAL_BATCH, 1)
    print(f"{task}, sequences/s in batches of {TRIAL_BATCH}: {listed(trial)}", flush=True)
    stock = {name: call for name, call in stock.items() if trial[name] > max(trial.values()) / 2}
    final = rates(stock | {"ours": ours}, batch, repeats)
    fastest = max(stock, key=final.get)
    print(
        f"{task}, in batches of {batch}: {listed(final)}. {final['ours'] / final[fastest]:.1f}× {fastest}", flush=True
    )
    return fastest


def compare_paths(stock: Callable[[], object], reports: int) -> None:
    """The `paths` codec at 256 bits, on COST 2100 indoor channels, against the stock network's inference."""
    scenario = simulator.load({"channel": {"model": "cost2100-indoor"}, "codecs": ["paths"]})
    source = ChannelSource(scenario.channel, scenario.setup, scenario.arrays, trains=False)
    taps = source.draw(Links(0, "test", 0, reports)).now.angular_delay()[:, 0]
    ours = measure(create("paths", scenario.setup, bits=256), taps)["reports_per_s"]
    theirs = reports / timeit.timeit(stock, number=1)
    print(f"paths      stock {theirs:4.0f}  ours {ours:4.0f} reports/s    {ours / theirs:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch", type=int, default=250)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    batch = arguments.batch

    codec = create("convlstm-csinet-a", Setup(reports=REPORTS), ratio=1 / 16, causal=False, recipe="paper")
    ours = Network(with_start(codec.blueprint, {"start/window": np.array(REPORTS)}))
    stock = {}
    for grouped, xla in product([False, True], repeat=2):
        model = stock_network(codec.id, ours.export(), (REPORTS, 32, 32), dropout=0.3, grouped=grouped)
        model.compile(keras.optimizers.Adam(1e-3), "mse", jit_compile=xla)
        stock[("grouped" if grouped else "apart") + (" with XLA" if xla else "")] = model
    encoder, decoder, optimizer = Half(ours, ours.encode), Half(ours, ours.decode), Optimizer(ours)

    values = np.random.default_rng(0).normal(0, 0.02, (batch, REPORTS, 2048)).astype(np.float32)
    offsets, weights = np.zeros((batch, REPORTS, 128), np.float32), np.full((batch, REPORTS), 1 / 2048, np.float32)
    maps, decoded = values.reshape(batch, REPORTS, 32, 32, 2) + 0.5, decoder(encoder(values[:TRIAL_BATCH]))
    outputs = [model.predict_on_batch(maps[:TRIAL_BATCH]).reshape(decoded.shape) - 0.5 for model in stock.values()]
    counts = f"stock {model.count_params():,}, ours {ours.count_params():,}"
    print(f"parameters: {counts}; outputs differ by {np.abs(outputs - decoded).max():.1e}")

    def predict(model: keras.Model, size: int) -> object:
        return model.predict_on_batch(maps[:size])

    def train(model: keras.Model, size: int) -> object:
        return model.train_on_batch(maps[:size], maps[:size])

    sizes = batch, arguments.repeats
    predictions = {name: partial(predict, model) for name, model in stock.items()}
    fastest = compare("inference", predictions, lambda _: decoder(encoder(values)), *sizes)
    compare_paths(partial(predictions[fastest], batch), batch * REPORTS)
    trainings = {name: partial(train, model) for name, model in stock.items()}
    compare("training", trainings, lambda _: optimizer.step(1, 1e-3, values, offsets, values, weights), *sizes)


if __name__ == "__main__":
    main()
