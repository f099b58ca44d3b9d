"""A fitted thing that gives one-channel series more channels."""

import copy
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax import storage
from fetsgan_jax.config import check, check_seed, default_config, identity
from fetsgan_jax.data.instances import Instances, read_instances
from fetsgan_jax.data.options import Options
from fetsgan_jax.data.reading.source import names_its_columns
from fetsgan_jax.data.stacks import Stacks
from fetsgan_jax.data.table import writing
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.methods.multichannel import AUGMENTERS, Scale
from fetsgan_jax.sampling.blocks import USUAL_BLOCK, Frame, compile_blocks, on_values
from fetsgan_jax.training.loop import train
from fetsgan_jax.training.step import param_shapes

KIND = "augmenter"
MAX_CLASSES = 1000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Augmenter:
    config: ConfigDict
    scale: Scale
    shape: list[int]  # how many series it was fitted on, and their steps
    reading: dict[str, Any]  # the options that they were read with
    params: Params = dataclasses.field(default_factory=dict)
    training: dict[str, Any] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def method(self) -> Method:
        return AUGMENTERS[self.config.method].build(self.config, self.scale, *self.shape)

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

    def stack(self, values: np.ndarray, seed: int = 0) -> np.ndarray:
        """From [series, steps]."""
        check_seed(seed)
        x = self.scale.encode(values).astype(np.float32)[..., None]
        numbers = np.arange(len(x))[:, None].repeat(2, 1)
        frame = Frame(numbers, np.full(len(x), x.shape[1]), x[:, 0, :0], x[..., :0], x[:, :0])
        return self.scale.decode(self._sample(USUAL_BLOCK, seed, x, frame), values)

    @functools.cached_property
    def _sample(self) -> Callable:
        return compile_blocks(on_values(self.method.sample), self.method.brief)(self.params)

    def stacks(self, values: np.ndarray, classes: np.ndarray) -> Stacks:
        channels = AUGMENTERS[self.config.method].stacked or self.config.augment.channels
        return Stacks.of(self.scale.encode(values).astype(np.float32), classes, channels)

    def save(self, path: str | Path, *, force: bool = False) -> None:
        storage.check_model_target(Path(path), force)
        description = {
            "kind": KIND,
            "config": {"method": self.config.method, "augment": self.config.augment.to_dict()},
            "scale": dataclasses.asdict(self.scale),
            "shape": self.shape,
            "reading": self.reading,
            "training": self.training,
        }
        storage.write_stored(Path(path), description, self.params)

    @classmethod
    def load(cls, path: str | Path) -> "Augmenter":
        stored = storage.read_description(Path(path))
        if stored.get("kind") != KIND:
            raise InputError(f"{path} is not from `fetsgan augment fit`. Try `fetsgan sample`.")
        config = default_config()
        config.update(stored["config"])
        scale = AUGMENTERS[config.method].scale(**stored["scale"])
        found = cls(config, scale, stored["shape"], stored["reading"], {}, stored["training"])
        example = found.stacks(np.ones((1, found.shape[1])), np.zeros(1, int))
        params = storage.read_arrays(Path(path), param_shapes(found.method, example))
        return dataclasses.replace(found, params=params)


def fit_instances(
    data: Instances, config: ConfigDict, workdir: Path, spent: float = 0.0
) -> Augmenter:
    """Trains an augmenter, or resumes the run that `workdir` holds."""
    check(config)
    sizes = np.bincount(data.classes)
    if sizes.max() < 2 or len(sizes) > MAX_CLASSES:
        raise InputError(
            f"{len(data.values):,} series fall into {len(sizes):,} classes. Augmentation needs "
            f"classes of two series or more, and at most {MAX_CLASSES:,} of them. Check --label."
        )
    scale, groups = AUGMENTERS[config.method].scale.fit(data.values, data.classes)
    found = Augmenter(copy.deepcopy(config), scale, list(data.values.shape), {})
    stacks, run = found.stacks(data.values, groups), identity(data.fingerprint(), config)
    trained = train(found.method, stacks, config, workdir, run, spent)
    return dataclasses.replace(found, params=jax.device_get(trained.params), training=trained.facts)


def as_table(data: Instances, stacks: np.ndarray) -> pd.DataFrame:
    count, steps, channels = stacks.shape
    about = data.about.iloc[np.arange(count).repeat(steps)].reset_index(drop=True)
    times = pd.DataFrame({"step": np.tile(range(steps), count)})
    names = [data.name, *(f"{data.name}_synthetic_{i}" for i in range(2, channels + 1))]
    values = pd.DataFrame(stacks.reshape(-1, channels), columns=names)
    return pd.concat([about, times if data.times is None else data.times, values], axis=1)


def write(path: Path, data: Instances, stacks: np.ndarray) -> None:
    writing.write_whole(path, stacks if path.suffix.lower() == ".npy" else as_table(data, stacks))
