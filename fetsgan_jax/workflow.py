"""`fit` as users meet it, from the command line and from Python alike."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict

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
    window: int | None, minutes: float | None, steps: int | None, seed: int
) -> ConfigDict:
    for name, value in {"minutes": minutes, "steps": steps, "window": window}.items():
        if value is not None and not value > (name == "window"):
            raise InputError(f"{name} is {value}. Give more, or leave it out.")
    config = default_config()
    config.seed = seed
    config.data.update(window=window or 0, holdout=HOLDOUT)
    config.train.update(minutes=float(minutes or 0), steps=steps or 0)
    check(config)
    return config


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
    steps, seconds = model.training["steps"], model.training["seconds"]
    say(f"Trained {steps:,} steps in {seconds:.0f} s, on {model.synthesizer.window}-row windows.")
    if config.train.minutes:
        say(f"--steps {model.training['budget']} gives this model again.")
    try:
        found = check_model(table, model, config, quick=True)
    except InputError as error:  # the model is still worth having
        summary = f"Its quality could not be checked. {error}"
    else:
        basis = "with a held-out part" if found.had_holdout else "with too few rows to hold any out"
        summary = f"Quality, {basis}: {found.verdict}"
    say(summary)
    return dataclasses.replace(model, training=model.training | {"summary": summary})
