"""Reads the tables that a user gives to `evaluate`, and scores them."""

import dataclasses
from typing import Any

import numpy as np

from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.windows import cut_windows
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.assessment import Evaluation, assess
from fetsgan_jax.evaluation.pairs import Identifier
from fetsgan_jax.evaluation.published import published_scores
from fetsgan_jax.io.options import Options
from fetsgan_jax.io.source import Source, read_source
from fetsgan_jax.schema.output import to_matrix
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.table import read_table

PUBLISHED_WINDOWS = 4096


def check_data(
    real: Any, synthetic: Any, holdout: Any, options: Options, published: bool
) -> Evaluation:
    """`fetsgan_jax.evaluate`, with its reading `options` gathered."""
    # Another tool's paths have ids where the one real series has none.
    source = read_source(real, dataclasses.replace(options, id="") if options.columns else options)
    names = set(map(str.casefold, source.frame))
    theirs_alone = not names & {x.strip().casefold() for x in (options.id, *options.id.split(","))}
    table = read_table(source, dataclasses.replace(options, id="") if theirs_alone else options)
    schema = table.schema
    reader = dataclasses.replace(schema, id=options.id) if theirs_alone and options.id else schema
    fake = _read(reader, synthetic, "synthetic")
    if reader is not schema and len(fake.bounds) == 2:
        raise InputError(f"Neither table has series under a column {options.id!r}. Check --id.")
    unseen = None if holdout is None else _read(schema, holdout, "held-out")
    identifiers = _withheld_cells(schema, source, synthetic)
    found = assess(schema, table.rows, fake, unseen, identifiers=identifiers)
    found.notes.extend(table.notes)
    if not published:
        return found
    windows = (
        real_windows(schema, rows, found.pair.window, at_most=PUBLISHED_WINDOWS)
        for rows in (table.rows, fake)
    )
    scores = published_scores(*windows, repeats=2, judge_steps=500)
    return dataclasses.replace(found, published=scores)


def _withheld_cells(schema: Schema, real: Source, synthetic: Any) -> dict[str, Identifier]:
    """The withheld columns that the synthetic table has too."""
    names = [c.name for c in schema.written if c.kind == "withheld" and c.name in real.frame]
    if not names:
        return {}
    frame = read_source(synthetic, schema.options).frame
    theirs = {name.casefold(): frame[name] for name in frame}
    holders = np.arange(len(real.frame))
    if schema.id:
        holders = real.frame.groupby(schema.id_columns).ngroup().to_numpy()
    return {
        name: Identifier(real.frame[name], holders, theirs[name.casefold()])
        for name in names
        if name.casefold() in theirs
    }


def real_windows(
    schema: Schema, rows: Rows, window: int, min_window: int = 0, *, at_most: int
) -> np.ndarray:
    """[count, window, measures], padded with NaN, as `Model.windows` gives synthetic ones."""
    matrix, bounds = to_matrix(schema, rows), rows.bounds
    cuts = schema.time_grid.find_cuts(rows.timestamps, within(bounds))
    static = np.zeros((len(bounds) - 1, 0))
    dataset = Dataset(matrix, bounds, rows.timestamps, static, (), (), bool(schema.id), cuts=cuts)
    return cut_windows(matrix, dataset, window, min_window, at_most=at_most)


def _read(schema: Schema, data: Any, name: str) -> Rows:
    try:
        return schema.read(data)
    except InputError as error:
        raise InputError(f"In the {name} data: {error}") from error
