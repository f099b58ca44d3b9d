"""Files as people save them."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fetsgan_jax
from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import Options
from fetsgan_jax.io.source import read_source
from fetsgan_jax.schema.table import read_table
from tests.io.reading import column, read

CLEAN = pd.DataFrame(
    {
        "Día": pd.date_range("2024-01-10", periods=30),
        "Price": (1234.5 + np.random.default_rng(0).normal(0, 9, 30)).round(2),
        "Volume": np.random.default_rng(1).integers(500, 3_000_000, 30),
        "Città": ["Zürich", "None", "Köln"] * 10,
    }
)
TEXT = CLEAN.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines()


def assert_clean(frame):
    pd.testing.assert_frame_equal(frame, CLEAN, check_dtype=False)


@pytest.mark.parametrize(
    "text",
    [
        *(TEXT.replace(",", separator) for separator in (";", "\t", "|", " ", "   ", ", ")),
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        TEXT.replace("\n", "\r\n"),
        CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
        CLEAN.to_csv(index=False, date_format="%b %d, %Y", quoting=1),
        "Daily prices\nExported,2024-03-01\n\n" + TEXT + "\nSource: our own books\n",
        "\n".join([HEADER, "day,USD,shares,name", *LINES, "Total,1.5,2,"]),
        "\n".join([HEADER, *LINES[:9], ",,,", "", HEADER, *LINES[9:]]),
        "\n".join(f",{line}," for line in [HEADER, *LINES]),
        "\n".join(["Price,Price,Volume,Città", "Ticker,ABC,ABC,ABC", "Día,,,", *LINES]).replace(
            "Price", "Field", 1
        ),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_a_file_reads_as_the_clean_one(tmp_path, text):
    assert_clean(read(tmp_path, text))


def test_every_format_reads_as_the_clean_one(tmp_path):
    CLEAN.to_parquet(tmp_path / "a.parquet")
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(TEXT.replace(",", "\t").encode()))
    for path in tmp_path.iterdir():
        assert_clean(read_source(path, Options()).frame)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,234.50", "-$3.00", "($2.25)"], [1234.5, -3, -2.25]),
        (["1.234,5 €", "0,25 €"], [1234.5, 0.25]),
        (["45%", "\u22123.5 %"], [45, -3.5]),
        (["1.1M", "950K", "2B", "12"], [1_100_000, 950_000, 2e9, 12]),
        (["1 234 567", "1'200"], [1234567, 1200]),
        (["1,234", "987", "12,500"], [1234, 987, 12500]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["273 K", "280 K"], [273, 280]),
        (["007", "120"], ["007", "120"]),
        (["1", "2", "3", "4+"], ["1", "2", "3", "4+"]),
    ],
)
def test_numbers(cells, numbers):
    assert column(cells) == numbers


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amounts_come_back_under_any_separators(cents, marks):
    cells = [f"{x / 100:,.2f}".translate(str.maketrans(",.", marks)) for x in cents]
    assert column(cells) == [x / 100 for x in cents]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d-%b-%Y %H:%M:%S",
        "%A, %B %d, %Y %H:%M",
        "%y-%m-%d %H:%M",
    ],
)
def test_date_spellings(spelling):
    times = pd.date_range("2024-01-25", periods=40, freq="13h")
    assert column(times.strftime(spelling)) == times.tolist()


def test_an_ambiguous_date_or_number_is_refused_and_an_option_settles_it():
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-order"):
        column(["01/02/2024", "01/03/2024"])
    assert column(["01/02/2024"], date_order="dmy") == [pd.Timestamp("2024-02-01")]
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        column(["1,234", "2,345"])
    assert column(["1,234", "2,345"], decimal=",") == [1.234, 2.345]


@pytest.mark.parametrize(
    "times",
    [
        lambda t: {"date": t.strftime("%Y-%m-%d"), "time": t.strftime("%H:%M")},
        lambda t: {"year": t.year, "month": t.month, "day": t.day, "hour": t.hour},
        lambda t: {"timestamp": t.as_unit("ms").astype("int64")},
        lambda t: {"date": (t - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")},
        lambda t: {"at": t.tz_localize("+05:30").astype("str")},
    ],
)
def test_ways_to_tell_the_time(times):
    hours = pd.date_range("2024-02-27", periods=100, freq="h")
    frame = pd.DataFrame(times(hours)).assign(x=np.random.default_rng(0).random(100))
    time = fetsgan_jax.inspect(frame[::-1])["time"]
    assert (time["start"], time["end"]) == ("2024-02-27 00:00:00", "2024-03-02 03:00:00")
    assert time["rhythm"] == "every hour"


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    assert read(tmp_path, "1.5,7\n2.5,8\n").to_dict("list") == {"c0": [1.5, 2.5], "c1": [7, 8]}


def test_rows_are_put_in_time_order_and_repeats_are_counted(tmp_path):
    table = read_table(
        read(tmp_path, "day, x\n2024-01-03,3\n2024-01-01,1\n2024-01-01,9\n2024-01-02, 2\n")
    )
    assert table.rows["x"].tolist() == [1, 2, 3]
    assert "1 rows that repeat" in " ".join(table.notes)


def test_interleaved_entities_keep_ids_as_typed(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,site,who\n1,NA,7\n5,S,007\n2,NA,7\n")
    table = read_table(path, Options(id="WHO", static=("site",)))
    assert table.rows["x"].tolist() == [1, 2, 5]
    assert set(table.schema.by_name["site"].labels) == {"NA", "S"}


def test_formats_of_series(tmp_path):
    frame = read(tmp_path, "#x\n@classLabel true u v\n@data\n1,2:3,?:u\n5:6:v\n", "a.ts")
    np.testing.assert_array_equal(frame[["c0", "c1"]], [[1, 3], [2, np.nan], [5, 6]])
    assert frame["label"].tolist() == ["u", "u", "v"]
    padded = [[[0.5, 1], [-2, -2]], [[0.1, -2], [0.3, 0.4]]]
    assert read(tmp_path, json.dumps(padded), "a.json")["synthetic_id"].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no table"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1.5,2\n2.5,3\nabout 3,1\n", {}, "'about 3' in data row 3"),
        ("a,b\n1,2\n3,4\n1,234,5\n6,7\n", {}, "row 3 has more fields"),
        ("a\n$1.5\n$2.5\n€3.5\n", {}, "one unit"),
        ("t,b\n2024-01-01,1\n2024-01-02,1\nsoon,2\n", {}, "'soon'"),
        ("a,b\n1,2\n", {"columns": "c"}, "no column 'c'"),
        ("a,b\n1,2\n", {"id": "a", "time": "a"}, "one role"),
        ("a,b\n1,2\n", {"colums": "a"}, "no option 'colums'"),
        ("i,s,x\n1,A,1\n1,B,1\n", {"id": "i", "static": "s"}, "first value"),
        (
            "t,shop,x\n" + "".join(f"2024-01-0{d},{s},{d}.5\n" for d in (1, 2, 3) for s in "AB"),
            {},
            "--id shop",
        ),
        (
            "unit,n,x\n" + "".join(f"{u},{n},.5\n" for u in (1, 2) for n in range(3 + u)),
            {},
            "--id unit",
        ),
    ],
)
def test_bad_input_names_its_cause(tmp_path, text, options, message):
    (path := tmp_path / "a.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        fetsgan_jax.inspect(path, **options)
