"""COST 2100 truncated matrices: speed beside a plain drop-by-drop NumPy version, and the memory of writing a data set.

python benchmarks/cost2100.py [speed | memory]
python benchmarks/cost2100.py csinet FOLDER    scores the CsiNet and CRNet authors' indoor weights, which are in FOLDER
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import simulator
from simulator.streams import Links
from simulator.study.tasks.specs import ChannelSpec
from simulator.threads import thread_count, threaded_map

C = 3e8
ANTENNAS, SUBCARRIERS, TAPS, BAND_HZ = 32, 1024, 32, 20e6


def plain_drop(rng, layout, carrier_hz):
    """One truncated matrix [angle, tap]. It builds only the visible clusters, and never the 1,024 subcarriers."""
    p = layout.parameters
    rho, width, radius = p.region_radius_m, p.transition_m, p.cell_radius_m

    def unit(angle):
        return np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=-1)

    def in_disc(reach, count):
        return reach * np.sqrt(rng.random((count, 1))) * unit(rng.uniform(0, 2 * np.pi, count))

    def length(vectors):
        return np.linalg.norm(vectors, axis=-1)

    count = 0
    while not count:
        user = np.append(rng.uniform(*layout.span_m, 2) * (rng.choice([-1, 1], 2) if layout.mirrored else 1), 0)
        nominal = max(1, rng.poisson(p.far_clusters)) if p.far_clusters_vary else p.far_clusters
        regions = user + in_disc(rho, rng.poisson(nominal * (rho / (rho - width)) ** 2))
        regions = regions[length(regions) < radius]
        count = len(regions)
    homes = np.array([user, np.zeros(3)][: 1 + p.cluster_at_bs])
    clusters, far, near = count + len(homes), slice(count), slice(count, None)
    normal = rng.standard_normal((clusters, 6)) @ np.linalg.cholesky(p.correlation).T
    shadowing, delay_ns, *spreads = (p.spread_medians * 10 ** (normal * p.spread_sigmas_db / 10)).T
    across_b, across_u, up_b, up_u = np.tan(np.radians(spreads) / 2)[:, far]
    depth, triple = C * delay_ns * 1e-9 / 2, rng.standard_normal((clusters, p.paths_per_cluster, 3)) / 3

    anchor = np.where(rng.random((count, 1)) < 1 / (1 + p.extra_regions), regions, in_disc(radius, count))
    bearings = np.arctan2(anchor[:, 1], anchor[:, 0]) + np.radians(rng.normal(43, 39, (2, count)))
    range_b = rng.uniform(0, radius, count)
    range_u, twin = range_b * across_b / across_u, rng.random(count) >= p.single_bounce_share
    link_delay = twin * (p.link_delay_s[0] + rng.exponential(p.link_delay_s[1], count))
    centre_b = range_b[:, None] * unit(bearings[0])
    centre_u = np.where(twin[:, None], anchor + range_u[:, None] * unit(bearings[1]), centre_b)

    def scatter(centre, bearing, height):
        axes = -depth[far, None] * unit(bearing), -(range_b * across_b)[:, None] * unit(bearing + np.pi / 2)
        return centre[:, None] + triple[far] @ np.stack([*axes, height[:, None] * [0, 0, 1]], axis=1)

    side_b = scatter(centre_b, bearings[0], range_b * up_b)
    side_u = np.where(twin[:, None, None], scatter(centre_u, bearings[1], range_u * up_u), side_b)
    local = homes[:, None] + depth[near, None, None] * triple[near] * [1, 1, 1 / 20]
    side_b, side_u = np.concatenate([side_b, local]), np.concatenate([side_u, local])

    visibility = 0.5 - np.arctan((length(regions - user) - rho + width) * np.sqrt(8 * carrier_hz / C / width)) / np.pi
    arrival = np.minimum((range_b + length(centre_u - user)) / C + link_delay, p.decay_stops_s)
    amplitude = np.append(visibility * np.exp(-p.decay_per_s * (arrival - length(user) / C) / 2), np.ones(len(homes)))
    weight = rng.standard_normal((clusters, p.paths_per_cluster, 2)) @ [1, 1j]
    gain = (weight * (amplitude * np.sqrt(shadowing) / length(weight))[:, None]).ravel()
    delay = ((length(side_b) + length(side_u - user)) / C + np.append(link_delay, 0 * homes[:, 0])[:, None]).ravel()
    cosine = (side_b[..., 0] / length(side_b[..., :2])).ravel()
    if p.direct_path:
        gain = np.append(gain, 10 ** (rng.normal(*p.direct_path.k_factor_db) / 20) * length(gain))
        delay, cosine = np.append(delay, length(user) / C), np.append(cosine, user[0] / length(user))

    ports = gain * np.exp(-1j * np.pi * (np.arange(ANTENNAS)[:, None] * cosine + (2 * carrier_hz - BAND_HZ) * delay))
    half = np.pi * (np.arange(TAPS) - delay[:, None] * BAND_HZ) / SUBCARRIERS
    taps = np.exp(1j * half * (SUBCARRIERS - 1)) * np.sin(half * SUBCARRIERS) / np.sin(half)
    return np.fft.fftshift(np.fft.ifft(ports @ taps, axis=0), axes=0)


def energy(matrices):
    """The median ‖X‖² at a peak of 0.5, to show that both make the same channels."""
    power = np.abs(np.reshape(matrices, (len(matrices), -1))) ** 2
    return np.median(power.sum(axis=1) / power.max(axis=1) / 4)


def speed(model, plain_drops, drops):
    scenario = simulator.load({"channel": {"model": model}, "codecs": ["perfect"]})
    spec = ChannelSpec(scenario.channel, scenario.setup, scenario.arrays, trains=True)
    source, batch, rng = spec.source(), spec.batch_drops(), np.random.default_rng(1)

    def make(start):
        return source.draw(Links(1, "train", start, start + batch)).now.angular_delay()

    make(0)  # compiles
    began = time.perf_counter()
    plain = [plain_drop(rng, scenario.channel.site, scenario.channel.carrier_hz) for _ in range(plain_drops)]
    between = time.perf_counter()
    ours = list(threaded_map(make, range(0, drops, batch)))
    plain_rate, rate = plain_drops / (between - began), len(ours) * batch / (time.perf_counter() - between)
    print(
        f"{model}: {rate:,.0f} drops/s on {thread_count()} threads, plain NumPy {plain_rate:,.0f}: "
        f"{rate / plain_rate:.1f}×. Median energy {energy(np.concatenate(ours)):.2f} and {energy(plain):.2f}"
    )


def memory():
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "scenario.yaml")
        scenario.write_text("{channel: {model: cost2100-indoor}, drops: {train: 100000}, codecs: [perfect]}")
        for name in ("set.h5", "set.npz", "set.mat"):
            code = f"from simulator.dataset import write_dataset; write_dataset({scenario.name!r}, {name!r})"
            subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)
            peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
            size_gb = Path(folder, name).stat().st_size / 1e9
            print(f"100,000 training drops to {name} ({size_gb:.2f} GB): highest peak memory so far {peak_gb:.2f} GB")
            Path(folder, name).unlink()


def csinet(folder):
    codecs = [
        {"id": "csinet", "ratio": length / 2048, "weights": Path(folder, f"model_CsiNet_indoor_dim{length}.h5")}
        for length in (128, 32)
    ]
    codecs += [{"id": "crnet", "weights": path} for path in sorted(Path(folder).glob("*.pth"))]
    channel, link = {"model": "cost2100-indoor", "csinet_rho": True}, {"snr_db": 10, "throughput": "none"}
    table = simulator.run({"channel": channel, "drops": {"test": 4000}, "link": link, "codecs": codecs})
    print(table[["label", "nmse_db", "nmse_db_ci", "rho_csinet_125"]])


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["speed", "memory"]
    if "speed" in wanted:
        speed("cost2100-indoor", 3000, 40_000)
        speed("cost2100-outdoor", 600, 10_000)
    if "memory" in wanted:
        memory()
    if wanted[0] == "csinet":
        csinet(wanted[1])
