"""One board as Markdown."""

import re
from collections.abc import Iterator, Sequence

from crlbench._reports.board import Board, grouped
from crlbench._reports.cells import cells
from crlbench._reports.commands import board_commands, redo_commands
from crlbench._reports.figures.picture import Picture
from crlbench._reports.markdown import blocks
from crlbench._reports.markdown.blocks import bullets, joined, section
from crlbench._reports.remarks import board_remarks, row_remarks, sealed_remarks, seeds_of, table_remarks
from crlbench._reports.wording import count, point_name, reference_words, seed_list
from crlbench._results.record import Record
from crlbench._results.selection import OTHER_DATA
from crlbench._text.escaping import markdown_block, markdown_code, markdown_text, one_line

_MOST_METRICS = 4  # As many as fit the width of a page on GitHub.
_LONGEST_MESSAGE = 400  # The record has all of it.


def board_page(board: Board, pictures: Sequence[Picture]) -> str:
    """The whole page."""
    figures = [picture.markdown() for picture in pictures]
    # A sweep has many tables, so its curves come first.
    results = [*figures, *_tables(board, fold=True)] if len(board.tables) > 1 else [*_tables(board), *figures]
    sources = " ".join(_sources(board))
    parts = [
        f"# {markdown_text(board.task)}",
        *_about(board),
        _seeds(board),
        *results,
        *_mishaps(board),
        *section("Records left out", *_left_out(board)),
        *section("Reproduce", markdown_block(board_commands(board), "sh"), sources),
        *section("Key", " ".join(_key(board))),
        "[All boards](README.md)",
    ]
    return joined(parts) + "\n"


def board_excerpt(board: Board) -> str:
    """The title, the tables and what went wrong."""
    left_out = f"{count(len(board.left_out), 'outdated record')} left out; the board's page says why."
    title = f"# {markdown_text(board.task)}"
    return joined([title, _seeds(board), *_tables(board), *_mishaps(board), left_out * bool(board.left_out)])


def _about(board: Board) -> Iterator[str]:
    yield from map(markdown_text, board.info.description.split("\n\n"))
    if board.ranking.identifiable:
        yield f"What theory promises: {markdown_text(board.ranking.identifiable)}"
    if board.info.credit:
        yield f"Credit: {markdown_text(board.info.credit)}"


def _seeds(board: Board) -> str:
    seeds = seeds_of(board)
    opening = f"Mean ± standard deviation over {seeds}." if len(board.seeds) > 1 else f"Scores of {seeds}."
    return " ".join([opening, *(f"**{remark}**" for remark in board_remarks(board))])


def _tables(board: Board, *, fold: bool = False) -> Iterator[str]:
    for table in board.tables:
        if table.point:
            yield f"## {markdown_text(point_name(table.point))}"
        first, *more = cells(table, markdown_text, _MOST_METRICS)
        yield blocks.table(first, left=[1]) if table.rows else "Every run was skipped."
        yield bullets(table_remarks(board, table, markdown_code))
        others = [blocks.table(grid, left=[0]) for grid in more]
        yield from (
            ["<details><summary>More metrics</summary>", *others, "</details>"] if fold and more else others
        )
    of_rows = row_remarks(list(board.overall.rows.values()), markdown_code, markdown_text)
    yield bullets([*of_rows, *sealed_remarks(board, markdown_code)])


def _mishaps(board: Board) -> Iterator[str]:
    failed = [record for record in board.records if record.failed]
    # An ok run has a message only if one of its metrics failed.
    unscored = [record for record in board.records if record.status == "ok" and record.message]
    yield from section("Failed runs", bullets(_failures(board, failed)))
    yield from section("Failed metrics", bullets(_failures(board, unscored)))
    yield from section("Skipped runs", bullets(_skips(board)))


def _failures(board: Board, records: Sequence[Record]) -> Iterator[str]:
    groups = grouped(records, lambda run: (run.method, run.status, run.message))
    for (method, status, message), runs in groups.items():
        kind = "" if status == "ok" else f", {status}"
        yield f"{markdown_code(method)}, {_where(board, runs)}{kind}: {_message(message)}"


