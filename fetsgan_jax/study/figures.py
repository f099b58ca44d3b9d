"""The paper's Figures 2, 3 and 4, from each method's first model, and the multichannel paper's."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fetsgan_jax.evaluation.inputs import real_windows
from fetsgan_jax.evaluation.plots import REAL, SYNTHETIC, tsne
from fetsgan_jax.fitting.builtin import load_table
from fetsgan_jax.model import Model
from fetsgan_jax.sampling.whole_synthesizer import NEARBY
from fetsgan_jax.storage.loading import load
from fetsgan_jax.study.plan import METHODS, Budget, config_for

ANCHORS = (2, 5, 8)
MAPPED = 400


def dominant_waves(sines: np.ndarray) -> np.ndarray:
    """[3, count]: the frequency, amplitude and phase of each row's strongest DFT component."""
    spectrum = np.fft.rfft(sines)[:, 1:]
    strongest = np.abs(spectrum).argmax(1)
    peak = spectrum[np.arange(len(sines)), strongest]
    return np.stack(
        [strongest + 1, 2 * np.abs(peak) / sines.shape[1], np.angle(1j * peak) % (2 * np.pi)]
    )


def near_anchors(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Figure 4's sines, [anchors, steps], and samples near their codes, [anchors, 100, steps]."""
    anchors = np.sin(2 * np.pi * np.outer(ANCHORS, np.arange(100) / 100))
    codes = model.encode(anchors[..., None]).repeat(100, 0)
    near = model.decode(codes + np.random.default_rng(0).normal(0, NEARBY, codes.shape))
    return anchors, near.reshape(len(ANCHORS), 100, -1)


def share_at(samples: np.ndarray, frequency: int) -> float:
    """Of the samples, those whose strongest frequency is within 1 of `frequency`."""
    return float(np.mean(np.abs(dominant_waves(samples)[0] - frequency) <= 1))


def draw(budget: Budget, folder: Path, out: Path) -> None:
    """Whichever of them the finished runs allow."""
    models = {
        name: {
            m: load(path, {"generator": Model})
            for m in METHODS
            if (path := out / name / f"{m}-0" / "model").exists()
        }
        for name in ("sines", "stocks", "energy")
    }
    if variants := [m for m in ("fetsgan", "fetsgan_no_fat") if m in models["sines"]]:
        logs: dict[str, list[Path]] = {
            m: sorted((out / "sines").glob(f"{m}-*/losses.csv")) for m in variants
        }
        _reconstruction(logs).savefig(out / "figure2.png", dpi=90)
    for name, own in models.items():
        if own:
            config = config_for(budget, folder, name, "default", 0)
            table = load_table(config)
            real = real_windows(
                table.schema, table.rows, config.data.window, at_most=budget.windows
            )
            fakes = {method: model.windows(len(real)) for method, model in own.items()}
            (_waves if name == "sines" else _maps)(real, fakes).savefig(
                out / f"figure3_{name}.png", dpi=80
            )
    if coders := {m: x for m, x in models["sines"].items() if m in ("fetsgan", "default")}:
        _anchors(coders).savefig(out / "figure4.png", dpi=90)


def _grid(rows: int, columns: int, width: float = 2.0) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(width * columns + 0.4, 1.9 * rows + 0.3), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _reconstruction(logs: dict[str, list[Path]]) -> Figure:
    """A line for each model."""
    figure, ((axes,),) = _grid(1, 1, 6)
    for colour, (method, paths) in zip(("C2", "C4"), logs.items(), strict=False):
        for i, path in enumerate(paths):
            curve = pd.read_csv(path).query("term == 'squared_error'")
            errors = curve["value"].rolling(9, min_periods=1, center=True).median()
            label = None if i else METHODS[method]
            axes.semilogy(curve["step"], errors, color=colour, linewidth=1, label=label)
    axes.set(xlabel="step", ylabel="squared error a step")
    axes.legend()
    return figure


def _waves(real: np.ndarray, fakes: dict[str, np.ndarray]) -> Figure:
    figure, grid = _grid(3, len(fakes))
    edges = np.arange(0.5, 13), np.linspace(0, 1.2, 21), np.linspace(0, 2 * np.pi, 21)
    for column, (method, fake) in zip(grid.T, fakes.items(), strict=True):
        column[0].set_title(METHODS[method])
        for axes, bins, a, b in zip(
            column, edges, dominant_waves(real[..., 0]), dominant_waves(fake[..., 0]), strict=True
        ):
            axes.hist(a, bins, color=REAL, alpha=0.35)
            axes.hist(
                b.clip(bins[0], bins[-1]), bins, color=SYNTHETIC, histtype="step", linewidth=1.5
            )
            axes.set_yticks([])
    for axes, label in zip(grid[:, 0], ("frequency", "amplitude", "phase"), strict=True):
        axes.set_ylabel(label)
    return figure


def _maps(real: np.ndarray, fakes: dict[str, np.ndarray]) -> Figure:
    figure, (row,) = _grid(1, len(fakes))
    spread = np.maximum(np.ptp(real, axis=(0, 1)), 1e-12)
    for axes, (method, fake) in zip(row, fakes.items(), strict=True):
        tsne(axes, *((x[:MAPPED] / spread).reshape(-1, x[0].size) for x in (real, fake)))
        axes.set_title(METHODS[method])
    return figure


def _anchors(models: dict[str, Model]) -> Figure:
    figure, grid = _grid(len(models), len(ANCHORS), 3)
    for row, (method, model) in zip(grid, models.items(), strict=True):
        for axes, frequency, anchor, samples in zip(
            row, ANCHORS, *near_anchors(model), strict=True
        ):
            axes.plot(samples[:8].T, color=SYNTHETIC, linewidth=0.7)
            axes.plot(anchor, color=REAL)
            share = share_at(samples, frequency)
            axes.set_title(f"{share:.0%} within 1 of frequency {frequency}", fontsize=9)
        row[0].set_ylabel(METHODS[method])
    return figure


def channels(stacks: dict[str, np.ndarray], inputs: np.ndarray) -> Figure:
    """Three inputs in black, each with every method's new channels."""
    figure, grid = _grid(3, len(stacks), 2.3)
    for column, (name, x) in zip(grid.T, stacks.items(), strict=True):
        column[0].set_title(name, fontsize=10)
        for axes, i in zip(column, (0, len(x) // 16, len(x) // 5), strict=True):
            axes.plot(x[i, :, 1:], color=SYNTHETIC, linewidth=0.9)
            axes.plot(inputs[i], color="black", linewidth=0.9)
            axes.set(xticks=[], yticks=[])
    return figure
