"""Named random streams."""

import hashlib
import json
from collections.abc import Callable

import numpy as np

Streams = Callable[[str], np.random.Generator]  # ``stream``, for one task and seed.
# Sealed seeds are drawn from here up to twice this: too many to try, and still exact in any reader of JSON.
FIRST_SEALED = 2**52


def stream(task: str, seed: int, name: str) -> np.random.Generator:
    """A generator that depends on the base task's name, the seed and the stream's name, and on nothing else."""
    return np.random.default_rng(stream_seed(task, seed, name))


def stream_seed(task: str, seed: int, name: str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps([task, int(seed), name]).encode()).digest(), "big")
