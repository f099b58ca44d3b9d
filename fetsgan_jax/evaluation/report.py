"""The evaluation as one HTML page."""

from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from fetsgan_jax.evaluation import plots, verdict

if TYPE_CHECKING:
    from fetsgan_jax.evaluation.assessment import Evaluation
    from fetsgan_jax.evaluation.channels import ChannelEvaluation

COLUMNS_DRAWN = 12


def _page(name: str, evaluation: verdict.Verdict, losses: pd.DataFrame | None, **parts: Any) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "pages"), autoescape=True)
    return pages.get_template(name).render(
        evaluation=evaluation,
        findings=verdict.findings(evaluation.scores),
        meanings=verdict.MEANINGS,
        colours={"real": plots.REAL, "synthetic": plots.SYNTHETIC},
        curves=[] if losses is None else plots.training_curves(losses),
        **parts,
    )


def render(evaluation: "Evaluation", show_real: bool, losses: pd.DataFrame | None) -> str:
    sides = evaluation.scale, evaluation.real, evaluation.synthetic
    pictures = plots.columns(*sides, show_real, COLUMNS_DRAWN)
    return _page(
        "series.html",
        evaluation,
        losses,
        columns=list(zip(evaluation.scale.names, pictures, strict=False)),
        window_map=plots.window_map(*sides),
        closest=show_real and plots.closest_pair(*sides, evaluation.closest),
    )


def render_channels(
    evaluation: "ChannelEvaluation", show_real: bool, losses: pd.DataFrame | None
) -> str:
    examples = plots.stacks(evaluation.real if show_real else None, evaluation.synthetic)
    return _page("channels.html", evaluation, losses, examples=examples, show_real=show_real)
