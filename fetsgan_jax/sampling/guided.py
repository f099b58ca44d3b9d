"""Writes series that pass through known cells, or near given ones.

The filter still draws every unknown value, row by row. The smoother tells it beforehand what the
later known cells say of each, and each value's mixture is multiplied by that.
"""

import functools
from collections.abc import Callable, Iterator

import jax
import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.errors import InputError
from fetsgan_jax.networks.flow import smoother
from fetsgan_jax.networks.flow.filter import Schedule
from fetsgan_jax.networks.flow.smoother import Smoother
from fetsgan_jax.networks.flow.state import State, first_state
from fetsgan_jax.sampling import history, rows
from fetsgan_jax.sampling.cues import Cues
from fetsgan_jax.sampling.history import Encoded
from fetsgan_jax.sampling.plans import Job, Plan
from fetsgan_jax.schema.segments import owners
lazy from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer

MOST_VALUES = 2**26  # in a smoother's band, which takes 8 bytes for each
GROUP_CELLS = 2**16  # of the entities that share a smoother
ROUNDS = 3  # the band leaves out long memory and curved formulas, which each round corrects for
NEARBY = 1.5  # how far a series may stray from one that it is to be like, in one row's errors
MANY_ALIKE = 12  # completions of one series, from which they get lanes of their own

