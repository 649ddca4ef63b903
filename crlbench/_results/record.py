"""The record of one run, and its form on disk."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from crlbench._errors import InputError
from crlbench._processes.file_log import ABSENT
from crlbench._tasks.keys import data_keys, revealed
from crlbench._text.values import parse_spec

FORMAT_VERSION = 3
FLOOR = "raw"  # The reference row against which a board reads a score.
ON_EVERY_BOARD = (FLOOR, "supervised")

_canonical = json.JSONEncoder(sort_keys=True).encode

Status = Literal["ok", "skipped", "error", "timeout", "crashed", "invalid"]
Role = Literal["method", "floor", "ceiling", "reference"]  # All but the first were given the truth.
Key = tuple[str, str, str, int]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TaskInfo(_Strict):
    """What a board says about its task. None of it affects a score."""

    name: str  # Of the base task.
    source: str  # What follows --task: the name, or the path of the file.
    overrides: dict[str, Any] = {}  # From --set.
    first_seed: int = 0
    seeds: int  # The task's own count.
    sweep: dict[str, list[Any]] = {}  # Every value of every swept key, in the task's order.
    suite: str | None = None  # None for a variant, too.
    description: str = ""
    setting: str = ""  # The kind of data, in a few words. The index groups tasks by it.
    credit: str = ""
    plugin_files: list[str] = []  # The --plugin files that provide the task or its components.


class Scale(_Strict):
    """How to read a metric. An end of its range may be open."""

    higher_is_better: bool = True
    range: tuple[float | None, float | None] = (None, None)
    definition: str = ""


# Format 1 stated no scales. These are those of its built-in metrics.
_UNIT = Scale(range=(0, 1))
_FORMAT_1_SCALES = {
    **dict.fromkeys(("mcc", "mcc_within", "mcc_strict", "mcc_worst", "mcc_spearman", "target_f1"), _UNIT),
    "amari": Scale(higher_is_better=False, range=(0, 1)),
    "shd": Scale(higher_is_better=False, range=(0, None)),
}


class Ranking(_Strict):
    """How a board is ordered and read. None of it affects a score."""

    metric: str = "mcc_strict"
    ceiling: str = "supervised"
    identifiable: str = ""  # What theory promises on the task.
    scales: dict[str, Scale] = Field(default_factory=_FORMAT_1_SCALES.copy)

    def scale(self, metric: str | None = None) -> Scale:
        """Of this metric, or of the one that ranks."""
        return self.scales.get(metric or self.metric, Scale())

    def explaining(self, metric: str) -> dict[str, Scale]:
        """The metric's scale, and those of the metrics on which its definition rests."""
        names = [metric]
        for name in names:
            named = re.findall("`([^`]+)`", self.scale(name).definition)
            names += [other for other in dict.fromkeys(named) if other in self.scales and other not in names]
        return {name: self.scale(name) for name in names}

    def role(self, method: str, *, given_truth: bool) -> Role:
        return {FLOOR: "floor", self.ceiling: "ceiling"}.get(method, "reference") if given_truth else "method"  # type: ignore[return-value]


class PluginInfo(_Strict):
    """Where a method came from."""

    name: str
    distribution: str | None = None
    version: str | None = None
    source_hash: str
    file: str | None = None  # As given to --plugin.


class MethodInfo(_Strict):
    """What a method says of itself, for its page. None of it affects a score."""

    summary: str = ""
    takes: list[str] = []  # The kinds of data.
    assumes: str = ""
    cite: str = ""
    code: str = ""
    departures: str = ""
    module: str = ""  # Of the class that ran.


