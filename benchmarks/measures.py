"""What the benchmarks score. Nothing here is seen in training."""

import runpy
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.evaluation import inputs, judges
from fetsgan_jax.evaluation.published import repeated
from fetsgan_jax.fitting.builtin import sines
from fetsgan_jax.model import Model
from fetsgan_jax.schema.output import to_array, to_matrix
from fetsgan_jax.schema.table import Table
from fetsgan_jax.schema.time_grid import to_times

SAMPLES = 4096
Scores = dict[str, float]


def real_rows(table: Table) -> np.ndarray:
    return to_matrix(table.schema, table.rows)


def real_windows(table: Table, window: int, *, at_most: int) -> np.ndarray:
    return inputs.real_windows(table.schema, table.rows, window, at_most=at_most)


def discriminative(table: Table, samples: np.ndarray, repeats: int, paper_steps: int = 0) -> float:
    """The common protocol's score, or the paper's with a judge of `paper_steps`."""
    real = real_windows(table, samples.shape[1], at_most=len(samples))
    return _judged(table, real, samples[: len(real)], repeats, paper_steps)


def floor(table: Table, window: int, repeats: int, paper_steps: int = 0) -> float:
    """The same score between two random halves of the real windows."""
    halves = np.array_split(real_windows(table, window, at_most=2 * SAMPLES), 2)
    return _judged(table, *halves, repeats, paper_steps)


