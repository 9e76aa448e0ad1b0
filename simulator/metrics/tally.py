"""What the scored slots deliver."""

import numpy as np

from simulator.link.messages import Acks, Blocks
from simulator.metrics.averages import Samples


class Tally:
    """For so many scored reports, and users [drop, snr, user]. `slot_s` is a slot's time with its share of overhead.

    A block counts in the slot in which it decodes, whichever attempt that is.
    """

    def __init__(self, reports: int, shape: tuple[int, ...], slot_s: float) -> None:
        self.bits, self.blocks, self.errors = np.zeros((3, reports, *shape), np.int64)
        self.slots, self.slot_s = np.zeros((reports, *shape[:2], 1), np.int64), slot_s

    def add(self, report: int, blocks: Blocks, acks: Acks, counted: np.ndarray) -> None:
        """One slot in which `report` is in use, for the drops and SNRs at which it is `counted` [drop, snr]."""
        sent = (blocks.process >= 0) & counted[..., None]
        first = sent & (blocks.attempt == 0)
        self.bits[report] += blocks.payload_bits * (sent & acks.decoded)
        self.blocks[report] += first
        self.errors[report] += first & ~acks.decoded
        self.slots[report] += counted[..., None]

    def samples(self) -> Samples:
        mbps = self._mbps(self.bits.sum(axis=0), self.slots.sum(axis=0))
        return {
            "user_throughput": mbps,
            "throughput_mbps": mbps.sum(axis=-1),
            "blocks": self.blocks.sum(axis=(0, -1), dtype=float),
            "block_errors": self.errors.sum(axis=(0, -1), dtype=float),
        }

    def by_report(self) -> Samples:
        """[link, report or 1, snr]. A report with no counted slot has no throughput."""
        found = {
            "user_throughput": self.samples()["user_throughput"][None],
            "throughput_mbps": self._mbps(self.bits, np.where(self.slots, self.slots, np.nan)),
            "slots": np.broadcast_to(self.slots, self.bits.shape),
            "blocks": self.blocks,
            "block_errors": self.errors,
        }
        by_user = {name: np.einsum("rdsu->durs", values) for name, values in found.items()}
        return {name: values.reshape(-1, *values.shape[2:]) for name, values in by_user.items()}

    def _mbps(self, bits: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return bits / slots / self.slot_s / 1e6
