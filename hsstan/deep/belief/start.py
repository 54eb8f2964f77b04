"""Where a new layer's units start."""

import numpy as np
from scipy import special

from hsstan.arrays import Floats, blocks

_ROTATIONS, _SHARPNESS = 50, 4.0


def starting_units(rng: np.random.Generator, children: np.ndarray, count: int) -> Floats:
    """Probabilities that follow the leading principal components, rotated until each loads on few children."""
    (n, width), centre = children.shape, children.mean(axis=0)
    parts = list(blocks(n, width, at_least=256))
    values, vectors = np.linalg.eigh(sum(_square(children[part] - centre) for part in parts))
    values, vectors = np.maximum(values[-count:], 1e-6 * values[-1] + 1e-12), vectors[:, -count:]
    directions = vectors / np.sqrt(values) @ _varimax(rng, vectors * np.sqrt(values / values[-1]))
    directions = np.hstack([directions, rng.standard_normal((width, count - len(values)))])
    scores = np.vstack([(children[part] - centre) @ directions for part in parts])
    scores *= np.where((scores**3).sum(axis=0) < 0, -1, 1) / (scores.std(axis=0) + 1e-12)  # on is the rarer state
    return special.expit(_SHARPNESS * scores)


def _square(rows: Floats) -> Floats:
    return rows.T @ rows


def _varimax(rng: np.random.Generator, loadings: Floats) -> Floats:
    rotation = np.linalg.qr(rng.standard_normal((loadings.shape[1],) * 2))[0]
    for _ in range(_ROTATIONS):
        turned = loadings @ rotation
        left, _, right = np.linalg.svd(loadings.T @ (turned * (turned**2 - (turned**2).mean(axis=0))))
        rotation = left @ right
    return rotation
