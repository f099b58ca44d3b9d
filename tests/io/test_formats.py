"""Files other than plain delimited text."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.io import limits
from tests.io.reading import read, saved, source_of

TABLE = pd.DataFrame({"time": pd.date_range("2024-01-10", periods=30), "x": np.arange(30) / 8})
TEXT = TABLE.to_csv(index=False).encode()
RECORDS = json.loads(TABLE.to_json(orient="records", date_format="iso"))


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        (info := tarfile.TarInfo("in/a.csv")).size = len(TEXT)
        archive.addfile(info, io.BytesIO(TEXT))


FILES = {
    "a.csv.bz2": bz2.compress(TEXT),
    "a.csv.xz": lzma.compress(TEXT),
    "a.csv.zst": pa.compress(TEXT, "zstd", asbytes=True),
    "gzipped.csv": gzip.compress(TEXT),
    "a.zip": zipped(a_csv=TEXT, README_txt="Hello", Metadata_csv=TEXT * 2),
    "parquet.zip": zipped(a_parquet=TABLE.to_parquet()),
    "a.tar.gz": written(tarred),
    "a.feather": written(TABLE.to_feather),
    "indexed.parquet": TABLE.set_index("time").to_parquet(),
    "a.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "lines.txt": "\n".join(map(json.dumps, RECORDS)),
    "service.json": json.dumps({"meta": {"page": 1}, "data": RECORDS}),
    "lists.json": json.dumps({"z": 5, "daily": TABLE.astype({"time": str}).to_dict("list")}),
    "rows.json": json.dumps([["time", "x"], *(list(x.values()) for x in RECORDS)]),
    "epoch.json": json.dumps({"x": {str(t.value // 10**6): x for t, x in TABLE.to_numpy()}}),
    **{
        f"{orient}.json": TABLE.set_index("time").to_json(orient=orient, date_format="iso")
        for orient in ("columns", "index", "split", "table")
    },
    "numbered.json": TABLE.to_json(date_format="iso"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_format_gives_the_table(tmp_path, name):
    pd.testing.assert_frame_equal(read(tmp_path, FILES[name], name), TABLE, check_dtype=False)


def test_one_of_an_archives_tables_must_be_chosen(tmp_path):
    content = zipped(a_csv="x\n1\n", b_csv=TEXT)
    with pytest.raises(InputError, match=r"a\.csv, b\.csv.*--sheet"):
        read(tmp_path, content, "a.zip")
    assert len(read(tmp_path, content, "a.zip", sheet="b.csv")) == 30


def test_a_folder_of_parquet_files_keeps_its_order_and_every_column(tmp_path):
    (tmp_path / "site=A").mkdir()
    (tmp_path / "_SUCCESS").touch()
    TABLE[:10].to_parquet(tmp_path / "site=A/part-2.parquet")
    TABLE[10:].assign(late=1).to_parquet(tmp_path / "site=A/part-10.parquet")
    frame = source_of(tmp_path).frame
    pd.testing.assert_frame_equal(frame[["time", "x"]], TABLE)
    assert (frame["late"].count(), set(frame["site"])) == (20, {"A"})


def test_cells_that_are_lists_are_series(tmp_path):
    lines = [json.dumps({"item": i, "target": list(range(20 + i))}) for i in range(3)]
    frame = read(tmp_path, "\n".join(lines))
    assert frame.groupby("synthetic_id")["target"].max().tolist() == [19, 20, 21]


def test_a_big_endian_array(tmp_path):
    frame = read(tmp_path, written(lambda file: np.save(file, np.eye(3, dtype=">f4"))), "a.npy")
    pd.testing.assert_frame_equal(frame, pd.DataFrame(np.eye(3, dtype="f4")).add_prefix("c"))


@pytest.mark.parametrize(
    ("frequency", "second"),
    [
        ("monthly", "2020-02-29 06:00"),
        ("half_hourly", "2020-01-31 06:30"),
        ("4_seconds", "2020-01-31 06:00:04"),
    ],
)
def test_tsf(tmp_path, frequency, second):
    text = (
        "@relation x\n@attribute series_name string\n@attribute state string\n"
        f"@attribute start_timestamp date\n@frequency {frequency}\n@data\n"
        "T1:NSW:2020-01-31 06-00-00:1.5,?,3\nT2:VIC:2020-01-01 00-00-00:4\n"
    )
    frame = read(tmp_path, text, "a.tsf")
    np.testing.assert_array_equal(frame["value"], [1.5, np.nan, 3, 4])
    assert frame["timestamp"][1] == pd.Timestamp(second)
    assert frame["state"].tolist() == ["NSW"] * 3 + ["VIC"]
    assert frame["synthetic_id"].tolist() == [0, 0, 0, 1]


def test_ts_with_timestamps_under_any_name(tmp_path):
    text = (
        "@timeStamps true\n@classLabel true u v\n@data\n"
        "(2020-02-01 10:00:00,4.5),(2020-02-01 10:01:00,?):(2020-02-01 10:01:00,7):v\n"
    )
    frame = read(tmp_path, text, "a.txt")
    np.testing.assert_array_equal(frame[["c0", "c1"]], [[4.5, np.nan], [np.nan, 7]])
    assert frame["time"].dt.minute.tolist() == [0, 1]
    assert frame["label"].tolist() == ["v", "v"]


def test_a_typical_year_of_weather_runs_in_order(tmp_path):
    hours = pd.date_range("2001-01-30", periods=96, freq="h")
    rows = [
        f"{2010 - 7 * t.month},{t.month},{t.day},{t.hour + 1},60,?9?9,{t.hour}.5" for t in hours
    ]
    text = "\n".join(["LOCATION,Here", *["COMMENTS 1,x"] * 6, "DATA PERIODS,1,1", *rows])
    frame = read(tmp_path, text, "a.epw")
    assert frame["time"].tolist() == hours.tolist()
    np.testing.assert_array_equal(frame["dry_bulb_temperature"], hours.hour + 0.5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dat", b"\x89HDF\r\n\x1a\n" + bytes(99), "NetCDF or HDF5"),
        ("a.csv", pickle.dumps(TABLE), "pickle"),
        ("a.bin", written(lambda file: np.savez(file, x=np.eye(2))), "NumPy archive"),
        ("a.xls", "<html><table></table></html>", "XML or HTML"),
        ("a.txt", "% x\n@relation r\n@attribute a numeric\n@data\n1\n", "ARFF"),
        ("a.jsonl", '{"a": 1}\n{"a": \n{"a"', "broken.*line 3"),
        ("a.csv.gz", gzip.compress(TEXT)[:-20], "Check that it is whole"),
        ("a.parquet", TABLE.to_parquet()[:-20], "Check that it is whole"),
        ("a.zip", zipped(a_csv=TEXT)[:-20], "Check that it is whole"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_refusal_names_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_a_file_that_would_not_fit_in_memory_is_refused_before_it_is_unpacked(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "free_memory", lambda: 2**28)
    # Only the start is sound, so unpacking it all would end in another error.
    path = saved(tmp_path, gzip.compress(b"1,2\n" * 2**20, 1) * 8 + b"damaged", "a.csv.gz")
    with pytest.raises(InputError, match=r"0\.2 GiB of memory"):
        source_of(path)


def test_free_memory_is_some():
    assert 2**20 < limits.free_memory() < 2**50
