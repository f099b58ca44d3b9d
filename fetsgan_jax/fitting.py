"""From series and a config to a trained model."""

import copy
from pathlib import Path

from ml_collections import ConfigDict

from fetsgan_jax.config import flatten
from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.conditions import Conditions
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.series import Series
from fetsgan_jax.data.windows import Corpus, held_out_rows, require_windows, valid_starts
from fetsgan_jax.methods import find_method
from fetsgan_jax.model import Model
from fetsgan_jax.training.loop import Trained, train

# These may change between sittings of one run. The data counts by its content, not its path.
FREE_ON_RESUME = ("evaluation.", "data.path", "train.log_every", "train.checkpoint_seconds")


def prepare(series: Series, config: ConfigDict) -> tuple[Model, Corpus]:
    """A model without weights, and its training data."""
    window = config.data.window
    require_windows(series, window)
    codec = find_method(config.method).codec.fit(series)
    encoded = codec.encode(series.values)
    starts, runs = valid_starts(series, window)
    clock = Clock.fit(series, window)
    profile = Profile.fit(series, encoded, len(starts), clock.life)
    conditions = Conditions.fit(series, window, config.data.min_window)
    model = Model(copy.deepcopy(config), series.columns, codec, conditions, clock, profile, {})
    return model, Corpus(
        values=encoded,
        covariates=clock.phases(clock.moments_of(series), series.ages),
        held_out=held_out_rows(series),
        static=conditions.encode(series.static, len(series.lengths)),
        bounds=series.bounds,
        starts=starts,
        runs=runs,
        window=window,
        min_window=config.data.min_window,
        context=model.method.context,
    )


def fit_series(series: Series, config: ConfigDict, workdir: Path) -> tuple[Model, Trained]:
    """Trains a model, or resumes the run that `workdir` holds."""
    model, corpus = prepare(series, config)
    identity = {"the data's fingerprint": series.fingerprint()[:16]} | {
        f"config.{name}": value
        for name, value in flatten(model.config).items()
        if not name.startswith(FREE_ON_RESUME)
    }
    trained = train(model.method, corpus, model.config, workdir, identity)
    return model.with_params(trained.params), trained
