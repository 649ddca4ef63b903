"""What a plugin's docstrings say."""

import inspect

SECTIONS = ("Attributes:", "Args:")


def documentation(value: object) -> str:
    """The docstring, unless it is the signature that ``dataclass`` writes in place of one."""
    value = getattr(value, "func", value)  # Of a partial.
    text = inspect.cleandoc(getattr(value, "__doc__", None) or "")
    return "" if text.startswith(f"{getattr(value, '__name__', '')}(") else text


def prose(value: object) -> str:
    """The docstring without its parameters and examples."""
    parts = documentation(value).split("\n\n")
    return "\n\n".join(part for part in parts if not part.startswith((*SECTIONS, ">>>")))
