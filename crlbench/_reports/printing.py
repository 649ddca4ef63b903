"""What ``crlbench compare`` prints and draws."""

from pathlib import Path

from crlbench._reports.comparison import Comparison, as_csv
from crlbench._reports.latex.comparison import comparison_latex, versus_latex
from crlbench._reports.markdown.comparison import comparison_markdown, versus_markdown
from crlbench._reports.versus import Versus
from crlbench._text.escaping import one_line

Report = Comparison | Versus | dict[str, Comparison]  # The last has one for each track.


def printed(report: Report, form: str) -> tuple[str, str]:
    """The tables, and the notes that a CSV file has no place for."""
    if isinstance(report, dict):
        return _tracks(report, form)
    if form == "csv":
        citation = (report.comparison if isinstance(report, Versus) else report).citation
        return as_csv(report.numbers()), "\n".join([*report.notes(one_line, one_line), one_line(citation)])
    if isinstance(report, Versus):
        return (versus_latex if form == "latex" else versus_markdown)(report), ""
    return (comparison_latex if form == "latex" else comparison_markdown)(report), ""


def _tracks(tracks: dict[str, Comparison], form: str) -> tuple[str, str]:
    tables = {name: printed(comparison, form) for name, comparison in tracks.items()}
    if form != "csv":
        heading = "\\par\\bigskip\\noindent\\textbf{{{}}}\\par\\nobreak\n" if form == "latex" else "## {}\n\n"
        return "\n".join(heading.format(name) + table for name, (table, _) in tables.items()), ""
    rows = []
    for name, comparison in tracks.items():
        header, *lines = comparison.numbers()
        rows += [{"track": name} | dict(zip(header, line, strict=True)) for line in lines]
    last = [key for key in ("overall", "rank", "sealed_on") if any(key in row for row in rows)]
    columns = [*dict.fromkeys(key for row in rows for key in row if key not in last), *last]
    notes = "\n".join(f"{name}:\n{text}" for name, (_, text) in tables.items())
    return as_csv([columns, *([row.get(key) for key in columns] for row in rows)]), notes


def write_figures(report: Report, path: Path) -> None:
    """Each track's goes in a file of its own, with its name after the stem."""
    from crlbench._reports.figures.comparison import write_figure

    if isinstance(report, dict):
        for name, comparison in report.items():
            write_figure(comparison, path.parent / f"{path.stem}-{name}{path.suffix}")
    else:
        write_figure(report.comparison if isinstance(report, Versus) else report, path)
