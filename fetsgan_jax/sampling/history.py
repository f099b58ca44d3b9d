"""Runs the filter's memory over given rows, and fills their holes from its linear part."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from fetsgan_jax.networks.flow import filter, smoother
from fetsgan_jax.networks.flow.facts import Facts, Sizes
from fetsgan_jax.networks.flow.inputs import TIMING
from fetsgan_jax.networks.flow.predictor import Outlook
from fetsgan_jax.networks.flow.smoother import FEWEST_LAGS, MOST_LAGS, Smoother
from fetsgan_jax.networks.flow.state import COURSE, State, first_state
from fetsgan_jax.runtime.cache import cached_jit, quick_compilation
from fetsgan_jax.schema.segments import filled, positions

STEPS, LANES, MANY_LANES = 256, 4, 64  # of a call
REMEMBERED = 8192  # rows; what lies further back has left the state
BAND_VALUES = 2**24  # of a smoother that fills holes
FILLED_TOGETHER = 32  # channels

_recall = cached_jit(filter.recall, options=quick_compilation)


class Encoded(NamedTuple):
    """Series end to end, as the filter reads them."""

    levels: np.ndarray  # [rows, channels], float64; NaN for a hole
    bounds: np.ndarray  # [runs + 1], of the unbroken runs
    timing: np.ndarray  # [rows, TIMING]
    static: np.ndarray  # [entities, static]
    owners: np.ndarray  # [rows], each row's entity

    @property
    def ages(self) -> np.ndarray:
        return positions(self.bounds)

    @property
    def usual_run(self) -> float:
        """The runs' mean length."""
        return len(self.levels) / (len(self.bounds) - 1)

    def values(self, facts: Facts) -> np.ndarray:
        """[rows, channels]: levels, or changes where differenced. A run's first change is 0."""
        changes = np.diff(self.levels, axis=0, prepend=0) / facts.channels.step
        changes[self.bounds[:-1]] = 0
        return np.where(facts.channels.differenced, changes, self.levels).astype(np.float32)


def _history(facts: Facts, encoded: Encoded, values: np.ndarray, first: np.ndarray) -> Callable:
    """Gives the function from row numbers [steps, lanes] to those rows."""
    levels = (encoded.levels - facts.channels.step * values).astype(np.float32)

    def take(rows: np.ndarray) -> filter.History:
        found = (
            values[rows],
            levels[rows],
            encoded.timing[rows],
            encoded.static[encoded.owners[rows]],
        )
        value, level, timing, static = (x.swapaxes(1, 2) for x in found)
        return filter.History(value, level, first[rows], timing, static)

    return take


def _run(facts: Facts, state: State, take: Callable, rows: np.ndarray) -> Iterator[tuple]:
    """For each call: its rows, the state after them and what `recall` found. The last is -1."""
    facts, state = jax.device_put((facts, state))
    for start in range(0, len(rows), STEPS):
        some = rows[start : start + STEPS]
        state, found = _recall(facts, state, np.int32(start - len(rows)), take(some))
        yield some, state, found


