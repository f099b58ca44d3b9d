"""Runs the checks on a real and a synthetic table."""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fetsgan_jax.evaluation import copies, entity_copies, learned, membership
from fetsgan_jax.evaluation.checks import (
    cycles,
    dependence,
    extremes,
    horizon,
    identifiers,
    lives,
    movement,
    replay,
    rules,
    states,
    values,
)
from fetsgan_jax.evaluation.pairs import MAX_COLUMNS, Identifier, Pair, prepare
from fetsgan_jax.evaluation.scores import NotJudged, Score
from fetsgan_jax.evaluation.verdict import Check, Verdict
from fetsgan_jax.evaluation.wording import listed
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
lazy from fetsgan_jax.evaluation import report

# Within a flag, the check whose finding says most comes first, and gives the advice.
COPY_CHECKS = [
    entity_copies.copied_entities,
    entity_copies.copied_static,
    copies.copied_rows,
    copies.copied_windows,
    copies.copied_pieces,
    copies.copied_columns,
    membership.membership,
    identifiers.copied_identifiers,
    replay.replayed_calendar,
]
QUALITY_CHECKS = [
    copies.repetition,
    values.scale,
    values.marginals,
    values.labels,
    values.missing,
    values.rare_values,
    rules.rules,
    movement.autocorrelation,
    movement.changes,
    movement.volatility,
    movement.spectrum,
    states.label_changes,
    movement.tails,
    extremes.runaways,
    extremes.stalls,
    horizon.drift,
    horizon.outcomes,
    extremes.peaks,
    cycles.seasons,
    horizon.variation,
    extremes.spells,
    horizon.long_memory,
    cycles.opening_hours,
    cycles.calendar,
    cycles.quiet_hours,
    cycles.fixed_dates,
    dependence.co_movement,
    dependence.cross_correlation,
    dependence.joint_extremes,
    lives.end_date,
    states.final_states,
    lives.lengths,
    lives.visit_gaps,
    states.transitions,
    states.rare_states,
    lives.static,
    lives.starts,
    lives.endings,
]
LEARNED_CHECKS = [learned.coverage, learned.discriminator, learned.forecast]
CHECKS = [*COPY_CHECKS, *QUALITY_CHECKS, *LEARNED_CHECKS]

NO_GUARANTEE = "The checks for copies are evidence, not a privacy guarantee."


@dataclasses.dataclass(frozen=True, repr=False)
class Evaluation(Verdict):
    """The verdict on a synthetic table. It holds both tables, to draw its page from."""

    pair: Pair

    @property
    def had_holdout(self) -> bool:
        return self.pair.unseen is not None

    def _render(self, show_real: bool, losses: pd.DataFrame | None) -> str:
        return report.series_page(self, show_real, losses)


def assess(
    schema: Schema,
    real: Rows,
    synthetic: Rows,
    unseen: Rows | None = None,
    *,
    quick: bool = False,
    fitting: bool | None = None,
    identifiers: Mapping[str, Identifier] | None = None,
) -> Evaluation:
    """Judges synthetic rows against real ones.

    Args:
        schema: of the real table.
        real: the rows that the generator was trained on.
        synthetic: any number of series, of any length.
        unseen: real rows that the generator never saw.
        quick: whether to skip the checks that train something.
        fitting: whether the advice is for a model that `fit` just trained. By default, `quick`.
        identifiers: the cells of withheld columns, by name.
    """
    fitting = quick if fitting is None else fitting
    pair = prepare(schema, real, synthetic, unseen)
    pair = dataclasses.replace(pair, identifiers=identifiers or {}, fitting=fitting)
    scores, unjudged = _run(pair, COPY_CHECKS)
    others = QUALITY_CHECKS if quick else QUALITY_CHECKS + LEARNED_CHECKS
    skipped = []
    if pair.crowd and len(pair.synthetic.lengths) < CROWD:
        # So few may differ from a crowd by right and, if copied, their figures are real ones.
        others, skipped = [rules.rules], [check for check in others if check is not rules.rules]
    more_scores, more_unjudged = _run(pair, others)
    scores, unjudged = scores | more_scores, unjudged | more_unjudged
    unjudged |= {check.name: f"there are fewer than {CROWD} synthetic series" for check in skipped}
    meanings = {check.name: check.meaning for check in CHECKS}
    return Evaluation(
        scores, meanings, _notes(pair, scores), pair, unjudged=unjudged, fitting=fitting
    )


def copies_found(schema: Schema, real: Rows, synthetic: Rows, unseen: Rows | None = None) -> bool:
    """Whether `assess` would raise the flag `copied`. It runs no other check."""
    pair = prepare(schema, real, synthetic, unseen)
    return any(_any_failed(_run(pair, [check])[0]) for check in COPY_CHECKS)


def _any_failed(scores: dict[str, Score]) -> bool:
    return any(score.failed for score in scores.values())


def _run(pair: Pair, checks: Iterable[Check]) -> tuple[dict[str, Score], dict[str, str]]:
    """The scores, and the reasons why other checks that apply gave none."""
    scores, unjudged = {}, {}
    for check in checks:
        try:
            if (score := check.run(pair)) is not None:
                scores[check.name] = score
        except NotJudged as reason:
            unjudged[check.name] = str(reason)
    return scores, unjudged


def _notes(pair: Pair, scores: dict[str, Score]) -> list[str]:
    notes, (real, synthetic) = [NO_GUARANTEE], pair.tables
    if "membership" in scores and not scores["membership"].failed:
        notes.append(scores["membership"].figures[0].text)
    if pair.unseen is None:
        notes.append(
            "There was no real data that the generator did not see (--holdout), so each real "
            "window stood in for it against the others."
        )
    if len(pair.real) < len(real.timestamps) or len(pair.synthetic) < len(synthetic.timestamps):
        notes.append(
            f"Exact copies, stalls and runaway paths were sought in all rows. Most other checks "
            f"took {len(pair.real):,} real and {len(pair.synthetic):,} synthetic rows."
        )
    if len(pair.columns(static=False)) >= MAX_COLUMNS:
        notes.append(f"At most {MAX_COLUMNS} columns are compared; choose them with --columns.")
    if absent := [name for name in real.values if name not in synthetic.values]:
        notes.append(f"Not compared, as the synthetic data lacks them: {listed(absent, 12)}.")
    if wandering := [variable.name for variable in pair.variables if variable.wanders]:
        notes.append(f"Judged by their changes, as their levels wander: {listed(wandering, 12)}.")
    if (
        "outcomes" in scores
        and (longest := horizon.longest_span(pair)) < np.median(np.diff(synthetic.bounds)) - 1
    ):
        notes.append(
            f"Outcomes and variation are judged over at most {pair.span(longest)}, as there are "
            "too few longer real stretches to compare with."
        )
    if pair.synthetic.groups.one_season:
        notes.append(
            "The synthetic data covers only a short stretch of the calendar, so it may "
            "differ from the real data as much as one such stretch of it does."
        )
    return notes
