"""The host's side of training: dispatch, log, checkpoint and resume."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.errors import DivergedError
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.runtime import hosts
from fetsgan_jax.storage.migrations import FORMAT_VERSION
from fetsgan_jax.training import budget, logs
from fetsgan_jax.training.checkpoints import Checkpoints
from fetsgan_jax.training.programs import Programs
from fetsgan_jax.training.step import Examples, State, finished, init_params, init_state, result

# Adam's steps are bounded, so a run that has blown up may never reach infinity.
LOSS_LIMIT = 1e8


class Trained(NamedTuple):
    params: Params
    # `steps` made; their `budget`, 0 where the method chose; and `seconds` over all sittings
    facts: dict[str, Any]


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Holds back the first Ctrl-C or SIGTERM, so that the loop can save. A second acts at once."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        requested.set()
        restore()

    for number in before:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        restore()


def _require_sane(history: dict[str, np.ndarray], params: Params, done: int, saved: int) -> None:
    problems = [
        (done + int(np.argmax(bad)) + 1, f"the {name} loss is {values[bad][0]:.3g}")
        for name, values in history.items()
        if (bad := ~(np.abs(values) < LOSS_LIMIT)).any()
    ]
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params)):
        problems.append((done + len(next(iter(history.values()))), "the weights are not finite"))
    if problems:
        step, problem = min(problems)
        raise DivergedError(
            f"Training diverged at step {step}: {problem}. The last good checkpoint, of step "
            f"{saved}, is kept. Lower config.train.learning_rate and start again in a new folder."
        )


def train(
    method: Method,
    corpus: Examples,
    config: ConfigDict,
    workdir: Path,
    identity: dict[str, Any],
    spent: float = 0.0,
    say: Callable[[str], None] = print,
) -> Trained:
    """Runs the method's phases, from the newest checkpoint in `workdir` where there is one.

    `spent` seconds of `config.train.minutes` go to other work than training.
    """
    budgeted = bool(config.train.steps or config.train.minutes)
    programs = Programs(method, corpus, config.seed, past_plateaus=budgeted)
    with Checkpoints(workdir / "checkpoints", identity).locked() as checkpoints:
        if (saved := checkpoints.latest(say)) is None:
            state, saved = _begin(method, corpus, programs, config, spent)
            checkpoints.save(state, saved)
        else:
            state = checkpoints.restore(programs.state_shapes[saved["phase"]])
        return _finish(programs, checkpoints, state, saved, config)


def _begin(
    method: Method, corpus: Examples, programs: Programs, config: ConfigDict, spent: float
) -> tuple[State, dict[str, Any]]:
    began, steps = time.monotonic(), config.train.steps
    programs.compile_from(0)
    params = init_params(method, corpus, programs.init_key)
    if config.train.minutes:
        steps = budget.steps_until(began + 60 * config.train.minutes - spent, programs, params)
    state = init_state(budget.share_out(programs.phases, steps)[0], params)
    progress = {"phase": 0, "step": 0, "budget": steps, "seconds": time.monotonic() - began}
    return state, progress | {"began_in": FORMAT_VERSION, "pinned": []}


def _finish(
    programs: Programs,
    checkpoints: Checkpoints,
    state: State,
    saved: dict[str, Any],
    config: ConfigDict,
) -> Trained:
    began, step, start = time.monotonic() - saved["seconds"], saved["step"], saved["phase"]
    phases, workdir = (
        budget.share_out(programs.phases, saved["budget"]),
        checkpoints.directory.parent,
    )
    first = start + bool(finished(phases[start], state))
    programs.compile_from(first)

    def save(index: int) -> None:
        saved.update(phase=index, step=step, seconds=time.monotonic() - began)
        checkpoints.save(state, saved)

    total, shown = sum(phase.steps for phase in phases), config.train.progress and hosts.leads()
    with (
        _stop_requests() as stop,
        logs.loss_log(workdir, step, config.train.log_every, config.train.tensorboard) as record,
        logs.progress_bar(total, step, shown) as show,
    ):
        for index in range(first, len(phases)):
            if index > start:
                state = init_state(phases[index], result(state))
            for state, history in programs.run(index, state):  # noqa: B020
                _require_sane(history, state.params, step, saved["step"])
                record(step, history)
                step += len(next(iter(history.values())))
                show(sum(p.steps for p in phases[:index]) + int(state.step), phases[index].name)
                overdue = time.monotonic() - began - saved["seconds"]
                stopping, due = hosts.largest(
                    stop.is_set(), overdue >= config.train.checkpoint_seconds
                )
                if stopping or due:
                    save(index)
                if stopping:
                    raise KeyboardInterrupt(f"Saved step {step}. The same command resumes.")
        if step > saved["step"]:
            save(len(phases) - 1)
    facts = {"steps": step, "budget": saved["budget"], "seconds": round(saved["seconds"], 1)}
    return Trained(result(state), facts)
