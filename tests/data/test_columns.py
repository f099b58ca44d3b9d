import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fetsgan_jax.data.column_codec import ColumnCodec
from fetsgan_jax.data.scaling import RangeCodec
from fetsgan_jax.data.warps import Warp
from fetsgan_jax.fitting.generator import GeneratorTask
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.storage.records import from_record, to_record
from tests.support import bare_series, prices

KINDS = {
    "noise": lambda rng, n: rng.normal(size=n),
    "price": lambda rng, n: np.exp(rng.normal(0, 0.05, n).cumsum()),
    "rain": lambda rng, n: (rng.exponential(size=n) * (rng.random(n) < 0.2)).round(1),
    "tens": lambda rng, n: 10.0 * rng.poisson(3, n),
    "flag": lambda rng, n: 1.0 * (rng.random(n) < 0.1),
    "counter": lambda rng, n: np.arange(n),
}


def anywhere_in_range(codec, count=5000):
    low, high = np.array([warp.range for warp in codec.warps]).T
    return codec.decode(np.random.default_rng(1).uniform(low, high, (count, codec.channels)))


@pytest.mark.parametrize("kind", [ColumnCodec, RangeCodec])
@given(
    st.lists(st.sampled_from(sorted(KINDS)), max_size=4),
    st.sampled_from([12, 300]),
    st.sampled_from([1e-3, 1.0, -1.0, 1e9]),
    st.integers(0, 999),
)
def test_a_stored_codec_gives_the_data_back(kind, columns, rows, scale, seed):
    rng = np.random.default_rng(seed)
    values = scale * np.column_stack([KINDS[name](rng, rows) for name in ["noise", *columns]])
    series = bare_series(values)
    codec = kind.fit(series)
    codec = from_record(json.loads(json.dumps(to_record(codec), allow_nan=False)), kind)
    encoded = codec.encode_series(series)
    assert np.abs(encoded).max() < 50
    assert (np.abs(codec.decode(encoded) - values) <= 1e-5 * np.abs(values).max(0)).all()


def test_recurring_values_come_back_exactly_from_logarithms():
    levels = np.array([19.5, 47.5966666666667, 0.7, 123.25])
    rng = np.random.default_rng(0)
    values = rng.choice(levels, 600) * rng.choice([1, 1, 1, 1, 8], 600)
    warp = dataclasses.replace(Warp.fit(np.log(values), np.ones(599, bool)), log=True)
    assert set(levels) <= set(warp.decode(warp.encode(values)))


def test_any_channel_values_keep_order_and_rounding():
    codec = ColumnCodec.fit(GeneratorTask(read_table(prices())).dataset)
    open_, high, low, close, volume = anywhere_in_range(codec).T
    assert (low <= np.minimum(open_, close)).all()
    assert (high >= np.maximum(open_, close)).all()
    assert 0.01 < np.mean(high == np.maximum(open_, close)) < 0.5
    np.testing.assert_array_equal(close, close.round(2))
    assert (volume % 100 == 0).all()


def test_an_order_that_scale_alone_gives_is_no_rule():
    values = np.random.default_rng(0).normal([0, 100], 1, (500, 2))
    assert not any(
        link.above or link.below
        for link in ColumnCodec.fit(GeneratorTask(read_table(values)).dataset).links
    )


def test_a_price_may_leave_its_range_and_a_stationary_series_may_not():
    rng = np.random.default_rng(0)
    wave = (
        20
        + np.sin(np.arange(2000) / 20)
        + np.convolve(rng.normal(0, 0.05, 2000), np.ones(10), "same")
    )
    warps = ColumnCodec.fit(bare_series(np.c_[prices(2000)[:, 0], 1000 * wave])).warps
    assert [warp.trending for warp in warps] == [True, False]
    assert warps[0].log


def test_a_meter_trends_on_its_own_scale_and_a_season_does_not_trend():
    rng = np.random.default_rng(0)
    humidity = 60 + 30 * np.sin(2 * np.pi * np.arange(1000) / 365) + rng.normal(0, 1, 1000)
    meter, season = ColumnCodec.fit(
        bare_series(np.c_[1 + rng.poisson(5, 1000).cumsum(), humidity])
    ).warps
    assert (meter.trending, meter.log, season.trending) == (True, False, False)


def test_a_value_that_one_entity_keeps_is_not_stored():
    rng = np.random.default_rng(0)
    salaries = rng.uniform(3e4, 9e4, 50)
    codec = ColumnCodec.fit(
        bare_series(salaries.repeat(20)[:, None], 20 * np.arange(51), entities=True)
    )
    assert np.isin(salaries, codec.warps[0].knots).sum() == 0


def test_a_whole_cell_decodes_to_exactly_zero():
    rng = np.random.default_rng(0)
    codec = ColumnCodec.fit(bare_series(KINDS["rain"](rng, 4000)[:, None]))
    (warp,) = codec.warps
    low, high = warp.cells[0]
    assert (codec.decode(np.linspace(low, high - 1e-9, 50)[:, None]) == 0).all()
    assert codec.decode(np.array([[high + 0.01]])) > 0


def test_ordered_percentages_stay_within_their_bounds_without_piling_up():
    rng = np.random.default_rng(0)
    low, mean, high = np.sort(100 * rng.beta(4, 1, (3, 2000)), 0).round(2)
    table = read_table(pd.DataFrame({"humidity_min": low, "humidity": mean, "humidity_max": high}))
    low, mean, high = anywhere_in_range(ColumnCodec.fit(GeneratorTask(table).dataset)).T
    assert ((low >= 0) & (low <= mean) & (mean <= high) & (high <= 100)).all()
    assert np.mean(high == 100) < 0.1
