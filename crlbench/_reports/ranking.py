"""Ranks, and how far the seeds support them."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from crlbench._results.record import FLOOR, Scale

LEVEL = 0.05

Scores = Mapping[int, float]  # By seed.


def mean(values: Collection[float]) -> float:
    """Its sum is exact, so every machine prints the same digits."""
    try:
        return statistics.fmean(values)
    except OverflowError:  # A plugin's metric may be any finite number.
        return statistics.mean(values)


@dataclass(frozen=True)
class Notation:
    """How one metric is printed in one table. No rank and no claim rests on a digit that is not shown."""

    form: str = ".3f"
    higher_is_better: bool = True

    @classmethod
    def suiting(cls, scale: Scale, values: Collection[float]) -> "Notation":
        """Three decimals, unless a metric without bounds is a count, or would show as a column of zeros."""
        form = ".3f"
        if None in scale.range and values:
            if not scale.higher_is_better and all(value.is_integer() for value in values):
                form = ".1f"
            elif 0 < max(map(abs, values)) < 0.01:
                form = ".2e"
        return cls(form, scale.higher_is_better)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def text(self, value: float) -> str:
        return f"{value:z{self.form if abs(value) < 1e6 else '.2e'}}"

    def merit(self, scores: Scores) -> float:
        """The mean as the reader sees it, signed so that more is better."""
        return self.sign * float(self.text(mean(scores.values())))


@dataclass(frozen=True)
class Standing:
    """Where one method stands. A comparison that could not be made is None."""

    rank: int | None = None
    p_against_best: float | None = None
    beats_raw: bool | None = None
    p_against_raw: float | None = None

    @property
    def is_best(self) -> bool:
        """First, and not behind ``raw``. Only such a score is bold."""
        return self.rank == 1 and self.beats_raw is not False

    @property
    def level_with_best(self) -> bool:
        """Ranked lower than the best, though the test cannot tell the two apart."""
        return self.rank != 1 and self.p_against_best is not None and self.p_against_best >= LEVEL

    @property
    def level_with_raw(self) -> bool:
        """Better than ``raw`` in the mean, though the test cannot tell the two apart."""
        return bool(self.beats_raw) and self.p_against_raw is not None and self.p_against_raw >= LEVEL


def standings(
    scores: Mapping[str, Scores],
    seeds: int,
    notation: Notation,
    references: Sequence[str],
    floors: Mapping[str, Scores],
) -> dict[str, Standing]:
    """Each method's standing, in the order of the board: the ranked, the unranked, then the references.

    Only the methods that have a score for all the seeds are ranked. ``floors`` has, for each method that ran on
    other data than ``raw``'s row, the scores of ``raw`` on those.
    """
    floor = {method: floors.get(method, scores.get(FLOOR, {})) for method in scores}
    ranked = [method for method in scores if len(scores[method]) == seeds and method not in references]
    ranked.sort(key=lambda method: (-notation.sign * mean(scores[method].values()), method))
    result: dict[str, Standing] = {}
    ranks: dict[float, int] = {}
    for place, method in enumerate([*ranked, *sorted(scores.keys() - {*ranked, *references})], start=1):
        own = scores[method]
        rank = ranks.setdefault(notation.merit(own), place) if method in ranked else None
        level = None
        if rank and rank > 1:
            best = [scores[ranked[0]][seed] for seed in own]
            level = p_value([*own.values()], best, same_data=floor[method] == floor[ranked[0]])
        result[method] = Standing(rank, level, *_against_raw(own, floor[method], notation))
    return result | {method: Standing() for method in references if method in scores}


def p_value(first: Sequence[float], second: Sequence[float], *, same_data: bool) -> float | None:
    if not same_data:
        return unpaired_p_value(first, second)
    return paired_p_value([one - other for one, other in zip(first, second, strict=True)])


def unpaired_p_value(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Welch's two-sided t-test, or None if a side has a single score."""
    if min(len(first), len(second)) < 2:
        return None
    squares = [(statistics.variance(side) / len(side), len(side) - 1) for side in (first, second)]
    if not (total := sum(square for square, _ in squares)):
        return float(first[0] == second[0])
    from scipy.special import stdtr

    freedom = 1 / sum((square / total) ** 2 / own for square, own in squares)
    return float(2 * stdtr(freedom, -abs(mean(first) - mean(second)) / math.sqrt(total)))


def paired_p_value(differences: Sequence[float]) -> float | None:
    """The two-sided paired t-test, or None for a single pair."""
    if len(differences) < 2:
        return None
    if (deviation := statistics.stdev(differences)) == 0:
        return float(differences[0] == 0)
    from scipy.special import stdtr  # A quarter of the import of scipy.stats.

    t = mean(differences) / deviation * math.sqrt(len(differences))
    return float(2 * stdtr(len(differences) - 1, -abs(t)))


def _against_raw(scores: Scores, raw: Scores, notation: Notation) -> tuple[bool | None, float | None]:
    if not scores or not scores.keys() <= raw.keys():
        return None, None
    if notation.merit(scores) <= notation.merit({seed: raw[seed] for seed in scores}):
        return False, None
    return True, paired_p_value(_differences(scores, raw))


def _differences(first: Scores, second: Scores) -> list[float]:
    return [first[seed] - second[seed] for seed in first]
