"""Short ways to read what a test has written."""

import pandas as pd

from fetsgan_jax.io.options import Options
from fetsgan_jax.io.source import read_source


def source_of(data, **options):
    return read_source(data, Options.of(options))


def saved(tmp_path, content, name="data.csv"):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(tmp_path, content, name="data.csv", **options):
    return source_of(saved(tmp_path, content, name), **options).frame


def column(cells, name="x", **options):
    return source_of(pd.DataFrame({name: cells}), **options).frame[name].tolist()
