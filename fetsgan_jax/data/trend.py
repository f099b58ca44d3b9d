"""The one test for a trend, which the model and the report share.

A series has a trend where its level is an accident of its history, as a price's is: another run of
the same process would not come back to the same range.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

# Critical values of the Dickey-Fuller statistic. Changing volatility inflates it, so a series that
# moves as a random walk does is held to a stricter one than the 1% level.
DICKEY_FULLER_1_PERCENT, DICKEY_FULLER_FOR_WALKS = -3.43, -4.5
LAGS = 4
FEWEST_ROWS, FEWEST_ENTITY_ROWS = 40, 100  # for the test to tell anything
FEWEST_MOVES = 50  # for a column that has never turned to be one that cannot
MOST_TESTED = 32  # entities
LARGEST_STRIDE = 0.15  # a trend's usual step, as a share of its spread
MOST_SWINGS = 4  # between its lowest and its highest fifth; more make a cycle
CLOSE_COMPANY = 0.8  # a correlation of levels
WALK_RATIOS = (0.55, 1.6)  # the variance ratios of a random walk, which are 1 but for chance


def has_trend(values: np.ndarray, follows: np.ndarray) -> bool:
    """Whether a column has no range of its own: no floor, ceiling, season or pull back.

    `values` is [rows], with NaN for holes. `follows[i]` says that rows i and i + 1 belong to one
    entity. Several entities have a trend where most of their rows lie in long ones that do.
    """
    return _most_rows_pass(_wanders, values, follows)


def is_random_walk(values: np.ndarray, follows: np.ndarray) -> bool:
    """Whether the variance of its changes grows in step with their span. As `has_trend`."""
    return _most_rows_pass(_walks, values, follows)


def goes_one_way(values: np.ndarray, follows: np.ndarray) -> bool:
    """Whether a column only ever rises or only ever falls, as a meter's total does.

    A state that never goes back has too few values to count.
    """
    moves = np.diff(values)[follows]
    rises, falls = np.sum(moves > 0), np.sum(moves < 0)
    if min(rises, falls) or max(rises, falls) < FEWEST_MOVES:
        return False
    return len(np.unique(values[:: 1 + len(values) // 5000])) > FEWEST_ROWS


def tethered(table: np.ndarray, trends: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """The places of those `trends` [columns] whose close company is mostly pulled back to a mean.

    One room's temperature may pass for a random walk, but it cannot leave those of the others.
    `table` is [columns, rows], and otherwise as for `has_trend`.
    """
    if not trends.any() or np.sum(~trends) < 2:
        return np.zeros(0, int)
    close = pd.DataFrame(table.T).corr().abs().to_numpy() > CLOSE_COMPANY
    pulled_back = np.zeros_like(trends)
    for i in np.flatnonzero(~trends & close[trends].any(0)):
        pulled_back[i] = _most_rows_pass(_is_pulled_back, table[i], follows)
    return np.flatnonzero(trends & ((close & pulled_back).sum(1) > (close & trends).sum(1)))


def _is_pulled_back(values: np.ndarray) -> bool:
    return _dickey_fuller(values) < DICKEY_FULLER_1_PERCENT


def _most_rows_pass(
    test: Callable[[np.ndarray], bool], values: np.ndarray, follows: np.ndarray
) -> bool:
    bounds = np.r_[0, np.flatnonzero(~follows) + 1, len(values)]
    lengths = np.diff(bounds)
    long = np.flatnonzero(lengths >= (FEWEST_ROWS if len(lengths) == 1 else FEWEST_ENTITY_ROWS))
    if lengths[long].sum() <= len(values) / 2:
        return False
    tested = long[:: 1 + len(long) // MOST_TESTED]
    entities = (values[bounds[i] : bounds[i + 1]] for i in tested)
    known = (x[np.isfinite(x)] for x in entities)
    passed = [len(x) >= FEWEST_ROWS and np.ptp(x) > 0 and test(x) for x in known]
    return bool(np.average(passed, weights=lengths[tested]) > 0.5)


def _walks(values: np.ndarray) -> bool:
    values = np.log(values) if values.min() > 0 else values
    steps = np.diff(values)
    # Clipped, so that a crash and its rebound do not pass for a pull back.
    path = np.cumsum(steps.clip(*np.quantile(steps, [0.01, 0.99])))
    if not (variance := np.diff(path).var()):
        return False
    spans = [span for span in (5, 20) if 8 * span <= len(path)]
    ratios = [(path[span:] - path[:-span]).var() / (span * variance) for span in spans]
    return bool(spans) and all(WALK_RATIOS[0] < ratio < WALK_RATIOS[1] for ratio in ratios)


def _wanders(values: np.ndarray) -> bool:
    resting = max(np.sum(values == values.min()), np.sum(values == values.max()))
    if resting >= max(0.02 * len(values), 5):
        return False
    scales = [values, np.log(values)] if values.min() > 0 else [values]
    statistic = max(map(_dickey_fuller, scales))
    if statistic > DICKEY_FULLER_FOR_WALKS and _walks(values):
        return True
    moves = np.abs(np.diff(values))
    low, high = np.quantile(values, [0.2, 0.8])
    swings = np.count_nonzero(np.diff(values[(values <= low) | (values >= high)] >= high))
    slow = np.median(moves[moves > 0]) < LARGEST_STRIDE * values.std()
    return bool(slow and swings <= MOST_SWINGS and statistic > DICKEY_FULLER_1_PERCENT)


def _dickey_fuller(values: np.ndarray) -> float:
    """The augmented statistic. The lower it is, the surer is a pull back to the mean."""
    values = (values - values.mean()) / values.std()
    steps = np.lib.stride_tricks.sliding_window_view(np.diff(values), LAGS + 1)
    design = np.column_stack([values[LAGS:-1], np.ones(len(steps)), steps[:, :-1]])
    inverse = np.linalg.pinv(design.T @ design)
    weights = inverse @ (design.T @ steps[:, -1])
    error = (steps[:, -1] - design @ weights).std() * np.sqrt(inverse[0, 0])
    return float(weights[0] / max(error, 1e-12))
