"""Draws the static values that a partly known entity lacks, so that they suit what it has."""

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.sampling import history
from fetsgan_jax.sampling.plans import Given, Plan
from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer

CANDIDATES = 32
LIKENESS = 2.0  # in nats, for each squared unit by which a candidate's known values were others
LARGEST_ERROR = 5.0  # in standard deviations; the linear model's tails are too thin beyond


def plan_for(s: RowSynthesizer, series: Dataset, given: Given, rng: np.random.Generator) -> Plan:
    """One series for each entity, with its own static values where it has them.

    The others come from one of some candidates from the population. That is picked by how likely
    the linear model finds the entity's known cells, and by its likeness in the known values.
    """
    count = len(series.static)
    if not np.isnan(series.static).any():
        return s.fresh(count, None, given, None, rng).with_static(series.static)
    drawn = s.fresh(CANDIDATES * count, None, given, None, rng)
    plans = drawn.with_static(np.tile(series.static, (CANDIDATES, 1)))
    before, after = (s.static_features(x.static) for x in (drawn, plans))
    scores = -LIKENESS * np.square(after - before).sum(1).reshape(CANDIDATES, count)
    scores += _log_likelihoods(s, series, after.reshape(CANDIDATES, count, -1))
    best = (scores + rng.gumbel(size=scores.shape)).argmax(0)
    return plans.take(best * count + np.arange(count))


def _log_likelihoods(s: RowSynthesizer, series: Dataset, features: np.ndarray) -> np.ndarray:
    """[candidates, entities], from the static `features` [candidates, entities, features]."""
    encoded, channels = s.encoded(series), s.facts.channels
    known = ~np.isnan(encoded.levels) & channels.active
    encoded = history.roughly_filled(encoded)
    values = encoded.values(s.facts)
    spreads = np.where(encoded.ages[:, None] == 0, channels.scale[:, 1], channels.spread)

    def of_candidate(static: np.ndarray) -> np.ndarray:
        expected = history.read(
            s.facts, s.layout.sizes, encoded._replace(static=static), lambda seen, _: seen.expected
        )
        errors = np.abs(values - expected) / spreads
        squares = (known * errors.clip(max=LARGEST_ERROR) ** 2).sum(1)
        return -np.add.reduceat(squares, series.bounds[:-1]) / 2

    return np.array([of_candidate(static) for static in features])
