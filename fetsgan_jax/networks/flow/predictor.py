"""Turns the linear forecast of a row into a distribution, channel by channel.

Each channel is given the past, what is known ahead and the row's earlier channels. Cost grows
linearly with the channels, and compile time not at all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.networks.flow.facts import GAUSSIANS, Channels, Sizes
from fetsgan_jax.networks.flow.mixture import NEVER, Mixture
from fetsgan_jax.networks.flow.state import magnitude, one_hot, squash

NEWS = 6  # features of a channel's new value, for the channels after it
PLACES = 4  # features of where a channel's linear forecast lies, and of how it swells
# Means over all channels of their errors' sizes, and over a row's earlier ones of their news, let
# a shock or a crisis be shared whatever the order of the columns.
POOLED_FEATURES, POOLED_NEWS = np.array([4, 5, 6, 9, 10, 11]), 4
MANY_CHANNELS = 24  # Adam moves all weights alike, so sums over more than these are damped
FIRST_SCALES = np.array([0.4, 0.6, 0.8, 1.1, 4.0], np.float32)  # of the Gaussians, before training
FIRST_WEIGHTS = np.array([0.2, 0.25, 0.25, 0.3, 0.02], np.float32)
LEAST_FIRST_SCALE = 0.02  # of a channel's spread, so that first rows cannot be real ones
BIAS_PACE = 6.0  # a bias may have far to go, and Adam moves every weight alike
LARGEST_SCALE = 30.0  # times the linear model's

OWN_WEIGHTS = ("news", "hidden", "out", "out_bias", "coupling")  # by channel

Weights = dict[str, jax.Array]


class Outlook(NamedTuple):
    """All that the network reads of the past and of what is known ahead."""

    features: jax.Array  # [channels, features, examples]
    expected: jax.Array  # [channels, examples], the linear forecast of the values
    resting: jax.Array  # [channels, examples], the values at which the levels would stay
    inputs: jax.Array  # [inputs, examples]
    first: jax.Array  # [examples], whether no row came before


class Turn(NamedTuple):
    """A channel's turn in a row."""

    facts: Channels  # its own
    distribution: Mixture
    linear: jax.Array  # [examples], the linear forecast, given the earlier channels
    scale: jax.Array  # [examples], of that forecast's error
    row: jax.Array  # [channels, examples], the values so far, and then zeros


# From a channel's turn and what was given for it, to its value [examples] and any result.
Visit = Callable[[Turn, Any], tuple[jax.Array, Any]]


def init(key: jax.Array, sizes: Sizes) -> Weights:
    """Weights with which each value has the linear model's mean and about its spread."""
    count, own = sizes.channels, sizes.features + PLACES + len(POOLED_FEATURES) + POOLED_NEWS
    shapes = {
        "past": (sizes.width, count * sizes.features),
        "known": (sizes.width, sizes.inputs + 2),
        "news": (count, sizes.width, NEWS + sizes.code_features),
        "hidden": (count, sizes.own_width, sizes.width + own + 1),
        "common_hidden": (sizes.own_width, sizes.width + own + 1),
    }
    ends = np.cumsum([np.prod(shape) for shape in shapes.values()])
    parts = jnp.split(jax.random.normal(key, (ends[-1],)), ends[:-1])
    weights = {
        name: 0.7 * part.reshape(shape) / shape[-1] ** 0.5
        for part, (name, shape) in zip(parts, shapes.items(), strict=True)
    }
    return weights | {
        "news": weights["news"] * min(1, 2 / count**0.5),
        "hidden": weights["hidden"] / 2,
        "common_out": jnp.zeros((sizes.outputs, sizes.own_width + own)),
        "out": jnp.zeros((count, sizes.outputs, sizes.own_width + own)),
        "coupling": jnp.zeros((count, 1)),
        "common_coupling": jnp.zeros(len(POOLED_FEATURES) + 5),
        "out_bias": jnp.zeros((count, sizes.outputs, 1)),
    }


def merged(weights: Weights, channels: Channels) -> Weights:
    """For `sweep`. Each channel's own weights add to common ones, from which all of them learn."""
    is_number = (channels.codes == 0)[:, None, None]
    is_free = ~np.isin(np.arange(weights["out"].shape[1]), GAUSSIANS * np.arange(1, 4) - 1)
    return weights | {
        "hidden": weights["hidden"] + weights["common_hidden"],
        "out": (weights["out"] + is_number * weights["common_out"]) * is_free[:, None],
    }


def first_outputs(sizes: Sizes, shares: np.ndarray, repeat: float) -> np.ndarray:
    """[outputs] before training: of a choice whose codes have these `shares`, or of a number."""
    points = np.zeros(sizes.codes)
    points[: max(len(shares), 1)] = np.log(shares if len(shares) else repeat / (1 - repeat))
    return np.r_[np.log(FIRST_WEIGHTS), np.zeros(GAUSSIANS), np.log(FIRST_SCALES), points]


