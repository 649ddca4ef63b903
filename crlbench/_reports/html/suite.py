"""The ranking of a track or another group of tasks, as its page and the front page show it."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from crlbench._reports.board import grouped
from crlbench._reports.cells import NOTHING, marks
from crlbench._reports.columns import Column
from crlbench._reports.commands import repeated
from crlbench._reports.groups import Group
from crlbench._reports.html.method import excuse, newest_entrant
from crlbench._reports.html.tags import tags
from crlbench._reports.overall import Overall, share
from crlbench._reports.overview import Overview

_SHADES = 5


@dataclass(frozen=True)
class Score:
    text: str  # The mean, or in two or three words why there is none.
    marks: str = ""
    shade: int = 0
    is_best: bool = False
    excuse: str = ""


@dataclass(frozen=True)
class Line:
    method: str
    tags: list[str]
    is_reference: bool
    overall: Overall | None
    scores: list[Score]
    untried: int
    time: str


def lines(group: Group) -> list[Line]:
    comparison = group.comparison
    rows = grouped(comparison.rows, lambda row: row.method)
    found = []
    for method in comparison.labels:
        entrant = newest_entrant(method, group.boards)
        scores = [score(board, method, entrant.info.takes) for board in group.boards]
        found.append(
            Line(
                method,
                tags(rows.get(method, ()), entrant),
                method in comparison.references,
                comparison.overall.get(method),
                scores,
                sum(own.text == "not run" for own in scores),
                comparison.time_text(method),
            )
        )
    return found


def score(board: Overview, method: str, takes: Sequence[str]) -> Score:
    column, cell = board.column, board.column.cell(method)
    if cell.mean is not None:
        return Score(cell.text, marks(cell.standing), shade(column, method), cell.standing.is_best)
    reason = excuse(board, method, takes)
    if reason.startswith("Does not apply") and not cell.text.endswith(" ok"):
        return Score("does not apply", excuse=reason)
    if cell.text == NOTHING:
        return Score("no score" if method in board.table.rows else "not run", excuse=reason)
    return Score(cell.text, excuse=reason)


def shade(column: Column, method: str) -> int:
    """From 0 at the floor to ``_SHADES`` at the ceiling."""
    return math.ceil(round(share(column, method) or 0, 3) * _SHADES)


def selection(group: Group) -> str:
    """The options that name its tasks."""
    tasks = repeated("--task", [board.task for board in group.boards])
    return shlex.join(["--suite", group.name] if group.is_suite and not group.missing else tasks)


def run_command(group: Group) -> str:
    """Empty unless the group is a whole suite. Each task's page has its own."""
    own = {
        m: newest_entrant(m, group.boards)
        for m in group.comparison.labels
        if m not in group.comparison.references
    }
    words = repeated("--method", [method for method, entrant in own.items() if not entrant.external])
    files = [entrant.plugin.file for entrant in own.values() if entrant.plugin and entrant.plugin.file]
    files += [file for board in group.boards for file in board.info.plugin_files]
    words += repeated("--plugin", files)
    return f"crlbench run {selection(group)} {shlex.join(words)}" * (group.is_suite and not group.missing)
