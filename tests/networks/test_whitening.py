import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fetsgan_jax.networks import projection, whitening
from fetsgan_jax.networks.distribution import NextValue, normalised_heights, spaced_knots
from fetsgan_jax.networks.predictor import Channels

RNG = np.random.default_rng(0)


def distribution(count, logits=(0, 1, -1, 0.5, 0), **changes):
    settings = {"location": 0.3, "scale": 0.8, "tail": 0.5, "low": -2, "high": 3}
    settings |= {"previous": 0.5, "repeat": 0} | changes
    knots = spaced_knots(len(logits), crowding=2)
    heights = normalised_heights(jnp.tile(jnp.array(logits, float)[:, None], count), knots)
    settings = {name: jnp.full(count, value, float) for name, value in settings.items()}
    return NextValue(knots=knots, heights=heights, **settings)


def test_with_flat_heights_and_no_tail_it_is_the_logistic():
    x = jnp.linspace(-2, 2, 9)
    d = distribution(9, (0, 0, 0), location=0, scale=2, tail=0, low=-99, high=99)
    logistic = 1 / (1 + np.exp(-x))
    np.testing.assert_allclose(d.rank(x, x, x, 0.5), logistic, atol=1e-6)
    np.testing.assert_allclose(
        np.exp(d.log_likelihood(x, x, x)), logistic * (1 - logistic), rtol=1e-5
    )


def test_the_density_integrates_to_the_chance_of_moving_and_to_the_ranks():
    x = jnp.linspace(-2, 3, 4002)
    d = distribution(len(x), repeat=0.25)
    area = np.cumsum(np.exp(d.log_likelihood(x, x, x))) * 5 / 4001
    assert area[-1] == pytest.approx(0.75, abs=2e-3)
    np.testing.assert_allclose(d.rank(x, x, x, 0.5), area + 0.25 * (x > 0.5), atol=2e-3)


def test_quantiles_repeat_at_the_stated_rate_and_invert_ranks():
    ranks = (jnp.arange(1000) + 0.5) / 1000
    d = distribution(1000, repeat=0.25)
    values = d.quantile(ranks)
    moved = values != 0.5
    assert (~moved).sum() == 250
    assert values.min() > -2
    assert values.max() < 3
    np.testing.assert_allclose(d.rank(values, values, values, 0.5)[moved], ranks[moved], atol=1e-5)


def test_colouring_inverts_whitening_with_atoms_and_repeats():
    cells = jnp.array([[[-0.5, 0.5], [np.inf] * 2], [[np.inf] * 2] * 2])
    channels = Channels.plain(2, 3.0)._replace(
        cells=cells, repeats=jnp.array([False, True]), persistence=jnp.array([0.0, 1.0])
    )
    weights = whitening.init(jax.random.key(0), channels, 1)
    weights = jax.tree.map(lambda w: w + RNG.normal(0, 0.02, w.shape), weights)
    f, known = whitening.Filter(channels, *weights), jnp.array(RNG.normal(size=(50, 8, 1)))

    @jax.jit
    def colour(x):
        return whitening.colour(f, x, known, x[:, :0], jnp.ones((50, 0), bool))

    values = colour(jnp.array(RNG.normal(size=(50, 8, 2))))
    assert (values[..., 0] == 0).mean() > 0.1
    assert (np.diff(values[..., 1]) == 0).mean() > 0.1
    innovations = jax.jit(whitening.whiten)(f, values, known, RNG.uniform(0.1, 0.9, values.shape))
    np.testing.assert_allclose(colour(innovations), values, atol=2e-3)


def test_a_channel_with_no_room_to_fall_only_rises():
    channels = Channels.plain(1, 3.0)._replace(
        step_limits=jnp.array([[0.0, 1]]), persistence=jnp.ones(1)
    )
    f = whitening.Filter(channels, *whitening.init(jax.random.key(0), channels, 0))
    x = jnp.array(RNG.normal(size=(50, 8, 1)))
    steps = np.diff(whitening.colour(f, x, x[..., :0], x[:, :0], x[:, :0, 0] > 0), axis=1)
    assert steps.min() >= 0
    assert steps.mean() > 0.1


def test_in_a_wide_table_only_neighbours_keep_their_full_slopes():
    channels = Channels.plain(64, 50.0)
    weights = whitening.init(jax.random.key(0), channels, 0)[0]
    weights["row_slopes"] = weights["row_slopes"].at[0].set(1)
    innovations = jnp.zeros((1, 64)).at[0, 0].set(1)
    row = whitening.draw_first_row(weights, channels, innovations, jnp.zeros((1, 0)))[0]
    np.testing.assert_allclose(row[np.array([1, 4, 5, 63])] / row[0], [1, 1, 0.25, 0.25], atol=1e-3)


def test_imposing_a_code_gives_that_code_and_keeps_noise_white():
    weights = projection.init(jax.random.key(0), 7, 2)
    code, noise = RNG.normal(size=(20_000, 10)), RNG.normal(size=(20_000, 7, 2))
    imposed = projection.impose(weights, code, noise)
    np.testing.assert_allclose(projection.project(weights, imposed), code, atol=1e-4)
    np.testing.assert_allclose(np.cov(imposed.reshape(-1, 14).T), np.eye(14), atol=0.04)


def test_each_class_gets_waves_of_its_own():
    static, phases = jnp.array([[1.0, 0], [0, 1]]), jnp.full((2, 1, 1), 1 / 12)
    waves = [1, 3**0.5]  # twice the sine and cosine of 30 degrees
    found = whitening.known_inputs(static, phases)[:, 0, -4:]
    np.testing.assert_allclose(found, [[*waves, 0, 0], [0, 0, *waves]], atol=1e-6)
