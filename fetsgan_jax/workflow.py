"""`fit` as users meet it, from the command line and from Python alike."""

import contextlib
import dataclasses
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from fetsgan_jax import runtime
from fetsgan_jax.checking import check_model
from fetsgan_jax.config import check, default_config
from fetsgan_jax.data.table.description import describe, overview
from fetsgan_jax.data.table.understanding import Table
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting import fit_table
from fetsgan_jax.model import Model

HOLDOUT = 0.06
SUMMARY_SECONDS = 3.0  # of a budget in minutes, besides compiling


def user_config(
    window: int | None,
    minutes: float | None,
    steps: int | None,
    seed: int,
    channels: int | None = None,
) -> ConfigDict:
    """With `channels`, for augmentation."""
    for name, value in {"minutes": minutes, "steps": steps, "window": window}.items():
        if value is not None and not value > (name == "window"):
            raise InputError(f"{name} is {value}. Give more, or leave it out.")
    config = default_config()
    if channels is not None:
        config.method, config.augment.channels = "augment", channels
    config.seed = seed
    config.data.update(window=window or 0, holdout=HOLDOUT)
    config.train.update(minutes=float(minutes or 0), steps=steps or 0)
    check(config)
    return config


@contextlib.contextmanager
def in_python(
    config: ConfigDict, workdir: str | Path | None, verbose: bool
) -> Iterator[tuple[Path, Callable[[str], None]]]:
    """Gives a folder for the checkpoints, and a way to speak."""

    def say(text: str) -> None:
        if verbose:
            print(text, file=sys.stderr)

    runtime.set_up()
    config.train.progress = verbose
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(workdir or scratch), say


def training_summary(facts: dict[str, Any], config: ConfigDict) -> str:
    again = f" --steps {facts['budget']} gives this model again." * bool(config.train.minutes)
    return f"Trained {facts['steps']:,} steps in {facts['seconds']:.0f} s.{again}"


def fit_and_check(
    table: Table, config: ConfigDict, workdir: Path, began: float, say: Callable[[str], None]
) -> Model:
    """`began` is when the user's clock started."""
    facts = describe(table)
    say("\n".join(overview(facts)))
    if rules := facts["rules"]:
        more = f"; and {len(rules) - 6} more (see `fetsgan inspect`)" * (len(rules) > 6)
        say(f"Rules to keep: {'; '.join(rules[:6])}{more}.")
    model = fit_table(table, config, workdir, spent=time.monotonic() - began + SUMMARY_SECONDS)
    say(f"{training_summary(model.training, config)} Windows have {model.synthesizer.window} rows.")
    try:
        found = check_model(table, model, config, quick=True)
    except InputError as error:  # the model is still worth having
        summary = f"Its quality could not be checked. {error}"
    else:
        basis = "with a held-out part" if found.had_holdout else "with too few rows to hold any out"
        summary = f"Quality, {basis}: {found.verdict}"
    say(summary)
    return dataclasses.replace(model, training=model.training | {"summary": summary})
