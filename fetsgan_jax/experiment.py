"""One experiment: train or resume, then sample and score, all into a work directory."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax import config as settings
from fetsgan_jax import hosts
from fetsgan_jax.augment import workflow as augmenting
from fetsgan_jax.checking import check_model, real_windows
from fetsgan_jax.data.sources import load_table, may_show_real
from fetsgan_jax.data.table.description import describe, overview
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.published import published_scores
from fetsgan_jax.fitting import fit_table
from fetsgan_jax.methods.multichannel import AUGMENTERS
from fetsgan_jax.storage import write_json


def run_experiment(config: ConfigDict, workdir: Path) -> dict[str, Any]:
    """Returns the main figures of `metrics.json`."""
    settings.check(config)
    if workdir.exists() and not any(workdir.glob("checkpoints/step-*/description.json")):
        outputs = ("model", "samples.npy", "report.html", "metrics.json", "losses.csv")
        if workdir.is_file() or any((workdir / name).exists() for name in outputs):
            raise InputError(f"A run would overwrite files at {workdir}. Choose another --workdir.")
    if config.method in AUGMENTERS:
        return augmenting.run_experiment(config, workdir)
    table = load_table(config)
    print(*overview(describe(table)), f"Working in {workdir}.", sep="\n", file=sys.stderr)
    model = fit_table(table, config, workdir)
    if not (workdir / "model").exists():
        model.save(workdir / "model")
    if not hosts.leads():
        return model.training
    evaluation = config.evaluation
    samples = model.windows(evaluation.samples, seed=config.seed)
    np.save(workdir / "samples.npy", samples)
    found = check_model(table, model, config, quick=False)
    metrics = {
        "method": config.method,
        "steps": model.training["steps"],
        "training_seconds": model.training["seconds"],
        "parameters": model.parameter_count,
        "judge_runs": evaluation.repeats,
        "judge_steps": evaluation.judge_steps,
    }
    if evaluation.repeats:
        print("Training the judges.", file=sys.stderr)
        real = real_windows(
            table.layout, table.rows, samples.shape[1], config.data.min_window, at_most=len(samples)
        )
        published = published_scores(
            real, samples, repeats=evaluation.repeats, judge_steps=evaluation.judge_steps
        )
        found = dataclasses.replace(found, published=published)
    write_json(workdir / "metrics.json", metrics | found.to_dict())
    losses = pd.read_csv(workdir / "losses.csv")
    found.to_html(workdir / "report.html", show_real=may_show_real(config), losses=losses)
    print(found.verdict, f"See {workdir / 'report.html'}.", sep="\n", file=sys.stderr)
    return metrics | found.published | {"flags": found.flags}
