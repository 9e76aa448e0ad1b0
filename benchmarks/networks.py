"""Training and inference speed of ConvlstmCsiNet-A (32 × 32, T = 4, M = 128): ours against stock Keras layers.

    python benchmarks/networks.py [--batch 250] [--repeats 3]

Both run the paper's layout in float32, with batch statistics, dropout and Adam, from the same weights. Tracing is left
out, the two take turns, and the median call counts. Our inference includes the hand-over of the codewords.
"""

import argparse
import time
import timeit
from collections.abc import Callable

import numpy as np
from paths import measure
from stock_network import stock_copy

import simulator
from feedback_plugins import Setup, create
from feedback_plugins.codecs.neural.backend import keras
from feedback_plugins.codecs.neural.inference import Half
from feedback_plugins.codecs.neural.network import Network
from feedback_plugins.codecs.neural.optimizer import Optimizer
from feedback_plugins.codecs.neural.start import with_start
from simulator.channels.source import ChannelSource
from simulator.streams import Links

REPORTS = 4


def compare(task: str, stock: Callable[[], object], ours: Callable[[], object], batch: int, repeats: int) -> None:
    seconds = np.zeros((1 + repeats, 2))
    for row in seconds:
        for column, call in enumerate((stock, ours)):
            began = time.perf_counter()
            call()
            row[column] = time.perf_counter() - began
    stock_rate, our_rate = batch / np.median(seconds[1:], axis=0)
    print(f"{task:9s}  stock {stock_rate:4.0f}  ours {our_rate:4.0f} sequences/s  {our_rate / stock_rate:.1f}×")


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
    stock = stock_copy(ours, REPORTS)
    stock.compile(keras.optimizers.Adam(1e-3), "mse", jit_compile=False)
    encoder, decoder, optimizer = Half(ours, ours.encode), Half(ours, ours.decode), Optimizer(ours)

    values = np.random.default_rng(0).normal(0, 0.02, (batch, REPORTS, 2048)).astype(np.float32)
    offsets, weights = np.zeros((batch, REPORTS, 128), np.float32), np.full((batch, REPORTS), 1 / 2048, np.float32)
    difference = np.abs(stock.predict_on_batch(values) - decoder(encoder(values))).max()
    print(
        f"parameters: stock {stock.count_params():,}, ours {ours.count_params():,}; outputs differ by {difference:.1e}"
    )

    sizes = batch, arguments.repeats
    compare("inference", lambda: stock.predict_on_batch(values), lambda: decoder(encoder(values)), *sizes)
    compare_paths(lambda: stock.predict_on_batch(values), batch * REPORTS)
    compare(
        "training",
        lambda: stock.train_on_batch(values, values),
        lambda: optimizer.step(1, 1e-3, values, offsets, values, weights),
        *sizes,
    )


if __name__ == "__main__":
    main()
