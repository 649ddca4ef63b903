"""What ``crlbench describe`` says. It is Markdown, so the manual's catalogue is made of the same text."""

import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crlbench._authoring.listing import WIDTH, plugin_row
from crlbench._contracts.methods import About, about_of
from crlbench._errors import InputError, suggestion
from crlbench._registry.catalogue import Catalogue
from crlbench._registry.documentation import SECTIONS, documentation, prose
from crlbench._registry.hooks import KINDS, singular
from crlbench._registry.parameters import REQUIRED, parameters_of, plain
from crlbench._registry.plugins import Entry
from crlbench._tasks.files import read_task_file, registered_table, suites
from crlbench._text.values import format_value

_PROSE_KEYS = ("name", "description", "setting", "credit", "identifiable")


def describe(name: str, catalogue: Catalogue) -> str:
    """Everything of that name, since a mixer and a task, say, may share one."""
    if name.lower().endswith(".toml") and name not in catalogue.entries("tasks"):
        return _describe_file(name, catalogue)
    sections = [
        f"# {name} ({singular(kind)}, from the plugin {entry.plugin})\n\n{describe_entry(entry)}"
        for kind in KINDS
        if (entry := catalogue.entries(kind).get(name))
    ]
    known_suites = suites(catalogue)
    if name in known_suites:
        sections.append(f"# {name} (suite)\n\n{_paragraph('Tasks: ' + ', '.join(known_suites[name]) + '.')}")
    if name in catalogue.references:
        sections.append(f"# {name} (reference row)\n\n{documentation(catalogue.references[name].load())}")
    for plugin in [] if sections else catalogue.plugins:
        if plugin.name == name:
            sections.append(
                "# {} (plugin)\n\n{state}: {detail}".format(plugin, **plugin_row(plugin, catalogue))
            )
    if not sections:
        known = {*known_suites, *(known for kind in KINDS for known in catalogue.entries(kind))}
        hint = suggestion(name, known)
        raise InputError(
            f"nothing is named {name!r}. {hint if hint.endswith('?') else 'See `crlbench list`.'}"
        )
    return "\n\n".join(sections)


def describe_entry(entry: Entry) -> str:
    if entry.kind == "tasks":
        return _describe_task(registered_table(entry))
    factory = entry.load()
    about = about_of(factory)
    meanings = _meanings(factory)
    parameters = {
        name: f"`{name}` (required)" if item.default is REQUIRED else _setting(name, plain(item.default))
        for name, item in parameters_of(factory).items()
    }
    facts = {
        "Takes": ", ".join(kind.kind for kind in about.takes) * (about.takes != About().takes),
        "Assumes": about.assumes,
        "Cite": about.cite,
        "Code": about.code,
        "Departures": about.departures,
        "Effect on the score": about.score_departure,
        "Advantage": "It was developed on the standard tasks." * about.developed_on_tasks,
        "Resources": ", ".join([f"{about.threads} threads"] * (about.threads > 1) + ["a GPU"] * about.gpu),
        "Parameters": "" if meanings else ", ".join(parameters.values()),
    }
    items = [_paragraph(f"- {label}: {text}", "  ") for label, text in facts.items() if text]
    if meanings:
        items.append("- Parameters:")
        for name, setting in parameters.items():
            items.append(
                _paragraph(f"  - {setting}" + f": {meanings.get(name)}" * (name in meanings), "    ")
            )
    return "\n\n".join(part for part in (prose(factory), "\n".join(items)) if part)


def _meanings(factory: object) -> dict[str, str]:
    """What the docstrings of a class and of its bases say about each parameter."""
    meanings: dict[str, str] = {}
    for base in reversed(getattr(factory, "__mro__", [factory])):
        for part in documentation(base).split("\n\n"):
            if part.startswith(SECTIONS):
                pairs = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", part, re.MULTILINE)
                meanings |= {name: " ".join(text.split()) for name, text in pairs}
    return meanings


def _describe_file(path: str, catalogue: Catalogue) -> str:
    from crlbench._tasks.loading import load_task

    return f"# {load_task(path, catalogue).task.name} (task)\n\n{_describe_task(read_task_file(Path(path)))}"


def _describe_task(table: Mapping[str, Any]) -> str:
    settings = _flat({key: value for key, value in table.items() if key not in _PROSE_KEYS})
    theory = f"Identifiable: {table['identifiable']}" if table.get("identifiable") else None
    parts = (table.get("description"), theory, table.get("credit"), f"Keys: {', '.join(settings)}.")
    return "\n\n".join(_paragraph(str(part)) for part in parts if part)


def _flat(table: Mapping[str, Any], prefix: str = "") -> list[str]:
    settings = []
    for key, value in table.items():
        nested = isinstance(value, Mapping)
        settings += _flat(value, f"{prefix}{key}.") if nested else [_setting(f"{prefix}{key}", plain(value))]
    return settings


def _setting(name: str, value: Any) -> str:
    return f"`{name}`" if value is None else f"`{name}={format_value(value)}`"


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
