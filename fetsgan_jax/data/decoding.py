"""Generated series to the table's rows, with every rule applied."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fetsgan_jax.data import digits, variables
from fetsgan_jax.data.pinning import Cells, pin
from fetsgan_jax.errors import InputError
from fetsgan_jax.schema import transforms
from fetsgan_jax.schema.missing import flagged_values
from fetsgan_jax.schema.output import Part
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.exceptions import Exceptions
from fetsgan_jax.schema.rules.formulas import RunningSum
from fetsgan_jax.schema.rules.states import NoReturn
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import bounds_of, filled, owners

Before = dict[str, np.ndarray]  # [count] each: the last known values of the series so far
_SLACK = 1e-15  # of a timestamp's size, by which the grid's arithmetic may miss a limit


class Piece(NamedTuple):
    """Consecutive rows of some generated series. A long series comes in several pieces."""

    numbers: np.ndarray  # [count], of the series
    values: np.ndarray  # [count, steps, variables]
    timestamps: np.ndarray  # [count, steps]
    static: np.ndarray  # [count, attributes]
    done: np.ndarray  # [count], rows of each series that lie before these
    stop: np.ndarray  # [count], the row at which each ends; steps beyond it are padding
    lengths: np.ndarray  # [count], of the whole lives, where only a window of each was wanted


def finish(
    schema: Schema,
    pieces: Iterable[Piece],
    after: Rows | None = None,
    *,
    open_ended: bool = False,
    known: Callable[[Piece, np.ndarray], Cells] | None = None,
) -> Iterator[Part]:
    """The table's rows for each piece.

    Whatever the model wrote, rows beyond a limit on the time or after a final state are dropped.
    A series that then has no rows is left out.

    Args:
        pieces: in order, with those of one series next to each other.
        after: given series, which the generated ones continue in turn.
        open_ended: whether rows may pass the end of the extract.
        known: from a piece and its steps that count [count, steps], to the cells that must come
            back exactly. Then no row is dropped, and none has a blank.
    """
    given = {} if after is None else _last_values(schema, after)
    serial, last, dropped = 0 if after is None else len(after.timestamps), None, False
    for piece in pieces:
        before = _values_before(schema, piece, given, last)
        steps = np.minimum(piece.stop - piece.done, piece.values.shape[1]).clip(0)
        if not steps.all():
            piece, before = _take(piece, before, steps > 0)
        if not len(piece.numbers):
            continue
        inside = np.arange(piece.values.shape[1]) < steps[steps > 0, None]
        rows, matrices = _modelled_rows(schema, piece, inside, serial, before)
        early, late = _beyond_the_record(schema, rows, piece.static, open_ended)
        if (early | late).any() and not known:
            ended = np.logical_or.reduceat(late, rows.bounds[:-1])
            inside[inside] = ~(early | late)
            if not inside.any():
                dropped = True
                continue
            lengths = np.where(ended, piece.done + inside.sum(1), piece.lengths)
            piece, before = _take(piece._replace(lengths=lengths), before, inside.any(1))
            rows, matrices = _modelled_rows(schema, piece, inside[inside.any(1)], serial, before)
        blanks = _complete(schema, rows, matrices)
        if known:
            pin(schema, rows, known(piece, inside))
            blanks = {}
        if after is not None and not known:  # no label stands in for one that the model lacks
            for name in (c.name for c in schema.modelled(static=True) if c.labels):
                if name in after.values:
                    lacking = np.isnan(after[name][after.bounds[:-1]])
                    blanks[name] = rows.spread(lacking[piece.numbers % len(lacking)])
        last, serial = Part(piece.numbers, rows), serial + len(rows.timestamps)
        continues = None
        if after is not None and after.ids is not None:
            continues = after.ids[piece.numbers % len(after.ids)]
        shown = {name: np.where(blank, np.nan, rows[name]) for name, blank in blanks.items()}
        yield Part(piece.numbers, rows.changed(shown), continues)
    if last is None and dropped:
        rules = "; ".join(map(str, [*schema.rules.time_limits, *schema.rules.finals]))
        raise InputError(
            f"These series are over, as every new row would break one of the rules: {rules}. "
            "Choose other series or another --start, or fit with --drop-rule."
        )


def lone_rows(
    schema: Schema, values: np.ndarray, timestamps: np.ndarray, static: np.ndarray
) -> Rows:
    """The table's rows for `values` [rows, variables], each as if it were a series of its own."""
    zeros = np.zeros(len(values), int)
    piece = Piece(zeros, values[:, None], timestamps[:, None], static, zeros, zeros + 1, zeros + 1)
    rows, matrices = _modelled_rows(schema, piece, np.ones((len(values), 1), bool), 0, {})
    _complete(schema, rows, matrices)
    return rows


def _values_before(schema: Schema, piece: Piece, given: Before, last: Part | None) -> Before:
    """Those of the `given` series, and for a series that goes on from the `last` part, its own."""
    before = {name: values[piece.numbers % len(values)] for name, values in given.items()}
    if last is not None and last.numbers[-1] == piece.numbers[0]:
        for name, values in _last_values(schema, last.rows).items():
            known = before.setdefault(name, np.full(len(piece.numbers), np.nan))
            known[0] = known[0] if np.isnan(values[-1]) else values[-1]
    return before


