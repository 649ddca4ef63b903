"""Finding a task's table of keys, in a plugin or in a file."""

import copy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crlbench._errors import InputError, logger, suggestion
from crlbench._registry.catalogue import Catalogue
from crlbench._registry.plugins import Entry
from crlbench._tasks.core import CORE_2, FROZEN, TRACKS
from crlbench._text.encoding import ENCODING_NAMES, encoding_of

LARGEST_FILE = 8 * 2**20


def read_task_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read the task file {path}: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise InputError(f"the task file {path} is larger than the limit of {LARGEST_FILE // 2**20} MiB.")
    if (encoding := encoding_of(content)) is None:
        raise InputError(f"{path} is not text in {ENCODING_NAMES}. Save it as UTF-8.")
    try:
        return tomllib.loads(content.decode(encoding).replace("\r\n", "\n").replace("\r", "\n"))
    except (tomllib.TOMLDecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def registered_table(entry: Entry) -> dict[str, Any]:
    value = entry.load()
    table = copy.deepcopy(dict(value)) if isinstance(value, Mapping) else read_task_file(value)
    if table.setdefault("name", entry.name) != entry.name:
        raise InputError(f"plugin {entry.plugin} offers the task {table['name']!r} as {entry.name!r}.")
    return table


def registered_tables(catalogue: Catalogue) -> dict[str, dict[str, Any]]:
    """Every registered task that can be read."""
    tables = {}
    for name, entry in catalogue.entries("tasks").items():
        try:
            tables[name] = registered_table(entry)
        except InputError as error:
            logger.warning("the %s of plugin %s is left out: %s", entry, entry.plugin, error)
    return tables


def suites(catalogue: Catalogue) -> dict[str, list[str]]:
    """The names of each suite's tasks."""
    result: dict[str, list[str]] = {}
    for name, table in registered_tables(catalogue).items():
        if isinstance(suite := table.get("suite"), str):
            result.setdefault(suite, []).append(name)
    result |= {name: list(suite.tasks) for name, suite in FROZEN.items()}  # No other task can join these.
    result[CORE_2] = [task for track in TRACKS for task in track.tasks]
    return dict(sorted(result.items()))


def suite_tasks(name: str, catalogue: Catalogue) -> list[str]:
    known = suites(catalogue)
    if name not in known:
        raise InputError(f"unknown suite {name!r}. {suggestion(name, known)} A plugin's own need --plugin.")
    return known[name]
