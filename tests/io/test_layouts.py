"""Preambles, footers, second tables and wide tables, in imitations of well-known exports."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.objects import restored
from fetsgan_jax.io.writing import write_parquet, write_text
from tests.io.reading import read, saved, source_of

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "time": pd.date_range("2024-01-10", periods=40),
        "a": RNG.normal(size=40).round(2),
        "b": RNG.normal(size=40).round(2),
    }
)
NAMES, *ROWS = TABLE.to_csv(index=False).splitlines()
WALKS = (RNG.normal(size=(30, 40)).cumsum(1) + 50).round(1)


@pytest.mark.parametrize(
    "lines",
    [
        ['"TOA5","Field","CR1000X","1234","Std.01"', NAMES, "TS,C,%", ",Avg,Avg", *ROWS],
        ["TOA5,Field,1234", NAMES, "TS,C,%", ",Avg,Avg", *ROWS],
        ["latitude,longitude,zone", "52.5,13.4,GMT", "", NAMES, *ROWS],
        [*(f"# Note {i}, of many" for i in range(300)), NAMES, *ROWS],
        [*(f"Setting {i}: on" for i in range(300)), NAMES, *ROWS],
        [NAMES, *ROWS, "", *(f"x{i}: a unit" for i in range(20)), "", "(c) The source, 2020"],
        [NAMES, *ROWS[:9], "# restarted, twice", *ROWS[9:], "Downloaded,,"],
        ["Page 1", NAMES, *ROWS[:9], "Page 2", NAMES, *ROWS[9:]],
        [NAMES, "day,C,C", *ROWS[:9], NAMES, "day,C,C", *ROWS[9:]],
        [
            *("#group,false,true,true", "#datatype,dateTime,double,double", f",{NAMES}"),
            *(f",{row}" for row in ROWS[:20]),
            *("", "#group,false,true,true", "#datatype,dateTime,double,double", f",{NAMES}"),
            *(f",{row}" for row in ROWS[20:]),
        ],
        [NAMES, ROWS[0], NAMES, *ROWS[1:], NAMES, "Divide by 100,,", "for,example,40"],
    ],
    ids=range(11),
)
def test_text_around_a_table_is_left_out(tmp_path, lines):
    pd.testing.assert_frame_equal(read(tmp_path, "\n".join(lines)), TABLE)


@pytest.mark.parametrize("opening", [["Annual", NAMES], ["year,high,low"], ["Sums", "y,c,d,e"]])
def test_the_first_of_two_tables_is_read_with_a_note(tmp_path, opening):
    lines = ["Daily", NAMES, *ROWS, "", *opening, *["2024,1.5,2.5"] * 9]
    source = source_of(saved(tmp_path, "\n".join(lines)))
    pd.testing.assert_frame_equal(source.frame, TABLE)
    assert f"second begins at '{opening[0][:4]}" in source.notes[-1]


def test_rows_of_words_among_the_data_are_kept(tmp_path):
    lines = [f"S{i % 2},{i}.5,{i}.25" for i in range(30)]
    lines[0] = lines[9] = "S1,Low,High"
    assert len(read(tmp_path, "\n".join(["site,a,b", *lines]))) == 30
    assert len(read(tmp_path, "\n".join(["x", "Low", *map(str, range(40, 60)), "Low"]))) == 22


def test_a_header_may_name_columns_that_are_empty(tmp_path):
    lines = ["Readings,made on,Monday", f"{NAMES},notes,more", *(f"{row},," for row in ROWS)]
    assert list(read(tmp_path, "\n".join(lines))) == [*TABLE, "notes", "more"]


def test_years_are_the_header_of_a_table_that_begins_with_empty_rows(tmp_path):
    rows = ["A,,,,", "B,,1.5,,", *(f"R{i},4.5,3.5,5.5,2.5" for i in range(9))]
    frame = read(
        tmp_path, "\n".join(["Updated,2024-06-28", "geo\\time,2000,2001,2002,2003", *rows])
    )
    assert frame["year"][:5].tolist() == [2001, 2000, 2001, 2002, 2003]


def test_named_rows_of_noise_may_be_series():
    frame = pd.DataFrame(RNG.poisson(2, (99, 30))).add_prefix("d_")
    with pytest.raises(InputError, match="--across"):
        source_of(frame.assign(item=[f"I{i}" for i in range(99)]))


def test_stacked_names_are_joined(tmp_path):
    header = ["Price,Close,Close,Open,Open", "Ticker,AB,CD,AB,CD", "Date,,,,"]
    frame = read(tmp_path, "\n".join([*header, *(f"{row},1,2" for row in ROWS)]))
    assert list(frame) == ["Date", "Close_AB", "Close_CD", "Open_AB", "Open_CD"]


def test_a_gap_in_aligned_columns_is_a_blank_in_its_own_column(tmp_path):
    holed = TABLE.assign(a=TABLE["a"].mask(TABLE.index == 7))
    text = holed.to_string(index=False, na_rep="", col_space=8)
    pd.testing.assert_frame_equal(read(tmp_path, text), holed)
    with pytest.raises(InputError, match="Line 9 has too few fields"):
        read(tmp_path, "\n".join(" ".join(line.split()) for line in text.splitlines()))


def wide(headers):
    frame = pd.DataFrame(WALKS, columns=list(headers))
    frame.iloc[1, 30:] = frame.iloc[2, 5] = frame.iloc[3, :4] = np.nan
    return pd.concat([pd.DataFrame({"name": [f"R{i}" for i in range(30)]}), frame], axis=1)


HEADERS = {
    "years": map(str, range(1980, 2020)),
    "tagged years": (f"{x} [YR{x}]" for x in range(1980, 2020)),
    "dates": pd.date_range("2020-01-22", periods=40).strftime("%m/%d/%y"),
    "quarters": pd.period_range("2001", periods=40, freq="Q").astype(str),
    "numbered": (f"V{i}" for i in range(2, 42)),
    "wavelengths": (f"{900 + 1.5 * i}" for i in range(40)),
}


@pytest.mark.parametrize("headers", list(map(list, HEADERS.values())), ids=list(HEADERS))
def test_a_wide_table_is_read_as_series_and_comes_back_wide(tmp_path, headers):
    real = wide(headers)
    source = source_of(saved(tmp_path, real.to_csv(index=False)))
    frame, form = source.frame, source.form
    assert frame.groupby("synthetic_id").size()[:4].tolist() == [40, 30, 40, 36]
    np.testing.assert_array_equal(frame["value"][:40], WALKS[0])
    assert frame[form.wide.time][:40].is_monotonic_increasing
    pd.testing.assert_frame_equal(restored(frame, form).drop(columns="synthetic_id"), real)

    text, binary = io.BytesIO(), io.BytesIO()
    write_text(text, [pa.table(frame[:50]), pa.table(frame[50:])], ",", form)
    write_parquet(binary, [frame[:50], frame[50:]], form)
    for written in (text, binary):
        again = read(tmp_path, written.getvalue(), across=True)
        pd.testing.assert_frame_equal(again, frame, check_like=True, check_dtype=False)


def test_later_steps_get_columns_and_ids_take_the_place_of_withheld_names():
    source = source_of(wide(f"Y{x}" for x in range(1980, 2020)))
    later = source.frame.assign(year=source.frame["year"] + 2, name=np.nan)
    back = restored(later, source.form)
    assert list(back) == ["name", *(f"Y{x}" for x in range(1982, 2022))]
    assert back["name"].tolist() == list(range(30))


def test_classes_in_a_file_with_no_header_are_no_step(tmp_path):
    text = pd.DataFrame(np.c_[np.arange(30) // 15, WALKS]).to_csv(
        sep="\t", header=False, index=False
    )
    frame = read(tmp_path, text, "a.tsv")
    np.testing.assert_array_equal(frame["value"], WALKS.ravel())
    assert frame["c0"].nunique() == 2


@pytest.mark.parametrize("values", [WALKS, WALKS[:, :20], RNG.normal(size=(10, 100))], ids=len)
def test_an_unclear_layout_is_refused_and_either_option_settles_it(values):
    with pytest.raises(InputError, match=r"--across.*--time none"):
        source_of(values)
    np.testing.assert_array_equal(source_of(values, across=True).frame["value"], values.ravel())
    np.testing.assert_array_equal(source_of(values, time="none").frame, values)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(WALKS.T),
        pd.DataFrame(RNG.normal(size=(300, 40)) + RNG.normal(size=(300, 1))).add_prefix("stock"),
        pd.DataFrame(RNG.normal(size=(300, 40)) + 10 * np.arange(40)).assign(site="A"),
        pd.DataFrame(WALKS).assign(date=pd.date_range("2020", periods=30)),
        pd.DataFrame(WALKS, columns=range(1980, 2020)).assign(day=range(30)),
        pd.DataFrame(np.c_[np.arange(30) / 10, WALKS]),
    ],
    ids=["walks", "returns", "levels", "dated", "days by years", "unnamed time"],
)
def test_many_columns_alone_do_not_turn_a_table(frame):
    assert source_of(frame).frame.shape == frame.shape


def test_across_takes_any_columns_of_numbers():
    frame = pd.DataFrame(WALKS[:, :3], columns=["Jan", "Feb", "Mar"]).assign(shop=range(30))
    source = source_of(frame, across=True, id="shop")
    np.testing.assert_array_equal(source.frame["value"], WALKS[:, :3].ravel())
    assert list(restored(source.frame, source.form)) == list(frame)
