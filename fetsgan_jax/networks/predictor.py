"""Predicts a row channel by channel, each given the ones before it and any features of the past.

Cost grows linearly with the channels, and compile time not at all. Examples lie along the last
axis.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr

from fetsgan_jax.networks.distribution import NextValue, normalised_heights, spaced_knots

TRENDS = 3  # a channel's last two changes and its contrast, which locations follow linearly
NEW_FEATURES = 5  # of a channel's newest value, for the channels after it
SURE = 1 - 1e-5  # a chance of 1 would leave no ranks for other values
MIN_FIRST_SCALE = 0.02  # of a channel's spread, so that first rows cannot be real ones
MANY_CHANNELS, NEIGHBOURS = 32, 4
CROWDING = 2.3  # of the knots of changes; first rows have modes rather than tails

Weights = dict[str, jax.Array]
# From a channel's distribution, its cells and what was given for it, to its value and a result.
Visit = Callable[[NextValue, jax.Array, Any], tuple[jax.Array, jax.Array]]


class Size(NamedTuple):
    shared: int  # hidden units for all channels
    own: int  # hidden units for each
    knots: int


class Channels(NamedTuple):
    """Fixed facts, each [channels] unless noted."""

    persistence: jax.Array  # a change is the value less this share of the one before
    step: jax.Array  # the size of a typical change, which is the unit of changes
    step_limits: jax.Array  # [channels, 2], down and up
    low: jax.Array
    high: jax.Array
    trending: jax.Array  # whether values may pass `low` and `high`
    repeats: jax.Array
    cells: jax.Array  # [channels, atoms, 2], in order, padded with at least one infinity
    bounds: jax.Array  # [channels, 2], which even a trending channel stays within
    contrasts: jax.Array  # [channels, channels], from levels to how far each is off the others'
    # The earlier channel that is positive where this one is missing, and so repeats; or -1.
    hidden_by: jax.Array | None = None

    @classmethod
    def plain(cls, count: int, bound: float) -> Channels:
        """Continuous channels within +-`bound`."""
        ones, no = jnp.ones(count), jnp.zeros(count, bool)
        cells = jnp.full((count, 1, 2), jnp.inf)
        pairs = jnp.ones((count, 2))
        low, high = -bound * ones, bound * ones
        return cls(0 * ones, ones, pairs, low, high, no, no, cells, pairs, jnp.eye(count))


class Past(NamedTuple):
    previous: jax.Array  # [channels, examples]
    trends: jax.Array  # [channels, TRENDS, examples]
    features: jax.Array  # [channels, features, examples]


def init(key: jax.Array, size: Size, channels: int, known: int, features: int = 0) -> Weights:
    """With no `features` of the past, it predicts first rows."""
    shapes = {
        "shared": (size.shared, channels * features + known + 1),
        "own": (channels, size.own, size.shared + features + 1),
        "new": (channels, size.shared, NEW_FEATURES),
    }
    weights = {
        name: 0.7 * jax.random.normal(key, shape) / shape[-1] ** 0.5
        for key, (name, shape) in zip(jax.random.split(key, 3), shapes.items(), strict=True)
    }
    return weights | {
        "new": weights["new"] * min(1, 2 / channels**0.5),
        "out": jnp.zeros((channels, 6 + size.knots, size.own)),
        "out_bias": jnp.zeros((channels, 6 + size.knots, 1)),
        "past_slopes": jnp.zeros((channels, channels * min(features, TRENDS))),
        "known_gains": jnp.zeros((channels, known)),
        "row_slopes": jnp.zeros((channels, channels)),
    }


def squash(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(1 + jnp.abs(x) / 2)


def magnitude(x: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.abs(x)) - 0.8


def _with_bias(*parts: jax.Array) -> jax.Array:
    return jnp.concatenate([*parts, jnp.ones((1, parts[0].shape[-1]))])


def _step_range(facts: Channels, previous: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A series that was handed over outside the range may find its own way back."""
    low = jnp.minimum(jnp.where(facts.trending, facts.bounds[0], facts.low), previous)
    high = jnp.maximum(jnp.where(facts.trending, facts.bounds[1], facts.high), previous)
    fall, rise = facts.step_limits
    return jnp.maximum(low, previous - fall), jnp.minimum(high, previous + rise)


def _damped(weights: Weights, features: int) -> Weights:
    """Adam moves every weight alike, so a sum over hundreds of channels would only be noise.

    Neighbouring channels keep their full slopes, as exact relations lie among them.
    """
    count = len(weights["new"])
    if count <= MANY_CHANNELS:
        return weights
    share, place = MANY_CHANNELS / count, jnp.arange(count)
    slopes = jnp.where(jnp.abs(place[:, None] - place) <= NEIGHBOURS, 1, share**2)
    of_channels = jnp.arange(weights["shared"].shape[1]) < count * features
    return weights | {
        "shared": weights["shared"] * jnp.where(of_channels, share, 1),
        "new": weights["new"] * share,
        "past_slopes": weights["past_slopes"] * slopes.repeat(min(features, TRENDS), 1),
        "row_slopes": weights["row_slopes"] * slopes,
    }


