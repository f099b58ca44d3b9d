"""The filter as a state machine: `state.first_state`, `outlook` with `sweep`, and `state.after`.

Scoring, reading a history, sampling and sampling towards known cells are all made of those.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from fetsgan_jax.networks.flow import inputs, state
from fetsgan_jax.networks.flow.facts import GAP_KNOTS, Channels, Facts
from fetsgan_jax.networks.flow.predictor import Outlook, Turn, Weights, merged, sweep
from fetsgan_jax.networks.flow.state import Memory, State

Array = Any  # NumPy's on the host, and JAX's in a program
# The rows to come are taken to be as calm or as wild as this one, within these factors of variance.
GUIDE_GAINS = (0.25, 4.0)
RESTRAINT = 2.0  # the power by which a price's steps shrink, once they pass the wildest real spell
LEAST_SIZE = 0.1  # of the linear model's errors; smaller distances count alike


def outlook(facts: Facts, memory: Memory, known: inputs.Known) -> tuple[Outlook, jax.Array]:
    """What the next row's distribution rests on, and the calendar's mean [channels, examples]."""
    mean = facts.mean @ known.mean_terms
    found = Outlook(
        features=state.features(facts, memory, mean),
        expected=mean + state.forecast(facts, memory),
        resting=state.resting_value(facts, memory),
        inputs=known.inputs,
        first=memory.age == 0,
    )
    return found, mean


class Scores(NamedTuple):
    """How real values fare under the filter. Each is [channels, examples]."""

    log_prob: jax.Array
    move: jax.Array  # of the mean from the linear forecast, in that forecast's errors
    size_loss: jax.Array  # least where the distance from the linear forecast is as expected
    miss: jax.Array  # of that forecast, in its errors; only the coupling of prices changes it


def scores(weights: Weights, channels: Channels, seen: Outlook, cells: jax.Array) -> Scores:
    """`cells` is [channels, 3, examples]: each value, and its cell's edges."""

    def visit(turn: Turn, cell: jax.Array) -> tuple[jax.Array, Scores]:
        distribution, linear = turn.distribution, jax.lax.stop_gradient(turn.linear)
        move, floor = distribution.mean - linear, LEAST_SIZE * turn.scale
        size = (jnp.abs(cell[0] - linear) + floor) / (distribution.mean_distance(linear) + floor)
        size_loss = size - jnp.log(size) - 1
        miss = (cell[0] - turn.linear) / turn.scale
        return cell[0], Scores(distribution.log_prob(*cell), move / turn.scale, size_loss, miss)

    return sweep(merged(weights, channels), channels, seen, visit, cells)[1]


class History(NamedTuple):
    """Real rows, each [steps, ..., examples]."""

    values: Array  # [steps, channels, examples]
    levels: Array  # likewise, those before each row
    first: Array  # where a series begins
    timing: Array
    static: Array


def recall(
    facts: Facts, before: State, number: jax.Array, history: History
) -> tuple[State, tuple[Outlook, jax.Array]]:
    """The state after real rows, and each row's outlook and regressors."""

    def step(carry: tuple[State, jax.Array], row: History) -> tuple[tuple, tuple]:
        now = state.restarted(carry[0], row.first, row.levels)
        seen, mean = outlook(facts, now.memory, inputs.known(facts, row.timing, row.static))
        following = state.after(facts, now, carry[1], row.values, mean)
        return (following, carry[1] + 1), (seen, state.regressors(now.memory))

    (last, _), found = jax.lax.scan(step, (before, number), history)
    return last, found


class Guide(NamedTuple):
    """What later known cells say of each level: exp(pull * x - precision * x ** 2 / 2).

    Here x is the level less a `reference`, and the pull falls with earlier cells' x by `slopes`.
    The last axis has one place for each example, or one for all.
    """

    reference: Array  # [steps, channels, examples]
    pull: Array  # likewise
    precision: Array  # likewise
    slopes: Array  # [steps, channels, lags, channels, examples]; lag 0 is the row itself


class Schedule(NamedTuple):
    """What is settled about the rows to write, each [steps, ..., examples]."""

    timing: Array  # with irregular times, as if no time passed from the first of them on
    fixed: Array  # [steps, channels, examples], levels to impose; NaN where free
    uniform: Array  # likewise, on [0, 1)
    normal: Array  # likewise
    guide: Guide | None = None


def _within(facts: Channels, value: jax.Array, limits: jax.Array) -> jax.Array:
    """Reflected at the limits, so that nothing piles up there, and then on a recurring value."""
    low, high = limits
    value = jnp.clip(jnp.minimum(jnp.maximum(value, 2 * low - value), 2 * high - value), low, high)
    method = "compare_all" if len(facts.cells) <= 32 else "scan"
    lower, _, centre = facts.cells[jnp.searchsorted(facts.cells[:, 1], value, method=method)].T
    return jnp.where(lower <= value, centre, value)


