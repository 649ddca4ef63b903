"""Where each page of the site lies, from the results folder."""

from crlbench._text.file_names import file_stem

FRONT = "index.html"


def address(kind: str, name: str) -> str:
    """``kind`` is tasks, methods or suites. Names that differ in case alone get two files on any disk."""
    return f"site/{kind}/{file_stem(name if name == name.lower() else f'{name} ')}.html"
