"""No real value is blanked, replaced or merged on a guess, whatever its unit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fetsgan_jax
from fetsgan_jax.data.decoding import finish
from fetsgan_jax.data.variables import slots
from fetsgan_jax.schema.output import write
from tests.schema.refill import (
    RNG,
    as_piece,
    assert_same,
    hourly,
    refilled,
    round_trip,
    understood,
)
from tests.support import prices

ROWS = 2000
EVERY = np.arange(ROWS)


def events():
    rng = RNG(0)
    frame = hourly(
        temp=np.where(EVERY % 200 < 20, -999, rng.normal(280, 9, ROWS).round(1)),
        paid=np.where(EVERY % 30 == 0, 1200, rng.uniform(2, 80, ROWS).round(2)),
        fee=rng.uniform(1, 9, ROWS).round(2),
        shock=rng.normal(5, 0.3, ROWS).round(2),
        load=rng.lognormal(0, 1.5, ROWS).round(3),
    )
    frame.loc[[33, 900, 1500], "shock"] = [28.7, 31.2, 9831.3]
    frame.loc[50:60, "temp"] = np.nan
    frame["total"] = (frame.paid + frame.fee).round(2)
    frame["celsius"] = np.where(frame.temp == -999, -999, frame.temp - 273).round(1)
    return frame


def test_codes_rents_and_spikes_come_back_exactly():
    assert_same(round_trip(events()), events())


def test_a_special_value_sets_no_scale_and_counts_in_a_formula_only_where_it_did():
    schema, dataset = understood(events())
    specials = {c.name: c.special_values for c in schema.columns if c.specials}
    assert specials == {"temp": [-999], "celsius": [-999], "paid": [1200]}
    places = slots(schema, static=False)
    assert dataset.values[:, places["paid"]].max() <= 80
    assert min(dataset.values[:, places[n]].min() for n in {"temp", "celsius"} & set(places)) > -50
    f = refilled(events())
    assert (f.paid == 1200).sum() == (events().paid == 1200).sum()
    np.testing.assert_allclose(f.total, f.paid + f.fee)
    assert ((f.temp == -999) == (f.celsius == -999)).all()
    np.testing.assert_allclose((f.temp - f.celsius)[f.temp > 0], 273)


def test_missing_blanks_a_code_that_the_notes_suggest():
    facts = fetsgan_jax.inspect(events(), missing="none")
    assert [note[-19:] for note in facts["notes"]] == ["add --missing=-999."]
    temp = fetsgan_jax.inspect(events(), missing=-999)["columns"][1]
    assert (temp["missing"], temp["missing_codes"], temp["glitches"]) == (211, [-999], [])


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.poisson(2, ROWS),
        lambda rng: rng.geometric(0.2, ROWS),
        lambda rng: rng.zipf(2, ROWS),
        lambda rng: rng.normal(4, 1.5, ROWS).round(),
        lambda rng: (rng.exponential(size=ROWS) * (rng.random(ROWS) < 0.1)).round(1),
    ],
)
def test_a_tail_has_no_special_value(draw):
    for seed in range(5):
        assert not understood(hourly(x=draw(RNG(seed))))[0].by_name["x"].specials


def bills():
    rng = RNG(0)
    frame = hourly(
        net=rng.uniform(20, 200, ROWS).round(2),
        fee=rng.uniform(2, 9, ROWS).round(2),
        price=np.where(EVERY % 150 == 9, -1, 1) * rng.uniform(20, 90, ROWS).round(2),
        km=rng.uniform(1, 20, ROWS).round(2),
    )
    extra = (EVERY % 70 == 3) * rng.uniform(20, 60, ROWS)
    tracked = np.where(EVERY % 90 == 5, 0.7, 1) * frame.km
    return frame.assign(billed=(frame.net + frame.fee + extra).round(2), tracked=tracked.round(2))


def test_exceptions_to_bounds_and_arithmetic_come_back_at_their_rate_and_size():
    real, found = bills(), refilled(bills())
    assert_same(round_trip(real), real)
    assert {"billed = net + fee", "tracked = km", "price >= 0"} <= {
        *fetsgan_jax.inspect(real)["rules"]
    }
    extra = (found.billed - found.net - found.fee).round(2)
    assert (extra != 0).sum() == 29
    assert extra[extra != 0].between(20, 60).all()
    assert found.price[found.price < 0].between(-90, -20).sum() == 14
    assert (found.tracked / found.km)[found.tracked != found.km].between(0.68, 0.72).sum() == 23


def test_a_given_rule_is_strict_and_its_breaks_are_counted():
    rules = ["billed = net + fee", "price >= 0"]
    found = round_trip(bills(), rules=rules)
    np.testing.assert_allclose(found.billed, found.net + found.fee)
    assert found.price.min() >= 20
    notes = fetsgan_jax.inspect(bills(), rules=rules)["notes"]
    assert "'price >= 0' is broken in 14 rows, and will hold in all output." in notes


def test_an_order_with_exceptions_is_a_rule_only_by_definition():
    rng = RNG(0)
    speed, direction = rng.gamma(3, 1, ROWS).round(1), 10 * rng.integers(1, 37, ROWS)
    calm = rng.random(ROWS) < 0.12
    wind = hourly(speed=np.where(calm, 0, speed), direction=np.where(calm, 0, direction))
    assert not understood(wind)[1].orders
    stock = rng.uniform(10, 100, ROWS).round()
    sold = (stock * rng.random(ROWS)).round()
    assert understood(hourly(sold=sold, stock=stock))[1].orders == ((0, 1),)
    assert not understood(hourly(sold=sold + 150 * (EVERY == 7), stock=stock))[1].orders


def test_a_total_that_is_reset_is_no_running_sum():
    rain = RNG(0).exponential(size=ROWS).round(1)
    total = pd.Series(rain).groupby(EVERY // 500).cumsum().round(1)
    assert_same(round_trip(frame := hourly(rain=rain, total=total)), frame)


def test_a_lookup_overrules_no_row():
    city = RNG(0).choice(["Lyon", "Nice", "Bonn"], ROWS)
    country = np.where((city == "Bonn") ^ (EVERY % 400 == 0), "DE", "FR")
    assert_same(round_trip(frame := hourly(city=city, country=country)), frame)


def related():
    rng, rows = RNG(0), 400
    frame = hourly(rows, a=rng.uniform(1, 9, rows).round(2), b=rng.uniform(1, 9, rows).round(2))
    frame[["open", "high", "low", "close"]] = prices(rows)[:, :4]
    rain = rng.exponential(size=rows).round(1)
    return frame.assign(
        total=frame.a + frame.b,
        amps=rng.normal(5, 1, rows),
        side=rng.uniform(1, 9, rows).round(1),
        area=lambda f: f.side * f.a,
        change=frame.close.pct_change(),
        rain=rain,
        so_far=rain.cumsum(),
        share=rng.random(rows),
        coded=np.where(np.arange(rows) % 20 == 0, -999, rng.normal(20, 3, rows).round(1)),
        counter=np.arange(rows) / 2,
    )


def outline(frame):
    schema = understood(frame)[0]
    rules = [
        (
            type(rule).__name__,
            getattr(rule, "column", ""),
            getattr(rule, "sources", None) or getattr(rule, "columns", []),
        )
        for rule in schema.rules.listed
    ]
    return (
        [(c.kind, len(c.specials)) for c in schema.columns],
        sorted(rules),
        schema.rules.exceptions,
    )


@settings(max_examples=15)
@given(st.integers(-9, 12), st.lists(st.integers(-9, 12), min_size=11, max_size=11))
def test_kinds_and_rules_do_not_depend_on_units(power, powers):
    frame = related()
    wanted, quotes = outline(frame), ["open", "high", "low", "close"]
    frame[quotes] *= 10.0**power  # an order needs one unit
    others = [name for name in frame.columns[1:] if name not in [*quotes, "b"]]
    frame[others] *= 10.0 ** np.array(powers)
    frame["b"] *= 10.0 ** powers[0]
    assert outline(frame) == wanted


@pytest.mark.parametrize("unit", [1e-12, 1e-6, 1e9])
def test_values_of_any_size_come_back(unit):
    frame = hourly(x=RNG(0).integers(3000, 8000, ROWS) * unit)
    np.testing.assert_allclose(round_trip(frame).x, frame.x, rtol=1e-14)


def test_labels_keep_their_case_and_there_may_be_thousands():
    rng = RNG(0)
    frame = hourly(
        9000,
        gene=rng.choice(["AA", "Aa", "aa"], 9000),
        unit=rng.choice(["mW", "MW"], 9000),
        item=[f"item {i % 2500}" for i in rng.permutation(9000)],
    )
    frame.loc[7, "unit"] = "kW"  # one series has no crowd, so a rare label stays
    assert_same(round_trip(frame), frame)


@pytest.mark.parametrize(
    ("dtype", "base"), [("int64", -(2**60)), ("uint64", 2**63 + 5), ("Int64", 2**60)]
)
def test_large_integers_stay_exact(dtype, base):
    frame = hourly(x=pd.array([base + int(x) for x in RNG(0).integers(99, size=ROWS)], dtype))
    if dtype == "Int64":
        frame.loc[5, "x"] = None
    assert_same(round_trip(frame), frame)


@pytest.mark.parametrize("step", [100, 1000, 10**7])
@pytest.mark.parametrize("dtype", ["int64", "M8[ns]"])
def test_nanosecond_times_go_on_in_exact_steps(tmp_path, step, dtype):
    stamps = 1_700_000_000 * 10**9 + step // 100 % 2 + step * np.arange(2 * ROWS)
    frame = pd.DataFrame({"timestamp": stamps[:ROWS].view(dtype), "x": RNG(0).random(ROWS)})
    np.testing.assert_array_equal(refilled(frame).timestamp, stamps[ROWS:].view(dtype))
    schema, dataset = understood(frame)
    write(tmp_path / "a.csv", schema, 1, ROWS, finish(schema, [as_piece(dataset)]))
    np.testing.assert_array_equal(schema.read(tmp_path / "a.csv").timestamps, dataset.timestamps)


def test_wind_from_the_north_is_one_hump_and_comes_back_as_it_was():
    frame = hourly(
        wind=RNG(0).normal(0, 20, ROWS).round() % 360, level=RNG(1).uniform(0, 360, ROWS)
    )
    frame.loc[::50, "wind"] = 360.0
    schema, dataset = understood(frame)
    assert np.ptp(dataset.values[:, 0]) < 180
    assert schema.by_name["level"].angle is None
    assert_same(round_trip(frame), frame)


def test_a_label_follows_a_computed_number():
    rng = RNG(0)
    frame = hourly(sales=rng.uniform(1, 99, ROWS).round(), cost=rng.uniform(1, 99, ROWS).round())
    f = refilled(frame.assign(profit=frame.sales - frame.cost, loss=frame.sales < frame.cost))
    assert (f.loss == (f.profit < 0)).all()
