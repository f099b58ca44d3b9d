"""Python objects are read as they are meant, and come back as they went in."""

import datetime
import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.objects import Form, restored
from fetsgan_jax.io.writing import write_parquet
from fetsgan_jax.storage.records import from_record, to_record
from tests.io.reading import read, source_of

DAYS = pd.date_range("2024-01-10", periods=4)
GRADES = pd.Categorical(["low", "high", "mid", "low"], ["low", "mid", "high"], ordered=True)
PRICES = [Decimal("9.410"), Decimal("1.234"), None, Decimal("0.100")]
ARROW = pa.table(
    {
        "time": DAYS.tz_localize("Europe/Paris"),
        "day": DAYS.date,
        "price": pa.array(PRICES, pa.decimal128(9, 3)),
        "count": pa.array([1, None, 3, 4], pa.int32()),
        "word": ["a", "b", None, "a"],
    }
)


def round_trip(data):
    """As a stored model would give back the real rows."""
    source = source_of(data)
    frame = source.frame.copy()
    for name in frame.select_dtypes("category"):  # a schema keeps the labels, but not their order
        frame[name] = frame[name].astype("str").astype("category")
    return restored(frame, from_record(json.loads(json.dumps(to_record(source.form))), Form))


@pytest.mark.parametrize(
    "cells",
    [
        GRADES,
        PRICES,
        DAYS.date,
        [datetime.time(9, 30), datetime.time(0, 0, 1)] * 2,
        pd.period_range("2024", periods=4, freq="Q"),
        pd.period_range("2024", periods=4, freq="W"),
        pd.arrays.SparseArray([0, 0, 1.5, 0], fill_value=0.0),
        pd.arrays.SparseArray([np.nan, 2, np.nan, np.nan]),
        pd.array([1, None, 3, 4], "int16[pyarrow]"),
        pd.array(PRICES, pd.ArrowDtype(pa.decimal128(9, 3))),
    ],
    ids=lambda cells: str(pd.Series(cells).dtype),
)
def test_a_type_comes_back(cells):
    frame = pd.DataFrame({"x": cells})
    pd.testing.assert_frame_equal(round_trip(frame), frame)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(DAYS.date),
        pd.DatetimeIndex(list(DAYS)),
        DAYS.to_period("D"),
        pd.to_timedelta([0, 1, 2, 4], "s").as_unit("us"),
        pd.Index([0.0, 0.1, 0.2, 0.4]),
        pd.MultiIndex.from_product([["a", "b"], DAYS[:2]]),
        pd.MultiIndex.from_product([[0, 1], [0, 1]], names=["x", None]),
    ],
    ids=lambda index: index.inferred_type,
)
def test_an_unnamed_index_is_read_and_comes_back(index):
    frame = pd.DataFrame({"x": [1.5, 2, 3, 4]}, index)
    assert source_of(frame).frame.shape == (4, 1 + index.nlevels)
    pd.testing.assert_frame_equal(round_trip(frame), frame)


def test_stacked_column_labels_come_back():
    frame = pd.DataFrame(np.eye(4), columns=pd.MultiIndex.from_product([["low", "high"], [1, 2]]))
    pd.testing.assert_frame_equal(round_trip(frame), frame)


def test_a_form_holds_no_label_and_orders_those_that_are_kept():
    source = source_of(pd.DataFrame({"x": GRADES}))
    assert not any(label in repr(source.form) for label in ("'low'", "'mid'", "'high'"))
    form = source.form.keeping(source.frame, {"x": ["high", "low"]})
    back = restored(pd.DataFrame({"x": pd.Categorical(["high", "low"])}), form)["x"]
    assert (back.cat.ordered, back.cat.categories.tolist()) == (True, ["low", "high"])


def test_an_arrow_table_comes_back():
    assert source_of(ARROW).frame["time"].dt.day.tolist() == [10, 11, 12, 13]
    assert round_trip(ARROW).equals(ARROW)
    assert round_trip(ARROW.to_reader()).equals(ARROW)


def test_a_polars_frame_comes_back():
    polars = pytest.importorskip("polars")
    frame = polars.from_arrow(ARROW).with_columns(polars.col("word").cast(polars.Categorical))
    frame = frame.with_columns(
        grade=polars.Series(list(GRADES), dtype=polars.Enum(GRADES.categories))
    )
    assert round_trip(frame).equals(frame)
    assert round_trip(frame.lazy()).schema == frame.schema


def test_parquet_keeps_its_types(tmp_path):
    pyarrow.parquet.write_table(ARROW.drop_columns("word"), tmp_path / "a.parquet")
    source, file = source_of(tmp_path / "a.parquet"), io.BytesIO()
    write_parquet(file, [source.frame[:2], source.frame[2:]], source.form)
    assert pyarrow.parquet.read_table(file).equals(ARROW.drop_columns("word"))


def test_stored_numbers_are_not_read_by_the_decimal_commas_beside_them(tmp_path):
    frame = pd.DataFrame({"exact": PRICES, "text": ["1,5", "2,25", "3", "4"]})
    objects = frame.assign(exact=pd.Series([9.41, 1.234, "n/a", 0.1], dtype=object))
    for found in (read(tmp_path, frame.to_parquet()), source_of(objects).frame):
        np.testing.assert_array_equal(found["exact"], [9.41, 1.234, np.nan, 0.1])


def test_a_mask_is_missing():
    array = np.ma.masked_equal([[1, 2], [-9, 4]], -9)
    for data in (array, list(array), [array]):
        np.testing.assert_array_equal(source_of(data).frame[["c0", "c1"]], [[1, 2], [np.nan, 4]])


@pytest.mark.parametrize("shape", [(50, 1, 150), (20, 6, 24), (20, 3, 100)])
def test_steps_on_the_last_axis_are_refused(shape):
    walks = np.random.default_rng(0).normal(size=shape).cumsum(2)
    with pytest.raises(InputError, match=r"transpose\(0, 2, 1\)"):
        source_of(walks)
    assert source_of(walks.transpose(0, 2, 1)).frame.shape[1] == shape[1] + 1
    assert source_of(walks, time="none").frame.shape[1] == shape[2] + 1


def test_plain_containers():
    for data in ({"x": [1, 2]}, [{"x": 1}, {"x": 2}], [pd.DataFrame({"x": [i]}) for i in (1, 2)]):
        assert source_of(data).frame["x"].tolist() == [1, 2]
    assert source_of([[1, 2], [3]]).frame["synthetic_id"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "data",
    [
        *(None, 5, object(), [], {}, {"a": 1}, {1, 2}, b"a,b", io.StringIO("a\n1"), "x" * 9999),
        *([[1, 2], 3], [np.eye(2), np.eye(3)], np.zeros((2,) * 4), np.array([1j]), "a\0b"),
        *(pd.DataFrame(), pd.DataFrame({"x": [1j]}), pa.table({}), pa.chunked_array([[]], "int8")),
    ],
    ids=lambda data: type(data).__name__,
)
def test_what_is_no_table_is_refused(data):
    with pytest.raises(InputError):
        source_of(data)
