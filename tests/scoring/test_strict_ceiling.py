"""The reference row that is fitted for ``mcc_strict``."""

import numpy as np
import pytest

import crlbench
from crlbench._scoring.strict_ceiling import SupervisedStrict


def lesser_correlation(latents, rows, weights):
    """Of the first latent, for each column of weights."""
    found = []
    for centre in (lambda part: part, lambda part: part - part.mean(axis=0)):
        z, x = (np.concatenate([centre(part) for part in parts]) for parts in (latents, rows))
        found.append(np.abs(np.corrcoef(z[:, 0], (x @ weights).T)[0, 1:]))
    return np.minimum(*found)


@pytest.mark.parametrize("seed", range(4))
def test_no_direction_does_better(seed):
    rng = np.random.default_rng(seed)
    latents = [rng.normal(size=(200, 2)) + 3 * rng.normal(size=2) for _ in range(3)]
    mixing = rng.normal(size=(2, 2))
    rows = [z @ mixing + rng.normal(size=z.shape) + rng.normal(size=2) for z in latents]
    encoder = SupervisedStrict().fit(crlbench.Environments(rows, latent_dim=2), rng, latents)
    angles = np.linspace(0, np.pi, 720)
    best = lesser_correlation(latents, rows, np.array([np.cos(angles), np.sin(angles)])).max()
    assert lesser_correlation(latents, rows, encoder.weights[:, :1])[0] >= best - 1e-9
