"""One small convolutional classifier of stacks, [count, steps, channels]."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from fetsgan_jax.evaluation.judges import fit_by_adam

STEPS, BATCH = 1200, 32


class Classifier(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for features in (16, 32, 32):  # convolutions of kernel 6 and stride 2
            pairs = jnp.pad(x, ((0, 0), (2, 2 + x.shape[1] % 2), (0, 0)))
            pairs = pairs.reshape(len(x), -1, 2 * x.shape[2])
            spans = jnp.concatenate([pairs[:, :-2], pairs[:, 1:-1], pairs[:, 2:]], -1)
            x = nn.relu(nn.Dense(features)(spans))
        return nn.Dense(self.classes)(jax.lax.collapse(x, 1))


@partial(jax.jit, static_argnames="classes")
def predict(
    key: jax.Array, train: jax.Array, labels: jax.Array, test: jax.Array, classes: int
) -> jax.Array:
    network, (init_key, train_key) = Classifier(classes), jax.random.split(key)

    def loss(params: dict, key: jax.Array) -> jax.Array:
        picks = jax.random.randint(key, (BATCH,), 0, len(train))
        logits = jnp.asarray(network.apply(params, train[picks]))
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels[picks]).mean()

    keys = jax.random.split(train_key, STEPS)
    params = fit_by_adam(loss, network.init(init_key, train[:1]), keys)
    return jnp.asarray(network.apply(params, test)).argmax(-1)


def classify(train: np.ndarray, labels: np.ndarray, test: np.ndarray, seed: int = 0) -> np.ndarray:
    """The classes of `test`, by a classifier that is trained afresh."""
    centre = train.mean((0, 2))[:, None]
    train, test = ((x - centre) / ((train - centre).std() or 1) for x in (train, test))
    return np.asarray(predict(jax.random.key(seed), train, labels, test, int(labels.max()) + 1))
