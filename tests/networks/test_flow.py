"""The filter's parts, against values that are worked out another way."""

import jax
import numpy as np
import pytest
from scipy import stats

from fetsgan_jax.networks.flow import filter, smoother
from fetsgan_jax.networks.flow.facts import Facts, Sizes
from fetsgan_jax.networks.flow.inputs import TIMING
from fetsgan_jax.networks.flow.mixture import NEVER, Mixture
from fetsgan_jax.networks.flow.state import first_state, for_short_series
from fetsgan_jax.sampling import history

WEIGHTS = np.array([0.3, 0.2, 0.1, 0.1, 0.1, 0.2])
MEANS, SCALES = np.array([-1, 0, 1, 2, 0, 0.5]), np.array([0.5, 1, 0.3, 1, 3, 0])


def mixture(count=1):
    parts = np.r_[np.log(WEIGHTS), NEVER], np.r_[MEANS, 0], np.r_[SCALES, 0]
    return Mixture(*(x.astype("f")[:, None].repeat(count, 1) for x in parts))


def cdf(x):
    return stats.norm.cdf(np.asarray(x)[..., None], MEANS[:5], SCALES[:5]) @ WEIGHTS[:5]


@pytest.mark.parametrize(
    ("cell", "wanted"),
    [
        ((0.2, 0.2, 0.2), stats.norm.pdf(0.2, MEANS[:5], SCALES[:5]) @ WEIGHTS[:5]),
        ((1.5, 1.0, 2.0), cdf(2.0) - cdf(1.0)),
        ((0.5, 0.5, 0.5), 0.2),
        ((0.5, 0.4, 0.6), 0.2 + cdf(0.6) - cdf(0.4)),
    ],
    ids=["density", "cell", "repeat", "repeat in a cell"],
)
def test_likelihood(cell, wanted):
    found = mixture().log_prob(*np.array(cell, "f")[:, None])
    np.testing.assert_allclose(np.exp(found), wanted, rtol=1e-4)


def test_draws_follow_the_mixture_and_tilted_ones_follow_it_reweighted():
    rng, count = np.random.default_rng(0), 100_000
    noise = rng.random(count, "f"), rng.standard_normal(count, "f")
    plain = np.asarray(mixture(count).draw(*noise))
    assert np.mean(plain == 0.5) == pytest.approx(0.2, abs=0.005)
    assert stats.kstest(plain[plain != 0.5], lambda x: cdf(x) / 0.8).statistic < 0.01
    assert mixture().mean_distance(0.3) == pytest.approx(np.abs(plain - 0.3).mean(), abs=0.01)
    weights = np.exp(0.7 * (plain - 1) - 0.4 * (plain - 1) ** 2 / 2)
    tilted = np.asarray(mixture(count).tilted(1.0, 0.7, 0.4).draw(*noise))
    for view in (lambda x: x, np.square, lambda x: x == 0.5):
        assert view(tilted).mean() == pytest.approx(
            np.average(view(plain), weights=weights), abs=0.03
        )


SIZES = Sizes.holding(2, 0, 1, 0, 4, 8)


def encoded(levels, bounds):
    blank = np.zeros((len(levels), TIMING), "f"), np.zeros((1, SIZES.static), "f")
    return history.Encoded(levels, np.array(bounds), *blank, np.zeros(len(levels), int))


def test_the_memory_holds_the_last_cycle_and_nothing_of_another_series():
    facts, x = Facts.blank(SIZES), np.random.default_rng(0).normal(size=(60, 2))
    facts.periods[:] = 4, 0
    both = history.read(facts, SIZES, encoded(x, [0, 25, 60]), lambda _, found: found)
    alone = history.read(facts, SIZES, encoded(x[25:], [0, 35]), lambda _, found: found)
    np.testing.assert_allclose(both[25:], alone, atol=1e-6)
    above_mean = x[:25] - x[:25].cumsum(0) / np.arange(1, 26)[:, None]
    np.testing.assert_allclose(both[4:25, 12], above_mean[:21], atol=1e-5)
    np.testing.assert_allclose(both[2:25, 1], np.diff(x[:24], axis=0), atol=1e-5)


@pytest.mark.parametrize(("rows", "ring"), [(21, 8), (333, 168)])
def test_short_series_keep_room_only_for_the_cycles_that_they_read(rows, ring):
    sizes = Sizes.holding(2, 0, 1, 0, 336, 8)
    facts, x = Facts.blank(sizes), np.random.default_rng(0).normal(size=(rows, 2, 1)).astype("f")
    facts.periods[:] = 24, 336
    whole = first_state(sizes, x[0])
    short = for_short_series(facts, whole, rows)
    assert len(short.rings[0]) == ring
    blank = (np.zeros((rows, *shape, 1), "f") for shape in ((TIMING,), (sizes.static,)))
    given = filter.History(x, x, np.zeros((rows, 1), bool), *blank)
    found = [jax.jit(filter.recall)(facts, s, 0, given)[1][1] for s in (whole, short)]
    np.testing.assert_array_equal(*found)


def test_the_smoother_gives_the_exact_conditional_law_of_a_gaussian_var():
    slopes, mixing, rows = np.array([[0.8, 0.1], [-0.2, 0.6]]), np.array([[1, 0], [0.6, 0.5]]), 12
    facts = Facts.blank(SIZES)
    facts.channels.active[:], facts.cross[:, :2] = True, slopes
    facts.channels.chain[1, :, 0], facts.channels.scale[1] = 0.6, 0.5
    powers = [np.linalg.matrix_power(slopes, i) @ mixing for i in range(rows)]
    response = np.block([[powers[t - s] * (s <= t) for s in range(rows)] for t in range(rows)])
    covariance, rng = response @ response.T, np.random.default_rng(0)
    truth, unknown = response @ rng.normal(size=2 * rows), rng.random(2 * rows) < 0.6
    gain = covariance[unknown][:, ~unknown] @ np.linalg.inv(covariance[~unknown][:, ~unknown])
    left = covariance[unknown][:, unknown] - gain @ covariance[~unknown][:, unknown]

    start = encoded(np.where(unknown, 0, truth).reshape(rows, 2), [0, rows])
    kernels = smoother.kernels(facts, history.response(facts, SIZES), 4)
    system = smoother.Smoother(kernels, start.ages, unknown.reshape(rows, 2), np.ones((rows, 2)))
    best = system.best_moves(history.unit_errors(facts, SIZES, start)).ravel()
    np.testing.assert_allclose(best[unknown], gain @ truth[~unknown], atol=1e-4)
    np.testing.assert_allclose(
        system.spreads().ravel()[unknown], np.diag(np.linalg.cholesky(left)), atol=1e-4
    )
    draws = np.array([system.random_moves(rng).ravel()[unknown] for _ in range(4000)])
    np.testing.assert_allclose(np.cov(draws.T), left, atol=0.12)
