"""A fitted thing that gives one-channel series more channels."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax.config import check_seed
from fetsgan_jax.data.instances import Instances, read_instances
from fetsgan_jax.data.stack_scales import Kinds, OwnRange
from fetsgan_jax.data.stacks import Stacks
from fetsgan_jax.io import writing
from fetsgan_jax.io.files import as_path
from fetsgan_jax.io.options import Options
from fetsgan_jax.io.source import names_its_columns
from fetsgan_jax.methods import find_method
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.runtime import own_settings
from fetsgan_jax.sampling.blocks import Frame, compile_blocks, on_values
from fetsgan_jax.storage import folder
from fetsgan_jax.storage.records import config_record, from_record, stored_config, to_record
from fetsgan_jax.training.step import param_shapes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Augmenter:
    config: ConfigDict
    scale: Kinds | OwnRange
    shape: list[int]  # how many series it was fitted on, and their steps
    reading: dict[str, Any]  # the options that they were read with
    params: Params = dataclasses.field(default_factory=dict)
    training: dict[str, Any] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def method(self) -> Method:
        return find_method(self.config.method).build(self.config, self.scale, *self.shape)

    def read(self, data: Any, **options: Any) -> Instances:
        """As the training data was read, but for `options`."""
        options = (self.reading if names_its_columns(data) else {}) | options
        label = options.pop("label", self.reading.get("label"))
        return read_instances(data, Options.of(options), label, steps=self.shape[1])

    def apply(self, data: Any, *, seed: int = 0, **options: Any) -> np.ndarray:
        """[series, steps, channels], in the units and order of `data`, which needs no labels."""
        return self.stack(self.read(data, **options).values, seed)

    def table(self, data: Any, *, seed: int = 0, **options: Any) -> pd.DataFrame:
        """The same, with a row for each step of each series."""
        found = self.read(data, **options)
        return as_table(found, self.stack(found.values, seed))

    @own_settings()
    def stack(self, values: np.ndarray, seed: int = 0) -> np.ndarray:
        """From [series, steps]."""
        check_seed(seed)
        x = self.scale.encode(values).astype(np.float32)[..., None]
        numbers = np.arange(len(x))[:, None].repeat(2, 1)
        frame = Frame(numbers, np.full(len(x), x.shape[1]), x[:, 0, :0], x[..., :0])
        return self.scale.decode(self._sample(seed, x, frame), values)

    @functools.cached_property
    def _sample(self) -> Callable:
        assert self.method.sample is not None
        sample = on_values(self.method.sample)
        return compile_blocks(sample, 1, self.method.fast_compile)(self.params)

    def stacks(self, values: np.ndarray, classes: np.ndarray) -> Stacks:
        channels = find_method(self.config.method).stacked or self.config.augment.channels
        return Stacks.of(self.scale.encode(values).astype(np.float32), classes, channels)

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Writes a folder that can be moved. `force` replaces a model that is there."""
        folder.check_model_target(as_path(path), force)
        description = {
            "kind": "augmenter",
            "config": config_record(self.config),
            "scale": to_record(self.scale),
            "shape": self.shape,
            "reading": self.reading,
            "training": self.training,
        }
        folder.write_stored(as_path(path), description, self.params, replace=force)

    @classmethod
    def from_stored(cls, path: Path, stored: dict[str, Any]) -> Augmenter:
        """The augmenter in the folder at `path`, whose description is `stored`."""
        config = stored_config(stored["config"])
        scale = from_record(stored["scale"], find_method(config.method).codec)
        found = cls(config, scale, stored["shape"], stored["reading"], {}, stored["training"])
        example = found.stacks(np.ones((1, found.shape[1])), np.zeros(1, int))
        params = folder.read_arrays(path, stored, param_shapes(found.method, example))
        return dataclasses.replace(found, params=params)


def as_table(data: Instances, stacks: np.ndarray) -> pd.DataFrame:
    count, steps, channels = stacks.shape
    about = data.about.iloc[np.arange(count).repeat(steps)].reset_index(drop=True)
    times = pd.DataFrame({"step": np.tile(range(steps), count)})
    names = [data.name, *(f"{data.name}_synthetic_{i}" for i in range(2, channels + 1))]
    values = pd.DataFrame(stacks.reshape(-1, channels), columns=names)
    return pd.concat([about, times if data.times is None else data.times, values], axis=1)


def write(path: Path, data: Instances, stacks: np.ndarray) -> None:
    writing.write_whole(path, stacks if path.suffix.lower() == ".npy" else as_table(data, stacks))
