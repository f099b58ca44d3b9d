"""What tells one kind of row-by-row job from another: where it starts, and what steers it."""

from collections.abc import Callable

import jax
import numpy as np

from fetsgan_jax.data.timing import with_absent_rows
from fetsgan_jax.networks.flow import inputs
from fetsgan_jax.networks.flow.filter import Schedule
from fetsgan_jax.networks.flow.state import State, first_state
from fetsgan_jax.sampling import history
from fetsgan_jax.sampling.plans import Job, Plan
lazy from fetsgan_jax.sampling.row_synthesizer import RowSynthesizer

ROOM = 1.0  # standard deviations


class Cues:
    """For new series that nothing steers. A `plan` here has one series for each lane."""

    lags = 0  # rows that a guide looks back over, the row itself included
    # Where times are given: from a plan, a first row and a count to timestamps [lanes, count].
    timestamps: Callable[[Plan, int, int], np.ndarray] | None = None
    alike = 0  # so many series in a row have the same guide

    def __init__(self, s: RowSynthesizer) -> None:
        self.s, self.facts = s, s.facts

    def make_room(self, encoded: history.Encoded) -> None:
        """Where given rows lie outside the limits that were learned, so may those that follow."""
        facts, levels = self.facts, encoded.levels
        slots = inputs.known(facts, encoded.timing.T, encoded.static[encoded.owners].T).slot
        low, high = facts.limits[:, :, slots].swapaxes(1, 2)
        outside = ((levels < low) | (levels > high)).any(0) & ~facts.channels.differenced
        limits = facts.limits.copy()
        for i in np.flatnonzero(outside[: self.s.codec.channels]):
            least, most = np.nanmin(levels[:, i]), np.nanmax(levels[:, i])
            room = np.clip([least - ROOM, most + ROOM], *self.s.codec.channel_bounds[i])
            limits[:, i] = np.minimum(limits[0, i], room[0]), np.maximum(limits[1, i], room[1])
        self.facts = facts._replace(limits=limits)

    def start(self, plan: Plan, rng: np.random.Generator) -> tuple[State, np.ndarray]:
        """The state before the first row, and that row's exact levels so far [lanes, channels]."""
        s, trends = self.s, np.flatnonzero(self.s.codec.trending)
        levels = np.zeros((len(plan.numbers), s.layout.sizes.channels))
        if s.entities:  # their openings are the last of their attributes
            levels[:, trends] = plan.static[:, plan.static.shape[1] - len(trends) :]
        else:
            levels[:, trends] = s.clock.levels_at(s.layout.courses, plan.ticks, rng)[:, trends]
        return first_state(s.layout.sizes, levels.T), levels

    def steered(self, plan: Plan, first: int, schedule: Schedule) -> Schedule:
        """The schedule of the rows from the `first` that is written on, with its cues."""
        return schedule


class Continued(Cues):
    """For series that go on from given ones.

    Where the gap to the next row or the record's end is drawn, the last given row is written again
    with its values fixed, and then left out.
    """

    def __init__(self, s: RowSynthesizer, job: Job) -> None:
        super().__init__(s)
        assert job.after is not None
        self.again = int(bool(s.layout.timing.warps))
        after, plan, self.count = with_absent_rows(job.after), job.plan, len(job.after.lengths)
        lengths = after.lengths + np.resize(plan.stop - plan.done, self.count)
        encoded = s.encoded(after, lengths)
        self.make_room(encoded)
        self.last = encoded.levels[after.bounds[1:] - 1]
        self.last[:, s.codec.channels :] = np.nan
        if end := s.layout.timing.end:
            self.last[:, s.codec.channels] = end.encode(np.zeros(()))
        encoded = history.completed(
            s.facts, s.layout.sizes, encoded, np.random.default_rng(job.seed)
        )
        ends = after.bounds[1:] - self.again
        self.states = history.last_states(s.facts, s.layout.sizes, encoded, ends)
        self.young = (after.lengths == 1) & bool(self.again)
        self.levels = encoded.levels[np.where(self.young, ends, ends - 1)]

    def start(self, plan: Plan, rng: np.random.Generator) -> tuple[State, np.ndarray]:
        source = plan.numbers % self.count
        levels = self.levels[source]
        state = jax.tree.map(
            lambda old, new: np.where(self.young[source], new, old[..., source]),
            self.states,
            first_state(self.s.layout.sizes, levels.T),
        )
        return state, levels

    def steered(self, plan: Plan, first: int, schedule: Schedule) -> Schedule:
        if self.again and not first:
            last = self.last[plan.numbers % self.count].T
            schedule.fixed[0] = np.where(np.isnan(last), schedule.fixed[0], last)
        return schedule
