"""Whether synthetic series are distributed as the real ones, and move as they do."""

import dataclasses
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.evaluation.samples import MAX_WINDOWS, Sample, Scale, ranks
from fetsgan_jax.evaluation.scores import Score, Tally, compare, total
from fetsgan_jax.runtime.cache import cached_jit
from fetsgan_jax.schema.segments import owners

LAGS = np.array([1, 2, 3, 5, 8, 12, 20])
BANDS = 6
_BODY, _TAILS = np.linspace(0.025, 0.975, 39), np.array([0.005, 0.02, 0.98, 0.995])


def shares_below(
    values: np.ndarray, groups: np.ndarray, real: np.ndarray, at: np.ndarray = _BODY
) -> Tally:
    """The distribution function of each column of `values`, at the quantiles `at` of `real`."""
    tallies = []
    for column, reference in zip(values.T, real.T, strict=True):
        known = reference[~np.isnan(reference)]
        edges = np.quantile(known if len(known) else np.zeros(1), at, method="nearest")
        below = np.where(np.isnan(column)[:, None], np.nan, column[:, None] <= edges + 1e-8)
        tallies.append(Tally.of(below[:, None].astype(np.float32), groups))
    return Tally.joined(tallies, 1)


def autocorrelations(values: np.ndarray, sample: Sample) -> Tally:
    """Of ranks, at each of `LAGS` that a window holds."""
    x, run, tallies = ranks(values).astype(np.float32), owners(sample.bounds), []
    for lag in LAGS[sample.window > LAGS]:
        apart = (np.roll(run, lag) != run) | (np.arange(len(run)) < lag)
        halves = np.where(apart[:, None], np.nan, np.square(x - np.roll(x, lag, 0)) / 2)
        # The second term has mean 0. It carries the uncertainty of the variance to the groups.
        usual = Tally.of(halves[..., None], 0 * sample.groups).mean[:, 0]
        tallies.append(Tally.of((1 - halves + usual * (x * x - 1))[..., None], sample.groups))
    return Tally.joined(tallies, 2)


@cached_jit
def band_shares(windows: jax.Array) -> jax.Array:
    """[windows, columns, bands]: how each window's variance is shared among frequencies."""
    power = jnp.abs(jnp.fft.rfft(windows - windows.mean(1, keepdims=True), axis=1)[:, 1:]) ** 2
    count = power.shape[1]
    band = (BANDS * np.log1p(np.arange(count)) / np.log1p(count)).astype(int)
    summed = jnp.einsum("nfc,fb->ncb", power, jax.nn.one_hot(band, BANDS))
    flat = (jnp.ptp(windows, axis=1) == 0)[..., None]
    return jnp.where(flat, jnp.nan, summed / summed.sum(-1, keepdims=True))


def correlations(values: np.ndarray, groups: np.ndarray) -> Tally:
    """Of ranks, between every two columns."""
    x = ranks(values)
    known, x = 1.0 * ~np.isnan(x), np.nan_to_num(x)
    sums, counts = (
        np.stack([v[groups == g].T @ v[groups == g] for g in np.unique(groups)]) for v in (x, known)
    )
    return Tally(sums * (1 - np.eye(x.shape[1])), counts)


def fidelity_scores(scale: Scale, real: Sample, synthetic: Sample) -> dict[str, Score]:
    signal = scale.signal

    def score(tally: Callable[[Sample], Tally], matters: float, **options: Callable) -> Score:
        return compare(tally(real), tally(synthetic), scale.names, matters, **options)

    def below(
        view: Callable[[Sample], np.ndarray], sample: Sample, at: np.ndarray = _BODY
    ) -> Tally:
        return shares_below(view(sample), sample.groups, view(real), at)

    def size(sample: Sample) -> Tally:
        centre = np.nanmean(signal(real), 0)
        spread = np.maximum(np.nanmean(np.abs(signal(real) - centre), 0), 1e-12)
        own = np.nan_to_num(signal(sample) - centre) / spread + 0 * signal(sample)
        middle = np.nansum(own, 0) / np.maximum(np.sum(~np.isnan(own), 0), 1)
        return Tally.of(np.stack([own / 2, np.abs(own - middle)], -1), sample.groups)

    def spectrum(sample: Sample) -> Tally:
        starts = sample.starts(sample.window, most=MAX_WINDOWS)
        return Tally.of(np.asarray(band_shares(sample.windows(starts))), sample.groups[starts])

    def changes(sample: Sample) -> np.ndarray:
        return sample.changes

    def together(sample: Sample) -> Tally:
        return Tally.joined(
            [correlations(view(sample), sample.groups) for view in (signal, changes)], 2
        )

    scores = {
        "scale": _with_levels(score(size, 0.25), scale, real, synthetic),
        "marginals": score(partial(below, signal), 0.1),
        "changes": score(partial(below, changes), 0.1),
        "tails": score(partial(below, changes, at=_TAILS), 0.015),
        "autocorrelation": score(lambda s: autocorrelations(signal(s), s), 0.12),
        "volatility": score(lambda s: autocorrelations(np.abs(s.changes), s), 0.1),
        "spectrum": score(spectrum, 0.1, distance=total),
    }
    return scores | ({"cross_correlation": score(together, 0.15)} if len(scale.names) > 1 else {})


def _with_levels(score: Score, scale: Scale, real: Sample, synthetic: Sample) -> Score:
    """A wandering column may go anywhere, but its series must begin where real ones have been."""
    low, high = real.complete.min(0), real.complete.max(0)
    margin = 0.1 * (high - low) + 3 * np.nanstd(real.changes, 0) * real.window**0.5
    firsts = synthetic.complete[synthetic.beginnings]
    astray = scale.wanders & (np.mean((firsts < low - margin) | (firsts > high + margin), 0) > 0.25)
    if score.failed or not astray.any():
        return score
    beyond = (np.maximum(low - firsts, firsts - high).max(0) / (high - low + 1e-9))[astray].max()
    names = tuple(np.array(scale.names)[astray].tolist())
    limit = float((margin / (high - low + 1e-9))[astray].min())
    return dataclasses.replace(score, value=float(beyond), limit=limit, failed=True, columns=names)
