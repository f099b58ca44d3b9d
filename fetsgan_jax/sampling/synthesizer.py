"""The trained part of a model, which knows series of numbers and nothing of tables."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.column_codec import ColumnCodec
from fetsgan_jax.data.population import Population
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods import find_method
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.sampling.blocks import Frame, Run, compile_blocks, on_values
from fetsgan_jax.storage.records import config_record, from_record, stored_config, to_record

LENGTH, START, PACE = -3, -2, -1  # the population's attributes after the static columns


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Synthesizer:
    config: ConfigDict
    codec: ColumnCodec | RangeCodec
    population: Population
    clock: Clock
    profile: Profile
    entities: int  # 0 for one long series
    params: Params
    # Shared with its copies that have other parameters.
    compiled: dict[str, Callable[[Params], Run]] = dataclasses.field(default_factory=dict)

    def describe(self) -> dict[str, Any]:
        """All but the parameters, for JSON."""
        parts = ("codec", "population", "clock", "profile", "entities")
        described = {name: to_record(getattr(self, name)) for name in parts}
        return described | {"config": config_record(self.config)}

    @classmethod
    def from_description(cls, stored: dict[str, Any]) -> "Synthesizer":
        config = stored_config(stored["config"])
        return cls(
            config,
            from_record(stored["codec"], find_method(config.method).codec),
            from_record(stored["population"], Population),
            from_record(stored["clock"], Clock),
            from_record(stored["profile"], Profile),
            stored["entities"],
            params={},
        )

    def with_params(self, params: Params) -> "Synthesizer":
        return dataclasses.replace(self, params=params)

    @functools.cached_property
    def method(self) -> Method:
        return find_method(self.config.method).build(self.config, self.codec, self.profile)

    @property
    def window(self) -> int:
        return self.config.data.window

    def param_shapes(self) -> Params:
        return jax.eval_shape(lambda: self.method.init(jax.random.key(0), self._example()))

    @functools.cached_property
    def latent_size(self) -> int:
        keys = jax.random.key(0)[None]
        return jax.eval_shape(self._part("encode"), self.params, self._example(), keys).shape[1]

    def _example(self) -> Batch:
        steps = np.zeros((1, self.window))
        static = self.population.features(np.zeros((1, len(self.population.attributes) + LENGTH)))
        phases = self.clock.phases(steps, np.ones((1, self.window + 1)), steps, steps + 1)
        return Frame(
            None, np.ones(1, int), static, phases, np.zeros((1, 0, self.codec.channels))
        ).batch()

    def _part(self, name: str) -> Callable:
        if (part := getattr(self.method, name)) is None:
            raise InputError(f"The method {self.config.method} has no latent space to {name} with.")
        return part

    def _run(self, name: str, function: Callable) -> Run:
        if name not in self.compiled:
            self.compiled[name] = compile_blocks(function, self.method.fast_compile)
        return self.compiled[name](self.params)

    @functools.cached_property
    def sample(self) -> Run:
        sample = self.method.sample
        return self._run("sample", lambda params, _, *rest: sample(params, *rest))

    @functools.cached_property
    def encode(self) -> Run:
        return self._run("encode", on_values(self._part("encode")))

    @functools.cached_property
    def decode(self) -> Run:
        return self._run("decode", self._part("decode"))
