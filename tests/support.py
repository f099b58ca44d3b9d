"""Data with known properties, and small configs."""

import jax
import numpy as np

from fetsgan_jax.config import default_config, paper_config
from fetsgan_jax.data.series import Series, bounds_of
from fetsgan_jax.fitting import prepare
from fetsgan_jax.training.step import init_params


def tiny_config(base=paper_config, **settings):
    config = base()
    config.fetsgan.update(width=8, layers=2, latent_critic_width=8)
    config.update_from_flattened_dict(
        {"data.window": 6, "train.steps": 20, "train.batch_size": 8, "train.log_every": 2}
        | settings
    )
    return config


def recipe_config(**settings):
    config = default_config()
    config.update_from_flattened_dict(settings)
    return config


def ragged_series(count=24, seed=0):
    """Entities of 2 to 6 rows in two classes."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(2, 7, count)
    values = rng.normal(size=(lengths.sum(), 2))
    static = {"site": np.array(["A", "B"] * (count // 2))}
    return Series(values, ("x", "y"), bounds_of(lengths), entities=True, static=static)


def untrained(series, config):
    model, corpus = prepare(series, config)
    params = init_params(model.method, corpus, jax.random.key(0))
    return model.with_params(params), jax.device_put(corpus)


def prices(rows=800, seed=0):
    """Open, high, low, close and volume, in cents and lots of 100."""
    rng = np.random.default_rng(seed)
    close = 50 * np.exp(np.cumsum(rng.normal(0.002, 0.02, rows)))
    open_ = np.r_[50, close[:-1]] * np.exp(rng.normal(0, 0.003, rows))
    wicks = np.exp(np.maximum(rng.normal(0.008, 0.006, (2, rows)), 0))
    high, low = np.maximum(open_, close) * wicks[0], np.minimum(open_, close) / wicks[1]
    volume = 100 * np.rint(np.exp(rng.normal(9, 0.5, rows)))
    return np.column_stack([open_, high, low, close, volume]).round(2)


def assert_same_tree(a, b):
    assert jax.tree.structure(a) == jax.tree.structure(b)
    jax.tree.map(np.testing.assert_array_equal, a, b)
