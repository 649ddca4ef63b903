"""Where each page of the site lies, from the results folder."""

from crlbench._text.file_names import cased_stem

FRONT = "index.html"


def address(kind: str, name: str) -> str:
    """``kind`` is tasks, methods or suites."""
    return f"site/{kind}/{cased_stem(name)}.html"
