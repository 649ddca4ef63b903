"""One board as LaTeX, to be included in a document that loads booktabs."""

from collections.abc import Iterator

from crlbench._reports.board import Board, Table
from crlbench._reports.cells import cells
from crlbench._reports.latex.blocks import FIT_WIDTH, escaped, tabular
from crlbench._reports.remarks import board_remarks, row_remarks, seeds_of, table_remarks
from crlbench._reports.wording import count, table_name
from crlbench._text.escaping import latex_text, one_line

_MOST_METRICS = 8  # More would be scaled too small to read.
_PREAMBLE = (
    "% Needs \\usepackage{booktabs}. With graphicx as well, a table that is too wide is scaled to fit."
)


def latex_page(board: Board) -> str:
    """A ``tabular`` for each point, with the remarks beneath it. It is no float, so it may go inside one."""
    tables = ["\n".join(_table(board, table)) for table in board.tables]
    return f"{_PREAMBLE}\n\n" + "\n\n\\bigskip\n".join(tables) + "\n"


def _table(board: Board, table: Table) -> Iterator[str]:
    first, *more = cells(table, one_line, _MOST_METRICS)
    yield r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}"
    yield rf"\noindent\textbf{{{latex_text(table_name(board.task, table.point))}}}\par\nobreak\smallskip"
    # Rules part the ranked methods from the unranked, and those from the references.
    kinds = [(row.is_reference, row.is_reference or row.complete) for row in table.rows.values()]
    for grid in (first, *more):
        lines = [[escaped(cell) for cell in line] for line in grid]
        rules = tabular(lines, "rl", kinds) if grid is first else tabular(lines, "l", [None] * len(grid))
        yield rf"\sbox0{{{rules}}}"
        yield FIT_WIDTH
        yield r"\noindent\usebox0\par\smallskip"
    yield r"\noindent"
    yield from map(latex_text, _remarks(board, table))
    yield r"\par\endgroup"


def _remarks(board: Board, table: Table) -> Iterator[str]:
    kind = "Mean ± standard deviation over" if len(board.seeds) > 1 else "Scores of"
    direction = "" if board.ranking.scale().higher_is_better else " (lower is better)"
    yield f"{kind} {seeds_of(board)}, ranked by {board.ranking.metric}{direction}; ref marks a reference row."
    yield from board_remarks(board)
    yield from table_remarks(board, table, one_line)
    yield from row_remarks(list(table.rows.values()), one_line, one_line)
    if table.skipped:
        yield f"Skipped: {', '.join(table.skipped)}."
    if board.left_out:
        yield f"{count(len(board.left_out), 'outdated record')} left out."
    if board.info.credit:
        yield f"Credit: {board.info.credit}"
