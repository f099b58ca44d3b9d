"""Finds the data that a config names: a file, or one of the built-in sets."""

from pathlib import Path

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax.data.series import Series
from fetsgan_jax.data.tables import read_table, to_series
from fetsgan_jax.data.ucr import read_ts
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
        return pd.DataFrame(archive["price_data"]).drop(columns="date")


def load_series(data: ConfigDict) -> Series:
    """Reads `data.path`, or makes `data.builtin` where there is no path."""
    if data.path:
        path = Path(data.path).expanduser()
        if not path.is_file():
            raise InputError(f"There is no data file at {path}. Check config.data.path.")
        if path.suffix.lower() == ".ts":
            return read_ts(path)
        table = read_table(path, text=(data.id, *_names(data.static)))
    elif data.builtin == "sines":
        return Series.from_array(sines(steps=data.window))
    elif data.builtin == "google":
        table = google_prices()
    elif data.builtin:
        raise InputError(f"config.data.builtin is {data.builtin!r}. Choose google or sines.")
    else:
        raise InputError("This config needs a data file. Name it with --config.data.path=FILE.")
    return to_series(
        table,
        columns=_names(data.columns),
        time=data.time or None,
        id=data.id or None,
        static=_names(data.static),
    )


def _names(listed: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in listed.split(",") if name.strip())
