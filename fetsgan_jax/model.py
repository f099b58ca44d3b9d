"""A fitted thing: codec, method and parameters."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax import storage
from fetsgan_jax.config import default_config
from fetsgan_jax.data.conditions import Conditions
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods import build_method
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.methods.noise import example_keys
from fetsgan_jax.runtime import map_in_blocks


@dataclasses.dataclass(frozen=True)
class Model:
    """Arrays are [count, steps, columns] in the original units; NaN pads shorter series."""

    config: ConfigDict
    columns: tuple[str, ...]
    codec: RangeCodec
    conditions: Conditions
    params: Params

    def sample(
        self, count: int, *, given: Mapping[str, object] | None = None, seed: int = 0
    ) -> np.ndarray:
        """Independent windows. `given` fixes static columns."""
        static, lengths = self.conditions.draw(count, np.random.default_rng(seed), given or {})
        one_hot = self.conditions.encode(static, count)
        found = self._sample((self.params, seed), np.arange(count), lengths, one_hot)
        return self._to_units(found, lengths)

    def with_params(self, params: Params) -> "Model":
        return dataclasses.replace(self, params=params)

    def _to_units(self, encoded: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        values = self.codec.decode(encoded)
        values[np.arange(values.shape[1]) >= lengths[:, None]] = np.nan
        return values

    @functools.cached_property
    def method(self) -> Method:
        return build_method(self.config, self.codec.channels)

    @functools.cached_property
    def _sample(self) -> Callable:
        def sample(
            shared: tuple, index: jax.Array, lengths: jax.Array, static: jax.Array
        ) -> jax.Array:
            params, seed = shared
            keys = example_keys(jax.random.key(seed), index)
            return self.method.sample(params, self._blank(lengths, static), keys)

        return map_in_blocks(sample)

    def _blank(self, lengths: jax.Array, static: jax.Array) -> Batch:
        mask = jnp.arange(self.config.data.window) < lengths[:, None]
        values = jnp.zeros((*mask.shape, self.codec.channels))
        observed = jnp.broadcast_to(mask[..., None], values.shape)
        return Batch(values, mask, observed, static, values[..., :0], values[:, :0], mask[:, :0])

    def save(self, path: str | Path) -> None:
        """Writes a new directory, which holds no training rows and can be moved."""
        if Path(path).exists():
            raise InputError(f"{path} exists already. Choose another path, or delete it.")
        settings = self.config.to_dict()
        settings["data"]["path"] = ""  # says nothing about the model, and may about its owner
        description = {
            "config": settings,
            "columns": self.columns,
            "codec": dataclasses.asdict(self.codec),
            "conditions": dataclasses.asdict(self.conditions),
        }
        storage.write_stored(Path(path), description, self.params)


def load(path: str | Path) -> Model:
    """Opens a directory that `Model.save` or an experiment wrote. It runs no code from it."""
    stored = storage.read_description(Path(path))
    config = default_config()
    config.update(stored["config"])
    conditions = Conditions(**stored["conditions"])
    model = Model(config, tuple(stored["columns"]), RangeCodec(**stored["codec"]), conditions, {})
    static = jnp.zeros((1, sum(map(len, conditions.categories.values()))))
    like = jax.eval_shape(
        lambda: model.method.init(jax.random.key(0), model._blank(jnp.ones(1), static))
    )
    return model.with_params(storage.read_arrays(Path(path), like))
