"""The words that follow a method's name on the site, where a printed table has a sign."""

from collections.abc import Sequence

from crlbench._reports.board import Row
from crlbench._reports.entrants import Entrant

TAGS = {
    "ours": "One of crlbench's own methods. It was developed on these tasks, which is an advantage.",
    "developed here": "Its authors developed it on these tasks, which is an advantage.",
    "told": "It read side information that a task reveals, such as the targets or the graph.",
    "departs": (
        "It departs from its paper in a way that changes the score, such as a far shorter training. See its page."
    ),
    "falls short sealed": "It did worse on secret seeds, beyond chance, and where that is so its scores are of those.",
    "sealed": "It has runs only on secret seeds, and is read against the floor on those.",
    "shares files": "A run read a file that another may have written, so its seeds may not be independent.",
    "external": "It ran outside the harness, which scored its output but did not see it fit.",
}


def tags(rows: Sequence[Row], entrant: Entrant) -> list[str]:
    """Of one method's rows."""
    is_ours = bool(entrant.plugin and entrant.plugin.distribution == "crlbench")
    found = {
        "ours" if is_ours else "developed here": any(row.developed_on_tasks for row in rows),
        "told": any(row.told for row in rows),
        "departs": any(row.departure for row in rows),
        "falls short sealed": any(row.falls_short for row in rows),
        "sealed": any(row.is_only_sealed for row in rows),
        "shares files": any(row.shared_files for row in rows),
        "external": entrant.external,
    }
    return [tag for tag, holds in found.items() if holds]
