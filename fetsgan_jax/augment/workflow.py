"""`augment fit` as users meet it."""

import dataclasses
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.augment.augmenter import Augmenter, fit_instances
from fetsgan_jax.data.instances import Instances, folds_of, read_instances
from fetsgan_jax.data.options import Options
from fetsgan_jax.evaluation.channels import assess_channels
from fetsgan_jax.workflow import SUMMARY_SECONDS, training_summary

FEWEST_HELD, MOST_HELD = 16, 2000


def read(data: Any, label: Any, given: Mapping[str, Any]) -> tuple[Instances, dict[str, Any]]:
    """Also the options with which to read more of the same."""
    options = Options.of(given)
    found = read_instances(data, options, label)
    kept = {name: x for name, x in vars(options).items() if x and name not in ("sheet", "encoding")}
    return found, kept | {"label": found.label}


def overview(data: Instances) -> str:
    sizes, (count, steps) = np.bincount(data.classes), data.values.shape
    lines = [f"{count:,} series of {steps:,} steps, in {len(sizes):,} classes by {data.label!r}."]
    if alone := int(np.sum(sizes == 1)):
        lines.append(f"{alone:,} classes have one series, which is then its own partner.")
    return "\n".join(lines + data.notes)


def held_out(classes: np.ndarray, share: float) -> np.ndarray:
    """From the classes that can spare two series; none where that would be too few to judge by."""
    folds = max(round(1 / share), len(classes) // MOST_HELD) if share else len(classes)
    held = folds_of(classes, folds) == 0
    held &= np.bincount(classes, held)[classes] >= 2
    return held & (held.sum() >= FEWEST_HELD)


def fit_and_check(
    data: Instances,
    reading: dict[str, Any],
    config: ConfigDict,
    workdir: Path,
    began: float,
    say: Callable[[str], None],
) -> Augmenter:
    say(overview(data))
    held, spent = held_out(data.classes, config.data.holdout), time.monotonic() - began
    model = fit_instances(data.take(~held), config, workdir, spent + SUMMARY_SECONDS)
    say(training_summary(model.training, config))
    summary = "Its quality was not checked, as there are too few series to hold any out."
    if held.any():
        found = assess_channels(data, held, model.stack(data.values[held]))
        summary = f"Quality, on {held.sum():,} held-out series: {found.verdict}"
    say(summary)
    training = model.training | {"summary": summary}
    return dataclasses.replace(model, reading=reading, training=training)
