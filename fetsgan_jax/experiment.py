"""One experiment: train or resume, then sample and score, all into a work directory."""

import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax import config as settings
from fetsgan_jax import hosts
from fetsgan_jax.augment import workflow as augmenting
from fetsgan_jax.augment.augmenter import Augmenter, fit_instances
from fetsgan_jax.checking import check_model, real_windows
from fetsgan_jax.data.sources import load_instances, load_table, may_show_real
from fetsgan_jax.data.table.description import describe, overview
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.channels import assess_channels
from fetsgan_jax.evaluation.published import published_scores
from fetsgan_jax.evaluation.verdict import Verdict
from fetsgan_jax.fitting import fit_table
from fetsgan_jax.methods.multichannel import AUGMENTERS
from fetsgan_jax.model import Model
from fetsgan_jax.storage import write_json


class _Fitted(NamedTuple):
    model: Model | Augmenter
    sample: Callable[[], np.ndarray]
    assess: Callable[[np.ndarray], tuple[Verdict, dict[str, Any]]]  # and any further metrics


def run_experiment(config: ConfigDict, workdir: Path) -> dict[str, Any]:
    """Returns the main figures of `metrics.json`."""
    settings.check(config)
    if workdir.exists() and not any(workdir.glob("checkpoints/step-*/description.json")):
        outputs = ("model", "samples.npy", "report.html", "metrics.json", "losses.csv")
        if workdir.is_file() or any((workdir / name).exists() for name in outputs):
            raise InputError(f"A run would overwrite files at {workdir}. Choose another --workdir.")
    fit = _fit_augmenter if config.method in AUGMENTERS else _fit_model
    model, sample, assess = fit(config, workdir)
    if not (workdir / "model").exists():
        model.save(workdir / "model")
    if not hosts.leads():
        return model.training
    np.save(workdir / "samples.npy", samples := sample())
    found, more = assess(samples)
    metrics = {
        "method": config.method,
        "steps": model.training["steps"],
        "training_seconds": model.training["seconds"],
    } | more
    write_json(workdir / "metrics.json", metrics | found.to_dict())
    losses = pd.read_csv(workdir / "losses.csv")
    found.to_html(workdir / "report.html", show_real=may_show_real(config), losses=losses)
    _say(found.verdict, f"See {workdir / 'report.html'}.")
    return metrics | found.published | {"flags": found.flags}


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def _fit_model(config: ConfigDict, workdir: Path) -> _Fitted:
    table, evaluation = load_table(config), config.evaluation
    _say(*overview(describe(table)), f"Working in {workdir}.")
    model = fit_table(table, config, workdir)

    def assess(samples: np.ndarray) -> tuple[Verdict, dict[str, Any]]:
        found = check_model(table, model, config, quick=False)
        if evaluation.repeats:
            _say("Training the judges.")
            count, steps = samples.shape[:2]
            real = real_windows(
                table.layout, table.rows, steps, config.data.min_window, at_most=count
            )
            published = published_scores(
                real, samples, repeats=evaluation.repeats, judge_steps=evaluation.judge_steps
            )
            found = dataclasses.replace(found, published=published)
        return found, {
            "parameters": model.parameter_count,
            "judge_runs": evaluation.repeats,
            "judge_steps": evaluation.judge_steps,
        }

    return _Fitted(model, lambda: model.windows(evaluation.samples, seed=config.seed), assess)


def _fit_augmenter(config: ConfigDict, workdir: Path) -> _Fitted:
    """Its samples are the held-out series, with their generated channels."""
    data = load_instances(config)
    if not (held := augmenting.held_out(data.classes, config.data.holdout)).any():
        raise InputError(
            f"Too few series are held out to judge by: {augmenting.FEWEST_HELD} are needed, two to "
            "a class. Raise config.data.holdout, or use `fetsgan augment fit`."
        )
    _say(augmenting.overview(data), f"Working in {workdir}.")
    model = fit_instances(data.take(~held), config, workdir)

    def assess(stacks: np.ndarray) -> tuple[Verdict, dict[str, Any]]:
        found = assess_channels(data, held, stacks)
        return found, {"frechet": found.frechet}

    model = dataclasses.replace(model, reading={"label": data.label})
    return _Fitted(model, lambda: model.stack(data.values[held], config.seed), assess)
