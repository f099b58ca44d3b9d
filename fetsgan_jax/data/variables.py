"""A table's columns as the variables that a model learns.

The varying variables, and likewise the static ones, lie in this order:

1. A *flag* for each group of columns with blanks or special values. It is 0 for an ordinary value.
   Flags come first, so that a row's values can depend on them.
2. Each modelled column, as one variable or as the digits of its labels.
3. For each column with exceptions to a rule, a flag that is 1 where the rule holds, and the size.
4. Among the static ones, the start of each running sum that entities begin at their own level.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fetsgan_jax.data import digits
from fetsgan_jax.data.dataset import Dataset, Variable
from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import find_column
from fetsgan_jax.schema import transforms
from fetsgan_jax.schema.columns import Column
from fetsgan_jax.schema.missing import flag_codes, flagged_values
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.arithmetic import misses
from fetsgan_jax.schema.rules.exceptions import Exceptions
from fetsgan_jax.schema.rules.formulas import Cycle, Daily, RunningSum, Scheduled
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import filled, within
from fetsgan_jax.schema.time_grid import TimeGrid


def flags(schema: Schema, *, static: bool) -> list[list[str]]:
    """The columns that each of the first variables hides."""
    return [group for group in schema.missing if schema.by_name[group[0]].static == static]


def slots(schema: Schema, *, static: bool) -> dict[str, slice]:
    """Where each modelled column lies among the variables."""
    found, start = {}, len(flags(schema, static=static))
    for column in schema.modelled(static=static):
        found[column.name] = slice(start, start + _width(column))
        start += _width(column)
    return found


def _width(column: Column) -> int:
    return len(column.paths[0]) if column.paths else 1


def exception_slots(schema: Schema, *, static: bool) -> list[tuple[Exceptions, int]]:
    """Each column's exceptions, and the index of their flag. Their size is the next variable."""
    start = len(flags(schema, static=static)) + sum(map(_width, schema.modelled(static=static)))
    own = [x for x in schema.rules.exceptions if schema.by_name[x.column].static == static]
    return [(exceptions, start + 2 * i) for i, exceptions in enumerate(own)]


def own_starts(schema: Schema) -> list[RunningSum]:
    """The running sums whose starts are the last of the static variables."""
    return [f for f in schema.rules.formulas if isinstance(f, RunningSum) and f.start is None]


def variables(schema: Schema, *, static: bool) -> tuple[Variable, ...]:
    """What is known of each of the static or the varying variables."""
    groups = [[schema.by_name[name] for name in group] for group in flags(schema, static=static)]
    flag_of = {column.name: i for i, group in enumerate(groups) for column in group}
    found = [
        Variable(1 + len(flagged_values(group[0])), public=all(c.public for c in group))
        for group in groups
    ]
    for column in schema.modelled(static=static):
        found += _column_variables(schema, column, flag_of.get(column.name, -1))
    for exceptions, flag in exception_slots(schema, static=static):
        public = schema.by_name[exceptions.column].public
        found.append(Variable(2, public=public))
        found.append(Variable(0, flag, exceptions.floor, exceptions.ceiling, public))
    if static:
        found += [Variable(public=schema.by_name[x.column].public) for x in own_starts(schema)]
    return tuple(found)


def _column_variables(schema: Schema, column: Column, flag: int) -> list[Variable]:
    rules, public = schema.rules, column.public
    if _width(column) > 1:
        return [Variable(1 + max(x), public=public) for x in zip(*column.paths, strict=True)]
    states = rules.states.get(column.name, [])
    code = {state: column.paths[i][0] if column.paths else i for i, state in enumerate(states)}
    pairs = [pair for x in rules.no_returns if x.column == column.name for pair in x.forbidden]
    forbidden = tuple((code[a], code[b]) for a, b in pairs)
    final = tuple(code[rule.state] for rule in rules.finals if rule.column == column.name)
    levels, (floor, ceiling) = transforms.levels(schema, column), transforms.bounds(schema, column)
    return [Variable(levels, flag, floor, ceiling, public, forbidden, final)]


def _as_variables(column: Column, values: np.ndarray) -> list[np.ndarray]:
    if not column.paths:
        return [values]
    found = digits.to_digits(column.paths, np.nan_to_num(values))
    return [np.where(np.isnan(values), np.nan, digit) for digit in found]


