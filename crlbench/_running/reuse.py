"""When a stored run stands in for a new one.

Bundled code is known by its hash. Nothing can see all that outside code depends on, so its runs are reused only
to finish an interrupted command, or on request.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from crlbench._processes.file_log import digest
from crlbench._registry.catalogue import Catalogue
from crlbench._registry.sources import version_of
from crlbench._results.published import published_records
from crlbench._results.record import FLOOR, ON_EVERY_BOARD, Key, Record, run_key
from crlbench._results.store import Store
from crlbench._running.boards import PlannedBoard
from crlbench._running.jobs import PlannedMethod
from crlbench._running.journal import Journal
from crlbench._running.kept import kept_output_file
from crlbench._running.libraries import same_libraries
from crlbench._running.request import Request
from crlbench._tasks.keys import data_keys
from crlbench._tasks.loading import Point
from crlbench._tasks.variants import at_point


class Reuse:
    """A run on another board of the same task, or of the one that it is drawn as, counts too if its data are the same.

    Attributes:
        stored: The records of the boards, as the command found them.
        found: For each run that needs no fit, the record that stands in, and where that is stored.
    """

    def __init__(
        self,
        request: Request,
        store: Store,
        boards: dict[str, PlannedBoard],
        catalogue: Catalogue,
        journal: Journal,
    ) -> None:
        self._request, self._store, self._methods = request, store, catalogue.entries("methods")
        self._digest, self._version, self.journal = cache(digest), cache(version_of), journal
        tasks = sorted(
            {name for board in boards.values() for name in (board.info.name, board.task.task.stream_name)}
        )
        records = [record for task in tasks for record in store.load_variants(task)]
        self.stored = {record.key: record for record in records if record.task in boards}
        self.stored |= {
            record.key: record for record in store.load(boards.keys() - {r.task for r in records})
        }
        self.found: dict[Key, tuple[Record, Record]] = {}
        self._own = _by_run(records)
        self._published = cache(lambda task: _by_run(published_records([task])))

    def remaining(
        self, board: PlannedBoard, point: Point, seed: int, method: PlannedMethod
    ) -> PlannedMethod | None:
        """What is left to do of a run: all of it, its scores, a look at its data, or nothing."""
        key = run_key(board.name, method.name, point.values, seed)
        # A refit must not cost the user an encoder.
        keep = self._request.keep or bool(
            key in self.stored and kept_output_file(self._store, self.stored[key])
        )
        method, run = replace(method, keep=keep), (method.name, seed, _data(board.definition, point.values))
        offers = sorted(self._own.get(run, ()), key=lambda record: record.key != key)
        offers = [record for record in offers if same_libraries(record.libraries)]
        # References are the same for everyone. A network takes longer than most methods, and so does a
        # regression on images. Where the plain regression is the ceiling, it is quicker to fit than to look up.
        is_worth_it = point.task.ceiling not in ON_EVERY_BOARD and method.name != FLOOR and not keep
        if is_shared := method.about.needs_truth and (method.about.on_request or is_worth_it):
            offers += self._published(point.task.stream_name).get(run, ())
        offers = [
            r
            for r in offers
            if self._is_trusted(r, board, method) and self.has_same_fit(r, board, point, method)
        ]
        for record in offers:
            is_kept = is_shared or record.status != "ok" or kept_output_file(self._store, record)
            if self._has_all_scores(record, board, point) and (is_kept or not keep):
                self.found[key] = (fresh := board.restated(record, point.values)), record
                is_sure = board.has_bundled_data and same_libraries(record.libraries)
                return None if is_sure else replace(method, earlier=fresh)
        for record in () if self._request.scheduler else offers:
            if record.status == "ok" and (kept := kept_output_file(self._store, record)):
                self.found[key] = (fresh := board.restated(record, point.values)), record
                return replace(method, earlier=fresh, kept=kept)
        return method

    def has_same_fit(self, record: Record, board: PlannedBoard, point: Point, method: PlannedMethod) -> bool:
        """As far as can be seen."""
        return (
            not (record.failed or record.retry or record.external or record.superseded)
            and _data(record.task_definition, record.point) == _data(board.definition, point.values)
            and record.task_version == point.task.version
            and not record.told_otherwise(board.definition | point.values)
            and record.method_parameters == method.parameters
            and record.source_hash == method.plugin.source_hash
            and all(
                name in self._methods and self._version(self._methods[name]) == v
                for name, v in record.wraps.items()
            )
            and all(self._digest(Path(name)) == found for name, found in record.inputs.items())
        )

    def _is_resumed(self, record: Record) -> bool:
        return record in self.journal or self._request.resume

    def _is_trusted(self, record: Record, board: PlannedBoard, method: PlannedMethod) -> bool:
        entries = [method.spec.entry, *map(self._methods.get, record.wraps)]
        is_bundled = board.has_bundled_data and all(entry and entry.plugin.bundled for entry in entries)
        return self._is_resumed(record) or (is_bundled and not self._request.force)

    def _has_all_scores(self, record: Record, board: PlannedBoard, point: Point) -> bool:
        if record.status != "ok":
            return board.metric_versions.items() <= record.metric_versions.items()
        return (
            record.message is None  # Or a metric has failed.
            and board.metric_versions.items() <= record.metric_versions.items()
            and (self._is_resumed(record) or all(entry.plugin.bundled for entry in board.metrics))
            and (record.role != "floor" or point.task.illustrate == _is_illustrated(record))
        )


def _is_illustrated(record: Record) -> bool:
    return not record.diagnostics.get("extra", {}).keys().isdisjoint(("sample", "images"))


def _by_run(records: list[Record]) -> dict[tuple[str, int, str], list[Record]]:
    runs: dict[tuple[str, int, str], list[Record]] = {}
    for record in records:
        if not record.sealed:  # To repeat one is to fit it again, with its seed known.
            run = record.method, record.seed, _data(record.task_definition, record.point)
            runs.setdefault(run, []).append(record)
    return runs


def _data(definition: dict[str, Any], point: dict[str, Any]) -> str:
    """What shapes the data at one point of a task."""
    return json.dumps(data_keys(at_point(definition, point)), sort_keys=True)