def _limits(facts: Facts, known: inputs.Known) -> jax.Array:
    """[channels, 2, examples]. A record that goes on does so before its deadline."""
    low, high = facts.limits[:, :, known.slot]
    fitting = jnp.searchsorted(facts.gap_ticks, known.ticks_left, "right")
    longest = facts.gap_range[0] + jnp.diff(facts.gap_range) * (fitting - 1) / (GAP_KNOTS - 1)
    is_gap = (jnp.arange(len(low)) == facts.gap_channel)[:, None]
    binds = is_gap & (fitting > 0) & (fitting < GAP_KNOTS)
    return jnp.stack([low, jnp.where(binds, longest, high)], 1)


def _next_row(
    weights: Weights, facts: Facts, memory: Memory, known: inputs.Known, row: Schedule, recent: Any
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The values drawn, the calendar's mean and the new `Memory.moves`.

    `recent` has the guide's x of earlier rows.
    """
    channels, (seen, mean) = facts.channels, outlook(facts, memory, known)
    origin, step = channels.differenced[:, None] * memory.level, channels.step[:, None]
    given: dict[str, Any] = {"fixed": (row.fixed - origin) / step, "resting": seen.resting}
    given |= {"noise": (row.uniform, row.normal), "moves": memory.moves}
    given |= {"limits": _limits(facts, known), "excess": state.excess_activity(facts, memory)}
    if guide := row.guide:
        centres = (guide.reference - origin) / step
        pull = guide.pull - (guide.slopes[:, 1:] * recent).sum((1, 2))
        given["guide"] = centres, pull * step, guide.precision * step**2, guide.slopes[:, 0]

    def visit(turn: Turn, given: dict[str, Any]) -> tuple[jax.Array, jax.Array]:
        # In a level that wanders, the network's slight errors would add up over many rows. So its
        # moves are soon taken back, and the long run stays the linear model's. They are part of
        # that model's errors, though, so each leaves its size behind, with a random sign.
        own = turn.facts
        distribution = turn.distribution.shifted(-own.repayment * given["moves"])
        sign = jnp.sign(given["noise"][0] * 256 % 1 - 0.5)  # digits that hardly pick a part
        kept = sign * (turn.distribution.mean - turn.linear)
        moves = given["moves"] + ~seen.first * (distribution.mean - turn.linear - kept)
        # A price's wild rows feed the next ones, and the network saw nothing past the wildest.
        distribution = distribution.narrowed(jnp.exp(-RESTRAINT * own.centred * given["excess"]))
        if guide:
            centre, pull, precision, slopes = given["guide"]
            pull -= own.step * (slopes * step * (turn.row - centres)).sum(0)
            gain = jnp.clip(turn.scale**2 / (distribution.variance + 1e-12), *GUIDE_GAINS)
            distribution = distribution.tilted(centre, gain * pull, gain * precision)
        value = distribution.draw(*given["noise"])
        # Under a blank, the network learned nothing, and the level goes on as holes were filled.
        hidden = (own.hidden_by >= 0) & (turn.row[own.hidden_by] > shown[own.hidden_by])
        value = jnp.where(hidden, turn.linear + turn.scale * given["noise"][1], value)
        stays = (value == given["resting"]) & ~seen.first
        value = jnp.where(stays | (own.codes > 0), value, _within(own, value, given["limits"]))
        return own.active * jnp.where(jnp.isnan(given["fixed"]), value, given["fixed"]), moves

    shown = channels.cells[:, 0, 2]  # a flag's first code
    values, moves = sweep(weights, channels, seen, visit, given)
    return values, mean, moves


def generate(
    weights: Weights,
    facts: Facts,
    before: tuple[State, Any],
    static: jax.Array,
    schedule: Schedule,
    number: jax.Array,
    steps: jax.Array,
) -> tuple[tuple[State, Any], jax.Array]:
    """Writes the first `steps` rows of a schedule. That count is in no shape.

    Args:
        before: the state and, with a guide, the x of recent rows [lags - 1, channels, examples].
        static: [static, examples].
        number: of the first row, as `state.after` counts them.

    Returns:
        The same as `before` after those rows, and the values [steps, channels, examples].
    """
    weights = merged(weights, facts.channels)

    def write(i: jax.Array, carry: tuple) -> tuple:
        (now, recent), ticks, values = carry
        row = jax.tree.map(lambda x: x[i], schedule)
        known = inputs.known(facts, inputs.later(facts, row.timing, ticks), static)
        value, mean, moves = _next_row(weights, facts, now.memory, known, row, recent)
        now = now._replace(memory=now.memory._replace(moves=moves))
        now = state.after(facts, now, number + i, value, mean)
        if row.guide:
            recent = jnp.concatenate([(now.memory.level - row.guide.reference)[None], recent[:-1]])
        low, high = facts.gap_range
        ticks += inputs.interpolated(
            facts.gap_ticks, (value[facts.gap_channel] - low) / (high - low)
        )
        return (now, recent), ticks, values.at[i].set(value)

    start = before, jnp.zeros(static.shape[-1]), jnp.zeros_like(schedule.fixed)
    last, _, values = jax.lax.fori_loop(0, steps, write, start)
    return last, values
