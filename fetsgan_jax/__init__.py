"""Realistic synthetic time series with FETSGAN, in JAX."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fetsgan_jax.model import Model

__all__ = ["load"]


def load(path: str | Path) -> "Model":
    """Opens a saved model, such as a work directory's `model` folder."""
    from fetsgan_jax import runtime  # late, as JAX takes seconds to import
    from fetsgan_jax.model import Model

    runtime.set_up()
    return Model.load(path)
