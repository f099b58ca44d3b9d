"""TimeGAN (Yoon, Jarrett and van der Schaar, 2019), with the weights of its authors' code."""

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from fetsgan_jax.data.profile import Profile
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase, Stage, Update, whole_batch
from fetsgan_jax.methods.losses import cross_entropy
from fetsgan_jax.networks.layers import join_steps
from fetsgan_jax.networks.recurrent import StepReadout

CRITIC_RESTS_BELOW = 0.15


def supervised_error(embedded: jax.Array, supervised: jax.Array, mask: jax.Array) -> Mean:
    """The supervisor's output at t predicts the embedding at t + 1."""
    return Mean.of(jnp.square(embedded[:, 1:] - supervised[:, :-1]), mask[:, 1:, None])


def moment_error(real: jax.Array, fake: jax.Array, observed: jax.Array) -> Mean:
    """Of each step's and channel's mean and standard deviation over the batch."""

    def moments(x: jax.Array) -> jax.Array:
        powers = jnp.stack([observed, x * observed, x * x * observed]).sum(1)
        count, total, squares = whole_batch(powers)
        mean, square = (part / jnp.maximum(count, 1e-9) for part in (total, squares))
        return jnp.stack([mean, jnp.sqrt(jnp.maximum(square - mean**2, 0) + 1e-6)])

    return Mean.of(jnp.abs(moments(real) - moments(fake)).sum(0))


def _root(mean: Mean) -> Mean:
    return Mean.of(jnp.sqrt(Mean(*whole_batch(mean)).value))


def build(config: ConfigDict, codec: RangeCodec, profile: Profile) -> Method:
    width, layers = config.timegan.width, config.timegan.layers
    networks = {
        "embedder": StepReadout(width, layers, width),
        "recovery": StepReadout(width, layers, codec.channels),
        "generator": StepReadout(width, layers, width),
        "supervisor": StepReadout(width, max(layers - 1, 1), width),
        "critic": StepReadout(width, layers, 1),
    }

    def init(key: jax.Array, batch: Batch) -> Params:
        hidden = jnp.zeros((*batch.mask.shape, width))
        inputs = batch.values, hidden, batch.values, hidden, hidden
        parts = zip(networks.items(), jax.random.split(key, 5), inputs, strict=True)
        return {name: net.init(key, join_steps(x, batch.static)) for (name, net), key, x in parts}

    def run(params: Params, batch: Batch, x: jax.Array, *names: str) -> jax.Array:
        for name in names:
            x = jnp.asarray(networks[name].apply(params[name], join_steps(x, batch.static)))
            x = x if name == "critic" else jax.nn.sigmoid(x)
        return x

    def uniform(batch: Batch, keys: jax.Array) -> jax.Array:
        return (noise.uniform(keys, *batch.values.shape[1:]) + 1) / 2

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        return (
            2 * run(params, batch, uniform(batch, keys), "generator", "supervisor", "recovery") - 1
        )

    def terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        """All of them. XLA drops what a stage does not use."""

        def judged(hidden: jax.Array, real: bool) -> Mean:
            return Mean.of(
                cross_entropy(run(params, batch, hidden, "critic")[..., 0], real), batch.mask
            )

        x = (jnp.where(batch.observed, batch.values, 0) + 1) / 2  # TimeGAN's scale is [0, 1]
        embedded = run(params, batch, x, "embedder")
        supervised = supervised_error(
            embedded, run(params, batch, embedded, "supervisor"), batch.mask
        )
        raw = run(params, batch, uniform(batch, keys), "generator")
        fake = run(params, batch, raw, "supervisor")
        rebuilt = run(params, batch, embedded, "recovery")
        truths = [judged(embedded, True), judged(fake, False), judged(raw, False)]
        lies = [judged(fake, True), judged(raw, True)]
        return {
            "reconstruction": _root(Mean.of(jnp.square(x - rebuilt), batch.observed)),
            "supervised": supervised,
            "root_supervised": _root(supervised),
            "moments": moment_error(x, run(params, batch, fake, "recovery"), batch.observed),
            "fooling": Mean(lies[0].total + lies[1].total, lies[0].size),
            "critic": Mean(jnp.stack([part.total for part in truths]).sum(), truths[0].size),
        }

    def stage(*updates: Update, repeats: int = 1) -> Stage:
        used = {name for update in updates for name in update.loss}
        return Stage(
            lambda *given: {n: x for n, x in terms(*given).items() if n in used}, updates, repeats
        )

    adam = optax.adam(config.train.learning_rate)
    coders, makers = ("embedder", "recovery"), ("generator", "supervisor")
    joint = stage(
        Update(makers, {"fooling": 1.0, "root_supervised": 100.0, "moments": 100.0}, adam),
        Update(coders, {"reconstruction": 10.0, "supervised": 0.1}, adam),
        repeats=2,
    )
    critic = Update(
        ("critic",), {"critic": 1.0}, adam, gate=lambda t: t["critic"] > CRITIC_RESTS_BELOW
    )
    stages = {
        "autoencoder": (stage(Update(coders, {"reconstruction": 10.0}, adam)),),
        "supervisor": (stage(Update(("supervisor",), {"supervised": 1.0}, adam)),),
        "joint": (joint, stage(critic)),
    }
    size, steps = config.train.batch_size, config.timegan.iterations
    return Method(
        init, tuple(Phase(name, steps, size, own) for name, own in stages.items()), sample
    )
