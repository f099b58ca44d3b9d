"""Whether whole series go as the real ones do: drift, outcomes, and variation at every scale."""

from collections.abc import Callable, Sequence

import numpy as np

from fetsgan_jax.evaluation.checks.movement import memory, short_lags, size_name
from fetsgan_jax.evaluation.estimates import Estimate
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import Sample, Variable, remembered
from fetsgan_jax.evaluation.scores import Comparison, NotJudged, Score, averaged, judge
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import row_seconds
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.time_grid import DAY, YEAR

FEWEST_STRETCHES = 6  # of a length in the real data, for that length to be judged
DAYS = (1, 2, 4, 7, 14, 30, 60, 120, 240, 480, 960)


def has_long_series(pair: Pair) -> bool:
    """Whether the checks of whole series apply. Raises `NotJudged` if only to the real side."""
    if pair.long and pair.whole[1].usual_run < 2 * min(pair.whole[0].usual_run // 8, 24):
        raise NotJudged(f"the synthetic series have only {pair.whole[1].usual_run:,} rows")
    return pair.long and bool(pair.measured)


def rows_in_day(pair: Pair) -> int:
    """0 unless the rows are on a beat of less than a day."""
    if not pair.dated or (row_seconds(pair.schema.time_grid) or DAY) >= DAY:
        return 0
    real = pair.whole[0]
    days = real.entity * 2**32 + real.local_time // DAY
    return int(np.median(np.unique(days, return_counts=True)[1]))


def longest_span(pair: Pair, parts: int = 1) -> int:
    """The most rows of which `parts` fit into a series, and the real data holds several."""
    shortest = min(x.usual_run for x in pair.whole) - 1
    return min(shortest // parts, int(pair.whole[0].independent_rows) // FEWEST_STRETCHES)


def spans(pair: Pair, longest: int) -> list[int]:
    """Lengths from 8 rows up that about double, in whole days where a day has several rows."""
    day = rows_in_day(pair)
    found = [2**k for k in range(3, 31) if day < 2 or 2**k < 0.7 * day]
    found += [days * day for days in DAYS if day >= 2]
    return [rows for rows in found if 8 <= rows <= longest]


@remembered
def _running_sum(sample: Sample, variable: Variable) -> np.ndarray:
    return np.r_[0, np.cumsum(sample.path(variable))]


def _stretch_means(sample: Sample, variable: Variable, starts: np.ndarray, rows: int) -> np.ndarray:
    sums = _running_sum(sample, variable)
    return (sums[starts + rows] - sums[starts]) / rows


def _typical_size(sample: Sample, starts: np.ndarray, values: np.ndarray, rows: int) -> Estimate:
    """The mean distance of `values` from their mean. Each is taken over so many `rows`."""
    found = sample.groups[starts].mean(np.abs(values - values.sum() / max(len(values), 1)))
    independent = max(sample.independent_rows / rows, 1)
    return found.with_least_variance(0.8 * np.square(found.value) / independent)


@remembered
def _starts(sample: Sample, rows: int, stride: int) -> np.ndarray:
    return sample.starts(rows, stride=max(stride, 1))


def variation_by_span(sample: Sample, variable: Variable, spans: Sequence[int]) -> Estimate:
    """[spans]: how much the mean of so many rows differs from that of the next so many."""
    found = []
    for rows in spans:
        starts = _starts(sample, 2 * rows, rows // 3)
        first, second = (_stretch_means(sample, variable, x, rows) for x in (starts, starts + rows))
        found.append(_typical_size(sample, starts + rows, second - first, rows))
    return Estimate.joined(found)


def _with_mean_of_prices(
    pair: Pair, compare: Callable[[Variable], Comparison], claim: Callable[[str], Callable]
) -> Score | None:
    """Judges each column, and the mean of those that move by ratios and so share a unit."""
    found = {variable: compare(variable) for variable in pair.measured}
    prices = [x for variable, x in found.items() if variable.log]
    mean = averaged(prices, lambda *_: prices[0].matters, claim("the average column"))
    return judge([*found.values(), *mean])


@check(
    "horizon",
    "Variation at every scale",
    "largest log ratio of how much one stretch's mean differs from the next's",
    "Averages over stretches of that length vary wrongly.",
)
def variation(pair: Pair) -> Score | None:
    if not has_long_series(pair) or not (lengths := spans(pair, longest_span(pair, 2))):
        return None

    def claim(name: str) -> Callable[[int, str], str]:
        return lambda i, x: (
            f"{name}, averaged over {pair.span(lengths[i])}, typically moves by {x} from one such "
            "stretch to the next"
        )

    def compare(variable: Variable) -> Comparison:
        real, synthetic = (variation_by_span(x, variable, lengths) for x in pair.whole)
        return Comparison(
            variable.name,
            real,
            synthetic,
            0.2,
            claim(variable.name),
            variable.size_text,
            words=("too little", "too much"),
            relative=True,
        )

    return _with_mean_of_prices(pair, compare, claim)


def outcomes_over(sample: Sample, variable: Variable, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """First rows of stretches, and each one's net change, or its mean for a steady column."""
    starts = _starts(sample, rows + 1, rows // 8)
    if not variable.wanders:
        return starts, _stretch_means(sample, variable, starts, rows)
    path = sample.path(variable)
    return starts, path[starts + rows] - path[starts]


@check(
    "horizon",
    "Spread of outcomes",
    "log ratio of how much the outcomes of whole paths differ",
    "Its range of scenarios is wrong, so do not take bands or risks from it.",
)
def outcomes(pair: Pair) -> Score | None:
    if not has_long_series(pair) or (rows := longest_span(pair)) < 8:
        return None

    def claim(name: str, what: str = "change") -> Callable[[int, str], str]:
        return lambda _, x: (
            f"the {what} of {name} over {pair.span(rows)} typically lies {x} from the usual one"
        )

    def compare(variable: Variable) -> Comparison:
        real, synthetic = (
            _typical_size(x, *outcomes_over(x, variable, rows), rows) for x in pair.whole
        )
        return Comparison(
            variable.name,
            real,
            synthetic,
            0.3,
            claim(variable.name, "change" if variable.wanders else "mean"),
            variable.size_text,
            words=("too near", "too far"),
            relative=True,
        )

    return _with_mean_of_prices(pair, compare, claim)


@check(
    "horizon",
    "Drift",
    "error of the mean change over a path, in spreads of such a change",
    "Do not take growth, returns or long-run totals from it.",
)
def drift(pair: Pair) -> Score | None:
    if not has_long_series(pair):
        return None
    rows = pair.whole[1].usual_run
    if seconds := row_seconds(pair.schema.time_grid):
        rows = min(rows, max(round(YEAR / seconds), 8))

    def claim(name: str) -> Callable[[int, str], str]:
        return lambda _, x: f"{name} changes by {x} in {pair.span(rows)} on average"

    def compare(variable: Variable) -> Comparison:
        if not variable.wanders:
            return _course(pair, variable)
        real, synthetic = (_mean_change(x, variable).times(rows) for x in pair.whole)
        # A total is as good as its rate is, however steadily it rises.
        unit = max(variable.step * np.sqrt(rows), 0.4 * abs(np.nan_to_num(real.value[0])))
        return Comparison(
            variable.name, real, synthetic, 0.25, claim(variable.name), variable.change_text, unit
        )

    return _with_mean_of_prices(pair, compare, claim)


def _mean_change(sample: Sample, variable: Variable) -> Estimate:
    steps = np.diff(sample.path(variable), prepend=0)
    return sample.groups.mean(np.where(sample.position > 0, steps, np.nan))


def _course(pair: Pair, variable: Variable) -> Comparison:
    """A column with a range of its own should end as far from its start as the real one does."""
    rows = max(min(x.usual_run for x in pair.whole) // 4, 1)

    def means(sample: Sample, rows: int) -> np.ndarray:
        return _stretch_means(sample, variable, _starts(sample, rows, rows // 4), rows)

    # One series has one rise, so its error is taken from how much the real stretches differ.
    real = pair.whole[0]
    variance = max(2 * means(real, rows).var(), means(real, max(rows // 4, 1)).var())

    def rise(sample: Sample) -> Estimate:
        starts = _starts(sample, 4 * rows, rows // 2)
        first, last = (
            _stretch_means(sample, variable, x, rows) for x in (starts, starts + 3 * rows)
        )
        paths = np.array([max(sample.independent_rows / (4 * rows), 1)])
        shown = not sample.groups.crowd or len(np.unique(sample.entity[starts])) >= CROWD
        value = np.array([np.mean(last - first) if shown and len(starts) else np.nan])
        return Estimate(value, np.sqrt(variance / paths)[None], paths, freedom=7)

    return Comparison(
        variable.name,
        rise(real),
        rise(pair.whole[1]),
        0.5,
        lambda _, x: (
            f"{variable.name} changes by {x} from the first quarter of {pair.span(4 * rows)} "
            "to the last"
        ),
        variable.change_text,
        variable.spread,
    )


@check(
    "horizon",
    "Long memory",
    "largest error in the autocorrelation of values or of changes' sizes, at long lags",
    "Slow cycles and long calm or wild periods are wrong.",
)
def long_memory(pair: Pair) -> Score | None:
    if not has_long_series(pair):
        return None
    # A lag is judged by blocks of time, which must be longer than it.
    longest = min(min(x.usual_run for x in pair.sides) // 2, len(pair.real) // 20)
    lags = [rows for rows in spans(pair, longest) if rows > max(short_lags(pair))]
    return judge(
        [
            *memory(pair, pair.sides, Sample.signal, lags, 0.12, lambda x: x.signal_name),
            *memory(pair, pair.sides, Sample.change_size, lags, 0.1, size_name),
        ]
    )
