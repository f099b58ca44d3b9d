"""Whether each column moves from row to row as the real one does."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fetsgan_jax.evaluation.checks.shares import distribution_gap, rows_of, tail_rates
from fetsgan_jax.evaluation.estimates import Estimate
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, Variable, View
from fetsgan_jax.evaluation.scores import Comparison, Score, averaged, judge, twofold
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import decimal, number

LAGS = (1, 2, 3, 5, 8, 12, 20)
BANDS, MOST_WINDOWS = 5, 3000
TAILS = [0.02, 0.005, 0.001]


def autocorrelations(
    sample: Sample, view: View, variable: Variable, lags: Sequence[int]
) -> Estimate:
    """[lags], of the ranks of a view."""
    values, groups = sample.ranks(view, variable), sample.groups
    known = ~np.isnan(values)
    values = np.nan_to_num(values)
    pairs, squares = [], []
    for lag in lags:
        both = known[lag:] & known[:-lag] & (sample.position[lag:] >= lag)
        pairs.append(groups[lag:].sums(both))
        squares.append(groups[lag:].sums(np.square(values[lag:] - values[:-lag]) * both))

    def correlation(pairs: np.ndarray, squares: np.ndarray, *moments: np.ndarray) -> np.ndarray:
        count, first, second = moments
        return 1 - squares / pairs / 2 / (second / count - np.square(first / count))

    moments = (groups.sums(x) for x in (known, values, np.square(values)))
    return groups.estimate(
        correlation, np.hstack(pairs), np.hstack(squares), *moments
    ).as_correlation()


def memory(
    pair: Pair,
    sides: tuple[Sample, Sample],
    view: View,
    lags: Sequence[int],
    matters: float,
    subject: Callable[[Variable], str],
) -> Iterator[Comparison]:
    """Compares `autocorrelations` for each column, and their mean over the columns."""
    if not lags:
        return

    def claim(name: str) -> Callable[[int, str], str]:
        return lambda i, x: (
            f"{name} has a correlation of {x} with itself {pair.span(lags[i])} later"
        )

    def compare(variable: Variable) -> Comparison:
        real, synthetic = (autocorrelations(x, view, variable, lags) for x in sides)
        return Comparison(
            variable.name, real, synthetic, matters, claim(subject(variable)), decimal
        )

    found = [compare(x) for x in (pair.variables if view is Sample.signal else pair.measured)]
    yield from found
    what = "the size of a change" if view is Sample.change_size else "a value"
    yield from averaged(found, 0.6 * matters, claim(f"on average over the columns, {what}"))


def short_lags(pair: Pair) -> list[int]:
    return [lag for lag in LAGS if lag < pair.window]


@check(
    "dynamics",
    "Autocorrelation",
    "largest error over lags",
    "Models that learn from recent rows will learn the wrong thing.",
    if_gross="Check that the rows are in time order, and that --id tells the series apart.",
)
def autocorrelation(pair: Pair) -> Score | None:
    lags = short_lags(pair)
    return judge(memory(pair, pair.sides, Sample.signal, lags, 0.12, lambda x: x.signal_name))


@check(
    "dynamics",
    "Volatility clustering",
    "largest error in the autocorrelation of the changes' sizes",
    "Calm and wild stretches will not last as the real ones do.",
)
def volatility(pair: Pair) -> Score | None:
    return judge(memory(pair, pair.sides, Sample.change_size, short_lags(pair), 0.1, size_name))


def size_name(variable: Variable) -> str:
    return f"the size of a change in {variable.name}"


@check(
    "dynamics",
    "Sizes of changes",
    "largest gap between distribution functions",
    "Ramps and rates of change will be off.",
)
def changes(pair: Pair) -> Score | None:
    def compare(variable: Variable) -> Comparison:
        return distribution_gap(
            variable.name,
            rows_of(pair, Sample.change, variable),
            pair.real.distribution(Sample.change, variable),
            0.1,
            lambda level, x: (
                f"the change in {variable.name} is above {variable.change_text(level)} "
                f"in {x} of the steps"
            ),
        )

    return judge(map(compare, pair.measured))


@check(
    "tails",
    "Tails",
    "error in the rate of the most extreme changes",
    "Do not estimate the risk of sudden moves from it.",
)
def tails(pair: Pair) -> Score | None:
    def compare(variable: Variable, sign: int) -> Comparison:
        return tail_rates(
            pair.sides,
            Sample.change,
            variable,
            TAILS,
            sign,
            lambda side, level, x: (
                f"the change in {variable.name} is {side} {variable.change_text(level)} "
                f"in {x} of the steps"
            ),
        )

    found = [compare(variable, sign) for variable in pair.measured for sign in (1, -1)]
    levels = max((len(x.real.value) for x in found), default=0)
    alike = [x for x in found if len(x.real.value) == levels]
    if len(pair.measured) >= 3:
        found += averaged(
            alike,
            twofold,
            lambda _, x: (
                f"on average over the columns, the rarest changes occur in {x} of the steps"
            ),
        )
    return judge(found)


def band_shares(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How each of `windows` [count, steps] shares its variance among bands of frequencies.

    Returns:
        The shares, [count, bands], NaN for a flat window; and each band's period in rows.
    """
    power = np.square(np.abs(np.fft.rfft(windows - windows[:, :1])[:, 1:]))
    cycles = np.arange(power.shape[1]) + 1
    band = (BANDS * np.log(cycles) / np.log(len(cycles) + 1)).astype(int)
    members = (band[:, None] == np.unique(band)).astype(np.float32)
    summed = power @ members
    with np.errstate(invalid="ignore"):
        shares = summed / summed.sum(1, keepdims=True)
    return shares, windows.shape[1] * members.sum(0) / (cycles @ members)


@check(
    "dynamics",
    "Spectrum",
    "largest error in a band of frequencies' share of the variance",
    "It is rougher or smoother than the real data.",
)
def spectrum(pair: Pair) -> Score | None:
    starts = pair.both(lambda x: x.starts(pair.window, stride=pair.window // 4, most=MOST_WINDOWS))
    if not all(map(len, starts)):
        raise pair.too_short()

    def compare(variable: Variable) -> Comparison:
        found = []
        for sample, first in zip(pair.sides, starts, strict=True):
            shares, periods = band_shares(
                sample.filled(variable)[first[:, None] + np.arange(pair.window)]
            )
            moving = ~np.isnan(shares[:, 0])
            groups = sample.groups[first[moving]]
            sums = np.hstack([groups.sums(x) for x in shares[moving].T])
            mean = groups.ratio(sums, groups.sums())
            # The windows overlap, so they are fewer than they seem.
            independent = max(sample.independent_rows / pair.window, 1)
            found.append(mean.with_least_variance(mean.value * (1 - mean.value) / 4 / independent))
        return Comparison(
            variable.name,
            found[0],
            found[1],
            0.08,
            lambda i, x: (
                f"{variable.name} has {x} of its variation in cycles of about "
                f"{number(round(periods[i]))} rows"
            ),
            words=("too little", "too much"),
        )

    return judge(map(compare, pair.measured))
