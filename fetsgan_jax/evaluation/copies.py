"""Whether synthetic windows lie nearer to real ones than unseen real windows do.

A copy is much nearer to one real window than to any other, so nearness is the ratio of the distance
to the nearest window over that to the next which does not overlap it. This needs no scale, and a
flat or common pattern, which is near to many, does not count.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from fetsgan_jax.evaluation.samples import Sample, Scale
from fetsgan_jax.evaluation.scores import Score
from fetsgan_jax.runtime.cache import cached_jit

PROBES, PIECE, EXACT_ROWS = 384, 6, 3
SINGLE_COLUMNS, MAX_FEATURES = 16, 256
CHANCE = 0.02  # of unseen real windows count as near
MATTERS = 0.05


class View(NamedTuple):
    name: str
    steps: int
    features: Callable[[np.ndarray], np.ndarray]  # of [windows, steps, columns]


@cached_jit
@jax.default_matmul_precision("highest")
def nearness(
    probes: jax.Array, own: jax.Array, corpus: jax.Array, starts: jax.Array, steps: int
) -> tuple[jax.Array, jax.Array]:
    """Each probe's ratio, 0 for a copy, and its nearest window's first row.

    `starts` are the corpus's first rows. Windows that overlap a probe's `own` row are left out.
    """
    sizes = jnp.square(corpus).sum(1)

    def one(probe: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        x, row = probe
        distances = jnp.where(
            jnp.abs(starts - row) < steps, jnp.inf, x @ x + sizes - 2 * corpus @ x
        )
        first = distances.min()
        nearest = jnp.where(distances == first, starts, -1).max()
        second = jnp.where(jnp.abs(starts - nearest) < steps, jnp.inf, distances).min()
        dust = 1e-5 * (x @ x) + 1e-6
        return jnp.sqrt(jnp.maximum(first, dust) / jnp.maximum(second, dust)), nearest

    return jax.lax.map(one, (probes, own), batch_size=64)


def _shape(x: np.ndarray) -> np.ndarray:
    """Without level or size, so that a copy which was moved or stretched is still one."""
    x = x - x.mean(1, keepdims=True)
    return x / (x.std(1, keepdims=True) + 1e-6)


def _moves(x: np.ndarray) -> np.ndarray:
    return _shape(np.diff(x, axis=1))


def _views(scale: Scale) -> Iterator[View]:
    yield View("whole windows", scale.window, _shape)
    yield View(
        "whole windows' values",
        scale.window,
        lambda x: np.where(scale.wanders, _shape(x), x.clip(-20, 20)),
    )
    yield View("whole windows' changes", scale.window, _moves)
    if scale.window > PIECE:
        # One column's few changes are soon matched by chance.
        steps = min(max(PIECE, 2 + 10 // len(scale.names)), scale.window)
        yield View("short pieces", steps, _moves)
    for i, name in enumerate(scale.names[:SINGLE_COLUMNS] if len(scale.names) > 1 else ()):
        yield View(f"the column {name}", scale.window, lambda x, i=i: _shape(x[..., [i]]))  # type: ignore[misc]


def _flat(view: View, sample: Sample, starts: np.ndarray) -> np.ndarray:
    def part(picks: np.ndarray) -> np.ndarray:
        x = view.features(sample.windows(picks, view.steps)).reshape(len(picks), -1)
        if x.shape[1] <= MAX_FEATURES:
            return x
        mixing = np.random.default_rng(0).normal(size=(x.shape[1], MAX_FEATURES)).astype(np.float32)
        return x @ mixing / x.shape[1] ** 0.5  # random directions keep distances

    return np.concatenate(
        [part(picks) for picks in np.array_split(starts, 1 + len(starts) // 8192)]
    )


def _ratios(
    view: View, corpus: Sample, *sides: Sample
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each side: its probes' first rows, their ratios, and their nearest windows' rows."""
    starts, found = corpus.starts(view.steps), []
    features = jnp.asarray(_flat(view, corpus, starts))
    for side in sides:
        rows = side.starts(view.steps, apart=True, most=PROBES)
        padded = np.resize(rows, PROBES)  # one shape compiles once
        own = padded if side is corpus else np.full(PROBES, -(2**30))
        ratios, nearest = nearness(_flat(view, side, padded), own, features, starts, view.steps)
        found.append(
            (rows, np.nan_to_num(ratios[: len(rows)], nan=1), np.asarray(nearest[: len(rows)]))
        )
    return found


