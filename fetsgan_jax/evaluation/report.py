"""An evaluation as one HTML page."""

from typing import Any

import jinja2
import pandas as pd

from fetsgan_jax.evaluation import plots, verdict


def page(name: str, evaluation: verdict.Verdict, losses: pd.DataFrame | None, **parts: Any) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "pages"), autoescape=True)
    return pages.get_template(name).render(
        evaluation=evaluation,
        findings=verdict.findings(evaluation.scores),
        meanings=verdict.MEANINGS,
        colours={"real": plots.REAL, "synthetic": plots.SYNTHETIC},
        curves=[] if losses is None else plots.training_curves(losses),
        **parts,
    )
