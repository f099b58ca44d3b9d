"""Quirks that well-known public files have."""

import numpy as np
import pandas as pd
import pytest

from fetsgan_jax.data.instances import read_instances
from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import Options
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.schema.time_grid import to_times

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("step", "parts", "time"),
    [
        ("15min", {"YY": "%y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"}, ""),
        ("D", {"YEAR": "%Y", "DOY": "%j"}, ""),
        ("W-THU", {"Year": "%G", "Week": "%V"}, ""),
        ("MS", {"a": "%Y", "b": "%m"}, "a,b"),
    ],
)
def test_a_time_in_parts(step, parts, time):
    times = pd.date_range("2019-11-01", periods=200, freq=step)
    frame = pd.DataFrame({name: times.strftime(part).astype(int) for name, part in parts.items()})
    table = read_table(frame.assign(x=RNG.random(200)), Options.of({"time": time}))
    assert (to_times(table.rows.timestamps) == times).all()
    for name in parts:
        np.testing.assert_array_equal(
            table.schema.rules.derived[name].apply(table.rows), frame[name]
        )


def test_columns_that_make_no_time_are_refused():
    with pytest.raises(InputError, match="one time of c0, c1"):
        read_table(RNG.random((50, 3)), Options(time=("c0", "c1")))


def test_shops_with_the_same_dates_get_no_rule_by_their_rows():
    days = pd.date_range("2024-01-01", periods=90)
    frame = pd.DataFrame({"shop": np.arange(12).repeat(90), "day": np.tile(days, 12)})
    frame = frame.assign(promo=np.tile(RNG.integers(2, size=90), 12), sales=RNG.random(1080))
    assert "promo" not in read_table(frame, Options(id="shop")).schema.rules.derived


def test_patients_with_hours_from_any_start():
    hours = (RNG.integers(1, 5, (30, 1)) + np.arange(20)).ravel()
    frame = pd.DataFrame(
        {"hr": RNG.random(600), "stay": hours, "Patient_ID": np.arange(30).repeat(20)}
    )
    with pytest.raises(InputError, match="Add --id Patient_ID"):
        read_table(frame)
    np.testing.assert_array_equal(
        read_table(frame, Options(id="Patient_ID")).rows.timestamps, hours
    )


@pytest.mark.parametrize(("low", "high", "code"), [(-2, 44, -200), (0.1, 1.3, -9.99), (2, 31, -1)])
def test_a_common_code_is_kept_apart_and_missing_is_suggested(low, high, code):
    values, coded = RNG.uniform(low, high, 400).round(1), np.arange(400) < 100
    table = read_table(np.where(coded, code, values))
    assert table.schema.columns[0].specials == [code]
    assert f"add --missing={code}." in table.notes[0]


def test_prose_is_no_header(tmp_path):
    rows, path = "".join(f"{x} {x * x % 7}\n" for x in RNG.random(30).round(3)), tmp_path / "a.txt"
    path.write_text("# These data are free to all\n" + rows)
    assert list(read_table(path).rows.values) == ["c0", "c1"]


@pytest.mark.parametrize("names", [[f"t{i}" for i in range(20)], list(range(900, 940, 2))])
def test_only_steps_are_taken_as_steps(tmp_path, names):
    frame = pd.DataFrame(values := RNG.random((12, 20)).round(3), columns=names)
    extra = {"age": RNG.integers(90, size=12)} if names[0] == "t0" else {}
    frame.assign(**extra, label=["a", "b"] * 6).to_csv(tmp_path / "a.csv", index=False)
    np.testing.assert_array_equal(read_instances(tmp_path / "a.csv", Options()).values, values)
