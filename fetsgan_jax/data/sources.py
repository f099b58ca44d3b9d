"""Finds the data that a config names: a file, or one of the built-in sets."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax.data.options import Options
from fetsgan_jax.data.table.understanding import Table, understand
from fetsgan_jax.errors import InputError


def sines(count: int = 1000, steps: int = 100, seed: int = 0) -> np.ndarray:
    """The paper's A sin(2 pi f t + phase) for t in [0, 1), as [count, steps, 1]."""
    low, high = [0.2, 1, 0], [1, 10, 2 * np.pi]
    amplitude, frequency, phase = np.random.default_rng(seed).uniform(low, high, (count, 3)).T
    time = np.arange(steps)[:, None] / steps
    return (amplitude * np.sin(2 * np.pi * frequency * time + phase)).T[..., None]


def google_prices() -> pd.DataFrame:
    """The 1,047 trading days that matplotlib ships as sample data."""
    from matplotlib import cbook

    with np.load(str(cbook.get_sample_data("goog.npz", asfileobj=False))) as archive:
        return pd.DataFrame(archive["price_data"])


def load_table(config: ConfigDict) -> Table:
    """Reads `data.path`, or makes `data.builtin` where there is no path."""
    settings = config.data
    data: Any
    if settings.path:
        data = settings.path
    elif settings.builtin == "sines":
        data = sines(steps=settings.window or 100)
    elif settings.builtin == "google":
        data = google_prices()
    elif settings.builtin:
        raise InputError(f"config.data.builtin is {settings.builtin!r}. Choose google or sines.")
    else:
        raise InputError("This config needs a data file. Name it with --config.data.path=FILE.")
    options = Options.within(settings.to_dict())
    if config.method != "default":  # the published methods are given no rules
        options = dataclasses.replace(options, drop_rules=("all",))
    return understand(data, options)
