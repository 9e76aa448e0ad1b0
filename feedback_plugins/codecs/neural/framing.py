"""Between the codec's reports and a network's sequences, one for each receive antenna."""

from dataclasses import dataclass

import numpy as np

from feedback_plugins.dimensions import Setup


@dataclass(frozen=True)
class Framing:
    """Reports are scaled to a mean `norm` or, with `by_peak`, each divided by twice its largest magnitude."""

    setup: Setup
    by_peak: bool
    norm: float

    def values(self, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Complex [drop, report, rx, tx, tap] to values [sequence, report, value] and scales [sequence, report, 1]."""
        rows = self.split(reports)
        if self.by_peak:
            scales = np.maximum(2 * np.abs(rows).max(axis=-1, keepdims=True), 1e-12, dtype=np.float32)
        else:
            scales = np.full((*rows.shape[:2], 1), self.fixed_scale)
        return np.ascontiguousarray(rows, np.complex64).view(np.float32) / scales, scales

    def reports(self, values: np.ndarray, scales: np.ndarray | np.float32) -> np.ndarray:
        """The inverse of `values`."""
        rows = self.join((values * scales).view(np.complex64))
        return rows.reshape(*rows.shape[:2], *self.setup.shape("angular_delay"))

    def split(self, array: np.ndarray) -> np.ndarray:
        """[drop, report, rx·…] to [sequence, report, …], where a sequence is one antenna of one drop."""
        drops, reports = array.shape[:2]
        by_antenna = np.einsum("drav->darv", array.reshape(drops, reports, self.setup.rx, -1))
        return by_antenna.reshape(drops * self.setup.rx, reports, -1)

    def join(self, array: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        by_antenna = array.reshape(-1, self.setup.rx, *array.shape[1:])
        return np.einsum("darv->drav", by_antenna).reshape(len(by_antenna), array.shape[1], -1)

    @property
    def sent_scales(self) -> int:
        """The entries that an antenna's scale adds to its codeword."""
        return 1 if self.by_peak else 0

    @property
    def fixed_scale(self) -> np.float32:
        return np.float32(np.sqrt(self.setup.tx * self.setup.subcarriers) / self.norm)
