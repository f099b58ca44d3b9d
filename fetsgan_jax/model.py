"""A fitted thing: a table's schema and the networks that fill it."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from fetsgan_jax.data.decoding import finish
from fetsgan_jax.data.variables import to_dataset
from fetsgan_jax.errors import InputError
from fetsgan_jax.io.files import as_path
from fetsgan_jax.io.objects import restored
from fetsgan_jax.io.writing import check_target
from fetsgan_jax.runtime import in_background, own_settings
from fetsgan_jax.sampling import requests
from fetsgan_jax.sampling.requests import Request, Stream, generator
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.schema import output
from fetsgan_jax.schema.output import Part, to_array, to_frame
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.storage import folder, generators
from fetsgan_jax.storage.records import from_record, to_record

Given = Mapping[str, Any] | None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Results are the kind of object that was fitted: a DataFrame for any table, else an array."""

    schema: Schema
    synthesizer: Synthesizer
    training: dict[str, Any] = dataclasses.field(default_factory=dict)  # its steps and seconds

    @property
    def columns(self) -> tuple[str, ...]:
        """What the last axis of an array holds."""
        return tuple(self.schema.measures)

    @property
    @own_settings()
    def latent_size(self) -> int:
        """The numbers in a code."""
        return self.synthesizer.latent_size

    @property
    def parameter_count(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(self.synthesizer.params))

    def sample(
        self,
        count: int | None = None,
        length: int | None = None,
        *,
        given: Given = None,
        after: Any = None,
        like: Any = None,
        known: Any = None,
        start: Any = None,
        quantiles: Any = None,
        seed: int = 0,
    ) -> Any:
        """New series, by default as many and as long as the real ones.

        Args:
            count: of series; with `known`, of completions of each.
            length: the rows in each.
            given: the values of static columns, by name.
            after: series to continue. This and the next two are a path, a frame or an array.
            like: series to lie near.
            known: rows whose filled cells are kept, and whose blank ones are drawn.
            start: the first row's time.
            quantiles: shares such as [0.1, 0.5, 0.9], to get the paths' quantiles in their place.

        Returns:
            A table of the kind that was fitted, or an array [series, steps, columns].
        """
        options = {"given": given, "after": after, "like": like, "known": known, "start": start}
        stream = self.stream(count, length, **options, quantiles=quantiles, seed=seed)
        found = self._gathered(stream.parts, stream.longest)
        dimensions = self.schema.form.dimensions
        if count is None and stream.series == 1 and dimensions in (1, 2):
            return found[0] if dimensions == 2 else found[0, :, 0]
        return found

    @own_settings()
    def stream(self, count: int | None = None, length: int | None = None, **options: Any) -> Stream:
        """As `sample`, in bounded memory: its parts are made as they are read."""
        if unknown := options.keys() - (names := vars(Request())).keys():
            raise InputError(
                f"`sample` has no option {unknown.pop()!r}. It has: {', '.join(names)}."
            )
        found = requests.answer(self.schema, self.synthesizer, Request(count, length, **options))
        return found._replace(parts=in_background(found.parts))

    def write(self, path: str | Path, *arguments: Any, force: bool = False, **options: Any) -> int:
        """Writes `sample(...)` as CSV, TSV, Parquet or `.npy`, as it is made. Gives its rows."""
        inputs = [options.get(name) for name in ("after", "like", "known")]
        check_target(as_path(path), force, inputs)
        return output.write(as_path(path), self.schema, *self.stream(*arguments, **options))

    @own_settings()
    def windows(self, count: int, seed: int = 0) -> np.ndarray:
        """Independent windows such as training saw, [count, steps, columns], padded with NaN."""
        s, rng = self.synthesizer, generator(seed)
        requests.size("count", count, requests.MAX_SERIES)
        sizes = rng.integers(s.config.data.min_window or s.window, s.window + 1, count)
        if s.entities and s.goes_on:
            return self._windows_of_lives(sizes, seed)
        plan = s.fresh(count, None if s.entities else sizes, {}, None, rng)
        room = np.maximum(plan.lengths - s.window, 0)
        if room.any():  # a longer life holds more windows
            picks = rng.choice(count, count, p=(room + 1) / np.sum(room + 1))
            plan = plan.take(picks)._replace(
                numbers=plan.numbers, done=rng.integers(room[picks] + 1)
            )
        plan = plan._replace(stop=np.minimum(plan.done + sizes, plan.lengths))
        job = requests.job_for(self.schema, plan, seed, open_ended=True)
        parts = in_background(finish(self.schema, s.write(job), open_ended=True))
        return np.concatenate([to_array(self.schema, part.rows, s.window) for part in parts])

    def _windows_of_lives(self, sizes: np.ndarray, seed: int) -> np.ndarray:
        """A random stretch of each of some whole series."""
        window, rng, found = self.synthesizer.window, generator(seed), []
        for part in self.stream(len(sizes), seed=seed).parts:
            lengths, matrix = np.diff(part.rows.bounds), output.to_matrix(self.schema, part.rows)
            firsts = part.rows.bounds[:-1] + rng.integers(np.maximum(lengths - window, 0) + 1)
            inside = np.arange(window) < np.minimum(lengths, sizes[part.numbers])[:, None]
            rows = matrix.take(firsts[:, None] + np.arange(window), 0, mode="clip")
            found.append(np.where(inside[..., None], rows, np.nan))
        return np.concatenate(found)[: len(sizes)]

    @own_settings()
    def encode(
        self, data: Any, *, given: Given = None, start: Any = None, seed: int = 0
    ) -> np.ndarray:
        """Codes, [count, latent size]: one for each series, or for each window of a longer one.

        `given` and `start` say what an array cannot.
        """
        s, series = self.synthesizer, to_dataset(self.schema, self.schema.read(data))
        if given:
            fixed = requests.attributes(self.schema, s, given)
            static = s.population.draw(len(series.lengths), generator(seed), fixed)
            series = dataclasses.replace(series, static=static[:, : series.static.shape[1]])
        if start is not None:
            ticks = s.clock.time_grid.ticks(series.timestamps)
            shifts = s.clock.tick_of(start) - ticks[series.bounds[:-1]]
            timestamps = s.clock.time_grid.timestamps(ticks + shifts.repeat(series.lengths))
            series = dataclasses.replace(series, timestamps=timestamps)
        return s.encode(series, seed)

    @own_settings()
    def decode(
        self, z: Any, length: Any = None, *, given: Given = None, start: Any = None, seed: int = 0
    ) -> Any:
        """A series of up to a window for each of the codes `z` [count, latent size]."""
        s, rng, codes = self.synthesizer, generator(seed), np.atleast_2d(np.asarray(z, np.float32))
        if not len(codes) or codes.shape[1:] != (s.latent_size,) or not np.isfinite(codes).all():
            raise InputError(f"Codes are finite, [count, {s.latent_size}]; got {codes.shape}.")
        lengths = np.broadcast_to(s.window if length is None else length, len(codes))
        if lengths.min() < 1 or lengths.max() > s.window:
            raise InputError(f"A code stands for 1 to {s.window} steps. Ask for such a length.")
        plan = s.fresh(len(codes), lengths, requests.attributes(self.schema, s, given), start, rng)
        if start is None:
            plan = plan._replace(ticks=0 * plan.ticks + self.schema.first_tick)
        job = requests.job_for(self.schema, plan, seed, open_ended=True)
        parts = finish(self.schema, s.decode(codes, job), open_ended=True)
        return self._gathered(parts, lengths.max())

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Writes a directory, which holds no training rows and can be moved."""
        folder.check_model_target(as_path(path), force)
        description = {"kind": "generator", "schema": to_record(self.schema)}
        description |= generators.describe(self.synthesizer) | {"training": self.training}
        folder.write_stored(as_path(path), description, self.synthesizer.params, replace=force)

    @classmethod
    def from_stored(cls, path: Path, stored: dict[str, Any]) -> Model:
        """The model in the folder at `path`, whose description is `stored`."""
        s = generators.from_description(stored)
        params = folder.read_arrays(path, stored, s.param_shapes())
        return cls(from_record(stored["schema"], Schema), s.with_params(params), stored["training"])

    def _gathered(self, parts: Iterable[Part], longest: int) -> Any:
        form = self.schema.form
        if form.dimensions:
            blocks = list(output.padded_rows(self.schema, parts, longest))
            return np.concatenate(blocks).reshape(-1, longest, len(self.columns))
        frame = pd.concat((to_frame(self.schema, part) for part in parts), ignore_index=True)
        return restored(frame, form)
