"""Rows that share a time, rules about time, and times as exports write them."""

import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.data.decoding import finish
from fetsgan_jax.data.variables import calendar_values, slots, time_limits
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.output import write
from fetsgan_jax.schema.time_grid import to_seconds
from tests.schema.refill import (
    RNG,
    as_piece,
    assert_same,
    hourly,
    refilled,
    round_trip,
    understood,
    written,
)


def days(numbers):
    return (pd.Timestamp("2023-01-01") + pd.to_timedelta(numbers, "D")).as_unit("us")


def rules_of(frame, **options):
    return [x for x in fetsgan_jax.inspect(frame, **options)["rules"] if not x.endswith(">= 0")]


def purchases(customers=300, seed=0):
    """Cut off at the end of 2023. Many customers have one or two rows, and some share a day."""
    rng = RNG(seed)
    who = np.arange(customers).repeat(rng.geometric(0.25, customers))
    gaps = rng.geometric(0.04, len(who)) * (rng.random(len(who)) < 0.7)
    day = rng.integers(360, size=customers)[who] + pd.Series(gaps).groupby(who).cumsum()
    frame = pd.DataFrame(
        {"who": who, "date": days(day.to_numpy()), "paid": rng.integers(1, 99, len(who))}
    )
    return frame[frame.date < "2024"]


def test_purchases_on_one_day_are_all_kept():
    schema, dataset = understood(purchases(), id="who")
    assert schema.time_grid.irregular
    assert schema.time_grid.step == 86400
    assert_same(round_trip(purchases(), id="who"), purchases(), ignore=["who"])
    assert len(schema.read(purchases()).timestamps) == len(dataset.timestamps)


@pytest.mark.parametrize("most", [2, 30])
def test_events_on_every_day_are_kept_at_any_share(most):
    rng = RNG(0)
    day = np.arange(200).repeat(np.where(rng.random(200) < 0.2, most, 1))
    frame = pd.DataFrame({"date": days(day), "paid": rng.uniform(1, 99, len(day)).round(2)})
    assert_same(round_trip(frame), frame)


def test_rows_that_restate_a_time_on_a_fixed_beat_are_merged_and_counted():
    frame = hourly(500, cars=RNG(0).integers(999, size=500), sky=RNG(0).choice(["a", "b"], 500))
    facts = fetsgan_jax.inspect(pd.concat([frame, frame[::6].assign(sky="mist")]))
    assert (facts["rows"], facts["time"]["rhythm"]) == (500, "every hour")
    assert facts["notes"][0].startswith("Left out 84 rows that repeat a time.")


def shelves():
    keys = pd.MultiIndex.from_product([days(np.arange(40)), [1, 2, 3], ["x", "y"]])
    frame = keys.to_frame(index=False, name=["date", "store", "item"])
    return frame.assign(sales=RNG(0).poisson(9, len(frame)))


def test_a_forgotten_id_is_refused_by_name():
    for options in ({}, {"id": "store"}):
        with pytest.raises(InputError, match=r"--id (store,item|item,store)"):
            fetsgan_jax.inspect(shelves(), **options)
    with pytest.raises(InputError, match=r"--id who .* --panel who"):
        fetsgan_jax.inspect(purchases())
    assert fetsgan_jax.inspect(shelves(), categories="store,item")["rows"] == 240


def test_two_columns_name_an_entity_and_public_ones_keep_their_labels():
    found = round_trip(shelves(), id="store,item")
    assert list(found) == list(shelves())
    assert found.groupby(["store", "item"]).size().tolist() == [40] * 6
    schema, dataset = understood(shelves(), id=["store", "item"], public="store,item")
    found = written(schema, [as_piece(dataset)])
    assert (set(found.store), found.synthetic_id.nunique()) == ({1, 2, 3}, 6)
    assert len(schema.read(found.assign(store=1)).bounds) == 7


def test_continued_series_say_which_they_continue(tmp_path):
    real = shelves().assign(item=lambda f: "=" + f["item"])
    schema, dataset = understood(real, id="item,store")
    parts = finish(schema, [as_piece(dataset)], schema.read(real))
    write(tmp_path / "a.csv", schema, 6, 40, parts)
    found = pd.read_csv(tmp_path / "a.csv")
    assert found.columns[-1] == "continues"
    assert found.continues[::40].tolist()[:3] == ["'=x,1", "'=y,1", "'=x,2"]


