"""Pictures of synthetic windows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

EXAMPLES = 4
MAX_COLUMNS = 8


def plot_samples(
    real: np.ndarray, synthetic: np.ndarray, columns: Sequence[str], path: Path
) -> None:
    """A row for each column: a few synthetic windows, then both distributions of its values.

    People pass pictures on, so no real window is drawn.
    """
    from matplotlib.figure import Figure

    shown = columns[:MAX_COLUMNS]
    figure = Figure(figsize=(2.6 * (EXAMPLES + 1), 0.6 + 1.5 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), EXAMPLES + 1, squeeze=False)
    for i, (name, row) in enumerate(zip(shown, grid, strict=True)):
        for window, axes in zip(synthetic, row[:EXAMPLES], strict=False):
            axes.plot(window[:, i], color="C1")
        row[0].set_ylabel(name, parse_math=False)
        values = [x[..., i][~np.isnan(x[..., i])] for x in (real, synthetic)]
        row[-1].hist(values, 40, density=True, histtype="step", label=["real", "synthetic"])
        row[-1].set_yticks([])
    grid[0, -1].legend(fontsize="small")
    figure.suptitle("Synthetic windows, and the distribution of values")
    figure.savefig(path, dpi=90)
