"""The scales that stacks are modelled in. `fit` also gives the groups that partners come from."""

import dataclasses

import numpy as np
lazy from sklearn.cluster import KMeans

from fetsgan_jax.data.crowd import extremes
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.privacy import CROWD, Crowd

MAX_KINDS, USUAL_MEMBERS = 256, 8


@dataclasses.dataclass(frozen=True)
class OwnRange:
    """The paper's scale: each series spans [0, 1]. New channels take their input's range."""

    @classmethod
    def fit(cls, values: np.ndarray, classes: np.ndarray) -> tuple[OwnRange, np.ndarray]:
        return cls(), classes

    def limited(self, values: np.ndarray) -> np.ndarray:
        return values

    def encode(self, values: np.ndarray) -> np.ndarray:
        spans = np.ptp(values, axis=1, keepdims=True)
        return (values - values.min(1, keepdims=True)) / np.where(spans > 0, spans, 1)

    def decode(self, stacks: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return inputs.min(1)[:, None, None] + np.ptp(inputs, axis=1)[:, None, None] * stacks


@dataclasses.dataclass(frozen=True)
class Kinds:
    """Departures from the mean series, and the kinds of like series that each class falls into.

    A kind has `CROWD` series or more if its class does, and no one series sets the span.
    """

    usual: list[float]  # which may dwarf what tells classes apart
    unit: float
    span: list[float]
    decimals: int | None
    # By kind:
    classes: list[int]
    counts: list[int]
    centres: list[list[float]]
    spreads: list[float]

    @classmethod
    def fit(cls, values: np.ndarray, classes: np.ndarray) -> tuple[Kinds, np.ndarray]:
        crowd = Crowd.of(np.arange(len(values) + 1) * values.shape[1])
        span = list(extremes(values.ravel(), crowd.owners))
        decimals = Precision.fit(values.ravel(), crowd).decimals
        values = values.clip(span[0], span[1])  # or a far value would show through every mean
        usual, unit = values.mean(0), float(values.var(0).mean() ** 0.5) or 1.0
        encoded, within = (values - usual) / unit, np.zeros(len(classes), int)
        most = max(MAX_KINDS // (classes.max() + 1), 1)
        for own in (classes == c for c in range(classes.max() + 1)):
            within[own] = _clusters(encoded[own], most)
        _, firsts, kinds = np.unique(classes * most + within, True, True)
        members = [encoded[kinds == kind] for kind in range(len(firsts))]
        return cls(
            usual.tolist(),
            unit,
            span,
            decimals,
            classes[firsts].tolist(),
            np.bincount(kinds).tolist(),
            [x.mean(0).round(4).tolist() for x in members],
            [float(x.var(0).mean() ** 0.5 + 1e-3) for x in members],
        ), kinds

    def limited(self, values: np.ndarray) -> np.ndarray:
        """The training series as the networks are to see them."""
        return values.clip(self.span[0], self.span[1])

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (values - self.usual) / self.unit

    def decode(self, stacks: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Channel 0 is the input itself. The others keep to the span and the decimals."""
        partners = np.array(self.usual)[:, None] + self.unit * stacks[..., 1:].astype(np.float64)
        partners = Precision(self.decimals).round(partners.clip(*self.span))
        return np.concatenate([inputs[..., None], partners], -1)


def _clusters(series: np.ndarray, most: int) -> np.ndarray:
    """Odd series share one cluster, so that they widen no other."""
    count = min(len(np.unique(series, axis=0)) // USUAL_MEMBERS, most)
    if count < 2:
        return np.zeros(len(series), int)
    found = KMeans(count, random_state=0).fit_predict(series)
    sizes = np.bincount(found)
    ranks, ordered = np.argsort(np.argsort(sizes, kind="stable")), np.sort(sizes)
    last_odd = max((sizes < CROWD).sum() - 1, (ordered.cumsum() < CROWD).sum())
    return np.maximum(ranks[found], last_odd)
