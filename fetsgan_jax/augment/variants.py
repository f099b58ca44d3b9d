"""Variants of labelled series, as extra training data. Each is recognisably one real series."""

import dataclasses
import numbers

import numpy as np
import pandas as pd

from fetsgan_jax.config import check_seed
from fetsgan_jax.data.instances import Instances
from fetsgan_jax.errors import InputError, require_type
from fetsgan_jax.schema.precision import Precision

WAVES = 4  # slow cosines, of which a shift in time is made
PAIRS, CANDIDATES, LARGEST_SHIFT = 200, 256, 0.06  # the last is a share of the series' length
BORROWED = 0.25  # of the difference between two other series of the class
MAX_VALUES = 100_000_000


def _shifts(count: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """[count, steps]: smooth, with a mean square of 1 on average."""
    waves = np.arange(WAVES)[:, None]
    basis = np.cos(np.pi * waves * np.linspace(0, 1, steps)) / np.maximum(waves, 1)
    return rng.normal(size=(count, WAVES)) @ basis / np.sqrt(np.square(basis).sum(0).mean())


def _shifted(series: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Reads [count or 1, steps] at times that are off by `shifts`, in shares of the length."""
    last = series.shape[1] - 1
    times = (np.arange(last + 1) + last * shifts).clip(0, last)
    before = np.minimum(times.astype(int), last - 1)
    low, high = (np.take_along_axis(series, before + i, 1) for i in (0, 1))
    return low + (times - before) * (high - low)


def _others(classes: np.ndarray, picks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `picks`, another series of its class, or itself where it is alone."""
    order, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
    first, size = (sizes.cumsum() - sizes)[classes[picks]], sizes[classes[picks]]
    ahead = 1 + rng.integers(np.maximum(size - 1, 1))
    return order[first + (np.argsort(order)[picks] - first + ahead) % size]


def usual_shift(values: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> float:
    """How far series of one class differ in timing: the median shift that best aligns a pair."""
    sizes = np.linspace(0, LARGEST_SHIFT, CANDIDATES)[:, None]
    candidates = sizes * _shifts(CANDIDATES, values.shape[1], rng)
    picks = rng.choice(np.flatnonzero(np.bincount(classes)[classes] > 1), PAIRS)
    best = [
        np.square(_shifted(values[a, None], candidates) - values[b]).sum(1).argmin()
        for a, b in zip(picks, _others(classes, picks, rng), strict=True)
    ]
    return float(np.median(np.sqrt(np.square(candidates[best]).mean(1))))


def variants(
    data: Instances, copies: int, seed: int = 0, *, keep_timing: bool = False
) -> Instances:
    """`copies` variants of every series. Row i varies series i modulo their number."""
    check_seed(seed)
    require_type("copies", copies, numbers.Integral, "a whole number")
    values, classes, rng = data.values, data.classes, np.random.default_rng(seed)
    most = max(MAX_VALUES // values.size, 1)
    if not 1 <= copies <= most:
        raise InputError(f"Cannot make {copies:,} variants of each series. Ask for 1 to {most:,}.")
    if np.bincount(classes).max() < 2:
        raise InputError("Variants need a class of two series or more. Check --label.")
    shift = 0.0 if keep_timing else usual_shift(values, classes, rng)
    precision, everyone, found = Precision.fit(values.ravel()), np.arange(len(values)), []
    for _ in range(copies):
        a, b = (values[_others(classes, everyone, rng)] for _ in range(2))
        moved = _shifted(
            values + BORROWED * (a - b), shift * _shifts(len(values), values.shape[1], rng)
        )
        found.append(precision.round(moved.clip(values.min(), values.max())))
    about = pd.concat([data.about] * copies, ignore_index=True)
    times = None if data.times is None else pd.concat([data.times] * copies, ignore_index=True)
    return dataclasses.replace(data, values=np.concatenate(found), about=about, times=times)


def as_rows(found: Instances, copies: int) -> pd.DataFrame:
    """A row for each step of each variant, under the id and class of the series that it varies."""
    count, steps = found.values.shape
    owners = np.arange(count).repeat(steps)
    numbers = pd.Series(1 + owners // (count // copies), name="variant")
    times = pd.Series(np.tile(range(steps), count), name="step")
    about = found.about.iloc[owners].reset_index(drop=True)
    values = pd.Series(found.values.ravel(), name=found.name)
    return pd.concat(
        [about, numbers, times if found.times is None else found.times, values], axis=1
    )
