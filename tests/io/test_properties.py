"""A known table comes back from random dialects, and no damage to a file gives a traceback."""

import contextlib
import csv
import gzip
import json

import numpy as np
import pandas as pd
import pytest

from fetsgan_jax.errors import InputError
from tests.io.reading import read, source_of

SPELLINGS = (
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%Y%m%dT%H%M%S", "%Y%m%d:%H%M", "%d.%m.%Y %H:%M"),
    *("%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%d-%b-%y %H:%M", "%Y-%jT%H:%M+02:00"),
    *("%Y%m%d%H%M", "%d/%m/%Y %H:%M - %d/%m/%Y 23:59", "%Y-%m-%d %H:%M Asia/Tokyo"),
)
TITLES = ([], ["Readings"], ["# made by a logger", "# version 2"], ["Site: A", "", "Height: 12"])
FOOTERS = ([], ["", "Source: our own books"], ["x: metres", "Printed in 2024, by hand"])


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_table(rng):
    rows = int(rng.integers(30, 80))
    minutes = rng.integers(600, 1500, rows).cumsum()
    frame = pd.DataFrame(
        {
            "when": pd.Timestamp("2023-12-10") + pd.to_timedelta(minutes, "min"),
            "level (m)": (rng.normal(size=rows) * 10.0 ** rng.integers(4)).round(2),
            "count": rng.integers(-(10 ** rng.integers(1, 18)), 1000, rows),
            "Größe": rng.choice(pick(rng, [["01", "02"], ["a, b", 'the "c"'], ["NA", "é;"]]), rows),
        }
    )
    frame.loc[rng.random(rows) < 0.1, "level (m)"] = np.nan
    return frame[rng.permutation(frame.columns)]


def in_random_dialect(frame, rng):
    separator, ending = pick(rng, ",;\t|"), pick(rng, ["\n", "\r\n", "\r"])
    text = frame.to_csv(
        index=False,
        sep=separator,
        decimal=pick(rng, ".,"),
        date_format=pick(rng, SPELLINGS),
        na_rep=pick(rng, ["", "NA", "***", "-"]),
        quoting=pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    lines = [*pick(rng, TITLES), *text.splitlines(), *pick(rng, FOOTERS)]
    content = ending.join(lines).encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if rng.random() < 0.2 else content


@pytest.mark.parametrize("seed", range(60))
def test_a_table_comes_back_from_any_dialect(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = random_table(rng)
    found = read(tmp_path, in_random_dialect(frame, rng))
    found["when"] = found["when"].dt.tz_localize(None)
    pd.testing.assert_frame_equal(found, frame, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("seed", range(15))
def test_series_come_back_from_a_wide_table_in_any_dialect(tmp_path, seed):
    rng = np.random.default_rng(seed)
    count, steps = rng.integers(8, 40), rng.integers(14, 60)
    values = rng.normal(size=(count, steps)).cumsum(1).round(2)
    days = pd.date_range("2020-01-10", periods=steps)
    headers = [range(1950, 1950 + steps), days.strftime("%d.%m.%Y"), days.strftime("d_%j")]
    frame = pd.DataFrame(values, columns=pick(rng, headers))
    frame.insert(0, "region", [f"R{i}" for i in range(count)])
    found = read(tmp_path, in_random_dialect(frame, rng))
    np.testing.assert_array_equal(found["value"], values.ravel())


PIECES = (
    *'",;\t\n\r :#@()[]{}-+./TZ%*<\0é',
    "",
    "9" * 25,
    "1e999",
    "NA",
    "\n\n",
    "00",
    "Low",
    "\u0663",
)
SOUND = (
    "@timeStamps true\n@classLabel true a\n@data\n(2020-01-01 10:00,1),(2020-01-02 10:00,2):a\n",
    "@classLabel true a b\n@data\n1,2,3:4,5,6:a\n1,?:2,3:b\n",
    "@attribute series_name string\n@attribute s date\n@frequency monthly\n@data\n"
    "T1:2020-01-31 00-00-00:1,2,3\n",
    "LOCATION,x\n" + "C,1\n" * 6 + "DATA PERIODS,1\n2001,1,1,1,60,A,1.5\n2001,1,1,2,60,A,2.5\n",
    json.dumps({"x": {"1577836800000": 1, "1577923200000": 2}, "y": {"1577836800000": [1]}}),
    '{"t": "2020-01-01", "x": {"y": 1.5}}\n{"t": "2020-01-02", "x": null}\n',
    "[[[1, 2], [-2, -2]], [[3, 4], [5, 6]]]",
    "name,2001,2002,2003\nA,1.5,2,\nB,,3,4\n",
    "Title\n  t     x    y\n  1   1.5  2.5\n  2        3.5\n  3   2.5  4.5\n\nB\nu v w\n1 2 3\n",
    "t;x\n00:49;1.234,5 €\n46:37;(2,5)\n47:00:01.5;1,2M\n",
    "t,x\n2024-W05-3T10:00+01:00[Europe/Paris],<0.5\nJan-50,1.5\n31.01.2024 10:00 CET,2.5*\n",
    "t,x\n2024-03-31T01:00:00+01:00,1\n2024-03-31T03:00:00+02:00,2\n",
    "t,x\nPT1H,01\nP1DT2.5S,1B\n",
)


def damaged(text, rng):
    for _ in range(rng.integers(1, 5)):
        at = rng.integers(len(text) + 1)
        text = text[:at] + pick(rng, PIECES) + text[at + pick(rng, [0, 1, 1, 3, 20]) :]
    return text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("number", range(len(SOUND)))
def test_a_damaged_file_is_read_or_refused(tmp_path, number):
    rng = np.random.default_rng(number)
    for _ in range(20):
        options = pick(rng, [{}, {}, {"across": True}, {"time": "t"}])
        with contextlib.suppress(InputError):
            assert not read(tmp_path, damaged(SOUND[number], rng), **options).empty


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_damaged_cells_are_read_or_refused(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        spelling = pick(rng, [*SPELLINGS, "%H:%M", "$%j,000.%H", "%j%H", "%b-%y"])
        cells = list(pd.date_range("2024-01-20", periods=6, freq="31h").strftime(spelling))
        cells[rng.integers(6)] = damaged(cells[0], rng)
        with contextlib.suppress(InputError):
            assert len(source_of({pick(rng, ["time", "x"]): cells}).frame) == 6
