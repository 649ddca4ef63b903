"""``crlbench.run``."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crlbench._results.frames import as_frame
from crlbench._running.execute import execute
from crlbench._running.request import Request
from crlbench._text.values import parse_assignment

if TYPE_CHECKING:
    import pandas as pd

_Path = str | PathLike[str]


def run(
    task: _Path | Iterable[_Path] = (),
    methods: Any = None,
    seeds: int | None = None,
    out: _Path = "results",
    *,
    suite: str | Iterable[str] = (),
    metrics: str | Iterable[str] = (),
    first_seed: int = 0,
    overrides: Mapping[str, Any] | Iterable[str] | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    force: bool = False,
    resume: bool = False,
    sealed: bool = False,
    keep: bool = False,
    plugins: _Path | Iterable[_Path] = (),
    shard: str | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    set: Mapping[str, Any] | Iterable[str] | None = None,
    plugin: _Path | Iterable[_Path] = (),
) -> "pd.DataFrame":
    """Do what ``crlbench run`` does, and return one row for each run, as ``load_results`` would.

    Args:
        task: A task's name or file, or several.
        methods: Specs, classes or objects, also ones defined in a notebook; or a mapping from labels to them.
            By default, all installed methods but those on request.
        seeds: How many seeds. By default, the task's own count.
        out: The folder for the records and the boards.
        suite: A suite's name, or several.
        metrics: Metrics to add that are computed only on request, such as ``mig``.
        first_seed: The first seed. Any but 0 has a board of its own.
        overrides: Keys of the task to set, as ``{"samples": 1000}`` or ``["samples=1000"]``.
        jobs: How many runs at once. By default, one for each core.
        timeout: Seconds allowed for one fit and its encoding.
        force: Redo the stored runs of bundled code too.
        resume: Reuse the stored runs of outside code too, if their source and data are the same.
        sealed: Draw new seeds in secret, in place of the public ones, and record them once the fits have ended.
        keep: Store each run's encoder and its output beside its record, for ``load_encoder`` and later metrics.
        plugins: Plugin files to load beside the installed plugins.
        shard: ``"I/N"``, to run the I-th of N parts of the plan.
        scheduler: The address of a Dask scheduler to send the runs to.
        progress: Whether to show a progress bar on a terminal.
        set: The command's name for ``overrides``.
        plugin: The command's name for ``plugins``.

    Raises:
        InputError: For a mistake in the arguments. A failed run is a row with its status, not an exception.
    """
    request = Request.of(
        tasks=_several(task),
        suites=_several(suite),
        methods=None if methods is None else _labelled(methods),
        metrics=_several(metrics),
        seeds=seeds,
        first_seed=first_seed,
        overrides=_assignments(overrides) | _assignments(set),
        out=Path(out),
        jobs=jobs,
        timeout=timeout,
        force=force,
        resume=resume,
        sealed=sealed,
        keep=keep,
        plugins=_several(plugins) + _several(plugin),
        shard=shard,
        scheduler=scheduler,
        progress=progress,
    )
    return as_frame(execute(request).asked)


def _assignments(given: Mapping[str, Any] | Iterable[str] | None) -> dict[str, Any]:
    return dict(given if isinstance(given, Mapping) else map(parse_assignment, _several(given or ())))


def _labelled(methods: Any) -> list[Any]:
    if isinstance(methods, Mapping):
        return list(methods.items())
    if isinstance(methods, str) or hasattr(methods, "fit") or not isinstance(methods, Iterable):
        return [(None, methods)]
    return [
        pair for item in methods for pair in (item.items() if isinstance(item, Mapping) else [(None, item)])
    ]


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | PathLike) else list(given)
