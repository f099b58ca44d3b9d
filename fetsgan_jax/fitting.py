"""From a table and a config to a trained model."""

import copy
import time
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.config import check, identity
from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.population import Population
from fetsgan_jax.data.profile import SHAPES_ABOVE, Profile, compressibility
from fetsgan_jax.data.rhythm import DAY, USUAL_WINDOW
from fetsgan_jax.data.series import Series
from fetsgan_jax.data.table.understanding import Table
from fetsgan_jax.data.windows import (
    MIN_WINDOWS,
    Corpus,
    held_out_rows,
    require_windows,
    unseen_rows,
    valid_starts,
)
from fetsgan_jax.methods import find_method
from fetsgan_jax.model import Model
from fetsgan_jax.sampling import activity
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.training.loop import train
from fetsgan_jax.training.step import calibrated

SHORT_ENTITY, LONGEST_SHAPE = 32, 1024  # rows


def prepare(series: Series, config: ConfigDict) -> tuple[Synthesizer, Corpus]:
    """Networks without weights, and their training data."""
    check(config)
    config = copy.deepcopy(config)
    codec = find_method(config.method).codec.fit(series)
    encoded, (clock, paces) = codec.encode_series(series), Clock.fit(series)
    longest = int(series.lengths.max())
    whole = _may_be_shapes(series, clock) and longest <= (config.data.window or LONGEST_SHAPE)
    compressible = compressibility(series, encoded) if whole else 0.0
    if not config.data.window:
        short = series.entities and longest <= SHORT_ENTITY and len(series.lengths) >= MIN_WINDOWS
        config.data.window = (
            max(longest, 2) if short or compressible > SHAPES_ABOVE else USUAL_WINDOW
        )
    window = config.data.window
    starts, runs = valid_starts(series, window)
    require_windows(series, window, len(starts))
    unseen = np.r_[0, np.cumsum(unseen_rows(series, window, config.data.holdout))]
    bounds = np.union1d(series.run_bounds, np.flatnonzero(np.diff(unseen, 2)) + 1)
    starts = starts[
        unseen[np.minimum(starts + window, series.run_bounds[runs + 1])] == unseen[starts]
    ]

    origins = series.rhythm.ticks(series.moments[series.bounds[:-1]])
    long_lives = series.entities and longest > window and config.method == "default"
    profile = Profile.fit(series, encoded, codec.trending, len(starts), compressible, long_lives)
    static = profile.static_of(series, encoded)
    lives = np.column_stack([static, series.lengths, origins, paces])
    population = Population.fit(lives, series.attributes, len(profile.traits))
    entities = len(series.lengths) * series.entities
    synthesizer = Synthesizer(config, codec, population, clock, profile, entities, params={})
    owner = np.searchsorted(series.bounds, bounds[:-1], "right") - 1
    return synthesizer, Corpus(
        values=encoded,
        covariates=clock.phases_of(series),
        held_out=held_out_rows(series),
        static=population.features(static)[owner],
        bounds=bounds,
        starts=starts.astype(np.int32),
        runs=np.searchsorted(bounds, starts, "right").astype(np.int32) - 1,
        window=window,
        min_window=config.data.min_window,
        context=synthesizer.method.context,
    )


def _may_be_shapes(series: Series, clock: Clock) -> bool:
    """Shapes are smooth numbers of like lengths, and know neither gaps nor the time of day."""
    if not series.entities or len(series.lengths) < MIN_WINDOWS or len(series.cuts) or clock.gaps:
        return False
    starts = series.rhythm.local(series.moments[series.bounds[:-1]]) % DAY
    aligned = DAY not in clock.periods or np.ptp(starts) == 0
    alike = np.median(series.lengths) >= series.lengths.max() / 2
    return bool(aligned and alike and not any(variable.levels for variable in series.variables))


def fit_table(table: Table, config: ConfigDict, workdir: Path, spent: float = 0.0) -> Model:
    """Trains a model, or resumes the run that `workdir` holds.

    `spent` seconds of `config.train.minutes` go to the caller's own work.
    """
    began = time.monotonic()
    synthesizer, corpus = prepare(table.series, config)
    spent += time.monotonic() - began
    method, run = synthesizer.method, identity(table.series.fingerprint(), config)
    trained = train(method, corpus, config, workdir, run, spent)
    params = calibrated(method, trained.params, corpus, jax.random.key(config.seed))
    synthesizer = activity.matched(synthesizer.with_params(params), corpus)
    return Model(table.layout, synthesizer, trained.facts)
