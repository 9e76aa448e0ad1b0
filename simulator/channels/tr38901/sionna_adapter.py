"""Sionna 1.2.2's topologies, large-scale parameters and clusters, with its departures from TR 38.901 corrected.

Every link is a batch entry of its own, since the users of one entry would share their cluster-angle signs.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf
from sionna.phy import config
from sionna.phy.channel import gen_single_sector_topology, tr38901
from sionna.phy.channel.tr38901.rma_scenario import RMaScenario
from sionna.phy.channel.tr38901.uma_scenario import UMaScenario
from sionna.phy.channel.tr38901.umi_scenario import UMiScenario

from simulator.channels.tr38901.clusters import Clusters
from simulator.channels.tr38901.config import CdlOptions, SystemLevelOptions

_WEAKEST_CLUSTER = 10 ** (-25 / 10)
_generator_lock = threading.Lock()


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Sionna's one global generator, held by this thread and set from `rng`, then put back as it was.

    `config.seed` would not do: neighbouring seeds give one stream, shifted.
    """
    with _generator_lock:
        saved = config.tf_rng.state.numpy()
        config.tf_rng.reset(rng.integers(0, 2**63, len(saved)))
        try:
            yield
        finally:
            config.tf_rng.reset(saved)


class _CorrectedScenario(tr38901.SystemLevelScenario):
    @property
    def distance_3d(self) -> Any:
        """Sionna returns the horizontal distance."""
        return self._distance_3d

    @property
    def los_zoa(self) -> Any:
        """Sionna has θ − 180°."""
        return 180.0 - self.los_zod

    def _sample_los(self) -> None:
        """Keep the state of an indoor user's outdoor stretch too: it decides the path loss."""
        indoor, self._in_state = self.indoor, tf.zeros_like(self.indoor)
        super()._sample_los()
        self._in_state, self.outdoor_los = indoor, self.los
        self._los = self.outdoor_los & ~indoor[:, None]

    def _compute_pathloss_basic(self) -> None:
        fading_los, self._los = self._los, self.outdoor_los
        super()._compute_pathloss_basic()
        self._los = fading_los


class Uma(_CorrectedScenario, UMaScenario):
    pass


class Umi(_CorrectedScenario, UMiScenario):
    pass


class Rma(_CorrectedScenario, RMaScenario):
    @property
    def zod_offset(self) -> Any:
        """Sionna gives radians where degrees are expected."""
        return self._zod_offset * (180 / np.pi)


class CorrectedRays(tr38901.RaysGenerator):
    def __init__(self, scenario: Any) -> None:
        super().__init__(scenario)
        # The offsets come in ± pairs. Sionna's table has −0.1481 for −1.1481.
        positive: Any = self._ray_offsets[::2]  # type: ignore[has-type]
        self._ray_offsets = tf.reshape(tf.stack([positive, -positive], axis=1), [-1])

    def _cluster_powers(self, *args: Any) -> tuple[Any, Any]:
        """Step 6 ends by removing the clusters 25 dB below the strongest."""
        powers, for_angles = super()._cluster_powers(*args)
        return tf.where(powers < _WEAKEST_CLUSTER * tf.reduce_max(powers, -1, keepdims=True), 0.0, powers), for_angles

    def _random_coupling(self, *angles: Any) -> tuple[Any, ...]:
        """Sionna couples across sub-clusters, so `rays.couple` does it instead."""
        return angles


@cache
def _element() -> Any:
    """Sionna's constructors want an array, though nothing that we ask of them depends on it."""
    return tr38901.PanelArray(1, 1, "single", "V", "omni", 4e9, precision="single")


def placed_scenario(options: SystemLevelOptions, links: int) -> Any:
    """A new scenario with one user in each batch entry. A used one would remember a forced line of sight."""
    common = _element(), _element(), "downlink"
    if options.model == "rma":
        scenario: Any = Rma(options.carrier_hz, *common, precision="single")
    else:
        cls = Uma if options.model == "uma" else Umi
        scenario = cls(options.carrier_hz, options.o2i_model, *common, precision="single")
    indoor_probability = options.indoor_probability
    topology = gen_single_sector_topology(
        links, 1, options.model, indoor_probability=indoor_probability, precision="single"
    )
    scenario.set_topology(*topology, los=options.los)
    return scenario


def system_level_clusters(options: SystemLevelOptions, links: int, rng: np.random.Generator) -> Clusters:
    with seeded(rng):
        scenario = placed_scenario(options, links)
        large_scale, generator = tr38901.LSPGenerator(scenario), CorrectedRays(scenario)
        large_scale.topology_updated_callback()
        generator.topology_updated_callback()
        parameters = large_scale()
        rays = generator(parameters)
        path_loss_db = _plain(large_scale.sample_pathloss())  # with the penetration loss, once for the drop
    los_angles = scenario.los_zod, scenario.los_aod, scenario.los_zoa, scenario.los_aoa
    return Clusters(
        delays_s=_plain(rays.delays),
        powers=_plain(rays.powers),
        angles=np.stack([_plain(angle) for angle in (rays.zod, rays.aod, rays.zoa, rays.aoa)]),
        xpr=_plain(rays.xpr),
        los_angles=np.radians([_plain(angle) for angle in los_angles]),
        k_factor=_plain(parameters.k_factor) * _plain(scenario.los),
        distance_m=_plain(scenario.distance_3d),
        cluster_delay_spread_s=_plain(scenario.get_param("cDS")) * 1e-9,
        bs_orientation=scenario.bs_orientations.numpy()[:, 0],
        ue_orientation=scenario.ut_orientations.numpy()[:, 0],
        path_gain=10 ** (-path_loss_db.astype(float) / 10) * _plain(parameters.sf),
    )


def cdl_clusters(options: CdlOptions, links: int, rng: np.random.Generator) -> Clusters:
    profile = options.model[-1].upper()
    cdl = tr38901.CDL(
        profile, options.delay_spread_s, options.carrier_hz, _element(), _element(), "downlink", precision="single"
    )

    def for_each_link(tensor: Any) -> np.ndarray:
        return np.repeat(_plain(tensor), links, axis=0)

    # The fixed profile has the arrays face each other. Otherwise the user is anywhere in a 120° sector, held anyhow.
    spread = float(options.orientation == "random")
    return Clusters(
        delays_s=for_each_link(cdl._delays) * options.delay_spread_s,
        powers=for_each_link(cdl._powers),
        angles=np.stack([for_each_link(angle) for angle in (cdl._zod, cdl._aod, cdl._zoa, cdl._aoa)]),
        xpr=for_each_link(cdl._xpr),
        los_angles=np.stack([for_each_link(x) for x in (cdl._los_zod, cdl._los_aod, cdl._los_zoa, cdl._los_aoa)]),
        k_factor=for_each_link(cdl._k_factor) * bool(cdl.los),
        distance_m=spread * rng.uniform(10, 100, links),  # only the direct path's phase follows from it
        cluster_delay_spread_s=None,
        bs_orientation=spread * np.radians([60, 10, 0]) * rng.uniform(-1, 1, (links, 3)),
        ue_orientation=np.radians([180, 0, 0] + spread * rng.uniform(-1, 1, (links, 3)) * [180, 90, 90]),
        path_gain=np.ones(links),
    )


def _plain(tensor: Any) -> np.ndarray:
    """[link, 1 base station, 1 user, ...] as an array [link, ...]."""
    return tensor.numpy()[:, 0, 0]
