"""Tells a file's format, and gives it to that format's reader."""

import io
import re
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import chardet
lazy from pyarrow import dataset as datasets
lazy from pyarrow import parquet
lazy from python_calamine import CalamineError

from fetsgan_jax.errors import InputError
from fetsgan_jax.io import arrays, json_files, series_files, unpacking
from fetsgan_jax.io.delimited import read_grid
from fetsgan_jax.io.header import find_table
from fetsgan_jax.io.limits import require_memory
from fetsgan_jax.io.objects import Form, flattened
from fetsgan_jax.io.options import Options

PARQUET = (".parquet", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A table has too few letters to tell one old code page from another, so only the commonest is here.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# Formats that we do not read, with a pattern for their first bytes, and their suffixes.
UNREAD = {
    "NetCDF or HDF5": (rb"\x89HDF|CDF[\x01\x02\x05]", ".nc .h5 .hdf5"),
    "MATLAB": (rb"MATLAB \d", ".mat"),
    "an SQLite database": (rb"SQLite format", ".sqlite .db"),
    "a Python pickle": (rb"\x80[\x02-\x05]", ".pkl .pickle"),
    "a NumPy archive of arrays": (rb"PK.{28}[^\n]{1,60}\.npy", ".npz"),
    "R data": (rb"RD[XA]\d\n|X\n\0\0\0", ".rds .rda .rdata"),
    "Stata, SAS or SPSS data": (rb"<stata_dta>|\$FL[23]|HEADER RECORD\*", ".dta .sas7bdat .sav"),
    "an EDF recording": (rb"\xffBIOSEMI", ".edf .bdf"),
    "ARFF": (rb"(?i:(?:%[^\n]*\n|\s)*@relation)", ".arff"),
    "Avro or ORC": (rb"Obj\x01", ".avro .orc"),
    "GRIB": (rb"GRIB.{3}[\x01\x02]", ".grib .grib2"),
    "a PDF document": (rb"%PDF", ".pdf"),
    "an image or a sound": (rb"\x89PNG|\xff\xd8\xff|RIFF.{4}W", ".png .jpg .wav"),
    "a 7z or RAR archive": (rb"7z\xbc\xaf|Rar!\x1a", ".7z .rar"),
    "XML or HTML": (rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))", ".xml .html"),
}
_PARSER_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    SyntaxError,
    TokenError,
    pa.ArrowException,
)


def read_file(path: Path, options: Options, notes: list[str]) -> tuple[pd.DataFrame, Form]:
    """The table in a file, an archive or a folder of Parquet files. Text is not yet typed."""
    try:
        if path.is_dir():
            return flattened(_read_folder(path))
        if not path.exists():
            raise InputError("There is no data file there. Check the path.")
        if path.suffix.lower() in PARQUET:
            return flattened(_read_parquet(path))
        return flattened(_read_bytes(*unpacking.unpacked(path, options.sheet), options, notes))
    except InputError as error:
        raise InputError(f"{path!s:.200}: {error}") from error
    except (*_PARSER_ERRORS, *unpacking.DAMAGE) as error:
        raise InputError(
            f"Cannot read {path!s:.200} ({' '.join(str(error).split()):.200}). "
            "Check that it is whole, and that its extension tells its format."
        ) from error


def _read_bytes(
    content: bytes, suffix: str, options: Options, notes: list[str]
) -> pd.DataFrame | pa.Table:
    """The content tells the format where it can, as a file's `suffix` is often wrong."""
    if content.startswith(b"PAR1") and (suffix in PARQUET or content.endswith(b"PAR1")):
        return _read_parquet(pa.BufferReader(content))
    if content.startswith(b"ARROW1"):
        table = pa.ipc.open_file(content).read_all()
        table.validate(full=True)  # Arrow trusts the file's offsets, and would crash on bad ones
        return table
    if content.startswith(b"\x93NUMPY"):
        array = np.load(io.BytesIO(content), allow_pickle=False)
        if not options.down:
            arrays.refuse_steps_last(array)
        return arrays.frame_of_array(array)
    packed = content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    if packed and (suffix in SPREADSHEETS or b"xl/workbook" in content):
        return find_table(_read_sheet(content, options.sheet, notes), notes)
    if not re.search(rb"(?im)^@(frequency|equallength)", content[: 2**16]):  # .tsf is like ARFF
        for name, (start, suffixes) in UNREAD.items():
            if re.match(start, content[:4096], re.DOTALL) or suffix in suffixes.split():
                raise InputError(f"It is {name}, which we do not read. Save it as CSV or Parquet.")
    if packed:
        raise InputError("It is an archive or a document. End its name in .zip or .xlsx.")
    return _read_text(_as_utf8(content, options.encoding, notes), suffix, options, notes)


