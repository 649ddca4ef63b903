"""What all the boards say of one method."""

from collections.abc import Sequence
from typing import Any

from crlbench._reports.board import grouped
from crlbench._reports.entrants import Entrant
from crlbench._reports.html.tags import tags
from crlbench._reports.overview import Overview

_VERDICTS = (
    "It leads",
    "It is first, but level with another",
    "It is level with the leader",
    "It is behind",
    "It does not beat the floor",
    "Its scores",
)


def newest_entrant(method: str, boards: Sequence[Overview]) -> Entrant:
    """Of those that describe the method, if any does."""
    found = (board.entrants[method] for board in boards if method in board.entrants)
    return max(found, key=lambda entrant: (bool(entrant.info.takes), entrant.finished_at))


def excuse(board: Overview, method: str, takes: Sequence[str]) -> str:
    """Why it has no mean there."""
    if method in board.entrants:
        return board.entrants[method].excuse
    if takes and board.kind and board.kind not in takes:
        return f"Does not apply: takes {' or '.join(takes)}, and these are {board.kind}."
    return "Not run."


def method_facts(method: str, boards: Sequence[Overview]) -> dict[str, Any]:
    entrant = newest_entrant(method, boards)
    rows = [board.table.rows[method] for board in boards if method in board.table.rows]
    scored = grouped(boards, lambda board: board.column.cell(method).mean is not None)
    verdicts = grouped(scored.get(True, ()), lambda board: _verdict(board, method))
    return {
        "name": method,
        "entrant": entrant,
        "tags": tags(rows, entrant),
        "is_reference": any(row.is_reference for row in rows),
        "departures": sorted({row.departure for row in rows if row.departure}),
        "verdicts": {_VERDICTS[index]: verdicts[index] for index in sorted(verdicts)},
        "scored": len(scored.get(True, ())),
        "leads": len(verdicts.get(0, ())),
        "checks": [row.sealed for row in rows if row.sealed and row.sealed.public is not None],
        "excuses": grouped(scored.get(False, ()), lambda board: excuse(board, method, entrant.info.takes)),
    }


def _verdict(board: Overview, method: str) -> int:
    own = board.column.cell(method).standing
    others = (cell.standing for name, cell in board.column.cells.items() if name != method)
    is_alone = not any(other.rank == 1 or other.level_with_best for other in others)
    is_level = own.level_with_best and own.beats_raw
    holds = own.is_best and is_alone, own.is_best, is_level, own.beats_raw, own.rank, True
    return next(index for index, verdict in enumerate(holds) if verdict)
