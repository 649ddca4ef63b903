"""What a worker is asked to do, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crlbench._contracts.methods import About
from crlbench._data.streams import stream_seed
from crlbench._processes.file_log import FileUse
from crlbench._registry.plugins import Entry, Plugin
from crlbench._registry.specs import MethodSpec
from crlbench._results.record import MethodInfo, PluginInfo, Record, Status
from crlbench._tasks.loading import Point
from crlbench._text.file_names import file_stem
from crlbench._text.values import with_assignments


@dataclass(frozen=True, kw_only=True)
class Entrant:
    """What a record says of its method, be that run here or outside."""

    name: str
    plugin: PluginInfo
    parameters: dict[str, Any] = field(default_factory=dict)
    about: About = field(default_factory=About)
    info: MethodInfo = field(default_factory=MethodInfo)
    device: str = "cpu"


@dataclass(frozen=True, kw_only=True)
class PlannedMethod(Entrant):
    spec: MethodSpec
    keep: bool = False
    earlier: Record | None = None  # It stands in for the fit, if its data turn out to be the same.
    kept: Path | None = None  # Its output, if it lacks scores.

    @property
    def is_built_in(self) -> bool:
        """Whether it is a reference that imports nothing, and so needs no process of its own."""
        return self.spec.entry.plugin.bundled and self.about.needs_truth and not self.about.preload


@dataclass(frozen=True, kw_only=True)
class Job:
    """The runs that share one draw of the data."""

    board: str
    point: Point
    seed: int
    methods: tuple[PlannedMethod, ...]
    metrics: tuple[Entry, ...]
    versions: dict[tuple[str, str], str]  # Of components and metrics, by kind and name.
    uses_training_rows: bool  # Whether a metric needs the encoder's output for them.
    timeout: float | None = None
    planned_at: float = 0.0
    results: Path = Path()  # The results folder.
    sealed: bool = False

    @property
    def seed_name(self) -> str:
        """For what a fit might read while the command runs, such as a folder's name or a warning."""
        return (
            f"sealed-{stream_seed(self.board, self.seed, 'name') % 16**8:08x}"
            if self.sealed
            else str(self.seed)
        )

    def files_of(self, method: PlannedMethod) -> Path:
        """Where the files that its run writes go."""
        run = with_assignments(f"seed-{self.seed_name}", self.point.values)
        return self.results.joinpath("files", *map(file_stem, (self.board, method.name, run)))

    def with_plugins(self, change: Callable[[Plugin], Plugin]) -> "Job":
        def moved(entry: Entry) -> Entry:
            return replace(entry, plugin=change(entry.plugin))

        specs = (
            replace(m.spec, entry=moved(m.spec.entry), plugins=(*map(change, m.spec.plugins),))
            for m in self.methods
        )
        return replace(
            self,
            point=replace(self.point, components={key: moved(e) for key, e in self.point.components.items()}),
            metrics=tuple(map(moved, self.metrics)),
            methods=tuple(
                replace(method, spec=spec) for method, spec in zip(self.methods, specs, strict=True)
            ),
        )


@dataclass
class RunResult:
    """The part of a record that running decides, with what is stored beside it."""

    status: Status = "ok"
    message: str | None = None
    retry: bool = False
    reused: bool = False  # The earlier fit holds. There are scores only if its output was kept.
    warning: str | None = None  # For the terminal alone.
    metrics: dict[str, float] = field(default_factory=dict)
    fit_seconds: float | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)
    score_departure: str = ""
    source_hash: str | None = None  # Of the code that ran, which an edit may have changed since the plan.
    wraps: dict[str, str] = field(default_factory=dict)
    side_information: dict[str, bool] = field(default_factory=dict)
    files: FileUse = field(default_factory=FileUse)
    libraries: dict[str, str] = field(default_factory=dict)
    threads: int = 1
    kind: str = ""
    fingerprint: list[float] | None = None
    companions: dict[str, bytes] = field(default_factory=dict)  # By suffix: the log, and what --keep keeps.