def purged(table: Table, samples: np.ndarray, repeats: int, paper_steps: int) -> float:
    """The paper's score, tested on stretches of time that the judge has not seen."""
    window, scale = samples.shape[1], RangeCodec.spanning(real_rows(table))
    tested = np.arange(len(table.rows.timestamps)) * 25 // len(table.rows.timestamps) % 5 == 2
    real = [
        inputs.real_windows(table.schema, table.rows.where(kept), window, at_most=count)
        for kept, count in ((~tested, SAMPLES * 4 // 5), (tested, SAMPLES // 5))
    ]
    fake = np.split(samples, [len(real[0])])
    real, fake = ([scale.encode(x) for x in parts] for parts in (real, fake))
    return float(
        repeated(
            judges.held_out_score, judges.paper_judge(paper_steps), real, fake, repeats=repeats
        ).mean()
    )


def flawless(table: Table, model: Model, repeats: int, paper_steps: int) -> float:
    """What a generator scores that is exactly right and copies nothing.

    One series from `model`, as long as the real one, plays the data, and others play the samples.
    """
    rows, window, count = len(table.rows.timestamps), model.synthesizer.window, 128
    paths = model.sample(1 + count, rows)[list(model.columns)].to_numpy(float)
    paths, rng = paths.reshape(1 + count, rows, -1), np.random.default_rng(0)
    data, samples = (
        paths[which, rng.permutation(rows - window)[:SAMPLES, None] + np.arange(window)]
        for which in (0, 1 + np.arange(SAMPLES)[:, None] % count)
    )
    return _judged(table, data, samples, repeats, paper_steps)


def _judged(table: Table, a: np.ndarray, b: np.ndarray, repeats: int, paper_steps: int) -> float:
    a, b = map(RangeCodec.spanning(real_rows(table)).encode, (a, b))
    judge = judges.paper_judge(paper_steps)
    if not paper_steps:
        a, b, judge = (a + 1) / 2, (b + 1) / 2, judges.common_judge(a.shape[-1])
    return float(repeated(judges.discriminative_score, judge, a, b, repeats=repeats).mean())


def window_scores(table: Table, samples: np.ndarray, judge: Path | None) -> Scores:
    real = real_windows(table, samples.shape[1], at_most=SAMPLES)
    steps = zip(np.diff(real, axis=1).T, np.diff(samples, axis=1).T, strict=True)
    scores = {
        "step_ks": np.mean(
            [stats.ks_2samp(a.round(6), b.round(6), axis=None).statistic for a, b in steps]
        )
    }
    if judge:
        times = pd.Series(to_times(table.rows.timestamps)) if table.schema.time else None
        scores |= runpy.run_path(str(judge))["judge"](
            real_rows(table), samples.astype(float), times
        )
    return scores


def _mean_steps(paths: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(paths, axis=1)).mean((0, 1))


def long_run_scores(table: Table, model: Model) -> Scores:
    """32 series of 100 windows each, and how fast windows are sampled."""
    window, real, names = model.synthesizer.window, real_rows(table), list(model.columns)
    frame = model.sample(32, 100 * window)
    paths = frame[names].to_numpy(float).reshape(32, -1, len(names))
    moves = stats.rankdata(np.abs(np.diff(paths, axis=1)), axis=1)
    scores = {
        "long_outside_range": np.mean((paths < real.min(0)) | (paths > real.max(0))),
        "long_step_ratio": np.mean(_mean_steps(paths) / _mean_steps(real[None])),
        "long_level_corr": np.abs(np.corrcoef(np.vstack(paths).T) - np.corrcoef(real.T)).mean(),
        "seam_ratio": np.max(moves[:, window - 1 :: window].mean((0, 1)) / moves.mean((0, 1))),
    }
    if table.schema.time:
        ours = frame[names].groupby(frame[table.schema.time[0]].dt.hour).mean()
        theirs = (
            pd.DataFrame(real, columns=names).groupby(to_times(table.rows.timestamps).hour).mean()
        )
        column = (theirs.std() / real.std(0)).idxmax()  # the one with the strongest daily cycle
        scores["daily_cycle_corr"] = ours[column].corr(theirs[column])
    count = 6_000_000 // (window * real.shape[1])
    seconds = timeit.repeat(lambda: model.windows(count), number=1, repeat=3)
    return scores | {"windows_per_s": count / np.median(seconds)}


def reconstruction_ratio(table: Table, model: Model) -> float:
    """Mean absolute error with each window's own code, over that with another window's."""
    real = real_windows(table, model.synthesizer.config.data.window, at_most=1024)
    z, spread = model.encode(real), real_rows(table).std(0)
    decoded = (model.decode(c)[list(model.columns)].to_numpy() for c in (z, np.roll(z, 1, 0)))
    own, other = (np.abs((x.reshape(real.shape) - real) / spread).mean() for x in decoded)
    return own / other


def fit_sines(x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Least-squares frequency, amplitude and phase of each row, and the variance explained."""
    frequencies, rows = np.arange(0.3, 12, 0.01), np.arange(len(x))
    angles = 2 * np.pi * frequencies[:, None] * np.arange(x.shape[1]) / x.shape[1]
    bases, mixes = np.linalg.qr(np.stack([np.sin(angles), np.cos(angles)], -1))
    coordinates = np.tensordot(x, bases, (1, 1))
    energy = np.square(coordinates).sum(-1)
    best = energy.argmax(1)
    sin, cos = np.linalg.solve(mixes[best], coordinates[rows, best, :, None])[..., 0].T
    explained = 1 - (np.square(x).sum(1) - energy[rows, best]) / (x.var(1) * x.shape[1])
    return frequencies[best], np.hypot(sin, cos), np.arctan2(cos, sin) % (2 * np.pi), explained


def sine_scores(samples: np.ndarray) -> Scores:
    *ours, explained = fit_sines(samples[..., 0])
    fresh = fit_sines(sines(10_000, seed=1)[..., 0])
    names = ("frequency_ks", "amplitude_ks", "phase_ks")
    scores = {
        n: stats.ks_2samp(a, b).statistic for n, a, b in zip(names, ours, fresh, strict=False)
    }
    return scores | {"median_explained": np.median(explained)}


def anchor_share(model: Model) -> float:
    """The worst share, over frequencies 2, 5 and 8, of nearby samples within 1 of theirs."""
    anchors = np.repeat([2, 5, 8], 500)
    z = model.encode(np.sin(2 * np.pi * anchors[:, None] * np.arange(100) / 100)[..., None])
    near = model.decode(z + np.random.default_rng(0).normal(0, 0.1, z.shape))
    return (np.abs(fit_sines(near[..., 0])[0] - anchors) <= 1).reshape(3, -1).mean(1).min()


def _stretched(entities: list[np.ndarray], steps: int) -> np.ndarray:
    """Each entity interpolated to `steps`, as [count, channels, steps]."""
    grid = partial(np.linspace, 0, 1)
    kept = (x[~np.isnan(x[:, 0])] for x in entities)
    return np.array([[np.interp(grid(steps), grid(len(x)), c) for c in x.T] for x in kept])


def _random_convolutions(x: np.ndarray) -> np.ndarray:
    """Features in the manner of ROCKET (Dempster et al., 2020), from [count, channels, steps]."""
    rng, features = np.random.default_rng(0), []
    for dilation in (d for d in (1, 2, 4, 8, 16) if 8 * d < x.shape[2]):
        kernels = rng.normal(size=(x.shape[1], 9, 200))
        spans = np.lib.stride_tricks.sliding_window_view(x, 8 * dilation + 1, 2)[..., ::dilation]
        responses = np.tensordot(spans, kernels - kernels.mean(1, keepdims=True), ((1, 3), (0, 1)))
        features += [(responses > rng.uniform(-1, 1, 200)).mean(1), responses.max(1)]
    return np.hstack(features)


def class_scores(table: Table, test: Path, model: Model, seed: int) -> Scores:
    """Test accuracy of three classifiers trained on real and on synthetic series."""
    schema, steps = table.schema, model.synthesizer.window
    classes, both = schema.by_name["label"].labels, (table.rows, schema.read(test))
    real, unseen = (_stretched(list(to_array(schema, rows)), steps) for rows in both)
    labels, test_labels = (np.array(classes)[r["label"][r.bounds[:-1]].astype(int)] for r in both)
    each = 1000 // len(classes)
    streams = (model.stream(each, given={"label": c}, seed=i) for i, c in enumerate(classes))
    fake = _stretched(
        [x for s in streams for part in s.parts for x in to_array(schema, part.rows)], steps
    )
    flat = FunctionTransformer(lambda x: x.reshape(len(x), -1))
    classifiers = {
        "forest": make_pipeline(flat, RandomForestClassifier(random_state=seed)),
        "1nn": make_pipeline(flat, KNeighborsClassifier(1)),
        "rocket": make_pipeline(
            FunctionTransformer(_random_convolutions),
            StandardScaler(),
            RidgeClassifierCV(np.logspace(-1, 4, 8)),
        ),
    }
    sets = {"real": (real, labels), "synthetic": (fake, np.repeat(classes, each))}
    scores = {
        f"{name}_{source}": classifier.fit(*data).score(unseen, test_labels)
        for name, classifier in classifiers.items()
        for source, data in sets.items()
    }
    ours, theirs = (
        np.median(pairwise_distances(flat.transform(x), flat.transform(real)).min(1))
        for x in (fake, unseen)
    )
    return scores | {"distance_ratio": ours / theirs}