def _read_text(text: bytes, suffix: str, options: Options, notes: list[str]) -> pd.DataFrame:
    head = text[: 2**16].lower()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(rb'\s*(\[\s*[\[{]|\{\s*")', head):
        return json_files.read_json(text.decode(), notes)
    if re.search(rb"(?m)^@data\s*$", head) or suffix in (".ts", ".tsf"):
        if re.search(rb"(?m)^@attribute", head):
            return series_files.read_tsf(text.decode(), options)
        return series_files.read_ts(text.decode())
    if head.startswith(b"location,") and b"\ndata periods," in head:
        return series_files.read_epw(text, notes)
    return find_table(read_grid(text), notes)


def _as_utf8(content: bytes, encoding: str, notes: list[str]) -> bytes:
    if not encoding and content.isascii() and b"\0" not in content:
        return content

    most = len(content) + 1
    found = (
        encoding or chardet.detect(content, max_bytes=most, include_encodings=ENCODINGS)["encoding"]
    )
    if found is None:
        raise InputError("It is not text that we can read. Save it as CSV, or name its --encoding.")
    if found == "Windows-1252" and not encoding:
        notes.append("Read the text as Windows-1252; if names look wrong, give its --encoding.")
    try:
        return content.decode(found).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read it as {found} ({error}). Name its --encoding.") from error


def _read_parquet(source: Any) -> pa.Table:
    file = parquet.ParquetFile(source)
    require_memory(cells=file.metadata.num_rows * file.metadata.num_columns)
    return file.read()


def _read_folder(path: Path) -> pa.Table:
    """Parquet files of one table. Folders such as year=2024 give their rows a column."""
    files = parquet_files(path)
    if not files:
        raise InputError(
            "It is a folder with no Parquet files. Name one file, or join the files into one "
            "table with a column that tells their series apart."
        )
    found: dict[str, Any] = {"partitioning": "hive", "partition_base_dir": str(path)}
    dataset = datasets.dataset(files, **found)
    # Otherwise the first file would set the columns, and those of later ones would be lost.
    schemas = [dataset.schema, *(part.physical_schema for part in dataset.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    dataset = datasets.dataset(files, schema, **found)
    require_memory(cells=dataset.count_rows() * len(schema))
    return dataset.to_table()


def parquet_files(folder: Path) -> list[str]:
    """All that are under a folder, with part-2 before part-10."""
    files = [x for x in folder.rglob("*") if x.suffix.lower() in PARQUET and x.is_file()]
    shown = [x for x in files if not re.search(r"(^|/)[._]", x.relative_to(folder).as_posix())]
    return sorted(map(str, shown), key=unpacking.natural_order)


def _read_sheet(content: bytes, sheet: str, notes: list[str]) -> pd.DataFrame:
    """The named sheet, or else the one with the most cells."""
    if zipfile.is_zipfile(file := io.BytesIO(content)):
        require_memory(text_bytes=sum(x.file_size for x in zipfile.ZipFile(file).infolist()))
    try:
        book = pd.ExcelFile(io.BytesIO(content), "calamine")
        if sheet and sheet not in book.sheet_names:
            names = ", ".join(map(str, book.sheet_names))
            raise InputError(f"It has no sheet {sheet!r}. Choose from {names}.")
        sheets = pd.read_excel(
            book, [sheet] if sheet else None, header=None, dtype=object, na_filter=False
        )
    except CalamineError as error:
        raise ValueError(error) from error
    name = max(sheets, key=lambda name: sheets[name].size)
    if sum(cells.size > 0 for cells in sheets.values()) > 1:
        notes.append(f"Read the largest sheet, {name!r}; --sheet picks another.")
    # A stored number has no separators. Its exponent keeps 1.234 from being read as if it had.
    return sheets[name].map(lambda x: f"{x:.14e}" if isinstance(x, float) else str(x)).astype("str")
