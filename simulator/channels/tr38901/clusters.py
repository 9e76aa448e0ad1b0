"""Clusters as Sionna draws them, in plain arrays."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Clusters:
    """The outcome of TR 38.901 steps 1 to 9, less the coupling of rays. Angles are radians, in the global frame.

    delays_s, powers: [link, cluster], the powers without the direct path.
    angles: [4, link, cluster, ray], as ZOD, AOD, ZOA, AOA. xpr: [link, cluster, ray], linear.
    los_angles: [4, link]. k_factor: [link], linear, 0 without a direct path. distance_m: [link], in three dimensions.
    cluster_delay_spread_s: [link], or None if the strongest clusters are not split.
    bs_orientation, ue_orientation: [link, 3], as bearing, downtilt and slant. path_gain: [link], as a power.
    """

    delays_s: np.ndarray
    powers: np.ndarray
    angles: np.ndarray
    xpr: np.ndarray
    los_angles: np.ndarray
    k_factor: np.ndarray
    distance_m: np.ndarray
    cluster_delay_spread_s: np.ndarray | None
    bs_orientation: np.ndarray
    ue_orientation: np.ndarray
    path_gain: np.ndarray
