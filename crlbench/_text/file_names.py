"""File names for boards and methods. Whatever a name holds, it cannot choose a path."""

import hashlib
import re
from functools import lru_cache

_LONGEST = 80
# Windows reserves the device names in every folder, and README.md is the index.
_RESERVED = re.compile(r"(readme|con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@lru_cache
def file_stem(name: str) -> str:
    """A plain name as it is. Any other loses its odd characters, and gains a hash that keeps it distinct."""
    plain = re.fullmatch(r"[^\W_]([\w.-]*\w)?", name) and len(name.encode(errors="replace")) <= _LONGEST
    if plain and not _RESERVED.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9=_-]+", "-", name)[:_LONGEST].strip("-")
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{readable or 'x'}+{digest}"


def cased_stem(name: str) -> str:
    """As ``file_stem``. Names that differ in letter case alone stay apart where the disk ignores case."""
    return file_stem(name if name == name.lower() else f"{name} ")
