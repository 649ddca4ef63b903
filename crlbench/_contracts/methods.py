"""What a method is, and what it may declare."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from crlbench._contracts.data import Data
from crlbench._contracts.encoders import Encoder
from crlbench._contracts.environments import Environments
from crlbench._errors import NotApplicable


class Method(Protocol):
    """A way to recover latents. Its constructor's keywords are its parameters."""

    def fit(self, data: Any, rng: np.random.Generator) -> Encoder:
        """Learn an encoder, drawing all randomness from ``rng``. Raise ``NotApplicable`` to be skipped.

        ``data`` is of a kind that the method takes, which by default is ``Environments``.
        """
        ...


@dataclass(frozen=True, kw_only=True)
class About:
    """What a method declares, in its class attribute ``about``. All of it is optional.

    Attributes:
        takes: Among ``Environments``, ``Sequences`` and ``Views``. On other data the method is skipped.
        stored_input: Whether the encoder gets rows in their own shape and type, as in ``data.stored``.
        needs_truth: Whether ``fit`` takes the true latents, as a third argument with an array for each entry of
            ``data``. Its row is then a reference, which is not ranked.
        assumes: What must be true of the data.
        cite: Whom to cite. The site links an "arXiv:…", a "doi:…" or a web address in it.
        code: The web address of the code that it follows, as a rule its authors'.
        departures: Where the implementation differs from the publication.
        score_departure: One sentence on a departure that changes the score. Boards mark the row, and print it.
        developed_on_tasks: Whether its design or defaults were chosen on crlbench's tasks. Boards mark the row.
        on_request: Whether the method is so slow that it runs only when named, or on a task that asks for it.
        threads: How many threads a fit can use. It gets at most the machine's cores.
        gpu: Whether a fit uses the GPU. Such fits run one at a time.
        preload: Modules to import before the clock starts, for a ``fit`` that imports them itself.
    """

    takes: tuple[type[Data], ...] = (Environments,)
    stored_input: bool = False
    needs_truth: bool = False
    assumes: str = ""
    cite: str = ""
    code: str = ""
    departures: str = ""
    score_departure: str = ""
    developed_on_tasks: bool = False
    on_request: bool = False
    threads: int = 1
    gpu: bool = False
    preload: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.threads, int) or self.threads < 1:
            raise ValueError(f"threads must be a positive integer, not {self.threads!r}")
        if isinstance(self.preload, str):
            raise ValueError(f"preload must be a tuple of module names, such as ({self.preload!r},)")
        kinds = self.takes if isinstance(self.takes, tuple | list) else ()
        if not kinds or not all(isinstance(kind, type) and issubclass(kind, Data) for kind in kinds):
            raise ValueError(f"takes must be a tuple such as (crlbench.Sequences,), not {self.takes!r}")


def check_takes(about: About, kind: type[Data]) -> None:
    if not issubclass(kind, tuple(about.takes)):
        raise NotApplicable(
            f"takes {' or '.join(each.kind for each in about.takes)}, and these are {kind.kind}"
        )


def about_of(method: object) -> About:
    """The declaration of a method or of its class."""
    while isinstance(method, partial):
        method = method.func
    declared = getattr(method, "about", None)
    return declared if isinstance(declared, About) else About()
