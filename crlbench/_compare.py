"""``crlbench compare``: a user's runs and the published ones, as one table of methods against tasks."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from crlbench._errors import InputError, suggestion
from crlbench._registry.catalogue import Catalogue
from crlbench._reports.board import Board, make_boards
from crlbench._reports.comparison import Comparison, make_comparison, make_tracks
from crlbench._reports.wording import natural_order, seed_list, task_order
from crlbench._results.published import mismatch, mismatch_with_runs, published_records
from crlbench._results.record import Record
from crlbench._results.store import Store
from crlbench._running.boards import plan_board
from crlbench._tasks.core import CORE_2
from crlbench._tasks.files import read_task_file, suite_tasks, suites
from crlbench._tasks.loading import load_task
from crlbench._text.file_names import file_stem

if TYPE_CHECKING:
    import pandas as pd

_Path = str | PathLike[str]
_Report = TypeVar("_Report")


def compare(
    tasks: _Path | Iterable[_Path] | None,
    methods: str | Iterable[str] | Mapping[str, str] | None = None,
    metric: str | None = None,
    out: _Path = "results",
    *,
    published: bool = True,
    names: Mapping[str, str] | None = None,
    plugins: _Path | Iterable[_Path] = (),
) -> "pd.DataFrame":
    """The table of `crlbench compare`: a row for each method, with its mean on each task, ``overall`` and ``rank``.

    A mean is missing unless every run was ok. ``attrs`` holds the ``intervals`` of the overall scores, each row's
    ``fit_seconds``, the ``notes`` and the ``citation``. The suite ``core-2`` has no score across its tracks, so it
    gives a column ``track``, a row for each track and method, and those ``attrs`` under each track's name.

    Args:
        tasks: Names of tasks or suites, or task files. None means those in ``out``, or else all published ones.
        methods: Specs, or ``{"display name": spec}``. By default, all that have runs.
        metric: By default, the one that each task ranks by.
        out: The folder of your own runs. It need not exist.
        published: Whether to add the published runs, where they are of the same task, metric and data.
        names: ``{"display name": spec}``, to rename rows and leave the others in.
        plugins: Plugin files that provide the tasks or the suites.
    """
    import pandas as pd

    chosen = [tasks] if isinstance(tasks, str | PathLike) else list(tasks or ())
    specs = [methods] if isinstance(methods, str) else methods or ()
    labelled = list(specs.items()) if isinstance(specs, Mapping) else [split_label(spec) for spec in specs]
    catalogue, renamed = (
        Catalogue([plugins] if isinstance(plugins, str | PathLike) else plugins),
        [*(names or {}).items()],
    )
    request = [*map(str, chosen)], (), labelled, metric, Path(out), catalogue
    if CORE_2 not in chosen:
        return _frame(gather(make_comparison, *request, published=published, renamed=renamed))
    tracks = gather(make_tracks, *request, published=published, renamed=renamed)
    frames = {name: _frame(comparison) for name, comparison in tracks.items()}
    frame = pd.concat(frames, names=["track", None]).reset_index("track").reset_index(drop=True)
    frame.attrs = {name: part.attrs for name, part in frames.items()}
    return frame


def _frame(result: Comparison) -> "pd.DataFrame":
    import pandas as pd

    header, *rows = result.numbers()
    frame = pd.DataFrame(rows, columns=header).astype(
        dict.fromkeys(header[1 : header.index("rank")], float) | {"rank": "Int64"}
    )
    intervals = {result.labels[method]: own.interval for method, own in result.overall.items()}
    frame.attrs = {
        "intervals": intervals,
        "fit_seconds": {label: result.seconds(method) for method, label in result.labels.items()},
        "notes": list(result.notes(str, str)),
        "citation": result.citation,
    }
    return frame


def split_label(text: str) -> tuple[str, str]:
    """``NAME=SPEC`` as a pair. The name is empty for a plain spec, whose own equals signs are within brackets."""
    found = re.fullmatch(r"([^=\[]+)=(.+)", text, re.DOTALL)
    return (found[1].strip(), found[2].strip()) if found else ("", text)


def gather(
    make: Callable[[dict[str, Board | None], str | None, dict[str, str], dict[str, list[str]]], _Report],
    tasks: Sequence[str],
    suite_names: Sequence[str],
    methods: Sequence[tuple[str, str]],
    metric: str | None,
    out: Path,
    catalogue: Catalogue,
    *,
    published: bool,
    renamed: Sequence[tuple[str, str]] = (),
) -> _Report:
    """``methods`` and ``renamed`` are pairs of a display name, which may be empty, and a spec. The first picks rows."""
    store = Store(out)
    names = [
        name for suite in suite_names for name in sorted(suite_tasks(suite, catalogue), key=natural_order)
    ]
    names += [name for task in tasks for name in _board_names(task, store, catalogue)]
    # Seeds for tuning have no place in a comparison, unless their board is named.
    own = {b.task: b for b in make_boards(store.load(names or None)) if names or not b.info.first_seed}
    theirs = {
        b.task: b
        for b in make_boards(published_records(names or [*own] or None, brief=True) if published else ())
    }
    theirs |= {name: base for name, board in own.items() if published and (base := _of_base_task(board))}
    everything = [*own.values(), *theirs.values()]
    if not everything:
        where = f"in {out}" + " or among the published ones" * published
        raise InputError(
            f"there are no runs of {', '.join(names) or 'any task'} {where}. See `crlbench run`."
        )
    known = {name for board in everything for run in board.records for name in run.metrics}
    if metric is not None and metric not in known:
        raise InputError(f"no run of these tasks has the metric {metric!r}. {suggestion(metric, known)}")
    runs = {run.method: run for board in everything for run in board.records}
    labels = _labels(methods, runs)

    boards: dict[str, Board | None] = {}
    remarks: dict[str, list[str]] = {}
    in_order = sorted(everything, key=lambda board: task_order(board.task, board.info))
    for name in dict.fromkeys(names or (board.task for board in in_order)):
        boards[name], found = _joined(own.get(name), theirs.get(name), labels, metric, catalogue)
        for remark in found:
            remarks.setdefault(remark, []).append(name)
    wanted = labels or {method: method for board in own.values() for method in board.methods}
    for name, board in theirs.items() if labels else ():
        leaders = [method for method, standing in board.overall.standings.items() if standing.is_best]
        if name in boards and leaders and not labels.keys() & leaders:
            remarks.setdefault(f"The best published method, {leaders[0]}, is not shown", []).append(name)
    wanted = (
        _labels([*((label, spec) for spec, label in wanted.items()), *renamed], runs) if renamed else wanted
    )
    return make(boards, metric, wanted, remarks)


def _of_base_task(variant: Board) -> Board | None:
    """For a variant that leaves the data as they are, the published runs that were told no more than it tells."""
    base = published_records([variant.info.name], brief=True) if variant.task != variant.info.name else []
    runs = [
        run.model_copy(update={"task": variant.task})
        for run in base
        if run.data_definition == variant.newest.data_definition
        and not variant.info.first_seed
        and not any(
            map(run.side_information.get, run.told_otherwise(variant.newest.task_definition | run.point))
        )
    ]
    return make_boards(runs)[0] if runs else None


def _board_names(task: str, store: Store, catalogue: Catalogue) -> list[str]:
    if task in catalogue.entries("tasks") or file_stem(task) in store.stems():
        return [task]
    if task in suites(catalogue):
        return sorted(suite_tasks(task, catalogue), key=natural_order)
    if task.lower().endswith(".toml"):
        return [str(read_task_file(Path(task)).get("name", task))]
    known = {*catalogue.entries("tasks"), *(record.task for record in store.load())}
    raise InputError(
        f"unknown task {task!r}: it is neither installed nor in {store.folder}. {suggestion(task, known)}"
    )


def _labels(methods: Sequence[tuple[str, str]], known: Mapping[str, Record]) -> dict[str, str]:
    """The display name of each method that was asked for, by its spec as the records have it."""
    labels = {}
    for label, spec in methods:
        if f"{label}={spec}" in known:  # The name of an external method may hold an equals sign.
            label, spec = "", f"{label}={spec}"
        method = spec if spec in known else next((m for m, run in known.items() if run.is_of(spec)), None)
        if method is None:
            raise InputError(f"the method {spec!r} has no runs on these tasks. {suggestion(spec, known)}")
        labels[method] = label or method
    shown = Counter(({method: method for method, run in known.items() if run.is_reference} | labels).values())
    if twice := [label for label, amount in shown.items() if amount > 1]:
        raise InputError(f"two rows would be named {twice[0]!r}. Give each a name of its own.")
    return labels


def _joined(
    own: Board | None,
    theirs: Board | None,
    methods: Collection[str],
    metric: str | None,
    catalogue: Catalogue,
) -> tuple[Board | None, list[str]]:
    """One task's rows of these methods, or of all, and what the reader must know of how they were joined.

    A method's runs come from one side, the user's if it has any.
    """
    if not (board := own or theirs):
        return None, ["Nothing has been run"]
    all_mine, all_theirs = (
        [run for run in side.stored if not methods or run.method in methods or run.is_reference]
        if side
        else []
        for side in (own, theirs)
    )
    mine, extra = ([run for run in side if not run.sealed] for side in (all_mine, all_theirs))
    # Sealed runs of the very code that was published are checked against its public runs.
    same = {(run.method, run.source_hash) for run in extra}
    tried = {run.method for run in mine if not run.retry}
    tried |= {
        r.method
        for r in all_mine
        if r.sealed and not r.is_reference and (r.method, r.source_hash) not in same
    }
    extra, remark = [run for run in extra if run.method not in tried], ""
    if extra and (reason := _mismatch(extra, own, metric or board.ranking.metric, catalogue)):
        extra, remark = [], f"The published rows are missing, since {reason}"
    if extra and mine:
        # Rows are compared on the same data, so each side gives only the points and seeds that both have.
        shared = {run.key[2:] for run in mine} & {run.key[2:] for run in extra}
        if unused := {run.seed for run in mine if run.key[2:] not in shared}:
            remark = f"Your runs of {seed_list(unused)} are left out, since the published rows lack them"
        replaced = {run.method for run in extra}
        mine = [run for run in mine if run.key[2:] in shared and run.method not in replaced]
        extra = [run for run in extra if run.key[2:] in shared]
    taken = {run.method for run in extra}
    sealed = [run for run in all_mine if run.sealed]
    sealed += [
        run for run in all_theirs if run.sealed and taken and (run.method in taken or run.is_reference)
    ]
    records = sorted({run.key: run for run in (*mine, *extra, *sealed)}.values(), key=lambda run: run.key)
    left_out = [pair for pair in board.left_out if not methods or pair[0].method in methods]
    remarks = [remark] if remark else []
    if untold := sorted(
        {run.method for run in extra if run.told_otherwise(board.newest.task_definition | run.point)}
    ):
        remarks.append(
            f"The published runs of {', '.join(untold)} lacked the side information that they look for"
        )
    # A verdict stands, though fewer seeds may be shown here.
    resealed = {run.method for run in all_mine if run.sealed}
    sides = (own, {run.method for run in mine}), (theirs, taken - resealed)
    checks = {
        m: check for side, used in sides if side for m, check in side.settled.checks.items() if m in used
    }
    joined = replace(board, stored=records, left_out=left_out, known_checks=checks)
    return joined if joined.records else None, remarks


def _mismatch(published: list[Record], own: Board | None, metric: str, catalogue: Catalogue) -> str | None:
    """The published rows must match the user's runs, or without any, the task as it is installed."""
    if own:
        return mismatch_with_runs(published, own.records, metric)
    if published[0].task not in catalogue.entries("tasks"):
        return "the task is not installed"
    planned = plan_board(load_task(published[0].task, catalogue), catalogue)
    versions = {name: version for name, version in planned.metric_versions.items() if name == metric}
    return mismatch(published, planned.task.task.version, planned.definition, versions)
