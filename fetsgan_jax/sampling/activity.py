"""Makes synthetic series move as much as real ones.

A model that is nearly right about each next row still calms down over many: a quiet row predicts
more quiet ones, so a slight error compounds. Only running it shows by how much.
"""

import numpy as np

from fetsgan_jax.data.windows import Corpus
from fetsgan_jax.sampling import rolling
from fetsgan_jax.sampling.blocks import Frame, block_for
from fetsgan_jax.sampling.synthesizer import Synthesizer

ROUNDS, ROWS, FEWEST_ROWS = 4, 240, 48
STARTS, CONTINUATIONS, FEWEST_STRETCHES, MOST_VALUES = 4096, 1024, 32, 2**21  # in a round
TOLERANCE = 0.02
# A gain moves a series by this multiple of itself, as activity feeds on itself; and by more where
# it seldom moves, as its moves then come from the innovations' tails.
LEVERAGE, RARITY_LEVERAGE = 2.5, 1.4


def matched(s: Synthesizer, corpus: Corpus) -> Synthesizer:
    """Corrects series that start from nothing, and then those that have run for long."""
    return _matched(_matched(s, corpus, continued=False), corpus, continued=True)


def _matched(s: Synthesizer, corpus: Corpus, *, continued: bool) -> Synthesizer:
    """Compares stretches with real ones of the same dates; continued ones by their later half."""
    amplify, memory = s.method.amplify, s.method.context * continued
    left = corpus.bounds[corpus.runs + 1] - corpus.starts
    left *= corpus.starts - memory >= corpus.bounds[corpus.runs]
    steps = int(min(np.median(left), ROWS if continued else s.method.context))
    if amplify is None or steps < (FEWEST_ROWS if continued else 2):
        return s
    usable = np.flatnonzero(left >= steps)
    count = min(MOST_VALUES // (max(steps, s.window) * s.codec.channels), len(usable))
    count = int(np.clip(count, FEWEST_STRETCHES, CONTINUATIONS if continued else STARTS))
    picks = usable[np.linspace(0, len(usable) - 1, count).astype(int)]
    starts, windows = corpus.starts[picks, None], -(-steps // s.window)
    whole = Frame(
        numbers=np.column_stack([np.arange(count), np.zeros(count, int)]),
        lengths=np.full(count, steps),
        static=corpus.static[corpus.runs[picks]],
        covariates=corpus.covariates.take(starts + np.arange(windows * s.window), 0, mode="clip"),
        context=corpus.values[starts + np.arange(-memory, 0)],
    )
    compared = np.arange(steps // 2 * continued, steps)
    real, block = corpus.values[starts + compared], block_for(count, windows, s.codec.channels)

    def written(s: Synthesizer, seed: int) -> np.ndarray:
        return rolling.roll(s, whole, lambda *at: s.sample(block, seed, None, at[-1]))

    for seed in range(ROUNDS):
        if not (gains := gains_towards(real, written(s, seed)[:, compared])).any():
            break
        s = s.with_params(amplify(s.params, np.stack([gains * (not continued), gains])))
    return s


def gains_towards(real: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
    """Each channel's, as a logarithm, from pairs of stretches; 0 where the gap may be noise."""
    steps = np.abs(np.diff([real, synthetic], axis=2))
    wanted, found = steps.mean(2) + 1e-6
    gaps = np.log(wanted.mean(0) / found.mean(0))
    errors = 2 * (wanted - found).std(0) / (wanted + found).mean(0) / len(real) ** 0.5
    rarity = -np.log(np.mean(steps[0] > 0, (0, 1)).clip(1e-4))
    telling = np.abs(gaps) > np.maximum(2 * errors, TOLERANCE)
    return (telling * gaps / (LEVERAGE + RARITY_LEVERAGE * rarity)).astype(np.float32)
