"""Chooses how far to trust the network's mean, by running the filter free beside real stretches.

A move of the mean that suits the next row may add up to a pull that real series do not have. Only
many rows in a row show that, so each channel keeps the share that continues real series best.
"""

import dataclasses

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.sampling.plans import Job
from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer
from fetsgan_jax.schema.segments import bounds_of, owners, positions

SHARES = (1.0, 0.5, 0.0)
ORIGINS, PATHS, ROWS, HISTORY = 32, 6, 120, 512
MOST_CHANNELS = 32  # beyond, it would take longer than training
LEAST_EVIDENCE = 1.5  # standard errors, for a channel to keep less


def _with_trust(s: RowSynthesizer, trust: np.ndarray) -> RowSynthesizer:
    facts = s.facts._replace(channels=s.facts.channels._replace(trust=trust.astype(np.float32)))
    return s.with_params(s.params | {"facts": facts})


def with_chosen_trust(s: RowSynthesizer, series: Dataset) -> RowSynthesizer:
    """The same synthesizer where its series are too short to tell, or their times irregular."""
    channels, width, runs = s.facts.channels, s.codec.channels, series.run_bounds
    ages, left = positions(runs), runs[1:][owners(runs)] - np.arange(runs[-1])
    usable = np.flatnonzero((ages >= HISTORY) & (left >= ROWS))
    free = ((channels.codes == 0) & ~channels.centred)[:width]
    if (
        len(usable) < ORIGINS * ROWS
        or s.layout.timing.warps
        or width > MOST_CHANNELS
        or not free.any()
    ):
        return s
    origins = usable[np.linspace(0, len(usable) - 1, ORIGINS).astype(int)]
    before = (origins[:, None] + np.arange(-HISTORY, 0)).ravel()
    after = dataclasses.replace(
        series,
        values=series.values[before],
        bounds=bounds_of(np.full(ORIGINS, HISTORY)),
        timestamps=series.timestamps[before],
        static=series.static[owners(series.bounds)[origins]],
        cuts=series.cuts[:0],
        deadlines=None,
    )
    plan = s.continuing(
        after, s.fresh(ORIGINS * PATHS, ROWS, {}, None, np.random.default_rng(0)), None
    )
    real = s.codec.encode(series.values[(origins[:, None] + np.arange(ROWS)).ravel()])

    def ranked_score(share: float) -> np.ndarray:
        """The continuous ranked probability score, [origins, channels]."""
        pieces = _with_trust(s, np.full(len(channels.trust), share)).write(Job(plan, 0, after))
        values = np.concatenate([piece.values for piece in pieces]).reshape(-1, width)
        paths = s.codec.encode(values).reshape(PATHS, ORIGINS, ROWS, width)
        misses = np.abs(paths - real.reshape(paths.shape[1:]))
        spreads = np.abs(paths - np.roll(paths, 1, 0))
        return np.nan_to_num(misses - spreads / 2).mean((0, 2))

    scores = np.array([ranked_score(share) for share in SHARES])
    changes = scores - scores[0]
    best = (changes.mean(1) + LEAST_EVIDENCE * changes.std(1) / np.sqrt(ORIGINS)).argmin(0)
    trust = channels.trust.copy()
    trust[:width] = np.where(free, np.array(SHARES)[best], 1)
    return _with_trust(s, trust)