def _excess(name: str, near: np.ndarray, chance: np.ndarray, matters: float = MATTERS) -> Score:
    value, reference = float(near.mean()), float(chance.mean())
    usual = min(max(reference, CHANCE), 0.5)
    margin = matters + 3 * float(np.sqrt(usual * (1 / len(near) + 1 / len(chance))))
    errors = [float(x.std() / len(x) ** 0.5) for x in (near, chance)]
    return Score(
        value,
        errors[0],
        reference,
        errors[1],
        reference + margin,
        value > reference + margin,
        (name,),
    )


def _worst(scores: list[Score]) -> Score:
    scores = sorted(scores, key=lambda score: score.limit - score.value)
    failing = tuple(score.columns[0] for score in scores if score.failed)
    return dataclasses.replace(scores[0], columns=failing or scores[0].columns)


def copy_scores(
    scale: Scale, real: Sample, synthetic: Sample, unseen: Sample | None
) -> tuple[dict[str, Score], tuple[int, int]]:
    """Also the first rows of the synthetic window that is most like a real one, and of that one."""
    found, pair = [], (0, 0)
    for view in _views(scale):
        (rows, ratios, nearest), *references = _ratios(
            view, real, synthetic, real, *filter(None, [unseen])
        )
        chance = np.concatenate([reference[1] for reference in references])
        near = min(np.quantile(chance, CHANCE), 0.999)
        found.append(_excess(view.name, ratios <= near, chance <= near))
        if len(found) == 1:
            pair = int(rows[ratios.argmin()]), int(nearest[ratios.argmin()])
    groups = {"whole": "copied_windows", "short": "copied_pieces", "the c": "copied_columns"}
    scores = {
        name: [s for s in found if s.columns[0].startswith(lead)] for lead, name in groups.items()
    }
    return {name: _worst(own) for name, own in scores.items() if own}, pair


def exact_copies(real: list[np.ndarray], synthetic: list[np.ndarray]) -> Score:
    """Runs of rows that the real table has, against how often it repeats its own. It reads all."""
    runs = []
    for table in (real, synthetic):
        rows = np.zeros(len(table[0]), np.uint64)
        for column in table:
            rows = pd.util.hash_array(rows ^ pd.util.hash_array(column.astype(np.float32)))
        count = max(len(rows) - EXACT_ROWS + 1, 1)
        runs.append(
            pd.Series(
                sum(
                    rows[i : i + count] * np.uint64(2 * i + 3)
                    for i in range(min(EXACT_ROWS, len(rows)))
                )
            )
        )
    return _excess(
        "runs of whole rows",
        runs[1].isin(runs[0]).to_numpy(),
        runs[0].duplicated(keep=False).to_numpy(),
    )


def repetition(scale: Scale, real: Sample, synthetic: Sample) -> Score:
    """The share of windows that have a near twin in their own set."""
    steps, view = scale.window, next(_views(scale))
    closest = []
    for sample in (real, synthetic):
        rows = sample.starts(steps, apart=True, most=PROBES)
        if len(sample.starts(steps, apart=True)) < 3:
            return Score(0.0, 0.0, 0.0, 0.0, 1.0, False)
        twins = _ratios(view, sample, sample)[0][2]
        a, b = sample.windows(rows), sample.windows(twins)
        closest.append(
            np.sqrt(np.square(_shape(a) - _shape(b)).mean((1, 2)) + np.square(a - b).mean((1, 2)))
        )
    # A larger set has nearer twins by chance, most of all where few numbers describe a series.
    crowding = min(len(real.values) / len(synthetic.values), 1) ** 0.5
    near = 0.25 * crowding * np.median(closest[0]) + 1e-6
    return _excess("", closest[1] <= near, closest[0] <= near, matters=0.3)
