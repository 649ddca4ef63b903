"""Which latents each environment intervenes on."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval, MinLen

from crlbench._contracts.arrays import Mask
from crlbench._design.theory import unseparated_pairs

_MOST_DRAWS = 2000


def sperner_number(latents: int) -> int:
    """The fewest environments that satisfy Assumption 4: the least k with C(k, ⌊k/2⌋) ≥ d."""
    return next(k for k in itertools.count(1) if math.comb(k, k // 2) >= latents)


class LeaveOneOut:
    """d environments, each intervening on all latents but one."""

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        return ~np.eye(latents, dtype=bool)


class SingleNode:
    """d environments, each intervening on one latent."""

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        return np.eye(latents, dtype=bool)


@dataclass(frozen=True, kw_only=True)
class AllNodes:
    """So many `environments`, each intervening on every latent, as the segments of nonlinear ICA do."""

    environments: Annotated[int, Interval(ge=2, le=1000)] = 40

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        return np.ones((self.environments, latents), dtype=bool)


class Separating:
    """2⌈log₂ d⌉ environments: for each bit of a latent's index, one for the ones and one for the zeros."""

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        ones = [(np.arange(latents) >> bit) & 1 == 1 for bit in range((latents - 1).bit_length())]
        return np.array([row for half in ones for row in (half, ~half)])


class Minimal:
    """The fewest environments that satisfy Assumption 4: each latent gets a different half of them."""

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        count = sperner_number(latents)
        halves = list(itertools.combinations(range(count), count // 2))
        targets = np.zeros((count, latents), dtype=bool)
        # Evenly spaced halves, since the first d would all but always fix in the first environment.
        for latent, index in enumerate(np.linspace(0, len(halves) - 1, latents).round().astype(int)):
            targets[halves[index], latent] = True
        return targets


@dataclass(frozen=True, kw_only=True)
class Random:
    """Independent coin flips, redrawn until Assumption 4 holds.

    By default there are just enough `environments` that a draw is expected to leave at most one pair
    unseparated.
    """

    environments: Annotated[int, Interval(ge=2, le=1000)] | None = None
    probability: Annotated[float, Interval(ge=0.01, le=0.99)] = 0.5

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        # One environment separates an ordered pair with probability p(1 − p).
        miss = 1 - self.probability * (1 - self.probability)
        count = self.environments or math.ceil(math.log(latents * (latents - 1)) / -math.log(miss))
        if count < sperner_number(latents):
            raise ValueError(f"{latents} latents need at least {sperner_number(latents)} environments")
        for _ in range(_MOST_DRAWS // (1 + latents // 50)):
            targets = rng.random((count, latents)) < self.probability
            if not unseparated_pairs(targets):
                return targets
        raise ValueError(
            f"no draw of {count} environments covered {latents} latents; allow more environments"
        )


class Triangular:
    """d multi-node environments: the identity, or-ed with an upper triangle of coin flips, then shuffled."""

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        targets = np.eye(latents, dtype=bool) | np.triu(rng.random((latents, latents)) < 0.5)
        return np.asarray(targets[np.ix_(rng.permutation(latents), rng.permutation(latents))])


@dataclass(frozen=True, kw_only=True)
class Explicit:
    """A design written out: `targets` has a row of d zeros and ones for each environment."""

    targets: Annotated[list[list[int | bool]], MinLen(1)]

    def draw(self, latents: int, rng: np.random.Generator) -> Mask:
        for index, row in enumerate(self.targets):
            if len(row) != latents or not set(row) <= {0, 1}:
                raise ValueError(f"row {index} of targets must be {latents} zeros and ones, not {row}")
        return np.array(self.targets, dtype=bool)
