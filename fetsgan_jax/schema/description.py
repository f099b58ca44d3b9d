"""How a table was read, for people and for programs."""

from typing import Any

import numpy as np

from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.rules.formulas import Linear
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.table import Table
from fetsgan_jax.schema.time_grid import DAY, to_times

LABELS_SHOWN, RULES_SHOWN = 6, 6


def describe(table: Table) -> dict[str, Any]:
    schema, rows = table.schema, table.rows
    lengths, time, entities = np.diff(rows.bounds), None, None
    if schema.time:
        ends = [rows.timestamps.min(), rows.timestamps.max()]
        if schema.time_grid.dated:
            local = schema.time_grid.local(np.array(ends))
            ends = [str(t if (local % DAY).any() else t.date()) for t in to_times(local)]
        time = {
            "columns": schema.time,
            "start": ends[0],
            "end": ends[1],
            "zone": schema.time_grid.zone and str(schema.time_grid.tzinfo),
            "rhythm": schema.time_grid.describe(),
            "gaps": len(schema.time_grid.find_cuts(rows.timestamps, within(rows.bounds))),
        }
    if schema.id:
        sizes = {"shortest": int(lengths.min()), "longest": int(lengths.max())}
        entities = {"column": schema.id, "count": len(lengths), **sizes}
    listed = [
        f for f in schema.rules.formulas if f.column not in schema.time and not _is_constant(f)
    ]
    return {
        "rows": len(rows.timestamps),
        "rows_read": schema.rows,
        "time": time,
        "entities": entities,
        "columns": [_column(table, column) for column in schema.columns],
        "rules": [
            str(rule) for rule in (*listed[::-1], *schema.rules.adjustments, *schema.rules.limits)
        ],
        "notes": table.notes,
    }


def _is_constant(formula: Any) -> bool:
    return isinstance(formula, Linear) and not formula.weights


def _column(table: Table, column: Column) -> dict[str, Any]:
    schema = table.schema
    kind = "constant" if _is_constant(schema.rules.derived.get(column.name)) else column.kind
    facts: dict[str, Any] = {
        "name": column.name,
        "kind": "time" if column.name in schema.time else kind,
    }
    if not column.has_values or column.name in schema.time:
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


def fit_overview(table: Table) -> list[str]:
    """What `fit` says of a table before it trains."""
    facts = describe(table)
    lines, rules = overview(facts), facts["rules"]
    if len(rules) > RULES_SHOWN:
        rules = [
            *rules[:RULES_SHOWN],
            f"and {len(rules) - RULES_SHOWN} more (see `fetsgan inspect`)",
        ]
    return [*lines, f"Rules to keep: {'; '.join(rules)}."] if rules else lines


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
