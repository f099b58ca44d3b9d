"""How a table was read, for people and for programs.

`describe`, `overview` and `details` show owners their own data. `fit_overview` may end up in a
shared log, and says nothing that rests on a few entities.
"""

from collections import Counter
from typing import Any

import numpy as np

from fetsgan_jax.schema.columns import NUMBERS, Column
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.formulas import Linear
from fetsgan_jax.schema.rules.ruleset import columns_of
from fetsgan_jax.schema.schema import Schema
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.table import Table
from fetsgan_jax.schema.time_grid import DAY, to_times

LABELS_SHOWN, RULES_SHOWN = 6, 6


def describe(table: Table) -> dict[str, Any]:
    """The facts that `inspect --json` prints. A panel's columns are those of its long table."""
    schema, rows = table.schema, table.long or table.rows
    lengths, entities, panel = np.diff(rows.bounds), None, None
    if schema.panel:
        panel = {"column": ",".join(schema.panel.keys), "members": schema.panel.members}
    elif schema.id:
        sizes = {"shortest": int(lengths.min()), "longest": int(lengths.max())}
        entities = {"column": schema.id, "count": len(lengths), **sizes}
    return {
        "rows": len(rows.timestamps),
        "rows_read": len(rows.timestamps) if schema.panel else schema.rows,
        "time": _time(schema, table.rows) if schema.time else None,
        "entities": entities,
        "panel": panel,
        "columns": [_column(schema, rows, column) for column in schema.written],
        "rules": _rules(schema),
        "notes": table.notes,
    }


def _time(schema: Schema, rows: Rows) -> dict[str, Any]:
    grid = schema.time_grid
    local = grid.local(np.array([rows.timestamps.min(), rows.timestamps.max()]))
    ends = local.tolist()
    if grid.dated:
        ends = [str(t if (local % DAY).any() else t.date()) for t in to_times(local)]
    return {
        "columns": schema.time,
        "start": ends[0],
        "end": ends[1],
        "zone": grid.zone and str(grid.tzinfo),
        "rhythm": grid.describe(),
        "gaps": len(grid.find_cuts(rows.timestamps, within(rows.bounds))),
    }


def _rules(schema: Schema) -> list[str]:
    """A rule that each member of a panel has is listed once, as a rule of the long table."""
    rules = [
        rule
        for rule in schema.rules.listed
        if not _is_constant(rule) and getattr(rule, "column", None) not in schema.time
    ]
    if not schema.panel:
        return [str(rule) for rule in rules]
    suffixes, texts = schema.panel.suffixes, []
    for rule in rules:
        suffix = next((suffixes[name] for name in columns_of(rule) if name in suffixes), "")
        texts.append((str(rule), str(rule).replace(suffix, "")))
    counts = Counter(general for _, general in texts)
    everyone = len(schema.panel.members)
    return list(
        dict.fromkeys(general if counts[general] == everyone else own for own, general in texts)
    )


def _is_constant(rule: Any) -> bool:
    return isinstance(rule, Linear) and not rule.weights


def _column(schema: Schema, rows: Rows, column: Column) -> dict[str, Any]:
    if column.name in schema.time:
        return {"name": column.name, "kind": "time"}
    kind = "constant" if _is_constant(schema.rules.derived.get(column.name)) else column.kind
    facts: dict[str, Any] = {"name": column.name, "kind": kind}
    if not column.has_values:
        return facts
    values = rows[column.name]
    blank = values == column.code_of(None) if column.labels else np.isnan(values)
    facts |= {"static": column.static, "missing": int(blank.sum())}
    if column.labels:
        facts["values"] = sorted((label for label in column.labels if label is not None), key=str)
    elif column.kind in NUMBERS:
        facts |= {
            "min": float(np.nanmin(values) + column.origin),
            "max": float(np.nanmax(values) + column.origin),
            "mean": float(f"{np.nanmean(values) + column.origin:.10g}"),
            "decimals": column.precision.decimals,
            "unit": column.unit,
            "missing_codes": column.missing_codes,
            "special_values": column.special_values,
            "glitches": [],  # no value is taken for one; programs may still read the key
        }
    return facts


