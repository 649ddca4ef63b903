"""The shell commands that make a board's records again."""

import shlex
from collections.abc import Sequence
from itertools import groupby

from crlbench._reports.board import Board
from crlbench._results.record import ON_EVERY_BOARD, Record, TaskInfo
from crlbench._results.selection import newest_first
from crlbench._text.values import format_value


def board_commands(board: Board) -> list[str]:
    """Those of the public runs, and then one for each stretch of sealed seeds."""
    public = [run for run in board.stored if not run.sealed]
    sealed = [run for run in board.stored if run.sealed and not run.is_reference]
    lines = reproduce(board.info, public) if public else []
    lines += ["# On seeds that were sealed:"] * bool(sealed)
    for _, stretch in groupby(
        enumerate(sorted({run.seed for run in sealed})), lambda pair: pair[1] - pair[0]
    ):
        seeds = [seed for _, seed in stretch]
        info = board.info.model_copy(update={"first_seed": seeds[0]})
        lines += reproduce(info, [run for run in sealed if run.seed in seeds])
    return lines


def redo_commands(board: Board, *, force: bool) -> list[str]:
    """Those that replace the records which are left out."""
    outdated = [run for run, _ in board.left_out]
    public = [run for run in (*board.stored, *outdated) if not run.sealed]
    lines = reproduce(board.info, public, force=force) if not all(run.sealed for run in outdated) else []
    if sealed := [run.model_copy(update={"seed": board.seeds[-1]}) for run in outdated if run.sealed]:
        lines.append(f"{reproduce(board.info, sealed)[0]} --sealed")
    return lines


def reproduce(info: TaskInfo, records: Sequence[Record], *, force: bool = False) -> list[str]:
    """One ``run`` for the methods of these records, then ``export`` and ``score`` for the external ones."""
    newest = {record.method: record for record in reversed(newest_first(records))}
    methods = [
        run
        for method, run in sorted(newest.items())
        if run.role != "ceiling" and method not in ON_EVERY_BOARD
    ]
    internal = [record for record in methods if not record.external]
    external = [record for record in methods if record.external]
    task = _task_options(info, max(record.seed for record in records))

    lines = []
    if internal or not external:
        files = [record.plugin.file for record in internal if record.plugin and record.plugin.file]
        options = repeated("--method", [record.method for record in internal])
        options += repeated("--plugin", [*info.plugin_files, *files])
        lines.append(shlex.join(["crlbench", "run", *task, *options, *["--force"] * force]))
    if external:
        options = repeated("--plugin", info.plugin_files)
        lines.append(shlex.join(["crlbench", "export", *task, *options, "--to", "exported"]))
        for record in external:
            lines.append("# Run the external method as exported/README.md describes, then:")
            lines.append(shlex.join(["crlbench", "score", "exported", "--name", record.method, *options]))
    return lines


def _task_options(info: TaskInfo, last_seed: int) -> list[str]:
    options = ["--task", info.source]
    options += repeated("--set", [f"{key}={format_value(value)}" for key, value in info.overrides.items()])
    if info.first_seed:
        options += ["--first-seed", str(info.first_seed)]
    return [*options, "--seeds", str(last_seed - info.first_seed + 1)]


def repeated(option: str, values: Sequence[str]) -> list[str]:
    return [word for value in dict.fromkeys(values) for word in (option, value)]
