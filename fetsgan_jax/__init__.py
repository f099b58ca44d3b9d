"""Realistic synthetic time series with FETSGAN, in JAX.

Data is a path, a DataFrame or an array. `options` are those of the command line, with `_` for `-`.
Imports are late throughout, as JAX takes seconds to load.
"""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from fetsgan_jax import augment

if TYPE_CHECKING:
    from fetsgan_jax.augment.augmenter import Augmenter
    from fetsgan_jax.evaluation.assessment import Evaluation
    from fetsgan_jax.model import Model

__all__ = ["augment", "evaluate", "fit", "inspect", "load"]


def inspect(data: Any, **options: Any) -> dict[str, Any]:
    """How the data is read: its rows, time, columns and rules."""
    from fetsgan_jax.data.options import Options
    from fetsgan_jax.data.table.description import describe
    from fetsgan_jax.data.table.understanding import understand

    return describe(understand(data, Options.of(options)))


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
    from fetsgan_jax import workflow
    from fetsgan_jax.data.options import Options
    from fetsgan_jax.data.table.understanding import understand

    config = workflow.user_config(window, minutes, steps, seed)
    table = understand(data, Options.of({"time": time, "id": id, "static": static} | options))
    with workflow.in_python(config, workdir, verbose) as (folder, say):
        return workflow.fit_and_check(table, config, folder, began, say)


def load(path: str | Path) -> "Model | Augmenter":
    """Opens what a `fit` command, `save` or an experiment wrote."""
    from fetsgan_jax import runtime, storage
    from fetsgan_jax.augment.augmenter import Augmenter
    from fetsgan_jax.model import Model

    runtime.set_up()
    return (Augmenter if "kind" in storage.read_description(Path(path)) else Model).load(path)


def evaluate(
    real: Any, synthetic: Any, holdout: Any = None, *, published: bool = False, **options: Any
) -> "Evaluation":
    """Scores any tool's output. `holdout` is real data that the tool never saw.

    `published` adds the paper's scores and the common protocol's, which take a minute or so.
    """
    from fetsgan_jax import runtime
    from fetsgan_jax.checking import check_data
    from fetsgan_jax.data.options import Options

    runtime.set_up()
    return check_data(real, synthetic, holdout, Options.of(options), published)
