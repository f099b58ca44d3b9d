"""Scores from freshly trained GRUs, each a jitted function of a key and two sets of sequences.

Sets are [count, steps, channels], already scaled, with NaN padding after shorter sequences.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from fetsgan_jax.methods.base import Mean
from fetsgan_jax.networks.layers import last_step
from fetsgan_jax.networks.recurrent import StepReadout
from fetsgan_jax.runtime import exact_products

HORIZONS = (1, 3, 5)
TRAIN_SHARE = 0.8


class Judge(NamedTuple):
    width: int
    layers: int
    steps: int
    batch_size: int  # from each set


def paper_judge(steps: int) -> Judge:
    return Judge(width=64, layers=3, steps=steps, batch_size=64)


def common_judge(channels: int) -> Judge:
    """The discriminator of TimeGAN's protocol, for data scaled to [0, 1]."""
    return Judge(width=max(channels // 2, 1), layers=1, steps=2000, batch_size=128)


def _unpad(sequences: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jnp.nan_to_num(sequences), ~jnp.isnan(sequences).all(-1)


def fit_by_adam(
    loss: Callable[[Any, jax.Array], jax.Array], params: Any, keys: jax.Array, rate: float = 1e-3
) -> Any:
    """A step of `loss(params, key)` for each key."""
    adam = optax.adam(rate)

    def step(carry: tuple, key: jax.Array) -> tuple[tuple, None]:
        params, optimizer = carry
        change, optimizer = adam.update(jax.grad(loss)(params, key), optimizer)
        return (optax.apply_updates(params, change), optimizer), None

    return jax.lax.scan(step, (params, adam.init(params)), keys)[0][0]


@partial(jax.jit, static_argnames="judge")
def discriminative_score(
    key: jax.Array, real: jax.Array, synthetic: jax.Array, *, judge: Judge
) -> jax.Array:
    """`held_out_score` on a random fifth of each set, as published scores are.

    Where real windows overlap, the judge has seen most of each test window, and earns a score by
    recognising them.
    """
    key, *split_keys = jax.random.split(key, 3)
    real_parts, synthetic_parts = (
        jnp.split(x[jax.random.permutation(key, len(x))], [int(TRAIN_SHARE * len(x))])
        for key, x in zip(split_keys, (real, synthetic), strict=True)
    )
    return held_out_score(key, real_parts, synthetic_parts, judge=judge)


@partial(jax.jit, static_argnames="judge")
@exact_products()
def held_out_score(
    key: jax.Array, real: Sequence[jax.Array], synthetic: Sequence[jax.Array], *, judge: Judge
) -> jax.Array:
    """|accuracy - 0.5| of a classifier; 0 is ideal. Each set is a training part and a test part.

    The two sets count equally, whatever their sizes.
    """
    init_key, train_key = jax.random.split(key)
    network = StepReadout(judge.width, judge.layers)
    (real_train, real_test), (fake_train, fake_test) = real, synthetic

    def logits(params: Any, sequences: jax.Array) -> jax.Array:
        values, mask = _unpad(sequences)
        return last_step(jnp.asarray(network.apply(params, values)), mask)[:, 0]

    def loss(params: Any, key: jax.Array) -> jax.Array:
        sizes = jnp.array([[len(real_train)], [len(fake_train)]])
        picks = jax.random.randint(key, (2, judge.batch_size), 0, sizes)
        batch = jnp.concatenate([real_train[picks[0]], fake_train[picks[1]]])
        is_real = jnp.arange(len(batch)) < judge.batch_size
        return optax.sigmoid_binary_cross_entropy(logits(params, batch), is_real).mean()

    params = fit_by_adam(
        loss, network.init(init_key, real_train[:1]), jax.random.split(train_key, judge.steps)
    )
    accuracy = (
        (logits(params, real_test) > 0).mean() + (logits(params, fake_test) <= 0).mean()
    ) / 2
    return jnp.abs(accuracy - 0.5)


def forecast_errors(forecasts: jax.Array, sequences: jax.Array) -> jax.Array:
    """Mean absolute error at each horizon; NaN where the sequences are too short for it.

    `forecasts` is [count, steps, horizons, channels], each made at its step.
    """
    errors = []
    for i, ahead in enumerate(HORIZONS):
        targets = sequences[:, ahead:]
        gaps = jnp.abs(forecasts[:, :-ahead, i] - jnp.nan_to_num(targets))
        error = Mean.of(gaps, ~jnp.isnan(targets))
        errors.append(jnp.where(error.size > 0, error.value, jnp.nan))
    return jnp.stack(errors)


@partial(jax.jit, static_argnames="judge")
@exact_products()
def predictive_errors(
    key: jax.Array, train: jax.Array, test: jax.Array, *, judge: Judge
) -> jax.Array:
    """Trains a forecaster on `train`; its errors on `test`, from every prefix, at `HORIZONS`."""
    network = StepReadout(judge.width, judge.layers, len(HORIZONS) * train.shape[-1])

    def errors(params: Any, sequences: jax.Array) -> jax.Array:
        forecasts = jnp.asarray(network.apply(params, jnp.nan_to_num(sequences)))
        return forecast_errors(
            forecasts.reshape(*sequences.shape[:2], len(HORIZONS), -1), sequences
        )

    return errors(_fit_forecaster(key, errors, network, train, train[:1], judge), test)


@partial(jax.jit, static_argnames="judge")
@exact_products()
def last_column_error(
    key: jax.Array, train: jax.Array, test: jax.Array, *, judge: Judge
) -> jax.Array:
    """TimeGAN's predictive score: the last column, one step ahead, from the others, on [0, 1]."""
    network = StepReadout(judge.width, judge.layers)

    def error(params: Any, sequences: jax.Array) -> jax.Array:
        logits = jnp.asarray(network.apply(params, jnp.nan_to_num(sequences[:, :-1, :-1])))
        targets = sequences[:, 1:, -1:]
        return Mean.of(
            jnp.abs(jax.nn.sigmoid(logits) - jnp.nan_to_num(targets)), ~jnp.isnan(targets)
        ).value

    return error(_fit_forecaster(key, error, network, train, train[:1, :, :-1], judge), test)


def _fit_forecaster(
    key: jax.Array,
    errors: Callable,
    network: StepReadout,
    train: jax.Array,
    example: jax.Array,
    judge: Judge,
) -> Any:
    def loss(params: Any, key: jax.Array) -> jax.Array:
        picks = jax.random.randint(key, (judge.batch_size,), 0, len(train))
        return jnp.nansum(errors(params, train[picks]))

    init_key, train_key = jax.random.split(key)
    return fit_by_adam(
        loss, network.init(init_key, example), jax.random.split(train_key, judge.steps)
    )
