"""Gives one-channel series more channels, like others of their class, or makes variants of them."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from fetsgan_jax.io.files import as_path

if TYPE_CHECKING:
    from fetsgan_jax.augment.augmenter import Augmenter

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
) -> "Augmenter":
    """`data` is a path, a DataFrame or [series, steps]. `labels` are classes, or their column."""
    began = monotonic()
    from fetsgan_jax import api
    from fetsgan_jax.config import user_config
    from fetsgan_jax.fitting.augmenter import AugmenterTask

    config = user_config(None, minutes, steps, seed, channels)
    task = AugmenterTask.read(data, options.pop("label", labels), options, config.data.holdout)
    return api.fit_in_python(task, config, workdir, began, verbose)


def apply(model: "Augmenter | str | Path", data: Any, **options: Any) -> Any:
    """[series, steps, channels], from an augmenter or its folder."""
    from fetsgan_jax.augment.augmenter import Augmenter
    from fetsgan_jax.storage.loading import load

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
    from fetsgan_jax.augment.variants import variants
    from fetsgan_jax.data.instances import read_instances
    from fetsgan_jax.io.options import Options

    label = options.pop("label", labels)
    real = read_instances(data, Options.of(options), label)
    found = variants(real, copies, seed, keep_timing=keep_timing)
    return found.values, found.about[found.label].to_numpy()
