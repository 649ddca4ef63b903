"""The data of the page on which a reader picks methods. Every figure is made here: its script only arranges them."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from crlbench._reports.cells import marks
from crlbench._reports.columns import Column
from crlbench._reports.groups import Group
from crlbench._reports.html.addresses import address
from crlbench._reports.html.suite import Line, score, selection, shade
from crlbench._reports.html.tags import tags
from crlbench._reports.overall import overall
from crlbench._reports.overview import Overview
from crlbench._reports.wording import seconds
from crlbench._results.record import Ranking
from crlbench._text.escaping import one_line


def choices_script(
    boards: Sequence[Overview],
    groups: Sequence[Group],
    lines: Mapping[str, list[Line]],
    methods: Sequence[Any],
) -> str:
    """Methods and tasks are known by their places in the lists. The metric "" is the one that each task ranks by."""
    places = {facts["name"]: place for place, facts in enumerate(methods)}
    tasks = {board.task: place for place, board in enumerate(boards)}
    rankings = {name: board.ranking for board in boards for name in board.columns}
    data = {
        "methods": [_named("methods", f["name"]) | {"reference": f["is_reference"]} for f in methods],
        "metrics": [_metric(name, rankings[name]) for name in sorted(rankings)],
        "tasks": [_task(board, methods, places) for board in boards],
        "suites": [_suite(group, lines[group.name], places, tasks) for group in groups],
    }
    return f"const CRLBENCH = {json.dumps(data, separators=(',', ':'))};\n"


def _named(kind: str, name: str) -> dict[str, Any]:
    page = address(kind, name).removeprefix("site/")
    return {"name": one_line(name), "quoted": one_line(shlex.quote(name)), "page": page}


def _metric(name: str, ranking: Ranking) -> dict[str, Any]:
    definitions = [[one_line(own), one_line(s.definition)] for own, s in ranking.explaining(name).items()]
    return _named("metrics", name) | {"lower": not ranking.scale(name).higher_is_better, "terms": definitions}


def _task(board: Overview, methods: Sequence[Any], places: Mapping[str, int]) -> dict[str, Any]:
    cells = board.column.cells.items()
    unscored = (facts for facts in methods if board.column.cell(facts["name"]).mean is None)
    return _named("tasks", board.task) | {
        "metric": one_line(board.ranking.metric),
        "ceiling": places.get(board.ranking.ceiling),
        "columns": [[one_line(metric), _cells(column, places)] for metric, column in board.columns.items()],
        "tags": {places[m]: tags([row], board.entrants[m]) for m, row in board.table.rows.items()},
        "times": {places[method]: _time(cell.seconds) for method, cell in cells if cell.seconds is not None},
        "absent": {
            places[f["name"]]: score(board, f["name"], f["entrant"].info.takes).text for f in unscored
        },
    }


def _cells(column: Column, places: Mapping[str, int]) -> dict[int, list[Any]]:
    return {
        places[method]: [cell.text, marks(cell.standing), shade(column, method), int(cell.standing.is_best)]
        for method, cell in column.cells.items()
        if cell.mean is not None
    }


def _time(value: float) -> list[Any]:
    return [seconds(value), round(value, 3)]


def _suite(
    group: Group, lines: list[Line], places: Mapping[str, int], tasks: Mapping[str, int]
) -> dict[str, Any]:
    """It has an overall score only in a metric that all of its tasks have."""
    comparison, shared = group.comparison, set.intersection(*(set(board.columns) for board in group.boards))
    scores = {"": comparison.overall} | {
        metric: overall([board.columns[metric] for board in group.boards], comparison.labels, intervals=False)
        for metric in sorted(shared)
    }
    times = {line.method: comparison.seconds(line.method) for line in lines}
    return _named("suites", group.name) | {
        "selection": one_line(selection(group)),
        "missing": len(group.missing),
        "tasks": [tasks[board.task] for board in group.boards],
        "methods": [places[line.method] for line in lines],
        "tags": {places[line.method]: line.tags for line in lines},
        "times": {places[method]: _time(time) for method, time in times.items() if time is not None},
        "overall": [
            [
                one_line(metric),
                {places[m]: [own.text, own.bracket, own.rank_text] for m, own in found.items()},
            ]
            for metric, found in scores.items()
        ],
    }
