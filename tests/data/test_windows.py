import jax
import numpy as np
import pytest

from fetsgan_jax.data.windows import cut_windows, unseen_rows, valid_starts
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting.generator import prepare
from tests.support import bare_series, tiny_config


def counting(bounds, **facts):
    return bare_series(np.arange(float(bounds[-1]))[:, None], bounds, **facts)


def test_windows_stay_inside_runs_and_short_entities_are_kept():
    assert valid_starts(counting([0, 9], cuts=np.array([4, 6])), 3)[0].tolist() == [0, 1, 6]
    entities = counting([0, 4, 6, 9], entities=True)
    assert np.unique(np.stack(valid_starts(entities, 3)), axis=1).tolist() == [
        [0, 1, 4, 6],
        [0, 0, 1, 2],
    ]
    found = cut_windows(entities.values, entities, 3, at_most=9)[..., 0]
    np.testing.assert_array_equal(
        found[found[:, 0].argsort()], [[0, 1, 2], [1, 2, 3], [4, 5, np.nan], [6, 7, 8]]
    )


def test_the_ends_of_a_long_entity_are_seen_as_often_as_its_middle():
    starts = valid_starts(counting([0, 30], entities=True), 4)[0]
    seen = np.bincount((starts[:, None] + np.arange(4)).ravel())
    assert seen[0] == seen[15] == seen[-1] == 4


def test_training_reads_no_held_out_row():
    series, config = counting([0, 3000]), tiny_config(**{"data.holdout": 0.1})
    unseen = unseen_rows(series, 6, 0.1)
    corpus = jax.device_put(prepare(series, config)[1].replace(values=series.values))
    batch = corpus.gather(np.arange(len(corpus.starts)), 6)
    read = np.ravel(batch.values)
    assert unseen.mean() == pytest.approx(0.1, abs=0.01)
    assert set(read.astype(int)) == set(np.flatnonzero(~unseen))


def test_a_gathered_window_has_its_rows():
    corpus = prepare(counting([0, 21], cuts=np.array([10])), tiny_config())[1]
    batch = jax.device_put(corpus).gather(np.array([6]), 4)  # the second run's second window
    np.testing.assert_allclose(batch.values[0, :, 0], [0.1, 0.2, 0.3, 0.4, 0, 0], atol=1e-6)
    assert batch.mask[0].tolist() == [True] * 4 + [False] * 2


def test_drawn_lengths_cover_the_range():
    corpus = prepare(counting([0, 40]), tiny_config(**{"data.min_window": 3}))[1]
    batch = jax.device_put(corpus).draw(jax.random.split(jax.random.key(0), 200))
    assert set(batch.mask.sum(1).tolist()) == {3, 4, 5, 6}


def test_too_few_rows_names_the_number_needed():
    with pytest.raises(InputError, match=r"needs 33 rows.*has 9 rows"):
        prepare(counting([0, 9]), tiny_config(**{"data.window": 24}))
    assert len(prepare(counting([0, 33]), tiny_config(**{"data.window": 24}))[1].starts) == 10
