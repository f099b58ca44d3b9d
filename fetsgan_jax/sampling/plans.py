"""What is settled about each series before any of its values is drawn."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.errors import InputError
from fetsgan_jax.sampling.synthesizer import LENGTH, PACE, START, Synthesizer

Given = Mapping[int, np.ndarray]  # by attribute


class Plan(NamedTuple):
    """Each is [count] unless noted."""

    numbers: np.ndarray
    static: np.ndarray  # [count, attributes]
    paces: np.ndarray
    done: np.ndarray  # rows that lie before the next
    stop: np.ndarray  # the row to stop at
    lengths: np.ndarray  # of the whole life, of which a window may be wanted
    ticks: np.ndarray  # the next row's time
    gaps: np.ndarray  # the ticks before it; NaN at a start
    context: np.ndarray  # [count, rows, channels], encoded; no rows at a start
    opening: np.ndarray  # [count, channels], the first row's trends; NaN where free

    def take(self, picks: Any) -> "Plan":
        return Plan(*map(itemgetter(picks), self))


def fresh(
    s: Synthesizer, count: int, length: Any, given: Given, start: Any, rng: np.random.Generator
) -> Plan:
    """Entities take their own lengths where `length` is None."""
    index = len(s.population.attributes) + LENGTH
    if np.ndim(length) == 0 and length and s.population.attributes[index].knots:
        given = {**given, index: np.array([length], float)}  # static values go with the length
    drawn = s.population.draw(count, rng, given)
    lengths = np.broadcast_to(
        np.rint(drawn[:, LENGTH]) if length is None else length, count
    ).astype(int)
    opening = np.full((count, s.codec.channels), np.nan)
    if s.entities:
        ticks = drawn[:, START]
    else:
        ticks = s.clock.origin_at(rng.random(count) * np.maximum(1 - lengths / s.profile.rows, 0))
    if start is not None:
        ticks = np.broadcast_to(s.clock.tick_of(start), count)
    # Left to chance, a price could begin at its final level and then rise as far again.
    for channel, history in enumerate(s.profile.history if lengths.max() > s.window else ()):
        if history:
            share = np.interp(ticks, s.clock.origins, np.linspace(0, 1, len(s.clock.origins)))
            level = np.interp(share, np.linspace(0, 1, len(history)), history)
            opening[:, channel] = level + rng.normal(0, np.abs(np.diff(history)).mean() / 3, count)
    nothing = np.zeros((count, 0, s.codec.channels), np.float32)
    return Plan(
        np.arange(count),
        drawn[:, :LENGTH],
        drawn[:, PACE],
        np.zeros(count, int),
        lengths,
        lengths,
        ticks,
        np.full(count, np.nan),
        nothing,
        opening,
    )


def windows(s: Synthesizer, count: int, rng: np.random.Generator) -> Plan:
    """Independent windows, such as training saw."""
    sizes = rng.integers(s.config.data.min_window or s.window, s.window + 1, count)
    plan = fresh(s, count, None if s.entities else sizes, {}, None, rng)
    room = np.maximum(plan.lengths - s.window, 0)
    if room.any():  # a longer life holds more windows
        picks = rng.choice(count, count, p=(room + 1) / np.sum(room + 1))
        done = rng.integers(room[picks] + 1)
        plan = plan.take(picks)._replace(numbers=plan.numbers, done=done)
        plan = plan._replace(ticks=plan.ticks + done * s.clock.draw_gaps(plan.paces, 1, rng)[:, 0])
    return plan._replace(stop=np.minimum(plan.done + sizes, plan.lengths))


def known_or_drawn(static: np.ndarray, plan: Plan) -> np.ndarray:
    """A static label that the model does not hold is drawn afresh."""
    return np.where(np.isnan(static), plan.static, static)


def continuing(
    s: Synthesizer, after: Dataset, count: int, length: Any, start: Any, rng: np.random.Generator
) -> Plan:
    """Series i continues entity i of `after`, and so on in turn."""
    if not s.method.context:
        raise InputError(
            f"This model writes whole series of up to {s.window} steps and cannot continue one. "
            "For that, fit the default method with a --window shorter than the series."
        )
    plan, source = fresh(s, count, length, {}, None, rng), np.arange(count) % len(after.lengths)
    rows = after.bounds[1:, None] + np.arange(-s.method.context, 0)
    encoded = s.codec.encode_series(after)
    context = np.where((rows >= after.bounds[:-1, None])[..., None], encoded[rows.clip(0)], np.nan)
    paces = s.clock.paces_of(after)[source]
    gaps, done = s.clock.draw_gaps(paces, 1, rng)[:, 0], after.lengths[source]
    ticks = s.clock.time_grid.ticks(after.timestamps[after.bounds[1:] - 1])[source] + gaps
    if start is not None:
        ticks = np.broadcast_to(s.clock.tick_of(start), count)
    stop = done + plan.lengths
    return Plan(
        plan.numbers,
        known_or_drawn(s.profile.static_of(after, encoded)[source], plan),
        paces,
        done,
        stop,
        stop,
        ticks,
        gaps,
        context[source],
        np.full_like(plan.opening, np.nan),
    )
