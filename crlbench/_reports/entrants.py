"""What one board's records say of each method, beside its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crlbench._reports.board import Board, grouped
from crlbench._reports.wording import count, point_name
from crlbench._results.record import MethodInfo, PluginInfo, Record

_LONGEST_MESSAGE = 300  # The record has all of it.


@dataclass(frozen=True)
class Entrant:
    info: MethodInfo
    plugin: PluginInfo | None
    parameters: dict[str, Any]
    external: bool
    finished_at: str
    excuse: str  # Why it has no mean. Empty if it has one.


def entrants(board: Board) -> dict[str, Entrant]:
    outdated = grouped(board.left_out, lambda pair: pair[0].method)
    found = {
        m: _entrant(pairs[0][0], f"Outdated: its runs were {pairs[0][1]}.") for m, pairs in outdated.items()
    }
    for method, runs in grouped(board.records, lambda run: run.method).items():
        found[method] = _entrant(max(runs, key=lambda run: run.finished_at), _excuse(board, runs))
    return found


def _entrant(run: Record, excuse: str) -> Entrant:
    return Entrant(run.method_info, run.plugin, run.method_parameters, run.external, run.finished_at, excuse)


def _excuse(board: Board, runs: Sequence[Record]) -> str:
    expected, parts = len(board.seeds) * len(board.points), []
    if declined := [run for run in runs if run.status == "skipped" and not run.retry]:
        points = grouped(declined, lambda run: point_name(run.point))
        where = f" to {len(declined)} of {count(expected, 'run')}"
        if all(len(group) == len(board.seeds) for group in points.values()):
            where = f" at {' and at '.join(points)}"
        parts.append(f"Does not apply{where * (len(declined) < len(runs))}: {_message(declined)}")
    if waiting := [run for run in runs if run.retry]:
        parts.append(f"The machine could not run it: {_message(waiting)}")
    if failed := [run for run in runs if run.failed]:
        parts.append(f"{len(failed)} of {count(expected, 'run')} failed: {_message(failed)}")
    if unscored := [run for run in runs if run.status == "ok" and board.ranking.metric not in run.metrics]:
        parts.append(f"{count(len(unscored), 'run')} without {board.ranking.metric}.")
    if len(declined) < len(runs) < expected:
        parts.append(f"Only {len(runs)} of {count(expected, 'run')} were made.")
    return " ".join(parts)


def _message(runs: Sequence[Record]) -> str:
    text = (runs[0].message or "no reason was given").strip().rstrip(".")
    return f"{text}." if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"
