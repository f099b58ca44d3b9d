"""The distribution of one channel's next value, with a closed-form CDF and quantile function.

A logistic with stretched tails is reshaped by a piecewise-linear density on (0, 1), cut to
the allowed range, and mixed with a chance that the value repeats. Examples lie along the last
axis throughout, where a CPU vectorises best.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

EDGE = 1e-6  # float32 cannot tell ranks nearer to 0 or 1 apart
SMALL_MASS = 1e-4  # below this, a difference of ranks is too coarse and the density is used


class NextValue(NamedTuple):
    location: jax.Array
    scale: jax.Array
    tail: jax.Array  # 0 is logistic; more is heavier
    knots: np.ndarray  # [knots, 1], from 0 to 1
    heights: jax.Array  # [knots, examples], of the density; the bins' areas sum to 1
    low: jax.Array
    high: jax.Array
    previous: jax.Array
    repeat: jax.Array  # the chance of `previous` again

    @property
    def widths(self) -> np.ndarray:
        return np.diff(self.knots, axis=0)

    def _position(self, value: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The base family's CDF, and that CDF's slope."""
        r = (value - self.location) / self.scale
        stretch = self.tail * jnp.abs(r)
        shrink = jax.lax.rsqrt(1 + stretch)
        decay = jnp.exp(-2 * jnp.abs(r) * shrink)  # 1 - tanh^2 would round to 0 in the tails
        slope = 2 * decay / (1 + decay) ** 2 * (1 + stretch / 2) * shrink**3 / self.scale
        return (1 + jnp.tanh(r * shrink)) / 2, slope

    def _uncut_cdf(self, value: jax.Array) -> jax.Array:
        position = self._position(value)[0]
        left, right = self.heights[:-1], self.heights[1:]
        covered = jnp.clip((position - self.knots[:-1]) * (1 / self.widths), 0, 1)
        return (self.widths * covered * (left + (right - left) * covered / 2)).sum(0)

    def _cut(self) -> tuple[jax.Array, jax.Array]:
        below = self._uncut_cdf(self.low)
        return below, jnp.maximum(self._uncut_cdf(self.high) - below, EDGE)

    def log_likelihood(self, value: jax.Array, lower: jax.Array, upper: jax.Array) -> jax.Array:
        """Of the cell (`lower`, `upper`) where it has a width, and else the density at `value`."""
        position, slope = self._position(value)
        steepness = np.pad(1 / self.widths, ((1, 1), (0, 0)), mode="edge")
        beyond = position - self.knots
        hats = jnp.maximum(1 - jnp.maximum(-beyond * steepness[:-1], beyond * steepness[1:]), 0)
        density = (hats * self.heights).sum(0) * slope
        width = upper - lower
        mass = self._uncut_cdf(upper) - self._uncut_cdf(lower)
        mass = jnp.where(mass > SMALL_MASS, mass, density * jnp.where(width > 0, width, 1))
        moved = (1 - self.repeat) * jnp.maximum(mass / self._cut()[1], 1e-15)
        repeated = (value == self.previous) & (self.repeat > 0)
        return jnp.log(jnp.where(repeated, self.repeat + moved * (width > 0), moved))

    def rank(
        self, value: jax.Array, lower: jax.Array, upper: jax.Array, jitter: jax.Array
    ) -> jax.Array:
        """The CDF at a value. An atom or a repeat spans ranks; `jitter` in (0, 1) picks one."""
        below, inside = self._cut()
        first, last = ((self._uncut_cdf(edge) - below) / inside for edge in (lower, upper))
        first = (1 - self.repeat) * first + self.repeat * (value > self.previous)
        last = (1 - self.repeat) * last + self.repeat * (value >= self.previous)
        return jnp.clip(first + jitter * (last - first), EDGE, 1 - EDGE)

    def quantile(self, rank: jax.Array) -> jax.Array:
        below, inside = self._cut()
        before_repeat = (1 - self.repeat) * (self._uncut_cdf(self.previous) - below) / inside
        skipped = jnp.clip(rank - before_repeat, 0, self.repeat)
        target = below + inside * (rank - skipped) / (1 - self.repeat)
        centred = jnp.clip(2 * self._position_of(target) - 1, EDGE - 1, 1 - EDGE)
        shrunk = jnp.log((1 + centred) / (1 - centred)) / 2
        half = self.tail * jnp.abs(shrunk) / 2
        value = self.location + self.scale * shrunk * (half + jnp.sqrt(half * half + 1))
        repeats = (rank > before_repeat) & (rank < before_repeat + self.repeat)
        return jnp.where(repeats, self.previous, jnp.clip(value, self.low, self.high))

    def _position_of(self, area: jax.Array) -> jax.Array:
        """Where the density has so much area to its left."""
        sides = self.knots[:-1, 0], self.widths[:, 0], self.heights[:-1], self.heights[1:]
        found: tuple = ()
        for start, width, left, right in zip(*sides, strict=True):  # to the bin that holds it
            here = start, width, left, right, area
            found = jax.tree.map(partial(jnp.where, area >= 0), here, found) if found else here
            area = area - width * (left + right) / 2
        start, width, left, right, area = found
        area = jnp.clip(area / width, 0, (left + right) / 2)
        root = jnp.sqrt(jnp.maximum(left * left + 2 * (right - left) * area, 0))
        return start + width * 2 * area / (left + root)


def spaced_knots(count: int, crowding: float = 0.0) -> np.ndarray:
    """With `crowding`, they lie closer in the tails, which can then hold rare jumps."""
    even = np.linspace(-1, 1, count)[:, None]
    return (1 + (np.tanh(crowding * even) / np.tanh(crowding) if crowding else even)) / 2


def normalised_heights(logits: jax.Array, knots: np.ndarray) -> jax.Array:
    heights = jnp.exp(jnp.clip(logits, -9, 9))
    return heights / ((heights[:-1] + heights[1:]) * np.diff(knots, axis=0)).sum(0) * 2
