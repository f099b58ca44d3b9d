"""Whether each column takes the real values, labels and blanks, at their real rates."""

from collections.abc import Callable, Iterator

import numpy as np

from fetsgan_jax.evaluation.checks.rules import break_rates, rules_of
from fetsgan_jax.evaluation.checks.shares import (
    Items,
    States,
    distribution_gap,
    rows_of,
    share_comparison,
    state_shares,
    states_of,
    tail_rates,
)
from fetsgan_jax.evaluation.estimates import Estimate
from fetsgan_jax.evaluation.pairs import GAP, Pair
from fetsgan_jax.evaluation.samples import Sample, Variable
from fetsgan_jax.evaluation.scores import Comparison, Score, judge, small_effect, twofold, worst
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import percent
from fetsgan_jax.schema.privacy import CROWD, count_holders

FEWEST_RECURRENCES = 10


@check(
    "scale",
    "Level and spread",
    "error of the mean, in real spreads, or relative error of the spread",
    "Totals and averages of these columns will be off.",
    if_gross="Check the units, and that any scaling was undone.",
)
def scale(pair: Pair) -> Score | None:
    found = judge(x for variable in pair.variables for x in _level_and_spread(pair, variable))
    astray = [x for variable in pair.variables if (x := _starts_astray(pair, variable))]
    return worst([*filter(None, [found]), *astray]) if astray else found


def _level_and_spread(pair: Pair, variable: Variable) -> Iterator[Comparison]:
    low, high = pair.real.distribution(Sample.signal, variable).fences

    def trimmed(sample: Sample) -> np.ndarray:
        """Outliers that too few real entities have must not count on the other side either."""
        values = sample.trimmed(Sample.signal, variable)
        outlying = np.mean((values < low) | (values > high)) < 1 / 3
        return values.clip(low, high) if pair.crowd and outlying else values

    def spread(sample: Sample) -> Estimate:
        values = trimmed(sample)
        values = values - sample.groups.mean(values).value
        # The second term has mean 0. It carries the error of the centre, where values are skewed.
        return sample.groups.mean(
            np.abs(values) - sample.groups.mean(np.sign(values)).value * values
        )

    name = variable.signal_name
    yield Comparison(
        variable.name,
        *pair.both(lambda x: x.groups.mean(trimmed(x))),
        0.4,
        lambda _, x: f"{name} averages {x}",
        variable.signal_text,
        variable.signal_spread,
    )
    real, synthetic = pair.both(spread)
    yield Comparison(
        variable.name,
        real,
        synthetic,
        0.28,
        lambda _, x: f"{name} typically lies {x} from its mean",
        variable.size_text,
        unit=min(real.value[0], synthetic.value[0]) or variable.signal_spread,
        words=("too near", "too far"),
    )


def _starts_astray(pair: Pair, variable: Variable) -> Score | None:
    """A wandering column may go anywhere, but its series must begin near where real ones were."""
    if not variable.wanders or variable.total:  # a meter may begin at any reading
        return None
    real = pair.real.level(variable)
    margin = 0.1 * (np.nanmax(real) - np.nanmin(real)) + 15 * variable.step
    low, high = np.nanmin(real) - margin, np.nanmax(real) + margin
    firsts = pair.synthetic.level(variable)[pair.synthetic.rows.bounds[:-1]]
    share = float(np.mean((firsts < low) | (firsts > high)))
    if share <= 0.5:
        return None
    usual, first = (
        float(np.exp(x) if variable.log else x)
        for x in (
            pair.real.distribution(Sample.level, variable).levels([0.5])[0],
            np.nanmedian(firsts),
        )
    )
    text = (
        f"{variable.name} begins outside its real range in {percent(share)} of the series, "
        f"typically at {variable.value_text(first)}; the real data's middle is "
        f"{variable.value_text(usual)}."
    )
    return Score.of(variable.name, text, value=share, limit=0.5)


@check(
    "distribution",
    "Values",
    "largest gap between distribution functions",
    "Counts of rows above or below a threshold will be off.",
)
def marginals(pair: Pair) -> Score | None:
    def compare(variable: Variable) -> Comparison:
        return distribution_gap(
            variable.name,
            rows_of(pair, Sample.signal, variable),
            pair.real.distribution(Sample.signal, variable),
            0.1,
            lambda level, x: (
                f"{variable.signal_name} is above {variable.signal_text(level)} in {x} of the rows"
            ),
        )

    return judge(map(compare, pair.variables))


