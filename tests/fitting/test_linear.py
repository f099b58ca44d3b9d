import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fetsgan_jax.fitting import linear
from fetsgan_jax.fitting.generator import GeneratorTask, prepare
from fetsgan_jax.networks.flow import inputs
from fetsgan_jax.sampling import history
from fetsgan_jax.schema.table import read_table
from tests.support import correlated, recipe_config


def facts_of(data):
    return prepare(GeneratorTask(read_table(data)).dataset, recipe_config())[0].facts


def test_a_season_is_kept_and_a_one_off_outage_is_not():
    rng, days = np.random.default_rng(0), np.arange(600)
    frame = pd.DataFrame(
        {
            "season": np.sin(2 * np.pi * days / 365.25) + rng.normal(0, 0.5, 600),
            "outage": rng.normal(0, 0.5, 600) - 2 * ((days > 100) & (days < 150)),
        },
        pd.date_range("2020-01-01", periods=600),
    )
    facts = facts_of(frame)
    season, outage = np.linalg.norm(
        facts.mean[:2, inputs.YEAR.start : inputs.YEAR_BY_DAY.stop], axis=1
    )
    assert season == pytest.approx(1 / frame.season.std(), rel=0.25)
    assert outage < 0.1
    assert not facts.input_range[:, inputs.YEAR_INPUTS].any()


def test_a_wild_week_does_not_set_the_forecast_for_the_calm_ones():
    rng = np.random.default_rng(0)
    series = lfilter([1], [1, -0.95], rng.normal(size=(6000, 2)), axis=0)
    series[3000:3168] += rng.normal(0, 10, (168, 2))
    s = prepare(GeneratorTask(read_table(series)).dataset, recipe_config())[0]
    on_the_last_row = s.facts.own @ history.response(s.facts, s.layout.sizes)[0]
    assert on_the_last_row.min() > 0.75  # it is 0.95 in the calm, and about 0.3 by least squares


def test_holes_do_not_bias_how_long_a_series_remembers():
    whole = correlated(4000)
    holed = np.where(np.random.default_rng(0).random(whole.shape) < 0.4, np.nan, whole)
    wanted = np.sqrt(1 - 0.8**2)  # a next row's error, as a share of the spread
    np.testing.assert_allclose(facts_of(holed).channels.spread[3:6], wanted, atol=0.04)


def test_drift_is_shrunk_by_its_uncertainty():
    noise = np.tile([-1.0, 1.0], 50)  # its mean has a standard error of 0.1
    assert linear.drift(noise + 0.1) == pytest.approx(0.05)
    assert linear.drift(noise + 1) == pytest.approx(1 / 1.01)


def test_the_chain_is_each_channels_regression_on_those_before_it():
    errors = np.random.default_rng(0).normal(size=(20_000, 3)) @ [
        [1, 2, 0],
        [0, 1, -1],
        [0, 0, 0.5],
    ]
    weights, scale, _ = linear.chain(errors, np.ones(3, bool))
    np.testing.assert_allclose(weights, [[0, 0, 0], [2, 0, 0], [2, -1, 0]], atol=0.03)
    np.testing.assert_allclose(scale, [1, 1, 0.5], atol=0.02)