def _take(piece: Piece, before: Before, kept: np.ndarray) -> tuple[Piece, Before]:
    return Piece(*(x[kept] for x in piece)), {name: x[kept] for name, x in before.items()}


def _last_values(schema: Schema, rows: Rows) -> Before:
    ends, found = rows.bounds[1:] - 1, {}
    for name, values in rows.values.items():
        ordinary = schema.by_name[name].ordinary(values)
        found[name] = filled(ordinary, rows.bounds, np.nan)[ends]
    return found | {"@time": rows.timestamps[ends]}


def _modelled_rows(
    schema: Schema, piece: Piece, inside: np.ndarray, serial: int, before: Before
) -> tuple[Rows, dict[bool, np.ndarray]]:
    """The steps that are `inside` [count, steps], with their modelled columns.

    Also gives their varying and static variables, [rows, variables] each, by whether static.
    """
    steps, before = inside.sum(1), dict(before)
    own = [rule.column for rule in variables.own_starts(schema)]
    starts = dict(zip(own, piece.static.T[piece.static.shape[1] - len(own) :], strict=True))
    for rule in (rule for rule in schema.rules.formulas if isinstance(rule, RunningSum)):
        so_far = before.get(rule.column, np.full(len(steps), np.nan))
        start = starts[rule.column] if rule.start is None else rule.start
        before[rule.column] = np.where(np.isnan(so_far), start, so_far)
    left, timestamps = piece.lengths - piece.done - steps, piece.timestamps[inside]
    rows = Rows(
        {}, bounds_of(steps), timestamps, schema.time_grid, piece.done, left, serial, before
    )
    matrices = {False: piece.values[inside], True: piece.static[owners(rows.bounds)]}
    for static, matrix in matrices.items():
        slots = variables.slots(schema, static=static)
        for name in sorted(slots, key=lambda name: not schema.by_name[name].labels):
            column, block = schema.by_name[name], matrix[:, slots[name]]
            found = digits.to_codes(column.paths, block) if column.paths else block[:, 0].copy()
            rows.values[name] = transforms.from_model(schema, column, found, rows)
    for no_return in schema.rules.no_returns:
        _hold_back(no_return, rows)
    return rows, matrices


def _hold_back(rule: NoReturn, rows: Rows) -> None:
    """A state that would go back stays as it was."""
    values, ends = rows[rule.column], np.zeros(len(rows.timestamps) + 1, bool)
    ends[rows.bounds[1:]] = True
    previous = rows.previous(rule.column)
    for row in np.flatnonzero(rule.breaks(previous, values)):
        state = previous[row] if row == 0 or ends[row] else values[row - 1]
        while [state, values[row]] in rule.forbidden:
            values[row], row = state, row + 1
            if ends[row]:
                break


def _beyond_the_record(
    schema: Schema, rows: Rows, static: np.ndarray, open_ended: bool
) -> tuple[np.ndarray, np.ndarray]:
    """[rows] each: which rows come before their series may begin, and which after its end."""
    earliest, latest = variables.time_limits(schema, static, open_ended=open_ended)
    slack = _SLACK * np.abs(rows.timestamps)
    late = rows.timestamps - slack > rows.spread(latest)
    for rule in schema.rules.finals:
        follows = rows.previous(rule.column) == rule.state
        count = np.cumsum(follows)
        late |= count > rows.spread((count - follows)[rows.bounds[:-1]])
    return rows.timestamps + slack < rows.spread(earliest), late


def _complete(
    schema: Schema, rows: Rows, matrices: dict[bool, np.ndarray]
) -> dict[str, np.ndarray]:
    """Adjusts the modelled columns of `rows` and computes the others. Gives the blank cells."""
    codes: dict[str, np.ndarray] = {}
    exceptions: dict[str, tuple[Exceptions, np.ndarray]] = {}
    for static, matrix in matrices.items():
        for i, group in enumerate(variables.flags(schema, static=static)):
            most = len(flagged_values(schema.by_name[group[0]]))
            codes |= dict.fromkeys(group, np.rint(matrix[:, i]).clip(0, most))
        for own, flag in variables.exception_slots(schema, static=static):
            sizes = np.where(matrix[:, flag] > 0.5, np.nan, matrix[:, flag + 1])
            exceptions[own.column] = own, sizes
    blanks, ordinary = {}, {}

    def settle(name: str) -> None:
        """Puts in a column's exceptions and special values."""
        column, values = schema.by_name[name], rows[name]
        if name in exceptions:
            own, sizes = exceptions[name]
            excepted = column.precision.round(own.values(sizes, values))
            values = np.where(np.isnan(sizes), values, excepted)
        if column.specials:
            ordinary[name] = values
        for code, value in enumerate(flagged_values(column) if name in codes else (), 1):
            if value is None:
                blanks[name] = codes[name] == code
            else:
                values = np.where(codes[name] == code, value, values)
        rows.values[name] = values

    for adjustment in schema.rules.adjustments:
        rows.values.update(adjustment.adjust(rows))
    for name in list(rows.values):
        settle(name)
    for formula in schema.rules.formulas:
        literal = not ordinary or formula.column in schema.rules.literal
        values = formula.apply(rows if literal else rows.changed(ordinary))
        rows.values[formula.column] = schema.by_name[formula.column].precision.round(values)
        settle(formula.column)
    return blanks
