"""The multichannel augmentation GAN as published, and its three baselines."""

import math

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from fetsgan_jax.data.stack_scales import OwnRange
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase, Stage, Update
from fetsgan_jax.methods.losses import cross_entropy
from fetsgan_jax.networks.multichannel import DenseCritic, Generator, PatchCritics, StackCritic

CRITIC_RATE_RATIO = 0.003 / 0.008
PENALTY_WEIGHT, CRITIC_REPEATS = 10.0, 5  # WGAN-GP's own, as is its optimiser


def game_terms(critics: dict, params: Params, real: jax.Array, fake: jax.Array) -> dict[str, Mean]:
    """For each of the named `critics`: its loss, and the generator's."""
    terms = {}
    for name, critic in critics.items():
        on_real, on_fake = (critic.apply(params[name], x) for x in (real, fake))
        terms[name] = Mean.of(cross_entropy(on_real, True) + cross_entropy(on_fake, False))
        terms[f"{name}_fooling"] = Mean.of(cross_entropy(on_fake, True))
    return terms


def build(
    config: ConfigDict, scale: OwnRange, count: int, steps: int, kind: str = "paper"
) -> Method:
    channels, width = config.augment.channels, config.augment.paper_width
    generator = Generator(channels, width, dense_only=kind != "paper")
    critics: dict = {"critic": DenseCritic(width) if kind == "dense" else StackCritic()}
    critics |= {"patch_critics": PatchCritics()} if kind == "paper" else {}

    def init(key: jax.Array, batch: Batch) -> Params:
        key, *keys = jax.random.split(key, 1 + len(critics))
        return {"generator": generator.init(key, batch.values[..., 0])} | {
            name: critics[name].init(key, batch.values)
            for name, key in zip(critics, keys, strict=True)
        }

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        return jnp.asarray(generator.apply(params["generator"], batch.values[..., 0]))

    def terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        return game_terms(critics, params, batch.values, sample(params, batch, keys))

    def score(params: Params, x: jax.Array) -> jax.Array:
        return critics["critic"].apply(params["critic"], x)

    def wasserstein_terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        real, fake = batch.values, sample(params, batch, keys)
        between = real + (noise.uniform(keys, 1, 1) + 1) / 2 * (fake - real)
        slopes = jax.grad(lambda x: score(params, x).sum())(between)
        norms = jnp.sqrt(jnp.square(slopes).sum((1, 2)) + 1e-12)
        return {
            "critic": Mean.of(score(params, fake) - score(params, real)),
            "penalty": Mean.of(jnp.square(norms - 1)),
        }

    def fooling_terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        return {"critic_fooling": Mean.of(-score(params, sample(params, batch, keys)))}

    stages: tuple[Stage, ...]
    if kind == "wasserstein":
        adam = optax.adam(1e-4, 0.0, 0.9)
        judge = Update(("critic",), {"critic": 1.0, "penalty": PENALTY_WEIGHT}, adam)
        make = Update(("generator",), {"critic_fooling": 1.0}, adam)
        stages = Stage(wasserstein_terms, (judge,), CRITIC_REPEATS), Stage(fooling_terms, (make,))
    else:
        rate = config.train.learning_rate
        # Each patch discriminator has a loss of its own, and the generator gets their mean.
        own = {name: float(channels) if name == "patch_critics" else 1.0 for name in critics}
        judge = Update(tuple(critics), own, optax.sgd(CRITIC_RATE_RATIO * rate))
        make = Update(("generator",), {f"{n}_fooling": 1.0 for n in critics}, optax.sgd(rate))
        stages = (Stage(terms, (make, judge)),)
    size = config.train.batch_size
    phase = Phase(config.method, config.augment.epochs * math.ceil(count / size), size, stages)
    return Method(init, (phase,), sample)
