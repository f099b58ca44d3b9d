"""A table with some cells filled: the rows that it stands for, and the checks on its cells."""

import dataclasses

import numpy as np

from fetsgan_jax.data import variables
from fetsgan_jax.data.dataset import Dataset
from fetsgan_jax.data.pinning import weights_of
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.missing import flagged_values
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.arithmetic import misses
from fetsgan_jax.schema.rules.formulas import Change, Linear, RunningSum
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import bounds_of, filled, owners, positions

MOST_ROWS = 5_000_000
NAMED = 3  # cells, in a message


def refuse(schema: Schema, rows: Rows, name: str, cells: np.ndarray, problem: str) -> None:
    """Raises an error that names the first of a column's `cells` [rows], if there are any."""
    if not len(found := np.flatnonzero(cells)):
        return

    def named(row: int) -> str:
        who = "" if rows.ids is None else f" of {rows.ids[owners(rows.bounds)[row]]}"
        when = (
            schema.time_grid.written(rows.timestamps[row])
            if schema.time
            else f"row {positions(rows.bounds)[row] + 1}"
        )
        value = schema.by_name[name].to_cells(rows[name][[row]]).iloc[0]
        return f"{value} at {when}{who}"

    more = f" and {len(found) - NAMED:,} more" if len(found) > NAMED else ""
    raise InputError(
        f"The known {name!r} is {', '.join(map(named, found[:NAMED]))}{more}. {problem}"
    )


def without_blanks(schema: Schema, rows: Rows) -> Rows:
    """A blank label is not known, and a static value holds for all of its entity's rows."""
    values = dict(rows.values)
    for column in (schema.by_name[name] for name in rows.values):
        if None in column.labels:
            values[column.name] = np.where(
                values[column.name] == column.labels.index(None), np.nan, values[column.name]
            )
        if column.static:
            values[column.name] = filled(values[column.name], rows.bounds, np.nan)
    return rows.changed(values)


def with_all_rows(
    schema: Schema, rows: Rows, firsts: np.ndarray | None, length: int | None
) -> Rows:
    """On a fixed beat, with a blank row at each absent time.

    Args:
        firsts: [entities], the ticks at which the series begin; by default, at their first rows.
        length: of each series; by default, to its last row.
    """
    grid, ticks = schema.time_grid, schema.time_grid.ticks(rows.timestamps)
    firsts = ticks[rows.bounds[:-1]] if firsts is None else firsts
    if (early := ticks < rows.spread(firsts) - 1e-6).any():
        raise InputError(
            f"The known row at {grid.written(rows.timestamps[early][0])} comes before the first "
            "new row. Leave it out, or change --after or --start."
        )
    if grid.irregular:
        if length:
            raise InputError("With irregular times, --known lists every row. Leave out --length.")
        return rows
    places = ticks - rows.spread(firsts)
    off = np.abs(places - np.rint(places)) > 0.25
    off |= np.abs(grid.timestamps(ticks) - rows.timestamps) > grid.step / 2 * (
        not grid.months or np.inf
    )
    if off.any():
        raise InputError(
            f"The known time {grid.written(rows.timestamps[off][0])} is not one of the model's, "
            f"which are {grid.describe()}. Move that row, or leave it out."
        )
    places = np.rint(places).astype(int)
    lengths = places[rows.bounds[1:] - 1] + 1
    if length and length < lengths.max():
        raise InputError(
            f"The known cells span {lengths.max():,} rows. Ask for no smaller --length."
        )
    lengths = np.maximum(lengths, length or 0)
    if lengths.sum() > MOST_ROWS:
        raise InputError(
            f"The known times span {lengths.sum():,} rows, and the limit is {MOST_ROWS:,}. "
            "Check the first and the last."
        )
    bounds = bounds_of(lengths)
    places += rows.spread(bounds[:-1])

    def spread(values: np.ndarray) -> np.ndarray:
        found = np.full(bounds[-1], np.nan)
        found[places] = values
        return found

    timestamps = grid.timestamps(firsts[owners(bounds)] + positions(bounds))
    timestamps[places] = rows.timestamps
    values = {name: spread(x) for name, x in rows.values.items()}
    return without_blanks(schema, Rows(values, bounds, timestamps, grid, ids=rows.ids))