def _distribution(
    facts: Channels,
    outputs: jax.Array,
    linear: jax.Array,
    scale: jax.Array,
    resting: jax.Array,
    first: jax.Array,
) -> Mixture:
    logits, shifts, log_scales, points = jnp.split(outputs, GAUSSIANS * np.arange(1, 4))
    # The last Gaussian is for jumps. It only follows the others, or each jump would be learned by
    # heart and none expected.
    body = jax.nn.softmax(logits[:-1], 0)
    logits = logits.at[-1].add(jax.nn.logsumexp(logits[:-1], 0))
    shifts, log_scales = (x.at[-1].add((body * x[:-1]).sum(0)) for x in (shifts, log_scales))
    is_choice, place = facts.codes > 0, np.arange(len(points))[:, None]
    places = jnp.where(is_choice, facts.cells[: len(points), 2, None], resting)
    may_repeat = (place == 0) & facts.repeats & (~first | facts.differenced)
    # A choice has no use for the first shift, which becomes the pull of the code that it had.
    points += is_choice * (places == resting) * 2 * shifts[0]
    points = jnp.where(jnp.where(is_choice, place < facts.codes, may_repeat), points, NEVER)
    least = jnp.maximum(facts.least_scale, first * LEAST_FIRST_SCALE)
    scales = least + scale * jnp.exp(jnp.clip(log_scales, -9, np.log(LARGEST_SCALE)))
    mixture = Mixture(
        jax.nn.log_softmax(jnp.concatenate([jnp.where(is_choice, NEVER, logits), points]), 0),
        jnp.concatenate([linear + scale * shifts, jnp.where(points > NEVER, places, 0)]),
        jnp.concatenate([scales, jnp.zeros_like(points)]),
    )
    return mixture.shifted(facts.centred * (linear - mixture.mean))


def sweep(
    weights: Weights, channels: Channels, outlook: Outlook, visit: Visit, given: Any
) -> tuple[jax.Array, Any]:
    """Visits each channel in turn. Gives the row [channels, examples], and the visits' results.

    `weights` are `merged`, and `given` is a tree of arrays with a first axis of channels.
    """
    (count, examples), first = outlook.expected.shape, outlook.first
    damping, ones = min(1, MANY_CHANNELS / count), jnp.ones((1, examples))
    shared = damping * weights["past"] @ jax.lax.collapse(outlook.features, 0, 2)
    shared += weights["known"] @ jnp.concatenate([outlook.inputs, 2 * first[None], ones])

    numbers = channels.active & (channels.codes == 0)
    pooled = jnp.tensordot(
        numbers / jnp.maximum(numbers.sum(), 1), outlook.features[:, POOLED_FEATURES], 1
    )
    common_coupling = 2 * weights["common_coupling"]
    rates = numbers / (jnp.cumsum(numbers) + 1.0)

    def channel(carry: tuple, at_channel: tuple) -> tuple[tuple, Any]:
        shared, lately, errors, row = carry
        i, facts, weights, (features, expected, resting), given = at_channel
        later, opening = facts.chain @ errors
        pull = jnp.where(first, opening, later)
        # Prices follow each other more closely in a crisis. That reads sizes and no signs of this
        # row, and leaves out what the unrest foretold, so it adds little drift.
        swell, surprise = facts.swells * row[0], pull - ~first * facts.leverage * errors[0]
        stress = [swell, lately[1], lately[3], features[10], magnitude(surprise / facts.spread)]
        coupling = weights["coupling"] + common_coupling @ jnp.vstack([pooled, *stress])
        linear = expected + pull + facts.centred * surprise * jnp.tanh(coupling)
        settled = jax.lax.stop_gradient(linear)  # only least squares train the coupling
        scale = jnp.where(first, facts.scale[1], facts.scale[0]) * jnp.exp(swell)
        move = ~first * (settled - resting) / scale
        places = jnp.stack([settled.clip(-6, 6), move.clip(-8, 8) / 2, magnitude(move), swell])
        own = jnp.concatenate([features, places, pooled, 2 * lately])
        hidden = weights["hidden"] @ jnp.concatenate([jax.nn.relu(shared), own, ones])
        outputs = weights["out"] @ jnp.concatenate([jax.nn.relu(hidden), own / 2])
        outputs += BIAS_PACE * weights["out_bias"] + facts.bias[:, None]
        distribution = _distribution(facts, outputs, settled, scale, resting, first)
        value, result = visit(Turn(facts, distribution, linear, scale, row), given)
        miss, error = (value - settled) / scale, ~first * (value - expected) / facts.spread
        sizes = [squash(miss), magnitude(miss), squash(error), magnitude(error)]
        news = jnp.stack([*(x.clip(-4, 4) for x in (*sizes, value)), value == resting])
        code = one_hot(facts.cells, facts.codes, value, weights["news"].shape[1] - NEWS)
        shared += facts.active * damping * weights["news"] @ jnp.concatenate([news, 2 * code])
        lately += rates[i] * (news[:POOLED_NEWS] - lately)
        return (shared, lately, errors.at[i].set(value - expected), row.at[i].set(value)), result

    by_channel = {name: weights[name] for name in OWN_WEIGHTS}
    inputs = jnp.arange(count), channels, by_channel, outlook[:3], given
    nothing = jnp.zeros((count, examples))
    start = shared, jnp.zeros((POOLED_NEWS, examples)), nothing, nothing
    (*_, row), results = jax.lax.scan(channel, start, inputs)
    return row, results
