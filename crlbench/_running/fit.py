"""One fit, and its encoding, in the process in which a method's code runs. The truth reaches only a reference."""

import contextlib
import importlib
import os
import pickle
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from crlbench._contracts.arrays import Array, Rows
from crlbench._contracts.checking import CheckedEncoder, InvalidEncoder
from crlbench._contracts.data import Data
from crlbench._contracts.encoders import Diagnostics, LinearEncoder
from crlbench._contracts.methods import about_of, check_takes
from crlbench._errors import NotApplicable, Unavailable
from crlbench._processes.file_log import FileUse, digest, file_log
from crlbench._processes.remote import RemoteError, ask_parent
from crlbench._registry.plugins import Entry, explain
from crlbench._registry.sources import source_files, version_of
from crlbench._registry.specs import MethodSpec, defaults_of, method_scope
from crlbench._running.seeding import seeded_globals


@dataclass(frozen=True)
class FitRequest:
    spec: MethodSpec
    parameters: dict[str, Any]  # As the record will state them.
    method_seed: int  # These are digests, from which the seed of the data cannot be told.
    globals_seed: int
    kind: type[Data]
    described: dict[str, object]  # The attributes of the data that need no rows.
    latents: Sequence[Array] | None = None  # For a method that declares that it needs the truth.


@dataclass(frozen=True)
class Fitted:
    seconds: float
    linear: LinearEncoder | None  # Any other encoder stays where it is, and is sent rows.
    diagnostics: Diagnostics
    score_departure: str


class RunEnded(RemoteError):
    """With the status, the message, and whether the run should be tried again although it did not fail."""


class Fit:
    """``ask`` gets the data from whoever holds them."""

    def __init__(self, request: FitRequest, ask: Callable[[str], Any]) -> None:
        self._request, self._ask, self._waited = request, ask, 0.0
        self.data = request.kind._adopt(request.described | {"_ask": self._timed_ask})
        self.wraps: dict[str, str] = {}

    def _timed_ask(self, question: str) -> Any:
        start = time.perf_counter()
        answer = self._ask(question)
        self._waited += time.perf_counter() - start
        return answer

    def _method_code(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds each call of the method."""
        return method_scope(self._request.spec.plugins, self.wraps)

    def fit(self) -> Fitted:
        request, data = self._request, self.data
        truth = () if request.latents is None else (request.latents,)
        with self._method_code(), seeded_globals(np.random.default_rng(request.globals_seed)):
            start = time.perf_counter()
            method: Any = request.spec.build()
            check_takes(about_of(method), request.kind)
            encoder = method.fit(data, np.random.default_rng(request.method_seed), *truth)
            seconds, about = time.perf_counter() - start - self._waited, about_of(method)
            self.checked = checked = CheckedEncoder(encoder, data, stored_input=about.stored_input)
        return Fitted(round(seconds, 6), checked.linear, checked.diagnostics, about.score_departure)

    def encode(self, rows: Rows) -> Array:
        """The output may hold NaN, which is no fault on rows that belong to no environment."""
        with self._method_code():
            return self.checked(rows, finite=False)


class IsolatedFit(Fit):
    """In a process of its own, where every way of failing becomes a status."""

    def __init__(self, request: FitRequest) -> None:
        file_log()
        super().__init__(request, ask_parent)
        if sys.platform != "win32":  # A fork of this process cannot ask.
            os.register_at_fork(before=self.data.__getstate__)
        self._began = time.time()

    def prepare(self, working: Path, temporary: Path) -> None:
        """The imports are off the clock, and in the user's own folder."""
        with self._method_code():
            self._hash, self._sources = import_method(self._request.spec.entry)
            if self._request.spec.parameters() != self._request.parameters:
                raise RuntimeError(
                    "the method's defaults are not those that the run was planned with. "
                    "If you edited it, restart Python"
                )
        os.chdir(working)
        tempfile.tempdir = str(temporary)

    def pickled_encoder(self) -> bytes:
        from crlbench._registry.objects import pickled

        pickle.loads(content := pickled(self.checked.encoder))  # Better to hear now that it cannot be loaded.
        return content

    def provenance(self, planned_at: float) -> tuple[str | None, dict[str, str], FileUse]:
        """The hash of outside code, the methods that it looked up, and the other files that it read and wrote."""
        use = file_log().use(planned_at, self._began)
        # A helper that the fit imported after an edit may not be the one that was hashed.
        edited = any(digest(path) != self._sources[path] for path in use.shared & self._sources.keys())
        others = use.renamed(lambda path: None if path in self._sources else path)
        return self._hash and self._hash + "-edited" * edited, self.wraps, others

    @contextlib.contextmanager
    def _method_code(self) -> Iterator[None]:
        try:
            with super()._method_code():
                yield
        except InvalidEncoder as error:
            raise RunEnded("invalid", str(error), False) from None
        except NotApplicable as reason:
            message = str(reason) or "the method says that it does not apply"
            raise RunEnded("skipped", message, isinstance(reason, Unavailable)) from None
        except BaseException as error:
            traceback.print_exc()
            exited = isinstance(error, SystemExit) and f"the method called sys.exit({error.code!r})"
            raise RunEnded("error", exited or explain(error), False) from None
        finally:
            sys.stdout.flush()


def preload(entry: Entry) -> None:
    for module in about_of(entry.load()).preload:
        importlib.import_module(module)


@cache
def import_method(entry: Entry) -> tuple[str | None, dict[Path, str]]:
    """Import what the method needs, and fill the caches. Of outside code, return the hash and each file's digest."""
    file_log()
    preload(entry)
    defaults_of(entry)
    with seeded_globals(np.random.default_rng(0)):
        files = {path.resolve(): digest(path) for path in source_files(entry)}
        return None if entry.plugin.bundled else version_of(entry), files