def read(
    facts: Facts,
    sizes: Sizes,
    encoded: Encoded,
    pick: Callable[[Outlook, Any], Any],
    values: np.ndarray | None = None,
    first: np.ndarray | None = None,
) -> Any:
    """What `pick(outlook, regressors)` keeps for each row: a tree of arrays, [rows, ...] each.

    `encoded` has no holes. `values` stand in for its own, and the memory also starts afresh at
    the rows that `first` [rows] marks.
    """
    count, first = len(encoded.levels), (encoded.ages == 0) | (False if first is None else first)
    take = _history(facts, encoded, encoded.values(facts) if values is None else values, first)
    starts = np.flatnonzero(first)
    edges = np.r_[
        starts[np.searchsorted(starts, np.arange(LANES) * count / LANES, "right") - 1], count
    ]
    steps = -(-np.diff(edges).max() // STEPS) * STEPS
    rows = edges[:-1] + np.arange(steps)[:, None]
    rows = np.where(rows < edges[1:], rows, count)  # idle places write to a spare row
    kept, state = None, first_state(sizes, np.zeros((sizes.channels, LANES)))
    for some, _, found in _run(facts, state, lambda x: take(x.clip(max=count - 1)), rows):
        leaves, tree = jax.tree.flatten(pick(*jax.tree.map(np.asarray, found)))
        kept = kept or [np.empty((count + 1, *x.shape[1:-1]), x.dtype) for x in leaves]
        for whole, part in zip(kept, leaves, strict=True):
            whole[some] = np.moveaxis(part, -1, 1)
    return jax.tree.unflatten(tree, [x[:count] for x in kept or ()])


def last_states(facts: Facts, sizes: Sizes, encoded: Encoded, ends: np.ndarray) -> State:
    """The states before the rows `ends` [count], from which row number 0 goes on."""
    first, found = encoded.ages == 0, []
    take = _history(facts, encoded, encoded.values(facts), first)
    lanes = LANES if len(ends) <= 8 * LANES else MANY_LANES
    for start in range(0, len(ends), lanes):
        some = ends.take(np.arange(start, start + lanes), mode="clip")
        reach = min(int(encoded.ages[some - 1].max()) + 1, REMEMBERED)
        rows = (some + np.arange(-reach // STEPS * STEPS, 0)[:, None]).clip(0)
        state = first_state(sizes, encoded.levels[(rows[0] - 1).clip(0)].T)
        for _, state, _ in _run(facts, state, take, rows):  # noqa: B007, B020
            pass
        found.append(jax.device_get(state))
    return jax.tree.map(lambda *parts: np.concatenate(parts, -1)[..., : len(ends)], *found)


def response(facts: Facts, sizes: Sizes) -> np.ndarray:
    """[rows, regressors]: how a long memory's regressors follow a deviation of 1."""
    blank = np.zeros((STEPS, sizes.channels, LANES), np.float32)
    state = first_state(sizes, blank[0])
    state = state._replace(memory=state.memory._replace(age=state.memory.age + REMEMBERED))
    history = filter.History(
        values=blank + (np.arange(STEPS) == 0)[:, None, None],
        levels=blank,
        first=np.zeros((STEPS, LANES), bool),
        timing=np.zeros((STEPS, TIMING, LANES), np.float32),
        static=np.zeros((STEPS, sizes.static, LANES), np.float32),
    )
    rows = np.zeros((STEPS, LANES), int)
    ((_, _, (_, regressors)),) = _run(
        facts._replace(mean=0 * facts.mean), state, lambda _: history, rows
    )
    return np.asarray(regressors)[1:, :, 0, 0]


def unit_errors(facts: Facts, sizes: Sizes, encoded: Encoded) -> np.ndarray:
    """[rows, channels]: the error of each of the smoother's equations."""
    errors = encoded.values(facts) - read(facts, sizes, encoded, lambda seen, _: seen.expected)
    later, first = smoother.whitening(facts)
    found, starts, trends = errors @ later.T, encoded.bounds[:-1], facts.channels.differenced
    opening = encoded.levels[starts] / smoother.OPENING_SPREAD
    found[starts] = np.where(trends, opening, (errors[starts] * ~trends) @ first.T)
    return found


def lags_for(facts: Facts, cells: int, free: int, most_values: int) -> int:
    """Back to the last short cycle, if a band for so many `cells` in `free` channels has room."""
    wanted = int(facts.periods[0]) + COURSE
    fits = wanted <= MOST_LAGS and cells * wanted * free <= most_values
    return max(wanted, FEWEST_LAGS) if fits else FEWEST_LAGS


def roughly_filled(encoded: Encoded) -> Encoded:
    """Each hole repeats the level before it."""
    levels = np.column_stack([filled(x, encoded.bounds, 0.0) for x in encoded.levels.T])
    return encoded._replace(levels=levels)


def refilled(
    facts: Facts, sizes: Sizes, encoded: Encoded, holes: np.ndarray, rng: np.random.Generator
) -> Encoded:
    """With the levels in `holes` [rows, channels] drawn anew, given all the others."""
    free = np.flatnonzero(holes.any(0))
    if not len(free):
        return encoded
    errors, levels, ages = unit_errors(facts, sizes, encoded), encoded.levels.copy(), encoded.ages
    width = min(len(free), FILLED_TOGETHER)
    lags = lags_for(facts, holes.any(1).sum() * width, width, 2 * BAND_VALUES)
    kernels = smoother.kernels(facts, response(facts, sizes), lags)
    weights = np.broadcast_to(1.0 * (facts.channels.codes == 0), holes.shape)
    for channels in np.array_split(free, -(-len(free) // FILLED_TOGETHER)):
        unknown = holes & np.isin(np.arange(sizes.channels), channels)
        # Only the rows within reach of a hole have a say.
        near = np.flatnonzero(np.convolve(unknown.any(1), np.ones(lags))[: len(ages)])
        for rows in np.array_split(near, 1 + len(near) * lags * width**2 // BAND_VALUES):
            if not unknown[rows].any():
                continue
            before = np.zeros((lags, sizes.channels))  # rows that stand for those left out
            system = Smoother(
                kernels,
                np.r_[np.zeros(lags, int), ages[rows]],
                np.r_[before > 0, unknown[rows]],
                np.r_[before, weights[rows]],
            )
            moves = system.best_moves(np.r_[before, errors[rows]]) + system.random_moves(rng)
            levels[rows] += moves[lags:]
            errors[rows] += system.effect(moves)[lags:]
    return encoded._replace(levels=levels)


def completed(facts: Facts, sizes: Sizes, encoded: Encoded, rng: np.random.Generator) -> Encoded:
    """With its holes filled by a draw."""
    holes = np.isnan(encoded.levels) & (facts.channels.codes == 0)
    return refilled(facts, sizes, roughly_filled(encoded), holes, rng)


def split_runs(encoded: Encoded, longest: int) -> Encoded:
    """With no run longer than `longest` rows, so that lanes share the work."""
    return encoded._replace(
        bounds=np.r_[np.flatnonzero(encoded.ages % longest == 0), len(encoded.levels)]
    )
