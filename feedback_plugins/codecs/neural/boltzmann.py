"""Restricted Boltzmann machines, trained by contrastive divergence: the pretraining of `dbn`."""

from collections.abc import Callable

import numpy as np

_BATCH, _MOMENTUM, _DECAY = 64, 0.9, 2e-4


class Machine:
    """Gaussian visible units under binary hidden ones or, if not `gaussian_visible`, the other way round."""

    def __init__(self, visible: int, hidden: int, gaussian_visible: bool, rng: np.random.Generator) -> None:
        self.gaussian_visible, self.rng = gaussian_visible, rng
        self.weights = rng.standard_normal((visible, hidden), np.float32) * np.float32(0.01)
        self.visible_bias, self.hidden_bias = np.zeros(visible, np.float32), np.zeros(hidden, np.float32)

    def up(self, visible: np.ndarray) -> np.ndarray:
        """The hidden units' means."""
        drive = visible @ self.weights + self.hidden_bias
        return _sigmoid(drive) if self.gaussian_visible else drive

    def down(self, hidden: np.ndarray) -> np.ndarray:
        """The visible units' means."""
        drive = hidden @ self.weights.T + self.visible_bias
        return drive if self.gaussian_visible else _sigmoid(drive)

    def train(self, draw: Callable[[int], np.ndarray], steps: int, rate: float) -> None:
        """CD-1 with momentum, on batches [sample, visible] from `draw(samples)`."""
        parameters = self.weights, self.visible_bias, self.hidden_bias
        velocities = [np.zeros_like(parameter) for parameter in parameters]
        for step in range(steps):
            data = draw(_BATCH)
            hidden = self.up(data)
            dream = self.down(self._sample(hidden))
            dreamt = self.up(dream)
            gradients = (
                np.concatenate([data, dream]).T @ np.concatenate([hidden, -dreamt]) / len(data) - _DECAY * self.weights,
                np.mean(data - dream, axis=0),
                np.mean(hidden - dreamt, axis=0),
            )
            for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
                velocity *= _MOMENTUM
                velocity += gradient
                parameter += rate * (1 - step / steps) * velocity

    def _sample(self, means: np.ndarray) -> np.ndarray:
        if self.gaussian_visible:
            return (self.rng.random(means.shape, np.float32) < means).astype(np.float32)
        return means + self.rng.standard_normal(means.shape, np.float32)


def pretrain(draw: Callable[[int], np.ndarray], sizes: list[int], steps: int, seed: int) -> list[Machine]:
    """A stack of two machines with `sizes` units, the second trained on the first one's hidden means."""
    rng = np.random.default_rng(seed)
    first, second = Machine(sizes[0], sizes[1], True, rng), Machine(sizes[1], sizes[2], False, rng)
    # The steepest direction grows with the binary layer's width, so the rates shrink with it.
    first.train(draw, steps, min(5e-3, 1.5 / sizes[1]))
    second.train(lambda samples: first.up(draw(samples)), steps, min(1e-2, 4 / sizes[1]))
    return [first, second]


def _sigmoid(drive: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * drive)