def _beyond(values: np.ndarray, floor: float | None, ceiling: float | None) -> np.ndarray:
    return (values < (-np.inf if floor is None else floor)) | (
        values > (np.inf if ceiling is None else ceiling)
    )


def _held(values: np.ndarray, hidden: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Where a flag hides a value, it repeats the one before."""
    return np.where(hidden, filled(values, bounds), values) if hidden.any() else values


def _matrix(schema: Schema, rows: Rows, *, static: bool, holes: bool) -> np.ndarray:
    """[rows, variables], or [entities, attributes]."""
    unknown = np.full(len(rows.timestamps), np.nan)
    found, hidden = [], dict[str, np.ndarray]()
    for group in flags(schema, static=static):
        known = [name for name in group if name in rows.values]
        codes = flag_codes(schema.by_name[known[-1]], rows[known[-1]]) if known else unknown
        found.append(codes)
        hidden |= dict.fromkeys(group, codes > 0)
    for column in schema.modelled(static=static):
        values = transforms.to_model(schema, column, rows)
        if (beyond := _beyond(values, *transforms.bounds(schema, column))).any():
            values = np.where(beyond, np.nan, values)
        if column.name in hidden and not holes:
            values = _held(values, hidden[column.name], rows.bounds)
        found += _as_variables(column, values)
    for exceptions, _ in exception_slots(schema, static=static):
        found += _exception_variables(schema, exceptions, rows)
    if static:
        for rule in own_starts(schema):
            known = [name for name in (rule.column, rule.source) if name in rows.values]
            found.append(rows.spread(rule.starts(rows)) if len(known) == 2 else unknown)
    if not schema.panel and not holes:
        is_label = [static and bool(x.levels) for x in variables(schema, static=static)]
        found = [
            x if label else filled(x, rows.bounds) for x, label in zip(found, is_label, strict=True)
        ]
    picks = rows.bounds[:-1] if static else slice(None)
    # Column by column in memory, as it is read.
    return np.vstack([np.zeros((0, len(unknown[picks]))), *(x[picks] for x in found)]).T


def _exception_variables(schema: Schema, exceptions: Exceptions, rows: Rows) -> list[np.ndarray]:
    """Their flag and their size, [rows] each."""
    formula = schema.rules.relation(exceptions.column)
    unknown = np.full(len(rows.timestamps), np.nan)
    names = [exceptions.column, *(formula.sources if formula else ())]
    rows = rows.changed({n: schema.by_name[n].ordinary(rows.values.get(n, unknown)) for n in names})
    real = rows[exceptions.column]
    if formula is None:
        broken, sizes = _beyond(real, *schema.rules.bounds[exceptions.column]), real
    else:
        broken = misses(formula, rows, schema.by_name)
        sizes = exceptions.sizes(real, formula.apply(rows))
    sizes = np.where(broken & ~_beyond(sizes, exceptions.floor, exceptions.ceiling), sizes, np.nan)
    return [np.where(broken, 0.0, 1.0), _held(sizes, ~broken, rows.bounds)]


def to_dataset(schema: Schema, rows: Rows, *, holes: bool = False) -> Dataset:
    """`rows` as all that training and sampling see of them.

    With `holes`, what is unknown is NaN. Otherwise it repeats the value before it.
    """
    index = {name: slot.start for name, slot in slots(schema, static=False).items()}
    pairs = [limit.columns for limit in schema.rules.limits if len(limit.columns) == 2]
    cycles = [
        f.every * f.period for f in schema.rules.formulas if isinstance(f, Cycle) and f.period
    ]
    static, deadlines = _matrix(schema, rows, static=True, holes=holes), None
    if any(limit.latest for limit in schema.rules.time_limits):
        deadlines = np.maximum(time_limits(schema, static)[1], rows.timestamps[rows.bounds[1:] - 1])
    return Dataset(
        values=_matrix(schema, rows, static=False, holes=holes),
        bounds=rows.bounds,
        timestamps=rows.timestamps,
        static=static,
        variables=variables(schema, static=False),
        attributes=variables(schema, static=True),
        entities=bool(schema.id),
        time_grid=schema.time_grid,
        cuts=schema.time_grid.find_cuts(rows.timestamps, within(rows.bounds)),
        orders=tuple((index[a], index[b]) for a, b in pairs if a in index and b in index),
        daily=any(isinstance(rule, Daily) for rule in schema.rules.adjustments),
        cycle=min(cycles, default=0),
        deadlines=deadlines,
    )


def time_limits(
    schema: Schema, static: np.ndarray, *, open_ended: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The earliest and the latest timestamp that each series may have.

    Args:
        static: [count, attributes], each series' static variables.
        open_ended: whether to lift the end of the extract, as the user asked for a length.

    Returns:
        Two arrays of [count], infinite where no rule sets a limit.
    """
    earliest, latest = np.full(len(static), -np.inf), np.full(len(static), np.inf)
    for rule in schema.rules.time_limits:
        if rule.extract and open_ended:
            continue
        limit = (
            _static_limit(schema, rule.limit, static) if isinstance(rule.limit, str) else rule.limit
        )
        if rule.latest:
            latest = np.fmin(latest, limit)
        else:
            earliest = np.fmax(earliest, limit)
    return earliest, latest


def _static_limit(schema: Schema, name: str, static: np.ndarray) -> np.ndarray:
    """[count], as the column will be written; NaN where it is blank or special."""
    index = slots(schema, static=True)[name].start
    values = schema.by_name[name].precision.round(static[:, index])
    flag = variables(schema, static=True)[index].hidden_by
    return values if flag < 0 else np.where(static[:, flag] > 0.5, np.nan, values)


def calendar_values(schema: Schema, timestamps: np.ndarray) -> dict[int, np.ndarray]:
    """The values that the calendar settles, such as a holiday flag, for a sampler to impose.

    Args:
        timestamps: of any shape.

    Returns:
        By the index of a varying variable, its values in the shape of `timestamps`. They are NaN
        where a timestamp is not finite.
    """
    scheduled = [rule for rule in schema.rules.adjustments if isinstance(rule, Scheduled)]
    if not scheduled:
        return {}
    known, places, found = np.isfinite(timestamps), slots(schema, static=False), {}
    times, time_of = np.unique(timestamps[known], return_inverse=True)
    rows = Rows({}, np.array([0, len(times)]), times, schema.time_grid)
    for formula in (rule.formula for rule in scheduled):
        column = schema.by_name[formula.column]
        values = transforms.to_model(
            schema, column, rows.changed({column.name: formula.apply(rows)})
        )
        for index, variable in enumerate(_as_variables(column, values), places[column.name].start):
            found[index] = np.full(timestamps.shape, np.nan)
            found[index][known] = variable[time_of]
    return found


def given_attributes(schema: Schema, given: Mapping[str, Any]) -> dict[int, np.ndarray]:
    """For each attribute that `given` fixes by a column's name, the values that it may take."""
    places, fixed = slots(schema, static=True), dict[int, np.ndarray]()
    static = [c.name for c in schema.columns if c.static and c.has_values]
    for typed, value in given.items():
        if str(typed).casefold() not in map(str.casefold, static):
            known = ", ".join(static) or "none"
            raise InputError(f"{typed!r} is not a static column. The model has: {known}.")
        column = schema.by_name[find_column(str(typed), static)]
        allowed, name = np.array([_number_for(column, value)]), column.name
        while (rule := schema.rules.derived.get(name)) is not None and rule.sources:
            name = rule.sources[0]
            if not schema.by_name[name].labels:
                raise InputError(f"'{rule}', so fix {name!r} instead.")
            codes = np.arange(float(len(schema.by_name[name].labels)))
            allowed = codes[np.isin(rule.apply(Rows.loose({name: codes})), allowed)]
        if name not in places:  # a constant
            continue
        index = places[name].start
        if (flag := variables(schema, static=True)[index].hidden_by) >= 0:
            fixed[flag] = flag_codes(schema.by_name[name], allowed[:1])
        if flag < 0 or not fixed[flag][0]:
            fixed[index] = np.intersect1d(fixed.get(index, allowed), allowed)
    return fixed


def _number_for(column: Column, value: Any) -> float:
    if column.labels:
        if np.isnan(code := column.code_of(value)):
            known = ", ".join(sorted(str(label) for label in column.labels if label is not None))
            raise InputError(f"{column.name} has no value {str(value)!r}. It has: {known}.")
        return code
    if column.kind == "date":
        return TimeGrid(dated=True, zone=column.zone).parse(str(value))
    try:
        return float(int(value) - column.origin if column.origin else value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{column.name} is a number, and {value!r} is not.") from error