def _skips(board: Board) -> Iterator[str]:
    """One line for the methods that were skipped on the same runs for the same reason."""
    skipped = (record for record in board.records if record.status == "skipped")
    lines: dict[str, list[str]] = {}
    for runs in grouped(skipped, lambda run: (run.method, re.sub("[0-9]+", "0", run.message or ""))).values():
        where = "" if len(runs) == len(board.seeds) * len(board.tables) else f", {_where(board, runs)}"
        varies = " (the numbers differ between runs)" * any(run.message != runs[0].message for run in runs)
        retry = " (the machine caused this, so the next run tries again)" * any(run.retry for run in runs)
        lines.setdefault(f"{where}: {_message(runs[0].message)}{varies}{retry}", []).append(runs[0].method)
    for reason, methods in lines.items():
        yield ", ".join(map(markdown_code, methods)) + reason


def _where(board: Board, runs: Sequence[Record]) -> str:
    points = grouped(runs, lambda run: run.key[2])
    places = []
    for seeds, groups in grouped(points.values(), lambda group: seed_list(run.seed for run in group)).items():
        if not groups[0][0].point:
            places.append(seeds)
        elif len(groups) == len(board.tables) > 1:
            places.append(f"{seeds} at every point")
        else:
            names = (point_name(dict(sorted(group[0].point.items()))) for group in groups)
            places.append(f"{seeds} at {' and at '.join(map(markdown_text, names))}")
    return "; ".join(places)


def _message(message: str | None) -> str:
    line = one_line(message or "") or "no reason was given"
    return markdown_text(line if len(line) <= _LONGEST_MESSAGE else f"{line[:_LONGEST_MESSAGE]}…")


def _left_out(board: Board) -> Iterator[str]:
    if not board.left_out:
        return
    yield "A board never mixes versions, so these are in no table above."
    yield bullets(
        f"{markdown_code(method)}, {count(len(pairs), 'sealed ' * sealed + 'record')}: {markdown_text(reason)}."
        for (method, sealed, reason), pairs in grouped(
            board.left_out, lambda p: (p[0].method, p[0].sealed, p[1])
        ).items()
    )
    # A stored run is reused without a look at its data, so only --force brings them all onto the same data.
    force = any(reason == OTHER_DATA for _, reason in board.left_out)
    yield "To redo them, run this with `--out` set to this folder:"
    yield markdown_block(redo_commands(board, force=force), "sh")


def _sources(board: Board) -> Iterator[str]:
    yield f"Version {board.newest.task_version} of the task."
    plugins = (record.plugin for record in board.records if record.plugin and record.plugin.distribution)
    if releases := {f"{plugin.distribution} {plugin.version or ''}".strip() for plugin in plugins}:
        yield f"Methods from {', '.join(map(markdown_text, sorted(releases)))}."
    if timed := {(r.method, r.device, r.threads) for r in board.records if r.metrics and r.fit_seconds}:
        exceptions = ", ".join(
            f"{markdown_code(method)} ({markdown_text(device)}, {count(threads, 'thread')})"
            for method, device, threads in sorted(timed)
            if (device, threads) != ("cpu", 1)
        )
        yield f"Fit times are means, on one CPU thread{exceptions and ' except for '}{exceptions}."


def _key(board: Board) -> Iterator[str]:
    direction = "higher" if board.ranking.scale().higher_is_better else "lower"
    yield f"Methods are ranked by mean {markdown_code(board.ranking.metric)}, where {direction} is better."
    yield "Means that agree to the printed digits share a rank."
    others = list(board.overall.notations.items())[1:]
    if lower := [markdown_code(metric) for metric, notation in others if not notation.higher_is_better]:
        yield f"For {', '.join(lower)}, lower is better."
    yield "`crlbench describe NAME` defines a metric, and says where a method departs from its paper."
    yield from (f"{markdown_code(name)} is {reference_words(name)}." for name in board.references)
    yield "These reference rows are not ranked, and a method can beat them."
