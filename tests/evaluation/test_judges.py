import jax
import jax.numpy as jnp
import numpy as np

from fetsgan_jax.evaluation import judges

KEY, JUDGE = jax.random.key(0), judges.Judge(width=16, layers=1, steps=600, batch_size=64)


def walks(seed, count=1000, noise=0.1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (count, 1, 1)) + rng.normal(0, noise, (count, 10, 1)).cumsum(1)
    return x.astype(np.float32)


def test_the_discriminative_score_tells_processes_apart_and_no_more():
    def score(a, b):
        return judges.discriminative_score(KEY, a, b, judge=JUDGE)

    real = walks(0, 2000)
    assert score(real, walks(1, 500)) < 0.08  # unequal counts earn the judge nothing
    assert score(real, walks(1, 500) + 3) > 0.45
    short = walks(1, 500)
    short[:, 3:] = np.nan
    assert score(real, short) > 0.4


def test_forecast_errors_by_hand():
    sequences = jnp.array([[0, 1, 3, 6, np.nan, np.nan]])[..., None]
    last_value = jnp.repeat(jnp.nan_to_num(sequences)[:, :, None], 3, axis=2)
    np.testing.assert_allclose(judges.forecast_errors(last_value, sequences), [2, 6, np.nan])


def test_a_forecaster_trained_on_the_process_nears_its_best_possible_error():
    best = 0.1 * np.sqrt(2 / np.pi * np.array([1, 3, 5]))  # the mean size of a Gaussian step
    good = judges.predictive_errors(KEY, walks(1), walks(0), judge=JUDGE)
    np.testing.assert_allclose(good, best, rtol=0.25)
    noise = np.random.default_rng(0).uniform(-1, 1, (1000, 10, 1)).astype(np.float32)
    assert (judges.predictive_errors(KEY, noise, walks(0), judge=JUDGE) > 2 * best).all()
