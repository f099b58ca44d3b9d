"""Takes a table to the model's variables and back, with no model between."""

import json

import numpy as np
import pandas as pd

from fetsgan_jax.data.decoding import Piece, finish
from fetsgan_jax.data.variables import to_dataset
from fetsgan_jax.io.options import Options
from fetsgan_jax.schema.output import to_frame
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import filled, positions
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.storage.records import from_record, to_record

RNG = np.random.default_rng


def stored(schema):
    return json.dumps(to_record(schema), allow_nan=False)


def understood(data, **options):
    """The schema as a stored model has it, and the dataset."""
    table = read_table(data, Options.of(options))
    schema = from_record(json.loads(stored(table.schema)), Schema)
    return schema, to_dataset(schema, table.rows)


def as_piece(dataset, values=None, timestamps=None):
    """All of the dataset's entities as one piece, with no unknown value."""
    lengths, bounds = dataset.lengths, dataset.bounds
    rows = np.minimum(bounds[:-1, None] + np.arange(lengths.max()), bounds[-1] - 1)
    values = dataset.values if values is None else values
    values = np.column_stack([filled(x, bounds) for x in values.T])
    timestamps = dataset.timestamps if timestamps is None else timestamps
    numbers, static = np.arange(len(lengths)), np.nan_to_num(dataset.static)
    return Piece(numbers, values[rows], timestamps[rows], static, 0 * lengths, lengths, lengths)


def in_two(piece, at=101):
    """A piece of one long series as two."""
    if len(piece.numbers) > 1 or piece.stop[0] <= at:
        return [piece]
    return [
        piece._replace(values=piece.values[:, a:b], timestamps=piece.timestamps[:, a:b], done=done)
        for a, b, done in ((0, at, piece.done), (at, None, piece.done + at))
    ]


def written(schema, pieces, **options):
    parts = finish(schema, pieces, **options)
    return pd.concat([to_frame(schema, part) for part in parts], ignore_index=True)


def round_trip(data, **options):
    """What a perfect copier would give, without the column of synthetic ids."""
    schema, dataset = understood(data, **options)
    found = written(schema, in_two(as_piece(dataset)))
    return found.drop(columns="synthetic_id", errors="ignore")


def refilled(data, **options):
    """With each variable shuffled on its own, and one series at the times after its last."""
    schema, dataset = understood(data, **options)
    grid, timestamps = schema.time_grid, None
    if not dataset.entities:
        timestamps = grid.timestamps(
            grid.ticks(dataset.timestamps[-1:]) + 1 + positions(dataset.bounds)
        )
    values = RNG(1).permuted(dataset.values, axis=0)
    return written(schema, in_two(as_piece(dataset, values, timestamps)))


def hourly(rows=2000, **columns):
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=rows, freq="h"), **columns})


def assert_same(found, real, ignore=()):
    real = real.drop(columns=list(ignore)).reset_index(drop=True)
    pd.testing.assert_frame_equal(found[list(real)], real, check_exact=True)
