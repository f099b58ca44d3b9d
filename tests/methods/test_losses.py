import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fetsgan_jax.methods import losses

ALL = [True] * 4


@pytest.mark.parametrize(
    ("errors", "mask", "step"),
    [
        ([0.05, 0.2, 0.9, 0.3], ALL, 1),  # the first crossing, not the largest
        ([0.01, 0.03, 0.08, 0.02], ALL, 2),  # no crossing: the largest
        ([0.1, 0.05, 0.11, 0.5], ALL, 2),  # equal to the threshold is not above it
        ([0.01, 0.03, 5.0, 9.0], [True, True, False, False], 1),  # padding crosses
        ([0.0, 0.0, np.nan, np.nan], [True, True, False, False], 0),
    ],
)
def test_fat_picks_the_step_and_passes_gradient_there_alone(errors, mask, step):
    errors, mask = jnp.array(errors), jnp.array(mask)
    assert losses.first_above_threshold(errors, mask, 0.1) == step
    value, gradient = jax.value_and_grad(losses.fat_loss)(errors, mask, 0.1)
    assert value == errors[step]
    np.testing.assert_array_equal(gradient, np.eye(4)[step])


def test_fat_gradient_reaches_the_reconstruction_at_one_step_of_each_sequence():
    x = jnp.zeros((2, 3, 2))
    rebuilt = jnp.array([[[0.1, 0.1], [0.3, 0.4], [1, 1]], [[0.1, 0], [0, 0.1], [0.2, 0.1]]])

    def loss(rebuilt):
        errors = losses.step_errors(x, rebuilt, jnp.ones(x.shape, bool))
        return losses.fat_loss(errors, jnp.ones((2, 3), bool), 0.1).sum()

    value, gradient = jax.value_and_grad(loss)(rebuilt)
    assert value == pytest.approx(0.25 + 0.05)
    np.testing.assert_allclose(
        gradient, [[[0, 0], [0.6, 0.8], [0, 0]], [[0, 0], [0, 0], [0.4, 0.2]]]
    )


def test_step_errors_sum_over_observed_channels():
    x, rebuilt = jnp.array([[1.0, 2], [3, np.nan]]), jnp.array([[0.0, 0], [1, 7]])
    errors = losses.step_errors(x, rebuilt, jnp.array([[True, True], [True, False]]))
    np.testing.assert_allclose(errors, [5, 4])


def test_least_squares_losses():
    real, fake = jnp.array([1.0, 0.5, -1]), jnp.array([0.0, 0.2, 2])
    np.testing.assert_allclose(losses.discriminator_loss(real, fake), [0, 0.145, 4], rtol=1e-6)
    np.testing.assert_allclose(losses.generator_loss(fake), [0.5, 0.32, 0.5], rtol=1e-6)
