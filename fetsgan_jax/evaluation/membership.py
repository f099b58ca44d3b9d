"""Whether the synthetic data betrays which entities the generator was trained on.

The attacker takes an entity for a member if a synthetic one is unusually near to it, for how near
the other real ones are. Held-out entities show how often that is wrong.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from fetsgan_jax.evaluation.copies import DO_NOT_SHARE, Corpus
from fetsgan_jax.evaluation.entity_copies import (
    Description,
    descriptions_of,
    features_of,
    lengths_compared,
)
from fetsgan_jax.evaluation.pairs import Pair
from fetsgan_jax.evaluation.samples import spread_out
from fetsgan_jax.evaluation.scores import NotJudged, Score, excess, with_figure
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.evaluation.wording import percent
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.rows import Rows

FALSE_POSITIVES = 0.1
MOST_ITEMS, MOST_PROBES = 8192, 1024  # entities of each table


class Evidence(NamedTuple):
    """[entities] each, of members or of held-out entities."""

    ratios: np.ndarray  # the distance to a synthetic entity over that to another real one
    beside_held_out: np.ndarray  # whether that real one is held out


@check(
    "copied",
    "Membership test",
    "share of the training entities that an attacker finds, at 10% false positives",
    DO_NOT_SHARE,
)
def membership(pair: Pair) -> Score | None:
    if not pair.crowd or not (descriptions := descriptions_of(pair)):
        return None
    if pair.unseen is None:
        raise NotJudged("no real series were held out" + ("" if pair.fitting else " (--holdout)"))
    if len(pair.unseen.lengths) < 2 * CROWD:
        raise NotJudged(f"fewer than {2 * CROWD} series were held out")
    # The time of the first row is left out, as a held-out part may well be a later one.
    known = pair.unseen.rows.values
    static, varying = ([name for name in names if name in known] for names in descriptions[0][:2])
    members, others = _evidence(pair, Description(static, varying), pair.unseen.rows)
    if not len(members.ratios) or not len(others.ratios):
        raise NotJudged("the synthetic series are too few or too short")
    if excess(others.beside_held_out, members.beside_held_out, matters=0.15).failed:
        raise NotJudged("the held-out series are of another kind than the real ones")
    line = np.quantile(others.ratios, FALSE_POSITIVES, method="higher")
    found = excess(members.ratios < line, others.ratios < line, matters=0.05)
    text = (
        f"a membership test finds {percent(found.value)} of the real series that were trained on, "
        f"at {percent(FALSE_POSITIVES)} false positives; chance finds {percent(FALSE_POSITIVES)}."
    )
    rates = {"true_positive_rate": found.value, "false_positive_rate": found.reference}
    found = dataclasses.replace(found, reference=FALSE_POSITIVES, others=rates)
    return with_figure(found, "whole series", text)


def _evidence(pair: Pair, whole: Description, unseen: Rows) -> list[Evidence]:
    """Of the members and of the held-out entities. Each is compared on the rows that it has."""
    tables = pair.tables[0], unseen, pair.tables[1]
    lengths = [np.diff(rows.bounds) for rows in tables]
    compared = [lengths_compared(x, lengths[2]) for x in lengths[:2]]
    found = [[Evidence(np.zeros(0), np.zeros(0, bool))] for _ in compared]
    for rows in np.unique(np.concatenate(compared)):
        long = [np.flatnonzero(x >= rows) for x in lengths]
        long = [x[spread_out(len(x), MOST_ITEMS)] for x in long]
        members, others, synthetic = (
            features_of(pair, whole._replace(rows=rows), *x) for x in zip(tables, long, strict=True)
        )
        real = np.vstack([members, others])
        among_synthetic, among_real = (Corpus(x, np.arange(len(x))) for x in (synthetic, real))
        for side, first in enumerate((0, len(members))):
            own = np.flatnonzero(compared[side][long[side]] == rows)
            most = 1 + MOST_PROBES * len(own) // min(len(lengths[side]), MOST_ITEMS)
            own = first + own[spread_out(len(own), most)]
            if len(own) and len(real) > 1:
                neighbours = among_real.search(real[own], own)[1]
                nearest = synthetic[among_synthetic.search(real[own])[1]], real[neighbours]
                a, b = (np.linalg.norm(real[own] - x, axis=1) + 1e-6 for x in nearest)
                found[side].append(Evidence(a / b, neighbours >= len(members)))
    return [Evidence(*map(np.concatenate, zip(*parts, strict=True))) for parts in found]