def trial(patients=150):
    """Visits until a patient's follow-up ends or state 3 is reached. The state only rises."""
    rng, frames = RNG(0), []
    for who in range(patients):
        day = np.r_[0, rng.integers(100, 400, 14).cumsum()]
        state = np.minimum(1 + np.r_[0, (rng.random(14) < 0.15).cumsum()], 3)
        futime = int(rng.integers(50, 4000))
        kept = (day <= futime) & (np.r_[0, state[:-1]] < 3)
        visits = {"day": day, "state": state, "stage": rng.integers(1, 5, 15)}
        frames.append(
            pd.DataFrame({"who": who, "futime": futime, "age": who % 50 + 20, **visits})[kept]
        )
    return pd.concat(frames, ignore_index=True)


TRIAL = trial()
TRIAL_RULES = ["day <= futime", "state never goes back", "state 3 ends a record"]


def test_rules_about_time_are_found_and_told_to_the_model():
    assert rules_of(TRIAL, id="who") == TRIAL_RULES
    schema, dataset = understood(TRIAL, id="who")
    state = dataset.variables[slots(schema, static=False)["state"].start]
    assert (state.levels, state.final) == (3, (2,))
    assert (1, 0) in state.forbidden
    np.testing.assert_array_equal(dataset.deadlines, TRIAL.groupby("who").futime.first())
    assert_same(round_trip(TRIAL, id="who"), TRIAL, ignore=["who"])


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("options", [{}, {"drop_rules": "all", "rules": TRIAL_RULES}])
def test_whatever_a_model_writes_keeps_them(options, labels):
    frame = TRIAL.assign(state=TRIAL.state.astype("str").astype("category")) if labels else TRIAL
    schema, dataset = understood(frame, id="who", **options)
    shuffled = RNG(0).permuted(dataset.values, axis=0)
    found = written(schema, [as_piece(dataset, shuffled, 1.3 * dataset.timestamps)])
    states = found.state.astype(int).groupby(found.who)
    assert 0.4 * len(frame) < len(found) < 0.9 * len(frame)
    assert (found.day <= found.futime).all()
    assert states.diff().min() == 0
    assert states.shift().max() == 2


def test_each_can_be_dropped():
    for rule in TRIAL_RULES:
        assert rules_of(TRIAL, id="who", drop_rules=[rule]) == [x for x in TRIAL_RULES if x != rule]
    for rule, message in [
        ("stage never goes back", "of the rows break"),
        ("state 2 ends a record", "of the rows break"),
        ("state 7 ends a record", "no state '7'"),
        ("day <= soon", "Cannot read 'soon'"),
    ]:
        with pytest.raises(InputError, match=message):
            fetsgan_jax.inspect(TRIAL, id="who", rules=[rule])


def test_a_series_that_is_over_is_not_continued(tmp_path):
    schema, dataset = understood(TRIAL, id="who")
    dead = TRIAL.groupby("who").state.last().to_numpy() == 3
    parts = finish(schema, [as_piece(dataset)], schema.read(TRIAL))
    write(tmp_path / "a.npy", schema, 150, 15, parts)
    assert np.isnan(np.load(tmp_path / "a.npy")).all((1, 2)).sum() == dead.sum()
    with pytest.raises(InputError, match="These series are over"):
        written(schema, [as_piece(dataset)], after=schema.read(TRIAL[TRIAL.state == 3]))


def test_nothing_passes_the_end_of_the_extract_unless_a_length_is_asked_for():
    schema, dataset = understood(purchases(), id="who")
    later = [as_piece(dataset, timestamps=dataset.timestamps + 90 * 86400)]
    assert "2023-12-25" < str(written(schema, later).date.max()) < "2024"
    assert len(written(schema, later, open_ended=True)) == len(purchases())
    assert np.isinf(time_limits(schema, dataset.static, open_ended=True)).all()


def test_there_is_no_end_where_entities_share_one_span_or_run_out_one_by_one():
    assert rules_of(shelves(), id="store,item") == []
    rng, who = RNG(0), np.arange(200).repeat(30)
    day = rng.integers(300, size=200)[who] + np.tile(np.arange(30), 200)
    assert (
        rules_of(pd.DataFrame({"who": who, "t": days(day), "x": rng.normal(size=6000)}), id="who")
        == []
    )


