"""An evaluation as one HTML page that works offline."""

from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.evaluation.checks.states import varying_states
from fetsgan_jax.evaluation.flags import FLAGS
from fetsgan_jax.evaluation.pictures import columns, entities, loads, prices
from fetsgan_jax.evaluation.pictures.charts import Axis, Line, Picture, Section, chart, templates
from fetsgan_jax.evaluation.plots import REAL, SYNTHETIC
from fetsgan_jax.evaluation.samples import Variable, spread_out
from fetsgan_jax.evaluation.verdict import Verdict
from fetsgan_jax.schema.privacy import CROWD
lazy from fetsgan_jax.evaluation.assessment import Evaluation
lazy from fetsgan_jax.evaluation.channels import ChannelEvaluation


def series_page(found: Evaluation, show_real: bool, losses: pd.DataFrame | None) -> str:
    """It leads with what the users of this kind of data look at."""
    pair = found.pair
    draw_series = show_real or "copied" not in found.flags
    sections: list[Section | None] = []
    if draw_series or not pair.crowd or len(pair.synthetic.lengths) >= CROWD:
        variables = _by_interest(found)
        sections = [
            prices.section(pair, variables, draw_series, show_real),
            loads.section(pair, variables),
        ]
        if pair.measured and not pair.measured[0].wanders:
            sections.reverse()
        sections.insert(2 if pair.long else 0, entities.section(pair, variables))
        sections.append(columns.section(pair, variables, draw_series, show_real))
    closest = columns.closest_pair(pair) if show_real else None
    return _page("series.html", found, [*sections, closest], show_real, losses)


def _by_interest(found: Evaluation) -> list[Variable]:
    """The columns that failed a check first, and those of only a few values last."""
    failing = {name for score in found.scores.values() if score.failed for name in score.columns}
    few_valued = {states.column for states in varying_states(found.pair)}
    return sorted(found.pair.measured, key=lambda x: (x.name not in failing, x.name in few_valued))


def channels_page(found: ChannelEvaluation, show_real: bool, losses: pd.DataFrame | None) -> str:
    steps, pictures = np.arange(found.synthetic.shape[1]), []
    for i in spread_out(len(found.synthetic), 3):
        lines = [Line(steps, x, SYNTHETIC, width=0.9) for x in found.synthetic[i].T[1:]]
        if show_real:
            lines += [Line(steps, x, REAL, width=0.9) for x in found.real[i].T[1:]]
            lines.append(Line(steps, found.real[i, :, 0], "black"))
        pictures += chart(f"Series {i + 1}", lines, Axis("step"), Axis("value"))
    about = "The new channels of three series." + (" Inputs are black." if show_real else "")
    return _page("channels.html", found, [Section("Channels", about, pictures)], show_real, losses)


def _training_curves(losses: pd.DataFrame) -> list[Picture]:
    pictures = []
    for term, curve in losses.groupby("term", sort=False):
        points = curve if len(curve) > 1 else pd.concat([curve, curve])  # one point draws a dot
        x, y = points["step"].to_numpy(), points["value"].to_numpy()
        line = Line(x, y, "#555555", width=0.9 if len(curve) > 1 else 5)
        pictures += chart(str(term).replace("_", " "), [line], Axis("step"), Axis("loss"))
    return pictures


def _page(
    template: str,
    found: Verdict,
    sections: list[Section | None],
    show_real: bool,
    losses: pd.DataFrame | None,
) -> str:
    parts: dict[str, Any] = {
        "evaluation": found,
        "sections": [x for x in sections if x and (x.pictures or x.tables)],
        "show_real": show_real,
        "flags": FLAGS,
        "colours": {"real": REAL, "synthetic": SYNTHETIC},
        "curves": [] if losses is None else _training_curves(losses),
    }
    return templates().get_template(template).render(parts)
