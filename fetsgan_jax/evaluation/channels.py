"""Whether generated channels are like real partners: as varied, as smooth, of the same class."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from fetsgan_jax.data.instances import Instances
from fetsgan_jax.data.stacks import Stacks
from fetsgan_jax.evaluation.classifier import classify
from fetsgan_jax.evaluation.scores import Score, from_repeats, with_figure
from fetsgan_jax.evaluation.verdict import Meaning, Verdict
from fetsgan_jax.evaluation.wording import decimal
from fetsgan_jax.runtime import exact_products
from fetsgan_jax.runtime.cache import cached_jit
lazy from fetsgan_jax.evaluation import report

GROUPS, JUDGED_CHANNELS = 4, 3
MEANINGS = {
    "partner_distance": Meaning(
        ("diversity",),
        "Distance from the input",
        "distance from the input, relative to that of real partners",
        "Channels that are too near add nothing, and those too far add noise.",
    ),
    "class_kept": Meaning(
        ("class",),
        "Class kept",
        "share of channels that a classifier puts in their input's class",
        "They may mislead a classifier.",
    ),
    "smoothness": Meaning(
        ("texture",),
        "Smoothness",
        "autocorrelation of the changes",
        "A classifier may learn their texture in place of their shape.",
    ),
}


@cached_jit
@exact_products()
def frechet_distance(a: jax.Array, b: jax.Array) -> jax.Array:
    """Squared, as is usual, between normal distributions fitted to two sets of vectors."""
    x, y = ((v - v.mean(0)) / (len(v) - 1) ** 0.5 for v in (a, b))
    # The trace of the covariances' root, with no root of a matrix, which float32 takes badly.
    shared = jnp.linalg.svdvals(jnp.linalg.qr(x, "r") @ jnp.linalg.qr(y, "r").T).sum()
    between = jnp.square(a.mean(0) - b.mean(0)).sum()
    return jnp.maximum(between + jnp.square(x).sum() + jnp.square(y).sum() - 2 * shared, 0)


def autocorrelation(x: np.ndarray) -> np.ndarray:
    """At lag 1, along axis 1."""
    x = x - x.mean(1, keepdims=True)
    return (x[:, 1:] * x[:, :-1]).sum(1) / np.maximum(np.square(x).sum(1), 1e-300)


def real_stacks(
    inputs: np.ndarray, classes: np.ndarray, channels: int, seed: int = 0
) -> np.ndarray:
    """Each of `inputs` with others of its class, as training draws them."""
    numbers = Stacks.of(np.arange(len(inputs))[:, None], classes, channels)
    shares = np.random.default_rng(seed).random((len(inputs), channels - 1))
    picks = np.asarray(numbers.partners(np.argsort(numbers.values[:, 0])[:, None], shares))
    return inputs[numbers.values[picks, 0]].transpose(0, 2, 1)


class Measures(NamedTuple):
    """All but the first are [series], means over the new channels."""

    frechet: np.ndarray  # [channels]
    distance: np.ndarray  # from the input
    class_kept: np.ndarray
    autocorrelation: np.ndarray
    change_autocorrelation: np.ndarray


def measure(
    data: Instances, held: np.ndarray, stacks: Mapping[str, np.ndarray], seed: int = 0
) -> dict[str, Measures]:
    """Of stacks whose inputs are the `held` series, and of "real" partners.

    Real partners are other held series, which the classifier has not seen. For the Fréchet
    distance, which is from the held series, they are from the training split.
    """
    classes, inputs = data.classes, data.values[held]
    channels, rng = next(iter(stacks.values())).shape[2], np.random.default_rng(seed)
    stacks = {"real": real_stacks(inputs, classes[held], channels, seed), **stacks}
    judged = np.concatenate([x[..., 1:].transpose(0, 2, 1) for x in stacks.values()])
    guesses = classify(
        data.values[~held, :, None], classes[~held], judged.reshape(-1, inputs.shape[1], 1), seed
    ).reshape(len(stacks), len(inputs), -1)
    pools = [np.flatnonzero(~held & (classes == c)) for c in range(classes.max() + 1)]
    known = data.values[[rng.choice(pools[c], channels - 1) for c in classes[held]]]
    compared = stacks | {"real": np.dstack([inputs, known.transpose(0, 2, 1)])}
    centre = inputs.mean(0)
    return {
        name: Measures(
            np.array([frechet_distance(inputs - centre, c.T - centre) for c in compared[name].T]),
            np.linalg.norm(x[..., 1:] - inputs[..., None], axis=1).mean(1),
            (guess == classes[held, None]).mean(1),
            autocorrelation(x[..., 1:]).mean(1),
            autocorrelation(np.diff(x[..., 1:], axis=1)).mean(1),
        )
        for (name, x), guess in zip(stacks.items(), guesses, strict=True)
    }


@dataclasses.dataclass(frozen=True, repr=False)
class ChannelEvaluation(Verdict):
    real: np.ndarray  # stacks
    synthetic: np.ndarray
    frechet: dict[str, list[float]]  # by channel, of "synthetic" and of "real" partners

    def _render(self, show_real: bool, losses: pd.DataFrame | None) -> str:
        return report.channels_page(self, show_real, losses)


def assess_channels(data: Instances, held: np.ndarray, stacks: np.ndarray) -> ChannelEvaluation:
    """`stacks` were generated from the `held` series, which training never saw."""
    stacks = stacks[..., :JUDGED_CHANNELS]
    found = measure(data, held, {"synthetic": stacks})
    real, ours = found["real"], found["synthetic"]

    def score(a: np.ndarray, b: np.ndarray, matters: float, *, falls: bool = False) -> Score:
        means = ([x[i::GROUPS].mean() for i in range(GROUPS)] for x in (a, b))
        return from_repeats(*map(np.array, means), matters=matters, falls=falls)

    def either_way(a: np.ndarray, b: np.ndarray, matters: float) -> Score:
        return score(a, b, matters, falls=bool(a.mean() < b.mean()))

    unit = real.distance.mean() or 1
    scores = {
        "partner_distance": either_way(ours.distance / unit, real.distance / unit, 0.3),
        "class_kept": score(ours.class_kept, real.class_kept, 0.05, falls=True),
        "smoothness": either_way(ours.change_autocorrelation, real.change_autocorrelation, 0.15),
    }
    for name, found_score in scores.items():
        text = (
            f"the {MEANINGS[name].measure} is {decimal(found_score.value)}; real partners have "
            f"{decimal(found_score.reference)}."
        )
        scores[name] = with_figure(found_score, "new channels", text)
    notes = [
        f"Judged on {held.sum():,} series that training never saw.",
        "Generated channels are meant to resemble training series. They are not anonymous.",
    ]
    frechet = {name: x.frechet.tolist() for name, x in found.items()}
    shown = real_stacks(data.values[held], data.classes[held], stacks.shape[2])
    return ChannelEvaluation(scores, MEANINGS, notes, shown, stacks, frechet, fitting=True)
