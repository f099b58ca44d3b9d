"""Format 1's invertible filter between a window's values and its innovations.

Arguments are [batch, steps, ...]; inside, examples lie along the last axis.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr, ndtri

from fetsgan_jax.networks import predictor
from fetsgan_jax.networks.layers import join_steps
from fetsgan_jax.networks.predictor import Channels, Past, Size, Weights, magnitude, squash, sweep

# A first row must place all channels at once, so its predictor is the larger. It runs only once.
FIRST_ROW_SIZE, NEXT_ROW_SIZE = Size(128, 64, 24), Size(64, 32, 14)
HARMONICS, MOST_PRODUCTS = 6, 128
DECAYS = (0.7, 0.96)


class Filter(NamedTuple):
    channels: Channels
    first_row: Weights
    next_row: Weights


class Memory(NamedTuple):
    """All that the filter keeps of the past."""

    value: jax.Array  # [channels, examples]
    changes: jax.Array  # [3, channels, examples], newest first
    repeated: jax.Array  # [2, channels, examples], whether the last rows kept their values
    drift: jax.Array  # [decays, channels, examples], running means of the changes
    activity: jax.Array  # the same, of their sizes
    rows: jax.Array  # [examples], how many have been seen

    @classmethod
    def blank(cls, channels: int, examples: int) -> Memory:
        zeros, ones = (
            jnp.zeros((3, channels, examples)),
            jnp.ones((len(DECAYS), channels, examples)),
        )
        return cls(zeros[0], zeros, zeros[:2] > 0, 0 * ones, ones, zeros[0, 0])

    def after(self, channels: Channels, row: jax.Array, real: jax.Array | bool = True) -> Memory:
        """Rows that are not `real` may only come first."""
        persistence, seen = channels.persistence[:, None], self.rows > 0
        telling = real & (seen | (persistence < 0.3))  # a forgetful channel's value is a change
        change = telling * (row - persistence * self.value) / channels.step[:, None]
        # Running means start as plain means, so that a young memory is not mostly its blank state.
        rate = telling * jnp.maximum(1 - jnp.array(DECAYS)[:, None, None], 1 / (self.rows + 2))
        return Memory(
            value=row * real,
            changes=jnp.concatenate([change[None], self.changes[:-1]]),
            repeated=jnp.stack([seen & (row == self.value), self.repeated[0]]),
            drift=self.drift + rate * (change - self.drift),
            activity=self.activity + rate * (jnp.abs(change) - self.activity),
            rows=self.rows + real,
        )

    def inputs(self, channels: Channels, known: jax.Array) -> tuple[Past, jax.Array]:
        level = jnp.clip(self.value, channels.low[:, None], channels.high[:, None])
        features = [level, *squash(self.changes), *magnitude(self.changes[:2]), *self.repeated]
        features += [*(2 * squash(self.drift)), *jnp.log(self.activity + 0.05)]
        trends = jnp.stack([*self.changes[:2], (channels.contrasts @ level).clip(-5, 5)], 1)
        past = Past(self.value, trends, jnp.stack(features, 1))
        youth = jnp.stack([self.rows == 1, self.rows == 2, 3 / (2 + self.rows)])
        return past, jnp.concatenate([known, youth])


def _recall(channels: Channels, rows: jax.Array, real: jax.Array) -> tuple[Memory, Memory]:
    """For rows [steps, channels, examples]: the memory after all of them, and before each."""
    return jax.lax.scan(
        lambda memory, at_step: (memory.after(channels, *at_step), memory),
        Memory.blank(*rows.shape[1:]),
        (rows, real),
    )


def _examples_last(x: jax.Array) -> jax.Array:
    return jnp.moveaxis(x, 0, -1)


def _all_steps(x: jax.Array) -> jax.Array:
    """[steps, ..., batch] to [..., steps * batch]: with the past known, steps run side by side."""
    return jax.lax.collapse(jnp.moveaxis(x, 0, -2), -2)


def known_inputs(static: jax.Array, phases: jax.Array) -> jax.Array:
    """[batch, steps, inputs]: harmonics of each phase, the static conditions, and their products.

    The products let each class or site follow a course of its own.
    """
    angles = 2 * jnp.pi * phases[..., None] * jnp.arange(1, HARMONICS + 1)
    waves = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)
    slowest = 2 * jax.lax.collapse(waves[..., ::HARMONICS], 2)  # or weight decay would blur them
    products = (
        static[:, None, : MOST_PRODUCTS // max(slowest.shape[-1], 1), None] * slowest[:, :, None]
    )
    return join_steps(jax.lax.collapse(waves, 2), static, jax.lax.collapse(products, 2))


def init(key: jax.Array, channels: Channels, known: int) -> tuple[Weights, Weights]:
    count, (first_key, next_key) = len(channels.step), jax.random.split(key)
    past, inputs = Memory.blank(count, 1).inputs(channels, jnp.zeros((known, 1)))
    return (
        predictor.init(first_key, FIRST_ROW_SIZE, count, known),
        predictor.init(next_key, NEXT_ROW_SIZE, count, len(inputs), past.features.shape[1]),
    )


def whiten(
    f: Filter,
    values: jax.Array,
    known: jax.Array,
    jitter: jax.Array,
    context: tuple[jax.Array, jax.Array] | None = None,
) -> jax.Array:
    """Values to innovations. `jitter`, uniform on (0, 1), spreads ties over their ranks.

    With a `context` and its mask, the values continue it.
    """
    rows, known, jitter = map(_examples_last, (values, known, jitter))
    seen, real, ranks = rows, jnp.ones((len(rows), len(values)), bool), []
    if context is None:
        given = rows[0], jitter[0]
        ranks.append(sweep(f.first_row, f.channels, None, known[0], predictor.to_rank, given))
    else:
        seen = jnp.concatenate([_examples_last(context[0]), rows])
        real = jnp.concatenate([context[1].T, real])
    steps = len(rows) - len(ranks)
    memory, known, given = jax.tree.map(
        lambda x: _all_steps(x[-steps:]),
        (_recall(f.channels, seen, real)[1], known, (rows, jitter)),
    )
    past, known = memory.inputs(f.channels, known)
    ranks.append(sweep(f.next_row, f.channels, past, known, predictor.to_rank, given))
    return ndtri(jnp.concatenate(ranks, -1).reshape(values.shape[::-1]).T)


def colour(
    f: Filter, innovations: jax.Array, known: jax.Array, context: jax.Array, context_mask: jax.Array
) -> jax.Array:
    """The inverse of `whiten`. It continues `context`, or begins where that has no real row."""
    known, ranks = _examples_last(known), _examples_last(ndtr(innovations))
    first = jax.lax.cond(
        context_mask.any(1).all(),
        lambda: jnp.zeros_like(ranks[0]),
        lambda: sweep(f.first_row, f.channels, None, known[0], predictor.from_rank, ranks[0]),
    )

    def step(memory: Memory, at_step: tuple) -> tuple[Memory, jax.Array]:
        past, inputs = memory.inputs(f.channels, at_step[0])
        row = sweep(f.next_row, f.channels, past, inputs, predictor.from_rank, at_step[1])
        row = jnp.where(memory.rows > 0, row, first)
        return memory.after(f.channels, row), row

    memory = _recall(f.channels, _examples_last(context), context_mask.T)[0]
    return jnp.moveaxis(jax.lax.scan(step, memory, (known, ranks))[1], -1, 0)
