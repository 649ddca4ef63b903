"""What ``crlbench list`` shows. It imports no lazy entry."""

import textwrap
from typing import Any, cast

from crlbench._registry.catalogue import Catalogue
from crlbench._registry.documentation import documentation
from crlbench._registry.hooks import Kind
from crlbench._registry.plugins import Entry, Plugin, provided
from crlbench._tasks.files import registered_tables, suites

Row = dict[str, Any]

WIDTH = 110


def rows_of(kind: str, catalogue: Catalogue) -> list[Row]:
    rows: list[Row]
    if kind == "tasks":
        rows = [
            {"name": name, "suite": str(table.get("suite", "")), "summary": str(table.get("setting", ""))}
            for name, table in registered_tables(catalogue).items()
        ]
        rows.sort(key=lambda row: row["suite"])
    elif kind == "suites":
        return [{"kind": kind, "name": name, "tasks": tasks} for name, tasks in suites(catalogue).items()]
    elif kind == "plugins":
        rows = [plugin_row(plugin, catalogue) for plugin in catalogue.plugins]
    else:
        entries = catalogue.entries(cast(Kind, kind)).values()
        rows = [{"name": e.name, "plugin": e.plugin.name, "summary": _summary(e)} for e in entries]
    return [{"kind": kind} | row for row in rows]


def plugin_row(plugin: Plugin, catalogue: Catalogue) -> Row:
    if plugin in catalogue.broken:
        state, detail = "broken", catalogue.broken[plugin]
    elif disputed := catalogue.disputed(plugin):
        state, detail = "conflict", f"another plugin also claims the {', '.join(map(str, disputed))}"
    else:
        offers = {kind: names for kind, names in provided(plugin).items() if names}
        state = "ok"
        detail = ", ".join(offers["methods"] if list(offers) == ["methods"] else offers)
    return {
        "name": plugin.name,
        "distribution": plugin.distribution,
        "version": plugin.version,
        "state": state,
        "detail": detail,
    }


def _summary(entry: Entry) -> str:
    value = entry.value
    return value if isinstance(value, str) else documentation(value).partition("\n")[0]


def as_table(rows: list[Row]) -> str:
    from tabulate import tabulate

    cells = [{key: _cell(value) for key, value in row.items() if key != "kind"} for row in rows]
    return tabulate(cells, headers="keys", disable_numparse=True)


def _cell(value: object) -> str:
    if isinstance(value, list):
        return textwrap.fill(", ".join(value), WIDTH - 15, break_on_hyphens=False)
    return printable("" if value is None else str(value))


def as_overview(rows: list[Row]) -> str:
    names: dict[str, list[str]] = {}
    for row in rows:
        state = row.get("state", "ok")
        names.setdefault(row["kind"], []).append(
            printable(row["name"]) + ("" if state == "ok" else f" ({state})")
        )
    wrapper = textwrap.TextWrapper(WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    sections = [f"{kind}\n{wrapper.fill(', '.join(its_names))}" for kind, its_names in names.items()]
    return "\n".join([*sections, "", "`crlbench list KIND` and `crlbench describe NAME` say more."])


def printable(text: str) -> str:
    """A plugin's text cannot drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
