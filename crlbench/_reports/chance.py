"""How much of an overall score, and of a lead in it, may be the luck of the tasks and the seeds.

The draws are from ``RandomState``, whose stream NumPy keeps in every release, so a page follows from its records.
"""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from crlbench._contracts.arrays import Array
from crlbench._reports.columns import Column
from crlbench._reports.ranking import LEVEL
from crlbench._results.record import FLOOR

_RESAMPLES = 1000
_UNSEEN_TASK = 0.5  # Its weight, as in Jeffreys's prior for a share.
_MOST_EXACT = 12  # Differences, of which the test tries every choice of signs.
FEWEST_TO_TEST = 5  # With fewer differences no p-value is under the level.


def intervals(columns: Sequence[Column], methods: Sequence[str]) -> dict[str, tuple[float, float]]:
    """95% intervals of the mean share. Each draw weighs the tasks at random, and resamples each task's seeds.

    A few tasks that are all solved do not show that no task is failed. So one that was not seen joins them, with
    the share 0 for the lower end and 1 for the upper. A plain bootstrap covers far less often than it says.
    """
    unseen = np.random.RandomState(0).standard_gamma(_UNSEEN_TASK, _RESAMPLES)
    totals, weights = np.zeros((len(methods), _RESAMPLES)), unseen.copy()
    for column in columns:
        stream = np.random.RandomState(zlib.crc32(ascii(column.task).encode()))
        picks = stream.randint(len(column.seeds), size=(len(column.seeds), _RESAMPLES))
        weights += (weight := stream.standard_exponential(_RESAMPLES))
        means: dict[str, Any] = {
            method: column.notation.sign * np.take(cell.scores, picks).mean(axis=0)
            for method, cell in column.cells.items()
            if cell.scores
        }
        for index, method in enumerate(methods):
            if method in means:
                own = column.cell(method).own_floor
                floor = column.notation.sign * np.take(own, picks).mean(axis=0) if own else means[FLOOR]
                gap = np.maximum(means[column.ceiling] - floor, 1e-300)
                totals[index] += weight * (np.clip(means[method] - floor, 0, gap) / gap)
    lows = np.quantile(totals / weights, 0.025, axis=1).tolist()
    highs = np.quantile((totals + unseen) / weights, 0.975, axis=1).tolist()
    return dict(zip(methods, zip(lows, highs, strict=True), strict=True))


def is_lead(differences: Array) -> bool:
    """Whether their mean is above 0 by the one-sided test that flips their signs at random.

    A wider lead in any one never weakens it. Under a t-test it can, so a method could tie by skipping a task.
    """
    return bool(np.mean(_flipped(len(differences)) @ differences <= 1e-12) < LEVEL)


@cache
def _flipped(size: int) -> Array:
    """A row for each choice of the signs to flip."""
    if size > _MOST_EXACT:
        return np.random.RandomState(0).randint(2, size=(2**_MOST_EXACT, size)).astype(float)
    return (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(float)
