"""The filter's linear part, in closed form: the calendar's mean, the forecast and the chain.

What a long series looks like rests on these, so each is kept only as far as it also holds in
stretches of time, or in entities, that did not set it.
"""

import itertools

import numpy as np
import pandas as pd

from fetsgan_jax.data.trend import CLOSE_COMPANY
from fetsgan_jax.networks.flow import inputs
from fetsgan_jax.networks.flow.facts import CALENDAR_TERMS, COURSES, LIFE_INPUTS, Facts
from fetsgan_jax.networks.flow.state import CYCLIC, RECENT, SHARED_REGRESSORS
from fetsgan_jax.schema.time_grid import YEAR

FOLDS = 6
DAILY_GROUPS = (inputs.HOUR, inputs.DAY, inputs.DAY_DETAIL, inputs.WEEKDAY, inputs.WEEKDAY_BY_DAY)
YEARLY_GROUPS = (inputs.YEAR, inputs.HALF_YEAR, inputs.YEAR_BY_DAY, inputs.YEAR_DETAIL)
# Ridge penalties to choose from, beside a regressor's own sum of squares.
OWN_PENALTIES, CROSS_PENALTIES = (1e9, 1.0, 1e-2, 1e-4), (1e9, 1.0, 0.1, 1e-2, 1e-4)
LEAST_GAIN = 1.0  # in rows' worth of squared error, for a penalty to be lowered by one place
LEAST_SEASON = 0.3  # of a channel's spread
# A row's weight rests on the changes of so many rows before it, plus this share of the usual one.
CALM_ROWS, CALMEST = 48, 0.3
MOST_ROWS = 60_000  # of a regression


def folds_of(owners: np.ndarray) -> np.ndarray:
    """[rows]: whole entities where there are many, and else stretches of time."""
    if owners[-1] >= 2 * FOLDS:
        return owners % FOLDS
    return np.arange(len(owners)) * FOLDS // len(owners)


def _moments(design: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each fold: the design's products with itself, and with the targets."""
    parts = [(design[folds == i], targets[folds == i]) for i in np.unique(folds)]
    return np.array([x.T @ x for x, _ in parts]), np.array([x.T @ y for x, y in parts])


def _yearly_moments(
    design: np.ndarray, targets: np.ndarray, timestamps: np.ndarray
) -> tuple[np.ndarray, ...]:
    """By whole years where seasons come twice. Else by blocks too long to look a date up across."""
    back = timestamps.max() - timestamps
    if back.max() < 1.5 * YEAR:
        return _moments(design, targets, (FOLDS * back / (back.max() + 1)).astype(int))
    # About its own mean, a year in which nothing happened does not bear out another's one event.
    folds = (back // YEAR).astype(int) % FOLDS
    design, targets = design.copy(), targets.copy()
    for rows in (folds == fold for fold in np.unique(folds)):
        design[rows] -= design[rows].mean(0)
        targets[rows] -= targets[rows].mean(0)
    return _moments(design, targets, folds)


def _supported_weights(
    grams: np.ndarray, products: np.ndarray, ridge: float, doubt: float
) -> np.ndarray:
    """A group's least squares, shrunk to the share of it that left-out folds bear out.

    A share under `doubt` counts as none, as few folds often agree a little by chance.
    """
    gram, product = grams.sum(0), products.sum(0)
    penalty = (ridge * np.trace(gram) / len(gram) + 1e-6) * np.eye(len(gram))
    others = np.linalg.solve(gram - grams + penalty, product - products)
    agreement, power = (others * products).sum((0, 1)), (others * (grams @ others)).sum((0, 1))
    share = (agreement / (power + 1e-12) - doubt) / (1 - doubt)
    return np.linalg.solve(gram + penalty, product) * share.clip(0, 1)


def calendar_mean(
    terms: np.ndarray, values: np.ndarray, folds: np.ndarray, timestamps: np.ndarray
) -> np.ndarray:
    """[channels, terms], from `terms` [rows, terms] and `values` [rows, channels] with NaN."""
    found, known = np.zeros((values.shape[1], terms.shape[1])), ~np.isnan(values)
    # The life's terms, the static ones, and each course's products with those.
    edges = np.linspace(CALENDAR_TERMS + LIFE_INPUTS, terms.shape[1], 2 + len(COURSES), dtype=int)
    life_groups = tuple(slice(*x) for x in itertools.pairwise([CALENDAR_TERMS, *edges]))
    patterns = np.array([hash(x.tobytes()) for x in known.T])
    for channels in (np.flatnonzero(patterns == x) for x in np.unique(patterns)):
        rows = np.flatnonzero(known[:, channels[0]])
        if not len(rows):
            continue
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])
        design, targets = terms[rows].astype(np.float64), values[np.ix_(rows, channels)]
        centre, level = design.mean(0), targets.mean(0, dtype=np.float64)
        design, targets = design - centre, targets - level
        plain, yearly = (
            _moments(design, targets, folds[rows]),
            _yearly_moments(design, targets, timestamps[rows]),
        )
        groups = [(group, plain, (1e-4, 0.0)) for group in DAILY_GROUPS + life_groups]
        groups += [(group, yearly, (1e-2, 0.5)) for group in YEARLY_GROUPS]
        weights = np.zeros((terms.shape[1], len(channels)))
        for group, (grams, products), caution in 2 * groups:  # twice, as groups overlap
            weights[group] = 0
            left = products[:, group] - grams[:, group] @ weights
            weights[group] = _supported_weights(grams[:, group, group], left, *caution)
        weights[inputs.CONSTANT] = level - centre @ weights
        found[channels] = weights.T
    return found


