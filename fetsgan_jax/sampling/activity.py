"""Makes long series move as much as real ones.

A model that is right about each next row can still calm down over hundreds of them: a quiet row
predicts more quiet ones, so a slight error compounds. Only running it shows by how much.
"""

from functools import partial

import numpy as np

from fetsgan_jax.data.windows import Corpus
from fetsgan_jax.sampling import rolling
from fetsgan_jax.sampling.blocks import USUAL_BLOCK, Frame, block_for
from fetsgan_jax.sampling.synthesizer import Synthesizer

ROUNDS, ROWS, FEWEST_ROWS = 4, 240, 48
MOST_VALUES = 2**21  # in a round
TOLERANCE = 0.02  # a smaller gap is noise


def matched(s: Synthesizer, corpus: Corpus) -> Synthesizer:
    """Continues real stretches, and compares the later half of each with what really followed."""
    memory, left = s.method.context, corpus.bounds[corpus.runs + 1] - corpus.starts
    remembered = corpus.starts - memory >= corpus.bounds[corpus.runs]
    if s.method.enliven is None or not remembered.any():
        return s
    steps = int(min(np.median(left[remembered]), ROWS))
    if steps < FEWEST_ROWS:
        return s
    count = int(np.clip(MOST_VALUES // (max(steps, s.window) * s.codec.channels), 32, USUAL_BLOCK))
    usable = np.flatnonzero(remembered & (left >= steps))
    picks = usable[np.linspace(0, len(usable) - 1, count).astype(int)]
    starts, windows = corpus.starts[picks, None], -(-steps // s.window)
    whole = Frame(
        numbers=np.column_stack([np.arange(count), np.zeros(count, int)]),
        lengths=np.full(count, steps),
        static=corpus.static[corpus.runs[picks]],
        covariates=corpus.covariates.take(starts + np.arange(windows * s.window), 0, mode="clip"),
        context=corpus.values[starts + np.arange(-memory, 0)],
    )
    wanted = activity(corpus.values[starts + np.arange(steps // 2, steps)])
    block, enliven = block_for(count, windows, s.codec.channels), s.method.enliven
    for seed in range(ROUNDS):
        write = partial(_write, s, block, seed)
        gaps = wanted - activity(rolling.roll(s, whole, write)[:, steps // 2 : steps])
        if np.abs(gaps).max() < TOLERANCE:
            break
        s = s.with_params(enliven(s.params, np.where(np.abs(gaps) < TOLERANCE, 0, gaps)))
    return s


def _write(s: Synthesizer, block: int, seed: int, _: object, __: int, frame: Frame) -> np.ndarray:
    return s.sample(block, seed, None, frame)


def activity(rows: np.ndarray) -> np.ndarray:
    """The logarithm of each channel's mean step, [channels]."""
    return np.log(np.abs(np.diff(rows, axis=1)).mean((0, 1)) + 1e-6)
