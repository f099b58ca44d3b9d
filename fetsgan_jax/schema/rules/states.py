"""Finds states that never go back, and states that end a record."""

import dataclasses

import numpy as np

from fetsgan_jax.schema.columns import Column, label_key
from fetsgan_jax.schema.privacy import Crowd
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.rules.evidence import probe
from fetsgan_jax.schema.segments import within
from fetsgan_jax.schema.thresholds import FINAL_STATE_ODDS, MAX_STATES, MIN_EVIDENCE


@dataclasses.dataclass(frozen=True)
class NoReturn:
    """Once a column has left a state for a later one, it never comes back."""

    column: str
    states: list[float]  # all of the column's, in rising order; of labels, their codes
    forbidden: list[list[float]]  # pairs where the second never follows the first

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def breaks(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Whether each step from `before` to `now` is forbidden."""
        return np.isin(before + 1j * now, [a + 1j * b for a, b in self.forbidden])

    def __str__(self) -> str:
        return f"{self.column} never goes back"


@dataclasses.dataclass(frozen=True)
class Final:
    """No row follows one in this state."""

    column: str
    states: list[float]  # as in `NoReturn`
    state: float
    text: str  # the state as the table writes it

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def __str__(self) -> str:
        return f"{self.column} {self.text} ends a record"


def states_of(column: Column, values: np.ndarray, crowd: Crowd) -> list[float]:
    """The few values of a column that could be states, or none where it has too many."""
    if column.labels:
        return (
            np.arange(float(len(column.labels))).tolist()
            if len(column.labels) <= MAX_STATES
            else []
        )
    if column.specials or column.origin or len(np.unique(probe(values))) > MAX_STATES:
        return []
    states = np.unique(values[crowd.shares(values)])
    return states.tolist() if 1 < len(states) <= MAX_STATES else []


def final(column: Column, states: list[float], state: float) -> Final:
    """The rule that `state` ends a record."""
    text = label_key(column.labels[int(state)]) if column.labels else f"{state:.12g}"
    return Final(column.name, states, state, text)


def moves(rows: Rows, column: Column, states: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """[rows] each: the index of the state before each row and in it. -1 for none, or a blank."""
    known = [s for s in states if not column.labels or column.labels[int(s)] is not None]
    values = rows[column.name]
    now = np.where(np.isin(values, known), np.searchsorted(states, values), -1)
    return np.r_[-1, np.where(within(rows.bounds), now[:-1], -1)], now


def move_counts(before: np.ndarray, now: np.ndarray, count: int) -> np.ndarray:
    """[count, count]: how often the second state follows the first."""
    both = (before >= 0) & (now >= 0)
    return np.bincount(before[both] * count + now[both], minlength=count**2).reshape(count, count)


def find_state_rules(rows: Rows, column: Column, crowd: Crowd) -> list[NoReturn | Final]:
    """The rules of one varying column, in a table of entities."""
    states = states_of(column, rows[column.name], crowd)
    if not states:
        return []
    before, now = moves(rows, column, states)
    counts, is_last = move_counts(before, now, len(states)), np.r_[~within(rows.bounds), True]
    finals = [
        i
        for i in range(len(states))
        if is_last[now == i].all()
        and -np.sum(now == i) * np.log(is_last.mean()) > np.log(FINAL_STATE_ODDS)
        and crowd.holds((now == i) & (before >= 0))
    ]
    leads_to, often = counts > 0, np.zeros(counts.shape, bool)
    for a, b in np.argwhere(leads_to & ~leads_to.T):
        # A state that few rows follow has had no chance to go back.
        followed = counts[b].sum() >= MIN_EVIDENCE
        often[a, b] = followed and crowd.holds((before == a) & (now == b))
    one_way = often & ~closure(leads_to).T
    found: list[NoReturn | Final] = []
    if counts[one_way].sum() >= MIN_EVIDENCE:
        mutual = closure(leads_to) & closure(leads_to).T
        later = closure(one_way | mutual) & ~mutual
        pairs = [[states[b], states[a]] for a, b in np.argwhere(later)]
        found.append(NoReturn(column.name, states, pairs))
    return found + [final(column, states, states[i]) for i in finals]


def closure(steps: np.ndarray) -> np.ndarray:
    """[states, states]: whether any number of `steps`, or none, leads from one to the other."""
    reach = steps | np.eye(len(steps), dtype=bool)
    for middle in range(len(reach)):
        reach |= reach[:, [middle]] & reach[middle]
    return reach
