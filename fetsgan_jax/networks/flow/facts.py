"""What the filter knows of a table before its network is trained.

Facts are arguments of every program, and sizes come in a few buckets. So a compiled program holds
no data, and serves the next table of a similar shape.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

GAUSSIANS = 5  # in each value's mixture
OWN_REGRESSORS, CROSS_REGRESSORS = 26, 6  # of a channel, for its own forecast and for the others'
ACTIVITY_ROWS = np.array([4, 20, 100], np.float32)  # of the running means of the errors' sizes
MEAN_ROWS = np.array([4, 16, 64, 256, 1024], np.float32)  # of the running means
FEATURES = 16  # of each channel's past, besides those of its codes
CALENDAR_TERMS, CALENDAR_INPUTS, LIFE_INPUTS = 111, 19, 8
# Life inputs whose effect may differ between groups, as those who die decline towards their end.
COURSES = np.array([1, 5, 6])
DAY_SLOTS = 48  # parts of the day, each with its own limits
GAP_KNOTS, WEEK_KNOTS = 513, 337
RING_SIZES = (8, 168, 336, 1024)
MOST_CODES = 16  # a channel with no more values than this is a choice among them
MOST_CROSSED = 64  # beyond so many channels, none reads the others' past linearly


def bucket(size: int, sizes: tuple[int, ...]) -> int:
    """The first of `sizes` that holds `size`, or else a multiple of the last."""
    return next((x for x in sizes if x >= size), -(-size // sizes[-1]) * sizes[-1])


@dataclasses.dataclass(frozen=True)
class Sizes:
    """The shapes of a filter's arrays. Spare places are idle."""

    channels: int
    codes: int  # point masses in each mixture: 2, or `MOST_CODES`
    cells: int  # recurring values of a channel
    static: int  # features that are fixed for a series
    ring: int  # rows of the longest cycle that is remembered
    width: int  # hidden units for all channels
    own_width: int  # hidden units for each

    @classmethod
    def holding(
        cls, channels: int, codes: int, cells: int, static: int, ring: int, width: int
    ) -> Sizes:
        """The buckets for these counts."""
        return cls(
            bucket(channels, (2, 4, 6, 8, 12, 16, 24, 32)),
            bucket(codes, (2, MOST_CODES)),
            bucket(cells, (32, 512)),
            bucket(static, (8, 32)),
            bucket(ring, RING_SIZES),
            width,
            width // 2,
        )

    @property
    def code_features(self) -> int:
        """A choice between two needs none, as its value tells which it is."""
        return self.codes if self.codes > 2 else 0

    @property
    def features(self) -> int:
        return FEATURES + 2 * self.code_features

    @property
    def inputs(self) -> int:
        return CALENDAR_INPUTS + LIFE_INPUTS + self.static

    @property
    def outputs(self) -> int:
        return 3 * GAUSSIANS + self.codes


class Channels(NamedTuple):
    """Each is [channels] unless noted.

    The filter models a channel's *value*: its encoded level or, where it trends, its change.
    """

    active: Any  # false for a spare place
    differenced: Any  # whether its value is its change, in units of `step`
    step: Any
    centred: Any  # whether the network may not move its mean, as for a price
    swells: Any  # whether its errors grow with the first channel, which is then the unrest
    leverage: Any  # of one that swells: its mean error for each unit of the unrest's
    wanders: Any  # whether slow swings make up much of its variation
    repayment: Any  # the share of the network's moves of the mean that each row takes back
    codes: Any  # how many values a choice has; 0 for a number
    repeats: Any  # whether a number keeps its level often enough to model that
    least_scale: Any
    hidden_by: Any  # the earlier channel that marks this one as blank, or -1
    cells: Any  # [channels, cells, 3]: each recurring value's lower edge, upper edge and itself
    bias: Any  # [channels, outputs], the network's outputs before training
    chain: Any  # [channels, 2, channels], on earlier channels' errors, in later and in first rows
    scale: Any  # [channels, 2], of the errors that the chain leaves, likewise
    spread: Any  # of the errors before the chain

    @property
    def are_moves(self) -> Any:
        """Whether its value is a change or a shock, which a series' first row does not show."""
        return self.differenced | self.centred


class Facts(NamedTuple):
    channels: Channels
    mean: Any  # [channels, terms], on `inputs.mean_terms`
    own: Any  # [channels, OWN_REGRESSORS]
    cross: Any  # [channels, CROSS_REGRESSORS * channels], or no columns in a wide table
    prior_rows: Any  # [means, channels]: each running mean starts as if after so many rows of 0
    periods: Any  # [2], rows of the short and the long cycle; 0 for none
    limits: Any  # [2, channels, DAY_SLOTS], the least and the greatest value
    feature_range: Any  # [2, channels, features], beyond which the network saw nothing
    input_range: Any  # [2, inputs], likewise
    wildest: Any  # [channels, activities]: the greatest log activities of a full memory
    # Irregular times. The channel of the gap to the next row, or -1, and its ticks by value:
    gap_channel: Any
    gap_range: Any  # [2], the values of the first knot and the last
    gap_ticks: Any  # [GAP_KNOTS]
    usual_gap: Any
    phase_rates: Any  # [4], turns of each phase in a tick
    week: Any  # [WEEK_KNOTS], the share of a week's time by share of its ticks; 0 for an even pace

    @classmethod
    def blank(cls, sizes: Sizes) -> Facts:
        """Of channels that are all idle."""
        count = sizes.channels

        def full(value: Any, *shape: int) -> np.ndarray:
            return np.full(
                shape, value, {bool: bool, int: np.int32, float: np.float32}[type(value)]
            )

        def unlimited(*shape: int) -> np.ndarray:
            return np.stack([full(-np.inf, *shape), full(np.inf, *shape)])

        channels = Channels(
            active=full(False, count),
            differenced=full(False, count),
            step=full(1.0, count),
            centred=full(False, count),
            swells=full(False, count),
            leverage=full(0.0, count),
            wanders=full(False, count),
            repayment=full(0.0, count),
            codes=full(0, count),
            repeats=full(False, count),
            least_scale=full(1e-3, count),
            hidden_by=full(-1, count),
            cells=full(1e9, count, sizes.cells, 3),
            bias=full(0.0, count, sizes.outputs),
            chain=full(0.0, count, 2, count),
            scale=full(1.0, count, 2),
            spread=full(1.0, count),
        )
        return cls(
            channels,
            mean=full(0.0, count, CALENDAR_TERMS + LIFE_INPUTS + (1 + len(COURSES)) * sizes.static),
            own=full(0.0, count, OWN_REGRESSORS),
            cross=full(0.0, count, CROSS_REGRESSORS * count * (count <= MOST_CROSSED)),
            prior_rows=full(0.0, len(MEAN_ROWS), count),
            periods=full(0, 2),
            limits=unlimited(count, DAY_SLOTS),
            feature_range=unlimited(count, sizes.features),
            wildest=full(np.inf, count, len(ACTIVITY_ROWS)),
            input_range=unlimited(sizes.inputs),
            gap_channel=full(-1),
            gap_range=np.array([0, 1], np.float32),
            gap_ticks=full(0.0, GAP_KNOTS),
            usual_gap=full(1.0),
            phase_rates=full(0.0, 4),
            week=full(0.0, WEEK_KNOTS),
        )
