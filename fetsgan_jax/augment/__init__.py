"""Gives one-channel series more channels, which look like other series of their class."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fetsgan_jax.augment.augmenter import Augmenter

__all__ = ["apply", "fit"]


def fit(
    data: Any,
    labels: Any = None,
    channels: int = 3,
    minutes: float | None = None,
    seed: int = 0,
    *,
    steps: int | None = None,
    workdir: str | Path | None = None,
    verbose: bool = True,
    **options: Any,
) -> "Augmenter":
    """`data` is a path, a DataFrame or [series, steps]. `labels` are classes, or their column."""
    began = monotonic()
    from fetsgan_jax import workflow
    from fetsgan_jax.augment.workflow import fit_and_check, read

    config = workflow.user_config(None, minutes, steps, seed, channels)
    found, reading = read(data, options.pop("label", labels), options)
    with workflow.in_python(config, workdir, verbose) as (folder, say):
        return fit_and_check(found, reading, config, folder, began, say)


def apply(model: "Augmenter | str | Path", data: Any, **options: Any) -> Any:
    """[series, steps, channels], from an augmenter or its folder."""
    from fetsgan_jax import runtime
    from fetsgan_jax.augment.augmenter import Augmenter

    runtime.set_up()
    return (model if isinstance(model, Augmenter) else Augmenter.load(model)).apply(data, **options)
