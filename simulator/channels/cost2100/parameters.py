"""The model's parameter sets, and where the users stand."""

from dataclasses import dataclass, replace

import numpy as np

LIGHT_M_S = 3e8  # as in the reference implementation
BEARING_OFFSET_DEG = 43.0, 39.0  # mean and standard deviation


@dataclass(frozen=True)
class DirectPath:
    range_m: float
    region_radius_m: float
    k_factor_db: tuple[float, float]  # mean and standard deviation


@dataclass(frozen=True)
class Parameters:
    """The six spreads are shadowing, delay (ns), BS and UE azimuth, BS and UE elevation (degrees)."""

    cell_radius_m: float
    region_radius_m: float
    transition_m: float
    far_clusters: float
    far_clusters_vary: bool  # Poisson, and at least 1
    extra_regions: float  # a cluster has one visibility region and a Poisson number of others
    single_bounce_share: float
    paths_per_cluster: int
    decay_per_s: float
    decay_stops_s: float
    link_delay_s: tuple[float, float]  # the least, and the mean excess
    cluster_at_bs: bool
    spread_medians: tuple[float, ...]
    spread_sigmas_db: tuple[float, ...]
    spread_correlation: float  # among the delay and the two azimuths
    shadowing_correlation: float  # with each of those three
    direct_path: DirectPath | None

    @property
    def correlation(self) -> np.ndarray:
        matrix = np.zeros((6, 6))
        matrix[1:4, 1:4] = self.spread_correlation
        matrix[0, 1:4] = matrix[1:4, 0] = self.shadowing_correlation
        np.fill_diagonal(matrix, 1)
        return matrix


INDOOR = Parameters(
    cell_radius_m=30,
    region_radius_m=2.72,
    transition_m=1,
    far_clusters=3.8,
    far_clusters_vary=True,
    extra_regions=4,
    single_bounce_share=0,
    paths_per_cluster=3,
    decay_per_s=16e6,
    decay_stops_s=np.inf,
    link_delay_s=(33.6e-9, 107e-9),
    cluster_at_bs=True,
    spread_medians=(1, 2.942, 2.496, 3.578, 1.061, 0.707),
    spread_sigmas_db=(0, 0.860, 2.634, 2.052, 3.616, 3.616),
    spread_correlation=0,
    shadowing_correlation=0,
    direct_path=None,
)
OUTDOOR_LOS = Parameters(
    cell_radius_m=500,
    region_radius_m=32.8,
    transition_m=16.8,
    far_clusters=6,
    far_clusters_vary=False,
    extra_regions=0,
    single_bounce_share=0.1,
    paths_per_cluster=27,
    decay_per_s=2.786e6,
    decay_stops_s=2.4e-6,
    link_delay_s=(47.9e-9, 854e-9),
    cluster_at_bs=False,
    spread_medians=(1, 139, 14.610, 14.754, 90.41, 1.578),
    spread_sigmas_db=(2.05, 3.66, 2.43, 2.68, 0, 0),
    spread_correlation=0.9,
    shadowing_correlation=0,
    direct_path=DirectPath(range_m=350, region_radius_m=343, k_factor_db=(-4.7, 2.0)),
)
OUTDOOR_NLOS = replace(
    OUTDOOR_LOS,
    region_radius_m=24.5,
    transition_m=12.2,
    single_bounce_share=0.2,
    paths_per_cluster=48,
    decay_per_s=1.658e6,
    decay_stops_s=4.2e-6,
    link_delay_s=(52.4e-9, 1020e-9),
    spread_medians=(1, 317, 18.644, 19.011, 90.41, 1.578),
    spread_sigmas_db=(2.27, 2.5, 2.02, 2.03, 0, 0),
    shadowing_correlation=-0.1,
    direct_path=None,
)


@dataclass(frozen=True)
class Layout:
    """Each coordinate of a user is uniform over `span_m`, from the base station; of either sign if `mirrored`."""

    parameters: Parameters
    span_m: tuple[float, float]
    mirrored: bool = False
