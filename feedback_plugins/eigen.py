import numpy as np


def subband_eigenpairs(frequency: np.ndarray, edges: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    vectors, values = [], []
    for start, stop in zip(edges[:-1], edges[1:], strict=True):
        rows = np.swapaxes(frequency[..., start:stop], -1, -2).reshape(*frequency.shape[:-3], -1, frequency.shape[-2])
        value, vector = np.linalg.eigh(np.swapaxes(rows.conj(), -1, -2) @ rows / (stop - start))
        vectors.append(np.swapaxes(vector[..., : -rank - 1 : -1], -1, -2))
        values.append(value[..., : -rank - 1 : -1])
    return np.stack(vectors, -1).astype(np.complex64), np.stack(values, -1).astype(np.float32)
