"""The host's side of training: dispatch, log, checkpoint and resume."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.windows import Corpus
from fetsgan_jax.errors import DivergedError
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.runtime import first_copy, replicate
from fetsgan_jax.training import logs
from fetsgan_jax.training.checkpoints import Checkpoints
from fetsgan_jax.training.step import (
    MAX_STEPS_PER_DISPATCH,
    calibrated,
    finished,
    init_params,
    init_state,
    make_program,
    result,
)

DISPATCH_SECONDS = 1.0
# Adam's steps are bounded, so a run that has blown up may never reach infinity.
LOSS_LIMIT = 1e8


class Trained(NamedTuple):
    params: Params
    steps: int
    seconds: float  # over all sittings, compilation included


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
            f"{saved}, is kept. Lower config.train.learning_rate and use a new --workdir."
        )


def train(
    method: Method, corpus: Corpus, config: ConfigDict, workdir: Path, identity: dict[str, Any]
) -> Trained:
    """Runs the method's phases, from the newest checkpoint in `workdir` where there is one."""
    checkpoints = Checkpoints(workdir / "checkpoints", identity)
    latest = checkpoints.latest()
    start = latest or {"phase": 0, "step": 0, "seconds": 0.0}
    began = time.monotonic() - start["seconds"]
    devices = jax.local_devices()
    programs = [make_program(phase, devices) for phase in method.phases]
    init_key, *phase_keys = jax.random.split(jax.random.key(config.seed), 1 + len(programs))

    if latest:
        shapes = jax.eval_shape(lambda: init_params(method, corpus, init_key))
        phase = method.phases[start["phase"]]
        state = checkpoints.restore(jax.eval_shape(lambda p: init_state(phase, p), shapes))
    else:
        state = init_state(method.phases[0], init_params(method, corpus, init_key))
    step = saved_step = start["step"]
    saved_at = time.monotonic()

    def save(index: int) -> None:
        nonlocal saved_step, saved_at
        checkpoints.save(state, phase=index, step=step, seconds=time.monotonic() - began)
        saved_step, saved_at = step, time.monotonic()

    save(start["phase"])
    shared_corpus = replicate(corpus, devices)
    total = sum(phase.steps for phase in method.phases)
    with (
        _stop_requests() as stop,
        logs.loss_log(workdir, resumed_at=step, every=config.train.log_every) as record,
        logs.progress_bar(total, step) as show,
    ):
        for index in range(start["phase"], len(programs)):
            phase = method.phases[index]
            if index > start["phase"]:
                state = init_state(phase, result(state))
            on_devices, count = replicate(state, devices), 1
            while not finished(phase, state):
                count, before = min(count, MAX_STEPS_PER_DISPATCH), int(state.step)
                dispatched = time.monotonic()
                on_devices, history = programs[index](
                    on_devices, shared_corpus, phase_keys[index], count
                )
                state, history = first_copy((on_devices, history))
                elapsed = time.monotonic() - dispatched
                count = int(state.step) - before
                history = {name: values[:count] for name, values in history.items()}
                _require_sane(history, state.params, step, saved_step)
                record(step, history)
                step += count
                show(sum(p.steps for p in method.phases[:index]) + int(state.step), phase.name)
                stopping = stop.is_set()
                if stopping or time.monotonic() - saved_at >= config.train.checkpoint_seconds:
                    save(index)
                if stopping:
                    raise KeyboardInterrupt(f"Saved step {step}. The same command resumes.")
                count = max(int(count * DISPATCH_SECONDS / elapsed), 1)
        save(index)
    finished_before = start["step"] == step
    params = calibrated(method, result(state), corpus, init_key)
    return Trained(params, step, start["seconds"] if finished_before else time.monotonic() - began)
