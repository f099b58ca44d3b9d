"""Stacked GRUs with a hand-written backward pass.

Autodiff through a scan forms the weight gradients step by step, as many small products. Here the
backward loop carries the state's gradient alone, and each weight gradient is one large product.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp


class Weights(NamedTuple):
    """Gates are ordered reset, update, candidate, as in cuDNN and PyTorch."""

    input: jax.Array  # [features, 3 * width]
    hidden: jax.Array  # [width, 3 * width]
    input_bias: jax.Array  # [3 * width]
    hidden_bias: jax.Array  # [3 * width]


def _sigmoid(x: jax.Array) -> jax.Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # cheaper than an exponential and a division


def _forward(weights: Weights, state: jax.Array, inputs: jax.Array) -> tuple[jax.Array, tuple]:
    def step(state: jax.Array, x: jax.Array) -> tuple[jax.Array, tuple]:
        x_reset, x_update, x_new = jnp.split(x @ weights.input + weights.input_bias, 3, -1)
        h_reset, h_update, h_new = jnp.split(state @ weights.hidden + weights.hidden_bias, 3, -1)
        reset, update = _sigmoid(x_reset + h_reset), _sigmoid(x_update + h_update)
        new = jnp.tanh(x_new + reset * h_new)
        following = new + update * (state - new)
        return following, (following, (state, reset, update, new, h_new))

    _, (outputs, gates) = jax.lax.scan(step, state, inputs)
    return outputs, (weights, inputs, gates)


def _backward(saved: tuple, d_outputs: jax.Array) -> tuple[Weights, jax.Array, jax.Array]:
    weights, inputs, gates = saved
    hidden_transposed = weights.hidden.T

    def step(d_state: jax.Array, at_step: tuple) -> tuple[jax.Array, tuple]:
        d_output, (state, reset, update, new, h_new) = at_step
        d_state += d_output
        d_new = d_state * (1 - update) * (1 - new * new)
        d_update = d_state * (state - new) * update * (1 - update)
        d_reset = d_new * h_new * reset * (1 - reset)
        d_x = jnp.concatenate([d_reset, d_update, d_new], -1)
        d_h = jnp.concatenate([d_reset, d_update, d_new * reset], -1)
        return d_state * update + d_h @ hidden_transposed, (d_x, d_h)

    d_state, (d_x, d_h) = jax.lax.scan(
        step, jnp.zeros_like(d_outputs[0]), (d_outputs, gates), reverse=True
    )
    x, h, d_x, d_h = (jax.lax.collapse(a, 0, 2) for a in (inputs, gates[0], d_x, d_h))
    d_weights = Weights(x.T @ d_x, h.T @ d_h, d_x.sum(0), d_h.sum(0))
    return d_weights, d_state, (d_x @ weights.input.T).reshape(inputs.shape)


@jax.custom_vjp
def gru(weights: Weights, state: jax.Array, inputs: jax.Array) -> jax.Array:
    """One layer: state [batch, width] and inputs [steps, batch, features] to each step's state."""
    return _forward(weights, state, inputs)[0]


gru.defvjp(_forward, _backward)


class GRUStack(nn.Module):
    """[batch, steps, features] to [batch, steps, width]. Causal, so end padding changes nothing."""

    width: int
    layers: int

    @nn.compact
    def __call__(self, inputs: jax.Array, states: jax.Array | None = None) -> jax.Array:
        """`states` [batch, layers, width] are the initial states; zero by default."""
        if states is None:
            states = jnp.zeros((len(inputs), self.layers, self.width))
        gates = 3 * self.width
        x = inputs.swapaxes(0, 1)
        for i in range(self.layers):
            weights = Weights(
                self.param(f"input_{i}", nn.initializers.lecun_uniform(), (x.shape[-1], gates)),
                self.param(f"hidden_{i}", nn.initializers.lecun_uniform(), (self.width, gates)),
                self.param(f"input_bias_{i}", nn.initializers.zeros, (gates,)),
                self.param(f"hidden_bias_{i}", nn.initializers.zeros, (gates,)),
            )
            x = gru(weights, states[:, i], x)
        return x.swapaxes(0, 1)
