"""Each method's runs on sealed seeds, held against those on the public ones. The outcome decides which are shown."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crlbench._reports.ranking import mean
from crlbench._results.record import Ranking, Record

# The published boards make hundreds of these tests, and a mark is an accusation. So the level is strict, and a
# shortfall must be large enough to matter.
SEALED_LEVEL, LEAST_SHORTFALL = 0.01, 0.01


@dataclass(frozen=True)
class SealedCheck:
    """Means of the metric that ranks, in which a run without a score counts as ``raw``."""

    sealed: float
    public: float | None  # None if the method has only sealed runs.
    falls_short: bool

    @property
    def counts(self) -> bool:
        """Whether the row shows the sealed runs."""
        return self.falls_short or self.public is None


def settle(records: Sequence[Record], ranking: Ranking) -> tuple[list[Record], dict[str, SealedCheck]]:
    """The runs that one board shows, and the check of each method that has sealed ones."""
    public = [run for run in records if not run.sealed]
    stand_ins = _stand_ins([run for run in records if run.sealed and not run.retry], public)
    floors = [run for runs in (public, *stand_ins.values()) for run in runs if run.role == "floor"]
    floor = mean([run.metrics[ranking.metric] for run in floors if ranking.metric in run.metrics] or [0.0])
    checks = {}
    for method, runs in stand_ins.items():
        own = [run for run in public if run.method == method and not run.retry]
        if any(ranking.metric in run.metrics for run in own):
            checks[method] = _check(own, runs, floor, ranking)
        elif not own:
            checks[method] = SealedCheck(mean(_by_seed(runs, floor, ranking.metric)), None, False)
    replaced = {method for method, check in checks.items() if check.counts}
    shown = [run for run in public if run.method not in replaced]
    shown += [run for method in replaced for run in stand_ins[method]]
    return sorted(shown, key=lambda run: run.key), checks


def _stand_ins(sealed: Sequence[Record], public: Sequence[Record]) -> Mapping[str, list[Record]]:
    """By method: its newest sealed runs at each point, under the numbers of the public seeds."""
    drawn = {run.seed: run.finished_at for run in sorted(sealed, key=lambda run: run.finished_at)[::-1]}
    seeds = sorted({run.seed for run in public}) or range(len(drawn))
    groups = defaultdict(list)
    for run in sorted(sealed, key=lambda run: (drawn[run.seed], run.seed)):
        groups[run.method, run.key[2]].append(run)
    # Without public runs, a board has as many seeds as the task, or as its latest command drew.
    most = len(seeds) if public else _latest_count(drawn, sealed)
    result = defaultdict(list)
    for (method, _), runs in groups.items():
        for seed, run in zip(seeds, sorted(runs[-most:], key=lambda run: run.seed), strict=False):
            converged = {k: v for k, v in run.diagnostics.items() if k == "converged"}
            update = {"seed": seed, "data_fingerprint": None, "diagnostics": converged}
            result[method].append(run.model_copy(update=update))
    return result


def _latest_count(drawn: Mapping[int, str], sealed: Sequence[Record]) -> int:
    """A command's seeds are in a row, and those of two commands are far apart."""
    latest = max(drawn, key=drawn.__getitem__, default=0)
    return max([sum(abs(seed - latest) < len(drawn) for seed in drawn), *(r.task_info.seeds for r in sealed)])


def _check(public: Sequence[Record], sealed: Sequence[Record], floor: float, ranking: Ranking) -> SealedCheck:
    shared = {run.key[2] for run in public} & {run.key[2] for run in sealed}
    before, after = (
        _by_seed([run for run in runs if run.key[2] in shared or not shared], floor, ranking.metric)
        for runs in (public, sealed)
    )
    shortfall = (mean(before) - mean(after)) * (1 if ranking.scale().higher_is_better else -1)
    is_short = bool(shared) and not public[0].is_reference and shortfall >= LEAST_SHORTFALL
    return SealedCheck(mean(after), mean(before), is_short and welch_p_value(before, after) < SEALED_LEVEL)


def _by_seed(runs: Sequence[Record], floor: float, metric: str) -> list[float]:
    scores = defaultdict(list)
    for run in runs:
        scores[run.seed].append(run.metrics.get(metric, floor))
    return list(map(mean, scores.values()))


def welch_p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Welch's one-sided t-test, in the direction in which the means differ. One seed shows nothing."""
    if min(len(first), len(second)) < 2:
        return 1.0
    squares = [statistics.variance(side) / len(side) for side in (first, second)]
    if not (total := sum(squares)):
        return float(first[0] == second[0])
    from scipy.special import stdtr

    freedom = 1 / sum(
        (s / total) ** 2 / (len(side) - 1) for s, side in zip(squares, (first, second), strict=True)
    )
    return float(stdtr(freedom, -abs(mean(first) - mean(second)) / math.sqrt(total)))