def drift(changes: np.ndarray) -> float:
    """A random walk's mean change, shrunk by how well so many `changes` tell it from none."""
    mean, uncertainty = changes.mean(), changes.var() / len(changes)
    return float(mean**3 / (mean**2 + uncertainty + 1e-30))


def _ridge(design: np.ndarray, target: np.ndarray, folds: np.ndarray, own: int) -> np.ndarray:
    """With the penalties that suit left-out folds, for the first `own` columns and the rest."""
    grams, products = _moments(design, target, folds)
    gram, product = grams.sum(0), products.sum(0)
    sizes, is_own = np.diag(gram) + 1e-9 * len(design), np.arange(len(gram)) < own

    def penalty(choice: tuple[int, int]) -> np.ndarray:
        shares = np.where(is_own, OWN_PENALTIES[choice[0]], CROSS_PENALTIES[choice[1]])
        shares[0] = shares[0] if choice[0] == 0 else 1e-7  # the last deviation is no small effect
        return np.diag(shares * sizes)

    def cost(choice: tuple[int, int]) -> float:
        weights = np.linalg.solve(gram - grams + penalty(choice), (product - products)[..., None])
        error = target @ target + np.sum(weights * (grams @ weights - 2 * products[..., None]))
        return len(design) * np.log(max(error, 1e-12)) + LEAST_GAIN * sum(choice)

    crossed = range(len(CROSS_PENALTIES) if own < len(gram) else 1)
    best = min(itertools.product(range(len(OWN_PENALTIES)), crossed), key=cost)
    return np.linalg.solve(gram + penalty(best), product)


def _calm(changes: np.ndarray) -> np.ndarray:
    """[rows, channels]: about one over the size of an error, from each row's last change.

    Without these weights, a few wild weeks would set the forecast for all the others.
    """
    sizes = pd.DataFrame(np.abs(changes) / (np.abs(changes).mean(0) + 1e-12))
    return 1 / (CALMEST + sizes.ewm(alpha=1 / CALM_ROWS).mean().to_numpy())


def with_forecast(
    facts: Facts,
    regressors: np.ndarray,
    deviations: np.ndarray,
    mean: np.ndarray,
    usable: np.ndarray,
    readable: np.ndarray,
    folds: np.ndarray,
) -> tuple[Facts, np.ndarray]:
    """Fits each channel's forecast. Also gives its errors, [rows, channels].

    Args:
        regressors: [rows, regressors, channels].
        deviations: [rows, channels], from the calendar's `mean`, which has that shape too.
        usable: [rows], those to learn from.
        readable: [channels], those that other channels may read.
    """
    rows = np.flatnonzero(usable)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])
    own, cross, count = 0 * facts.own, 0 * facts.cross, len(readable)
    shared = regressors[:, SHARED_REGRESSORS[: cross.shape[1]]].reshape(len(regressors), -1)
    # A product with the calendar's mean is news only where that mean swings widely about zero.
    seasonal = (np.std(mean, 0) > LEAST_SEASON) & (np.std(mean, 0) > 2 * np.abs(np.mean(mean, 0)))
    may_read = (readable & (seasonal | (SHARED_REGRESSORS[:, None] < CYCLIC.stop))).ravel()
    may_read = may_read[: cross.shape[1]]
    # Any two levels that wander seem related. Only those that keep close company pull each other.
    sizes = np.linalg.norm(deviations[rows], axis=0) + 1e-9
    likeness = np.abs(deviations[rows].T @ deviations[rows]) / np.outer(sizes, sizes)
    unrelated = facts.channels.wanders & (likeness < CLOSE_COMPANY)
    calm = _calm(regressors[:, 1])[rows]
    some = regressors[rows], shared[rows].astype(np.float64)
    for channel in np.flatnonzero(facts.channels.active) if len(rows) > FOLDS else ():
        centred = facts.channels.centred[channel]  # a price: chance momentum would only pile up
        mine = np.arange(own.shape[1])[RECENT if centred else slice(CYCLIC.stop)]
        others = np.flatnonzero(may_read & (np.arange(len(may_read)) % count != channel))
        others = others[~(centred & facts.channels.centred[others % count])]
        is_level = np.isin(SHARED_REGRESSORS[others // count], (0, CYCLIC.stop))
        others = others[~(is_level & unrelated[channel, others % count])]
        design = np.hstack([some[0][:, mine, channel], some[1][:, others]])
        target = deviations[rows, channel] * calm[:, channel]
        weights = _ridge(design * calm[:, channel, None], target, folds[rows], len(mine))
        own[channel, mine], cross[channel, others] = np.split(weights, [len(mine)])
    errors = deviations - np.einsum("rkc,ck->rc", regressors, own) - shared @ cross.T
    return facts._replace(own=own, cross=cross), errors


def chain(errors: np.ndarray, readable: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each channel's regression on the errors [rows, channels] of those before it.

    Gives its weights [channels, channels], and the errors' sizes after it and before it.
    """
    errors = errors.astype(np.float64) if len(errors) else np.ones((1, len(readable)))
    spread = np.sqrt(np.mean(errors**2, 0)).clip(1e-4)
    correlation = (errors / spread).T @ (errors / spread) / len(errors)
    correlation *= np.outer(readable, readable)
    np.fill_diagonal(correlation, 1)
    # With few rows to a channel, the weights would be noise, and the last channels too sure.
    shrinkage = min(max((readable.sum() / len(errors)) ** 2, 1e-6), 1)
    correlation = (1 - shrinkage) * correlation + shrinkage * np.eye(len(spread))
    factor = spread[:, None] * np.linalg.cholesky(correlation)
    weights = np.eye(len(spread)) - np.diag(factor)[:, None] * np.linalg.inv(factor)
    return np.tril(weights, -1), np.diag(factor), spread
