"""Whether a discriminator on free runs improves the default's years. It is not part of the recipe.

    python benchmarks/free_running.py --data FOLDER --judges FOLDER [--seeds 3]

A fitted filter goes on from real states for three weeks. A linear discriminator on random filters
tells those runs from the real weeks, and the network is trained to fool it, beside its usual loss.
The gradient through time follows the linear model alone, as through the network it overflows.
"""

import dataclasses
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cases
import jax
import jax.numpy as jnp
import numpy as np
import optax
from whole_series import score_years

from fetsgan_jax.config import user_config
from fetsgan_jax.fitting import generator
from fetsgan_jax.io.options import Options
from fetsgan_jax.methods.recipe import streams
from fetsgan_jax.model import Model
from fetsgan_jax.networks.flow import filter, inputs, predictor, state
from fetsgan_jax.networks.flow.facts import Facts, Sizes
from fetsgan_jax.sampling import history
from fetsgan_jax.schema.table import read_table

ROWS, RUNS, FILTERS, SINGLE_ROWS, STEPS = 512, 24, 32, 4096, 100
# The adversarial loss's weight, and the learning rate.
TRIALS = {"usual loss alone": (0.0, 3e-4), "gentle": (0.3, 3e-4), "strong": (1.0, 1e-3)}
OPTIMIZER = optax.chain(optax.clip_by_global_norm(2.0), optax.scale_by_adam(0.8, 0.99))


class Stretches(NamedTuple):
    """Real rows and the states before them. Examples lie along the last axis."""

    before: state.State
    values: Any  # [ROWS, channels, examples]
    timing: Any
    static: Any


def _free_run(weights: Any, facts: Facts, real: Stretches, key: jax.Array) -> tuple:
    """Each row's values and outlook. Labels, which have no gradient, stay the real ones."""
    fixed = jnp.where(facts.channels.codes[:, None] > 0, real.values, jnp.nan)
    keys, shape = jax.random.split(key), fixed.shape
    noise = jax.random.uniform(keys[0], shape), jax.random.normal(keys[1], shape)
    schedule = filter.Schedule(real.timing, fixed, *noise)
    _, values = filter.generate(weights, facts, (real.before, None), real.static, schedule, 0, ROWS)
    static = jnp.broadcast_to(real.static, (ROWS, *real.static.shape))
    rows = filter.History(values, values, jnp.zeros((ROWS, RUNS), bool), real.timing, static)
    return values, filter.recall(facts, real.before, jnp.int32(0), rows)[1][0]


def _impulse_response(facts: Facts, sizes: Sizes) -> jax.Array:
    """[ROWS, channels, channels]: what follows from an error of 1 under the linear model."""
    start = state.first_state(sizes, np.zeros((sizes.channels, sizes.channels)))
    start = start._replace(memory=start.memory._replace(age=start.memory.age + history.REMEMBERED))
    shock = jnp.linalg.inv(jnp.eye(sizes.channels) - facts.channels.chain[:, 0])

    def step(now: state.State, i: jax.Array) -> tuple:
        value = state.forecast(facts, now.memory) + (i == 0) * shock
        value *= facts.channels.codes[:, None] == 0
        return state.after(facts, now, i, value, 0 * value), value

    return jax.lax.scan(step, start, jnp.arange(ROWS))[1]


def _random_filters() -> np.ndarray:
    """[FILTERS, frequencies]: bands of random place, width and phase."""
    rng, frequencies = np.random.default_rng(0), np.fft.rfftfreq(2 * ROWS)
    centres = np.exp(rng.uniform(np.log(0.5 / ROWS), np.log(0.5), (FILTERS, 1)))
    widths = np.maximum(centres * 10 ** -rng.random((FILTERS, 1)), 0.4 / ROWS)
    phases = 2j * np.pi * rng.random((FILTERS, 1))
    return np.exp(phases - ((frequencies - centres) / widths) ** 2 / 2).astype(np.complex64)


