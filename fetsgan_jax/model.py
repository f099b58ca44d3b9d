"""A fitted thing: a table's layout and the networks that fill it."""

import dataclasses
import operator
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from fetsgan_jax import storage
from fetsgan_jax.config import check_seed
from fetsgan_jax.data.table import writing
from fetsgan_jax.data.table.finishing import (
    Part,
    check_reach,
    finish,
    to_array,
    to_frame,
)
from fetsgan_jax.data.table.layout import Layout
from fetsgan_jax.errors import InputError
from fetsgan_jax.sampling import latent, pieces, plans
from fetsgan_jax.sampling.synthesizer import Synthesizer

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

    layout: Layout
    synthesizer: Synthesizer
    training: dict[str, Any] = dataclasses.field(default_factory=dict)  # its steps and seconds

    @property
    def columns(self) -> tuple[str, ...]:
        """What the last axis of an array holds."""
        return tuple(self.layout.measures)

    @property
    def latent_size(self) -> int:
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
        dimensions = self.layout.form.dimensions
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
        s, layout, rng = self.synthesizer, self.layout, _generator(seed)
        count, length = _size("count", count, MAX_SERIES), _size("length", length, 2**31)
        if like is not None:
            if length or given or after is not None or start is not None:
                raise InputError("--like sets the length, times and static values. Give it alone.")
            series = layout.to_series(layout.read(like))
            count = count or len(series.lengths)
            parts = finish(layout, latent.near(s, series, count, seed, rng))
            return Stream(count, int(series.lengths[:count].max()), parts)
        if not length and not s.entities:
            length = layout.rows if s.method.context else s.window
            count = count or (None if s.method.context else max(layout.rows // s.window, 1))
        if after is None:
            rows, fixed = None, self._attributes(given)
            plan = plans.fresh(s, count or s.entities or 1, length, fixed, start, rng)
        elif given:
            raise InputError("With --after, static values come from that data. Leave out --given.")
        else:
            rows = layout.read(after)
            if start is None and layout.time and not set(layout.time) <= set(rows.values):
                raise InputError("The rows to continue have no times. Give the next as `start`.")
            series = layout.to_series(rows)
            plan = plans.continuing(s, series, count or len(series.lengths), length, start, rng)
        longest = int((plan.stop - plan.done).max())
        check_reach(layout, s.clock.latest(plan.ticks, longest))
        return Stream(
            len(plan.numbers), longest, finish(layout, pieces.carry_out(s, plan, seed, rng), rows)
        )

    def write(self, path: str | Path, *arguments: Any, force: bool = False, **options: Any) -> int:
        """Writes `sample(...)` as CSV, TSV, Parquet or `.npy`, as it is made. Gives its rows."""
        inputs = [options.get(name) for name in ("after", "like")]
        writing.check_target(Path(path), force, inputs)
        return writing.write(Path(path), self.layout, *self.stream(*arguments, **options))

    def windows(self, count: int, seed: int = 0) -> np.ndarray:
        """Independent windows such as training saw, [count, steps, columns], padded with NaN."""
        s, rng = self.synthesizer, _generator(seed)
        parts = finish(self.layout, pieces.carry_out(s, plans.windows(s, count, rng), seed, rng))
        return np.concatenate([to_array(self.layout, part.rows, s.window) for part in parts])

    def encode(
        self, data: Any, *, given: Given = None, start: Any = None, seed: int = 0
    ) -> np.ndarray:
        """Codes, [count, latent size]: one for each series, or for each window of a longer one.

        `given` and `start` say what an array cannot.
        """
        s, series = self.synthesizer, self.layout.to_series(self.layout.read(data))
        if given:
            static = s.population.draw(
                len(series.lengths), _generator(seed), self._attributes(given)
            )
            series = dataclasses.replace(series, static=static[:, : series.static.shape[1]])
        if start is not None:
            ticks = s.clock.rhythm.ticks(series.moments)
            shifts = s.clock.tick_of(start) - ticks[series.bounds[:-1]]
            series = dataclasses.replace(
                series, moments=s.clock.rhythm.moments(ticks + shifts.repeat(series.lengths))
            )
        return latent.encode(s, series, seed)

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
            plan = plan._replace(ticks=0 * plan.ticks + self.layout.first_tick)
        return self._gathered(
            finish(self.layout, latent.decode(s, codes, plan, seed, rng)), lengths.max()
        )

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Writes a directory, which holds no training rows and can be moved."""
        storage.check_model_target(Path(path), force)
        description = self.synthesizer.describe() | {
            "layout": self.layout.to_dict(),
            "training": self.training,
        }
        storage.write_stored(Path(path), description, self.synthesizer.params)

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        """Opens a directory that `save` wrote. It runs no code from it."""
        stored = storage.read_description(Path(path))
        if "kind" in stored:
            raise InputError(f"{path} adds channels to series. Use `fetsgan augment apply`.")
        try:
            layout, s = Layout.from_dict(stored["layout"]), Synthesizer.from_description(stored)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is not a model. Name the folder that `fit` wrote.") from error
        return cls(
            layout,
            s.with_params(storage.read_arrays(Path(path), s.param_shapes())),
            stored["training"],
        )

    def _attributes(self, given: Given) -> dict[int, np.ndarray]:
        fixed, population = self.layout.given_attributes(given or {}), self.synthesizer.population
        for index, values in fixed.items():
            levels, (low, high) = population.attributes[index].levels, population.span(index)
            if not (
                np.isin(values, levels) if levels else (values >= low) & (values <= high)
            ).all():
                known = ", ".join(f"{x:g}" for x in levels) or f"{low:g} to {high:g}"
                raise InputError(f"No real series had the value {values[0]:g}. They had: {known}.")
        return fixed

    def _gathered(self, parts: Iterable[Part], longest: int) -> Any:
        form = self.layout.form
        if form.dimensions:
            blocks = list(writing.padded_rows(self.layout, parts, longest))
            return np.concatenate(blocks).reshape(-1, longest, len(self.columns))
        frame = pd.concat((to_frame(self.layout, part) for part in parts), ignore_index=True)
        if levels := {name: level for name, level in form.index.items() if name in frame}:
            frame = frame.set_index(list(levels)).rename_axis(list(levels.values()))
        return frame.rename(columns=form.labels)


def _size(name: str, value: Any, most: int) -> int | None:
    if value is not None and not (
        hasattr(value, "__index__") and 1 <= operator.index(value) <= most
    ):
        raise InputError(f"The {name} is {value!r}. Ask for a whole number from 1 to {most:,}.")
    return None if value is None else operator.index(value)


def _generator(seed: int) -> np.random.Generator:
    check_seed(seed)
    return np.random.default_rng(seed)