def check_rules(schema: Schema, rows: Rows) -> None:
    """Refuses known cells that break a strict rule, or that drawn values could not give."""
    blank = np.nan * rows.timestamps
    rules, excepted = schema.rules, {own.column for own in schema.rules.exceptions}
    whole = rows.changed(
        {c.name: c.ordinary(rows.values.get(c.name, blank)) for c in schema.columns if c.has_values}
    )
    fix = "Correct it, mark a code as a hole with --missing, or fit with --drop-rule."
    for limit in rules.limits:
        if (
            name := next((x for x in limit.columns if x in rows.values), None)
        ) and name not in excepted:
            refuse(schema, rows, name, limit.margins(whole) < 0, f"That breaks '{limit}'. {fix}")
    for formula in (
        f for f in rules.formulas if f.column in rows.values and f.column not in schema.time
    ):
        name = formula.column
        lacking = np.isnan(
            [whole[source] for source in formula.sources] or [0 * rows.timestamps]
        ).any(0)
        if isinstance(formula, Linear) and name not in excepted:
            broken = misses(formula, whole, schema.by_name) & ~lacking
            refuse(schema, rows, name, broken, f"That breaks '{formula}'. {fix}")
        if weights_of(schema, name) is None:
            if isinstance(formula, RunningSum):  # a hole in its source bears on every later total
                lacking = np.cumsum(lacking) > rows.spread(
                    (np.cumsum(lacking) - lacking)[rows.bounds[:-1]]
                )
            elif isinstance(formula, Change):
                lacking |= np.isnan(whole.previous(formula.sources[0])) & (
                    positions(rows.bounds) > 0
                )
            sources = ", ".join(formula.sources)
            problem = f"It follows from '{formula}'. Give {sources} too, or in its place."
            refuse(schema, rows, name, lacking & ~np.isnan(rows[name]), problem)
    for rule in rules.no_returns:
        earlier = rows.changed({rule.column: filled(whole[rule.column], rows.bounds, np.nan)})
        broken = rule.breaks(earlier.previous(rule.column), whole[rule.column])
        refuse(schema, whole, rule.column, broken, f"That breaks '{rule}'. {fix}")
    for final in rules.finals:
        early = (whole[final.column] == final.state) & (rows["@rows left"] > 0)
        refuse(schema, whole, final.column, early, f"Rows follow, and {final}. Leave them out.")


def to_partial_dataset(schema: Schema, rows: Rows) -> Dataset:
    """With NaN for all that is to be drawn. No drawn cell is to be blank."""
    series = variables.to_dataset(schema, rows, holes=True)
    for static, matrix in ((False, series.values), (True, series.static)):
        for flag, group in enumerate(variables.flags(schema, static=static)):
            meanings = flagged_values(schema.by_name[group[0]])
            if meanings == [None]:
                matrix[:, flag] = 0
            elif None in meanings:
                matrix[matrix[:, flag] == 1 + meanings.index(None), flag] = np.nan
    return dataclasses.replace(series, cuts=series.cuts[:0])


def following(history: Dataset, series: Dataset, source: np.ndarray) -> Dataset:
    """Each entity of `series`, after the rows of the entity of `history` that `source` names."""
    lengths = np.column_stack([history.lengths[source], series.lengths]).ravel()
    firsts = np.column_stack(
        [history.bounds[source], history.bounds[-1] + series.bounds[:-1]]
    ).ravel()
    rows = firsts.repeat(lengths) + positions(bounds_of(lengths))
    return dataclasses.replace(
        series,
        values=np.r_[history.values, series.values][rows],
        bounds=bounds_of(lengths)[::2],
        timestamps=np.r_[history.timestamps, series.timestamps][rows],
        static=np.where(np.isnan(history.static[source]), series.static, history.static[source]),
    )
