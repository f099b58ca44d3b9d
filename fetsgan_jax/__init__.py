"""Realistic synthetic time series with FETSGAN, in JAX.

Data is a path, a DataFrame or an array. `options` are those of the command line, with `_` for `-`.
Imports are lazy, as JAX takes seconds to load.
"""

from pathlib import Path
from time import monotonic
from typing import Any

from fetsgan_jax import augment
from fetsgan_jax.io.files import as_path
lazy from fetsgan_jax.api import fit_in_python
lazy from fetsgan_jax.augment.augmenter import Augmenter
lazy from fetsgan_jax.config import user_config
lazy from fetsgan_jax.evaluation.assessment import Evaluation
lazy from fetsgan_jax.evaluation.inputs import check_data
lazy from fetsgan_jax.fitting.generator import GeneratorTask
lazy from fetsgan_jax.io.options import Options
lazy from fetsgan_jax.model import Model
lazy from fetsgan_jax.runtime import own_settings
lazy from fetsgan_jax.schema.description import describe
lazy from fetsgan_jax.schema.table import read_table
lazy from fetsgan_jax.storage import loading

__all__ = ["augment", "evaluate", "fit", "inspect", "load"]


def inspect(data: Any, **options: Any) -> dict[str, Any]:
    """How the data is read: its rows, time, columns and rules."""
    return describe(read_table(data, Options.of(options)))


def fit(
    data: Any,
    time: Any = None,
    id: Any = None,
    static: Any = (),
    minutes: float | None = None,
    seed: int = 0,
    *,
    steps: int | None = None,
    window: int | None = None,
    workdir: str | Path | None = None,
    verbose: bool = True,
    **options: Any,
) -> Model:
    """Trains a model. With a `workdir` for its checkpoints, the same call again resumes."""
    began = monotonic()

    config = user_config(window, minutes, steps, seed)
    table = read_table(data, Options.of({"time": time, "id": id, "static": static} | options))
    return fit_in_python(GeneratorTask(table), config, workdir, began, verbose)


def load(path: str | Path) -> Model | Augmenter:
    """Opens what a `fit` command, `save` or an experiment wrote."""
    return loading.load(as_path(path), {"generator": Model, "augmenter": Augmenter})


def evaluate(
    real: Any, synthetic: Any, holdout: Any = None, *, published: bool = False, **options: Any
) -> Evaluation:
    """Scores any tool's output. `holdout` is real data that the tool never saw.

    `published` adds the paper's scores and the common protocol's, which take a minute or so.
    """
    with own_settings():
        return check_data(real, synthetic, holdout, Options.of(options), published)
