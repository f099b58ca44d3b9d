"""A method's phases, compiled for all devices and one corpus."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import jax
import numpy as np

from fetsgan_jax.methods.base import Method, Phase
from fetsgan_jax.runtime import hosts, own_settings
from fetsgan_jax.runtime.cache import compiled, quick_compilation, training_options
from fetsgan_jax.runtime.devices import first_copy, replicate, replicated_shapes, share
from fetsgan_jax.training.step import (
    MAX_STEPS_PER_DISPATCH,
    Examples,
    State,
    finished,
    init_state,
    make_program,
    param_shapes,
    usable_devices,
)

# A dispatch maps its working memory afresh, which can take half as long as a step of a large
# network. So it makes several steps, unless Ctrl-C would then have to wait too long.
DISPATCH_SECONDS, FEWEST_STEPS, LONGEST_DISPATCH = 1.0, 8, 4.0
ENDLESS = 2**30


def _program_of(phase: Phase) -> tuple:
    return id(phase.stages), phase.batch_size, phase.stopping


def _patient(phase: Phase) -> Phase:
    return phase._replace(stopping=phase.stopping and phase.stopping._replace(patience=ENDLESS))


class Programs:
    def __init__(self, method: Method, corpus: Examples, seed: int, past_plateaus: bool) -> None:
        """A budget that the user sets is spent `past_plateaus`, by the same programs."""
        self._own_phases = method.phases
        self.phases = tuple(map(_patient, method.phases)) if past_plateaus else method.phases
        self._devices, everywhere = jax.local_devices(), jax.devices()
        if jax.process_count() == 1:  # among several hosts, each must take part
            self._devices = everywhere = usable_devices(self.phases, everywhere)
        self._programs = [make_program(phase, everywhere) for phase in method.phases]
        self.init_key, *self._keys = jax.random.split(jax.random.key(seed), 1 + len(self.phases))
        shapes = param_shapes(method, corpus)
        self.state_shapes = [jax.eval_shape(partial(init_state, p), shapes) for p in self.phases]
        self._corpus, self._shared = corpus, share(corpus, self._devices)
        quick = quick_compilation(long_run=method.long_run) if method.fast_compile else {}
        self._options = quick | training_options()
        self._compiled: dict[int, Future[Callable]] = {}

    def compile_from(self, first: int) -> None:
        """Compiling takes as long as training on small data, so phases compile side by side."""

        @own_settings()  # in its own thread
        def compile_phase(index: int) -> Callable:
            if jax.process_count() > 1:  # only a plain call joins each host's arrays into one
                return self._programs[index]
            state = replicated_shapes(self.state_shapes[index], self._devices)
            arguments, phase = (state, self._shared, self._keys[index], 1), self._own_phases[index]
            parts = phase.stages, phase.batch_size, phase.stopping
            return compiled(self._programs[index], arguments, parts, self._options, self._devices)

        pool = ThreadPoolExecutor()
        by_program = {_program_of(self.phases[i]): x for i, x in self._compiled.items()}
        for index in range(first, len(self.phases)):
            if (program := _program_of(self.phases[index])) not in by_program:
                by_program[program] = pool.submit(compile_phase, index)
            self._compiled[index] = by_program[program]
        pool.shutdown(wait=False)

    def wait(self) -> None:
        for future in self._compiled.values():
            future.result()

    def run(
        self, index: int, state: State, longest: float = np.inf
    ) -> Iterator[tuple[State, dict[str, np.ndarray]]]:
        """To the phase's end. After a step, then after each dispatch: the state and losses."""
        program = self._compiled[index].result()
        change = self.phases[index].examples
        corpus = share(change(self._corpus), self._devices) if change else self._shared
        on_devices, count = replicate(state, self._devices), 1
        while not finished(self.phases[index], state):
            before, dispatched = int(state.step), time.monotonic()
            (count,) = hosts.largest(min(count, MAX_STEPS_PER_DISPATCH))
            on_devices, history = program(on_devices, corpus, self._keys[index], count)
            state, history = first_copy((on_devices, history))
            elapsed, count = time.monotonic() - dispatched, int(state.step) - before
            yield state, {name: values[:count] for name, values in history.items()}
            rate = count / elapsed
            seconds = min(DISPATCH_SECONDS * max(FEWEST_STEPS / rate, 1), longest, LONGEST_DISPATCH)
            count = max(int(rate * seconds), 1)
