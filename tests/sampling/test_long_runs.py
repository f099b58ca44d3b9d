"""What follows from many rows: shared crashes, and levels that wander."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fetsgan_jax.data.dataset import Variable
from fetsgan_jax.data.order import Link, link_columns
from fetsgan_jax.data.unrest import unrest
from fetsgan_jax.data.warps import Warp
from fetsgan_jax.fitting.channel_facts import prior_rows
from fetsgan_jax.fitting.common_factor import common_shocks
from fetsgan_jax.model import Model
from fetsgan_jax.networks.flow.facts import MEAN_ROWS
from fetsgan_jax.networks.flow.predictor import POOLED_FEATURES
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.storage.loading import load
from tests.support import fit_table, recipe_config, untrained


def market(rows=3000, seed=0):
    """Five prices' returns, and the heavy-tailed factor that makes half of each one's variance."""
    rng = np.random.default_rng(seed)
    factor = rng.standard_t(4, rows) / np.sqrt(2)
    return 0.01 * (factor[:, None] + rng.normal(size=(rows, 5))), factor


def test_the_common_factor_is_found_and_leaves_independent_errors():
    returns, factor = market()
    found = common_shocks(np.where(np.arange(3000)[:, None] % 50 == np.arange(5), np.nan, returns))
    # Five prices tell 5/6 of its variance, and a draw from what they tell has that correlation.
    assert np.corrcoef(found, factor)[0, 1] == pytest.approx(5 / 6, abs=0.04)
    left = returns - found[:, None] * (found @ returns) / (found @ found)
    np.testing.assert_allclose(np.corrcoef(left.T), np.eye(5), atol=0.08)
    assert common_shocks(returns - 0.01 * factor[:, None]) is None


def test_unrest_is_the_logarithm_of_a_rows_spread():
    scores = np.random.default_rng(0).normal(size=(3, 20_000)) * [[0.5], [3], [1]]
    scores[2, 5:] = np.nan
    np.testing.assert_allclose(unrest(scores), np.log([0.5, 3, np.nan]), atol=0.02)


def test_prices_crash_together_and_the_factor_stays_hidden(tmp_path):
    returns = market()[0]
    real = pd.DataFrame(100 * np.exp(returns.cumsum(0)), columns=list("abcde"))
    fit_table(read_table(real), recipe_config(**{"train.steps": 300}), tmp_path).save(
        tmp_path / "m"
    )
    model = load(tmp_path / "m", {"generator": Model})
    assert model.synthesizer.codec.hidden == 1
    found = model.sample(32, 1000, after=real)
    assert list(found) == [*real, "synthetic_id"]
    ours = np.diff(np.log(found[list(real)].to_numpy().reshape(32, 1000, 5)), axis=1).reshape(-1, 5)
    assert np.corrcoef(ours.T)[np.triu_indices(5, 1)].mean() == pytest.approx(0.5, abs=0.08)
    portfolio = ours.mean(1)
    assert np.mean(np.abs(portfolio) > 4 * portfolio.std()) > 0.001  # 0.00006 if it were normal


def test_a_steady_push_by_the_network_does_not_add_up_in_a_level_that_wanders():
    rng = np.random.default_rng(0)
    levels = np.repeat(rng.permutation(np.linspace(-2, 2, 12)), 500)
    quick = lfilter([1], [1, -0.5], rng.normal(size=(len(levels), 2)), axis=0)
    real = pd.DataFrame({"wanders": levels + quick[:, 0], "steady": quick[:, 1]})
    table = read_table(real)
    s = untrained(table, recipe_config())[0]
    assert s.facts.channels.wanders.tolist() == [True, False]

    def means_of_last_rows(push):
        bias = np.array(s.params["network"]["out_bias"])
        bias[:, 5:9] = push / 6  # the Gaussians' shifts, in errors
        pushed = s.with_params(s.params | {"network": s.params["network"] | {"out_bias": bias}})
        found = Model(table.schema, pushed, {}).sample(250, 400, after=real[:3200])
        return found[list(real)].to_numpy().reshape(250, 400, 2)[:, 200:].mean(1)

    wanders, steady = (means_of_last_rows(0.2) - means_of_last_rows(0)).mean(0)
    assert steady == pytest.approx(0.2 / (1 - 0.5), abs=0.08)
    assert abs(wanders) < steady / 2  # were it not taken back, it would be many times as much
    # A move as large as an error leaves as much variance behind as that error does.
    growth = means_of_last_rows(1)[:, 0].var() / means_of_last_rows(0)[:, 0].var()
    assert growth == pytest.approx(2, abs=0.5)


def test_a_first_rows_noise_does_not_pass_for_a_lasting_level():
    rng = np.random.default_rng(0)
    slow = lfilter([0.07], [1, -0.99], rng.normal(size=(20_000, 2)), axis=0)
    real = slow + rng.normal(size=slow.shape)
    table = read_table(real)
    found = Model(table.schema, untrained(table, recipe_config())[0], {}).sample(250, 50)
    # The slow part has a variance of 0.25, and a mean of 50 rows keeps 0.85 of that.
    assert found.mean(1).var(0).max() < 1.2 * (0.85 * 0.25 + 1 / 50)


def test_a_running_mean_starts_at_its_regression_on_the_first_row():
    series = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(200_000, 1)), axis=0)
    rates = 1 / MEAN_ROWS
    np.testing.assert_allclose(
        1 / (1 + prior_rows(series)[:, 0]), rates / (1 - 0.8 * (1 - rates)), rtol=0.1
    )


def test_of_two_ordered_columns_the_calm_one_is_modelled_as_it_is():
    hours = np.arange(500)
    dew_point, gap = np.sin(hours / 50), 2 + np.sin(hours * np.pi / 12)
    links = link_columns(np.stack([dew_point + gap, dew_point]), [Variable()] * 2, [(1, 0)])
    assert links == [Link(1), Link(0, above=[1])]


def test_a_walk_that_keeps_company_with_ranged_columns_has_a_range():
    rng = np.random.default_rng(3)  # with which the two walks are not alike by chance
    walk, price = 20 + 0.03 * rng.normal(size=(2, 4000)).cumsum(1)
    rooms = walk + 0.3 * walk.std() * rng.normal(size=(2, 4000))
    s = untrained(read_table(np.column_stack([*rooms, walk, price])), recipe_config())[0]
    assert s.codec.trending == [False, False, False, True]


def test_sparse_or_steplike_figures_that_follow_a_price_do_not_give_it_a_range():
    rng = np.random.default_rng(1)
    real = pd.DataFrame({"price": 50 * np.exp(rng.normal(0.001, 0.012, 1500).cumsum())})
    for name in ("dividend", "earnings"):
        real[name] = (real.price * rng.lognormal(0, 0.08, 1500) / 100)[30::63]
    for table in (real, real.ffill().bfill()):
        s = untrained(read_table(table), recipe_config())[0]
        assert sum(s.codec.trending) == 1


def test_prices_that_couple_by_the_unrest_gain_no_drift_from_it():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.5, (2000, 1))
    returns = 0.01 * (sizes * (rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 10))))
    returns -= 0.01 * np.log(sizes)  # wild days are falls
    table = read_table(100 * np.exp((returns - returns.mean(0)).cumsum(0)))
    s = untrained(table, recipe_config())[0]
    coupling = np.zeros_like(s.params["network"]["common_coupling"])
    coupling[len(POOLED_FEATURES)] = 0.5
    s = s.with_params(s.params | {"network": s.params["network"] | {"common_coupling": coupling}})
    found = np.diff(np.log(Model(table.schema, s, {}).sample(32, 3000)), axis=1)
    assert abs(found.mean()) < 3e-4


def test_a_price_is_held_back_once_it_is_wilder_than_its_wildest_real_spell():
    returns = np.random.default_rng(0).normal(0, 0.01, (3000, 2))
    table = read_table(100 * np.exp(returns.cumsum(0)))
    s = untrained(table, recipe_config())[0]
    bias = np.array(s.params["network"]["out_bias"])
    bias[:, 10:14] = np.log(4) / 6  # the Gaussians' scales
    s = s.with_params(s.params | {"network": s.params["network"] | {"out_bias": bias}})
    found = np.abs(np.diff(np.log(Model(table.schema, s, {}).sample(32, 500)), axis=1))
    # The wildest 100 and 20 rows are about 1.2 and 1.5 times the usual: x ** 5 = 4 * 1.8 ** 2.
    assert found[:, 200:].mean() / np.abs(returns).mean() == pytest.approx(1.67, abs=0.2)


def test_a_column_in_logarithms_passes_its_largest_value_by_no_more_than_others_do():
    real = np.exp(lfilter([0.2], [1, -0.98], np.random.default_rng(0).normal(size=(3000, 2)), 0))
    table = read_table(real)
    s = untrained(table, recipe_config())[0]
    assert all(warp.log for warp in s.warps)
    reached = Model(table.schema, s, {}).sample(32, 3000).max((0, 1)) / real.max(0)
    np.testing.assert_allclose(reached, 1.075, atol=0.075)


def test_a_dead_band_is_no_wider_than_a_step():
    """Such as a meter that shows 0 for any reading within 1 of it."""
    true = lfilter([0.2], [1, -0.99], np.random.default_rng(0).normal(size=5000))
    values = np.where(np.abs(true) < 1, 0, true)
    warp = Warp.fit(values, np.ones(4999, bool))
    steps = np.abs(np.diff(warp.encode(values)))
    assert np.ptp(warp.cells) < 2 * np.median(steps[steps > 0])
    np.testing.assert_allclose(warp.decode(warp.encode(values)), values, atol=1e-9)


def test_a_flags_rare_value_is_a_choice_and_keeps_its_rate():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"amount": rng.gamma(4, size=3000), "fraud": np.arange(3000) % 997 == 400})
    table = read_table(real.astype({"fraud": int}))
    found = Model(table.schema, untrained(table, recipe_config())[0], {}).sample(32, 3000)
    assert found.fraud.mean() == pytest.approx(0.001, rel=0.35)
