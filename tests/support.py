"""Data with known properties, and small configs."""

from contextlib import nullcontext
from unittest import mock

import jax
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from fetsgan_jax.api import train_model
from fetsgan_jax.config import default_config, multichannel_config, paper_config
from fetsgan_jax.data.dataset import Dataset, Variable
from fetsgan_jax.data.stacks import Stacks
from fetsgan_jax.fitting.generator import GeneratorTask, prepare
from fetsgan_jax.io.options import Options
from fetsgan_jax.methods import METHODS
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.training import loop, programs
from fetsgan_jax.training.step import init_params


def tiny_config(base=paper_config, **settings):
    config = base()
    config.fetsgan.update(width=8, layers=2, latent_critic_width=8)
    config.timegan.update(width=4, layers=2)
    config.update_from_flattened_dict(
        {"data.window": 6, "train.steps": 20, "train.batch_size": 8, "train.log_every": 2}
        | settings
    )
    return config


def recipe_config(**settings):
    config = default_config()
    config.update_from_flattened_dict(settings)
    return config


def ragged_table(count=24, seed=0):
    """Entities of 2 to 6 rows in two classes."""
    rng = np.random.default_rng(seed)
    who = np.arange(count).repeat(rng.integers(2, 7, count))
    frame = pd.DataFrame(rng.normal(size=(len(who), 2)), columns=["x", "y"])
    return read_table(frame.assign(who=who, site=np.array(["A", "B"])[who % 2]), Options(id="who"))


def fit_table(table, config, workdir):
    return train_model(GeneratorTask(table), config, workdir)


def untrained(table, config):
    synthesizer, corpus = prepare(GeneratorTask(table).dataset, config)
    params = init_params(synthesizer.method, corpus, jax.random.key(0))
    return synthesizer.with_params(synthesizer.params | params), jax.device_put(corpus)


def untrained_augmenter(method, channels=3, steps=16):
    config, entry = multichannel_config(), METHODS[method]
    config.method, config.augment.channels = method, channels
    values = np.random.default_rng(0).random((24, steps))
    scale, groups = entry.codec.fit(values, np.arange(24) % 2)
    stacks = Stacks.of(values.astype(np.float32), groups, entry.stacked or channels)
    return entry.build(config, scale, 24, steps), jax.device_put(stacks)


def bare_series(values, bounds=None, **facts):
    """Without the rules and the cleaning that a table would get."""
    bounds = np.array([0, len(values)] if bounds is None else bounds)
    static, variables = np.zeros((len(bounds) - 1, 0)), (Variable(),) * values.shape[1]
    return Dataset(values, bounds, np.arange(float(len(values))), static, variables, **facts)


def correlated(rows=3000, seed=0):
    """Three stationary columns that remember their past and go together."""
    mixing = [[1, 0.7, 0.3], [0, 0.7, 0.3], [0, 0, 0.9]]
    shocks = np.random.default_rng(seed).normal(size=(rows + 100, 3)) @ mixing
    return lfilter([1], [1, -0.8], shocks, axis=0)[100:] + np.array([20, 0, 100])


def patients(count=120, seed=0):
    """Irregular weekday visits, a label that raises one value, holes, and names."""
    rng, frames = np.random.default_rng(seed), []
    for i in range(count):
        ill, visits = i % 3 == 0, int(np.clip(rng.lognormal(3, 0.8), 5, 300))
        days = np.busday_offset(
            "2020-01-06", rng.integers(500) + rng.integers(1, 15, visits).cumsum()
        )
        sugar = 90 + 50 * ill + rng.normal(0, 8) + rng.normal(0, 5, visits)
        pressure = rng.normal([120, 75], 5, (visits, 2)).round()
        pressure[rng.random(visits) < 0.2] = np.nan
        frames.append(
            pd.DataFrame(
                {
                    "patient": f"P{i:04d}",
                    "name": f"Person {i}",
                    "visit": days + rng.integers(8 * 60, 17 * 60, visits).astype("m8[m]"),
                    "diagnosis": "rare disease" if i == 1 else "diabetes" if ill else "healthy",
                    "age": int(rng.normal(45 + 20 * ill, 6)),
                    "sugar": sugar.round(1),
                    "upper": pressure[:, 0],
                    "lower": pressure[:, 1],
                    "note": rng.choice(["=1+1", "fine, thanks"], visits),
                }
            )
        )
    return pd.concat(frames, ignore_index=True)


def prices(rows=800, seed=0):
    """Open, high, low, close and volume, in cents and lots of 100."""
    rng = np.random.default_rng(seed)
    close = 50 * np.exp(np.cumsum(rng.normal(0.002, 0.02, rows)))
    open_ = np.r_[50, close[:-1]] * np.exp(rng.normal(0, 0.003, rows))
    wicks = np.exp(np.maximum(rng.normal(0.008, 0.006, (2, rows)), 0))
    high, low = np.maximum(open_, close) * wicks[0], np.minimum(open_, close) / wicks[1]
    volume = 100 * np.rint(np.exp(rng.normal(9, 0.5, rows)))
    return np.column_stack([open_, high, low, close, volume]).round(2)


def saved_steps(workdir):
    return sorted(int(path.name[5:]) for path in workdir.glob("checkpoints/step-*"))


def interrupt_after(monkeypatch, steps, how):
    """Makes a step a dispatch, and calls `how` once the run has made that many."""
    check = loop._require_sane

    def hook(history, params, done, saved):
        check(history, params, done, saved)
        if done + 1 == steps:
            how()

    monkeypatch.setattr(programs, "DISPATCH_SECONDS", 0)
    monkeypatch.setattr(loop, "_require_sane", hook)


def small_run(workdir, saving=False):
    """Its parameters. One that is `saving` does so after every step."""
    config = tiny_config(
        method="autoregressive",
        **{"train.steps": 400, "train.progress": False, "fetsgan.layers": 1, "train.log_every": 50},
    )
    config.train.checkpoint_seconds = 0.0 if saving else 1e9
    with mock.patch.object(programs, "DISPATCH_SECONDS", 0) if saving else nullcontext():
        return fit_table(ragged_table(), config, workdir).synthesizer.params


def assert_same_tree(a, b):
    assert jax.tree.structure(a) == jax.tree.structure(b)
    jax.tree.map(np.testing.assert_array_equal, a, b)
