"""The distribution of one channel's next value: a mixture of Gaussians and point masses.

A number has Gaussians, and one point mass where its level stays as it is. A choice has only point
masses. A Gaussian factor times such a mixture is another one, which is how known cells guide it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf

from fetsgan_jax.networks.flow.facts import GAUSSIANS

NEVER = -1e4  # the logit of a part that a channel lacks
SMALL_MASS = 1e-4  # below this, float32's difference of ranks is too coarse and the density serves


class Mixture(NamedTuple):
    """Each is [parts, examples]. The Gaussians come first, and a point mass has a scale of 0."""

    log_weights: jax.Array
    means: jax.Array
    scales: jax.Array

    @property
    def mean(self) -> jax.Array:
        return (jnp.exp(self.log_weights) * self.means).sum(0)

    @property
    def variance(self) -> jax.Array:
        squares = jnp.square(self.means - self.mean) + jnp.square(self.scales)
        return (jnp.exp(self.log_weights) * squares).sum(0)

    def mean_distance(self, centre: jax.Array) -> jax.Array:
        """The mean of |value - `centre`|."""
        offsets, scales = self.means - centre, self.scales + 1e-6
        scores = offsets / (np.sqrt(2) * scales)
        distances = offsets * erf(scores) + np.sqrt(2 / np.pi) * scales * jnp.exp(-(scores**2))
        return (jnp.exp(self.log_weights) * distances).sum(0)

    def shifted(self, by: jax.Array) -> Mixture:
        """With its Gaussians moved so that its mean moves `by` [examples], if they weigh enough."""
        weight = jnp.maximum(jnp.exp(self.log_weights[:GAUSSIANS]).sum(0), 0.2)
        return self._replace(means=self.means + (self.scales > 0) * by / weight)

    def narrowed(self, factor: jax.Array) -> Mixture:
        """With its Gaussians drawn towards its mean by a `factor` [examples]."""
        means = jnp.where(
            self.scales > 0, self.mean + factor * (self.means - self.mean), self.means
        )
        return self._replace(means=means, scales=factor * self.scales)

    def tilted(self, centre: jax.Array, pull: jax.Array, precision: jax.Array) -> Mixture:
        """Times exp(`pull` * x - `precision` * x ** 2 / 2), where x is the value less `centre`."""
        offsets, variances = self.means - centre, jnp.square(self.scales)
        slopes, shrink = pull - precision * offsets, 1 / (1 + precision * variances)
        at_means = offsets * (pull - precision * offsets / 2)
        gains = at_means + (slopes**2 * variances * shrink + jnp.log(shrink)) / 2
        logits = jnp.where(self.log_weights > NEVER / 2, self.log_weights + gains, -jnp.inf)
        means = self.means + slopes * variances * shrink
        return Mixture(jax.nn.log_softmax(logits, 0), means, self.scales * jnp.sqrt(shrink))

    def log_prob(self, value: jax.Array, lower: jax.Array, upper: jax.Array) -> jax.Array:
        """Of the cell (`lower`, `upper`) where it has a width, and else the density at `value`."""
        log_weights, means, scales = (x[:GAUSSIANS] for x in self)
        heights = log_weights - jnp.square((value - means) / scales) / 2 - jnp.log(scales)
        density = jax.nn.logsumexp(heights, 0) - np.log(2 * np.pi) / 2
        below, above = (erf((edge - means) / (np.sqrt(2) * scales)) for edge in (lower, upper))
        mass, width = (jnp.exp(log_weights) * (above - below)).sum(0) / 2, upper - lower
        is_cell = width > 0
        rough = density + jnp.log(jnp.where(is_cell, jnp.minimum(width, 1), 1))
        rough = jnp.where(is_cell, jnp.minimum(rough, np.log(SMALL_MASS)), rough)
        spread = jnp.where(mass > SMALL_MASS, jnp.log(jnp.maximum(mass, SMALL_MASS)), rough)
        hits = self.means[GAUSSIANS:] == value
        point = jnp.where(hits, self.log_weights[GAUSSIANS:], 2 * NEVER).max(0)
        exact = jnp.where(is_cell, jnp.logaddexp(spread, point), point)
        return jnp.where(point > NEVER / 2, exact, spread)

    def draw(self, uniform: jax.Array, normal: jax.Array) -> jax.Array:
        """`uniform` picks a part, and `normal` a value from it. Both are [examples]."""
        weights, parts = jnp.exp(self.log_weights), len(self.means)
        totals = np.tri(parts, dtype=np.float32) @ weights
        picked = (totals <= uniform * totals[-1]).sum(0) == np.arange(parts)[:, None]
        return jnp.where(picked, self.means + self.scales * normal, 0).sum(0)
