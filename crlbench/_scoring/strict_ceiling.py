"""The reference row ``supervised-strict``."""

from collections.abc import Sequence

import numpy as np

from crlbench._contracts.arrays import Array
from crlbench._contracts.data import Data
from crlbench._contracts.encoders import LinearEncoder
from crlbench._contracts.environments import Environments
from crlbench._contracts.moments import pooled, within_scatter
from crlbench._data.part import Part, TrueLatents
from crlbench._errors import NotApplicable
from crlbench._scoring.references import Supervised

# Directions with less than this share of the top variance are rounding error.
_RANK_TOLERANCE = 1e-13


class SupervisedStrict(Supervised):
    """The linear map that does best in `mcc_strict` on the training rows, given their true latents.

    A regression on all rows spends its weights on telling environments apart, which that metric does not reward.
    So under sensor noise a method can beat it. This row makes each latent's lesser correlation, pooled or within
    environments, as large as it can be.
    """

    def fit(self, data: Data, rng: np.random.Generator, latents: Sequence[Array]) -> LinearEncoder:
        if isinstance(latents, TrueLatents) or not isinstance(data, Environments):
            return super().fit(data, rng, latents)
        return LinearEncoder(self._weights(Part.of(latents, data.stored), latents[0].shape[1]))

    def _weights(self, train: Part, d: int) -> Array:
        if train.wide:
            raise NotApplicable("needs the covariance of the columns, and there are too many")
        scatters = np.array([pooled(train.moments).scatter, within_scatter(train.moments)])
        weights, white = super()._weights(train, d), _whitening(scatters[0, d:, d:])
        columns = white.T @ scatters[:, d:, d:] @ white
        for latent in np.flatnonzero(np.diag(scatters[1])[:d] > 0):
            cross = scatters[:, latent, d:] @ white / np.sqrt(scatters[:, latent, latent])[:, None]
            weights[:, latent] = white @ _best_of_both(columns, cross)
        return weights


def _whitening(scatter: Array) -> Array:
    spread = np.sqrt(np.where(np.diag(scatter) > 0, np.diag(scatter), 1))
    values, vectors = np.linalg.eigh(scatter / np.outer(spread, spread))
    kept = values > _RANK_TOLERANCE * values[-1]
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]) / spread[:, None])


def _best_of_both(scatters: Array, cross: Array) -> Array:
    """The w that maximises the lesser of cᵢ·w / √(w Sᵢ w). The problem is quasi-convex, so it has one optimum."""
    from scipy.optimize import NonlinearConstraint, minimize

    def correlations(w: Array) -> Array:
        return np.asarray(cross @ w / np.sqrt((scatters @ w @ w).clip(1e-300)))

    def loss(point: Array) -> float:
        return -float(point[-1])

    candidates = [np.linalg.lstsq(s, c, _RANK_TOLERANCE)[0] for s, c in zip(scatters, cross, strict=True)]
    start = max(candidates, key=lambda w: correlations(w).min())
    found = minimize(
        loss,
        np.append(start, correlations(start).min()),
        method="SLSQP",
        constraints=NonlinearConstraint(lambda point: correlations(point[:-1]) - point[-1], 0, np.inf),
        tol=1e-12,
        options={"maxiter": 500},
    )
    return np.asarray(max((start, found.x[:-1]), key=lambda w: correlations(w).min()))
