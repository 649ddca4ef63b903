"""One task in one metric, as a column of methods. The index, the site and ``compare`` are made of these."""

from collections.abc import Iterable
from dataclasses import dataclass

from crlbench._reports.board import Board, own_floors
from crlbench._reports.cells import NOTHING
from crlbench._reports.ranking import Notation, Standing, mean, standings
from crlbench._reports.wording import planned_points
from crlbench._results.record import FLOOR

# Of the ceiling. For a count, such as of wrong edges, it is a share of the gap from raw.
SOLVED_WITHIN = 0.03


@dataclass(frozen=True)
class Cell:
    text: str  # The mean as it is printed, or why there is none.
    mean: float | None  # Only if every run has a score.
    scores: list[float]  # Then by seed, each the mean over the points.
    standing: Standing
    seconds: float | None = None  # Of a fit, if there is a mean.
    own_floor: list[float] | None = None  # If the scores are of sealed seeds, raw's on those.


_ABSENT = Cell(NOTHING, None, [], Standing())


@dataclass(frozen=True)
class Column:
    task: str
    metric: str
    notation: Notation
    ceiling: str
    references: list[str]
    seeds: list[int]
    cells: dict[str, Cell]  # By method, best first.
    extent: str  # How many points and seeds it has, where that needs saying.
    versions: dict[str, str]  # Of the metric and of each method's source, by name.

    def cell(self, method: str) -> Cell:
        return self.cells.get(method, _ABSENT)

    def floor(self, method: str) -> list[float]:
        """The scores of ``raw`` on the method's data."""
        return self.cell(method).own_floor or self.cell(FLOOR).scores

    def merit(self, method: str) -> float | None:
        """The printed mean, signed so that more is better."""
        cell = self.cell(method)
        return None if cell.mean is None else self.notation.sign * float(cell.text)

    @property
    def leaders(self) -> list[str]:
        return [method for method, cell in self.cells.items() if cell.standing.rank == 1]

    @property
    def has_gap(self) -> bool:
        """Whether the ceiling is better than ``raw``. Only then can a method close a share of the gap."""
        raw, ceiling = self.merit(FLOOR), self.merit(self.ceiling)
        return raw is not None and ceiling is not None and ceiling > raw

    @property
    def below_raw(self) -> list[str]:
        """The reference rows that are worse than ``raw``."""
        raw, merits = self.merit(FLOOR), {method: self.merit(method) for method in self.references}
        return [method for method, own in merits.items() if own is not None and raw is not None and own < raw]

    @property
    def is_open(self) -> bool:
        """Whether the best method is far from the ceiling or behind ``raw``. A ceiling behind it proves nothing."""
        raw, ceiling = self.merit(FLOOR), self.merit(self.ceiling)
        best = self.merit(self.leaders[0]) if self.leaders else None
        if best is None or ceiling is None:
            return True
        unit = 1 if raw is None else max(1, ceiling - raw)
        is_far = round((ceiling - best) / unit, 9) > SOLVED_WITHIN
        return is_far or (raw is not None and min(best, ceiling) < raw)


def references_of(columns: Iterable[Column]) -> list[str]:
    return sorted({method for column in columns for method in column.references})


def make_column(board: Board, metric: str) -> Column:
    table = board.overall
    notation = table.notations.get(metric) or Notation.suiting(board.ranking.scale(metric), [])
    scores = {method: row.scores.get(metric, {}) for method, row in table.rows.items()}
    ranks = metric == board.ranking.metric
    floors = own_floors(table.rows, metric)
    order = (
        table.standings if ranks else standings(scores, len(board.seeds), notation, board.references, floors)
    )
    cells = {}
    for method, standing in order.items():
        ok, expected = table.rows[method].ok, len(board.seeds) * len(board.points)
        if len(scores[method]) == len(board.seeds):
            values = [scores[method][seed] for seed in board.seeds]
            own = floors.get(method, {})
            floor = [own[seed] for seed in board.seeds] if len(own) == len(board.seeds) else None
            cells[method] = Cell(
                notation.text(centre := mean(values)),
                centre,
                values,
                standing,
                table.rows[method].seconds,
                floor,
            )
        elif ok < expected == ok + (declined := _declined(board, method)):
            cells[method] = Cell(f"{declined}/{expected} n/a", None, [], Standing())
        else:
            cells[method] = Cell(f"{ok}/{expected} ok" if ok < expected else NOTHING, None, [], Standing())
    for method, retry in table.skipped.items():
        cells[method] = Cell(NOTHING if retry else "n/a", None, [], Standing())
    for record, _ in board.left_out:
        cells.setdefault(record.method, Cell("outdated", None, [], Standing()))
    versions = {r.method_name: r.plugin.source_hash for r in board.records if r.plugin and not r.external}
    versions.update((metric, r.metric_versions[metric]) for r in board.records if metric in r.metric_versions)
    return Column(
        board.task,
        metric,
        notation,
        board.ranking.ceiling,
        board.references,
        board.seeds,
        cells,
        _extent(board),
        versions,
    )


def _declined(board: Board, method: str) -> int:
    return sum(run.method == method and run.status == "skipped" and not run.retry for run in board.records)


def _extent(board: Board) -> str:
    points, planned, parts = len(board.points), planned_points(board.info), []
    if planned > 1:
        parts.append(f"{points} of {planned} points" if points < planned else f"{points} points")
    if len(board.seeds) < board.info.seeds:
        parts.append(f"{len(board.seeds)} of {board.info.seeds} seeds")
    return ", ".join(parts)
