"""Among five or more entities, nothing stored or printed rests on fewer than five."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fetsgan_jax.io.options import Options
from fetsgan_jax.schema.description import fit_overview
from fetsgan_jax.schema.privacy import count_holders
from fetsgan_jax.schema.table import read_table
from tests.schema.refill import RNG, hourly, round_trip, stored, understood


def people(count=40, visits=12, seed=0):
    rng, who = RNG(seed), np.arange(count).repeat(visits)
    days = rng.integers(1, 20, (count, visits)).cumsum(1) + rng.integers(300, size=(count, 1))
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(days.ravel(), "D")
    return pd.DataFrame({"who": who, "day": day, "pulse": rng.normal(70, 5, len(who)).round()})


def withheld(frame, **options):
    schema = read_table(frame, Options.of(options)).schema
    return [column.name for column in schema.columns if column.kind == "withheld"]


def test_holders_are_entities_and_not_rows():
    levels, holders = count_holders(np.array([7, 7, 2, 7, np.nan, 2, 9]), np.array([0, 3, 5, 7]))
    assert dict(zip(levels, holders, strict=True)) == {2: 2, 7: 2, 9: 1}


@settings(max_examples=20)
@given(st.integers(10, 60), st.integers(1, 4), st.integers(0, 999))
def test_no_secret_of_a_few_people_is_stored_or_printed(count, few, seed):
    rng, frame = RNG(seed), people(count, seed=seed)
    who, rows = frame.who.to_numpy(), len(frame)
    theirs, secrets = who < few, (rng.integers(10**6, 10**7, 9) * 10 + 7).tolist()
    grade, step = rng.integers(3, size=count)[who], rng.integers(1, 9, rows)
    score = np.where(theirs, secrets[5], rng.normal(10**8, 10**6, rows).round())
    frame = frame.assign(
        day=frame.day.mask(theirs & (frame.who.diff() != 0), pd.Timestamp("1907-03-04 05:06:07")),
        label=np.where(theirs, "kuru", rng.choice(["flu", "cold"], rows)),
        code=np.where(theirs, -secrets[0], rng.normal(20, 3, rows).round()),
        bonus=np.where(theirs, secrets[1], 0),
        only=np.where(theirs, secrets[2], np.nan),
        grade=np.where(theirs, 9, grade),
        pay=np.where(theirs, secrets[3], 1000.0 * grade),
        step=step,
        odometer=np.where(theirs, secrets[4], 0) + pd.Series(step).groupby(who).cumsum(),
        score=score,
        band=np.where(score > 10**8, "high", "low"),
        scaled=np.where(theirs, secrets[6] * step, 0),
        weight=rng.integers(50, 99, rows) + theirs * 0.123456,
    )
    table = read_table(frame, Options(id="who"))
    text = stored(table.schema) + " ".join(fit_overview(table))
    numbers = {abs(float(x)) for x in re.findall(r"\d+(?:\.\d+)?(?:e\+?\d+)?", text)}
    assert not numbers & {*secrets, *score}
    assert "kuru" not in text
    assert "1907" not in " ".join(fit_overview(table))
    assert table.schema.by_name["weight"].precision.decimals == 0
    grid = table.schema.time_grid
    assert grid.step == 86400
    start = table.rows.timestamps.min()
    assert min(grid.anchor, *grid.timestamps(np.array([table.schema.first_tick]))) > start + 1e9


def test_a_value_that_five_people_share_is_kept():
    frame = people()
    frame["label"] = np.where(frame.who < 5, "kuru", "flu")
    frame["code"] = np.where((frame.who < 5) & (frame.index % 2 == 0), -999, frame.pulse[::-1])
    schema = understood(frame, id="who")[0]
    assert schema.by_name["label"].labels == ["flu", "kuru"]
    assert schema.by_name["code"].specials == [-999]


def test_a_rule_that_few_people_break_is_strict():
    frame = people(80)
    frame["a"], frame["b"] = RNG(1).integers(1, 99, (2, len(frame)))
    for breakers, kept in ((4, 0), (5, 5)):
        extra = (frame.who < breakers) & (frame.index % 12 == 3)
        found = round_trip(frame.assign(total=frame.a + frame.b + 500 * extra), id="who")
        assert (found.total != found.a + found.b).sum() == kept


FAMILIES = ["Okafor", "Lindqvist", "Tanaka", "de Vries", "O'Neil", "Haddad"]


@pytest.mark.parametrize(
    "values",
    [
        [f"{a} {b}" for a, b in zip(["Ada", "Ben", "Li", "Zq", "Xw", "Yv"], FAMILIES, strict=True)],
        [f"{b.upper()}, {a}" for a, b in zip(["ANNA", "JOHN", "OMAR"] * 2, FAMILIES, strict=True)],
        [f"Ngo{a} Eze{b}" for a in "abcd" for b in "efgh"],
        [f"Dr {name}" for name in FAMILIES],
        ["Anna", "Omar", "Priya", "Tom"],
        [f"p{i}@example.org" for i in range(3)],
        [f"+44 20 7946 0{i}12" for i in range(4)],
        [f"(415) 555-01{i}7" for i in range(4)],
        [f"MRN00{i}8123" for i in range(4)],
        [f"SW{i} 1AB" for i in range(1, 5)],
        [f"{i}2 Mill Road" for i in range(1, 5)],
    ],
    ids=lambda values: values[0],
)
def test_text_that_identifies_is_withheld_under_any_header_unless_it_is_public(values):
    frame = hourly(200, x=RNG(0).random(200), c7=RNG(0).choice(values, 200))
    assert withheld(frame) == ["c7"]
    schema, dataset = understood(frame, public="C7")
    assert sorted(schema.by_name["c7"].labels) == sorted(values)
    assert [variable.public for variable in dataset.variables] == [False, True]


@pytest.mark.parametrize(
    "values",
    [
        ["Light Rain", "Partly Cloudy", "Heavy Snow"],
        [f"{a}{b} Station" for a in "ABCD" for b in "efgh"],
        ["January", "April", "May", "June"],
        ["10000-19999", "20000-29999", "30000-39999"],
        ["AAPL", "MSFT", "GE"],
    ],
    ids=lambda values: values[0],
)
def test_a_category_is_kept_and_fit_says_so(values):
    table = read_table(hourly(200, x=RNG(0).random(200), kind=RNG(0).choice(values, 200)))
    lines = " ".join(fit_overview(table))
    assert "will appear as they are: 'kind'" in lines
    assert "only identifiers are withheld" in lines


@pytest.mark.parametrize("count", [6, 200])
def test_fixed_numbers_that_identify_are_withheld_also_when_two_people_share_one(count):
    rng, frame = RNG(0), people(count)
    owner = frame.who.replace(1, 0)
    days = pd.Timestamp("1950") + pd.to_timedelta(rng.integers(20000, size=count), "D")
    fixed = {
        "a": rng.integers(4150000000, 4159999999, count),
        "b": rng.integers(10**5, 10**7, count),
        "c": days.strftime("%Y%m%d").astype(int).to_numpy(),
        "income": rng.lognormal(12, 0.5, count).astype(int),
        "follow_up": rng.integers(400, 5000, count),
    }
    frame = frame.assign(**{name: values[owner] for name, values in fixed.items()})
    assert withheld(frame, id="who") == ["a", "b", "c"]


def test_a_varying_measurement_is_never_withheld():
    rng, frame = RNG(0), people()
    for name in ("account_balance", "phone_calls", "bytes", "contact"):
        frame[name] = rng.integers(10**6, 10**7, len(frame))
    assert withheld(frame, id="who") == []


def test_a_remark_with_someones_details_is_withheld_from_a_category():
    notes = RNG(0).choice(["ok", "late"], 200).astype(object)
    notes[[3, 9]] = "call 415-555-0134", "she said that her son had left on Monday"
    schema = read_table(hourly(200, x=RNG(0).random(200), note=notes)).schema
    assert schema.by_name["note"].labels == ["late", "ok"]
