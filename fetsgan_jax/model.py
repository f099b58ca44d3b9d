"""A fitted thing: a table's schema and the networks that fill it."""

import dataclasses
import operator
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from fetsgan_jax.config import check_seed
from fetsgan_jax.data.decoding import finish
from fetsgan_jax.data.variables import given_attributes, to_dataset
from fetsgan_jax.errors import InputError
from fetsgan_jax.io.files import as_path
from fetsgan_jax.io.objects import restored
from fetsgan_jax.io.writing import check_target
from fetsgan_jax.runtime import own_settings
from fetsgan_jax.sampling import latent, pieces, plans
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.schema import output
from fetsgan_jax.schema.output import Part, check_reach, to_array, to_frame
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.storage import folder
from fetsgan_jax.storage.records import from_record, to_record

MAX_SERIES = 10**7
Given = Mapping[str, Any] | None


class Stream(NamedTuple):
    """Synthetic rows that are made as they are read."""

    series: int
    longest: int
    parts: Iterator[Part]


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
        return self.synthesizer.latent_size

    @property
    def parameter_count(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(self.synthesizer.params))

    @own_settings()
    def sample(
        self,
        count: int | None = None,
        length: int | None = None,
        *,
        given: Given = None,
        after: Any = None,
        like: Any = None,
        start: Any = None,
        seed: int = 0,
    ) -> Any:
        """New series, by default as many and as long as the real ones.

        `given` fixes static columns, and `start` the first row's time. The series continue those
        in `after`, or lie near those in `like`; each is a path, a frame or an array.
        """
        stream = self.stream(
            count, length, given=given, after=after, like=like, start=start, seed=seed
        )
        found = self._gathered(stream.parts, stream.longest)
        dimensions = self.schema.form.dimensions
        if count is None and stream.series == 1 and dimensions in (1, 2):
            return found[0] if dimensions == 2 else found[0, :, 0]
        return found

    def stream(
        self,
        count: int | None = None,
        length: int | None = None,
        *,
        given: Given = None,
        after: Any = None,
        like: Any = None,
        start: Any = None,
        seed: int = 0,
    ) -> Stream:
        """As `sample`, in bounded memory."""
        s, schema, rng = self.synthesizer, self.schema, _generator(seed)
        count, length = _size("count", count, MAX_SERIES), _size("length", length, 2**31)
        if like is not None:
            if length or given or after is not None or start is not None:
                raise InputError("--like sets the length, times and static values. Give it alone.")
            series = to_dataset(schema, schema.read(like))
            count = count or len(series.lengths)
            parts = finish(schema, latent.near(s, series, count, seed, rng))
            return Stream(count, int(series.lengths[:count].max()), parts)
        if not length and not s.entities:
            length = schema.rows if s.method.context else s.window
            count = count or (None if s.method.context else max(schema.rows // s.window, 1))
        if after is None:
            rows, fixed = None, self._attributes(given)
            plan = plans.fresh(s, count or s.entities or 1, length, fixed, start, rng)
        elif given:
            raise InputError("With --after, static values come from that data. Leave out --given.")
        else:
            rows = schema.read(after)
            if start is None and schema.time and not set(schema.time) <= set(rows.values):
                raise InputError("The rows to continue have no times. Give the next as `start`.")
            series = to_dataset(schema, rows)
            plan = plans.continuing(s, series, count or len(series.lengths), length, start, rng)
        longest = int((plan.stop - plan.done).max())
        check_reach(schema, s.clock.latest(plan.ticks, longest))
        return Stream(
            len(plan.numbers), longest, finish(schema, pieces.carry_out(s, plan, seed, rng), rows)
        )

    @own_settings()
    def write(self, path: str | Path, *arguments: Any, force: bool = False, **options: Any) -> int:
        """Writes `sample(...)` as CSV, TSV, Parquet or `.npy`, as it is made. Gives its rows."""
        inputs = [options.get(name) for name in ("after", "like")]
        check_target(as_path(path), force, inputs)
        return output.write(as_path(path), self.schema, *self.stream(*arguments, **options))

    @own_settings()
    def windows(self, count: int, seed: int = 0) -> np.ndarray:
        """Independent windows such as training saw, [count, steps, columns], padded with NaN."""
        s, rng = self.synthesizer, _generator(seed)
        parts = finish(self.schema, pieces.carry_out(s, plans.windows(s, count, rng), seed, rng))
        return np.concatenate([to_array(self.schema, part.rows, s.window) for part in parts])

    @own_settings()
    def encode(
        self, data: Any, *, given: Given = None, start: Any = None, seed: int = 0
    ) -> np.ndarray:
        """Codes, [count, latent size]: one for each series, or for each window of a longer one.

        `given` and `start` say what an array cannot.
        """
        s, series = self.synthesizer, to_dataset(self.schema, self.schema.read(data))
        if given:
            static = s.population.draw(
                len(series.lengths), _generator(seed), self._attributes(given)
            )
            series = dataclasses.replace(series, static=static[:, : series.static.shape[1]])
        if start is not None:
            ticks = s.clock.time_grid.ticks(series.timestamps)
            shifts = s.clock.tick_of(start) - ticks[series.bounds[:-1]]
            series = dataclasses.replace(
                series,
                timestamps=s.clock.time_grid.timestamps(ticks + shifts.repeat(series.lengths)),
            )
        return latent.encode(s, series, seed)

    @own_settings()
    def decode(
        self, z: Any, length: Any = None, *, given: Given = None, start: Any = None, seed: int = 0
    ) -> Any:
        """A series for each code, with fresh noise."""
        s, rng, codes = self.synthesizer, _generator(seed), np.atleast_2d(np.asarray(z, np.float32))
        lengths = np.broadcast_to(s.window if length is None else length, len(codes))
        if not len(codes) or lengths.min() < 1:
            raise InputError("Give one code or more, and lengths of 1 or more.")
        plan = plans.fresh(s, len(codes), lengths, self._attributes(given), start, rng)
        if start is None:
            plan = plan._replace(ticks=0 * plan.ticks + self.schema.first_tick)
        return self._gathered(
            finish(self.schema, latent.decode(s, codes, plan, seed, rng)), lengths.max()
        )

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Writes a directory, which holds no training rows and can be moved."""
        folder.check_model_target(as_path(path), force)
        description = {"kind": "generator", "schema": to_record(self.schema)}
        description |= self.synthesizer.describe() | {"training": self.training}
        folder.write_stored(as_path(path), description, self.synthesizer.params, replace=force)

    @classmethod
    def from_stored(cls, path: Path, stored: dict[str, Any]) -> "Model":
        """The model in the folder at `path`, whose description is `stored`."""
        s = Synthesizer.from_description(stored)
        params = folder.read_arrays(path, stored, s.param_shapes())
        return cls(from_record(stored["schema"], Schema), s.with_params(params), stored["training"])

    def _attributes(self, given: Given) -> dict[int, np.ndarray]:
        fixed, population = given_attributes(self.schema, given or {}), self.synthesizer.population
        for index, values in fixed.items():
            levels, (low, high) = population.attributes[index].levels, population.span(index)
            if not (
                np.isin(values, levels) if levels else (values >= low) & (values <= high)
            ).all():
                known = ", ".join(f"{x:g}" for x in levels) or f"{low:g} to {high:g}"
                raise InputError(f"No real series had the value {values[0]:g}. They had: {known}.")
        return fixed

    def _gathered(self, parts: Iterable[Part], longest: int) -> Any:
        form = self.schema.form
        if form.dimensions:
            blocks = list(output.padded_rows(self.schema, parts, longest))
            return np.concatenate(blocks).reshape(-1, longest, len(self.columns))
        frame = pd.concat((to_frame(self.schema, part) for part in parts), ignore_index=True)
        return restored(frame, form)


def _size(name: str, value: Any, most: int) -> int | None:
    if value is not None and not (
        hasattr(value, "__index__") and 1 <= operator.index(value) <= most
    ):
        raise InputError(f"The {name} is {value!r}. Ask for a whole number from 1 to {most:,}.")
    return None if value is None else operator.index(value)


def _generator(seed: int) -> np.random.Generator:
    check_seed(seed)
    return np.random.default_rng(seed)
