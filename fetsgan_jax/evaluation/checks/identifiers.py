"""Whether the synthetic table holds real ids, or real values of the columns that are withheld."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from fetsgan_jax.evaluation.pairs import Identifier, Pair
from fetsgan_jax.evaluation.scores import FALSE_ALARMS, Score, worst
from fetsgan_jax.evaluation.verdict import check
from fetsgan_jax.schema.privacy import CROWD

NEIGHBOURS = 10  # numbers on each side, whose spacing tells how easily one is hit by chance


@check(
    "copied",
    "Real identifiers",
    "share of an id's or a withheld column's values that are real",
    "Do not share it until that column is blank or renumbered. If it names nobody, say --public.",
)
def copied_identifiers(pair: Pair) -> Score | None:
    columns = dict(_identifiers(pair))
    found = [x for name, cells in columns.items() if (x := _score(name, cells, len(columns)))]
    return worst(found) if found else None


def _identifiers(pair: Pair) -> Iterator[tuple[str, Identifier]]:
    real, synthetic = (rows.ids for rows in pair.tables)
    public = all(c.public for c in pair.schema.columns if c.name in pair.schema.id_columns)
    if pair.crowd and real is not None and synthetic is not None and not public:
        holders = np.arange(len(real))
        yield pair.schema.id, Identifier(pd.Series(real), holders, pd.Series(synthetic))
    yield from pair.identifiers.items()


def _keys(cells: pd.Series) -> pd.Series:
    """Without blanks, and spelt alike whether they were read as text, numbers or dates."""
    cells = cells.dropna()
    if cells.dtype.kind == "M":
        cells = (cells - pd.Timestamp(0, tz=cells.dt.tz)).dt.days
    text = cells.astype("str").str.strip().str.casefold().str.removesuffix(".0")
    return text[(text != "") & ~text.str.fullmatch(r"synthetic-\d+")]


def _counts_up(keys: pd.Series) -> bool:
    """Whether they merely number things from 0 or 1, as any tool may. A key may have parts."""
    if not keys.str.fullmatch(r"\d+(\W+\d+)*").all():
        return False
    parts = keys.str.split(r"\W+", regex=True, expand=True).astype(float)
    return bool(((parts.min() <= 1) & (parts.max() <= 4 * parts.nunique())).all())


def _score(name: str, cells: Identifier, tests: int) -> Score | None:
    keys = _keys(cells.real.reset_index(drop=True))
    held = pd.DataFrame({"key": keys, "holder": cells.holders[keys.index]}).drop_duplicates()
    holders = held.key.value_counts()
    real, ours = (
        holders.index[holders < CROWD].to_series(),
        _keys(cells.synthetic).drop_duplicates(),
    )
    if not len(real) or not len(ours) or _counts_up(real) or _counts_up(ours):
        return None
    # A fresh value is a real one about as often as one real holder shares a value with another.
    chance = max(holders[holders.between(2, CROWD - 1)].sum() / holders.sum(), _density(real))
    shared = int(ours.isin(real).sum())
    by_chance = bdtrc(np.arange(len(ours) + 1), len(ours), min(chance, 0.5))
    limit = np.argmax(by_chance < FALSE_ALARMS / tests) + 0.5
    text = (
        f"{name} shares {shared:,} of its {len(ours):,} values with the real table; chance gives "
        f"{chance * len(ours):,.0f}."
    )
    return Score.of(
        name, text, value=shared / len(ours), limit=limit / len(ours), reference=float(chance)
    )


def _density(keys: pd.Series) -> float:
    """For numbers and dates, the share of the nearby ones that are taken. 0 for text."""
    if len(keys) <= NEIGHBOURS or not keys.str.fullmatch(r"-?\d+(\.\d+)?").all():
        return 0.0
    decimals = keys.str.partition(".")[2].str.len().max()
    numbers = np.sort(keys.astype(float)) * 10.0**decimals
    return float(
        np.mean(NEIGHBOURS / (numbers[NEIGHBOURS:] - numbers[:-NEIGHBOURS]).clip(NEIGHBOURS))
    )
