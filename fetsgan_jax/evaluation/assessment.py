"""Scores synthetic rows against real ones."""

import dataclasses

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation import copies, learned, verdict
from fetsgan_jax.evaluation.fidelity import fidelity_scores
from fetsgan_jax.evaluation.samples import GAP, MAX_COLUMNS, MAX_ROWS, Sample, Scale
from fetsgan_jax.evaluation.structure import structure_scores
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import within

FEWEST_WINDOWS, COLUMNS_DRAWN = 6, 12


@dataclasses.dataclass(frozen=True, repr=False)
class Evaluation(verdict.Verdict):
    scale: Scale
    real: Sample
    synthetic: Sample
    closest: tuple[int, int]  # first rows of the most alike synthetic and real windows
    had_holdout: bool

    def _render(self, show_real: bool, losses: pd.DataFrame | None) -> str:
        from fetsgan_jax.evaluation import plots, report

        sides = self.scale, self.real, self.synthetic
        pictures = plots.columns(*sides, show_real, COLUMNS_DRAWN)
        return report.page(
            "series.html",
            self,
            losses,
            columns=list(zip(self.scale.names, pictures, strict=False)),
            window_map=plots.window_map(*sides),
            closest=show_real and plots.closest_pair(*sides, self.closest),
        )


def assess(
    schema: Schema, real: Rows, synthetic: Rows, unseen: Rows | None = None, *, quick: bool = False
) -> Evaluation:
    """`unseen` is real data that the generator never saw. `quick` skips the slowest checks."""
    scale = Scale.fit(schema, real, synthetic)
    a, b = _sample(scale, real, "real"), _sample(scale, synthetic, "synthetic")
    held = None if unseen is None else _sample(scale, unseen, "held-out")
    near, closest = copies.copy_scores(scale, a, b, held)
    tables = ([rows[n] for n in scale.names if n != GAP] for rows in (real, synthetic))
    scores = {"copied_rows": copies.exact_copies(*tables), **near}
    scores["repetition"] = copies.repetition(scale, a, b)
    scores |= fidelity_scores(scale, a, b) | structure_scores(
        schema, scale, (real, a), (synthetic, b)
    )
    scores["forecast"] = learned.forecast_score(scale, a, b, held)
    if not quick:
        if coverage := learned.coverage_score(scale, a, b):
            scores["coverage"] = coverage
        if min(a.groups.max(), b.groups.max()) + 1 >= 2 * learned.FOLDS:
            scores["discriminator"] = learned.discriminator_score(scale, a, b)

    notes = [verdict.NO_GUARANTEE]
    if unseen is None:
        notes.append(
            "There was no real data that the generator did not see (--holdout), so each real "
            "window stood in for it against the others."
        )
    if not quick and not {"coverage", "discriminator"} <= set(scores):
        notes.append(
            "There are too few rows for some checks, and the others can show only gross faults."
        )
    if len(a.picks) < len(real.timestamps) or len(b.picks) < len(synthetic.timestamps):
        notes.append(f"Exact copies were sought in all rows; other checks took about {MAX_ROWS:,}.")
    if len(scale.names) >= MAX_COLUMNS:
        notes.append(
            f"At most {MAX_COLUMNS} columns of numbers are compared; choose them with --columns."
        )
    if absent := [name for name in real.values if name not in synthetic.values]:
        notes.append(f"Not compared, as the synthetic data lacks them: {', '.join(absent)}.")
    if scale.wanders.any():
        names = ", ".join(np.array(scale.names)[scale.wanders])
        notes.append(f"Judged by their changes, as their levels wander: {names}.")
    ordered = {name: scores[name] for name in verdict.MEANINGS if name in scores}
    return Evaluation(ordered, notes, scale, a, b, closest, unseen is not None)


def copies_found(schema: Schema, real: Rows, synthetic: Rows, unseen: Rows | None = None) -> bool:
    """Whether `assess` would raise the flag `copied`. It runs no other check."""
    scale = Scale.fit(schema, real, synthetic)
    a, b = _sample(scale, real, "real"), _sample(scale, synthetic, "synthetic")
    held = None if unseen is None else _sample(scale, unseen, "held-out")
    tables = ([rows[n] for n in scale.names if n != GAP] for rows in (real, synthetic))
    scores = [copies.exact_copies(*tables), *copies.copy_scores(scale, a, b, held)[0].values()]
    return any(score.failed for score in scores)


def _sample(scale: Scale, rows: Rows, name: str) -> Sample:
    sample = scale.sample(rows, rows.time_grid.find_cuts(rows.timestamps, within(rows.bounds)))
    if len(sample.starts(scale.window, apart=True)) < (
        fewest := FEWEST_WINDOWS if name == "real" else 1
    ):
        raise InputError(
            f"The {name} data has too few rows without a gap to judge by: it needs "
            f"{fewest} stretches of {scale.window}. Give more."
        )
    return sample
