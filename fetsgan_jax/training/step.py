"""The training state, and the compiled program that advances it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from fetsgan_jax.data.windows import Batch, Corpus
from fetsgan_jax.errors import InputError
from fetsgan_jax.methods.base import Method, Params, Phase, Stage, Update
from fetsgan_jax.methods.noise import example_keys, split
from fetsgan_jax.runtime.cache import cached_jit
from fetsgan_jax.runtime.devices import BATCH_AXIS

MAX_STEPS_PER_DISPATCH = 1024
CALIBRATION_WINDOWS = 1024
UNOPTIMISED = {"xla_backend_optimization_level": 0}  # for a program that runs once

Terms = dict[str, jax.Array]


class Examples(Protocol):
    """Training data: a tree of arrays that draws an example for each key, on the device."""

    def draw(self, keys: jax.Array) -> Any: ...


class Averaged(NamedTuple):
    average: Params
    best: Params
    best_score: Any
    stale: Any  # scorings since the best


class State(NamedTuple):
    step: Any  # steps done in this phase
    steps: Any  # steps that it is to make
    params: Params
    optimizers: tuple[tuple[optax.OptState, ...], ...]  # by stage, then by update
    watched: Averaged | None = None
    pace: Any = None
    keeps_last: Any = None


def _init(init: Callable, corpus: Examples, key: jax.Array) -> Params:
    return init(key, corpus.draw(key[None]))


def param_shapes(method: Method, corpus: Examples) -> Params:
    return jax.eval_shape(partial(_init, method.init), corpus, jax.random.key(0))


def init_params(method: Method, corpus: Examples, key: jax.Array) -> Params:
    return cached_jit(partial(_init, method.init), UNOPTIMISED.copy)(corpus, key)


def calibrated(method: Method, params: Params, corpus: Corpus, key: jax.Array) -> Params:
    if (calibrate := method.calibrate) is None:
        return params

    def run(params: Params, corpus: Corpus, key: jax.Array) -> Params:
        picks = jax.random.permutation(key, len(corpus.starts))[:CALIBRATION_WINDOWS]
        return calibrate(params, corpus.gather(picks, corpus.window), example_keys(key, picks))

    return jax.device_get(cached_jit(run)(params, corpus, key))


def _init_optimizers(stages: tuple[Stage, ...], params: Params) -> tuple:
    return tuple(
        tuple(update.optimizer.init(_own(params, update)) for update in stage.updates)
        for stage in stages
    )


def init_state(phase: Phase, params: Params) -> State:
    """The state at a phase's start."""
    initial = cached_jit(partial(_init_optimizers, phase.stages), UNOPTIMISED.copy)
    optimizers = initial(params)
    watched = Averaged(params, params, np.float32(np.inf), np.int32(0)) if phase.stopping else None
    pace = None if phase.pace is None else np.float32(phase.pace)
    keeps_last = None if phase.keeps_last is None else np.bool_(phase.keeps_last)
    return State(np.int32(0), np.int32(phase.steps), params, optimizers, watched, pace, keeps_last)


def finished(phase: Phase, state: State) -> Any:
    out_of_steps = state.step >= state.steps
    if phase.stopping and state.watched:
        return out_of_steps | (state.watched.stale >= phase.stopping.patience)
    return out_of_steps


def result(state: State) -> Params:
    """The weights that a finished phase hands on."""
    return state.watched.best if state.watched else state.params


def _own(tree: Params, update: Update) -> Params:
    return {group: tree[group] for group in update.groups}


def _average_over_devices(tree: Any, axis: str | None) -> Any:
    if axis is None:
        return tree
    flat, unflatten = ravel_pytree(tree)  # one all-reduce, not one for each array
    return unflatten(jax.lax.pmean(flat, axis))


def gradients(
    stage: Stage, params: Params, batch: Batch, keys: jax.Array, axis: str | None = None
) -> tuple[list[Params], Terms]:
    """Each update's gradient and each term's value over the whole batch, from one forward pass."""

    def shares(params: Params) -> Terms:
        terms = stage.terms(params, batch, keys)
        sizes = {name: jax.lax.stop_gradient(term.size) for name, term in terms.items()}
        sizes = _average_over_devices(sizes, axis)
        return {name: term.total / jnp.maximum(sizes[name], 1e-9) for name, term in terms.items()}

    terms, linear = jax.linearize(shares, params)

    def gradient(update: Update) -> Params:
        # Transposing one loss alone drops the other losses' backward passes; `vjp` would run
        # them on zeros.
        def loss(tangent: Params) -> jax.Array:
            changes = linear(tangent)
            return jnp.stack([w * changes[name] for name, w in update.loss.items()]).sum()

        return _own(jax.linear_transpose(loss, params)(jnp.float32(1))[0], update)

    return _average_over_devices(([gradient(update) for update in stage.updates], terms), axis)


def _apply(
    update: Update,
    state: State,
    params: Params,
    optimizer: optax.OptState,
    gradient: Params,
    terms: Terms,
) -> tuple[Params, optax.OptState]:
    before = _own(params, update), optimizer
    change, optimizer = update.optimizer.update(gradient, optimizer, before[0])
    if update.schedule is not None:
        change = optax.tree.scale(update.schedule(state.step, state.steps), change)
    if state.pace is not None:
        change = optax.tree.scale(state.pace, change)
    after = optax.apply_updates(before[0], change), optimizer
    if update.gate is not None:
        after = optax.tree.where(update.gate(terms), after, before)
    return params | after[0], after[1]


