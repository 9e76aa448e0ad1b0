"""Real transport blocks: LDPC-coded QAM symbols of all users, precoded, received by MMSE filters and decoded."""

from dataclasses import dataclass

import numpy as np

from simulator.link.config import LinkConfig
from simulator.link.throughput.adaptation import STEP_DB, Ladder, choose, offset_steps
from simulator.link.throughput.ldpc import coder
from simulator.link.throughput.mcs import TransportBlock


@dataclass(frozen=True)
class Slot:
    """The channel of one report. effective: H W, complex [user, rx, active stream, subcarrier].

    layers: int [user], 0 if not served. snr: linear [user]. estimates_db: [user], what the base station expects.
    """

    effective: np.ndarray
    layers: np.ndarray
    snr: np.ndarray
    estimates_db: np.ndarray


def run_drop(
    slots: list[Slot], offsets_db: np.ndarray, ladder: Ladder, config: LinkConfig, rng: np.random.Generator
) -> tuple[int, int, float]:
    """Go round the reports until the errors or the blocks suffice, steering the `offsets_db` [user] by real ACKs.

    Returns the blocks, the block errors, and the bits delivered in a mean slot.
    """
    offsets_db, blocks, errors, delivered, rounds = offsets_db.copy(), 0, 0, 0, 0
    while errors < config.stop_errors and blocks < config.max_blocks:
        rounds += 1
        for slot in slots:
            ranks = {user: layers - 1 for user, layers in enumerate(slot.layers) if layers}
            expected_db = slot.estimates_db + offsets_db
            rungs = {user: choose(ladder.table[rank], expected_db[user], 0) for user, rank in ranks.items()}
            sent = {user: ladder.blocks[ranks[user]][rung] for user, rung in rungs.items()}
            for user, failed in send_slot(slot, sent, config.data_symbols, rng).items():
                table = ladder.table[ranks[user]]
                offsets_db[user] += STEP_DB * offset_steps(table, rungs[user], failed, config.bler_target)
                blocks, errors, delivered = blocks + 1, errors + failed, delivered + (not failed) * sent[user].payload
    return blocks, errors, delivered / (rounds * len(slots))


def send_slot(slot: Slot, blocks: dict[int, TransportBlock], symbols: int, rng: np.random.Generator) -> dict[int, bool]:
    """Send a block of random bits to each served user, on so many OFDM `symbols`. Returns whether each failed."""
    _, rx, streams, subcarriers = slot.effective.shape
    # Symbols are shuffled over the band and over the layers, so that every code block sees all of both. In NR's regular
    # order, a weak layer falls in step with some lifting sizes, and costs those codes alone about 0.5 dB.
    elements = rng.permutation(subcarriers * symbols)[:, None]
    grid, sent = np.zeros((subcarriers * symbols, streams), np.complex64), {}
    for user, block in blocks.items():
        used, count = elements[: len(elements) // block.count * block.count], slot.layers[user]
        layers = (np.arange(count) + rng.integers(0, count, used.shape)) % count
        own = slice(slot.layers[:user].sum(), slot.layers[: user + 1].sum())
        bits = rng.integers(0, 2, (block.count, block.code.bits))
        # Unscrambled, the interference on a repeated bit would repeat with it, and combining would not average it out.
        scrambling = rng.integers(0, 2, (block.count, block.code.symbols, block.code.order))
        grid[used, own.start + layers] = coder(block.code).encode(bits, scrambling).reshape(layers.shape)
        sent[user] = own, used, layers, bits, scrambling
    failed = {}
    for user, (own, used, layers, bits, scrambling) in sent.items():
        channel, noise_power = slot.effective[user].transpose(2, 0, 1), 1 / slot.snr[user]
        noise = rng.standard_normal((subcarriers, rx, 2 * symbols)).view(np.complex128) * np.sqrt(noise_power / 2)
        heard = channel @ grid.reshape(subcarriers, symbols, streams).swapaxes(1, 2) + noise
        equalised, sinr = _equalise(heard, channel, own, noise_power)
        equalised = equalised[used // symbols, layers, used % symbols].reshape(len(bits), -1)
        sinr = sinr[used // symbols, layers].reshape(len(bits), -1)
        failed[user] = bool((coder(blocks[user].code).decode(equalised, sinr, scrambling) != bits).any())
    return failed


def _equalise(heard: np.ndarray, channel: np.ndarray, own: slice, noise_power: float) -> tuple[np.ndarray, np.ndarray]:
    """Unbiased MMSE estimates [subcarrier, layer, symbol] of the `own` streams, and their SINR [subcarrier, layer].

    heard: [subcarrier, rx, symbol]. channel: [subcarrier, rx, stream].
    """
    covariance = channel @ channel.conj().swapaxes(1, 2) + noise_power * np.eye(channel.shape[1])
    filters = np.linalg.solve(covariance, channel[..., own]).conj()
    gains = np.clip(np.sum(filters * channel[..., own], axis=1).real, 1e-12, 1 - 1e-12)
    return filters.swapaxes(1, 2) @ heard / gains[..., None], gains / (1 - gains)
