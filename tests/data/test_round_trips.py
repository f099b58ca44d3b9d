"""Each codec gives back what it was given, on any data."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fetsgan_jax.data import digits
from fetsgan_jax.data.stack_scales import Kinds, OwnRange
from fetsgan_jax.io.options import Options
from fetsgan_jax.io.source import read_source
from fetsgan_jax.schema.precision import Precision
from fetsgan_jax.schema.time_grid import TimeGrid, to_seconds

RNGS = st.integers(0, 999).map(np.random.default_rng)


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1), st.integers(0, 6), st.integers(1, 50))
def test_precision(whole, decimals, multiple):
    values = np.array(whole) * multiple / 10**decimals
    precision = Precision.fit(values)
    np.testing.assert_array_equal(precision.round(values + 0.3 * precision.unit), values)


@given(st.integers(3, 200), RNGS)
def test_digits(labels, rng):
    codes = 1.0 * rng.integers(labels, size=300)
    paths = digits.grow_paths(codes, labels, rng.normal(size=(300, 2)))
    assert len(set(map(tuple, paths))) == labels
    written = np.column_stack(digits.to_digits(paths, codes))
    np.testing.assert_array_equal(digits.to_codes(paths, written), codes)


@given(
    st.sampled_from(["250ms", "10min", "h", "bh", "D", "B", "W", "MS", "ME", "QS", "YE"]),
    st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2030").date()),
    st.sampled_from([None, "America/New_York"]),
)
def test_rhythm(step, start, zone):
    timestamps = to_seconds(pd.date_range(start, periods=200, freq=step, tz=zone))
    time_grid = TimeGrid.fit(timestamps, np.ones(199, bool), True, zone)
    found = time_grid.timestamps(time_grid.ticks(timestamps[:1]) + np.arange(200))
    np.testing.assert_allclose(found, timestamps, rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", [Kinds, OwnRange])
@given(st.integers(3, 40), st.sampled_from([1e-3, -1.0, 1e9]), RNGS)
def test_stack_scales(kind, count, unit, rng):
    values, classes = unit * rng.normal(5, size=(count, 14)), np.arange(count) % 2
    values[0] = values[0, 0]
    scale, groups = kind.fit(values, classes)
    scale = kind(**json.loads(json.dumps(dataclasses.asdict(scale), allow_nan=False)))
    found = scale.decode(scale.encode(values)[..., None].repeat(2, 2), values)
    np.testing.assert_allclose(found[..., 0], values, rtol=1e-9)
    np.testing.assert_allclose(found[..., 1], scale.limited(values), rtol=1e-9)
    assert (pd.Series(classes).groupby(groups).nunique() == 1).all()


@given(
    st.sampled_from(["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    RNGS,
)
def test_a_text_file(tmp_path_factory, spelling, separator, encoding, rng):
    times = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1, 9000, 40).cumsum(), "min")
    words = rng.choice(["a, b", 'the "c"', "é;"], 40)
    frame = pd.DataFrame({"when": times, "x": rng.normal(0, 99, 40).round(2), "µ": words})
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    frame.to_csv(path, sep=separator, date_format=spelling, encoding=encoding, index=False)
    pd.testing.assert_frame_equal(read_source(path, Options()).frame, frame, check_dtype=False)