def _label_rates(pair: Pair, states: States, matters: Callable) -> Comparison:
    return state_shares(
        states,
        pair.both(lambda x: Items(x.rows[states.column], x.groups)),
        matters,
        lambda name, x: f"{states.column} is {name} in {x} of the rows",
    )


def _label_states(pair: Pair) -> list[States]:
    columns = [column for column in pair.columns(static=False) if column.labels]
    return [states for column in columns if (states := states_of(pair, column))]


@check(
    "distribution",
    "Categories",
    "largest error in a label's share",
    "Counts by category will be off.",
)
def labels(pair: Pair) -> Score | None:
    return judge(_label_rates(pair, x, small_effect) for x in _label_states(pair))


@check(
    "distribution",
    "Missing values",
    "error in their share",
    "Code that handles blanks will meet them at the wrong rate.",
)
def missing(pair: Pair) -> Score | None:
    def compare(name: str) -> Comparison:
        tables = pair.both(
            lambda x: (x.groups, x.groups.sums(np.isnan(x.rows[name])), x.groups.sums())
        )
        return share_comparison(
            name, tables, 0.05, lambda _, x: f"{name} is blank in {x} of the rows"
        )

    names = [column.name for column in pair.columns(static=False) if not column.labels]
    return judge(compare(n) for n in names if any(np.isnan(x.rows[n]).any() for x in pair.sides))


@check(
    "distribution",
    "Rare values",
    "error in the rate of a rare label, a recurring number, an outlier or an exception",
    "Do not use it to study rare events.",
)
def rare_values(pair: Pair) -> Score | None:
    def rare(real: Estimate, synthetic: Estimate) -> np.ndarray:
        return np.maximum(twofold(real, synthetic), 0.0005)

    found = [_label_rates(pair, states, rare) for states in _label_states(pair)]
    for variable in pair.measured:
        found += _recurring(pair, variable)
        found += [] if variable.wanders else _outliers(pair, variable)
    if any(variable.name == GAP for variable in pair.variables):
        found.append(_label_rates(pair, States(GAP, np.zeros(1), ["0"]), rare))  # rows at one time
    excepted = {exceptions.column for exceptions in pair.schema.rules.exceptions}
    found += [break_rates(pair, x, rare) for x in rules_of(pair) if x.columns[0] in excepted]
    return judge(found)


def _recurring(pair: Pair, variable: Variable) -> list[Comparison]:
    """Numbers that are far more common than their neighbours, such as zero rain or a fixed fee."""
    values = pair.real.rows[variable.name]
    # A value that is merely held for a while, as by a stuck sensor, arrives only once.
    arrivals = np.where((pair.real.change(variable) != 0), values, np.nan)
    levels, counts = np.unique(arrivals[~np.isnan(arrivals)], return_counts=True)
    padded = np.pad(counts, 1)
    recurs = counts >= np.maximum(5 * np.maximum(padded[:-2], padded[2:]), FEWEST_RECURRENCES)
    if pair.crowd and recurs.any():
        recurs &= count_holders(arrivals, pair.real.rows.bounds)[1] >= CROWD
    common = levels[recurs][np.argsort(-counts[recurs], kind="stable")]
    levels = np.union1d(common[: 0 if variable.wanders else 5], variable.column.special_values)
    if not len(levels):
        return []
    states = States(variable.name, levels, [f"exactly {level:.12g}" for level in levels])
    return [_label_rates(pair, states, twofold)]


def _outliers(pair: Pair, variable: Variable) -> list[Comparison]:
    """Values that lie far outside the rest. `peaks` judges the tails of long series."""
    low, high = pair.real.distribution(Sample.level, variable).quantiles([0.05, 0.95])

    def compare(sign: int) -> Comparison:
        return tail_rates(
            pair.sides,
            Sample.level,
            variable,
            [0.01, 0.003, 0.001],
            sign,
            lambda side, level, x: (
                f"{variable.name} is {side} {variable.value_text(level)} in {x} of the rows"
            ),
        )

    values = pair.real.level(variable)
    far = {1: np.sum(values > 2 * high - low), -1: np.sum(values < 2 * low - high)}
    return [compare(sign) for sign, count in far.items() if count >= CROWD or pair.crowd]
