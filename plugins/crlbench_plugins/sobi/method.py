"""The method ``sobi``: whiten, and then find the rotation that makes every lagged covariance most nearly diagonal."""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from crlbench import About, Diagnostics, LinearEncoder, NotApplicable, Sequences
from crlbench_plugins._shared.linear import RANK_TOLERANCE, Array, leading_directions
from crlbench_plugins._shared.parameters import Count

_MOST_SWEEPS, _LEAST_ANGLE = 200, 1e-8
# Their covariance takes 0.2 GB, and its eigenvectors about a minute.
_MOST_COLUMNS = 5000


@dataclass(frozen=True, kw_only=True)
class SOBI:
    """Separates sources by their different autocorrelations, with no training.

    Attributes:
        lags: It uses the covariances at lags from 1 to this, as far as the sequences are long enough.
    """

    lags: Count = 10

    about: ClassVar[About] = About(
        takes=(Sequences,),
        assumes=(
            "Linear mixing, with sensor noise of one size or none. The latents are uncorrelated with each other at "
            "every lag, so none acts on another, and their autocorrelations differ."
        ),
        cite=(
            'Belouchrani, Abed-Meraim, Cardoso and Moulines, "A Blind Source Separation Technique Using Second-Order '
            'Statistics", IEEE Transactions on Signal Processing 45(2), 1997, doi:10.1109/78.554307.'
        ),
    )

    def fit(self, data: Sequences, rng: np.random.Generator) -> LinearEncoder:
        if data.observed_dim > _MOST_COLUMNS:
            raise NotApplicable(f"handles at most {_MOST_COLUMNS} columns, not {data.observed_dim}")
        if (longest := int(data.counts.max())) < 2:
            raise NotApplicable("needs a sequence of two steps")
        rows = data.pooled()
        rows -= rows.mean(axis=0)
        whitening = _whitening(rows.T @ rows / len(rows), data.latent_dim)
        white, covariances = rows @ whitening, []
        for lag in range(1, min(self.lags + 1, longest)):
            starts = data.window_steps(lag + 1)[:, 0]
            lagged = white[starts].T @ white[starts + lag] / len(starts)
            covariances.append((lagged + lagged.T) / 2)
        rotation, converged = joint_diagonaliser(np.array(covariances))
        return LinearEncoder(whitening @ rotation, diagnostics=Diagnostics(converged=converged))


def _whitening(covariance: Array, latents: int) -> Array:
    """Of the signal: the mean of the other eigenvalues is taken as the noise's variance."""
    values, vectors = leading_directions(covariance, latents)
    noise = max(np.trace(covariance) - values.sum(), 0) / max(len(covariance) - latents, 1)
    return np.asarray(vectors / np.sqrt((values - noise).clip(RANK_TOLERANCE * values[0])))


def joint_diagonaliser(matrices: Array) -> tuple[Array, bool]:
    """The orthogonal V with the least Σ off(VᵀMV)², by Jacobi rotations, and whether they came to rest."""
    matrices, rotation = matrices.copy(), np.eye(matrices.shape[1])
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for p, q in combinations(range(len(rotation)), 2):
            gaps, sums = matrices[:, p, p] - matrices[:, q, q], 2 * matrices[:, p, q]
            angle = np.arctan2(2 * gaps @ sums, gaps @ gaps - sums @ sums) / 4
            givens = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            for turned in (rotation, matrices, matrices.swapaxes(1, 2)):
                turned[..., [p, q]] = turned[..., [p, q]] @ givens
            largest = max(largest, abs(float(angle)))
        if largest < _LEAST_ANGLE:
            return rotation, True
    return rotation, False
