"""Checks that fit something: a discriminator, a forecaster, and neighbourhoods for coverage.

Each runs on folds of whole groups, so no window is tested that overlaps one it was fitted on.
"""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.sparse.linalg import cg

from fetsgan_jax.evaluation.copies import require_windows
from fetsgan_jax.evaluation.judges import fit_by_adam
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.programs import bucket, evaluator, padded
from fetsgan_jax.evaluation.samples import Sample, ranks, spread_out
from fetsgan_jax.evaluation.scores import TOO_LITTLE, NotJudged, Score, from_repeats, with_figure
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import decimal, percent

FOLDS, MOST_WINDOWS = 4, 2048
STEPS, BATCH, WIDTH, PAIRS, MOST_FEATURES = 200, 64, 32, 120, 512
NEIGHBOURS, DIMENSIONS, MOST_OUTLINES = 5, 6, 1536
LAGS, FEWEST_EXAMPLES = 4, 200


def summaries(windows: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    """How the columns of `windows` [windows, steps, columns] move: [windows] for each measure."""

    def standard(x: np.ndarray) -> np.ndarray:
        x = x - x.mean(0)
        return x / (x.std(0) + 1e-9)

    windows = np.ascontiguousarray(windows.swapaxes(0, 1))  # sums over steps are then quick
    steps = np.diff(windows, axis=0)
    level, step, size = standard(windows), standard(steps), standard(np.abs(steps))
    own = {
        "the spread": windows.std(0),
        "the size of the changes": np.abs(steps).mean(0),
        "the share of unchanged rows": (steps == 0).mean(0),
        "the share of rises": (steps > 0).mean(0),
        "the lowest point": level.min(0),
        "the highest point": level.max(0),
        "the net change": level[-1] - level[0],
        "the largest fall": step.min(0),
        "the largest rise": step.max(0),
        "the evenness of the changes": np.abs(step).mean(0),
        "what follows a large change": (step[1:] * size[:-1]).mean(0),
        "the link between the level and the changes": (level[1:] * size).mean(0),
    }
    views = {"values": level, "changes": step, "sizes of the changes": size}
    for (view, x), lag in itertools.product(views.items(), (1, 2, 4)):
        if lag < len(x):
            own[f"the autocorrelation at lag {lag} of the {view}"] = (x[lag:] * x[:-lag]).mean(0)
    found = {
        f"{what} of {name}": x[:, i] for what, x in own.items() for i, name in enumerate(names)
    }
    # How columns go together, for those that lie nearest in the table.
    pairs = sorted(itertools.permutations(range(len(names)), 2), key=lambda x: abs(x[0] - x[1]))
    for a, b in pairs[:PAIRS]:
        found[f"how {names[a]} follows {names[b]}"] = (step[1:, :, a] * step[:-1, :, b]).mean(0)
        for view, x in views.items() if a < b else ():
            name = f"the correlation between the {view} of {names[a]} and {names[b]}"
            found[name] = (x[..., a] * x[..., b]).mean(0)
    return found


@evaluator
def discriminate(
    key: jax.Array, features: jax.Array, labels: jax.Array, fitted: jax.Array
) -> jax.Array:
    """Trains a small network to tell two classes apart, and gives each item's logit of True.

    Args:
        key: a random key.
        features: [items, features], standardised.
        labels: [items] of booleans.
        fitted: [items] of booleans, which say what it is trained on.
    """
    count = features.shape[1]
    # One draw serves all the noise, as each draw takes long to compile.
    sizes = np.cumsum([(count + 1) * WIDTH, STEPS * 2 * BATCH, STEPS * count])
    first, shares, dropout = jnp.split(jax.random.uniform(key, (sizes[-1],)), sizes[:-1])
    weights = (2 * first - 1).reshape(count + 1, WIDTH)
    params = weights[1:] / np.sqrt(count), jnp.zeros(WIDTH), weights[0] / np.sqrt(WIDTH)

    def logits(params: tuple, x: jax.Array) -> jax.Array:
        return jax.nn.leaky_relu(x @ params[0] + params[1], 0.2) @ params[2]

    # Each batch has as many of one class as of the other.
    classes = jnp.stack([fitted & labels, fitted & ~labels])
    members = jnp.argsort(~classes, axis=1)
    places = (shares.reshape(STEPS, 2, BATCH) * classes.sum(1, keepdims=True)).astype(int)
    batches = members[np.arange(2)[:, None], places].reshape(STEPS, -1)
    kept = (dropout.reshape(STEPS, count) < 0.8) / 0.8

    def loss(params: tuple, step: jax.Array) -> jax.Array:
        found = logits(params, features[batches[step]] * kept[step])
        error = optax.sigmoid_binary_cross_entropy(found, np.arange(2 * BATCH) < BATCH).mean()
        return error + 1e-3 * optax.tree.norm(params, squared=True)

    return logits(fit_by_adam(loss, params, jnp.arange(STEPS), 6e-3), features)


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    """The chance that an item labelled True outscores one labelled False. A tie counts as half."""
    if labels.all() or not labels.any():
        return 0.5
    others = np.sort(scores[~labels])
    beaten = sum(np.searchsorted(others, scores[labels], side) for side in ("left", "right"))
    return float(np.mean(beaten) / 2 / len(others))


def _window_groups(sample: Sample, starts: np.ndarray) -> np.ndarray:
    """[windows]: each one's block of time or, where there are none, its set of entities."""
    sets, block = np.divmod(sample.groups.index[starts], sample.groups.shape[1])
    return block if sample.groups.shape[1] > 1 else sets


def _grouped_starts(
    sample: Sample, steps: int, most: int, stride: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The first rows of windows that lie within one group, and those groups."""
    starts = sample.starts(steps, stride=stride)
    starts = starts[_window_groups(sample, starts) == _window_groups(sample, starts + steps - 1)]
    starts = starts[spread_out(len(starts), most)]
    return starts, _window_groups(sample, starts)


def _require_all_seasons(pair: Pair) -> None:
    require_windows(pair)
    if pair.synthetic.groups.one_season:
        raise NotJudged("the synthetic data covers only a short stretch of the calendar")


def _steady(pair: Pair) -> np.ndarray:
    """[variables]: those whose level means something."""
    return np.array([not variable.wanders for variable in pair.variables])


@check(
    "dynamics",
    "Learned discriminator",
    "AUC on unseen groups; 0.5 is ideal",
    "A model trained on it may latch on to what gives it away.",
)
def discriminator(pair: Pair) -> Score:
    """The reference tells the first half of the real groups from the second."""
    _require_all_seasons(pair)
    names, features, groups = [variable.name for variable in pair.variables], [], []
    for sample in pair.sides:
        starts, group = _grouped_starts(sample, pair.window, MOST_WINDOWS)
        if len(set(group)) < 2 * FOLDS:
            raise NotJudged(TOO_LITTLE)
        windows = pair.windows(sample, starts)
        levels = {
            f"the level of {names[i]}": windows[..., i].mean(1)
            for i in np.flatnonzero(_steady(pair))
        }
        features.append(summaries(windows, names) | levels)
        groups.append(np.unique(group, return_inverse=True)[1])
    measures = [[*features[0]][i] for i in spread_out(len(features[0]), MOST_FEATURES)]
    columns = [ranks(np.concatenate([x[name] for x in features]).round(5)) for name in measures]
    items, group = 2 * MOST_WINDOWS, np.concatenate(groups)
    table = jax.device_put(padded(np.column_stack(columns), items, bucket(len(columns), 128)))
    is_real = np.arange(len(group)) < len(groups[0])

    def aucs(labels: np.ndarray, among: np.ndarray) -> np.ndarray:
        found = []
        for fold in range(FOLDS):
            tested, key = group % FOLDS == fold, np.array([0, fold], np.uint32)
            logits = discriminate(key, table, padded(labels, items), padded(among & ~tested, items))
            found.append(
                auc(np.asarray(logits)[: len(group)][among & tested], labels[among & tested])
            )
        return np.array(found)

    early = group <= groups[0].max() / 2
    found = from_repeats(aucs(is_real, np.ones_like(is_real)), aucs(early, is_real), matters=0)
    # Where real data drifts, its own halves are told apart, and so would another real sample be.
    reference = max(found.reference, 0.5)
    limit = min(max(found.limit, reference + 0.6 * (1 - reference)), 0.99)
    found = dataclasses.replace(found, limit=limit, failed=found.value > limit)
    clue = measures[np.argmax([abs(x[is_real].mean()) for x in columns])]
    text = (
        f"a classifier tells its windows from real ones with an AUC of {decimal(found.value)}, "
        f"most of all by {clue}; two halves of the real data have {decimal(found.reference)}."
    )
    return with_figure(found, "whole windows", text)


@evaluator
def covered(probes: jax.Array, neighbours: jax.Array, candidates: jax.Array) -> jax.Array:
    """The share of probes that have a candidate as near as their fifth nearest neighbour.

    Each is [points, features]. A point of NaN is padding.
    """
    to_neighbours, to_candidates = (
        jnp.square(probes[:, None] - x).sum(-1) for x in (neighbours, candidates)
    )
    nearer = (to_neighbours < jnp.nanmin(to_candidates, 1, keepdims=True)).sum(1)
    return jnp.mean(nearer < NEIGHBOURS, where=~jnp.isnan(probes[:, 0]))


def _outlines(pair: Pair) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Real windows as a few principal components, their groups, and synthetic windows."""
    found, groups = [], []
    for sample in pair.sides:
        # With a row between them, windows as long as a day begin at every hour.
        starts = sample.starts(pair.window, stride=pair.window + 1, most=MOST_OUTLINES)
        x = pair.windows(sample, starts)
        parts = np.stack([part.mean(1) for part in np.array_split(x, 4, 1)], 1)
        parts -= np.where(_steady(pair), 0, x.mean(1, keepdims=True))
        sizes = np.stack([x.std(1), np.abs(np.diff(x, axis=1)).mean(1)], 1)
        sizes = np.log(np.concatenate([sizes, sizes[:, 1:] / (sizes[:, :1] + 1e-6)], 1) + 1e-3)
        found.append(np.concatenate([parts, sizes], 1).reshape(len(x), -1))
        groups.append(_window_groups(sample, starts))
    centre, spread = found[0].mean(0), found[0].std(0) + 1e-6
    real, synthetic = (((x - centre) / spread).clip(-10, 10) for x in found)
    # By subspace iteration, as a full decomposition takes seconds on a busy machine.
    axes = np.random.default_rng(0).normal(size=(real.shape[1], DIMENSIONS))
    for _ in range(12):
        axes = np.linalg.qr(np.einsum("nf,nd->fd", real, np.einsum("nf,fd->nd", real, axes)))[0]
    return np.einsum("nf,fd->nd", real, axes), groups[0], np.einsum("nf,fd->nd", synthetic, axes)


@check(
    "coverage",
    "Coverage",
    "share of real windows with a synthetic one nearby",
    "A model trained on it will not have met those kinds.",
)
def coverage(pair: Pair) -> Score:
    """Thirds of the real groups take turns as probes, their neighbours and the reference."""
    _require_all_seasons(pair)
    points, groups, fakes = _outlines(pair)
    thirds, rng = [points[groups % 3 == i] for i in range(3)], np.random.default_rng(0)
    size = min(*map(len, thirds), len(fakes))
    if size < 2 * NEIGHBOURS:
        raise NotJudged(TOO_LITTLE)

    def some(pool: np.ndarray, count: int = MOST_OUTLINES // 3) -> np.ndarray:
        return padded(rng.permutation(pool)[:count], MOST_OUTLINES // 3, DIMENSIONS, fill=np.nan)

    values, references = [], []
    for probes, neighbours, others in itertools.permutations(thirds):
        sets = some(probes), some(neighbours, size)
        values.append(covered(*sets, some(fakes, size)))
        references.append(covered(*sets, some(others, size)))
    matters = 0.12 + 0.7 / size**0.5
    found = from_repeats(np.array(values), np.array(references), matters=matters, falls=True)
    text = (
        f"the share of real windows that have a synthetic one nearby is {percent(found.value)}; "
        f"other real data has {percent(found.reference)}."
    )
    return with_figure(found, "whole windows", text)


@evaluator
def forecast_error(
    inputs: jax.Array, targets: jax.Array, fitted: jax.Array, tested: jax.Array
) -> jax.Array:
    """The mean absolute error of a ridge regression.

    Args:
        inputs: [items, features].
        targets: [items, outputs].
        fitted: [items], 1 for those that it is fitted on and else 0.
        tested: [items], the same for those that its error is taken on.
    """
    weighted = inputs.T * fitted
    used = jnp.any(inputs != 0, 0).sum()  # padding must not strengthen the ridge
    ridge = (0.01 * fitted.sum() + used) * jnp.eye(inputs.shape[1])
    slopes = cg(weighted @ inputs + ridge, weighted @ targets, tol=1e-4, maxiter=100)[0]
    return jnp.abs(inputs @ slopes - targets).mean(1) @ tested / jnp.maximum(tested.sum(), 1)


@check(
    "forecast",
    "Forecasting",
    "error on real data when trained on synthetic, in units of a real change",
    "Do not train a forecaster on it alone.",
)
def forecast(pair: Pair) -> Score:
    """One row ahead. It is tested on held-out data where there is some."""
    require_windows(pair)
    steps = min(LAGS + 2, pair.window)
    windows, groups = [], []
    for sample in [*pair.sides, *([pair.unseen] if pair.unseen else [])]:
        starts, group = _grouped_starts(sample, steps, 8192 // 3)
        windows.append(pair.windows(sample, starts, steps))
        groups.append(group)
    if len(set(groups[0] % FOLDS)) < FOLDS or min(map(len, groups[:2])) < FEWEST_EXAMPLES:
        raise NotJudged(TOO_LITTLE)
    x, side = np.concatenate(windows), np.repeat(np.arange(len(groups)), [len(g) for g in groups])
    units = np.array([variable.step / variable.spread for variable in pair.variables])
    changes = (np.diff(x, axis=1) / units).clip(-20, 20)
    levels = x[:, -2, _steady(pair)].clip(-20, 20)
    table = np.hstack([changes[:, :-1].reshape(len(x), -1), levels, np.ones((len(x), 1))])
    width = bucket(len(units), 8)
    inputs, targets = padded(table, 8192, 6 * width), padded(changes[:, -1], 8192, width)

    def error(fitted: np.ndarray, tested: np.ndarray) -> float:
        weights = (padded(1.0 * rows, 8192) for rows in (fitted, tested))
        return float(forecast_error(inputs, targets, *weights)) * width / len(units)

    errors = []
    for fold in np.concatenate(groups) % FOLDS == np.arange(FOLDS)[:, None]:
        tested = (side == 0) & fold
        if (side == 2).any():
            tested = (side == 2) & (fold | (len(set(groups[2] % FOLDS)) < FOLDS))
        synthetic = (side == 1) & (~fold | (len(set(groups[1] % FOLDS)) < 2))
        errors.append([error(rows, tested) for rows in (synthetic, (side == 0) & ~fold, side < 0)])
    ours, theirs, last_value = np.transpose(errors)
    # The folds differ in difficulty for all three alike.
    fairly = theirs.mean() / np.maximum(theirs, 1e-9)
    found = from_repeats(ours * fairly, theirs * fairly, matters=0.2 * float(last_value.mean()))
    found = dataclasses.replace(
        found,
        reference_error=float(theirs.std(ddof=1)) / FOLDS**0.5,
        others={"last_value": float(last_value.mean())},
    )
    text = (
        f"the error of a forecaster that is trained on it is {decimal(found.value)}; trained on "
        f"real data it is {decimal(found.reference)}, and repeating the last value gives "
        f"{decimal(last_value.mean())}."
    )
    return with_figure(found, "all columns", text)
