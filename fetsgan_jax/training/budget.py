"""How a budget in steps is shared among phases, and how one in minutes becomes steps."""

import bisect
import time

from fetsgan_jax.methods.base import Params, Phase
from fetsgan_jax.runtime import hosts
from fetsgan_jax.training.programs import ENDLESS, Programs
from fetsgan_jax.training.step import init_state

TRIAL_SHARE, LONGEST_TRIAL = 0.08, 15.0  # of the time left, and in seconds
COMPILING_AFTERWARDS = 0.3  # sampling and scoring compile in about this share of training's time
LEAST_SHARE = 0.1  # of the method's own steps, however little time is left


def share_out(phases: tuple[Phase, ...], budget: int) -> tuple[Phase, ...]:
    """In proportion to the steps that each wants; 0 gives each just those.

    Steps beyond that go to watched phases alone, as an unwatched one would learn rows by heart.
    """
    if not budget:
        return phases
    watching = any(phase.stopping for phase in phases) and budget > sum(p.steps for p in phases)
    # A phase with examples of its own may train on those that it is scored by.
    fixed = {
        i: p.steps for i, p in enumerate(phases) if watching and (p.examples or not p.stopping)
    }
    shared = {i: p.steps for i, p in enumerate(phases) if i not in fixed}
    left = budget - sum(fixed.values())
    steps = fixed | {i: max(left * part // sum(shared.values()), 1) for i, part in shared.items()}
    last = max(shared)
    steps[last] = max(steps[last] + budget - sum(steps.values()), 1)
    return tuple(phase._replace(steps=steps[i]) for i, phase in enumerate(phases))


def steps_until(deadline: float, programs: Programs, params: Params) -> int:
    """The budget that ends at `deadline`, from a trial of each phase whose result is dropped."""
    began = time.monotonic()
    programs.wait()
    deadline -= COMPILING_AFTERWARDS * (time.monotonic() - began)
    phases = programs.phases
    trial = min(TRIAL_SHARE * (deadline - time.monotonic()), LONGEST_TRIAL) / len(phases)
    costs = [_seconds_per_step(programs, i, params, max(trial, 0.2)) for i in range(len(phases))]

    def seconds(budget: int) -> float:
        return sum(p.steps * cost for p, cost in zip(share_out(phases, budget), costs, strict=True))

    fits = bisect.bisect(range(1, ENDLESS), deadline - time.monotonic(), key=seconds)
    least = LEAST_SHARE * sum(phase.steps for phase in phases) * any(p.stopping for p in phases)
    return hosts.largest(max(fits, int(least), 1))[0]


def _seconds_per_step(programs: Programs, index: int, params: Params, seconds: float) -> float:
    phase = programs.phases[index]._replace(steps=ENDLESS)
    start = init_state(phase, params)
    next(programs.run(index, start))  # the first call pays for setting up
    marks = [(0, time.monotonic())]
    for state, _ in programs.run(index, start, seconds / 2):
        marks.append((int(state.step), time.monotonic()))
        if hosts.largest(len(marks) > 3 and marks[-1][1] - marks[1][1] > seconds)[0]:
            break
    # Step 1 is scored; the dispatch after it is too short to time well.
    (first, since), (last, until) = marks[2], marks[-1]
    if not phase.stopping:
        return (until - since) / (last - first)
    every, scored_step = phase.stopping.every, marks[1][1] - marks[0][1]
    scorings = last // every - first // every
    step = (until - since - scorings * scored_step) / (last - first - scorings)
    return step + (scored_step - step) / every
