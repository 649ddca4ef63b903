"""The cells of a board's table, and the marks in them."""

from collections.abc import Callable, Sequence
from statistics import stdev

from crlbench._reports.board import Row, Table
from crlbench._reports.ranking import Notation, Standing, mean
from crlbench._reports.wording import seconds

LEVEL_WITH_BEST = "†"
NOT_ABOVE_RAW = "‡"
AT_HOME = "*"
TOLD = "+"
DEPARTS = "§"
SHARES_FILES = "¶"
FALLS_SHORT = "!"
NOTHING = "–"

_CELL = len("0.123 ± 0.456")


def cells(table: Table, escape: Callable[[str], str], most: int) -> list[list[list[str]]]:
    """Grids of at most so many metrics, each of a header and rows. The first, with the ranks, has one fewer.

    ``escape`` is applied to names; the other cells are ours.
    """
    first, *rest = _groups(list(table.notations), most)
    lines = [["Rank", "Method", *map(escape, first), "Fit (s)", "Runs ok"]]
    for method, row in table.rows.items():
        standing = table.standings[method]
        lines.append(
            [
                "ref" if row.is_reference else str(standing.rank or NOTHING),
                f"{escape(row_name(row))} {marks(standing)}".rstrip(),
                *(metric_cell(row, metric, table.notations[metric]) for metric in first),
                NOTHING if row.seconds is None else seconds(row.seconds),
                f"{row.ok}/{row.ok + row.failed + row.skipped}",
            ]
        )
    grids = [lines]
    for group in rest:
        rows = [row for row in table.rows.values() if row.scores.keys() & group]
        body = [
            [escape(row_name(row)), *(metric_cell(row, m, table.notations[m]) for m in group)] for row in rows
        ]
        grids.append([["Method", *map(escape, group)], *body])
    return grids


def _groups(metrics: list[str], most: int) -> list[list[str]]:
    """A long name takes more than one metric's room."""
    groups: list[list[str]] = [[]]
    room = (most - 1) * _CELL
    for metric in metrics:
        if (width := max(len(metric), _CELL)) > room and groups[-1]:
            groups.append([])
            room = most * _CELL
        groups[-1].append(metric)
        room -= width
    return groups


def row_name(row: Row) -> str:
    return row.method + name_marks([row])


def name_marks(rows: Sequence[Row]) -> str:
    """What follows a method's name wherever these scores of it go."""
    flags = (
        AT_HOME * any(row.developed_on_tasks for row in rows)
        + TOLD * any(row.told for row in rows)
        + DEPARTS * any(row.departure for row in rows)
        + SHARES_FILES * any(row.shared_files for row in rows)
        + FALLS_SHORT * any(row.falls_short for row in rows)
    )
    only_sealed = any(row.is_only_sealed for row in rows)
    kind = " (external)" * any(row.external for row in rows) + " (sealed)" * only_sealed
    return kind + (flags and f" {flags}")


def marks(standing: Standing) -> str:
    return LEVEL_WITH_BEST * standing.level_with_best + NOT_ABOVE_RAW * (standing.beats_raw is False)


def metric_cell(row: Row, metric: str, notation: Notation) -> str:
    """A mean only if every ok run has the metric."""
    values = row.values(metric)
    if not values or len(values) < row.ok:
        return f"only {len(values)} of {row.ok} runs" if values else NOTHING
    return notation.text(mean(values)) + (f" ± {notation.text(stdev(values))}" if len(values) > 1 else "")
