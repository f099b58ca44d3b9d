"""How the recipe's phases share a budget, and their optimiser."""

from typing import Any

import optax


def share_steps(budget: int, wanted: list[int]) -> list[int]:
    """`wanted`, scaled to sum to `budget` unless that is 0. Every phase gets a step."""
    if not budget:
        return wanted
    steps = [max(budget * part // sum(wanted), 1) for part in wanted[:-1]]
    return [*steps, max(budget - sum(steps), 1)]


def adam(
    rate: float, steps: int, *, momentum: float = 0.9, decay: float = 0.0, mask: Any = None
) -> optax.GradientTransformation:
    """AdamW, with a short warm-up and a cosine fall to a twentieth."""
    warm_up = min(steps // 10, 50)
    schedule = optax.warmup_cosine_decay_schedule(rate / 10, rate, warm_up, steps + 1, rate / 20)
    return optax.adamw(schedule, momentum, 0.99, weight_decay=decay, mask=mask)
