"""The template engine. Whatever a record holds reaches a page as text, or as a link to a web address."""

import os
import posixpath
import re
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup, escape

from crlbench import __version__
from crlbench._reports.columns import SOLVED_WITHIN
from crlbench._reports.html.addresses import address
from crlbench._reports.html.tags import TAGS
from crlbench._reports.ranking import LEVEL
from crlbench._reports.wording import count, reference_words, seconds
from crlbench._text.escaping import one_line
from crlbench._text.values import format_value

_END = r"[\w/)]"  # So that the full stop after an address is no part of it.
_MARKED = re.compile(
    rf"`(?P<code>[^`]+)`|arXiv:(?P<arxiv>\d{{4}}\.\d{{4,5}})|doi:(?P<doi>10\.[\w./()-]+{_END})"
    r"|(?P<web>https?://[\w./?=&%#~+-]*[\w/])"
)
_HOSTS = {"arxiv": "https://arxiv.org/abs/", "doi": "https://doi.org/", "web": ""}


def render(template: str, path: str, **values: Any) -> str:
    """The page that will lie at ``path``. Its links are relative, so the site works from any folder or address."""

    def to(target: str) -> str:
        return quote(posixpath.relpath(f"/{target}", posixpath.dirname(f"/{path}")))

    def page(kind: str, name: str) -> str:
        return to(address(kind, name))

    def view(**choices: str) -> str:
        query = urlencode({key: one_line(name) for key, name in choices.items()})
        return f"{to('site/compare.html')}#{query}"

    return _environment().get_template(template).render(to=to, page=page, view=view, here=path, **values)


def static(name: str) -> str:
    return jinja2.PackageLoader(__package__, "static").get_source(_environment(), name)[0]


def download(text: str) -> str:
    """An address that holds the file, so that a table needs none beside its page."""
    return f"data:text/plain;charset=utf-8,{quote(text, safe=',:;=+/', errors='backslashreplace')}"


def _prose(text: str) -> Markup:
    """With its code set as code, and its papers linked."""
    text, parts, done = one_line(text), [], 0
    for found in _MARKED.finditer(text):
        kind = str(found.lastgroup)
        if kind == "code":
            marked = Markup("<code>{}</code>").format(found[kind])
        else:
            marked = Markup('<a href="{}">{}</a>').format(_HOSTS[kind] + found[kind], found[0])
        parts += [escape(text[done : found.start()]), marked]
        done = found.end()
    return Markup().join([*parts, text[done:]])


@cache
def _environment() -> jinja2.Environment:
    # Compiling the templates takes longer than filling them, so they are kept where Python keeps its own.
    compiled = Path(__file__).with_name("__pycache__")
    environment = jinja2.Environment(
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(compiled))
        if os.access(compiled, os.W_OK)
        else None,
        loader=jinja2.PackageLoader(__package__),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: one_line(value) if type(value) is str else value,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"prose": _prose, "counted": count, "seconds": seconds, "setting": format_value}
    environment.globals |= {"version": __version__, "reference_words": reference_words, "TAGS": TAGS}
    environment.globals |= {"SOLVED_WITHIN": SOLVED_WITHIN, "LEVEL": LEVEL}
    return environment
