"""The recipe for noisy series: an autoregressive flow, trained by likelihood.

Its linear part is fitted beforehand, and its memory is run over the data once. What is left is a
small network on single rows, which learns each value's distribution about the linear forecast.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.methods.base import EarlyStopping, Mean, Method, Params, Phase, Stage
from fetsgan_jax.methods.recipe.schedule import descent
from fetsgan_jax.networks.flow import filter, predictor
from fetsgan_jax.networks.flow.facts import Channels, Sizes
from fetsgan_jax.networks.flow.predictor import Outlook

ROWS_PER_WINDOW = 8  # a batch has this many rows for each window of `train.batch_size`
WATCHED_CELLS, LONG_RUN = 2**15, 10_000  # the second in steps times channels
# How hard each kind of weight is held to 0. Those that all channels share rest on more rows.
PRIORS = {"past": 1.0, "known": 0.3, "news": 0.33, "hidden": 1.0, "out": 1.0}
PRIORS |= {"common_hidden": 0.1, "common_out": 0.1, "coupling": 1.0}
MOVE_PRICE = 0.05  # in nats for a cell whose mean the network moves by one linear error
SIZE_WEIGHT = 4.0
PATIENCE = 20  # scorings
LAST_SHARE, LAST_PACE = 0.25, 0.15  # of the first phase's steps and learning rate


class RowBatch(NamedTuple):
    """Examples lie along the last axis."""

    outlook: Outlook
    cells: jax.Array  # [channels, 3, examples]: each value, and its cell's edges
    observed: jax.Array  # [channels, examples]
    channels: Channels
    prior: jax.Array
    runs_long: jax.Array


class RowExamples(NamedTuple):
    """Single rows with their outlooks, [rows, ...] each. The held-out ones come last."""

    outlook: Outlook
    cells: Any
    observed: Any
    channels: Channels
    drawn: Any  # [2], the first row that is drawn, and the one after the last
    held_out: Any  # likewise
    prior: Any  # the weight of the squared weights
    runs_long: Any  # whether series are long enough for slight errors to add up

    def draw(self, keys: jax.Array) -> RowBatch:
        """One random row for each key."""
        rows = jax.vmap(lambda key: jax.random.randint(key, (), *self.drawn))(keys)
        outlook, cells, observed = jax.tree.map(lambda x: jnp.moveaxis(x[rows], 0, -1), self[:3])
        outlook = outlook._replace(features=outlook.features.astype(jnp.float32))
        return RowBatch(outlook, cells, observed, self.channels, self.prior, self.runs_long)

    def watched(self) -> RowExamples:
        return self._replace(drawn=self.held_out)

    def everything(self) -> RowExamples:
        return self._replace(drawn=self.held_out * np.array([0, 1], np.int32))


def terms(params: Params, batch: RowBatch, keys: jax.Array) -> dict[str, Mean]:
    """The negative log-likelihood of a cell, and the terms that keep a free run on course.

    An error that is slight in one row adds up over many. The linear part has the long run's mean
    right, so moves of it have a price. The errors' sizes feed the next rows' scales, where a bias
    of 3% would grow to 25%, so they are scored too. How closely prices follow each other is set by
    least squares, as their correlations are: the likelihood hardly minds where a skewed mean lies.
    """
    weights, channels, observed = params["network"], batch.channels, batch.observed
    found = filter.scores(weights, channels, batch.outlook, batch.cells)
    numbers = observed & (channels.codes == 0)[:, None] & ~batch.outlook.first & batch.runs_long
    squares = sum(prior * jnp.square(weights[name]).sum() for name, prior in PRIORS.items())
    return {
        "nll": Mean.of(-found.log_prob, observed),
        "mean_moves": Mean.of(MOVE_PRICE * numbers * jnp.sqrt(found.move**2 + 1e-2), observed),
        "sizes": Mean.of(SIZE_WEIGHT * numbers * found.size_loss, observed),
        "coupling": Mean.of(channels.centred[:, None] * found.miss**2 / 2, observed),
        "prior": Mean(batch.prior * squares, jnp.float32(1)),
    }


def _score(params: Params, batch: RowBatch, keys: jax.Array) -> jax.Array:
    found = terms(params, batch, keys)
    return found["nll"].value + found["mean_moves"].value


def build(config: ConfigDict, sizes: Sizes, rows: int) -> Method:
    """For a filter of these `sizes`, which is to learn from so many `rows`."""
    loss = dict.fromkeys(("nll", "mean_moves", "sizes", "coupling", "prior"), 1.0)
    update = descent(("network",), loss, 5 * config.train.learning_rate, clip=2.0)
    size = ROWS_PER_WINDOW * config.train.batch_size // (1 if sizes.channels <= 32 else 4)
    steps = max(min(rows // 5, max(5000, rows // 15), 10_000, 200_000 // sizes.channels), 1000)
    watched = max(WATCHED_CELLS // sizes.channels, 256)
    stopping = EarlyStopping(
        _score, watched, 0.002, every=50, patience=PATIENCE, view=RowExamples.watched
    )
    first = Phase(
        "next rows", steps, size, (Stage(terms, (update,)),), stopping, pace=1.0, keeps_last=False
    )
    # The rows that chose when to stop are then learned too, gently.
    last = first._replace(
        name="all rows",
        steps=int(LAST_SHARE * steps),
        pace=LAST_PACE,
        keeps_last=True,
        examples=RowExamples.everything,
    )

    def init(key: jax.Array, batch: RowBatch) -> Params:
        return {"network": predictor.init(key, sizes)}

    return Method(
        init, (first, last), fast_compile=True, long_run=steps * sizes.channels > LONG_RUN
    )
