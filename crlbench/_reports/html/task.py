"""A task's page. It follows from its own board alone, so a run writes only those of its tasks."""

import base64
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any

from crlbench._reports.board import Board, Row, Table, grouped
from crlbench._reports.cells import NOTHING, marks, metric_cell
from crlbench._reports.citation import citation
from crlbench._reports.commands import board_commands
from crlbench._reports.comparison import as_csv
from crlbench._reports.figures.picture import Picture, score_axis
from crlbench._reports.html.addresses import address
from crlbench._reports.html.rendering import download, render
from crlbench._reports.html.tags import tags
from crlbench._reports.overview import Overview
from crlbench._reports.ranking import mean
from crlbench._reports.remarks import (
    board_remarks,
    sealed_remarks,
    seeds_of,
    side_information,
    table_remarks,
)
from crlbench._reports.wording import group_name, point_name, suite_of
from crlbench._results.record import FLOOR
from crlbench._tasks.core import FROZEN
from crlbench._tasks.keys import revealed
from crlbench._text.file_names import file_stem

_GIVEN = {
    "environments": "The training rows, and which environment each is from.",
    "sequences": "The training sequences in the order of time, the lag, and each step's regime if there are several.",
    "views": "The training rows of every view, event by event, and whether the views share a mixing.",
}


@dataclass(frozen=True)
class _Line:
    method: str
    rank: str
    score: str
    marks: str
    is_best: bool
    seeds: list[str]
    places: list[float]  # Of the seeds' scores along the axis, in per cent.
    others: list[str]
    row: Row


def task_pages(board: Board, overview: Overview, pictures: Sequence[Picture]) -> dict[str, str]:
    path, stem, rows = address("tasks", board.task), file_stem(board.task), board.overall.rows
    excuses = grouped(
        (m for m, e in overview.entrants.items() if e.excuse), lambda m: overview.entrants[m].excuse
    )
    departures = grouped(rows, lambda method: rows[method].departure)
    is_standard = suite_of(board.info)
    page = render(
        "task.html",
        path,
        board=board,
        column=overview.column,
        suites=[
            s.name
            for s in FROZEN.values()
            if is_standard and s.tasks.get(board.task) == overview.sources.version
        ],
        group=group_name(board.info),
        seeds=seeds_of(board),
        warnings=list(board_remarks(board)),
        told=list(_told(overview)),
        tables=[_table(board, table) for table in board.tables if table.rows],
        tags={method: tags([row], overview.entrants[method]) for method, row in rows.items()},
        scales=board.ranking.explaining(board.ranking.metric),
        notes=[
            *(f"{', '.join(methods)}: {departure}" for departure, methods in departures.items() if departure),
            *sealed_remarks(board, str),
        ],
        excuses=excuses,
        scatter=_scatter(board),
        kind=overview.kind,
        # The tables show each seed, as the strips do.
        pictures=[
            picture for picture in pictures if board.tables[1:] or picture.path != f"figures/{stem}.png"
        ],
        commands=board_commands(board),
        citation=citation([overview.sources], [overview.column]),
        csv=download(_csv(board)),
        stem=stem,
    )
    return {path: page}


def _told(overview: Overview) -> Iterator[str]:
    definition = overview.definition
    yield _GIVEN.get(overview.kind, "The training rows.")
    if definition.get("observational"):
        yield "A sample without any intervention."
    yield (
        f"That there are at most {bound} latents."
        if (bound := definition.get("latent_bound"))
        else "The number of latents."
    )
    if told := revealed(definition):
        yield f"If a method asks, {side_information(told)}."


def _table(board: Board, table: Table) -> dict[str, Any]:
    metric, *others = table.notations
    _, low, high = score_axis(board.ranking, metric, table.rows.values())
    notation = table.notations[metric]

    def place(value: float) -> float:
        return round(100 * (value / 2 - low / 2) / (high / 2 - low / 2), 1)  # Halves cannot overflow.

    lines = []
    for method, row in table.rows.items():
        standing, scores = table.standings[method], row.scores.get(metric, {})
        lines.append(
            _Line(
                method,
                "" if row.is_reference else str(standing.rank or NOTHING),
                metric_cell(row, metric, notation),
                marks(standing),
                standing.is_best,
                [notation.text(scores[seed]) if seed in scores else NOTHING for seed in board.seeds],
                list(map(place, scores.values())),
                [metric_cell(row, other, table.notations[other]) for other in others],
                row,
            )
        )
    ends = (table.rows.get(name) for name in (FLOOR, board.ranking.ceiling))
    return {
        "title": point_name(table.point),
        "lines": lines,
        "others": others,
        "axis": f"{low:.3g} to {high:.3g}",
        "ends": [place(mean(row.values(metric))) for row in ends if row and row.values(metric)],
        "remarks": list(table_remarks(board, table, str)),
    }


def _csv(board: Board) -> str:
    metric = board.ranking.metric
    lines: list[list[Any]] = [["task", "point", "rank", "method", "metric", "mean", "sd"]]
    lines[0] += [*(f"seed {seed}" for seed in board.seeds), "fit_seconds", "sealed"]
    for table in board.tables:
        for method, row in table.rows.items():
            scores, values = row.scores.get(metric, {}), row.values(metric) * row.complete
            lines.append([board.task, point_name(table.point), table.standings[method].rank, method, metric])
            lines[-1] += [
                mean(values) if values else None,
                float(f"{stdev(values):.6g}") if values[1:] else None,
            ]
            lines[-1] += [*map(scores.get, board.seeds), row.seconds, row.own_floor is not None]
    return as_csv(lines)


def _scatter(board: Board) -> list[list[str]]:
    """For the latents and for the observations: the SVG path of each group's points."""
    for run in (run for run in board.records if run.role == "floor"):
        with contextlib.suppress(KeyError, TypeError, ValueError):
            groups = [base64.b64decode(group) for group in run.diagnostics["extra"]["scatter"]]
            points = [[list(zip(g[at::4], g[at + 1 :: 4], strict=True)) for g in groups] for at in (0, 2)]
            return [["".join(f"M{x} {255 - y}h0" for x, y in group) for group in panel] for panel in points]
    return []
