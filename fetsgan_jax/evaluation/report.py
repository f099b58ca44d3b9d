"""The evaluation as one HTML page."""

from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from fetsgan_jax.evaluation import plots, verdict

if TYPE_CHECKING:
    from fetsgan_jax.evaluation.assessment import Evaluation

COLUMNS_DRAWN = 12


def render(evaluation: "Evaluation", show_real: bool, losses: pd.DataFrame | None) -> str:
    sides = evaluation.scale, evaluation.real, evaluation.synthetic
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html").render(
        evaluation=evaluation,
        findings=verdict.findings(evaluation.scores),
        meanings=verdict.MEANINGS,
        colours={"real": plots.REAL, "synthetic": plots.SYNTHETIC},
        columns=list(
            zip(
                evaluation.scale.names,
                plots.columns(*sides, show_real, COLUMNS_DRAWN),
                strict=False,
            )
        ),
        window_map=plots.window_map(*sides),
        closest=show_real and plots.closest_pair(*sides, evaluation.closest),
        curves=[] if losses is None else plots.training_curves(losses),
    )
