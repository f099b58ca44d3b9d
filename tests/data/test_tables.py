import numpy as np
import pytest

from fetsgan_jax.data.tables import read_table, to_series
from fetsgan_jax.data.ucr import read_ts
from fetsgan_jax.errors import InputError


def read(tmp_path, text, **roles):
    (path := tmp_path / "data.csv").write_text(text, encoding="utf-8")
    return to_series(read_table(path, text=("who", "site")), **roles)


def test_rows_are_put_in_time_order_and_repeats_are_counted(tmp_path):
    text = "\ufeffday, x\n2024-01-03,3\n\n,\n2024-01-01,1\n2024-01-01,9\n2024-01-02, 2\n"
    series = read(tmp_path, text)
    assert series.columns == ("x",)
    assert series.values[:, 0].tolist() == [1, 2, 3]
    assert "1 rows that repeat" in " ".join(series.notes)


@pytest.mark.parametrize("separator", ",;\t|")
def test_separators(tmp_path, separator):
    assert read(tmp_path, '"a","b"\n1,2.5\n'.replace(",", separator)).values.tolist() == [[1, 2.5]]


@pytest.mark.parametrize(
    "day", ["2024-01-{}", "202401{}", "2024/01/{}", "2024-01-{} 00:00:00+01:00"]
)
def test_date_spellings(tmp_path, day):
    series = read(tmp_path, f"t,x\n{day.format(31)},2\n{day.format(30)},1\n", time="t")
    np.testing.assert_array_equal(series.times, np.array(["2024-01-30", "2024-01-31"], "M8[us]"))


def test_a_missing_hour_is_a_gap_and_a_weekend_is_not(tmp_path):
    def bounds(times):
        return read(tmp_path, "t,x\n" + "".join(f"{t},1\n" for t in times)).bounds.tolist()

    assert bounds(np.datetime64("2024-01-01T00:00") + 60 * np.delete(np.arange(40), 10)) == [
        0,
        10,
        39,
    ]
    assert bounds(np.busday_offset("2024-01-01", np.arange(40))) == [0, 40]


def test_interleaved_entities_and_their_static_values(tmp_path):
    series = read(tmp_path, "who,site,x\n7,NA,1\n007,S,5\n7,NA,2\n", id="who", static=("site",))
    assert series.values[:, 0].tolist() == [1, 2, 5]
    assert series.lengths.tolist() == [2, 1]
    assert series.static["site"].tolist() == ["NA", "S"]


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        ("a;b\n1;2,5\n", {}, "'2,5'"),
        ("1,2\n3,4\n", {}, "numbers, not names"),
        ("Title\na,b\n1,2\n", {}, "first line"),
        ("", {}, "Cannot read"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\n3,\n", {}, "'b' has nothing in data row 2"),
        ("a,b\n1,$2\n", {}, r"'\$2'"),
        ("t,b\n01/02/2024,2\n", {"time": "t"}, "like 2024-01-31"),
        ("a,b\n1,2\n", {"columns": ("c",)}, "no column 'c'"),
        ("a,b\n1,2\n", {"columns": ("a",), "time": "a"}, "one role"),
        ("i,s,x\n1,A,1\n1,B,1\n", {"id": "i", "static": ("s",)}, "first value"),
        ("t,x\n" + "2024-01-01,1\n2024-01-01,2\n2024-01-01,3\n", {}, r"config\.data\.id"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, text, roles, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **roles)


def test_ts_files(tmp_path):
    (path := tmp_path / "a.ts").write_text("#x\n@classLabel true u v\n@data\n1,2:3,4:u\n5:6:v\n")
    series = read_ts(path)
    assert series.values.tolist() == [[1, 3], [2, 4], [5, 6]]
    assert series.static["label"].tolist() == ["u", "v"]
    path.write_text("@data\n1,?\n")
    with pytest.raises(InputError, match="line 2"):
        read_ts(path)
