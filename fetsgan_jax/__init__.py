"""Realistic synthetic time series with FETSGAN, in JAX.

Data is a path, a DataFrame or an array. `options` are those of the command line, with `_` for `-`.
Imports are late throughout, as JAX takes seconds to load.
"""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from fetsgan_jax import augment
from fetsgan_jax.io.files import as_path

if TYPE_CHECKING:
    from fetsgan_jax.augment.augmenter import Augmenter
    from fetsgan_jax.evaluation.assessment import Evaluation
    from fetsgan_jax.model import Model

__all__ = ["augment", "evaluate", "fit", "inspect", "load"]


def inspect(data: Any, **options: Any) -> dict[str, Any]:
    """How the data is read: its rows, time, columns and rules."""
    from fetsgan_jax.io.options import Options
    from fetsgan_jax.schema.description import describe
    from fetsgan_jax.schema.table import read_table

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
) -> "Model":
    """Trains a model. With a `workdir` for its checkpoints, the same call again resumes."""
    began = monotonic()
    from fetsgan_jax import api
    from fetsgan_jax.config import user_config
    from fetsgan_jax.fitting.generator import GeneratorTask
    from fetsgan_jax.io.options import Options
    from fetsgan_jax.schema.table import read_table

    config = user_config(window, minutes, steps, seed)
    table = read_table(data, Options.of({"time": time, "id": id, "static": static} | options))
    return api.fit_in_python(GeneratorTask(table), config, workdir, began, verbose)


def load(path: str | Path) -> "Model | Augmenter":
    """Opens what a `fit` command, `save` or an experiment wrote."""
    from fetsgan_jax.augment.augmenter import Augmenter
    from fetsgan_jax.model import Model
    from fetsgan_jax.storage import loading

    return loading.load(as_path(path), {"generator": Model, "augmenter": Augmenter})


def evaluate(
    real: Any, synthetic: Any, holdout: Any = None, *, published: bool = False, **options: Any
) -> "Evaluation":
    """Scores any tool's output. `holdout` is real data that the tool never saw.

    `published` adds the paper's scores and the common protocol's, which take a minute or so.
    """
    from fetsgan_jax import runtime
    from fetsgan_jax.evaluation.inputs import check_data
    from fetsgan_jax.io.options import Options

    with runtime.own_settings():
        return check_data(real, synthetic, holdout, Options.of(options), published)
