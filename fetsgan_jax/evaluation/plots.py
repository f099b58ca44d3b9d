"""The two sides' colours, and the map of windows that the study's figures draw."""

import numpy as np
lazy from matplotlib.axes import Axes
lazy from sklearn.manifold import TSNE

REAL, SYNTHETIC = "#2563a8", "#e07b22"


def tsne(axes: Axes, real: np.ndarray, synthetic: np.ndarray) -> None:
    """Scatters both sets, [points, features] each, so that alike points lie together."""
    points = np.vstack([real, synthetic])
    mapping = TSNE(
        perplexity=min(30, (len(points) - 1) / 3), max_iter=400, init="random", random_state=0
    )
    for part, colour in zip(
        np.split(mapping.fit_transform(points), [len(real)]), (REAL, SYNTHETIC), strict=True
    ):
        axes.scatter(part[:, 0], part[:, 1], s=7, color=colour, alpha=0.6, linewidths=0)
    axes.set(xticks=[], yticks=[])
