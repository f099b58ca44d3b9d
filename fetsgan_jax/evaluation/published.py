"""The published scores of synthetic windows against real ones, each over repeated judges."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.evaluation import judges
from fetsgan_jax.runtime.cache import cached_jit, training_options

COMMON_FORECAST_STEPS = 5000


@cache
def _mapped(evaluator: Callable, judge: judges.Judge, devices: tuple) -> Callable:
    # On a CPU, judges run faster one to a core than vectorised on one.
    mesh, apart = jax.sharding.Mesh(np.array(devices), "judge"), jax.P("judge")
    mapped = jax.shard_map(
        lambda keys, *sets: evaluator(keys[0], *sets, judge=judge)[None],
        mesh=mesh,
        in_specs=(apart, jax.P(), jax.P()),
        out_specs=apart,
        check_vma=False,
    )
    return cached_jit(mapped, training_options, list(devices))


def repeated(
    evaluator: Callable,
    judge: judges.Judge,
    first: Any,
    second: Any,
    *,
    repeats: int,
    seed: int = 0,
) -> np.ndarray:
    """`evaluator(key, first, second, judge=judge)` for `repeats` keys, over all devices."""
    devices = jax.local_devices()[:repeats]
    keys = jax.random.split(jax.random.key(seed), (-(-repeats // len(devices)), len(devices)))
    mapped = _mapped(evaluator, judge, tuple(devices))
    return np.concatenate([np.asarray(mapped(row, first, second)) for row in keys])[:repeats]


def summary(runs: np.ndarray) -> dict[str, float | None]:
    if np.isnan(runs).any():
        return {"mean": None, "std": None}
    std = round(float(runs.std(ddof=1)), 5) if len(runs) > 1 else None
    return {"mean": round(float(runs.mean()), 5), "std": std}


def _scaled(real: np.ndarray, synthetic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen = ~np.isnan(real).all((0, 1)) & ~np.isnan(synthetic).all((0, 1))
    scale = RangeCodec.spanning(real[..., seen])
    return scale.encode(real[..., seen]), scale.encode(synthetic[..., seen])


def paper_scores(
    real: np.ndarray, synthetic: np.ndarray, repeats: int, judge_steps: int, seed: int = 0
) -> dict[str, np.ndarray]:
    """Each judge's result. Both are [count, steps, columns] in any units, padded with NaN."""
    real, synthetic = _scaled(real, synthetic)
    run, judge = partial(repeated, repeats=repeats, seed=seed), judges.paper_judge(judge_steps)
    errors = run(judges.predictive_errors, judge, synthetic, real)
    return {
        "discriminative": run(judges.discriminative_score, judge, real, synthetic[: len(real)]),
        **{f"mae_{ahead}_step": errors[:, i] for i, ahead in enumerate(judges.HORIZONS)},
    }


def common_scores(real: np.ndarray, synthetic: np.ndarray, repeats: int) -> dict[str, np.ndarray]:
    """The same for TimeGAN's protocol."""
    real, synthetic = ((x + 1) / 2 for x in _scaled(real, synthetic[: len(real)]))
    run, judge = partial(repeated, repeats=repeats), judges.common_judge(real.shape[-1])
    scores = {"common_discriminative": run(judges.discriminative_score, judge, real, synthetic)}
    if real.shape[-1] > 1:
        scores["common_predictive"] = run(
            judges.last_column_error, judge._replace(steps=COMMON_FORECAST_STEPS), synthetic, real
        )
    return scores


def published_scores(
    real: np.ndarray, synthetic: np.ndarray, *, repeats: int, judge_steps: int
) -> dict[str, Any]:
    scores = paper_scores(real, synthetic, repeats, judge_steps) | common_scores(
        real, synthetic, repeats
    )
    return {name: summary(runs) for name, runs in scores.items()}