def sweep(
    weights: Weights,
    channels: Channels,
    past: Past | None,
    known: jax.Array,
    visit: Visit,
    given: Any,
) -> jax.Array:
    """`visit`'s results, [channels, examples]. `known` is [inputs, examples]."""
    count, examples = len(channels.step), known.shape[-1]
    nothing = jnp.zeros((count, 0, examples))
    recalled = past or Past(jnp.zeros((count, examples)), nothing, nothing)
    weights = _damped(weights, recalled.features.shape[1])
    shared = weights["shared"] @ _with_bias(jax.lax.collapse(recalled.features, 0, 2), known)
    # A trending channel's level says where the data happened to go, not where a path will.
    usable = jnp.ones(recalled.trends.shape[:2]).at[:, 2:].set(~channels.trending[:, None])
    linear = 2 * (weights["past_slopes"] * usable.ravel()) @ jax.lax.collapse(recalled.trends, 0, 2)
    linear += ~(channels.trending[:, None] & (past is not None)) * (weights["known_gains"] @ known)

    def channel(carry: tuple, at_channel: tuple) -> tuple[tuple, jax.Array]:
        shared, linear, row = carry
        i, facts, weights, (previous, trends, features), given = at_channel
        inputs = _with_bias(jax.nn.relu(shared), features)
        outputs = weights["out"] @ jax.nn.relu(weights["own"] @ inputs) + weights["out_bias"]
        (shift, log_scale, tail, repeat), slopes, logits = jnp.split(outputs, [4, 6])
        scale = jnp.exp(jnp.clip(log_scale, -6, 4))
        if past is None:
            location, scale, repeat = linear[i] + shift, scale + MIN_FIRST_SCALE, 0 * repeat
            step, low, high = 1.0, facts.low, facts.high
        else:
            location = linear[i] + ~facts.trending * shift + (slopes * trends[:2]).sum(0)
            repeat = facts.repeats * jax.nn.sigmoid(jnp.clip(2 * repeat - 1, -9, 9))
            if row is not None:
                repeat = jnp.where(row[facts.hidden_by] > 0, SURE, repeat)
            step, (low, high) = facts.step, _step_range(facts, previous)
        kept = facts.persistence * previous
        knots = spaced_knots(len(logits), CROWDING * (past is not None))
        distribution = NextValue(
            location=kept + step * location,
            scale=step * scale,
            tail=jnp.exp(jnp.clip(2 * tail - 1.5, -6, 4)),
            knots=knots,
            heights=normalised_heights(2 * logits, knots),
            low=low,
            high=high,
            previous=previous,
            repeat=repeat,
        )
        value, result = visit(distribution, facts.cells, given)
        change, level = (value - kept) / step, jnp.clip(value, facts.low, facts.high)
        miss = jax.lax.stop_gradient(change - location)
        news = jnp.stack([squash(change), magnitude(change), level, squash(miss), magnitude(miss)])
        return (
            shared + weights["new"] @ news,
            linear + weights["row_slopes"][:, None] * change,
            None if row is None else row.at[i].set(value),
        ), result

    by_channel = {name: weights[name] for name in ("own", "new", "out", "out_bias", "row_slopes")}
    inputs = jnp.arange(count), channels, by_channel, recalled, given
    row = None if channels.hidden_by is None else jnp.zeros((count + 1, examples))
    return jax.lax.scan(channel, (shared, linear, row), inputs)[1]


def _cell(cells: jax.Array, value: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The edges of the atom's cell that holds each value; the value twice where none does."""
    method = "compare_all" if len(cells) <= 8 else "scan_unrolled"
    lower, upper = jnp.moveaxis(cells[jnp.searchsorted(cells[:, 1], value, method=method)], -1, 0)
    inside = lower <= value
    return jnp.where(inside, lower, value), jnp.where(inside, upper, value)


def snap(cells: jax.Array, value: jax.Array) -> jax.Array:
    return jnp.add(*_cell(cells, value)) / 2


def log_likelihood(next_value: NextValue, cells: jax.Array, value: jax.Array) -> tuple:
    """A `Visit`. A value beyond the step limit counts as one at the limit."""
    inside = jnp.clip(value, next_value.low, next_value.high)
    lower, upper = (jnp.clip(x, next_value.low, next_value.high) for x in _cell(cells, inside))
    return value, next_value.log_likelihood(inside, lower, upper)


def to_rank(next_value: NextValue, cells: jax.Array, given: tuple) -> tuple:
    """A `Visit`, given a value and a jitter."""
    value, jitter = given
    return value, next_value.rank(value, *_cell(cells, value), jitter)


def from_rank(next_value: NextValue, cells: jax.Array, rank: jax.Array) -> tuple:
    """A `Visit`, and the inverse of `to_rank`."""
    value = snap(cells, next_value.quantile(rank))
    return value, value


def first_row_nll(
    weights: Weights, channels: Channels, rows: jax.Array, known: jax.Array
) -> jax.Array:
    """Negative log-likelihood for each channel, [batch], of `rows` [batch, channels]."""
    return -sweep(weights, channels, None, known.T, log_likelihood, rows.T).mean(0)


def draw_first_row(
    weights: Weights, channels: Channels, innovations: jax.Array, known: jax.Array
) -> jax.Array:
    """[batch, channels] from as many standard normal numbers."""
    return sweep(weights, channels, None, known.T, from_rank, ndtr(innovations).T).T
