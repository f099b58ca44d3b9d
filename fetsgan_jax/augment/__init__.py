"""Gives one-channel series more channels, like others of their class, or makes variants of them."""

from pathlib import Path
from time import monotonic
from typing import Any

from fetsgan_jax.io.files import as_path
lazy from fetsgan_jax import api
lazy from fetsgan_jax.augment.augmenter import Augmenter
lazy from fetsgan_jax.augment.variants import variants as variants_of
lazy from fetsgan_jax.config import user_config
lazy from fetsgan_jax.data.instances import read_instances
lazy from fetsgan_jax.fitting.augmenter import AugmenterTask
lazy from fetsgan_jax.io.options import Options
lazy from fetsgan_jax.storage.loading import load

__all__ = ["apply", "fit", "vary"]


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
) -> Augmenter:
    """`data` is a path, a DataFrame or [series, steps]. `labels` are classes, or their column."""
    began = monotonic()

    config = user_config(None, minutes, steps, seed, channels)
    task = AugmenterTask.read(data, options.pop("label", labels), options, config.data.holdout)
    return api.fit_in_python(task, config, workdir, began, verbose)


def apply(model: Augmenter | str | Path, data: Any, **options: Any) -> Any:
    """[series, steps, channels], from an augmenter or its folder."""
    found = (
        model if isinstance(model, Augmenter) else load(as_path(model), {"augmenter": Augmenter})
    )
    return found.apply(data, **options)


def vary(
    data: Any,
    labels: Any = None,
    copies: int = 10,
    seed: int = 0,
    *,
    keep_timing: bool = False,
    **options: Any,
) -> tuple[Any, Any]:
    """Extra training series, [copies * series, steps], and their labels. They are not anonymous."""
    label = options.pop("label", labels)
    real = read_instances(data, Options.of(options), label)
    found = variants_of(real, copies, seed, keep_timing=keep_timing)
    return found.values, found.about[found.label].to_numpy()
