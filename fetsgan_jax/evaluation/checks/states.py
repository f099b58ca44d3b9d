"""Whether a column of a few states passes from one to another, and ends, as the real one does."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fetsgan_jax.evaluation.checks.lives import first_values, last_values
from fetsgan_jax.evaluation.checks.shares import (
    MOST_LEVELS,
    Items,
    States,
    share_comparison,
    state_shares,
    states_of,
)
from fetsgan_jax.evaluation.estimates import Estimate, Groups
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, remembered
from fetsgan_jax.evaluation.scores import Comparison, Score, judge, small_effect, twofold
from fetsgan_jax.evaluation.verdict import check


@remembered
def varying_states(pair: Pair) -> list[States]:
    found = (states_of(pair, column, MOST_LEVELS) for column in pair.columns(static=False))
    return [states for states in found if states and len(states.values) > 1]


def transition_counts(sample: Sample, states: States) -> tuple[Groups, np.ndarray, np.ndarray]:
    """The steps from each state to each, and all steps from it: [groups, states * states] each."""
    codes, count = states.codes(sample.rows[states.column]), len(states.values)
    steps = np.flatnonzero((sample.position[1:] > 0) & (codes[:-1] < count) & (codes[1:] < count))
    groups = sample.groups[steps]
    hits = groups.table(codes[steps] * count + codes[steps + 1], count * count)
    return groups, hits, groups.table(codes[steps], count).repeat(count, 1)


def _transitions(pair: Pair, states: States) -> Comparison:
    def claim(i: int, share: str) -> str:
        before, after = (states.names[x] for x in divmod(i, len(states.names)))
        step = f"stays {before}" if before == after else f"goes from {before} to {after}"
        return f"{states.column} {step} in {share} of the steps from {before}"

    tables = pair.both(partial(transition_counts, states=states))
    return share_comparison(states.column, tables, small_effect, claim)


@check(
    "dynamics",
    "Changes of label",
    "largest error in the chance of the next label",
    "Its categories change at the wrong pace or in the wrong order.",
)
def label_changes(pair: Pair) -> Score | None:
    return None if pair.crowd else judge(_transitions(pair, x) for x in varying_states(pair))


@check(
    "entities",
    "Transitions",
    "largest error in the chance of the next state",
    "Do not fit a model of progression to it.",
)
def transitions(pair: Pair) -> Score | None:
    if not pair.crowd or pair.real.lengths.max() < 2:
        return None
    return judge(_transitions(pair, states) for states in varying_states(pair))


@check(
    "entities",
    "Final states",
    "largest error in how often series start in a state, end in it, or go on after it",
    "Its records do not end where the real ones do.",
)
def final_states(pair: Pair) -> Score | None:
    def goes_on(states: States, sample: Sample) -> tuple[Groups, np.ndarray, np.ndarray]:
        codes, count = states.codes(sample.rows[states.column]), len(states.values)
        follows = np.ones(len(sample))
        follows[sample.rows.bounds[1:] - 1] = 0
        hits, counts = (sample.groups.table(codes, count + 1, x)[:, :-1] for x in (follows, None))
        return sample.groups, hits, counts

    def compare(states: States) -> Iterator[Comparison]:
        name = states.column
        yield share_comparison(
            name,
            pair.both(partial(goes_on, states)),
            small_effect,
            lambda i, x: (
                f"a row whose {name} is {states.names[i]} has another after it in {x} of the cases"
            ),
        )
        for verb, values in (("starts", first_values), ("ends", last_values)):
            real, synthetic = (Items(values(name, x), x.entity_groups) for x in pair.sides)
            claim = partial(_claim, f"{name} {verb} as")
            yield state_shares(states, (real, synthetic), small_effect, claim)

    if not pair.crowd:
        return None
    return judge(x for states in varying_states(pair) for x in compare(states))


def _claim(subject: str, state: str, share: str) -> str:
    return f"{subject} {state} in {share} of the series"


@check(
    "entities",
    "Rare states",
    "error in the share of series that ever have a label",
    "Do not count rare diagnoses, products or faults in it.",
)
def rare_states(pair: Pair) -> Score | None:
    def holders(states: States, sample: Sample) -> tuple[Groups, np.ndarray, np.ndarray]:
        count, groups = len(states.values) + 1, sample.entity_groups
        entity, codes = np.divmod(
            np.unique(sample.entity * count + states.codes(sample.rows[states.column])), count
        )
        return groups, groups[entity].table(codes, count)[:, :-1], groups.sums()

    def matters(real: Estimate, synthetic: Estimate) -> np.ndarray:
        return np.minimum(twofold(real, synthetic), small_effect(real, synthetic))

    def compare(states: States) -> Comparison:
        return share_comparison(
            states.column,
            pair.both(partial(holders, states)),
            matters,
            lambda i, x: _claim(f"{states.column} is at some time", states.names[i], x),
        )

    if not pair.crowd:
        return None
    columns = pair.columns(static=False) + pair.columns(static=True)
    return judge(compare(states) for column in columns if (states := states_of(pair, column)))
