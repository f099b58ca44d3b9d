"""Realistic synthetic time series with FETSGAN, in JAX.

Data is a path, a DataFrame or an array. `options` are those of the command line, with `_` for `-`.
Imports are late throughout, as JAX takes seconds to load.
"""

import sys
import tempfile
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fetsgan_jax.evaluation.assessment import Evaluation
    from fetsgan_jax.model import Model

__all__ = ["evaluate", "fit", "inspect", "load"]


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
    from fetsgan_jax import runtime, workflow
    from fetsgan_jax.data.options import Options
    from fetsgan_jax.data.table.understanding import understand

    def say(text: str) -> None:
        if verbose:
            print(text, file=sys.stderr)

    runtime.set_up()
    config = workflow.user_config(window, minutes, steps, seed)
    config.train.progress = verbose
    table = understand(data, Options.of({"time": time, "id": id, "static": static} | options))
    with tempfile.TemporaryDirectory() as scratch:
        return workflow.fit_and_check(table, config, Path(workdir or scratch), began, say)


def load(path: str | Path) -> "Model":
    """Opens a model that `fetsgan fit`, `Model.save` or an experiment wrote."""
    from fetsgan_jax import runtime
    from fetsgan_jax.model import Model

    runtime.set_up()
    return Model.load(path)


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
