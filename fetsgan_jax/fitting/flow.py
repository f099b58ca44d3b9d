"""From series to the default's filter with its linear part fitted, and its network's examples."""

import dataclasses

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.column_codec import ColumnCodec
from fetsgan_jax.data.dataset import Dataset, Variable
from fetsgan_jax.data.population import Population
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.timing import Timing, with_absent_rows
from fetsgan_jax.data.unrest import unrest
from fetsgan_jax.fitting import channel_facts, linear, together
from fetsgan_jax.fitting.common_factor import common_shocks
from fetsgan_jax.methods.recipe.streams import RowExamples
from fetsgan_jax.networks.flow import inputs
from fetsgan_jax.networks.flow.facts import ACTIVITY_ROWS, OWN_REGRESSORS, Facts, Sizes, bucket
from fetsgan_jax.networks.flow.predictor import Outlook
from fetsgan_jax.networks.flow.state import ACTIVITY_FEATURES
from fetsgan_jax.sampling import history
from fetsgan_jax.sampling.history import Encoded
from fetsgan_jax.sampling.row_synthesizer import Layout, RowSynthesizer
from fetsgan_jax.schema.segments import filled, within
from fetsgan_jax.schema.time_grid import YEAR

MOST_CELLS = 2_000_000  # of a larger table, evenly spread stretches or entities are learned
LONGEST_RUN = 32_768  # rows
MOST_STATIC = 96  # features
SHORT_RUNS = 16  # rows
LONG_RUNS = 200  # rows; with longer runs there are too few starts, and more are made up
# Made-up starts: these shares of the rows are also learned as early rows, and as first ones.
YOUNG_ROWS, YOUNG_SHARE, FIRST_SHARE = 24, 0.5, 0.15
FEWEST_STARTS = 4000  # rows of each of those kinds, as far as there are any
STARTS_PER_PAIR = 14  # of channels, whose levels a first row must set together
HELD_BLOCKS, HELD_ROWS = 397, 8  # of time, of at least so many rows; every eighth is held out
LANDMARKS = 160
REPAYMENT_ROWS = 16  # over which the network's moves are taken back in a level that wanders
HIDDEN_REACH = 0.9  # of its largest value; the margin that every channel gets makes up the rest
YEARS_FOR_INPUT = 1.9  # with fewer, the network would learn each date by heart
WEIGHT_PRIOR = 25.0  # in nats for all of the data, so it fades as the rows grow
REFILLED_CELLS = 5_000_000  # in all further rounds
MOST_REFILLS = 30  # rounds of filling holes, were every cell missing


