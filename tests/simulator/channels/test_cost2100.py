import numpy as np
import pytest

import simulator
from feedback_plugins import InputError, views
from simulator.channels.source import ChannelSource
from simulator.streams import Links

INDOOR, OUTDOOR = {"model": "cost2100-indoor"}, {"model": "cost2100-outdoor"}
LAYOUTS = [
    INDOOR | {"layout": "centre"},
    INDOOR,
    OUTDOOR | {"layout": "centre"},
    OUTDOOR,
    OUTDOOR | {"layout": "centre", "los": False},
]
# The 10%, 50% and 90% quantiles of 2,000 drops from version 3.1 of the reference implementation, for each layout.
REFERENCE = {
    "delay spread": "14.7 37.7 53.4 | 15.8 37.8 53.0 | 209.1 321.3 493.5 | 220.9 336.0 505.4 | 327.2 482.8 656.1",
    "azimuth spread": "35.8 63.6 96.9 | 34.1 61.0 95.0 | 8.9 20.0 40.3 | 9.8 21.3 42.2 | 15.7 30.3 51.2",
    "kept share": ".905 .929 .973 | .920 .967 .996 | .928 .975 .989 | .912 .971 .988 | .786 .922 .976",
    "top 16": ".814 .887 .948 | .805 .897 .964 | .700 .843 .936 | .714 .841 .930 | .522 .705 .870",
    "top 64": ".955 .975 .990 | .954 .979 .996 | .913 .956 .984 | .916 .955 .983 | .839 .921 .966",
    "top 256": ".9962 .9982 .9994 | .9961 .9984 .9998 | .9867 .9949 .9987 | .9873 .9946 .9985 | .9758 .9889 .9962",
    "power": "3.02 3.26 3.86 | 3.03 3.35 4.32 | 0.48 3.33 6.60 | 0.84 3.81 7.26 | -0.24 2.84 5.52",
    "energy": "0.55 0.93 1.52 | 0.49 0.83 1.46 | 0.44 0.86 1.73 | 0.45 0.84 1.64 | 0.73 1.60 3.28",
}
FAR_CLUSTERS = [9.3, 9.6, 25.1, 25.2, 23.9]


def source_of(channel, **sections):
    scenario = simulator.load({"channel": channel, "codecs": ["perfect"]} | sections)
    return ChannelSource(scenario.channel, scenario.setup, scenario.arrays, trains=False)


def far_clusters(model, paths, links):
    parameters = model.options.site.parameters
    counts = np.stack([np.bincount(paths.link, seen, links) for seen in paths.gain.T != 0], axis=1)
    return counts // parameters.paths_per_cluster - 1 - parameters.cluster_at_bs


def statistics(model, links, distance_m):
    paths, response = model.paths(links, np.zeros(1)), model.draw(links, np.zeros(1))
    power = np.abs(paths.gain[:, 0]).astype(float) ** 2
    total = np.bincount(paths.link, power)

    def mean(values):
        return np.bincount(paths.link, power * values[:, 0]) / total

    entries = np.sort(np.abs(response.angular_delay()).reshape(len(links), -1).astype(float) ** 2)[:, ::-1]
    kept = entries.sum(axis=1)
    direction = np.hypot(mean(paths.departure.real), mean(paths.departure.imag))
    return {
        "delay spread": 1e9 * np.sqrt(mean(paths.delay_s**2) - mean(paths.delay_s) ** 2),
        "azimuth spread": np.degrees(np.sqrt(-2 * np.log(direction))),
        "kept share": kept / response.energy()[:, 0],
        **{f"top {count}": entries[:, :count].sum(axis=1) / kept for count in (16, 64, 256)},
        "power": 10 * np.log10(total) - 147.56 + 20 * np.log10(distance_m * model.options.carrier_hz),
        "energy": kept / entries[:, 0] / 4,
        "far clusters": far_clusters(model, paths, len(links))[:, 0],
    }


@pytest.mark.parametrize("index", range(5))
def test_statistics_match_the_reference_implementation(index):
    from simulator.channels.cost2100.environment import draw_users
    from simulator.channels.cost2100.paths import BLOCK

    model, blocks = source_of(LAYOUTS[index]).model, []
    for block in range(32):
        links = Links(1, "test", block * BLOCK, (block + 1) * BLOCK)
        users, *_ = draw_users(links.rng("cost2100 start", block), model.options.site, BLOCK)
        blocks.append(statistics(model, links, np.abs(users.start)))
    found = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    for name, row in REFERENCE.items():
        below = (found[name][:, None] < np.array(row.split("|")[index].split(), float)).mean(axis=0)
        assert (np.abs(below - [0.1, 0.5, 0.9]) < [0.04, 0.07, 0.04]).all(), (name, below)
    assert found["far clusters"].min() >= 1
    assert found["far clusters"].mean() == pytest.approx(FAR_CLUSTERS[index], abs=0.7)


