"""All that the filter keeps of the past, and the linear forecast that it gives.

A *deviation* is a value less the mean that the calendar gives. The forecast is linear in recent
deviations, their running means and their course in earlier cycles, so what follows from many rows
is as a regression on all of the data says.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.networks.flow.facts import (
    ACTIVITY_ROWS,
    MEAN_ROWS,
    MOST_CODES,
    RING_SIZES,
    Facts,
    Sizes,
    bucket,
)

# Three memories of a cycle: the last short one, a mean of short ones, and a mean of long ones.
RING_PERIODS, RING_RATES = (0, 0, 1), (1.0, 0.12, 0.3)
# Among a channel's regressors: the deviation and its changes; the means; the cycles.
RECENT, SLOW, CYCLIC = slice(0, 4), slice(4, 9), slice(9, 24)
# The other channels read some too, and two more that grow with the calendar's mean: a warm day
# raises a summer's load, and lowers a winter's.
SHARED_REGRESSORS = np.array([0, 1, 2, 5, 24, 25])
ACTIVITY_FEATURES = slice(9, 12)  # among its `features`
COURSE = 5  # rows of each cycle that are regressors: the last three, the next and the one after


class Memory(NamedTuple):
    """Each is [channels, examples], or several of those, unless noted."""

    age: jax.Array  # [examples], the rows seen
    level: jax.Array  # encoded
    value: jax.Array
    deviation: jax.Array
    changes: jax.Array  # of the deviations, newest first
    means: jax.Array
    cycles: jax.Array  # [rings, COURSE, ...]
    errors: jax.Array  # of the linear forecast, newest first
    activity: jax.Array  # running means of the errors' sizes
    unchanged: jax.Array  # rows for which the level has stayed
    moves: jax.Array  # the sum of the network's moves of the mean, over the rows that it wrote
    shares: jax.Array  # [channels, codes, examples], of each code so far


class State(NamedTuple):
    memory: Memory
    rings: tuple[jax.Array, ...]  # [ring, channels, examples] each, by row number within a cycle


def first_state(sizes: Sizes, levels: np.ndarray) -> State:
    """Before the first row. `levels` [channels, examples] are those that changes start from."""

    def zeros(*shape: int) -> Any:
        return np.zeros((*shape, *levels.shape), np.float32)

    memory = Memory(
        age=zeros()[0],
        level=zeros() + levels.astype(np.float32),
        value=zeros(),
        deviation=zeros(),
        changes=zeros(3),
        means=zeros(len(MEAN_ROWS)),
        cycles=zeros(len(RING_RATES), COURSE),
        errors=zeros(2),
        activity=zeros(len(ACTIVITY_ROWS)),
        unchanged=zeros(),
        moves=zeros(),
        shares=zeros(sizes.code_features).swapaxes(0, 1),
    )
    return State(memory, tuple(zeros(sizes.ring) for _ in RING_RATES))


def for_short_series(facts: Facts, first: State, rows: int) -> State:
    """A `first` state without room for cycles that series of so many `rows` never come round to."""
    size = bucket(max((x for x in facts.periods if x <= rows + 2), default=0), RING_SIZES)
    return first._replace(rings=tuple(ring[:size] for ring in first.rings))


def restarted(state: State, first: jax.Array, levels: jax.Array) -> State:
    """With a first state where `first` [examples]. A young series reads nothing from the rings."""
    memory = jax.tree.map(lambda x: jnp.where(first, 0, x), state.memory)
    return state._replace(memory=memory._replace(level=jnp.where(first, levels, memory.level)))


def resting_value(facts: Facts, memory: Memory) -> jax.Array:
    """The next value if the level stays as it is."""
    return jnp.where(facts.channels.differenced[:, None], 0, memory.value)


def regressors(memory: Memory) -> jax.Array:
    """[OWN_REGRESSORS, channels, examples]."""
    slow, cyclic = memory.deviation - memory.means, jax.lax.collapse(memory.cycles, 0, 2)
    recent = jnp.concatenate([memory.deviation[None], memory.changes])
    return jnp.concatenate([recent, slow, cyclic, recent[:2] * (memory.value - memory.deviation)])


def forecast(facts: Facts, memory: Memory) -> jax.Array:
    """The next deviation, [channels, examples]."""
    found = regressors(memory)
    own = (facts.own.T[..., None] * found).sum(0)
    if not facts.cross.size:
        return own
    return own + facts.cross @ jax.lax.collapse(found[SHARED_REGRESSORS], 0, 2)


def squash(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(1 + jnp.abs(x) / 2)


def magnitude(x: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.abs(x)) - 0.8


def one_hot(cells: jax.Array, codes: jax.Array, value: jax.Array, count: int) -> jax.Array:
    """[..., count, examples]: which code `value` [..., examples] is. All 0 for a number."""
    is_code = codes[..., None] > np.arange(count)
    return is_code[..., None] & (cells[..., :count, 2, None] == value[..., None, :])


def features(facts: Facts, memory: Memory, mean: jax.Array) -> jax.Array:
    """What the network reads of the past, [channels, features, examples]."""
    channels, spread = facts.channels, facts.channels.spread[:, None]
    dates = channels.centred & (channels.centred.sum() > 2)  # several prices would tell the date
    found = [
        memory.level * ~dates[:, None],
        squash(memory.deviation),
        *squash(memory.changes[:2] / spread),
        squash(memory.errors[0]),
        *magnitude(memory.errors),
        jnp.minimum(memory.unchanged, 1),
        jnp.log1p(memory.unchanged) / 2,
        *_log_activity(memory),
        squash((memory.deviation - memory.means[1]) / spread) / 2,
        memory.means[3],
        mean,
        jnp.broadcast_to(2 / (1 + memory.age), mean.shape),
    ]
    last = one_hot(channels.cells, channels.codes, memory.value, memory.shares.shape[1])
    every = jnp.concatenate([jnp.stack(found, 1), last, memory.shares], 1)
    return jnp.clip(every, *facts.feature_range[..., None])


def _log_activity(memory: Memory) -> jax.Array:
    return jnp.log(memory.activity + 0.05)


def excess_activity(facts: Facts, memory: Memory) -> jax.Array:
    """[channels, examples]: by how much recent rows were wilder than any real ones, in logs."""
    excess = jax.nn.relu(_log_activity(memory) - facts.wildest.T[..., None])
    return jnp.where(memory.age >= ACTIVITY_ROWS[:, None, None], excess, 0).sum(0)


def after(
    facts: Facts, state: State, number: jax.Array, value: jax.Array, mean: jax.Array
) -> State:
    """The state after a row.

    Args:
        number: counts the rows of all examples alike, and only sets places in the rings.
        value: [channels, examples].
        mean: the calendar's, [channels, examples].
    """
    channels, memory = facts.channels, state.memory
    deviation, seen = value - mean, memory.age > 0
    error = seen * (deviation - forecast(facts, memory)) / channels.spread[:, None]

    def running(old: jax.Array, new: jax.Array, rows: np.ndarray, prior: Any = 0) -> jax.Array:
        """It starts as a plain mean, so that a young memory is not mostly its blank state."""
        return old + (new - old) / jnp.minimum(rows[:, None, None], memory.age + 1 + prior)

    means = running(memory.means, deviation, MEAN_ROWS, facts.prior_rows[..., None])
    rings, cycles = [], []
    for ring, course, index, rate in zip(
        state.rings, memory.cycles, RING_PERIODS, RING_RATES, strict=True
    ):
        period = jnp.maximum(facts.periods[index], 1)
        updated = course[-2] + rate * (deviation - means[2] - course[-2])
        rings.append(jax.lax.dynamic_update_index_in_dim(ring, updated, number % period, 0))
        ahead = jax.lax.dynamic_index_in_dim(rings[-1], (number + 2) % period, keepdims=False)
        ahead = jnp.where((period > 1) & (memory.age + 2 >= period), ahead, 0)
        cycles.append(jnp.concatenate([course[1:], ahead[None]]))
    code = one_hot(channels.cells, channels.codes, value, memory.shares.shape[1])
    moved = memory.level + channels.step[:, None] * value
    memory = Memory(
        age=memory.age + 1,
        level=jnp.where(channels.differenced[:, None], moved, value),
        value=value,
        deviation=deviation,
        changes=jnp.stack([seen * (deviation - memory.deviation), *memory.changes[:-1]]),
        means=means,
        cycles=jnp.stack(cycles),
        errors=jnp.stack([error, memory.errors[0]]),
        activity=running(memory.activity, jnp.where(seen, jnp.abs(error), 0.7), ACTIVITY_ROWS),
        unchanged=jnp.where(
            seen & (value == resting_value(facts, memory)), memory.unchanged + 1, 0
        ),
        moves=memory.moves,
        shares=memory.shares + (code - memory.shares) / jnp.minimum(MOST_CODES, memory.age + 1),
    )
    return State(memory, tuple(rings))
