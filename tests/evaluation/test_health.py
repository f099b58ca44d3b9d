import numpy as np
import pytest

from fetsgan_jax.evaluation.health import find_problems, ks_distance

REAL, FRESH = np.random.default_rng(0).normal(size=(2, 500, 20, 1)).cumsum(2)


def test_ks_distance_by_hand():
    assert ks_distance(np.array([1.0, 2, 3, 4]), np.array([3.0, 5, np.nan])) == 0.5


def test_a_fresh_draw_passes():
    assert find_problems(REAL, FRESH, ["x"]) == []


@pytest.mark.parametrize(
    ("samples", "problem"),
    [
        (np.repeat(FRESH[:1], 500, 0), "Collapsed"),
        (FRESH + 5, "values of x"),
        (np.random.default_rng(0).permuted(FRESH, axis=0), "steps of x"),
    ],
)
def test_faults_are_named(samples, problem):
    assert any(problem in found for found in find_problems(REAL, samples, ["x"]))
