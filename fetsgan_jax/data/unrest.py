"""How large a row's price changes are together, which is a hidden channel among many prices."""

import numpy as np

FEWEST_PRICES = 8  # with fewer, the measure would mostly give each one's own size away
CALMEST = 0.1


def unrest(scores: np.ndarray) -> np.ndarray:
    """[rows]: a draw of the log spread behind `scores` [rows, prices], each in its usual size.

    Scores are NaN for holes, and the result is where a row has too few.
    """
    known = np.sum(~np.isnan(scores), 1)
    spread = np.sqrt(np.pi / 2) * np.nansum(np.abs(scores), 1) / known.clip(1)
    # The measure itself would settle the sum of the prices' sizes, which the filter cannot keep to.
    doubt = np.random.default_rng(1).normal(size=len(scores)) / np.sqrt(known.clip(1))
    return np.where(known >= FEWEST_PRICES, np.log(spread.clip(CALMEST)) + doubt, np.nan)
