"""How a table was read, for people and for programs."""

from typing import Any

import numpy as np

from fetsgan_jax.data.rhythm import DAY, to_times
from fetsgan_jax.data.series import within
from fetsgan_jax.data.table.columns import NUMBERS, Column
from fetsgan_jax.data.table.formulas import Linear
from fetsgan_jax.data.table.understanding import Table

LABELS_SHOWN = 6


def describe(table: Table) -> dict[str, Any]:
    layout, rows = table.layout, table.rows
    lengths, time, entities = np.diff(rows.bounds), None, None
    if layout.time:
        ends = [rows.moments.min(), rows.moments.max()]
        if layout.rhythm.dated:
            local = layout.rhythm.local(np.array(ends))
            ends = [str(t if (local % DAY).any() else t.date()) for t in to_times(local)]
        time = {
            "columns": layout.time,
            "start": ends[0],
            "end": ends[1],
            "zone": layout.rhythm.zone and str(layout.rhythm.tzinfo),
            "rhythm": layout.rhythm.describe(),
            "gaps": len(layout.rhythm.find_cuts(rows.moments, within(rows.bounds))),
        }
    if layout.id:
        sizes = {"shortest": int(lengths.min()), "longest": int(lengths.max())}
        entities = {"column": layout.id, "count": len(lengths), **sizes}
    listed = [
        f for f in layout.rules.formulas if f.column not in layout.time and not _is_constant(f)
    ]
    return {
        "rows": len(rows.moments),
        "rows_read": layout.rows,
        "time": time,
        "entities": entities,
        "columns": [_column(table, column) for column in layout.columns],
        "rules": [
            str(rule) for rule in (*listed[::-1], *layout.rules.adjustments, *layout.rules.limits)
        ],
        "notes": table.notes,
    }


def _is_constant(formula: Any) -> bool:
    return isinstance(formula, Linear) and not formula.weights


def _column(table: Table, column: Column) -> dict[str, Any]:
    layout = table.layout
    kind = "constant" if _is_constant(layout.rules.derived.get(column.name)) else column.kind
    facts: dict[str, Any] = {
        "name": column.name,
        "kind": "time" if column.name in layout.time else kind,
    }
    if not column.has_values or column.name in layout.time:
        return facts
    values = table.rows[column.name]
    blank = (
        values == column.labels.index(None)
        if None in column.labels
        else np.isnan(values) & (not column.labels)
    )
    facts |= {"static": column.static, "missing": int(blank.sum())}
    if column.labels:
        facts["values"] = sorted((label for label in column.labels if label is not None), key=str)
    elif column.kind in NUMBERS:
        facts |= {
            "min": float(np.nanmin(values)),
            "max": float(np.nanmax(values)),
            "mean": float(f"{np.nanmean(values):.10g}"),
            "decimals": column.precision.decimals,
            "unit": column.unit,
            "missing_codes": column.missing_codes,
            "glitches": table.glitches.get(column.name, []),
        }
    return facts


def overview(facts: dict[str, Any]) -> list[str]:
    """A few lines from what `describe` gives."""
    kinds = [column["kind"] for column in facts["columns"]]
    counted = ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds))
    lines = [f"{facts['rows']:,} rows. Columns: {counted}."]
    if entities := facts["entities"]:
        lines.append(
            f"{entities['count']:,} series by {entities['column']!r}, of {entities['shortest']:,} "
            f"to {entities['longest']:,} rows."
        )
    if time := facts["time"]:
        gaps = f", with {time['gaps']:,} gaps that windows avoid" if time["gaps"] else ""
        lines.append(
            f"Time is {' and '.join(map(repr, time['columns']))}: {time['start']} to "
            f"{time['end']}, {time['rhythm']}{gaps}."
        )
    else:
        lines.append("There is no time column, so rows are taken in their order, oldest first.")
    return lines + facts["notes"]


def details(facts: dict[str, Any]) -> list[str]:
    """A line for each column, then the rules."""
    width, lines = max(len(column["name"]) for column in facts["columns"]), []
    for column in facts["columns"]:
        about = ["static"] * column.get("static", False)
        if "min" in column:
            about.append(f"{column['min']:,.10g} to {column['max']:,.10g} {column['unit']}".strip())
        if values := column.get("values"):
            more = f" and {len(values) - LABELS_SHOWN} more" * (len(values) > LABELS_SHOWN)
            about.append(", ".join(map(str, values[:LABELS_SHOWN])) + more)
        about += [f"{column['missing']:,} missing"] if column.get("missing") else []
        lines.append(f"  {column['name']:{width}}  {column['kind']:9} {'; '.join(about)}".rstrip())
    rules = [f"  {rule}" for rule in facts["rules"]]
    return ["", "Columns", *lines, *(["", "Rules that output will keep", *rules] if rules else [])]
