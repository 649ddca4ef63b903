"""The published records, and which of them may stand beside a user's own."""

import tarfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from crlbench._errors import InputError, summarise
from crlbench._results.packing import unpack
from crlbench._results.record import Record, same_data
from crlbench._results.store import PACKED
from crlbench._tasks.keys import data_keys
from crlbench._text.file_names import file_stem

# A wheel has the archive, which hatch_build.py makes from the folder. A checkout has the folder alone.
ARCHIVE = Path(__file__).with_name("published.tar.xz")
FOLDER = Path(__file__).parents[2] / "leaderboards" / "records"


def published_records(boards: Collection[str] | None = None, *, brief: bool = False) -> list[Record]:
    """The records of some of the published boards, or of all. ``brief`` is that of ``unpack``."""
    wanted = None if boards is None else {file_stem(board) + PACKED for board in boards}
    archived = _archived(ARCHIVE) if ARCHIVE.is_file() else {}
    paths = archived or FOLDER.glob(f"*{PACKED}")
    records: list[Record] = []
    for path in sorted((p for p in paths if wanted is None or p.name in wanted), key=lambda p: p.name):
        try:
            records += unpack(archived[path] if archived else path.read_bytes(), path, brief=brief)
        except ValueError as error:
            raise InputError(f"cannot read the published records {path}: {summarise(error)}") from None
    return records


@cache
def _archived(path: Path) -> dict[Path, bytes]:
    with tarfile.open(path) as archive:
        return {path / own.name: file.read() for own in archive if (file := archive.extractfile(own))}


def beside(published: Sequence[Record], own: Sequence[Record]) -> Iterator[Record]:
    """Those that match the user's records in every metric, of methods that those lack. Both are sorted by key."""
    boards = {task: list(runs) for task, runs in groupby(own, lambda record: record.task)}
    for task, group in groupby(published, lambda record: record.task):
        runs, mine = list(group), boards.get(task, [])
        if not mine or not mismatch_with_runs(runs, mine, None):
            tried = {record.method for record in mine}
            yield from (record for record in runs if record.method not in tried)


def mismatch(
    published: Sequence[Record], version: int, definition: dict[str, Any], metric_versions: Mapping[str, str]
) -> str | None:
    """Why one board's published records are not of this task and these metrics, or None if they are."""
    if published[0].task_version != version:
        return f"they are of version {published[0].task_version} of the task, not {version}"
    if published[0].data_definition != data_keys(definition):
        return "they are of another definition of the task"
    theirs = {name: used for record in published for name, used in record.metric_versions.items()}
    for name, used in sorted(metric_versions.items()):
        if theirs.get(name, used) != used:
            return f"they were scored with version {theirs[name]} of {name}, not {used}"
    return None


def mismatch_with_runs(published: Sequence[Record], own: Sequence[Record], metric: str | None) -> str | None:
    """Why they cannot stand beside the user's current records of that board, in one metric or in all."""
    versions = {k: v for record in own for k, v in record.metric_versions.items() if metric in (None, k)}
    if reason := mismatch(published, own[0].task_version, own[0].task_definition, versions):
        return reason
    fingerprints = {record.key[2:]: record.data_fingerprint for record in own if record.data_fingerprint}
    if all(same_data(record.data_fingerprint, fingerprints.get(record.key[2:])) for record in published):
        return None
    return "the fingerprint of their data is not that of yours, perhaps because NumPy's version differs"
