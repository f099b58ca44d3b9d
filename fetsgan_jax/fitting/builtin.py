"""Finds the data that a config names: a file, or one of the built-in sets."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict
lazy from matplotlib import cbook

from fetsgan_jax.data.digits import CHOICE_BITS, NUMBER_BITS
from fetsgan_jax.data.instances import Instances, read_instances
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting.augmenter import FEWEST_HELD, AugmenterTask
from fetsgan_jax.fitting.generator import GeneratorTask
from fetsgan_jax.fitting.task import Task
from fetsgan_jax.io.options import Options
from fetsgan_jax.methods import find_method
from fetsgan_jax.schema.table import Table, read_table


def sines(count: int = 1000, steps: int = 100, seed: int = 0) -> np.ndarray:
    """The paper's A sin(2 pi f t + phase) for t in [0, 1), as [count, steps, 1]."""
    low, high = [0.2, 1, 0], [1, 10, 2 * np.pi]
    amplitude, frequency, phase = np.random.default_rng(seed).uniform(low, high, (count, 3)).T
    time = np.arange(steps)[:, None] / steps
    return (amplitude * np.sin(2 * np.pi * frequency * time + phase)).T[..., None]


def google_prices() -> pd.DataFrame:
    """The 1,047 trading days that matplotlib ships as sample data."""
    with np.load(str(cbook.get_sample_data("goog.npz", asfileobj=False))) as archive:
        return pd.DataFrame(archive["price_data"])


def bells(count: int = 600, steps: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """Saito's (1994) cylinders, bells and funnels with less noise: [count, steps], and classes."""
    rng, time, classes = np.random.default_rng(0), np.linspace(0, 1, steps), np.arange(count) % 3
    start, length = rng.uniform([1 / 8, 1 / 4], [1 / 4, 3 / 4], (count, 2)).T[..., None]
    rise = (time - start) / length
    shapes = np.choose(classes[:, None], [1, rise, 1 - rise]) * (rise >= 0) * (rise <= 1)
    return rng.normal(6, 1, (count, 1)) * shapes + rng.normal(0, 0.3, shapes.shape), classes


def _data(settings: ConfigDict, builtin: dict[str, Callable[[], Any]]) -> Any:
    """`data.path`, or what `data.builtin` names where there is no path."""
    if settings.path:
        return settings.path
    if not settings.builtin:
        raise InputError("This config needs a data file. Name it with --config.data.path=FILE.")
    if settings.builtin not in builtin:
        known = " or ".join(builtin)
        raise InputError(f"config.data.builtin is {settings.builtin!r}. Choose {known}.")
    return builtin[settings.builtin]()


def load_table(config: ConfigDict) -> Table:
    makers = {"google": google_prices, "sines": lambda: sines(steps=config.data.window or 100)}
    options = Options.within(config.data.to_dict())
    if not find_method(config.method).keeps_rules:  # the published methods are given no rules
        options = dataclasses.replace(options, drop_rules=("all",))
    return read_table(_data(config.data, makers), options)


def load_instances(config: ConfigDict) -> Instances:
    data = _data(config.data, {"bells": bells})
    data, label = data if isinstance(data, tuple) else (data, config.augment.label)
    return read_instances(data, Options.within(config.data.to_dict()), label)


def load_task(config: ConfigDict) -> Task:
    """The data of an experiment, for the kind of method that it names."""
    if not (entry := find_method(config.method)).adds_channels:
        return GeneratorTask(load_table(config), CHOICE_BITS if entry.keeps_rules else NUMBER_BITS)
    task = AugmenterTask(load_instances(config), config.data.holdout)
    if not task.held.any():
        raise InputError(
            f"Too few series are held out to judge by: {FEWEST_HELD} are needed, two to a class. "
            "Raise config.data.holdout, or use `fetsgan augment fit`."
        )
    return task


def may_show_real(config: ConfigDict) -> bool:
    """What a config says of its built-in data does not hold for a file that takes its place."""
    return config.evaluation.show_real and not (config.data.builtin and config.data.path)