def prepare(
    series: Dataset,
    seen: np.ndarray,
    codec: ColumnCodec,
    clock: Clock,
    profile: Profile,
    config: ConfigDict,
) -> tuple[RowSynthesizer, RowExamples]:
    """A synthesizer whose network has no weights yet, and what that network learns from.

    `seen` [rows] marks the rows to learn.
    """
    timing = Timing.fit(series, dataclasses.replace(clock, gaps=[], longest=0, unequal=False))
    learned = with_absent_rows(series.take(seen & affordable(series)))
    hidden = _hidden_channels(learned, codec)
    for values in reversed(hidden):
        codec = codec.with_hidden_channel(HIDDEN_REACH * np.nanmax(np.abs(values)).round(1).item())
    trends = {i: codec.encode_channel(series.values, i) for i in np.flatnonzero(codec.trending)}
    population = _population(series, list(trends.values()))
    course = [
        _course(trends[i]) if i in trends and not series.entities else []
        for i in range(codec.channels)
    ]
    usage = np.abs(population.features(series.static[:20_000])).mean(0)
    static = sorted(np.argsort(-usage, kind="stable")[:MOST_STATIC].tolist())
    entities = len(series.lengths) * series.entities

    series = learned
    warps, periods = codec.warps + timing.warps, timing.cycle_rows(series)
    levels = np.hstack([codec.encode(series.values), timing.encode(series)])
    hidden_by = codec.hidden_by + [-1] * len(timing.warps)
    codes = [channel_facts.codes_of(*pair) for pair in zip(warps, levels.T, strict=True)]
    for i, link in enumerate(codec.links):  # a label is a choice even where no row has it
        codes[i] = codec.variables[link.column].levels or codes[i] * (hidden_by[i] < 0)
    cells = max(len(warp.cells) for warp in warps)
    sizes = Sizes.holding(
        len(warps), max(codes), cells + 1, len(static), max(periods), config.streams.width
    )
    layout = Layout(sizes, timing, static, course, sharing=[])
    s = RowSynthesizer(config, codec, population, timing.clock, profile, entities, {}, layout)

    encoded = history.split_runs(s.encoded(series), LONGEST_RUN)
    for i, values in enumerate(hidden):
        levels[:, i] = encoded.levels[:, i] = values
    facts = channel_facts.with_times(Facts.blank(sizes), timing, len(warps) - 1)
    facts.periods[:], facts.channels.hidden_by[: len(warps)] = periods, hidden_by
    units = [codec.precisions[link.column].unit for link in codec.links] + [0.0, 0.0]
    follows = within(encoded.bounds)
    for i, warp in enumerate(warps):
        channel_facts.measure(facts, sizes, i, warp, levels[:, i], follows, codes[i], units[i])
    if hidden:
        facts.channels.centred[len(hidden) - 1] = True
        facts.channels.swells[:] = facts.channels.centred * (len(hidden) > 1)
    values = encoded.values(facts)
    values[np.ix_(encoded.bounds[:-1], facts.channels.are_moves)] = np.nan
    facts, mean = _with_calendar(s, facts, series, encoded, values)
    facts.channels.wanders[:] = channel_facts.wandering(facts, values - mean, encoded.bounds)
    # The network's mean says little of a channel that often rests on its floor or ceiling.
    free = facts.channels.wanders & ~channel_facts.often_at_an_end(values)
    free[0] |= facts.channels.swells.any()  # the unrest's slow swings hide in its noise
    facts.channels.repayment[free] = 1 / REPAYMENT_ROWS
    if encoded.usual_run > LONG_RUNS:
        facts.prior_rows[:] = channel_facts.prior_rows(values - mean)
    facts, encoded, errors = _with_dynamics(facts, sizes, encoded, mean, timing.gap is not None)
    sharing = together.sharing(series, np.where(np.isnan(values), np.nan, errors), facts)
    facts, examples = _examples(facts, sizes, encoded, ~np.isnan(values), series.owners)
    layout = dataclasses.replace(layout, sharing=sharing)
    return dataclasses.replace(s, layout=layout, params={"facts": facts}), examples


def _hidden_channels(series: Dataset, codec: ColumnCodec) -> list[np.ndarray]:
    """[rows] each. Of prices that move together: their unrest if they are many, and their shock."""
    levels, follows = codec.encode(series.values), series.follows
    pairs = zip(codec.warps, levels.T, strict=True)
    prices = levels[:, [channel_facts.is_price(warp, x, follows) for warp, x in pairs]]
    changes = np.diff(prices, axis=0, prepend=np.nan)
    changes[1:][~follows] = np.nan
    if (shocks := common_shocks(changes)) is None:
        return []
    sizes = unrest(changes / np.sqrt(np.nanmean(changes**2, 0)))
    return [shocks] if np.isnan(sizes).mean() > 0.5 else [sizes, shocks]


def _population(series: Dataset, trends: list[np.ndarray]) -> Population:
    """Of the static columns, each entity's opening level in the `trends`, its length and start."""
    firsts = series.bounds[:-1]
    openings = [filled(x, series.bounds)[firsts] for x in trends] if series.entities else []
    starts = series.time_grid.ticks(series.timestamps[firsts])
    lives = np.column_stack([series.static, *openings, series.lengths, starts, 0 * starts])
    numbers = (Variable(),) * len(openings)
    return Population.fit(lives, (*series.attributes, *numbers, Variable(floor=1)))


