import jax
import numpy as np
import pytest

from fetsgan_jax.data.series import Series
from fetsgan_jax.data.windows import real_windows, require_windows, valid_starts
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting import prepare
from tests.support import tiny_config


def counting(bounds, **options):
    return Series(np.arange(float(bounds[-1]))[:, None], ("n",), np.array(bounds), **options)


def test_windows_stay_inside_runs_and_short_entities_are_kept():
    assert valid_starts(counting([0, 4, 6, 9]), 3)[0].tolist() == [0, 1, 6]
    entities = counting([0, 4, 6, 9], entities=True)
    assert [x.tolist() for x in valid_starts(entities, 3)] == [[0, 1, 4, 6], [0, 0, 1, 2]]
    found = real_windows(entities, 3, at_most=9)[..., 0]
    np.testing.assert_array_equal(
        found[found[:, 0].argsort()], [[0, 1, 2], [1, 2, 3], [4, 5, np.nan], [6, 7, 8]]
    )


def test_a_gathered_window_has_its_rows_and_the_context_of_its_own_run():
    corpus = prepare(counting([0, 10, 21]), tiny_config())[1].replace(context=3)
    batch = jax.device_put(corpus).gather(np.array([6]), 4)  # the second run's second window
    np.testing.assert_allclose(batch.values[0, :, 0], [0.1, 0.2, 0.3, 0.4, 0, 0], atol=1e-6)
    assert batch.mask[0].tolist() == [True] * 4 + [False] * 2
    assert batch.context_mask[0].tolist() == [False, False, True]


def test_drawn_lengths_cover_the_range():
    corpus = prepare(counting([0, 40]), tiny_config(**{"data.min_window": 3}))[1]
    batch = jax.device_put(corpus).draw(jax.random.split(jax.random.key(0), 200))
    assert set(batch.mask.sum(1).tolist()) == {3, 4, 5, 6}


def test_too_few_rows_names_the_number_needed():
    with pytest.raises(InputError, match=r"9 rows.*33 rows"):
        require_windows(counting([0, 9]), 24)
    require_windows(counting([0, 33]), 24)
