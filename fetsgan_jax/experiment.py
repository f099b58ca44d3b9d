"""One experiment: train or resume, then sample and score, all into a work directory."""

import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax import config as settings
from fetsgan_jax.data.sources import load_series
from fetsgan_jax.data.windows import real_windows, require_windows
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.health import find_problems
from fetsgan_jax.evaluation.plots import plot_samples
from fetsgan_jax.evaluation.scores import published_scores
from fetsgan_jax.fitting import fit_series
from fetsgan_jax.storage import write_json


def run_experiment(config: ConfigDict, workdir: Path) -> dict[str, Any]:
    """Returns what it writes to `metrics.json`."""
    settings.check(config)
    if workdir.exists() and not any(workdir.glob("checkpoints/step-*/description.json")):
        outputs = ("model", "samples.npy", "samples.png", "metrics.json", "losses.csv")
        if workdir.is_file() or any((workdir / name).exists() for name in outputs):
            raise InputError(f"A run would overwrite files at {workdir}. Choose another --workdir.")
    series = load_series(config.data)
    require_windows(series, config.data.window)
    print(
        f"{len(series.values):,} rows of {', '.join(series.columns)}.",
        *series.notes,
        f"Working in {workdir}.",
        file=sys.stderr,
    )
    model, trained = fit_series(series, config, workdir)
    if not (workdir / "model").exists():
        model.save(workdir / "model")
    evaluation = config.evaluation
    samples = model.sample(evaluation.samples, seed=config.seed)
    np.save(workdir / "samples.npy", samples)
    real = real_windows(
        series, config.data.window, config.data.min_window, at_most=evaluation.samples
    )
    plot_samples(real, samples, series.columns, workdir / "samples.png")
    metrics = {
        "method": config.method,
        "steps": trained.steps,
        "training_seconds": round(trained.seconds, 1),
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(model.params)),
        "judge_runs": evaluation.repeats,
        "judge_steps": evaluation.judge_steps,
    }
    if evaluation.repeats:
        print("Training the judges.", file=sys.stderr)
        metrics |= published_scores(
            real, samples, repeats=evaluation.repeats, judge_steps=evaluation.judge_steps
        )
    metrics["problems"] = find_problems(real, samples, series.columns)
    if metrics["problems"]:
        advice = "Do not rely on these samples. Try the default method, more steps or more data."
        print(*metrics["problems"], advice, sep="\n", file=sys.stderr)
    write_json(workdir / "metrics.json", metrics)
    return metrics
