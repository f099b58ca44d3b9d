"""What is fixed for a whole entity: its static columns, opening levels, length, start and pace.

They are drawn together from a mixture. A tree sorts the real entities into groups of like ones;
each group keeps only its size, its shares of labels and its mean normal scores.
"""

import dataclasses
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri
lazy from sklearn.tree import DecisionTreeRegressor

from fetsgan_jax.data import quantiles
from fetsgan_jax.data.dataset import Variable
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.privacy import CROWD

MAX_GROUPS, MAX_FITTED = 256, 20_000
MAX_LEVELS = 12  # a number with no more values than this, each common, is taken as a label


@dataclasses.dataclass(frozen=True)
class Attribute:
    levels: list[float]  # of a label
    knots: list[float]  # or else quantiles
    origin: float = 0.0
    unit: float = 0.0  # values lie whole units from the origin, unless this is 0
    # Whether scores are on its own scale and not by rank, as some are in format 1.
    linear: bool = False

    @classmethod
    def fit(cls, values: np.ndarray, variable: Variable) -> Attribute:
        """`values` is [entities]. Among a crowd, nothing that it keeps is one entity's own."""
        if variable.levels:
            return cls(np.arange(float(variable.levels)).tolist(), [])
        levels, counts = np.unique(values, return_counts=True)
        common = (counts >= CROWD) | (len(levels) == 1)
        # Quantiles would put made-up values between such levels, for the sake of a few entities.
        if 0 < common.sum() <= MAX_LEVELS and counts[~common].sum() < CROWD:
            return cls(levels[common].tolist(), [])
        knots = quantiles.fit(values, None if variable.public else np.arange(len(values)))
        knots = np.clip(knots, variable.floor, variable.ceiling).tolist()
        if knots[0] == knots[-1]:
            return cls(knots[:1], [])
        unit = Precision.fit((levels - levels[0]).round(9)).unit if len(levels) > 4 else 0.0
        return cls([], knots, round(float(levels[0] % unit), 9) if unit else 0.0, unit)

    def features(self, values: np.ndarray) -> np.ndarray:
        """For the networks, [count, features]. A withheld label has none set."""
        if self.levels:
            return values[:, None] == self.levels
        middle, spread = self._scale
        return ((values[:, None] - middle) / spread).clip(-4, 4)

    @property
    def _scale(self) -> tuple[float, float]:
        low, middle, high = quantiles.value_at(self.knots, np.array([0.05, 0.5, 0.95]))
        return middle, (high - low or np.ptp(self.knots)) / 3.3

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        """[count, scores]; for a label, which one it is."""
        if self.levels:
            return 1.0 * self.features(values)
        return quantiles.normal_scores(values)[:, None]

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        if self.linear:
            middle, spread = self._scale
            return np.clip(middle + spread * scores, self.knots[0], self.knots[-1])
        values = quantiles.value_at(self.knots, ndtr(scores))
        if not self.unit:
            return values
        return self.origin + np.rint((values - self.origin) / self.unit) * self.unit


