"""The pages of the site that span boards. Each task's own is in ``task``."""

from collections.abc import Sequence

from crlbench._reports.comparison import as_csv
from crlbench._reports.groups import Group, Groups
from crlbench._reports.html.addresses import FRONT, address
from crlbench._reports.html.choices import choices_script
from crlbench._reports.html.method import method_facts
from crlbench._reports.html.rendering import download, render, static
from crlbench._reports.html.suite import Line, lines, run_command, selection
from crlbench._reports.latex.comparison import comparison_latex
from crlbench._reports.overview import Overview, ranked_boards
from crlbench._reports.wording import natural_order
from crlbench._text.file_names import file_stem

_STATIC = ("site.css", "site.js", "compare.js", "chart.js")


def site_pages(boards: Sequence[Overview], groups: Groups) -> dict[str, str]:
    """By path, with the front page first. The boards are in order."""
    names = sorted({method for board in boards for method in board.entrants}, key=natural_order)
    methods = [method_facts(name, boards) for name in names]
    rankings = {group.name: lines(group) for group in groups.all}
    shared = {"groups": groups, "rankings": rankings, "boards": ranked_boards(boards), "methods": methods}
    pages = {FRONT: render("front.html", FRONT, **shared)}
    for name in ("tasks", "methods", "compare", "about"):
        pages[f"site/{name}.html"] = render(f"{name}.html", f"site/{name}.html", **shared)
    for group in groups.all:
        pages[address("suites", group.name)] = _suite_page(group, rankings[group.name])
    whole = [
        group
        for group in groups.all
        if not group.missing and (group.frozen or (not group.is_suite and group in groups.leading))
    ]
    for facts in methods:
        standings = [(g, line) for g in whole for line in rankings[g.name] if line.method == facts["name"]]
        path = address("methods", facts["name"])
        pages[path] = render("method.html", path, standings=standings, **facts)
    pages["site/data.js"] = choices_script(boards, groups.all, rankings, methods)
    return pages | {f"site/{name}": static(name) for name in _STATIC}


def _suite_page(group: Group, ranking: list[Line]) -> str:
    comparison = group.comparison
    return render(
        "suite.html",
        address("suites", group.name),
        group=group,
        lines=ranking,
        scales={k: v for b in group.boards for k, v in b.ranking.explaining(b.ranking.metric).items()},
        notes=[*comparison.task_notes(str, str), *comparison.mixed_versions(str)],
        metrics=comparison.metrics(str),
        stem=file_stem(group.name),
        selection=selection(group),
        command=run_command(group),
        csv=download(as_csv(comparison.numbers())),
        latex=download(comparison_latex(comparison)),
    )
