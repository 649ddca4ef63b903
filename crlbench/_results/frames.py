"""Records as a table."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crlbench._results.published import beside, published_records
from crlbench._results.record import Record
from crlbench._results.selection import current
from crlbench._results.store import Store
from crlbench._text.escaping import csv_text

if TYPE_CHECKING:
    import pandas as pd

_LEADING = ("task", "method", "seed", "status", "mcc", "mcc_within", "mcc_strict", "mcc_worst", "amari")
_TRAILING = ("fit_seconds", "message", "external", "sealed", "outdated", "published")


def load_results(out: str | PathLike[str] = "results", *, published: bool = False) -> "pd.DataFrame":
    """One row for each stored run.

    The columns are ``task``, ``method``, ``seed``, ``status``, each metric, each swept key, each parameter of a
    method, ``fit_seconds``, ``message``, ``external``, ``sealed``, ``published``, and ``outdated``, which is true
    for a run that its board leaves out because later runs have another version of the task, the method or a metric.
    A metric or parameter whose name is taken becomes ``metric.NAME`` or ``parameter.NAME``.

    Args:
        out: The results folder.
        published: Whether to add the published runs, in which case the folder need not exist. One is ``outdated``
            if you have run its method on that task, or if your runs there are of another version or other data.
    """
    store = Store(Path(out))
    return as_frame(store.load(), published_records()) if published else as_frame(store.load_some())


def as_frame(records: Sequence[Record], published: Sequence[Record] = ()) -> "pd.DataFrame":
    import pandas as pd

    standing = current(records)[0]
    usable = {id(record) for record in (*standing, *beside(current(published)[0], standing))}
    everything, fixed = [*records, *published], {*_LEADING[:4], *_TRAILING}
    taken = {
        *_LEADING,
        *_TRAILING,
        *(name for record in everything for name in (*record.metrics, *record.point)),
    }
    rows: list[dict[str, Any]] = []
    for index, record in enumerate(everything):
        row = {(f"metric.{k}" if k in fixed else k): value for k, value in record.metrics.items()}
        row |= {
            (f"parameter.{k}" if k in taken else k): value for k, value in record.method_parameters.items()
        }
        row |= record.point | {"outdated": id(record) not in usable, "published": index >= len(records)}
        rows.append(row | {name: getattr(record, name) for name in fixed - {"outdated", "published"}})
    others = {name for row in rows for name in row} - {*_LEADING, *_TRAILING}
    in_order = sorted(others, key=lambda name: (name not in taken, name))
    return pd.DataFrame(rows, columns=[*_LEADING, *in_order, *_TRAILING])


def as_csv(records: Sequence[Record]) -> str:
    frame = as_frame(records).map(lambda value: csv_text(value) if isinstance(value, str) else value)
    return frame.rename(columns=csv_text).to_csv(index=False, lineterminator="\n")


def as_json(records: Sequence[Record]) -> str:
    return "[\n" + ",\n".join(json.dumps(record.model_dump()) for record in records) + "\n]"
