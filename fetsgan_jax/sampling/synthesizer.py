"""The trained part of a model, which knows series of numbers and nothing of tables."""

import abc
import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data import quantiles
from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.data.population import Population
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.sampling.plans import LENGTH, PACE, START, Given, Job, Plan


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Synthesizer(abc.ABC):
    """What the sampler of whole series and that of rows have in common."""

    goes_on: ClassVar[bool]  # whether it writes series of any length, and continues them

    config: ConfigDict
    codec: Any  # a `ColumnCodec`, or the paper's `RangeCodec`
    population: Population
    clock: Clock
    profile: Profile
    entities: int  # 0 for one long series
    params: Params

    def with_params(self, params: Params) -> Self:
        return dataclasses.replace(self, params=params)

    @property
    def window(self) -> int:
        return self.config.data.window

    @property
    def usual_gap(self) -> float:
        """The mean ticks from one row to the next."""
        if not self.clock.gaps:
            return 1.0
        return float(quantiles.value_at(self.clock.gaps, np.linspace(0, 1, 1002)[1:-1]).mean())

    @property
    def ends_by_itself(self) -> bool:
        """Whether a record's end is drawn row by row, and not ahead as a length."""
        return False

    @property
    @abc.abstractmethod
    def method(self) -> Method:
        """How it is trained."""

    @property
    @abc.abstractmethod
    def latent_size(self) -> int: ...

    @abc.abstractmethod
    def param_shapes(self) -> Params:
        """The tree of arrays that a stored model must hold."""

    @abc.abstractmethod
    def write(self, job: Job) -> Iterator[Piece]:
        """The planned series, a bounded piece at a time."""

    @abc.abstractmethod
    def near(self, series: Dataset, job: Job) -> Iterator[Piece]:
        """Series i lies near entity i of `series` and has its times, and so on in turn."""

    @abc.abstractmethod
    def encode(self, series: Dataset, seed: int) -> np.ndarray:
        """[count, latent size]: a code for each window of each entity in turn."""

    @abc.abstractmethod
    def decode(self, codes: np.ndarray, job: Job) -> Iterator[Piece]:
        """A series of at most a window for each code."""

    def fresh(
        self, count: int, length: Any, given: Given, start: Any, rng: np.random.Generator
    ) -> Plan:
        """Plans new series. Entities take their own lengths where `length` is None."""
        index = len(self.population.attributes) + LENGTH
        if np.ndim(length) == 0 and length and self.population.attributes[index].knots:
            given = {**given, index: np.array([length], float)}  # static values go with the length
        drawn = self.population.draw(count, rng, given)
        lengths = np.rint(drawn[:, LENGTH]) if length is None else length
        lengths = np.broadcast_to(lengths, count).astype(int)
        if start is not None:
            ticks = np.broadcast_to(self.clock.tick_of(start), count)
        elif self.entities:
            ticks = drawn[:, START]
        else:
            room = np.maximum(1 - lengths / self.profile.rows, 0)
            ticks = self.clock.origin_at(rng.random(count) * room)
        done, never = np.zeros(count, int), np.full(count, np.inf)
        static, paces = drawn[:, :LENGTH], drawn[:, PACE]
        return Plan(np.arange(count), static, paces, done, lengths, lengths, ticks, ticks, never)

    def continuing(self, after: Dataset, plan: Plan, start: Any) -> Plan:
        """A fresh `plan`, with its series to follow the entities of `after` in turn."""
        if not self.goes_on:
            raise InputError(
                f"This model writes whole series of up to {self.window} steps and cannot continue "
                "one. For that, fit the default method with a --window shorter than the series."
            )
        source, ticks = (
            plan.numbers % len(after.lengths),
            self.clock.time_grid.ticks(after.timestamps),
        )
        done, firsts, lasts = after.lengths[source], after.bounds[:-1], after.bounds[1:] - 1
        return plan.with_static(after.static[source])._replace(
            done=done,
            stop=done + plan.lengths,
            lengths=done + plan.lengths,
            ticks=ticks[lasts][source] + 1 if start is None else plan.ticks,
            starts=ticks[firsts][source],
        )