def _course(channel: np.ndarray) -> list[float]:
    """A trend's mean over some rows at even intervals, from which new series take their start."""
    channel = filled(channel, np.array([0, len(channel)]))
    rows = max(len(channel) // (4 * LANDMARKS), 10)
    firsts = np.linspace(0, max(len(channel) - rows, 0), min(LANDMARKS, 2 + len(channel) // rows))
    return [float(channel[first : first + rows].mean()) for first in firsts.astype(int)]


def affordable(series: Dataset, times: int = 1) -> np.ndarray:
    """[rows]: those to learn from, or so many `times` as many among which they lie."""
    share = MOST_CELLS / series.values.size
    if times * share >= 1:
        return np.ones(len(series.values), bool)
    if series.lengths.mean() < 2000:
        picks = np.random.default_rng(0).random(len(series.lengths)) < times * share
        return np.repeat(picks, series.lengths)
    stretches = max(min(int(share * len(series.values)) // 2000, 12), 1)
    places = 1 - (np.arange(len(series.values)) + 1) / len(series.values)
    return places * stretches % 1 < times * share


def _with_calendar(
    s: RowSynthesizer, facts: Facts, series: Dataset, encoded: Encoded, values: np.ndarray
) -> tuple[Facts, np.ndarray]:
    """With the inputs' ranges, the mean and the limits. Also gives that mean, [rows, channels]."""
    ahead = encoded.timing.T, encoded.static[encoded.owners].T
    seen = channel_facts.seen_range(inputs.known(facts, *ahead).inputs.T, series.owners)
    if np.ptp(series.timestamps) < YEARS_FOR_INPUT * YEAR:
        seen[:, inputs.YEAR_INPUTS] = 0
    facts = facts._replace(input_range=seen)
    known = inputs.known(facts, *ahead)
    terms, folds = known.mean_terms.T, linear.folds_of(encoded.owners)
    steady = facts.channels.active & ~facts.channels.centred
    facts.mean[steady] = linear.calendar_mean(terms, values[:, steady], folds, series.timestamps)
    for channel in np.flatnonzero(facts.channels.centred):
        facts.mean[channel, 0] = linear.drift(values[~np.isnan(values[:, channel]), channel])
    bounds = np.r_[s.codec.channel_bounds, np.tile([-np.inf, np.inf], (2, 1))]
    for i, warp in enumerate(s.warps):
        if not facts.channels.codes[i]:
            limits = channel_facts.value_limits(
                warp, values[:, i], series.owners, known.slot, bounds[i]
            )
            facts.limits[:, i] = limits
    return facts, terms @ facts.mean.T


def _with_dynamics(
    facts: Facts, sizes: Sizes, encoded: Encoded, mean: np.ndarray, irregular: bool
) -> tuple[Facts, Encoded, np.ndarray]:
    """With the forecast and the chain, fitted in turn with a random fill of the holes.

    That is stochastic expectation maximisation. It needs the more rounds, the more is missing.
    Also gives the filled rows, and the forecast's errors [rows, channels].
    """
    channels, rng = facts.channels, np.random.default_rng(0)
    holes = np.isnan(encoded.levels) & (channels.codes == 0)
    if irregular:  # no row follows the last gap
        holes[encoded.bounds[1:] - 1, facts.gap_channel] = False
    readable = channels.active & ~np.isin(np.arange(sizes.channels), channels.hidden_by)
    folds, ages = linear.folds_of(encoded.owners), encoded.ages
    starts = ages >= 0 if encoded.usual_run > LONG_RUNS else ages == 0

    def with_chain(facts: Facts, errors: np.ndarray, deviations: np.ndarray) -> Facts:
        later = linear.chain(errors[ages > 0], readable)
        opening = np.where(channels.are_moves, rng.permutation(deviations), deviations)
        first = linear.chain((deviations if starts.all() else opening)[starts], readable)
        both = (np.stack(pair, 1).astype(np.float32) for pair in zip(later, first, strict=True))
        chain, scale, spread = both
        leverage = (
            channels.swells * np.linalg.inv(np.eye(len(chain), dtype="f") - chain[:, 0])[:, 0]
        )
        fitted = channels._replace(chain=chain, scale=scale, spread=spread[:, 0], leverage=leverage)
        return facts._replace(channels=fitted)

    if holes.any():
        facts = _first_guess(facts, encoded.values(facts) - mean, encoded)
        channels = facts.channels
    encoded = history.roughly_filled(encoded)
    # A channel with hardly any value, as that of a rare exception is, has no dynamics to learn.
    learnable = channels.active & (channels.codes == 0) & ((~holes).sum(0) > OWN_REGRESSORS)
    missing = holes[:, learnable].mean() if learnable.any() else 0
    for _ in range(1 + min(int(MOST_REFILLS * missing**0.8), REFILLED_CELLS // holes.size)):
        encoded = history.refilled(facts, sizes, encoded, holes, rng)
        deviations = encoded.values(facts) - mean
        regressors = history.read(facts, sizes, encoded, lambda _, regressors: regressors)
        facts, errors = linear.with_forecast(
            facts, regressors, deviations, mean, ages > 0, readable, folds
        )
        facts = with_chain(facts, errors, deviations)
    return facts, encoded, errors


def _first_guess(facts: Facts, deviations: np.ndarray, encoded: Encoded) -> Facts:
    """Each channel on its own last row, as far as its nearest known pairs tell."""
    own, scale = facts.own.copy(), facts.channels.scale.copy()
    for channel in np.flatnonzero(facts.channels.active & ~facts.channels.differenced):
        rows = np.flatnonzero(~np.isnan(deviations[:, channel]))
        distances, known = np.diff(rows), deviations[rows, channel]
        if not (paired := encoded.ages[rows[1:]] >= distances).any():
            continue
        paired &= distances <= np.quantile(distances[paired], 0.2, method="higher")
        spread = max(np.sqrt(np.mean(known**2)), 1e-3)
        kept = np.clip(1 - np.mean(np.diff(known)[paired] ** 2) / (2 * spread**2), 0, 0.9999)
        own[channel, 0] = kept ** (1 / distances[paired].mean())
        scale[channel] = spread * np.sqrt(1 - own[channel, 0] ** 2), spread
    return facts._replace(own=own, channels=facts.channels._replace(scale=scale))


def _examples(
    facts: Facts, sizes: Sizes, encoded: Encoded, observed: np.ndarray, owners: np.ndarray | None
) -> tuple[Facts, RowExamples]:
    """The rows with their outlooks, and the facts with the range of those."""
    rng, count, channels = np.random.default_rng(0), len(observed), facts.channels
    values, observed = encoded.values(facts), observed & channels.active
    if len(later := np.flatnonzero(encoded.ages)):  # any other change stands in for a first one
        firsts = np.ix_(encoded.bounds[:-1], channels.are_moves)
        others = np.ix_(rng.choice(later, len(encoded.bounds) - 1), channels.are_moves)
        values[firsts], observed[firsts] = values[others], observed[others]
    cells = np.stack([values] * 3, -1)
    for channel in np.flatnonzero(channels.active & ~channels.differenced):
        own, value = channels.cells[channel], values[:, channel]
        cell = own[np.searchsorted(own[:-1, 1], value)]
        inside = (cell[:, 0] <= value) & observed[:, channel]
        cells[inside, channel] = cell[inside][:, [2, 0, 1]]
    values = cells[..., 0]

    def outlooks(first: np.ndarray | None, share: float) -> tuple:
        def pick(seen: Outlook, _: np.ndarray) -> Outlook:
            return seen._replace(features=seen.features.clip(-1e4, 1e4).astype(np.float16))

        seen = history.read(facts, sizes, encoded, pick, values, first)
        rows = np.flatnonzero(rng.random(count) < max(share, FEWEST_STARTS / count))
        return rows, seen if len(rows) == count else jax.tree.map(lambda x: x[rows], seen)

    parts = [outlooks(None, 1.0)]
    if encoded.usual_run > LONG_RUNS:
        parts.append(outlooks(np.arange(count) % (YOUNG_ROWS - 1) == 0, YOUNG_SHARE))
        first_share = max(FIRST_SHARE, STARTS_PER_PAIR * sizes.channels**2 / count)
        parts.append(outlooks(np.ones(count, bool), first_share))
    ranges = np.array(
        [
            channel_facts.seen_range(seen.features, None if owners is None else owners[rows])
            for rows, seen in parts
            if len(rows)
        ]
    )
    low, high = ranges[:, 0].min(0), ranges[:, 1].max(0)
    if (mature := encoded.ages >= ACTIVITY_ROWS[-1]).any():
        activities = parts[0][1].features[mature][..., ACTIVITY_FEATURES]
        wildest = channel_facts.seen_range(activities, None if owners is None else owners[mature])
        facts = facts._replace(wildest=wildest[1])
    rows = np.concatenate([rows for rows, _ in parts])
    many = encoded.owners[-1] >= 32
    blocks = rows // max(count // HELD_BLOCKS, min(HELD_ROWS, count // 8), 1)
    held = (encoded.owners[rows] if many else blocks) % 8 == 4
    order = np.argsort(held, kind="stable")
    capacity = bucket(len(rows), (2**13, 2**15, 2**16, 2**17))

    def table(*pieces: np.ndarray) -> np.ndarray:
        found = np.zeros((capacity, *pieces[0].shape[1:]), pieces[0].dtype)
        np.concatenate(pieces).take(order, 0, found[: len(order)], "clip")
        return found

    outlook = jax.tree.map(table, *(seen for _, seen in parts))
    if owners is not None:
        outlook.features.clip(low, high, out=outlook.features, casting="unsafe")
    learned = max(int(np.sum(~held)), 1)
    examples = RowExamples(
        outlook,
        table(cells[rows]),
        table(observed[rows]),
        channels,
        drawn=np.array([0, learned], np.int32),
        held_out=np.array([min(learned, len(rows) - 1), len(rows)], np.int32),
        runs_long=np.array(encoded.usual_run > SHORT_RUNS),
        prior=np.array(WEIGHT_PRIOR / max(observed.sum(), 1), np.float32),
    )
    return facts._replace(feature_range=np.stack([low, high])), examples
