"""From simulated latents to observations: the mixer, then sensor noise."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from crlbench._contracts.arrays import Array, Mask, Rows, flat, frozen, real_matrix, real_rows
from crlbench._contracts.moments import blocks
from crlbench._data.part import Part, Sample
from crlbench._data.streams import FIRST_SEALED, stream
from crlbench._errors import InputError
from crlbench._tasks.loading import Point


class Observer:
    """A task's mixer and sensors. Another ``name`` draws another mixer, which may be for fewer ``latents``."""

    def __init__(self, point: Point, seed: int, name: str = "mixer", latents: int | None = None) -> None:
        task, d = point.task, latents or point.task.latents or 0
        self._rng = partial(stream, task.stream_name, seed)
        # A mixer that all public seeds share is public, so a sealed seed draws its own.
        mixer_seed = seed if task.mixer_seed is None or seed >= FIRST_SEALED else task.mixer_seed
        with point.blaming("mixer"):
            rng = stream(task.stream_name, mixer_seed, name)
            self._mixing = mixing = point.component("mixer").draw(d, rng)
            self.matrix: Array | None = (
                None if callable(mixing) else frozen(real_matrix(mixing, "the matrix"))
            )
            if self.matrix is not None and not len(self.matrix) == np.linalg.matrix_rank(self.matrix) == d:
                raise ValueError(f"the matrix of shape {self.matrix.shape} must have {d} independent rows")
            trial = self._mixed(np.ones((2, d)), self._rng("trial"))
            if trial.ndim < 2 or len(trial) != 2 or trial[0].size < d:
                raise ValueError(f"it maps 2 rows to shape {trial.shape}, not (2, m) with m ≥ {d}")
        self.keeps: Callable[[Array], Mask] | None = getattr(mixing, "keeps", None)
        self._shape = trial.shape[1:]
        low, high = np.broadcast_to(task.sensor_noise, 2)
        self._noise: Array = self._rng("sensors").uniform(low, high, self._shape)
        self._dtype = np.dtype(np.float64) if self._noise.any() or trial.dtype.kind == "O" else trial.dtype

    def part(self, samples: Sequence[Sample]) -> Part:
        return Part(samples, self._shape, self._dtype, None if self._noise.any() else self.matrix)

    def part_of(self, latents: Array, name: str) -> Part:
        if len(latents) < 2:
            raise InputError("the mixer keeps fewer than two of the rows.")
        return self.part([Sample.of(latents, partial(self.observations, name))])

    def kept(self, latents: Array) -> Mask:
        return np.asarray(self.keeps(latents)) if self.keeps else np.ones(len(latents), dtype=bool)

    def observe(self, latents: Array, name: str) -> tuple[Array, Rows]:
        """Those of any latents that the mixer is defined on, and their observations."""
        sample = Sample.of(latents, partial(self.observations, name, checked=False))
        with np.errstate(all="ignore"):
            rows = np.concatenate(list(sample.observe(sample)))
        usable = np.isfinite(flat(rows)).all(axis=1) & self.kept(latents)
        return latents[usable], rows[usable]

    def observations(self, name: str, sample: Sample, *, checked: bool = True) -> Iterator[Rows]:
        mixer_rng, sensor_rng = self._rng(f"{name} mixer"), self._rng(f"{name} sensors")
        for at in blocks(sample.count, math.prod(self._shape)):
            if self.matrix is None:
                rows = self._mixed(sample.latents(at), mixer_rng)
                rows = real_rows(rows, "the mixer's output") if checked else rows
            else:
                # The constant latents add up to one offset, which a column of ones carries through the product.
                weights = np.vstack([self.matrix[sample.varying], sample.constants @ self.matrix])
                rows = np.column_stack([sample.values[at], np.ones(len(sample.values[at]))]) @ weights
            yield rows + self._noise * sensor_rng.standard_normal(rows.shape) if self._noise.any() else rows

    def _mixed(self, latents: Array, rng: np.random.Generator) -> Rows:
        if self.matrix is not None:
            return latents @ self.matrix
        random = (
            not isinstance(self._mixing, np.ufunc) and "rng" in inspect.signature(self._mixing).parameters
        )
        return np.asarray(self._mixing(latents, rng=rng) if random else self._mixing(latents))
