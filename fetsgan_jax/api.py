"""Fitting, loading and experiments: one path for generators and augmenters alike.

The command line, the experiment entry and the package's own functions are thin layers over this.
"""

import dataclasses
import hashlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax.config import check, identity
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting.builtin import load_task, may_show_real
from fetsgan_jax.fitting.task import Task
from fetsgan_jax.io.files import as_path
from fetsgan_jax.runtime import hosts, own_settings
from fetsgan_jax.storage import folder
from fetsgan_jax.storage.migrations import FORMAT_VERSION
from fetsgan_jax.training import checkpoints
from fetsgan_jax.training.loop import train

CHECK_SECONDS = 3.0  # of a budget in minutes go to the closing check, besides compiling
Say = Callable[[str], None]


def to_stderr(text: str) -> None:
    print(text, file=sys.stderr)


@own_settings()
def train_model(
    task: Task, config: ConfigDict, workdir: Path, spent: float = 0.0, say: Say = to_stderr
) -> Any:
    """Trains a model, or resumes the run that `workdir` holds.

    `spent` seconds of `config.train.minutes` go to the caller's own work.
    """
    began = time.monotonic()
    check(config)
    prepared = task.prepare(checkpoints.resumed_config(config, workdir))
    run = identity(task.fingerprint(), prepared.config)
    spent += time.monotonic() - began
    trained = train(prepared.method, prepared.examples, prepared.config, workdir, run, spent, say)
    return prepared.finish(trained)


@own_settings()
def fit(task: Task, config: ConfigDict, workdir: Path | None, began: float, say: Say) -> Any:
    """`train_model` as users meet it: with an overview before, and a check after.

    Without a `workdir`, nothing is kept to resume from. `began` is when the user's clock started.
    """
    say(task.overview())
    with tempfile.TemporaryDirectory() as scratch:
        spent = time.monotonic() - began + CHECK_SECONDS
        model = train_model(task, config, Path(workdir or scratch), spent, say)
    facts = model.training
    trained = f"Trained {facts['steps']:,} steps in {facts['seconds']:.0f} s."
    if config.train.minutes:
        trained += f" --steps {facts['budget']} gives this model again."
    say(trained)
    model, summary = task.check(model, config)
    say(summary)
    return dataclasses.replace(model, training=facts | {"summary": summary})


def fit_in_python(
    task: Task, config: ConfigDict, workdir: str | Path | None, began: float, verbose: bool
) -> Any:
    """`fit`, speaking on the standard error stream if it is to be `verbose`."""
    config.train.update(progress=bool(verbose), tensorboard=workdir is not None)
    kept = None if workdir is None else as_path(workdir)
    return fit(task, config, kept, began, to_stderr if verbose else lambda _: None)


def fit_into(
    out: Path,
    task: Task,
    config: ConfigDict,
    began: float,
    say: Say,
    *,
    force: bool,
    inputs: Iterable[Any],
    reading: object,
) -> None:
    """`fit`, saved to the folder `out`, with its checkpoints beside that until it is whole.

    Nothing is done where `out` holds a fit of the same data, settings and `reading` options.
    """
    facts = identity(task.fingerprint(), config)
    run = hashlib.sha256(repr((facts, reading)).encode()).hexdigest()[:12]
    finished = (out / "description.json").is_file() and not force
    if finished and folder.read_description(out).get("training", {}).get("run") == run:
        say(f"{out} holds this fit already.")
        return
    folder.check_model_target(out, force, inputs)
    workdir = _workdir(out.resolve(), run, facts, say)
    config.train.tensorboard = False  # its files would be deleted unseen
    model = fit(task, config, workdir, began, say)
    dataclasses.replace(model, training=model.training | {"run": run}).save(out, force=force)
    if hosts.leads():
        shutil.rmtree(workdir, ignore_errors=True)


def _workdir(out: Path, run: str, facts: dict[str, Any], say: Say) -> Path:
    """Named after the run, unless an earlier release, which named it otherwise, began it."""
    for other in sorted(out.parent.glob(f"{escape(out.name)}.training-*")):
        if (found := checkpoints.newest(other)) and found["began_in"] < FORMAT_VERSION:
            if not checkpoints.differences(found, facts):
                return other
            say(f"{checkpoints.CHANGED_RECIPE} You can delete {other} afterwards.")
    return out.with_name(f"{out.name}.training-{run}")


@own_settings()
def run_experiment(config: ConfigDict, workdir: Path) -> dict[str, Any]:
    """Trains or resumes, then samples and scores, all into `workdir`. Gives the main metrics."""
    check(config)
    taken = workdir.is_file() or any((workdir / name).exists() for name in checkpoints.RESULT_FILES)
    if taken and not any(workdir.glob("checkpoints/step-*/description.json")):
        raise InputError(f"A run would overwrite files at {workdir}. Choose another --workdir.")
    task = load_task(config)
    to_stderr(f"{task.overview()}\nWorking in {workdir}.")
    model = train_model(task, config, workdir)
    if not (workdir / "model").exists():
        model.save(workdir / "model")
    if not hosts.leads():
        return model.training
    to_stderr("Sampling and scoring.")
    samples, found, more = task.experiment(model, config)
    np.save(workdir / "samples.npy", samples)
    metrics = {
        "method": config.method,
        "steps": model.training["steps"],
        "training_seconds": model.training["seconds"],
    } | more
    folder.write_json(workdir / "metrics.json", metrics | found.to_dict())
    losses = pd.read_csv(workdir / "losses.csv")
    report = workdir / "report.html"
    found.to_html(report, show_real=may_show_real(config), losses=losses, force=True)
    to_stderr(f"{found.verdict}\nSee {report}.")
    return metrics | found.published | {"flags": found.flags}
