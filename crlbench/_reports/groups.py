"""A folder's boards, in the groups that have a ranking: the frozen suites, and those that the tasks name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from crlbench._reports.board import grouped
from crlbench._reports.comparison import Comparison
from crlbench._reports.overview import Overview, compared, ranked_boards
from crlbench._reports.wording import group_name, suite_of
from crlbench._tasks.core import FROZEN, TRACKS, Frozen

EVERYTHING = "All tasks"


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    boards: Sequence[Overview]
    is_suite: bool  # Whether --suite takes its name.
    frozen: Frozen | None = None

    @cached_property
    def comparison(self) -> Comparison:
        return compared(self.boards)

    @property
    def is_track(self) -> bool:
        return self.frozen in TRACKS

    @property
    def missing(self) -> list[str]:
        """The tasks of a frozen suite that the folder lacks."""
        present = {board.task for board in self.boards}
        return [task for task in self.frozen.tasks if task not in present] if self.frozen else []


@dataclass(frozen=True)
class Groups:
    """``leading`` has the whole tracks, or else ``core``, or else one group of everything."""

    leading: list[Group]
    frozen: list[Group]  # Each of which the folder has a task.
    named: list[Group]  # Every board is in one of these.

    @classmethod
    def of(cls, boards: Sequence[Overview]) -> "Groups":
        standard = {(b.task, b.sources.version): b for b in boards if suite_of(b.info)}
        frozen = [
            Group(name, members, True, suite)
            for name, suite in FROZEN.items()
            if (members := [standard[task] for task in suite.tasks.items() if task in standard])
        ]
        whole = [group for group in frozen if not group.missing]
        leading = [group for group in whole if group.is_track] or whole
        named = [
            Group(name, members, bool(suite_of(members[0].info)))
            for name, members in grouped(boards, lambda board: group_name(board.info)).items()
        ]
        return cls(leading or [Group(EVERYTHING, ranked_boards(boards), False)] * bool(boards), frozen, named)

    @cached_property
    def all(self) -> list[Group]:
        """A task that names a frozen suite does not join it, so its group gives way."""
        groups: dict[str, Group] = {}
        for group in (*self.leading, *self.frozen, *self.named):
            groups.setdefault(group.name, group)
        return list(groups.values())