def test_dates_can_be_given_as_limits():
    frame = hourly(200, x=RNG(0).random(200))
    schema, dataset = understood(frame, rules=["2024-01-01 <= time <= 2024-01-09"])
    for shift, first, last in ((-50, "01 00", "07 05"), (50, "03 02", "09 23")):
        found = written(schema, [as_piece(dataset, timestamps=dataset.timestamps + shift * 3600)])
        assert found.time.dt.strftime("%d %H").iloc[[0, -1]].tolist() == [first, last]


def test_a_fixed_date_stays_fixed_and_limits_the_time():
    frame = purchases()
    frame["left"] = frame.groupby("who").date.transform("max") + pd.Timedelta(days=3)
    assert "date <= left" in rules_of(frame, id="who", public="left")
    assert_same(round_trip(frame, id="who", public="left"), frame, ignore=["who"])


def trips(rows=400):
    rng = RNG(0)
    start = days(0 * np.arange(rows)) + pd.to_timedelta(rng.integers(1, 300, rows).cumsum(), "min")
    return start, start + pd.to_timedelta(rng.integers(1, 600, rows), "min"), rng.random(rows)


def test_an_end_follows_its_start():
    start, end, x = trips()
    frame = pd.DataFrame({"start": start, "end": end, "x": x})
    minutes = {n: to_seconds(frame[n]) / 60 - 27875520 for n in ("start", "end")}
    for table, options in ((frame, {}), (frame.assign(**minutes), {"time": "start"})):
        assert "start <= end" in rules_of(table, **options)
        found = refilled(table, **options)
        assert (found.end > found.start).all()


@pytest.mark.parametrize("regular", [True, False])
def test_dates_and_clocks_in_four_columns(regular):
    start, end, x = trips()
    if regular:
        start = days(np.arange(400) / 96).round("min")
        end = start + pd.Timedelta("15min")
    frame = pd.DataFrame({"x": x})
    for name, times in (("From", start), ("To", end)):
        frame[f"{name} date"], frame[f"{name} time"] = times.normalize(), times - times.normalize()
    assert_same(round_trip(frame, time=None if regular else "From date,From time"), frame)
    f = refilled(frame)
    lasting = f["To date"] + f["To time"] - f["From date"] - f["From time"]
    assert sorted(lasting) == sorted(end - start)


@pytest.mark.parametrize("spelling", ["%d, %b, %y", "week %V of %G", "%Y|%m", "%A the %d. (%Y/%m)"])
def test_a_second_spelling_follows_the_time(spelling):
    times = days(7 * np.arange(120))
    frame = pd.DataFrame(
        {"date": times, "again": times.strftime(spelling), "x": RNG(0).random(120)}
    )
    found = refilled(frame, categories="again")
    assert found.again.tolist() == found.date.dt.strftime(spelling).tolist()


def continuation(times):
    return refilled(pd.DataFrame({"t": times, "x": RNG(0).random(len(times))})).t


def test_a_weekend_stays_closed_when_the_opening_hour_shifts():
    hours = [22 - (week > 0) + 168 * week + np.arange(120) for week in range(9)]
    found = continuation(days(np.concatenate(hours) / 24).round("h"))
    assert not (found.dt.day_of_week == 5).any()
    assert found.diff().max() == pd.Timedelta(hours=49)


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/Berlin", "Australia/Melbourne"])
@pytest.mark.parametrize("step", ["B", "bh"])
def test_a_local_beat_that_is_written_in_utc_survives_daylight_saving(zone, step):
    times = pd.date_range("2021-01-04", periods=3000, freq=step).tz_localize(zone).tz_convert(None)
    np.testing.assert_array_equal(continuation(times[:1500]), times[1500:])


def holidays(times):
    day = times.strftime("%m%d")
    easter = ["2012-04-06", "2013-03-29", "2014-04-18", "2015-04-03", "2016-03-25", "2017-04-14"]
    moved = ["2012-01-26", "2013-01-28", "2014-01-27", "2015-01-26", "2016-01-26", "2017-01-26"]
    cup = (times.month == 11) & (times.day <= 7) & (times.day_of_week == 1)
    return day.isin(["0101", "1225"]) | times.strftime("%F").isin(easter + moved) | cup


