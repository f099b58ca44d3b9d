"""Table 1's scores, and what real data scores in a generator's place.

The paper tests its judge on a random fifth of the windows. Windows of one series overlap, so that
judge earns a score by recognising real rows. A second score tests it on unseen stretches of time.
"""

import numpy as np

from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.evaluation import judges
from fetsgan_jax.evaluation.inputs import real_windows
from fetsgan_jax.evaluation.published import paper_scores, repeated
from fetsgan_jax.schema.table import Table

STRETCHES = 50
Split = tuple[np.ndarray, np.ndarray]  # windows to train a judge on, and windows to test it on


def _stretches(table: Table) -> np.ndarray:
    """[rows]: the stretch of time that each row lies in, or its entity where there are several."""
    lengths = np.diff(table.rows.bounds)
    if len(lengths) > 1:
        return np.arange(len(lengths)).repeat(lengths)
    return np.arange(lengths[0]) * STRETCHES // lengths[0]


def split_by_time(table: Table, window: int, count: int, kept: np.ndarray | bool = True) -> Split:
    """At most `count` windows of the `kept` rows. A fifth, from other stretches, are tested."""
    tested = _stretches(table) // 2 % 5 == 2
    train, test = (
        real_windows(table.schema, table.rows.where(rows & kept), window, at_most=size)
        for rows, size in ((~tested, count * 4 // 5), (tested, count // 5))
    )
    return train, test


def unseen_score(real: Split, other: Split, judge_steps: int, seed: int = 0) -> float:
    """|accuracy - 0.5| of the paper's judge on windows that overlap none it was trained on."""
    scale = RangeCodec.spanning(np.concatenate(real))
    sides = ([scale.encode(part) for part in side] for side in (real, other))
    judge = judges.paper_judge(judge_steps)
    return float(repeated(judges.held_out_score, judge, *sides, repeats=1, seed=seed)[0])


def _scores(real: Split, other: Split, judge_steps: int, seed: int) -> dict[str, float]:
    found = paper_scores(np.concatenate(real), np.concatenate(other), 1, judge_steps, seed)
    scores = {name: float(runs[0]) for name, runs in found.items()}
    return scores | {"unseen": unseen_score(real, other, judge_steps, seed)}


def sample_scores(
    table: Table, samples: np.ndarray, judge_steps: int, seed: int
) -> dict[str, float]:
    """The scores of synthetic windows, [count, steps, columns], in the data's units."""
    real = split_by_time(table, samples.shape[1], len(samples))
    train, test = np.split(samples[: sum(map(len, real))], [len(real[0])])
    return _scores(real, (train, test), judge_steps, seed)


def real_scores(
    table: Table, window: int, count: int, judge_steps: int, seed: int
) -> dict[str, float]:
    """The floor: every second stretch, or entity, plays the samples for those between."""
    odd = _stretches(table) % 2 == 1
    real, other = (split_by_time(table, window, count, kept) for kept in (~odd, odd))
    return _scores(real, other, judge_steps, seed)