class Record(_Strict):
    """One method on one point and seed of one task."""

    format_version: int = FORMAT_VERSION
    task: str  # The board: "multinode-d6", or for a variant "multinode-d6[samples=1000]".
    method: str  # The canonical spec, or the label of an external method.
    role: Role = "method"
    seed: int = Field(ge=0)
    sealed: bool = False  # Whether the seed was drawn in secret, and stored only once the fits had ended.
    point: dict[str, Any] = {}
    status: Status
    message: str | None = None
    metrics: dict[str, FiniteFloat] = {}
    fit_seconds: FiniteFloat | None = None
    diagnostics: dict[str, Any] = {}
    external: bool = False  # Scored from latents that were computed outside the harness.

    task_version: int
    task_definition: dict[str, Any]  # All keys but the text, before the sweep's point is applied.
    task_info: TaskInfo
    kind: str = ""  # Of the data, if any were made: environments, sequences or views.
    ranking: Ranking = Ranking()
    metric_versions: dict[str, str]
    method_info: MethodInfo = MethodInfo()
    method_parameters: dict[str, Any] = {}
    plugin: PluginInfo | None = None
    wraps: dict[str, str] = {}  # The source hash of each method that the fit looked up.
    side_information: dict[str, bool] = {}  # What the fit looked for, and whether the task revealed it.
    superseded: bool = False  # Whether the same source has since given other scores.
    score_departure: str = ""  # How the method departs from its paper in a way that changes the score.
    developed_on_tasks: bool = False  # As the method declares.
    retry: bool = False  # Skipped for what the machine lacked.
    inputs: dict[str, str] = {}  # A digest of each file that the run read, beside its source and libraries.
    outputs: list[str] = []  # The files that it wrote outside its own folder.
    shared_files: list[str] = []  # The files that it read, and that another run may have written.
    libraries: dict[str, str] = {}
    device: str = "cpu"
    threads: int = 1
    data_fingerprint: list[FiniteFloat] | None = None  # None if there were no data.
    finished_at: str  # ISO 8601 in UTC, to the microsecond, so that it sorts as text.

    @classmethod
    def from_stored(cls, content: object, origin: object) -> "Record":
        """A record of any format up to ours."""
        check_format(content, origin)
        record = cls.model_validate(content)
        return record if record.format_version == FORMAT_VERSION else _migrated(record)

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "skipped")

    @property
    def is_reference(self) -> bool:
        return self.role != "method"

    @property
    def data_definition(self) -> dict[str, Any]:
        return data_keys(self.task_definition)

    def told_otherwise(self, definition: dict[str, Any]) -> list[str]:
        """The side information that the fit looked for, and of which a task of this definition says otherwise."""
        known = revealed(definition)
        return [name for name, told in self.side_information.items() if told != (name in known)]

    @property
    def key(self) -> Key:
        """What tells runs apart. A results folder holds one record for each key."""
        return run_key(self.task, self.method, self.point, self.seed)

    @property
    def method_name(self) -> str:
        """The spec without its parameters. An external method's label has none, whatever it looks like."""
        is_spec = self.method.endswith("]") and not self.external
        return self.method.partition("[")[0] if is_spec else self.method

    @property
    def source_hash(self) -> str | None:
        return self.plugin.source_hash if self.plugin else None

    def read_files(self) -> list[str]:
        """The inputs that exist and are not code."""
        return [path for path, found in self.inputs.items() if found != ABSENT and not path.endswith(".py")]

    def is_of(self, spec: str) -> bool:
        """Whether the spec names this run's method, though in another order or with a default stated."""
        name, given = parse_spec(spec)
        if self.external or self.method_name != name:
            return False
        changed = parse_spec(self.method)[1]
        return changed.keys() <= given.keys() and given.items() <= (self.method_parameters | changed).items()

    def to_json(self) -> str:
        """One field on each line, which keeps diffs short."""
        lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in self.model_dump().items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


_OURS_IN_FORMAT_2 = ("subspace", "subspace-polynomial", "likelihood", "two-stage")


def _migrated(record: Record) -> Record:
    """Each format only adds fields. Where their defaults do not hold, they follow from the others."""
    given_truth = record.method in (*ON_EVERY_BOARD, "supervised-neural")
    told = bool(revealed(record.task_definition | record.point))
    update = {
        "format_version": FORMAT_VERSION,
        "role": record.ranking.role(record.method, given_truth=given_truth),
        "side_information": {} if given_truth else {"targets": told},  # It may have looked.
        "developed_on_tasks": record.method_name in _OURS_IN_FORMAT_2 and not record.external,
    }
    if record.format_version == 1 and record.status == "skipped":  # A missing GPU was a lasting skip.
        update["retry"] = bool(re.match("device '.*' is not available", record.message or ""))
    return record.model_copy(update=update)


def check_format(content: object, origin: object) -> None:
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{origin} has format {version}, from a later crlbench. Upgrade to read it.")


def run_key(task: str, method: str, point: dict[str, Any], seed: int) -> Key:
    return task, method, _canonical(point) if point else "{}", seed


def score_difference(first: Record, second: Record) -> str | None:
    """A metric in which they differ by over half of a board's last digit. Two kinds of CPU round differently."""
    for name in sorted(first.metrics.keys() & second.metrics.keys()):
        scores = first.metrics[name], second.metrics[name]
        if not math.isclose(*scores, rel_tol=5e-4, abs_tol=5e-4):
            return f"its scores in {name} are {scores[0]:g} and {scores[1]:g}"
    return None


def same_data(first: Sequence[float] | None, second: Sequence[float] | None) -> bool:
    """Whether two fingerprints agree, or one is missing.

    BLAS builds differ near 1e-15, and other random draws at 1/√n, so the tolerance sits well between the two.
    """
    if first is None or second is None:
        return True
    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=1e-8, abs_tol=1e-9) for a, b in zip(first, second, strict=True)
    )
