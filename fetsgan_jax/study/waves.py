"""The numbers behind Figures 2 to 4: how well each model has learned the sines."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from fetsgan_jax.fitting.builtin import sines
from fetsgan_jax.model import Model
from fetsgan_jax.storage.loading import load
from fetsgan_jax.study.figures import ANCHORS, dominant_waves, near_anchors, share_at
from fetsgan_jax.study.plan import METHODS
from fetsgan_jax.study.tables import write_table

CAPTION = "Sines: the mean of each method's models, with their range."


def explained_by_a_sine(series: np.ndarray) -> np.ndarray:
    """[count]: the share of each row's sum of squares that the best single sine explains."""
    angles = 2 * np.pi * np.outer(np.arange(0.5, 12, 0.02), np.arange(series.shape[1]))
    angles /= series.shape[1]
    bases = np.linalg.qr(np.stack([np.sin(angles), np.cos(angles)], -1)).Q
    return np.square(series @ bases).sum(-1).max(0) / np.square(series).sum(1).clip(1e-12)


def wave_scores(model: Model) -> dict[str, float]:
    """Distances are Kolmogorov-Smirnov statistics. Only a model with an encoder has the last."""
    real = sines()
    samples = model.windows(len(real))[..., 0]
    found = {"A sine explains": float(np.median(explained_by_a_sine(samples)))}
    both = dominant_waves(real[..., 0]), dominant_waves(samples)
    for name, a, b in zip(("Frequency", "Amplitude", "Phase"), *both, strict=True):
        found[name] = stats.ks_2samp(a, b, method="asymp").statistic
    if model.synthesizer.method.encode:
        errors = np.square(model.decode(model.encode(real)) - real)
        found["Squared error"] = errors.sum((1, 2)).mean()
        found["Near the anchor"] = float(
            np.mean(list(map(share_at, near_anchors(model)[1], ANCHORS, strict=True)))
        )
    return found


def tabulate_waves(out: Path) -> str:
    """Writes the scores of the finished runs on sines in `out`. Gives them as Markdown."""
    runs = pd.DataFrame(
        {"Method": label, **wave_scores(load(path, {"generator": Model}))}
        for method, label in METHODS.items()
        for path in sorted((out / "sines").glob(f"{method}-*/model"))
    )
    if runs.empty:
        return ""
    runs.round(5).to_csv(out / "sines.csv", index=False)
    shown = runs.groupby("Method", sort=False).agg(_mean_and_range).reset_index()
    return write_table(shown, CAPTION, out / "sines")


def _mean_and_range(scores: pd.Series) -> str:
    if scores.isna().all():
        return ""
    return f"{scores.mean():.3f}" + f" ({scores.min():.3f} to {scores.max():.3f})" * (
        len(scores) > 1
    )
