"""Scores that fit something: a discriminator, a forecaster, and neighbourhoods for coverage.

Each runs on folds of whole groups, so no window is tested that overlaps one it was fitted on.
"""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fetsgan_jax.evaluation.judges import fit_by_adam
from fetsgan_jax.evaluation.samples import MAX_WINDOWS, Sample, Scale, ranks
from fetsgan_jax.evaluation.scores import Score, from_repeats
from fetsgan_jax.networks.layers import MLP
from fetsgan_jax.runtime.cache import cached_jit

FOLDS = 4
STEPS, BATCH, PAIRS = 400, 64, 120
NEIGHBOURS, DIMENSIONS = 5, 6
LAGS = 4


@cached_jit
def summaries(windows: jax.Array) -> jax.Array:
    """[windows, features]: how each column moves in each window, and how columns go together."""

    def standard(x: jax.Array) -> jax.Array:
        x -= x.mean(1, keepdims=True)
        return x / (x.std(1, keepdims=True) + 1e-9)

    steps = jnp.diff(windows, axis=1)
    level, step, size = standard(windows), standard(steps), standard(jnp.abs(steps))
    found = [windows.std(1), jnp.abs(steps).mean(1), (steps == 0).mean(1), (steps > 0).mean(1)]
    found += [level.min(1), level.max(1), level[:, -1] - level[:, 0], step.min(1), step.max(1)]
    found += [
        jnp.abs(step).mean(1),
        (step[:, 1:] * size[:, :-1]).mean(1),
        (level[:, 1:] * size).mean(1),
    ]
    for x in (level, step, size):
        found += [(x[:, lag:] * x[:, :-lag]).mean(1) for lag in (1, 2, 4) if lag < x.shape[1]]
    a, b = np.nonzero(~np.eye(windows.shape[2], dtype=bool))
    near = np.argsort(np.abs(a - b), kind="stable")[:PAIRS]
    a, b = a[near], b[near]
    found += [(step[:, 1:, a] * step[:, :-1, b]).mean(1)]
    found += [(x[..., a[a < b]] * x[..., b[a < b]]).mean(1) for x in (level, step, size)]
    return jnp.concatenate(found, -1)


@cached_jit
@jax.default_matmul_precision("highest")
def discriminate(
    key: jax.Array, features: jax.Array, labels: jax.Array, fitted: jax.Array
) -> jax.Array:
    """Every window's logit, from a network fitted on the windows that are `fitted`."""
    network, (init_key, train_key) = MLP(48, 1, 1), jax.random.split(key)
    shares = jnp.cumsum(jnp.stack([fitted & labels, fitted & ~labels]), 1)

    def loss(params: dict, key: jax.Array) -> jax.Array:
        pick_key, noise_key = jax.random.split(key)
        wanted = jax.random.randint(pick_key, (2, BATCH), 1, shares[:, -1:] + 1)
        picks = jax.vmap(jnp.searchsorted)(shares, wanted).ravel()
        kept = jax.random.bernoulli(noise_key, 0.8, features.shape[1:])
        logits = jnp.asarray(network.apply(params, features[picks] * kept / 0.8))[:, 0]
        penalty = 1e-3 * optax.tree.norm(params, squared=True)
        return (
            optax.sigmoid_binary_cross_entropy(logits, jnp.arange(2 * BATCH) < BATCH).mean()
            + penalty
        )

    params = fit_by_adam(
        loss, network.init(init_key, features[:1]), jax.random.split(train_key, STEPS), 3e-3
    )
    return jnp.asarray(network.apply(params, features))[:, 0]


def _auc(logits: np.ndarray, labels: np.ndarray) -> float:
    if labels.all() or not labels.any():
        return 0.5
    above = np.searchsorted(np.sort(logits[~labels]), logits[labels])
    return float(above.mean() / np.sum(~labels))


def discriminator_score(scale: Scale, real: Sample, synthetic: Sample) -> Score:
    """The reference tells half of the real groups from the other half."""
    features, groups = [], []
    for sample in (real, synthetic):
        starts = sample.starts(scale.window, most=MAX_WINDOWS)
        windows = sample.windows(starts)
        moves = np.asarray(summaries(np.resize(windows, (MAX_WINDOWS, *windows.shape[1:]))))[
            : len(starts)
        ]
        features.append(np.hstack([moves.round(5), windows.mean(1)[:, ~scale.wanders].round(5)]))
        groups.append(sample.groups[starts])
    is_real, group = np.arange(sum(map(len, groups))) < len(groups[0]), np.concatenate(groups)
    tested = group // 2 % FOLDS == np.arange(FOLDS)[:, None]
    labels = np.repeat([is_real, group % 2 == 0], FOLDS, 0)
    fitted, tested = np.r_[~tested, ~tested & is_real], np.r_[tested, tested & is_real]
    keys = jax.random.split(jax.random.key(0), 2 * FOLDS)
    table = np.nan_to_num(ranks(np.vstack(features))).astype(np.float32)
    logits = np.asarray(jax.vmap(discriminate, (0, None, 0, 0))(keys, table, labels, fitted))
    aucs = np.array([_auc(x[t], y[t]) for x, y, t in zip(logits, labels, tested, strict=True)])
    found = from_repeats(aucs[:FOLDS], aucs[FOLDS:], matters=0.3)
    limit = min(max(found.limit, 0.8), 0.97)
    return dataclasses.replace(found, limit=limit, failed=found.value > limit)


