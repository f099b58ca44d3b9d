"""Cells keep their spelling and their digits."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.objects import restored
from fetsgan_jax.io.writing import write_text
from tests.io.reading import column, read, source_of

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "labels",
    [
        ["1B", "2B", "3B"],
        ["3M", "4K", "12"],
        ["1E2", "2E1"],
        ["1.1", "1.10", "1.2"],
        ["2.9", "2.10", "2.11"],
        ["01", "02", "11"],
        ["007", "7", "0042", "NA"],
        ["NA", "US", "DE"],
        ["+4915112345678", "+14155550100"],
        ["98765432109876543210", "98765432109876543211"],
        ["1:20", "1:40", "1:80"],
        [f"{x:05d}" for x in RNG.integers(30000, size=300)],
        [f"{x:02d}" for x in RNG.permutation(96)],
    ],
    ids=lambda labels: labels[0],
)
def test_labels_that_look_like_numbers_keep_their_spelling(labels):
    assert column(labels * 3) == labels * 3


@pytest.mark.parametrize(
    "cells",
    [
        ["1.50", "2.25", "1.10"],
        ["9.50", "10.5", "0.0520", "0.520"],
        ["0", "0.0", "0.25"],
        [f"{180 + 170 * np.sin(x / 20) + x % 9:03.0f}" for x in range(400)],
    ],
    ids=lambda cells: cells[0],
)
def test_padded_measurements_are_numbers(cells):
    assert column(cells * 2) == list(map(float, cells * 2))


def test_a_padded_part_of_a_date_is_a_number():
    assert column(["01", "02", "12"], name="MM") == [1, 2, 12]


@pytest.mark.parametrize("form", ["csv", "grouped", "jsonl", "parquet", "arrow", "objects"])
def test_large_integers_are_exact_beside_blanks(tmp_path, form):
    numbers = [2**63 - 1, None, 2**60 + 1, -(2**53) - 1]
    table = pa.table({"i": range(4), "x": numbers})
    if form in ("csv", "grouped"):
        cells = ["" if x is None else format(x, "," if form == "grouped" else "+") for x in numbers]
        frame = read(tmp_path, "i;x\n" + "".join(f"{i};{x}\n" for i, x in enumerate(cells)))
    elif form == "jsonl":
        frame = read(tmp_path, "".join(f'{{"x": {x or "null"}}}\n' for x in numbers))
    elif form == "parquet":
        frame = read(tmp_path, pd.DataFrame({"x": pd.array(numbers)}).to_parquet())
    else:
        data = table if form == "arrow" else pd.DataFrame({"x": numbers}, dtype=object)
        frame = source_of(data).frame
    assert pa.array(frame["x"]).to_pylist() == numbers


@pytest.mark.parametrize("later", ["ok", '"fine"', '"late', 'a 5"'])
@pytest.mark.parametrize("rows", [40, 30_000])
def test_an_open_quotation_mark_is_refused_with_its_line(tmp_path, later, rows):
    lines = ["n,note", *(f"{i},ok" for i in range(rows))]
    lines[10], lines[-5] = '9,"late', f"5,{later}"
    with pytest.raises(InputError, match="line 11 is never closed"):
        read(tmp_path, "\n".join(lines))


def test_a_quoted_cell_may_span_lines(tmp_path):
    notes = ["two\nlines", 'a 5" nail', "ok"]
    assert read(tmp_path, 'n,note\n1,"two\nlines"\n2,a 5" nail\n3,ok\n')["note"].tolist() == notes


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("Low", 40),
        ("HIGH", 79),
        ("<0.5", 0.5),
        ("> 400", 400),
        ("-12*", -12),
        ("55 p", 55),
        ("51s", 51),
    ],
)
def test_a_qualified_reading_has_a_number_and_comes_back_as_written(cell, number):
    cells = [cell, None, *map(str, range(40, 80))]
    source = source_of(pd.DataFrame({"x": cells}))
    assert source.frame["x"].dropna().tolist() == [number, *range(40, 80)]
    back = restored(source.frame, source.form)
    assert list(back) == ["x"]
    assert back["x"].str.removesuffix(".0").fillna("").tolist() == [x or "" for x in cells]


def test_qualified_readings_are_written_in_their_column():
    cells = ["<0,5", "-3*", "offline", "offline", "offline", *(f"{x},5" for x in range(20))]
    source, file = source_of(pd.DataFrame({"x": cells})), io.BytesIO()
    write_text(file, [pa.table(source.frame)] * 2, ",", source.form)
    file.seek(0)
    written = pd.read_csv(file)
    assert written.shape == (50, 1)
    assert written["x"][:6].tolist() == ["<0,5", "'-3.0*", "offline", "offline", "offline", "0.5"]


def test_a_further_file_has_the_qualifiers_of_the_first():
    for cells in (["41", "42"], ["41", "Low"], ["Low", "Low"]):
        frame = source_of(pd.DataFrame({"x": cells}), categories="x (qualifier)").frame
        assert frame["x"].dtype.kind in "if"
        assert frame["x (qualifier)"].notna().tolist() == [cell == "Low" for cell in cells]


@pytest.mark.parametrize("slip", ["oops", "1O", "4.5.6"])
def test_a_slip_among_numbers_is_refused(slip):
    with pytest.raises(InputError, match=f"'{slip}' in data row 1"):
        column([slip, *(f"{x}.5" for x in range(30))])