@pytest.mark.parametrize(
    ("channel", "ofdm"),
    [
        (INDOOR, {}),
        (OUTDOOR, {"subcarriers": 257, "spacing_hz": 78125}),
        (OUTDOOR, {"subcarriers": 24, "spacing_hz": 1e6}),  # delays wrap round
        (INDOOR, {"subcarriers": 1}),
    ],
)
def test_every_view_is_the_sum_over_paths(channel, ofdm):
    bs = {"rows": 3, "columns": 5, "polarizations": 2, "horizontal_spacing": 0.6, "vertical_spacing": 0.8}
    sections = {"bs": bs, "ue": {"antennas": 4}, "feedback": {"first_tap": -1}, "link": {"throughput": "none"}}
    model = source_of(channel | {"speed_kmh": 50}, ofdm=ofdm, **sections).model
    setup, links, times_s = model.setup, Links(3, "train", 63, 65), np.array([0, 0.02])
    paths, response = model.paths(links, times_s), model.draw(links, times_s)
    paths = paths[paths.link == 1]

    def wave(turns, count):
        return np.exp(2j * np.pi * turns[..., None] * np.arange(count))

    hertz = model.options.carrier_hz + (np.arange(setup.subcarriers) - setup.subcarriers // 2) * setup.spacing_hz
    polarization = np.exp(2j * np.pi * np.insert(paths.cross_turns, 0, 0, axis=1)).reshape(-1, 2, 2)
    antennas = wave(paths.arrival / 2, 2), wave(-0.6 * paths.departure.real, 5), wave(-0.8 * paths.rise, 3)
    spatial = np.einsum("pt,pub,pta,ptc,ptr->tuabcrp", paths.gain, polarization, *antennas).reshape(2, 120, -1)
    expected = (spatial @ np.exp(-2j * np.pi * paths.delay_s.T[..., None] * hertz)).reshape(2, 4, 30, -1)
    tolerance = 2e-5 * np.abs(expected).max()
    np.testing.assert_allclose(response.frequency()[1], expected, atol=tolerance)
    np.testing.assert_allclose(
        response.angular_delay()[1], views.to_angular_delay(expected, setup), atol=10 * tolerance
    )
    np.testing.assert_allclose(response.energy()[1], (np.abs(expected) ** 2).sum(axis=(1, 2, 3)), rtol=1e-4)


def test_the_csinet_authors_networks_score_as_published(shared):
    codecs = [
        {"id": "csinet", "ratio": length / 2048, "weights": shared / f"data/model_CsiNet_indoor_dim{length}.h5"}
        for length in (128, 32)
    ]
    link = {"snr_db": 10, "throughput": "none"}
    table = simulator.run({"channel": INDOOR, "drops": {"test": 512}, "link": link, "codecs": codecs})
    np.testing.assert_allclose(table.nmse_db, [-8.65, -5.84], atol=0.4)


def test_defaults_are_those_of_the_csinet_data():
    indoor, outdoor = source_of(INDOOR), source_of(OUTDOOR)
    assert (indoor.options.layout, outdoor.options.layout, outdoor.options.los) == ("corner", "outer", True)
    assert (indoor.setup.subcarriers, indoor.setup.subcarriers * indoor.setup.spacing_hz) == (1024, 20e6)
    power = np.abs(indoor.draw(Links(1, "test", 0, 256)).now.angular_delay()[:, 0, 0]) ** 2
    assert power[:, :16].sum() > 1.2 * power[:, 16:].sum()  # users at negative x, below the centre of the angle axis
    assert power.sum(axis=(0, 1)).argmax() == 1


@pytest.mark.parametrize("channel", [INDOOR, OUTDOOR])
def test_a_link_depends_neither_on_its_batch_nor_on_the_later_times(channel):
    model = source_of(channel | {"speed_kmh": 30}).model
    whole = model.draw(Links(5, "test", 60, 70), np.array([0, 0.1, 2.0])).angular_delay()
    alone = model.draw(Links(5, "test", 65, 66), np.array([0.1, 0])).angular_delay()
    np.testing.assert_allclose(alone[0, ::-1], whole[5, :2], atol=1e-5 * np.abs(alone).max())
    other = model.draw(Links(5, "train", 65, 66), np.array([0.1, 0])).angular_delay()
    assert np.linalg.norm(other - alone) > 0.5 * np.linalg.norm(alone)


def test_motion_gives_the_doppler_spectrum_of_a_ring_of_scatterers():
    from scipy.special import j0

    period_s, speed_m_s = 0.002, 3
    source = source_of(INDOOR | {"speed_kmh": 3.6 * speed_m_s}, feedback={"reports": 6, "period_s": period_s})
    taps = source.draw(Links(1, "test", 0, 1024)).now.angular_delay().reshape(1024, 6, -1)
    correlation = np.vecdot(taps[:, :1], taps).mean(axis=0).real
    expected = j0(2 * np.pi * speed_m_s * 5.3e9 / 3e8 * period_s * np.arange(6))
    np.testing.assert_allclose(correlation / correlation[0], expected, atol=0.05)


def test_a_user_at_rest_keeps_its_channel():
    taps = (
        source_of(OUTDOOR | {"speed_kmh": 0}, feedback={"reports": 2}).draw(Links(1, "test", 0, 64)).now.angular_delay()
    )
    np.testing.assert_array_equal(taps[:, 0], taps[:, 1])


def test_a_long_way_meets_new_clusters_and_keeps_the_local_one_near():
    model = source_of(INDOOR | {"layout": "centre", "speed_kmh": 3.6}).model
    paths = model.paths(Links(2, "test", 0, 512), np.array([0, 8.0]))
    before, after = far_clusters(model, paths, 512).mean(axis=0)
    assert after == pytest.approx(before, abs=0.5)
    assert ((paths.gain != 0).all(axis=1).sum() - 6 * 512) / (paths.gain[:, 0] != 0).sum() < 0.05
    delays_m = 3e8 * model.paths(Links(2, "test", 0, 64), np.array([0, 8.0])).delay_s
    at_ue, at_bs = delays_m[:192], delays_m[192:384]
    assert np.abs(at_ue - at_bs).max() < 2  # both local clusters arrive with the direct distance


def test_a_way_out_of_the_cell_is_refused():
    with pytest.raises(InputError, match=r"speed_kmh.*would move 83 m"):
        source_of(INDOOR | {"speed_kmh": 300}, feedback={"reports": 2, "period_s": 1})
