"""The sentence that says which releases, tasks and metrics a table's numbers are from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crlbench import __version__
from crlbench._reports.board import Board, grouped
from crlbench._reports.columns import Column
from crlbench._reports.wording import MOST_NAMED, count
from crlbench._tasks.core import FROZEN


@dataclass(frozen=True)
class Sources:
    """Of one board."""

    task: str
    version: int
    releases: list[str]  # Of crlbench.
    packages: list[str]  # Of the other methods, each with its version.
    credit: str

    @classmethod
    def of(cls, board: Board) -> "Sources":
        plugins = (run.plugin for run in board.records if run.plugin and run.plugin.distribution)
        return cls(
            board.task,
            board.newest.task_version,
            sorted({run.libraries["crlbench"] for run in board.records if "crlbench" in run.libraries}),
            sorted({f"{p.distribution} {p.version}" for p in plugins if p.distribution != "crlbench"}),
            board.info.credit,
        )


def citation(sources: Sequence[Sources], columns: Iterable[Column]) -> str:
    releases = sorted({release for source in sources for release in source.releases}) or [__version__]
    metrics = {f"version {c.versions[c.metric]} of {c.metric}" for c in columns if c.metric in c.versions}
    others = sorted({package for source in sources for package in source.packages})
    used = [*_tasks(sources), *sorted(metrics), *([f"methods from {', '.join(others)}"] if others else [])]
    credits = dict.fromkeys(source.credit for source in sources if source.credit)
    opening = f"Results are from crlbench {' and '.join(releases)}"
    return " ".join([f"{opening}{', with ' * bool(used)}{'; '.join(used)}.", *credits])


def _tasks(sources: Sequence[Sources]) -> list[str]:
    for suite in FROZEN.values():
        if {source.task: source.version for source in sources} == suite.tasks:
            return [f"the tasks of {suite.title}"]
    by_version = sorted(
        grouped(sources, lambda source: source.version).items(), key=lambda pair: len(pair[1])
    )
    parts: list[str] = []
    for version, group in by_version:
        is_rest = version == by_version[-1][0] and len(group) > MOST_NAMED
        rest = count(len(group), "other task" if parts else "task")
        parts.append(f"version {version} of {rest if is_rest else ', '.join(s.task for s in group)}")
    return parts
