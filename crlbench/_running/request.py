"""The options of a run, checked."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from crlbench._errors import InputError
from crlbench._registry.parameters import complaint
from crlbench._tasks.schema import MOST_SEEDS

# NumPy's numbers are welcome, and strings and booleans are not.
_Number = BeforeValidator(lambda value: value.item() if hasattr(value, "item") else value)
_Whole = Annotated[int, Field(strict=True, le=2**53), _Number]


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    tasks: list[str | Path] = []
    suites: list[str] = []
    methods: list[Any] | None = None  # Specs, classes, objects, or pairs of a label and one of those.
    metrics: list[str] = []
    seeds: Annotated[_Whole, Field(ge=1, le=MOST_SEEDS)] | None = None
    first_seed: Annotated[_Whole, Field(ge=0)] = 0
    overrides: dict[str, Any] = {}
    out: Path = Path("results")
    jobs: Annotated[_Whole, Field(ge=1)] | None = None
    timeout: Annotated[float, Field(strict=True, gt=0), _Number] | None = None
    force: bool = False
    resume: bool = False
    sealed: bool = False
    keep: bool = False
    plugins: list[Path] = []
    shard: str | None = None
    scheduler: str | None = None
    progress: bool = True

    @classmethod
    def of(cls, **options: Any) -> Self:
        try:
            request = cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][0]).replace("_", "-")
            raise InputError(f"--{option} cannot be {first['input']!r}: {complaint([first])}.") from None
        if not request.tasks and not request.suites:
            raise InputError("name a task with --task, or a suite with --suite. `crlbench list` shows them.")
        if request.force and request.resume:
            raise InputError("give --force or --resume, not both.")
        if request.sealed and request.first_seed:
            raise InputError("--sealed draws its own seeds, so leave out --first-seed.")
        request.shard_numbers()
        return request

    def shard_numbers(self) -> tuple[int, int]:
        """I and N of ``--shard I/N``."""
        match = re.fullmatch(r"(\d+)/(\d+)", "1/1" if self.shard is None else self.shard.strip(), re.ASCII)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard must be I/N with I from 1 to N, as in 2/3, not {self.shard!r}.")
        return int(match[1]), int(match[2])
