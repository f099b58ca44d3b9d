"""The published scores of synthetic windows against real ones, each over repeated judges."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.evaluation import judges


def repeated(
    evaluator: Callable, first: Any, second: Any, *, repeats: int, seed: int = 0
) -> np.ndarray:
    """`evaluator(key, first, second)` for `repeats` keys, shared out over the local devices."""
    devices = jax.local_devices()[:repeats]
    keys = jax.random.split(jax.random.key(seed), (-(-repeats // len(devices)), len(devices)))
    mapped = jax.pmap(evaluator, in_axes=(0, None, None), devices=devices)
    return np.concatenate([np.asarray(mapped(row, first, second)) for row in keys])[:repeats]


def summary(runs: np.ndarray) -> dict[str, float | None]:
    if np.isnan(runs).any():
        return {"mean": None, "std": None}
    std = round(float(runs.std(ddof=1)), 5) if len(runs) > 1 else None
    return {"mean": round(float(runs.mean()), 5), "std": std}


def published_scores(
    real: np.ndarray, synthetic: np.ndarray, *, repeats: int, judge_steps: int, seed: int = 0
) -> dict[str, Any]:
    """Both are [count, steps, columns] in the original units, padded with NaN."""
    scale = RangeCodec.spanning(real)
    real, synthetic = scale.encode(real), scale.encode(synthetic)
    run = partial(repeated, repeats=repeats, seed=seed)
    paper, common = judges.paper_judge(judge_steps), judges.common_judge(real.shape[-1])
    as_many = synthetic[: len(real)]
    errors = run(partial(judges.predictive_errors, judge=paper), synthetic, real)
    return {
        "discriminative": summary(
            run(partial(judges.discriminative_score, judge=paper), real, as_many)
        ),
        "common_discriminative": summary(
            run(
                partial(judges.discriminative_score, judge=common),
                (real + 1) / 2,
                (as_many + 1) / 2,
            )
        ),
        **{f"mae_{ahead}_step": summary(errors[:, i]) for i, ahead in enumerate(judges.HORIZONS)},
    }
