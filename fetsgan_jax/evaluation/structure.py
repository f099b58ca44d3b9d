"""Scores of what is particular to a table: labels, blanks, rules, the calendar and entities."""

import numpy as np

from fetsgan_jax.evaluation.fidelity import shares_below
from fetsgan_jax.evaluation.samples import FEWEST_ENTITIES, GROUPS, MAX_ROWS, Sample, Scale, ranks
from fetsgan_jax.evaluation.scores import Score, Tally, compare
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import rounding_error
from fetsgan_jax.schema.rules.formulas import Linear, Lookup
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.time_grid import DAY, WEEK

Side = tuple[Rows, Sample]
LABELS_COMPARED = 30


def _label_shares(codes: list[np.ndarray], real: list[np.ndarray], groups: np.ndarray) -> Tally:
    """Of each column's commonest real labels, and of those that the real data lacks."""
    tallies = []
    for own, reference in zip(codes, real, strict=True):
        counts = np.bincount(reference[~np.isnan(reference)].astype(int), minlength=LABELS_COMPARED)
        shares = np.column_stack(
            [own[:, None] == np.argsort(-counts)[:LABELS_COMPARED], np.isnan(own)]
        )
        tallies.append(Tally.of(shares[:, None].astype(np.float32), groups))
    return Tally.joined(tallies, 1)


def structure_scores(schema: Schema, scale: Scale, real: Side, synthetic: Side) -> dict[str, Score]:
    sides, scores = (real, synthetic), {}
    columns = [c for c in schema.modelled(static=False) if c.name in synthetic[0].values]
    if names := [column.name for column in columns if column.labels]:
        codes = [[rows[name][sample.picks] for name in names] for rows, sample in sides]
        a, b = (
            _label_shares(own, codes[0], side[1].groups)
            for own, side in zip(codes, sides, strict=True)
        )
        scores["labels"] = compare(a, b, names, 0.1)
    if any(np.isnan(rows[c.name]).any() for c in columns if not c.labels for rows, _ in sides):
        a, b = (
            Tally.of(1.0 * np.isnan(sample.values)[..., None], sample.groups) for _, sample in sides
        )
        scores["missing"] = compare(a, b, scale.names, 0.05)
    if schema.time_grid.dated and set(schema.time) <= set(synthetic[0].values):
        a, b = (_cycles(schema, scale, *side) for side in sides)
        scores["calendar"] = compare(a, b, scale.names, 0.15)
    broken = [_broken(schema, rows.head(MAX_ROWS), set(synthetic[0].values)) for rows, _ in sides]
    if broken[0]:
        excess = {rule: broken[1][rule] - share for rule, share in broken[0].items()}
        rules = sorted(excess, key=lambda rule: -excess[rule])
        failing, (reference, value) = (
            [r for r in rules if excess[r] > 0.01],
            (b[rules[0]] for b in broken),
        )
        errors = [
            (p * (1 - p) / len(side[1].picks)) ** 0.5
            for p, side in zip((reference, value), sides, strict=True)
        ]
        scores["rules"] = Score(
            value, errors[1], reference, errors[0], reference + 0.01, bool(failing), tuple(failing)
        )
    if schema.id and all(len(rows.bounds) > FEWEST_ENTITIES for rows, _ in sides):
        scores |= _entity_scores(schema, scale, real[0], synthetic[0])
    return scores


def _cycles(schema: Schema, scale: Scale, rows: Rows, sample: Sample) -> Tally:
    """How each column goes with the time of day and of week."""
    turns = (
        schema.time_grid.local(rows.timestamps[sample.picks])[:, None] / [DAY, DAY / 2, WEEK] % 1
    )
    waves = 2**0.5 * np.hstack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])
    features = ranks(scale.signal(sample))[..., None] * (waves - waves.mean(0))[:, None]
    return Tally.of(features.astype(np.float32), sample.groups)


def _broken(schema: Schema, rows: Rows, present: set[str]) -> dict[str, float]:
    """The share of rows that break each rule among columns."""
    shares = {}
    for limit in schema.rules.limits:
        if set(limit.columns) <= present:
            shares[str(limit)] = float(np.mean(limit.margins(rows) < 0))
    for rule in schema.rules.formulas:
        sources = (
            [*rule.weights]
            if isinstance(rule, Linear)
            else [rule.source]
            if isinstance(rule, Lookup)
            else ["@"]
        )
        if {rule.column, *sources} <= present:
            values = rows[rule.column]
            slack = rounding_error(
                np.nan_to_num(values), schema.by_name[rule.column].precision.unit
            )
            slack = 0 if schema.by_name[rule.column].labels else (1 + len(sources)) * slack * 0.99
            shares[str(rule)] = float(np.mean(np.abs(rule.apply(rows) - values) > slack))
    return shares


def _entity_scores(schema: Schema, scale: Scale, real: Rows, synthetic: Rows) -> dict[str, Score]:
    def score(names: list[str], facts: list[np.ndarray]) -> Score:
        a, b = (shares_below(x, np.arange(len(x)) % (2 * GROUPS), facts[0]) for x in facts)
        return compare(a, b, names, 0.15)

    sides, moving = (real, synthetic), [name for name in scale.names if name in real.values]
    lengths = [np.diff(rows.bounds).astype(float) for rows in sides]
    scores = {"lengths": score(["length"], [np.column_stack([x]) for x in lengths])}
    for name, row in (("starts", lambda b: b[:-1]), ("endings", lambda b: b[1:] - 1)):
        scores[name] = score(
            moving, [np.column_stack([r[n][row(r.bounds)] for n in moving]) for r in sides]
        )
    if static := [c.name for c in schema.modelled(static=True) if c.name in synthetic.values]:
        scores["static"] = score(
            static, [np.column_stack([r[n][r.bounds[:-1]] for n in static]) for r in sides]
        )
    return scores
