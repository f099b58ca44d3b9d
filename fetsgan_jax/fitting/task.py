"""A task is data, and the way from it to one kind of model. `api` fits any task alike."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.methods.base import Method
from fetsgan_jax.training.loop import Trained
from fetsgan_jax.training.step import Examples


class Prepared(NamedTuple):
    """All that the training engine needs, and what to make of its result."""

    config: ConfigDict  # with the method and the window resolved
    method: Method
    examples: Examples
    finish: Callable[[Trained], Any]  # gives the model


class Task(Protocol):
    def overview(self) -> str:
        """How the data was read, for the user."""

    def fingerprint(self) -> str:
        """Changes whenever anything that training reads does."""

    def prepare(self, config: ConfigDict) -> Prepared:
        """Fits the codec, and builds the method and its training data."""

    def check(self, model: Any, config: ConfigDict) -> tuple[Any, str]:
        """The model to hand over, and the verdict with which `fit` closes."""

    def experiment(self, model: Any, config: ConfigDict) -> tuple[np.ndarray, Any, dict[str, Any]]:
        """An experiment's samples, their evaluation, and any further metrics."""
