"""What is found in a table, and that any values which the networks write keep to it."""

import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.data.dataset import Variable
from fetsgan_jax.data.population import Population
from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import Options
from fetsgan_jax.schema.table import read_table
from tests.schema.refill import RNG, assert_same, refilled, round_trip, understood
from tests.support import patients, prices

ROWS = 2000


def test_a_table_of_every_kind_comes_back_as_it_was():
    rng = RNG(0)
    frame = pd.DataFrame(
        {
            "large": (1e9 + 1e6 * rng.normal(size=ROWS)).round(),
            "small": (1e-3 * rng.random(ROWS)).round(7),
            "when": pd.date_range("2024-03-01", periods=ROWS, freq="h", tz="Europe/Paris"),
            "count": rng.poisson(3, ROWS).astype("int16"),
            "single": rng.normal(size=ROWS).round(1).astype("float32"),
            "holes": np.where(rng.random(ROWS) < 0.3, np.nan, rng.random(ROWS).round(2)),
            "label": rng.choice([*"abcdefghijklmnopqrst", None], ROWS),
            "flag": rng.random(ROWS) < 0.1,
            "constant": 7.5,
            "blank": np.nan,
        }
    )
    assert_same(round_trip(frame), frame)


def test_columns_that_follow_from_others_still_do():
    rng, times = RNG(0), pd.date_range("2024-01-01", periods=ROWS, freq="h")
    frame = pd.DataFrame(
        {"row": np.arange(ROWS), "t": times, "hour": times.hour, "day": times.day_name()}
    )
    frame = frame.assign(
        a=rng.poisson(9, ROWS),
        b=rng.poisson(4, ROWS),
        total=lambda f: f.a + f.b,
        price=prices(ROWS)[:, 3],
        change=lambda f: (100 * f.price.pct_change()).round(2),
        celsius=rng.normal(10, 8, ROWS).round(1),
        fahrenheit=lambda f: (1.8 * f.celsius + 32).round(2),
        frost=lambda f: f.celsius < 0,
        size=rng.uniform(1, 9, ROWS).round(1),
        amount=lambda f: (f["size"] * f.price).round(2),
        city=rng.choice(["Lyon", "Nice", "Bonn", "Ulm"], ROWS),
        country=lambda f: np.where(f.city.isin(["Lyon", "Nice"]), "FR", "DE"),
        sale=(rng.random(ROWS) < 0.3)[np.arange(ROWS) // 24],
        rain=rng.exponential(size=ROWS).round(1),
        rain_so_far=lambda f: f.rain.cumsum().round(1),
    )
    frame[["x", "y", "z"]] = rng.multinomial(100, [0.05, 0.35, 0.6], ROWS)
    f = refilled(frame)
    assert f.t.iloc[0] == times[-1] + pd.Timedelta("1h")
    assert (f.row == np.arange(ROWS)).all()
    assert (f.hour == f.t.dt.hour).all()
    assert (f.day == f.t.dt.day_name()).all()
    assert (f.total == f.a + f.b).all()
    np.testing.assert_allclose(f.change, 100 * f.price.pct_change(), atol=0.0051)
    np.testing.assert_allclose(f.fahrenheit, 1.8 * f.celsius + 32, atol=1e-9)
    np.testing.assert_allclose(f.amount, f["size"] * f.price, atol=0.0051)
    np.testing.assert_allclose(f.rain_so_far, f.rain.cumsum())
    assert (f.frost == (f.celsius < 0)).all()
    assert ((f.country == "FR") == f.city.isin(["Lyon", "Nice"])).all()
    assert f.groupby(f.t.dt.date).sale.nunique().max() == 1
    assert (f.x + f.y + f.z == 100).all()
    assert f[["x", "y", "z"]].min(axis=None) >= 0


def test_holidays_fall_on_their_days_in_later_years():
    days = pd.date_range("2015-01-01", periods=ROWS)
    thanks = (days.month == 11) & (days.day_of_week == 3) & (days.day >= 22) & (days.day <= 28)
    names = np.select(
        [thanks, days.strftime("%m%d") == "1225"], ["Thanksgiving", "Christmas"], "None"
    )
    f = refilled(pd.DataFrame({"day": days, "holiday": names, "x": RNG(0).random(ROWS)})).set_index(
        "day"
    )
    assert f.holiday["2022"].loc[lambda x: x != "None"].to_dict() == {
        pd.Timestamp("2022-11-24"): "Thanksgiving",
        pd.Timestamp("2022-12-25"): "Christmas",
    }


def test_counters_go_on_without_a_time_column():
    rows = np.arange(ROWS)
    f = refilled(pd.DataFrame({"hour": (rows + 5) % 24, "x": RNG(0).random(ROWS)}))
    assert (f.hour == (rows + ROWS + 5) % 24).all()


def test_a_few_dirty_rows_do_not_hide_an_order_and_users_can_add_and_drop_rules():
    frame = pd.DataFrame(prices(ROWS), columns=["open", "high", "low", "close", "volume"])
    frame.loc[[50, 900], "high"] = frame.low - 1
    assert set(understood(frame)[1].orders) >= {(2, 0), (2, 3), (0, 1), (3, 1)}
    notes = fetsgan_jax.inspect(frame)["notes"]
    assert "'open <= high' is broken in 2 rows, and will hold in all output." in notes
    rules = fetsgan_jax.inspect(frame, drop_rules=["HIGH>=open"], rules=["volume >= 100"])["rules"]
    assert {"close <= high", "volume >= 100"} <= set(rules)
    assert "open <= high" not in rules
    for options, message in [
        ({"rules": ["high <= low"]}, "of the rows break"),
        ({"rules": ["hihg >= 0"]}, "no column 'hihg'"),
        ({"drop_rules": ["open <= volume"]}, "The rules are"),
    ]:
        with pytest.raises(InputError, match=message):
            fetsgan_jax.inspect(frame, **options)


def test_independent_columns_have_no_rule_between_them():
    rng = RNG(0)
    walks = rng.normal(size=(500, 12)).cumsum(0) + 15 * np.arange(12)
    values = np.c_[walks, rng.poisson(2, (500, 4)), rng.random((500, 4)) < 0.05]
    assert [rule for rule in fetsgan_jax.inspect(values)["rules"] if rule.count("c") > 1] == []


def test_what_could_identify_someone_is_withheld():
    frame = patients()
    frame["mrn"] = frame.patient.map(lambda p: 40_000_000 + 7919 * int(p[1:]) ** 2 % 10**6)
    frame["comment"] = [f"seen for the {i}th time" for i in range(len(frame))]
    table = read_table(frame, Options(id="patient"))
    assert [c.name for c in table.schema.columns if c.kind == "withheld"] == [
        "name",
        "mrn",
        "comment",
    ]
    assert table.schema.by_name["diagnosis"].labels == ["diabetes", "healthy"]
    assert table.schema.missing == [["upper", "lower"]]


def test_attributes_are_drawn_together_and_can_be_given():
    rng = RNG(0)
    ill = 1.0 * (rng.random(2000) < 0.3)
    age = (45 + 20 * ill + rng.normal(0, 6, 2000)).round()
    population = Population.fit(np.c_[ill, age, 3 * age + rng.normal(0, 9, 2000)], (Variable(2),))
    drawn = population.draw(5000, rng, {})
    assert drawn[:, 0].mean() == pytest.approx(0.3, abs=0.03)
    assert np.corrcoef(drawn[:, 1:].T)[0, 1] > 0.9
    assert population.draw(2000, rng, {0: np.ones(1)})[:, 1].mean() == pytest.approx(65, abs=1)
    np.testing.assert_allclose(
        population.draw(2000, rng, {1: np.array([70.0])}).mean(0), [1, 70, 210], rtol=0.04
    )