@pytest.mark.parametrize("dtype", [bool, int])
def test_holidays_fall_on_their_dates_and_the_model_is_told(dtype):
    times = pd.date_range("2012", "2014-12-31 23:00", freq="h")
    flag = holidays(times + pd.to_timedelta(1 * times.month.isin([1, 11, 12]), "h"))  # in summer
    flag |= times.strftime("%F").isin(["2012-08-19", "2013-08-08", "2014-07-28"])  # by the moon
    frame = pd.DataFrame({"t": times, "off": flag.astype(dtype), "x": RNG(0).random(len(times))})
    found = refilled(frame)
    known = holidays(pd.DatetimeIndex(found.t))
    assert found.off[known].all()
    assert found.off[~known].sum() == 3 * 24
    schema, timestamps = understood(frame)[0], to_seconds(found.t).reshape(2, -1)
    (index, values), *others = calendar_values(schema, timestamps).items()
    assert (index, others) == (slots(schema, static=False)["off"].start, [])
    np.testing.assert_array_equal(values.ravel(), found.off)


def test_rare_events_are_no_holidays():
    for seed in range(5):
        flag = RNG(seed).random(800) < 0.05
        assert rules_of(pd.DataFrame({"t": days(np.arange(800)), "storm": flag})) == []


def test_a_tariff_stays_a_variable_and_a_weekday_does_not():
    frame = hourly(x=RNG(0).random(2000))
    frame = frame.assign(night=frame.time.dt.hour < 7, day=frame.time.dt.day_name())
    assert list(slots(understood(frame)[0], static=False)) == ["x", "night"]
    found = refilled(frame)
    assert (found.night == (found.time.dt.hour < 7)).all()


def test_no_rule_parts_a_payments_type_from_its_amount():
    rng, frames = RNG(0), []
    for who in range(12):
        date = days(np.arange(365))
        kind = np.select([date.day == 1, date.day == 25], ["rent", "salary"], "card")
        card, pay = -rng.lognormal(3, 1, 365), rng.uniform(2000, 6000)
        amount = np.select([kind == "rent", kind == "salary"], [-pay / 4, pay], card).round(2)
        rows = {"who": who, "date": date, "type": kind, "amount": amount}
        frames.append(pd.DataFrame(rows)[(kind != "card") | (rng.random(365) < 0.3)])
    frame = pd.concat(frames)
    frame["balance"] = (frame.groupby("who").amount.cumsum() + 1234.56 * frame.who).round(2)
    assert_same(round_trip(frame, id="who"), frame, ignore=["who"])
    found = refilled(frame, id="who")
    assert ((found.amount > 0) == (found.type == "salary")).all()
    np.testing.assert_allclose(
        found.groupby("who").balance.diff().dropna(), found.amount[found.who.duplicated()]
    )


def test_sensors_in_one_column_keep_their_own_values():
    rng = RNG(0)
    minute, name = np.sort(rng.integers(3000, size=900)), rng.choice(["pulse", "temp", "ph"], 900)
    centre, spread = (
        pd.Series(x, ["pulse", "temp", "ph"])[name].to_numpy()
        for x in ([80, 37, 7.4], [8, 0.3, 0.05])
    )
    value = np.where(
        name == "pulse", np.rint(rng.normal(centre, spread)), rng.normal(centre, spread).round(2)
    )
    frame = pd.DataFrame({"time": minute, "sensor": name, "value": value})
    assert_same(round_trip(frame), frame)
    real, found = (f.groupby("sensor").value.agg(["mean", "std"]) for f in (frame, refilled(frame)))
    np.testing.assert_allclose(found, real, rtol=0.15)


def test_a_time_of_day_joins_a_date_that_repeats_and_a_duration_does_not():
    start, end, x = trips()
    start = start[0] + 10 * (start - start[0])
    frame = pd.DataFrame({"date": start.normalize(), "duration": end - end.normalize(), "x": x})
    assert fetsgan_jax.inspect(frame)["time"]["columns"] == ["date"]
    frame["time"] = start - start.normalize()
    assert fetsgan_jax.inspect(frame)["time"]["columns"] == ["date", "time"]