def _game(facts: Facts, sizes: Sizes, real: Stretches, examples: streams.RowExamples) -> Any:
    """`step(weights, optimizer, critic, key, weight, rate)`, and the first critic."""
    numbers = facts.channels.active & (facts.channels.codes == 0)
    facts, real, examples = jax.device_put((facts, real, examples))
    response = jnp.fft.rfft(_impulse_response(facts, sizes), 2 * ROWS, 0)

    def filtered(stretches: Stretches, values: jax.Array) -> jax.Array:
        def mean(timing: jax.Array) -> jax.Array:
            return facts.mean @ inputs.known(facts, timing, stretches.static).mean_terms

        deviations = (values - jax.vmap(mean)(stretches.timing))[:, numbers].transpose(1, 2, 0)
        spectra = _random_filters()[:, None, None] * jnp.fft.rfft(deviations, 2 * ROWS)
        return jnp.concatenate([jnp.fft.irfft(spectra)[..., :ROWS], deviations[None]])

    spread = jax.jit(filtered)(real, real.values).std((2, 3), keepdims=True)

    def features(stretches: Stretches, values: jax.Array) -> jax.Array:
        found = filtered(stretches, values) / spread
        size = jnp.sqrt(found**2 + 0.1)
        return jnp.concatenate([size, found * size / 3]).mean(-1).reshape(-1, RUNS)

    def rows_as_examples(x: jax.Array) -> jax.Array:
        return jnp.moveaxis(x, 0, -2).reshape(*x.shape[1:-1], -1)

    def rebuilt(turn: predictor.Turn, value: jax.Array) -> tuple:
        """The drawn value as a function of its distribution's mean and spread."""
        mean, scale = turn.distribution.mean, jnp.sqrt(turn.distribution.variance + 1e-9)
        return value, mean + scale * jax.lax.stop_gradient(((value - mean) / scale).clip(-4, 4))

    def step(weights: Any, optimizer: Any, critic: tuple, key: Any, weight: Any, rate: Any) -> Any:
        keys = jax.random.split(key, 2 + SINGLE_ROWS)
        picks = jax.random.choice(keys[0], real.values.shape[-1], (RUNS,), replace=False)
        some = jax.tree.map(lambda x: x[..., picks], real)
        values, seen = _free_run(weights, facts, some, keys[1])
        fake, backward = jax.vjp(lambda x: features(some, x), values)
        # The best linear discriminator weighs each feature's mean gap by that gap's precision.
        (slopes,) = backward((2 * critic[0] / critic[1] / fake.size)[:, None] + 0 * fake)
        spectra = jnp.einsum("foi,fob->fib", response.conj(), jnp.fft.rfft(slopes, 2 * ROWS, 0))
        slopes = jnp.fft.irfft(spectra, axis=0)[:ROWS] * numbers[:, None]
        slopes, seen, values = jax.tree.map(rows_as_examples, (slopes, seen, values))

        def loss(weights: Any) -> jax.Array:
            joined = predictor.merged(weights, facts.channels)
            fooling = slopes * predictor.sweep(joined, facts.channels, seen, rebuilt, values)[1]
            usual = streams.terms({"network": weights}, examples.draw(keys[2:]), keys[2:])
            return weight * fooling.sum() + sum(term.value for term in usual.values())

        change, optimizer = OPTIMIZER.update(jax.grad(loss)(weights), optimizer)
        gaps = fake - features(some, some.values)
        known = jnp.isfinite(critic[1])
        variance = jnp.where(known, 0.95 * critic[1] + 0.05 * gaps.var(1), gaps.var(1) + 1e-6)
        critic = 0.7 * critic[0] + 0.3 * gaps.mean(1), variance
        return optax.tree.add_scale(weights, -rate, change), optimizer, critic

    count = 2 * (FILTERS + 1) * numbers.sum()
    return jax.jit(step), (jnp.zeros(count), jnp.full(count, jnp.inf, jnp.float32))


def victoria(data: Path, judges: Path, seed: int) -> cases.Figures:
    """The default, and the same after each of the `TRIALS`."""
    path = data / "victoria_demand.csv.gz"
    model, task = (
        cases.default_fit(path, seed),
        generator.GeneratorTask(read_table(path, Options())),
    )
    s, examples = generator.prepare(task.dataset, user_config(None, None, None, seed))
    encoded, sizes = s.encoded(task.dataset), s.layout.sizes
    firsts = np.arange(ROWS + 1, len(encoded.levels) - ROWS, ROWS + 1)
    rows = firsts + np.arange(ROWS)[:, None]
    real = Stretches(
        history.last_states(s.facts, sizes, encoded, firsts),
        *(x[rows].swapaxes(1, 2) for x in (encoded.values(s.facts), encoded.timing)),
        encoded.static[encoded.owners[firsts]].T,
    )
    step, first_critic = _game(s.facts, sizes, real, examples.everything())
    models: dict[str, Model] = {"ours": model}
    for name, (weight, rate) in TRIALS.items():
        weights = model.synthesizer.params["network"]
        now = weights, OPTIMIZER.init(weights), first_critic
        for i in range(STEPS):
            pace = min(1, (i + 1) / 8, 2 * (1 - i / STEPS))
            now = step(*now, jax.random.key(i), weight, rate * pace)
        trained = s.with_params(s.params | {"network": jax.device_get(now[0])})
        models[name] = dataclasses.replace(model, synthesizer=trained)
    return score_years(models, path, judges, seed, ["Demand", "Temperature"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # the judge takes means of empty weeks
    cases.run_tables(__doc__, [victoria])
