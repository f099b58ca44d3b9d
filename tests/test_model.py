"""The default recipe, briefly trained on processes whose truth is known."""

import dataclasses
import logging
import subprocess
import sys

import jax
import numpy as np
import pytest

import fetsgan_jax
from fetsgan_jax.data.series import Series
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting import fit_series
from tests.support import prices, ragged_series, recipe_config, tiny_config, untrained

HOURS = np.arange(4000)


def weather():
    """A temperature with a daily cycle, and rain that is zero four times in five."""
    rng = np.random.default_rng(0)
    noise = np.convolve(rng.normal(0, 0.4, len(HOURS)), 0.8 ** np.arange(30), "same")
    temperature = 10 + 5 * np.sin(2 * np.pi * HOURS / 24) + noise
    rain = (0.1 + rng.exponential(size=len(HOURS))) * (rng.random(len(HOURS)) < 0.2)
    series = Series.from_array(np.c_[temperature, rain].round(1))
    return dataclasses.replace(
        series, times=np.datetime64("2024-01-01T00", "us") + HOURS * 3600 * 10**6
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    config = recipe_config(**{"train.steps": 900, "train.batch_size": 32})
    return fit_series(weather(), config, tmp_path_factory.mktemp("run"))[0]


@pytest.fixture(scope="module")
def price_model(tmp_path_factory):
    config = recipe_config(**{"train.steps": 900, "train.batch_size": 32})
    return fit_series(Series.from_array(prices()), config, tmp_path_factory.mktemp("run"))[0]


def test_a_long_series_keeps_its_range_cycle_and_zeros_with_no_seams(model):
    real = weather().values
    paths = model.sample(8, 2400, start="2025-06-01")
    assert (paths >= real.min(0)).all()
    assert (paths <= real.max(0)).all()
    assert np.mean(paths[..., 1] == 0) == pytest.approx(0.8, abs=0.05)
    days = paths[..., 0].reshape(-1, 24)
    np.testing.assert_allclose(
        days.mean(0), 10 + 5 * np.sin(2 * np.pi * np.arange(24) / 24), atol=0.7
    )
    surprise = (
        np.diff((days - days.mean(0)).reshape(8, -1), prepend=0)[:, 24:].reshape(-1, 24).std(0)
    )
    assert surprise[0] < 1.2 * np.median(surprise)


def test_prices_continue_from_the_last_row_even_outside_the_range_seen(price_model):
    history = prices() * [3, 3, 3, 3, 1]
    paths = price_model.sample(200, 60, after=history)
    open_, high, low, close, _ = np.moveaxis(paths, -1, 0)
    assert np.median(np.abs(np.log(open_[:, 0] / history[-1, 3]))) < 0.01
    assert np.diff(np.log(close)).std() == pytest.approx(0.02, rel=0.25)
    assert (low <= np.minimum(open_, close)).all()
    assert (high >= np.maximum(open_, close)).all()


def test_a_code_reconstructs_its_own_window(price_model):
    windows = prices()[:768].reshape(-1, 24, 5)
    z = price_model.encode(windows)
    own, other = (
        np.abs(np.log(price_model.decode(c) / windows))[..., 3].mean()
        for c in (z, np.roll(z, 9, 0))
    )
    assert own < other / 3


def test_a_moved_model_gives_the_same_samples_in_a_new_process(model, tmp_path):
    model.save(tmp_path / "a")
    (tmp_path / "a").rename(tmp_path / "b")
    code = "import fetsgan_jax, numpy; numpy.save('s', fetsgan_jax.load('b').sample(3, seed=5))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "s.npy"), model.sample(3, seed=5))
    assert not np.array_equal(model.sample(3, seed=5), model.sample(3, seed=6))
    with pytest.raises(InputError, match="exists"):
        model.save(tmp_path / "b")
    with pytest.raises(InputError, match="not a whole model"):
        fetsgan_jax.load(tmp_path)


def test_a_new_count_or_length_compiles_nothing(model, caplog):
    model.sample(20, 30)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        assert model.sample(1500, 55).shape == (1500, 55, 2)
    assert not [message for message in caplog.messages if "Compiling" in message]


def test_shapes_keep_their_class_and_their_distance_from_the_training_series(tmp_path):
    def bumps(seed):
        rng = np.random.default_rng(seed)
        centres = np.tile([0.3, 0.7], 20) + rng.normal(0, 0.04, 40)
        widths, heights = rng.uniform(0.08, 0.14, (40, 1)), rng.uniform(1, 2, (40, 1))
        return heights * np.exp(-(((np.linspace(0, 1, 40) - centres[:, None]) / widths) ** 2))

    def nearest(x):
        return np.median(np.linalg.norm(x[:, None] - bumps(0), axis=-1).min(1))

    series = Series.from_array(bumps(0)[..., None])
    series = dataclasses.replace(series, static={"side": np.tile(["left", "right"], 20)})
    model, _ = fit_series(
        series, recipe_config(**{"data.window": 40, "train.steps": 1200}), tmp_path
    )
    assert model.method.phases[0].name == "autoencoder"
    left, right = (model.sample(200, given={"side": side})[..., 0] for side in ("left", "right"))
    assert np.mean(left.argmax(1) < 20) > 0.95
    assert np.mean(right.argmax(1) >= 20) > 0.95
    assert 0.8 < nearest(np.r_[left, right]) / nearest(bumps(1)) < 2


def test_lengths_and_static_values_follow_the_data():
    series = ragged_series()
    model, _ = untrained(series, tiny_config())
    lengths = (~np.isnan(model.sample(2000, given={"site": "B"})[..., 0])).sum(1)
    assert lengths.mean() == pytest.approx(series.lengths[1::2].mean(), abs=0.1)
    with pytest.raises(InputError, match="It has: A, B"):
        model.sample(1, given={"site": "C"})
    with pytest.raises(InputError, match="cannot continue"):
        model.sample(1, 7)
