"""The sampler of series that go on row by row, from the default's filter."""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.decoding import Piece
from fetsgan_jax.data.timing import Timing
from fetsgan_jax.data.unrest import unrest
from fetsgan_jax.data.warps import Warp
from fetsgan_jax.methods import find_method
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.networks.flow import predictor
from fetsgan_jax.networks.flow.facts import Facts, Sizes
from fetsgan_jax.sampling import guided, latent, rows
from fetsgan_jax.sampling.history import Encoded
from fetsgan_jax.sampling.plans import Job
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.schema.segments import owners


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a table's series meet the filter."""

    sizes: Sizes
    timing: Timing
    static: list[int]  # the population's features that the network reads
    courses: list[list[float]]  # by channel: of a trend in one long series, its course
    sharing: list[float]  # by channel: the share of the noise that entities have in common


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RowSynthesizer(Synthesizer):
    """Its parameters are the filter's `facts`, and the `network`'s weights."""

    goes_on = True
    layout: Layout

    @functools.cached_property
    def method(self) -> Method:
        build = find_method(self.config.method).build
        return build(self.config, self.layout.sizes, self.profile.rows)

    @property
    def facts(self) -> Facts:
        return self.params["facts"]

    @property
    def warps(self) -> list[Warp]:
        """Of the table's channels, and then of those for time."""
        return self.codec.warps + self.layout.timing.warps

    @property
    def usual_gap(self) -> float:
        return self.layout.timing.usual_gap

    @property
    def ends_by_itself(self) -> bool:
        return self.layout.timing.end is not None

    @property
    def latent_size(self) -> int:
        return latent.PER_CHANNEL * self.codec.channels

    def param_shapes(self) -> Params:
        sizes = self.layout.sizes
        network = jax.eval_shape(lambda: predictor.init(jax.random.key(0), sizes))
        return {"facts": Facts.blank(sizes), "network": network}

    def static_features(self, static: np.ndarray) -> np.ndarray:
        """[count, sizes.static], from attributes [count, attributes]."""
        found, chosen = (
            np.zeros((len(static), self.layout.sizes.static), np.float32),
            self.layout.static,
        )
        for first in range(0, len(static), 4096):  # a label may have thousands of features
            features = self.population.features(static[first : first + 4096])
            found[first : first + 4096, : len(chosen)] = np.nan_to_num(features[:, chosen])
        return found

    def encoded(self, series: Dataset, lengths: np.ndarray | None = None) -> Encoded:
        """`lengths` are those of the whole lives, where these rows only begin them."""
        timing, levels = (
            self.layout.timing,
            np.zeros((len(series.values), self.layout.sizes.channels)),
        )
        levels[:, : len(self.warps)] = np.hstack(
            [self.codec.encode(series.values), timing.encode(series)]
        )
        if self.params and (channels := self.facts.channels).swells.any():
            changes = np.diff(levels, axis=0, prepend=np.nan) / channels.step
            changes[series.run_bounds[:-1]] = np.nan
            levels[:, 0] = unrest(changes[:, channels.swells & channels.differenced])
        static = self.static_features(series.static)
        return Encoded(
            levels,
            series.run_bounds,
            timing.of_series(series, lengths),
            static,
            owners(series.bounds),
        )

    def write(self, job: Job) -> Iterator[Piece]:
        return rows.write(self, job)

    def near(self, series: Dataset, job: Job) -> Iterator[Piece]:
        return guided.near(self, series, job)

    def encode(self, series: Dataset, seed: int) -> np.ndarray:
        return latent.encode(self, series, seed)

    def decode(self, codes: np.ndarray, job: Job) -> Iterator[Piece]:
        return latent.decode(self, codes, job)
