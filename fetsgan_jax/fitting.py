"""From series and a config to a trained model."""

import copy
import math
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.config import flatten
from fetsgan_jax.data.conditions import Conditions
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.series import Series
from fetsgan_jax.data.windows import Corpus, require_windows, valid_starts
from fetsgan_jax.model import Model
from fetsgan_jax.training.loop import Trained, train

# These may change between sittings of one run. The data counts by its content, not its path.
FREE_ON_RESUME = ("evaluation.", "data.path", "train.log_every", "train.checkpoint_seconds")


def prepare(series: Series, config: ConfigDict) -> tuple[Model, Corpus]:
    """A model without weights, whose config has its step count settled, and its training data."""
    config, window = copy.deepcopy(config), config.data.window
    require_windows(series, window)
    codec = RangeCodec.fit(series.values)
    conditions = Conditions.fit(series, window, config.data.min_window)
    starts, runs = valid_starts(series, window)
    corpus = Corpus(
        values=codec.encode(series.values),
        covariates=np.zeros((len(series.values), 0), np.float32),
        static=conditions.encode(series.static, len(series.lengths)),
        bounds=series.bounds,
        starts=starts,
        runs=runs,
        window=window,
        min_window=config.data.min_window,
    )
    if not config.train.steps:
        config.train.steps = config.train.epochs * math.ceil(len(starts) / config.train.batch_size)
    return Model(config, series.columns, codec, conditions, params={}), corpus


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
