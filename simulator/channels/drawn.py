"""What the channel stage hands to the link."""

from dataclasses import dataclass

import numpy as np

from simulator.channels.response import Response


@dataclass(frozen=True)
class Drawn:
    """True channels over [link, report], each link scaled so that `now` has mean |H|² = 1.

    now: when the UE measures. later: when the base station sends; the same object if there is no delay.
    gain: float [link], the power that the link has relative to the SNR. It is 1 unless path loss is asked for.
    """

    now: Response
    later: Response
    gain: np.ndarray
