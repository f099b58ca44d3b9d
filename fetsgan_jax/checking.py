"""Evaluates data that a user gives, or a model against the table that it was fitted on."""

import dataclasses
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.options import Options
from fetsgan_jax.data.reading.source import read_source
from fetsgan_jax.data.series import bounds_of
from fetsgan_jax.data.table.finishing import to_matrix
from fetsgan_jax.data.table.layout import Layout
from fetsgan_jax.data.table.rows import Rows
from fetsgan_jax.data.table.understanding import Table, understand
from fetsgan_jax.data.windows import cut_windows, unseen_rows
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.assessment import Evaluation, assess
from fetsgan_jax.evaluation.published import published_scores
from fetsgan_jax.evaluation.samples import MAX_ROWS
from fetsgan_jax.model import Model

PATHS, PATH_ROWS, PUBLISHED_WINDOWS = 64, 480, 4096


def check_data(
    real: Any, synthetic: Any, holdout: Any, options: Options, published: bool
) -> Evaluation:
    # Another tool's paths have ids where the one real series has none.
    source = read_source(real, dataclasses.replace(options, id="") if options.columns else options)
    theirs_alone = options.id.casefold() not in map(str.casefold, source.frame)
    table = understand(source, dataclasses.replace(options, id="") if theirs_alone else options)
    layout = table.layout
    reader = dataclasses.replace(layout, id=options.id) if theirs_alone and options.id else layout
    fake = _read(reader, synthetic, "synthetic")
    if reader is not layout and len(fake.bounds) == 2:
        raise InputError(f"Neither table has series under a column {options.id!r}. Check --id.")
    unseen = None if holdout is None else _read(layout, holdout, "held-out")
    found = assess(layout, table.rows, fake, unseen)
    found.notes.extend(table.notes)
    if not published:
        return found
    windows = (
        real_windows(layout, rows, found.scale.window, at_most=PUBLISHED_WINDOWS)
        for rows in (table.rows, fake)
    )
    scores = published_scores(*windows, repeats=2, judge_steps=500)
    return dataclasses.replace(found, published=scores)


def real_windows(
    layout: Layout, rows: Rows, window: int, min_window: int = 0, *, at_most: int
) -> np.ndarray:
    """As `Model.windows` gives synthetic ones."""
    return cut_windows(
        to_matrix(layout, rows), layout.to_series(rows), window, min_window, at_most=at_most
    )


def _read(layout: Layout, data: Any, name: str) -> Rows:
    try:
        return layout.read(data)
    except InputError as error:
        raise InputError(f"In the {name} data: {error}") from error


def check_model(table: Table, model: Model, config: ConfigDict, *, quick: bool) -> Evaluation:
    """Against the rows that training saw, with those that it did not as the reference."""
    s = model.synthesizer
    longest = int(table.series.lengths.max())
    if s.entities and longest <= (4 * PATH_ROWS if s.method.context else s.window):
        count, length = int(np.clip(MAX_ROWS / table.series.lengths.mean(), PATHS, 4 * PATHS)), None
    elif s.method.context:
        count, length = PATHS, min(PATH_ROWS, max(longest // 4, s.window))
    else:
        count, length = MAX_ROWS // s.window, s.window
    parts = [part.rows for part in model.stream(count, length, seed=config.seed).parts]
    fake = Rows(
        {name: np.concatenate([rows[name] for rows in parts]) for name in parts[0].values},
        bounds_of(np.concatenate([np.diff(rows.bounds) for rows in parts])),
        np.concatenate([rows.moments for rows in parts]),
        table.layout.rhythm,
    )
    unseen = unseen_rows(table.series, s.window, config.data.holdout)
    held = table.rows.where(unseen) if unseen.any() else None
    return assess(table.layout, table.rows.where(~unseen), fake, held, quick=quick)