def _observe(phase: Phase, state: State, corpus: Examples, key: jax.Array) -> State:
    """Every device scores the same whole batch, so that all of them stop together."""
    stopping, watched = phase.stopping, state.watched
    if stopping is None or watched is None:
        return state
    rate = jnp.maximum(1 - stopping.decay, 9 / (8 + state.step))  # early weights are soon forgotten
    average = jax.tree.map(lambda old, new: old + rate * (new - old), watched.average, state.params)

    def score(watched: Averaged) -> Averaged:
        draw_keys, keys = split(example_keys(key, jnp.arange(stopping.batch_size)), 2)
        scored = stopping.view(corpus) if stopping.view else corpus
        found = stopping.score(average, scored.draw(draw_keys), keys)
        if state.keeps_last is not None:  # then every score is a new best
            found = jnp.where(state.keeps_last, -state.step, found)
        kept = optax.tree.where(
            found < watched.best_score + stopping.tolerance, average, watched.best
        )
        stale = jnp.where(found < watched.best_score, 0, watched.stale + 1)
        return Averaged(average, kept, jnp.fmin(found, watched.best_score), stale)

    # After the first step too, so that a phase that only does harm is undone.
    due = (state.step % stopping.every == 0) | (state.step == 1) | (state.step == state.steps)
    watched = jax.lax.cond(due, score, lambda same: same, watched._replace(average=average))
    return state._replace(watched=watched)


def make_step(
    phase: Phase, axis: str | None = None
) -> Callable[[State, Examples, jax.Array], tuple[State, Terms]]:
    """A pure `step(state, corpus, key)` that draws its batches and makes all of a step's updates.

    Pass the same key at every step: draws derive from it, the step and the example's index in the
    whole batch. Under a mapped `axis`, each device takes its share of the batch.
    """

    def step(state: State, corpus: Examples, key: jax.Array) -> tuple[State, Terms]:
        if axis is None:
            indices = jnp.arange(phase.batch_size)
        else:
            share = phase.batch_size // jax.lax.axis_size(axis)
            indices = jax.lax.axis_index(axis) * share + jnp.arange(share)

        def run_stage(stage: Stage, carry: tuple, key: jax.Array) -> tuple[tuple, Terms]:
            def once(carry: tuple, key: jax.Array) -> tuple[tuple, Terms]:
                params, optimizers = carry[0], list(carry[1])
                draw_keys, keys = split(example_keys(key, indices), 2)
                found, terms = gradients(stage, params, corpus.draw(draw_keys), keys, axis)
                for i, update in enumerate(stage.updates):
                    params, optimizers[i] = _apply(
                        update, state, params, optimizers[i], found[i], terms
                    )
                return (params, tuple(optimizers)), terms

            carry, terms = jax.lax.scan(once, carry, jax.random.split(key, stage.repeats))
            return carry, jax.tree.map(jnp.mean, terms)

        stage_keys = jax.random.split(jax.random.fold_in(key, state.step), len(phase.stages))
        params, optimizers = state.params, list(state.optimizers)
        terms: Terms = {}
        for i, stage in enumerate(phase.stages):
            (params, optimizers[i]), found = run_stage(
                stage, (params, optimizers[i]), stage_keys[i]
            )
            terms |= found
        state = state._replace(step=state.step + 1, params=params, optimizers=tuple(optimizers))
        return _observe(phase, state, corpus, key), terms

    return step


def usable_devices(phases: tuple[Phase, ...], devices: list[jax.Device]) -> list[jax.Device]:
    """As many of the first `devices` as can take equal shares of every batch."""
    common = math.gcd(*(phase.batch_size for phase in phases))
    return devices[: max(count for count in range(1, len(devices) + 1) if common % count == 0)]


def check_shares(batch_size: int, devices: int) -> None:
    if batch_size % devices:
        raise InputError(
            f"config.train.batch_size={batch_size} cannot give {devices} devices equal shares. "
            f"Set it to a multiple of {devices}, such as {(batch_size // devices + 1) * devices}."
        )


def make_program(phase: Phase, devices: list[jax.Device]) -> Any:
    """`program(state, corpus, key, count)` makes `count` steps on replicated state and corpus.

    It stops early where the phase finishes, and goes on past a plateau if called again.
    It returns the state, and each term at each step made, in [devices, MAX_STEPS_PER_DISPATCH].
    The count is in no shape, so the program compiles once.
    """
    check_shares(phase.batch_size, len(devices))
    step = jax.jit(make_step(phase, BATCH_AXIS))  # traced once, for both uses below

    def program(state: State, corpus: Examples, key: jax.Array, count: int) -> tuple[State, Terms]:
        first, past_plateau = state.step, finished(phase, state)

        def goes_on(carry: tuple[State, Terms]) -> jax.Array:
            has_steps = carry[0].step < jnp.minimum(first + count, state.steps)
            return has_steps & (past_plateau | ~finished(phase, carry[0]))

        def advance(carry: tuple[State, Terms]) -> tuple[State, Terms]:
            before, history = carry
            after, terms = step(before, corpus, key)
            return after, {n: history[n].at[before.step - first].set(terms[n]) for n in terms}

        names = jax.eval_shape(step, state, corpus, key)[1]
        history = {name: jnp.zeros(MAX_STEPS_PER_DISPATCH) for name in names}
        return jax.lax.while_loop(goes_on, advance, (state, history))

    return jax.pmap(
        program, BATCH_AXIS, in_axes=(0, 0, None, None), devices=devices, donate_argnums=0
    )