# From a group's row numbers and their levels [rows, channels], to what inexact observations say of
# moves of those: a precision [rows, channels, channels] and a pull [rows, channels].
Observe = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class _Guided(Cues):
    """For some entities, whose first `given` [entities] rows are history and are not written."""

    def __init__(
        self,
        s: RowSynthesizer,
        encoded: Encoded,
        timestamps: np.ndarray,
        given: np.ndarray,
        source_of: Callable[[np.ndarray], np.ndarray],
        observe: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None,
        guess: np.ndarray,
    ) -> None:
        super().__init__(s)
        self.make_room(encoded)
        facts, sizes = s.facts, s.layout.sizes
        self.source_of, self.given = source_of, given
        self.timestamps = lambda *rows: timestamps[self._rows(*rows)].T
        self.firsts, self.lasts = encoded.bounds[:-1] + given, encoded.bounds[1:] - 1
        self.known, unknown = encoded.levels, np.isnan(encoded.levels)
        is_new = encoded.ages >= given[owners(encoded.bounds)]
        encoded = history.roughly_filled(
            encoded._replace(levels=np.where(unknown, guess, self.known))
        )
        unknown &= (is_new[:, None] | (facts.channels.codes == 0)) & facts.channels.active
        unknown[:, s.codec.channels :] = False
        # A known choice says nothing linear of the rest, as its errors are far from normal.
        weights = (facts.channels.codes == 0) | unknown
        weights[:, s.codec.channels :] = False
        free = int(unknown.any(0).sum())
        self.lags = history.lags_for(facts, len(unknown) * free, free, MOST_VALUES // 2)
        if len(unknown) * free**2 * self.lags > MOST_VALUES:
            raise InputError(
                f"{len(unknown):,} rows with {free:,} columns to fill are too many for one series. "
                f"Give at most {MOST_VALUES // (free**2 * self.lags):,} rows at a time, and go on "
                "with --after."
            )
        unknown[-1, 0] |= not free  # nothing is left to draw, and a band cannot be empty
        kernels = smoother.kernels(facts, history.response(facts, sizes), self.lags)
        for i in range(ROUNDS):
            errors = history.unit_errors(facts, sizes, encoded)
            precision, pull = observe(encoded.levels) if observe else (None, None)
            if observe or not i:
                self.smoother = Smoother(kernels, encoded.ages, unknown, 1.0 * weights, precision)
            moves = self.smoother.best_moves(errors, pull)
            encoded = encoded._replace(levels=encoded.levels + moves)
        self.best, self.errors = encoded.levels, errors + self.smoother.effect(moves)
        self.spreads = self.smoother.spreads()[self.firsts]
        self.states = (
            history.last_states(facts, sizes, encoded, self.firsts) if given.any() else None
        )

    def _rows(self, plan: Plan, first: int, steps: int) -> np.ndarray:
        """[steps, lanes]. Beyond a series' end, its last row repeats."""
        source = self.source_of(plan.numbers)
        return np.minimum(
            self.firsts[source] + first + np.arange(steps)[:, None], self.lasts[source]
        )

    def start(self, plan: Plan, rng: np.random.Generator) -> tuple[State, np.ndarray]:
        source = self.source_of(plan.numbers)
        if self.states is not None:
            state = jax.tree.map(lambda x: x[..., source], self.states)
            return state, self.best[self.firsts[source] - 1]
        self.opening = rng.normal(self.best[self.firsts[source]], self.spreads[source])
        return first_state(self.s.layout.sizes, self.opening.T), self.opening

    def steered(self, plan: Plan, first: int, schedule: Schedule) -> Schedule:
        rows = self._rows(plan, first, len(schedule.fixed))
        known = self.known[rows].swapaxes(1, 2)
        if self.states is None and not first:
            trends = self.s.facts.channels.differenced
            known[0, trends] = self.opening.T[trends]
        fixed = np.where(np.isnan(known), schedule.fixed, known).astype(np.float32)
        guide = self.smoother.guide(rows[:, :1] if self.alike else rows, self.best, self.errors)
        return schedule._replace(fixed=fixed, guide=guide)


def write(
    s: RowSynthesizer,
    series: Dataset,
    encoded: Encoded,
    given: np.ndarray,
    job: Job,
    observe: Observe | None = None,
    guess: np.ndarray | float = np.nan,
) -> Iterator[Piece]:
    """Series i completes entity i of `series`, and so on in turn. They come entity by entity.

    Args:
        encoded: the series, with NaN in the cells to draw.
        given: [entities], the rows of each that are history.
        guess: [rows, channels], where the search for the best fill begins.
    """
    count, plan = len(series.lengths), job.plan
    plan = plan.take(np.argsort(plan.numbers % count, kind="stable"))
    each = len(plan.numbers) // count if len(plan.numbers) % count == 0 else 0
    groups = series.bounds[:-1] * s.layout.sizes.channels // GROUP_CELLS
    for entities in (np.flatnonzero(groups == x) for x in np.unique(groups)):
        first, last = entities[0], entities[-1]
        bounds = series.bounds[first : last + 2]
        own = np.arange(bounds[0], bounds[-1])
        part = plan.take((plan.numbers % count >= first) & (plan.numbers % count <= last))
        if not len(part.numbers):
            continue
        cues = _Guided(
            s,
            Encoded(
                encoded.levels[own],
                bounds - bounds[0],
                encoded.timing[own],
                encoded.static,
                encoded.owners[own],
            ),
            series.timestamps[own],
            given[entities],
            lambda numbers, first=first: numbers % count - first,  # type: ignore[misc]
            observe and functools.partial(observe, own),
            np.broadcast_to(guess, encoded.levels.shape)[own],
        )
        cues.alike = each if each >= MANY_ALIKE else 0
        yield from rows.write(s, job._replace(plan=part, after=None, may_end=False), cues)


def near(s: RowSynthesizer, series: Dataset, job: Job) -> Iterator[Piece]:
    """Each cell of `series` counts as an inexact observation."""
    encoded, channels, width = s.encoded(series), s.facts.channels, s.codec.channels
    wanted = encoded.levels.copy()
    encoded.levels[:, :width] = np.nan
    precisions = ~np.isnan(wanted) / (NEARBY * channels.spread * channels.step) ** 2

    def observe(rows: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pull = precisions[rows] * np.nan_to_num(wanted[rows] - levels)
        return precisions[rows, :, None] * np.eye(levels.shape[1]), pull

    return write(s, series, encoded, 0 * series.lengths, job, observe, wanted)