@cached_jit
def covered(probes: jax.Array, neighbours: jax.Array, candidates: jax.Array) -> jax.Array:
    """The share of probes that have a candidate as near as their fifth nearest neighbour."""
    to_neighbours, to_candidates = (
        jnp.square(probes[:, None] - x).sum(-1) for x in (neighbours, candidates)
    )
    return jnp.mean((to_neighbours < to_candidates.min(1, keepdims=True)).sum(1) < NEIGHBOURS)


def outlines(
    scale: Scale, real: Sample, synthetic: Sample, most: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each side: windows that lie apart, as a few principal components, and their groups."""
    found, groups = [], []
    for sample in (real, synthetic):
        starts = sample.starts(scale.window, apart=True, most=most)
        x = sample.windows(starts)
        parts = np.stack([part.mean(1) for part in np.array_split(x, min(4, scale.window), 1)], 1)
        parts -= scale.wanders * x.mean(1, keepdims=True)
        sizes = np.stack([x.std(1), np.abs(np.diff(x, axis=1)).mean(1)], 1)
        sizes = np.log(np.concatenate([sizes, sizes[:, 1:] / (sizes[:, :1] + 1e-6)], 1) + 1e-3)
        found.append(np.concatenate([parts, sizes], 1).reshape(len(x), -1))
        groups.append(sample.groups[starts])
    centre, spread = found[0].mean(0), found[0].std(0) + 1e-6
    found = [((x - centre) / spread).clip(-10, 10) for x in found]
    axes = np.linalg.svd(found[0], full_matrices=False)[2][:DIMENSIONS]
    return [(x @ axes.T, group) for x, group in zip(found, groups, strict=True)]


def coverage_score(scale: Scale, real: Sample, synthetic: Sample) -> Score | None:
    """Thirds of the real groups take turns as probes, their neighbours and the reference."""
    (points, groups), (fakes, _) = outlines(scale, real, synthetic, 1500)
    thirds, rng = [points[groups % 3 == i] for i in range(3)], np.random.default_rng(0)
    probes = min(map(len, thirds))
    if (size := min(probes, len(fakes))) < 2 * NEIGHBOURS:
        return None
    orders = list(itertools.permutations(thirds))
    sets = [
        np.stack([rng.permutation(x)[:count] for x in pool])
        for pool, count in zip(
            (*zip(*orders, strict=True), [fakes] * len(orders)),
            (probes, size, size, size),
            strict=True,
        )
    ]
    references, values = (np.asarray(jax.vmap(covered)(*sets[:2], x)) for x in sets[2:])
    return from_repeats(values, references, matters=0.12 + 0.7 / size**0.5, falls=True)


@cached_jit
@jax.default_matmul_precision("highest")
def forecast_error(
    inputs: jax.Array, targets: jax.Array, fitted: jax.Array, tested: jax.Array
) -> jax.Array:
    """The mean absolute error on `tested` rows of a ridge regression on the `fitted` ones."""
    weighted = inputs.T * fitted
    ridge = (0.01 * fitted.sum() + inputs.shape[1]) * jnp.eye(inputs.shape[1])
    slopes = jnp.linalg.solve(weighted @ inputs + ridge, weighted @ targets)
    return jnp.abs(inputs @ slopes - targets).mean(1) @ tested / jnp.maximum(tested.sum(), 1)


def forecast_score(scale: Scale, real: Sample, synthetic: Sample, unseen: Sample | None) -> Score:
    """One step ahead, in units of each column's real changes. Tested on `unseen` where given."""
    steps, unit = min(LAGS + 2, scale.window), np.nanstd(real.changes, 0) + 1e-9
    sides, windows, groups = [real, synthetic, *filter(None, [unseen])], [], []
    for sample in sides:
        starts = sample.starts(steps, most=2 * MAX_WINDOWS)
        windows.append(sample.windows(starts, steps))
        groups.append(sample.groups[starts])
    x, side = np.concatenate(windows), np.repeat(np.arange(len(sides)), [len(g) for g in groups])
    changes = (np.diff(x, axis=1) / unit).clip(-20, 20)
    inputs = np.hstack(
        [
            changes[:, :-1].reshape(len(x), -1),
            x[:, -2, ~scale.wanders].clip(-20, 20),
            np.ones((len(x), 1)),
        ]
    )
    fold = np.concatenate(groups) % FOLDS == np.arange(FOLDS)[:, None]
    tested = (
        (side == 2) & (fold | (len(set(groups[-1] % FOLDS)) < FOLDS))
        if unseen
        else (side == 0) & fold
    )
    fitted = np.r_[(side == 1) & (~fold | (len(set(groups[1])) < 2)), (side == 0) & ~fold, 0 * fold]
    errors = jax.vmap(forecast_error, (None, None, 0, 0))(
        inputs, changes[:, -1], 1.0 * fitted, 1.0 * np.tile(tested, (3, 1))
    )
    ours, theirs, last_value = np.asarray(errors).reshape(3, FOLDS)
    # The folds differ in difficulty for all three alike.
    fairly = theirs.mean() / np.maximum(theirs, 1e-9)
    found = from_repeats(ours * fairly, theirs * fairly, matters=0.2 * float(last_value.mean()))
    spread = float(theirs.std(ddof=1)) / FOLDS**0.5
    return dataclasses.replace(
        found, reference_error=spread, others={"last_value": float(last_value.mean())}
    )
