"""What the index and the site need of one board. It is kept on disk, so that a run reads only its own boards."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from crlbench import __version__
from crlbench._reports.board import Board, Table
from crlbench._reports.citation import Sources, citation
from crlbench._reports.columns import Column, make_column
from crlbench._reports.comparison import Comparison
from crlbench._reports.entrants import Entrant, entrants
from crlbench._reports.wording import is_variant
from crlbench._results.record import Ranking, TaskInfo


class Overview(BaseModel):
    task: str
    info: TaskInfo
    definition: dict[str, Any]
    kind: str
    ranking: Ranking
    sources: Sources
    entrants: dict[str, Entrant]  # By method.
    table: Table  # All points as one.
    columns: dict[str, Column]  # By metric.
    signature: tuple[str, str] = ("", "")  # The release that made it, and the records that it was made from.

    @property
    def column(self) -> Column:
        """Of the metric that ranks."""
        return self.columns[self.ranking.metric]

    @classmethod
    def of(cls, board: Board, signature: str = "") -> "Overview":
        return cls(
            task=board.task,
            info=board.info,
            definition=board.newest.task_definition,
            kind=max(run.kind for run in board.records),
            ranking=board.ranking,
            sources=Sources.of(board),
            entrants=entrants(board),
            table=board.overall,
            columns={metric: make_column(board, metric) for metric in board.overall.notations},
            signature=(__version__, signature),
        )

    @classmethod
    def read(cls, path: Path, signature: str) -> "Overview | None":
        """The stored overview, if it follows from the records that have this signature."""
        try:
            stored = cls.model_validate(json.loads(path.read_bytes()))
        except (OSError, ValueError):
            return None
        return stored if stored.signature == (__version__, signature) else None


def compared(boards: Sequence[Overview]) -> Comparison:
    """Each board in the metric that it ranks by."""
    rows = [row for board in boards for row in board.table.rows.values()]
    columns = [board.column for board in boards]
    return Comparison(columns, rows, {}, {}, citation([board.sources for board in boards], columns))


def ranked_boards(boards: Sequence[Overview]) -> Sequence[Overview]:
    """Those that the overall ranking covers. Variants count only in a folder that has nothing else."""
    return [board for board in boards if not is_variant(board.info)] or boards
