"""The default recipe for augmentation. See docs/augmentation.md.

A partner depends on the input only through its class. So the generator is in two halves: one reads
the class, and the other writes a series of that class from noise, once for each new channel.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from fetsgan_jax.data.stack_scales import Kinds
from fetsgan_jax.data.windows import Batch
from fetsgan_jax.methods import noise
from fetsgan_jax.methods.base import Mean, Method, Params, Phase, Stage
from fetsgan_jax.methods.multichannel.paper import game_terms
from fetsgan_jax.methods.recipe.schedule import descent
from fetsgan_jax.networks.layers import MLP, join_steps
from fetsgan_jax.networks.multichannel import PatchCritics, StackCritic

STACKED = 3  # new channels are alike, so training needs no more, however many are wanted
FILTERS = (8, 16, 16)  # of the discriminators
READING_NOISE, FOOLING_WEIGHT = 0.4, 0.02


def energy_score(real: jax.Array, fake: jax.Array) -> jax.Array:
    """[batch], from [batch, draws, features] each.

    It draws each fake towards the real ones and away from the other fakes. Unlike a squared error,
    it is least where both have one distribution, so it neither blurs nor collapses. It takes
    the roots of distances, so that odd series do not outweigh the rest.
    """

    def distances(a: jax.Array, b: jax.Array) -> jax.Array:
        return (jnp.square(a[:, :, None] - b[:, None]).mean(-1) + 1e-6) ** 0.25

    draws = fake.shape[1]
    apart = distances(fake, fake).sum((1, 2)) / (draws * (draws - 1))
    return distances(real, fake).mean((1, 2)) - apart / 2


def build(config: ConfigDict, scale: Kinds, count: int, steps: int) -> Method:
    width, noise_size, rank = config.augment.width, config.augment.noise_size, config.augment.rank
    centres, spreads = jnp.array(scale.centres), jnp.array(scale.spreads)[:, None]
    members = jax.nn.one_hot(jnp.array(scale.classes), max(scale.classes) + 1)  # [kinds, classes]
    reader, writer = MLP(width, 1, members.shape[1], nn.silu), MLP(width, 2, steps, nn.silu)
    critics: dict = {"critic": StackCritic(FILTERS), "patch_critics": PatchCritics(FILTERS)}

    def features(x: jax.Array) -> jax.Array:
        """How it moves, and how near it is to each kind."""
        changes = jnp.diff(x)
        found = [jnp.arcsinh(x), changes / (changes.std(-1, keepdims=True) + 1e-6)]
        for a, b in ((x, centres), (changes, jnp.diff(centres))):
            distances = jnp.log(jnp.abs(a[:, None] - b).mean(-1) + 1e-3)
            found.append(5 * (distances - distances.mean(-1, keepdims=True)))
        return jnp.concatenate(found, -1)

    def init(key: jax.Array, batch: Batch) -> Params:
        keys, x = jax.random.split(key, 5), batch.values
        return {
            "reader": reader.init(keys[0], features(x[..., 0])),
            "writer": writer.init(keys[1], jnp.zeros(members.shape[1] + noise_size)),
            "directions": 0.05 * jax.random.normal(keys[2], (len(centres), rank, steps)),
            "critic": critics["critic"].init(keys[3], x),
            "patch_critics": critics["patch_critics"].init(keys[4], x),
        }

    def write(params: Params, kinds: jax.Array, keys: jax.Array, draws: int) -> jax.Array:
        """For [batch] `kinds`: departures from their centres, [batch, draws, steps], in spreads."""
        own, shared = jnp.split(noise.normal(keys, draws, rank + noise_size), [rank], -1)
        detail = writer.apply(params["writer"], join_steps(shared, 4 * members[kinds]))
        return own @ params["directions"][kinds] + 0.3 * jnp.asarray(detail)

    def sample(params: Params, batch: Batch, keys: jax.Array) -> jax.Array:
        x, new = batch.values[..., 0], config.augment.channels - 1
        classes = jnp.asarray(reader.apply(params["reader"], features(x))).argmax(-1)
        logits = jnp.log(members.T[classes] * jnp.array(scale.counts))

        def partner(keys: jax.Array) -> jax.Array:
            kind_keys, keys = noise.split(keys, 2)
            kinds = jax.vmap(jax.random.categorical)(kind_keys, logits)
            return centres[kinds] + spreads[kinds] * write(params, kinds, keys, 1)[:, 0]

        return jnp.dstack([x, jax.vmap(partner, out_axes=2)(noise.split(keys, new))])

    def both(params: Params, batch: Batch, keys: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Real and generated departures. A training stack is of one kind."""
        kinds = batch.static.argmax(-1)
        real = (batch.values.swapaxes(1, 2) - centres[kinds, None]) / spreads[kinds, None]
        return real, write(params, kinds, keys, STACKED)

    def reconstruction(real: jax.Array, fake: jax.Array) -> Mean:
        return Mean.of(energy_score(real, fake) + energy_score(jnp.diff(real), jnp.diff(fake)))

    def fitting_terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        blur_keys, keys = noise.split(keys, 2)
        seen = features(batch.values[..., 0])
        seen += READING_NOISE * noise.normal(blur_keys, seen.shape[-1])
        logits = jnp.asarray(reader.apply(params["reader"], seen))
        return {
            "class": Mean.of(optax.softmax_cross_entropy(logits, batch.static @ members)),
            "reconstruction": reconstruction(*both(params, batch, keys)),
        }

    def terms(params: Params, batch: Batch, keys: jax.Array) -> dict[str, Mean]:
        real, fake = both(params, batch, keys)
        found = game_terms(critics, params, real.swapaxes(1, 2), fake.swapaxes(1, 2))
        return found | {"reconstruction": reconstruction(real, fake)}

    rate, size = config.train.learning_rate, 2 * config.train.batch_size
    fitting = (
        descent(("reader",), {"class": 1.0}, 3 * rate, decay=0.1),
        descent(("writer",), {"reconstruction": 1.0}, 3 * rate),
        descent(("directions",), {"reconstruction": 1.0}, 20 * rate),
    )
    objective = {"reconstruction": 1.0} | {f"{name}_fooling": FOOLING_WEIGHT for name in critics}
    playing = (
        descent(("writer",), objective, rate / 4, momentum=0.5),
        descent(("directions",), objective, 2 * rate, momentum=0.5),
        descent(tuple(critics), dict.fromkeys(critics, 1.0), 2 * rate, momentum=0.5),
    )
    phases = (
        Phase("reconstruction", 2500, size, (Stage(fitting_terms, fitting),)),
        Phase("adversarial", 300, size, (Stage(terms, playing),)),
    )
    return Method(init, phases, sample, fast_compile=True)
