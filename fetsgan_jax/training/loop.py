"""The host's side of training: dispatch, log, checkpoint and resume."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.windows import Corpus
from fetsgan_jax.errors import DivergedError
from fetsgan_jax.methods.base import Method, Params
from fetsgan_jax.runtime import first_copy, replicate, replicated_shapes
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

    shapes = jax.eval_shape(lambda c, key: method.init(key, c.draw(key[None])), corpus, init_key)
    state_shapes = [jax.eval_shape(partial(init_state, phase), shapes) for phase in method.phases]
    if latest:
        state = checkpoints.restore(state_shapes[start["phase"]])
    shared_corpus, step, saved = replicate(corpus, devices), start["step"], dict(start)

    def compiled(index: int) -> Callable:
        state = replicated_shapes(state_shapes[index], devices)
        return programs[index].lower(state, shared_corpus, phase_keys[index], 1).compile()

    def save(index: int) -> None:
        if step > saved["step"] or not (latest or step):
            saved.update(phase=index, step=step, seconds=time.monotonic() - began)
            checkpoints.save(state, **saved)

    first = start["phase"] + bool(latest and finished(method.phases[start["phase"]], state))
    # Compiling takes as long as training on small data, so all phases compile side by side.
    pool = ThreadPoolExecutor()
    ready = {index: pool.submit(compiled, index) for index in range(first, len(programs))}
    pool.shutdown(wait=False)
    if not latest:
        state = init_state(method.phases[0], init_params(method, corpus, init_key))
        save(0)
    total = sum(phase.steps for phase in method.phases)
    with (
        _stop_requests() as stop,
        logs.loss_log(workdir, resumed_at=step, every=config.train.log_every) as record,
        logs.progress_bar(total, step) as show,
    ):
        for index, program in ready.items():
            phase = method.phases[index]
            if index > start["phase"]:
                state = init_state(phase, result(state))
            on_devices, count = replicate(state, devices), 1
            while not finished(phase, state):
                count, before = min(count, MAX_STEPS_PER_DISPATCH), int(state.step)
                dispatched = time.monotonic()
                on_devices, history = program.result()(
                    on_devices, shared_corpus, phase_keys[index], count
                )
                state, history = first_copy((on_devices, history))
                elapsed = time.monotonic() - dispatched
                count = int(state.step) - before
                history = {name: values[:count] for name, values in history.items()}
                _require_sane(history, state.params, step, saved["step"])
                record(step, history)
                step += count
                show(sum(p.steps for p in method.phases[:index]) + int(state.step), phase.name)
                stopping = stop.is_set()
                if (
                    stopping
                    or time.monotonic() - began - saved["seconds"]
                    >= config.train.checkpoint_seconds
                ):
                    save(index)
                if stopping:
                    raise KeyboardInterrupt(f"Saved step {step}. The same command resumes.")
                count = max(int(count * DISPATCH_SECONDS / elapsed), 1)
        save(len(programs) - 1)
    params = calibrated(method, result(state), corpus, init_key)
    return Trained(params, step, saved["seconds"])
