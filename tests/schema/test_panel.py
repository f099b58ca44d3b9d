"""A long table of named members is one wide series to the model, and long again in the output."""

import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.data.decoding import finish
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.output import write
from tests.schema.refill import RNG, as_piece, assert_same, refilled, round_trip, understood
from tests.support import prices

DAYS = pd.bdate_range("2022-01-03", periods=300, unit="us")


def market(names=("AAA", "BBB", "CCC")):
    frames = []
    for i, name in enumerate(names):
        frame = pd.DataFrame(prices(300, i), columns=["open", "high", "low", "close", "volume"])
        about = {"sector": "tech" if i else "oil", "shares": 1000 + i, "weekday": DAYS.day_name()}
        frames.append(
            frame.assign(date=DAYS, ticker=name, change=frame.close.diff().round(2), **about)
        )
    return pd.concat(frames).sort_values("date", kind="stable")


def test_a_panel_comes_back_long_under_its_names_and_with_its_attributes():
    schema, dataset = understood(market(), panel="ticker")
    assert (dataset.entities, dataset.values.shape) == (False, (300, 15))
    assert schema.measures[:2] == ["open[AAA]", "open[BBB]"]
    assert_same(round_trip(market(), panel="ticker"), market())


def test_rules_hold_within_each_member_and_never_between_members():
    rules = fetsgan_jax.inspect(market(), panel="ticker")["rules"]
    assert {"low <= high", "change is the change of close", "close >= 0"} <= set(rules)
    assert not [rule for rule in rules if "[" in rule]
    assert all(a % 3 == b % 3 for a, b in understood(market(), panel="ticker")[1].orders)
    found = refilled(market(), panel="ticker")
    np.testing.assert_allclose(found.change, found.groupby("ticker").close.diff(), atol=1e-9)
    assert (found.weekday == found.date.dt.day_name()).all()
    fewer = fetsgan_jax.inspect(market(), panel="ticker", drop_rules=["low<=high", "open>=0"])
    assert set(rules) - set(fewer["rules"]) == {"low <= high", "open >= 0"}


def test_late_starts_and_holes_are_unknown_and_have_no_flag():
    frame = market()[["date", "ticker", "close"]]
    late, hole = frame.date < DAYS[200], frame.date.isin(DAYS[50:60])
    frame = frame[~((frame.ticker == "BBB") & late) & ~((frame.ticker == "CCC") & hole)]
    schema, dataset = understood(frame, panel="ticker")
    assert np.isnan(dataset.values).sum(0).tolist() == [0, 10, 200]
    assert schema.time_grid.describe() == "business days"
    assert len(refilled(frame, panel="ticker")) == 900


def test_scenarios_are_written_and_read_again(tmp_path):
    schema, dataset = understood(market(), panel="ticker")
    pieces = [as_piece(dataset)._replace(numbers=np.array([number])) for number in range(2)]
    assert write(tmp_path / "a.csv", schema, 2, 300, finish(schema, pieces)) == 1800
    rows = schema.read(tmp_path / "a.csv")
    assert rows.ids.tolist() == ["synthetic-0", "synthetic-1"]
    np.testing.assert_array_equal(rows["close[BBB]"], np.tile(prices(300, 1)[:, 3], 2))
    assert np.isnan(schema.read(market(["AAA"]))["close[BBB]"]).all()
    with pytest.raises(InputError, match="no member 'ZZZ'"):
        schema.read(market(["AAA", "ZZZ"]))


@pytest.mark.parametrize("labels", [False, True])
def test_sensors_with_their_own_times_keep_their_rows(labels):
    rng, frames = RNG(0), []
    for name, level, rows in (("power", 950, 200), ("frost", 0, 100), ("damp", 50, 50)):
        times = DAYS[0] + pd.to_timedelta(np.sort(rng.choice(10**5, rows, replace=False)), "s")
        value = rng.choice(["on", "off"], rows) if labels else rng.normal(level, 3, rows).round(1)
        frames.append(pd.DataFrame({"sensor": name, "state": value, "at": times}))
    frame = pd.concat(frames)
    with pytest.raises(InputError, match="--panel sensor"):
        understood(frame)
    assert_same(round_trip(frame, panel="sensor"), frame.sort_values("at", kind="stable"))
    if not labels:
        rules = fetsgan_jax.inspect(frame, panel="sensor")["rules"]
        assert rules == ["state[power] >= 0", "state[damp] >= 0"]


def test_two_columns_may_name_a_member():
    keys = pd.MultiIndex.from_product([DAYS[:50], ["co", "heat"], [7, 8]])
    frame = keys.to_frame(index=False, name=["time", "field", "room"])
    frame["value"] = RNG(0).random(200).round(3)
    assert_same(round_trip(frame, panel="field,room"), frame)
    with pytest.raises(InputError, match="Give --panel field,room"):
        understood(frame, panel="field")
    with pytest.raises(InputError, match="not both"):
        understood(frame, panel="field", id="room")