@dataclasses.dataclass(frozen=True)
class Population:
    attributes: list[Attribute]
    sizes: list[int]  # of the groups
    centres: list[list[list[float]]]  # by attribute and group: labels' shares, or a mean score
    covariance: list[list[float]]  # of the scores within a group

    @classmethod
    def fit(cls, table: np.ndarray, variables: tuple[Variable, ...]) -> Population:
        """`table` is [entities, attributes]: the `variables`, and then plain numbers."""
        variables += (Variable(),) * (table.shape[1] - len(variables))
        attributes = [Attribute.fit(*pair) for pair in zip(table.T, variables, strict=True)]
        table = table[:: 1 + len(table) // MAX_FITTED]
        parts = [a.to_scores(x) for a, x in zip(attributes, table.T, strict=True)]
        # Labels weigh more, so that groups are pure in them before numbers split them further.
        weights = [3 if a.levels else 1 for a in attributes]
        groups = _groups(np.hstack([w * part for w, part in zip(weights, parts, strict=True)]))
        members = groups == np.arange(groups.max() + 1)[:, None]
        centres = [members @ part / members.sum(1)[:, None] for part in parts]
        left = np.hstack(
            [
                np.zeros((len(table), 1)) if a.levels else part - centre[groups]
                for a, part, centre in zip(attributes, parts, centres, strict=True)
            ]
        )
        covariance = left.T @ left / len(left) + 1e-3 * np.eye(len(attributes))
        return cls(
            attributes,
            members.sum(1).tolist(),
            [c.round(6).tolist() for c in centres],
            covariance.tolist(),
        )

    def span(self, index: int) -> tuple[float, float]:
        values = self.attributes[index].levels or self.attributes[index].knots
        return values[0], values[-1]

    def features(self, static: np.ndarray) -> np.ndarray:
        """[count, features] of the first attributes, as many as `static` has."""
        parts = [a.features(x) for a, x in zip(self.attributes, static.T, strict=False)]
        return np.concatenate([np.zeros((len(static), 0)), *parts], axis=1, dtype=np.float32)

    def draw(
        self, count: int, rng: np.random.Generator, given: Mapping[int, np.ndarray]
    ) -> np.ndarray:
        """[count, attributes]. `given` has the labels that an attribute may take, or its number."""
        covariance, shares = np.array(self.covariance), {}
        means = np.array([np.array(centre)[:, 0] for centre in self.centres]).T
        weights, exact = np.array(self.sizes, float), {}
        for i, attribute in enumerate(self.attributes):
            if attribute.levels:
                found = np.array(self.centres[i])
                found += (found.sum(1, keepdims=True) == 0) * found.mean(0)  # all were withheld
                allowed = np.isin(attribute.levels, given.get(i, attribute.levels))
                shares[i] = allowed * found / found.sum(1, keepdims=True)
                weights *= shares[i].sum(1)
            elif i in given:
                rank = quantiles.rank_of(attribute.knots, given[i][:1]).clip(0.01, 0.99)
                exact[i] = float(ndtri(rank)[0])
        if not weights.any():
            raise InputError("No real series had these static values together. Give fewer of them.")
        if fixed := list(exact):  # condition the groups' normal distributions on them
            gaps, precision = (
                [*exact.values()] - means[:, fixed],
                np.linalg.inv(covariance[np.ix_(fixed, fixed)]),
            )
            distances = np.where(weights > 0, (gaps @ precision * gaps).sum(1), np.inf)
            weights *= np.exp((distances.min() - distances) / 2)
            gain = precision @ covariance[fixed]
            means, covariance = means + gaps @ gain, covariance - covariance[:, fixed] @ gain
        groups = rng.choice(len(weights), count, p=weights / weights.sum())
        drawn = means[groups] + rng.multivariate_normal(
            0 * means[0], covariance, count, method="eigh"
        )
        for i, attribute in enumerate(self.attributes):
            if attribute.levels:
                edges = np.cumsum(shares[i], 1)[groups]
                picks = (edges <= rng.random((count, 1)) * edges[:, -1:]).sum(1)
                drawn[:, i] = np.array(attribute.levels)[picks]
            else:
                drawn[:, i] = given[i][0] if i in given else attribute.from_scores(drawn[:, i])
        return drawn


def _groups(features: np.ndarray) -> np.ndarray:
    if len(features) < 2 * CROWD or np.sum(np.ptp(features, axis=0) > 0) == 0:
        return np.zeros(len(features), int)

    most = min(max(len(features) // (2 * CROWD), 2), MAX_GROUPS)
    tree = DecisionTreeRegressor(min_samples_leaf=CROWD, max_leaf_nodes=most, random_state=0)
    return np.unique(tree.fit(features, features).apply(features), return_inverse=True)[1]
