"""The report's pictures, as data addresses. Users' text stays out of them, in the page."""

import base64
import io

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fetsgan_jax.evaluation import fidelity, learned
from fetsgan_jax.evaluation.samples import Sample, Scale

REAL, SYNTHETIC = "#2563a8", "#e07b22"
EXAMPLES, EXAMPLE_ROWS, MAP_POINTS = 3, 240, 300


def _figure(
    titles: list[str], width: float = 2.7, height: float = 1.9
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * len(titles), height))
    figure.subplots_adjust(0.2 / len(titles), 0.19, 0.99, 0.85, wspace=0.28)
    grid = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(grid, titles, strict=True):
        axes.set_title(title, fontsize=9, loc="right")
        axes.tick_params(labelsize=7)
        axes.locator_params(nbins=4)
        axes.yaxis.get_offset_text().set_size(7)
        axes.xaxis.get_offset_text().set_size(7)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _address(figure: Figure) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=110, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def _examples(sample: Sample, rows: int) -> list[np.ndarray]:
    runs = np.flatnonzero(np.diff(sample.bounds) >= rows)
    picks = np.unique(runs[np.linspace(0, len(runs) - 1, EXAMPLES).astype(int)])
    return [sample.values[first : first + rows] for first in sample.bounds[picks]]


def columns(scale: Scale, real: Sample, synthetic: Sample, show_real: bool, most: int) -> list[str]:
    """For each column: example series, its distribution, and its autocorrelations."""
    sides = (real, REAL), (synthetic, SYNTHETIC)
    rows = int(min(EXAMPLE_ROWS, *(np.quantile(np.diff(s.bounds), 0.75) for s, _ in sides)))
    views = scale.signal, lambda sample: np.abs(sample.changes)
    curves = [[fidelity.autocorrelations(view(s), s).mean for s, _ in sides] for view in views]
    pictures = []
    for i in range(min(len(scale.names), most)):
        what = "changes" if scale.wanders[i] else "values"
        titles = [
            "Example series",
            f"Distribution of {what}",
            f"Autocorrelation of {what}",
            "... of absolute changes",
        ]
        figure, (series, histogram, *by_lag) = _figure(titles)
        values = [scale.signal(s)[:, i] for s, _ in sides]
        values = [x * scale.spread[i] if scale.wanders[i] else scale.to_units(x, i) for x in values]
        values = [x[np.isfinite(x)] for x in values]
        edges = np.histogram_bin_edges(
            [], 40, tuple(np.quantile(np.concatenate(values), [0.002, 0.998]))
        )
        for side, (sample, colour) in enumerate(sides):
            for example in _examples(sample, rows) if show_real or side else ():
                series.plot(scale.to_units(example[:, i], i), color=colour, linewidth=0.9)
            shares = np.histogram(values[side], edges)[0] / max(len(values[side]), 1)
            histogram.stairs(
                shares, edges, color=colour, fill=not side, alpha=1 if side else 0.35, linewidth=1.3
            )
            for axes, curve in zip(by_lag, curves, strict=True):
                axes.plot(fidelity.LAGS[: curve[side].shape[1]], curve[side][i], ".-", color=colour)
                axes.set_ylim(min(-0.2, curve[0][i].min() - 0.05, curve[1][i].min() - 0.05), 1.05)
        pictures.append(_address(figure))
    return pictures


def tsne(axes: Axes, real: np.ndarray, synthetic: np.ndarray) -> None:
    """Both are [points, features]."""
    from sklearn.manifold import TSNE

    points = np.vstack([real, synthetic])
    mapping = TSNE(
        perplexity=min(30, (len(points) - 1) / 3), max_iter=400, init="random", random_state=0
    )
    for part, colour in zip(
        np.split(mapping.fit_transform(points), [len(real)]), (REAL, SYNTHETIC), strict=True
    ):
        axes.scatter(part[:, 0], part[:, 1], s=7, color=colour, alpha=0.6, linewidths=0)
    axes.set(xticks=[], yticks=[])


def window_map(scale: Scale, real: Sample, synthetic: Sample) -> str:
    (a, _), (b, _) = learned.outlines(scale, real, synthetic, MAP_POINTS)
    figure, (axes,) = _figure([""], 4.5, 3.4)
    tsne(axes, a, b[np.unique(np.linspace(0, len(b) - 1, len(a)).astype(int))])
    return _address(figure)


def closest_pair(scale: Scale, real: Sample, synthetic: Sample, rows: tuple[int, int]) -> str:
    figure, grid = _figure([""] * min(len(scale.names), 4))
    for i, axes in enumerate(grid):
        for sample, first, colour in zip((synthetic, real), rows, (SYNTHETIC, REAL), strict=True):
            axes.plot(
                scale.to_units(sample.values[first : first + scale.window, i], i), color=colour
            )
    return _address(figure)


def stacks(real: np.ndarray | None, synthetic: np.ndarray) -> str:
    figure, grid = _figure([""] * 4, height=2.4)
    for axes, i in zip(grid, np.linspace(0, len(synthetic) - 1, 4).astype(int), strict=True):
        if real is not None:
            axes.plot(real[i, :, 0], color="black", linewidth=1.1)
            axes.plot(real[i, :, 1:], color=REAL, linewidth=0.8)
        axes.plot(synthetic[i, :, 1:], color=SYNTHETIC, linewidth=0.8)
    return _address(figure)


def training_curves(losses: pd.DataFrame) -> list[str]:
    """From columns `step`, `term` and `value`."""
    terms, pictures = list(losses.groupby("term", sort=False)), []
    for first in range(0, len(terms), 4):
        figure, grid = _figure(
            [str(term).replace("_", " ") for term, _ in terms[first : first + 4]]
        )
        for axes, (_, curve) in zip(grid, terms[first:], strict=False):
            axes.plot(curve["step"], curve["value"], color="#555555", linewidth=0.9)
        pictures.append(_address(figure))
    return pictures
