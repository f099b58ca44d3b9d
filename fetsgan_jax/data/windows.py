"""Windows gathered on the device from a list of valid starts, so that memory is O(rows)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.segments import bounds_of, positions

MIN_WINDOWS = 10
HELD_OUT_BLOCK = 23  # a prime, so that the blocks fall on every hour and weekday


class Batch(NamedTuple):
    """What every method sees. Parts that a data set lacks have size 0. Padding is at the end."""

    values: jax.Array  # [batch, steps, channels], 0 where not observed
    mask: jax.Array  # [batch, steps], true at real steps
    observed: jax.Array  # [batch, steps, channels]
    static: jax.Array  # [batch, conditions]
    covariates: jax.Array  # [batch, steps, covariates], known ahead, such as the time of day
    held_out: jax.Array  # [batch, steps], steps that a method may keep aside to judge itself on


@struct.dataclass
class Corpus:
    """Encoded rows, and where windows may start. The arrays may be NumPy's or JAX's."""

    values: Any  # [rows, channels], NaN where not observed
    covariates: Any  # [rows, covariates]
    held_out: Any  # [rows]
    static: Any  # [runs, conditions]
    bounds: Any  # [runs + 1]
    starts: Any  # [windows]
    runs: Any  # [windows], the run that each start lies in
    window: int = struct.field(pytree_node=False)
    min_window: int = struct.field(pytree_node=False, default=0)

    def gather(self, picks: jax.Array, lengths: Any) -> Batch:
        """The windows with these indices, cut to `lengths` or their run's end."""
        start, run = self.starts[picks], self.runs[picks]
        rows = start[:, None] + jnp.arange(self.window)
        mask = rows < jnp.minimum(start + lengths, self.bounds[run + 1])[:, None]
        values = self.values.take(rows, axis=0, mode="clip")
        observed = mask[..., None] & ~jnp.isnan(values)
        return Batch(
            values=jnp.where(observed, values, 0),
            mask=mask,
            observed=observed,
            static=self.static[run],
            covariates=self.covariates.take(rows, axis=0, mode="clip") * mask[..., None],
            held_out=self.held_out.take(rows, mode="clip") & mask,
        )

    def draw(self, keys: jax.Array) -> Batch:
        """One random window for each key."""
        low = jnp.array([0, self.min_window or self.window])
        high = jnp.array([len(self.starts), self.window + 1])
        return self.gather(*jax.vmap(lambda key: jax.random.randint(key, (2,), low, high))(keys).T)


def valid_starts(series: Dataset, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's first row and run. An entity shorter than the window is one padded window.

    Where entities outlast a window, their first and last windows repeat, so that the rows of a
    start and of an ending are seen as often as any other.
    """
    bounds = series.run_bounds
    room = np.diff(bounds) - window
    extra = (window - 1) * bool(series.entities and room.max() > 0)
    counts = np.maximum(room + 1 + 2 * extra, int(series.entities))
    runs = np.repeat(np.arange(len(counts)), counts)
    offsets = positions(bounds_of(counts)) - extra
    return bounds[runs] + offsets.clip(0, np.maximum(room, 0)[runs]), runs


def held_out_rows(series: Dataset) -> np.ndarray:
    """Every eighth entity, or every eighth block of rows."""
    if series.entities and len(series.lengths) >= 32:
        return np.repeat(np.arange(len(series.lengths)) % 8 == 3, series.lengths)
    rows = len(series.values)
    return np.arange(rows) // min(max(rows // 64, 1), HELD_OUT_BLOCK) % 8 == 3


def unseen_rows(
    series: Dataset, window: int, share: float, within_series: bool = True
) -> np.ndarray:
    """About `share` of the rows, for training never to see: whole entities, or long blocks.

    None, where that would be too little to judge by. The newest rows are never among them.
    """
    count, rows = len(series.lengths), len(series.values)
    if share * count >= MIN_WINDOWS:
        picks = np.random.default_rng(0).permutation(count) < share * count
        return np.repeat(picks, series.lengths)
    blocks = min(int(share * rows) // (3 * window), 8)
    if not within_series or not blocks or series.lengths.max() < 10 * window:
        return np.zeros(rows, bool)
    return np.abs(np.arange(rows) * blocks / rows % 1 - 0.5) < share / 2


def require_windows(series: Dataset, window: int, found: int) -> None:
    needed = window + MIN_WINDOWS - 1
    if found >= MIN_WINDOWS and (
        len(series.values) >= needed or len(series.lengths) >= MIN_WINDOWS
    ):
        return
    raise InputError(
        f"Too few rows: training on windows of {window} steps needs {needed} rows "
        + (f"or {MIN_WINDOWS} entities" if series.entities else "without a gap")
        + f", and the data has {len(series.values)} rows. Add data, or set a shorter --window."
    )


def cut_windows(
    values: np.ndarray, series: Dataset, window: int, min_window: int = 0, *, at_most: int
) -> np.ndarray:
    """A fixed random choice of windows of `values`, which has `series`' rows; padded with NaN."""
    starts, runs = valid_starts(series, window)
    rng = np.random.default_rng(0)
    picks = rng.permutation(np.unique(starts, return_index=True)[1])[:at_most]
    lengths = rng.integers(min_window or window, window + 1, len(picks))
    rows = starts[picks, None] + np.arange(window)
    inside = rows < np.minimum(starts[picks] + lengths, series.run_bounds[runs[picks] + 1])[:, None]
    return np.where(inside[..., None], values.take(rows, axis=0, mode="clip"), np.nan)