def overview(facts: dict[str, Any]) -> list[str]:
    """A few lines from what `describe` gives."""
    entities, time = facts["entities"], facts["time"]
    lengths = entities and f"{entities['shortest']:,} to {entities['longest']:,} rows"
    return _lines(facts, lengths, time and f"{time['start']} to {time['end']}, ")


def _lines(facts: dict[str, Any], lengths: str, span: str) -> list[str]:
    kinds = Counter(column["kind"] for column in facts["columns"])
    counted = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    lines = [f"{facts['rows']:,} rows. Columns: {counted}."]
    if entities := facts["entities"]:
        lines.append(f"{entities['count']:,} series by {entities['column']!r}, of {lengths}.")
    if panel := facts["panel"]:
        lines.append(f"A panel of {len(panel['members']):,} members by {panel['column']!r}.")
    if time := facts["time"]:
        gaps = f", with {time['gaps']:,} gaps that windows avoid" if time["gaps"] else ""
        names = " and ".join(map(repr, time["columns"]))
        lines.append(f"Time is {names}: {span}{time['rhythm']}{gaps}.")
    else:
        lines.append("There is no time column, so rows are taken in their order, oldest first.")
    return lines + facts["notes"]


def fit_overview(table: Table) -> list[str]:
    """What `fit` says of a table before it trains."""
    facts = describe(table)
    if table.crowd.hides:  # the shortest series and the first time are each someone's own
        if facts["time"]:
            facts["time"]["gaps"] = 0
        mean = facts["rows"] / facts["entities"]["count"]
        lines = _lines(facts, f"{mean:,.0f} rows on average", "")
        lines.append(
            f"Nothing that fewer than {CROWD} series share is stored, unless it is --public."
        )
    else:
        subject = "A panel's members are" if facts["panel"] else f"Fewer than {CROWD} series are"
        if not facts["panel"] and not facts["entities"]:
            subject = "One series is"
        lines = overview(facts)
        lines.append(
            f"{subject} the model's subject, with no crowd to hide in: only identifiers are "
            "withheld, and rare values may appear in the output."
        )
    if labelled := [repr(c.name) for c in table.schema.written if c.kind == "category"]:
        lines.append(f"The labels of these columns will appear as they are: {', '.join(labelled)}.")
    rules = facts["rules"]
    if len(rules) > RULES_SHOWN:
        more = f"and {len(rules) - RULES_SHOWN} more (see `fetsgan inspect`)"
        rules = [*rules[:RULES_SHOWN], more]
    return [*lines, f"Rules to keep: {'; '.join(rules)}."] if rules else lines


def details(facts: dict[str, Any]) -> list[str]:
    """A line for each column, then the rules."""
    width, lines = max(len(column["name"]) for column in facts["columns"]), []
    for column in facts["columns"]:
        about = ["static"] if column.get("static") else []
        if "min" in column:
            about.append(f"{column['min']:,.10g} to {column['max']:,.10g} {column['unit']}".strip())
        if specials := column.get("special_values"):
            about.append("special values " + ", ".join(f"{x:.10g}" for x in specials))
        if values := column.get("values"):
            more = f" and {len(values) - LABELS_SHOWN} more" if len(values) > LABELS_SHOWN else ""
            about.append(", ".join(map(str, values[:LABELS_SHOWN])) + more)
        if column.get("missing"):
            about.append(f"{column['missing']:,} missing")
        lines.append(f"  {column['name']:{width}}  {column['kind']:9} {'; '.join(about)}".rstrip())
    rules = [f"  {rule}" for rule in facts["rules"]]
    return ["", "Columns", *lines, *(["", "Rules that output will keep", *rules] if rules else [])]
