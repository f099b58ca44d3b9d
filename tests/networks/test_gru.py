import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.networks.gru import Weights, gru


def flax_gru(weights, state, inputs):
    (ir, iz, i_n), (hr, hz, hn) = jnp.split(weights.input, 3, 1), jnp.split(weights.hidden, 3, 1)
    (bir, biz, b_in), (bhr, bhz, bhn) = (jnp.split(b, 3) for b in weights[2:])
    params = {
        "ir": {"kernel": ir, "bias": bir + bhr},
        "iz": {"kernel": iz, "bias": biz + bhz},
        "in": {"kernel": i_n, "bias": b_in},
        "hr": {"kernel": hr},
        "hz": {"kernel": hz},
        "hn": {"kernel": hn, "bias": bhn},
    }
    cell = nn.GRUCell(state.shape[1])
    return jax.lax.scan(lambda h, x: cell.apply({"params": params}, h, x), state, inputs)[1]


def test_outputs_and_all_gradients_match_flax():
    rng = np.random.default_rng(0)

    def draw(*shape):
        return jnp.array(rng.normal(0, 0.5, shape), jnp.float32)

    arguments = Weights(draw(3, 15), draw(5, 15), draw(15), draw(15)), draw(4, 5), draw(7, 4, 3)
    cotangent = draw(7, 4, 5)
    (ours, our_pull), (theirs, their_pull) = (jax.vjp(f, *arguments) for f in (gru, flax_gru))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5),
        (ours, our_pull(cotangent)),
        (theirs, their_pull(cotangent)),
    )
