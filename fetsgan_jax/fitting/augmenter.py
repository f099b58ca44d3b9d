"""From labelled one-channel series to an augmenter."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.augment.augmenter import Augmenter
from fetsgan_jax.data.instances import Instances, folds_of, read_instances
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.channels import ChannelEvaluation, assess_channels
from fetsgan_jax.fitting.task import Prepared
from fetsgan_jax.io.options import Options
from fetsgan_jax.methods import find_method
from fetsgan_jax.schema.privacy import CROWD
from fetsgan_jax.training.loop import Trained

FEWEST_HELD, MOST_HELD = 16, 2000
MAX_CLASSES = 1000


def held_out(classes: np.ndarray, share: float) -> np.ndarray:
    """From the classes that can spare two series; none where that would be too few to judge by."""
    folds = max(round(1 / share), len(classes) // MOST_HELD) if share else len(classes)
    held = folds_of(classes, folds) == 0
    spared = np.bincount(classes, held)
    held &= ((spared >= 2) & (np.bincount(classes) - spared >= CROWD))[classes]
    return held & (held.sum() >= FEWEST_HELD)


class AugmenterTask:
    """Labelled series, to which a model is to add channels. See `fitting.task.Task`.

    Training never sees the share `holdout` of them, nor classes so small that the model would
    hold their series. `reading` has the options to read more with.
    """

    def __init__(
        self, data: Instances, holdout: float = 0.0, reading: dict[str, Any] | None = None
    ) -> None:
        sizes, crowded = np.bincount(data.classes), len(data.values) >= CROWD
        kept, needed = sizes >= (CROWD if crowded else 1), CROWD if crowded else 2
        if sizes.max() < needed or kept.sum() > MAX_CLASSES:
            raise InputError(
                f"{len(data.values):,} series fall into {len(sizes):,} classes. Augmentation needs "
                f"classes of {needed} series or more, and at most {MAX_CLASSES:,}. Check --label."
            )
        self.notes = list(data.notes)
        if not crowded:
            self.notes.append(f"With fewer than {CROWD} series, the model holds them recognisably.")
        elif not kept.all():
            self.notes.append(
                f"Left out {np.sum(~kept):,} classes of fewer than {CROWD} series, which the model "
                "would hold recognisably. Their series get channels of the likeliest other class."
            )
            data = data.take(kept[data.classes])
        self.data, self.held = data, held_out(data.classes, holdout)
        self.seen, self.reading = data.take(~self.held), (reading or {}) | {"label": data.label}

    @classmethod
    def read(cls, data: Any, label: Any, given: Mapping[str, Any], holdout: float) -> AugmenterTask:
        """From a path, a frame or an array, with the `given` reading options."""
        options = Options.of(given)
        of_this_file = ("sheet", "encoding")
        kept = {name: x for name, x in vars(options).items() if x and name not in of_this_file}
        return cls(read_instances(data, options, label), holdout, kept)

    def overview(self) -> str:
        data = self.data
        sizes, (count, steps) = np.bincount(data.classes), data.values.shape
        lines = [
            f"{count:,} series of {steps:,} steps, in {len(sizes):,} classes by {data.label!r}."
        ]
        if alone := int(np.sum(sizes == 1)):
            lines.append(f"{alone:,} classes have one series, which is then its own partner.")
        return "\n".join(lines + self.notes)

    def fingerprint(self) -> str:
        return self.seen.fingerprint()

    def prepare(self, config: ConfigDict) -> Prepared:
        values = self.seen.values
        scale, groups = find_method(config.method).codec.fit(values, self.seen.classes)
        model = Augmenter(copy.deepcopy(config), scale, list(values.shape), self.reading)

        def finish(trained: Trained) -> Augmenter:
            params = jax.device_get(trained.params)
            return dataclasses.replace(model, params=params, training=trained.facts)

        return Prepared(config, model.method, model.stacks(scale.limited(values), groups), finish)

    def check(self, model: Augmenter, config: ConfigDict) -> tuple[Augmenter, str]:
        if not self.held.any():
            return (
                model,
                "Its quality was not checked, as there are too few series to hold any out.",
            )
        verdict = self.experiment(model, config)[1].verdict
        return model, f"Quality, on {self.held.sum():,} held-out series: {verdict}"

    def experiment(
        self, model: Augmenter, config: ConfigDict
    ) -> tuple[np.ndarray, ChannelEvaluation, dict[str, Any]]:
        """Its samples are the held-out series, with their generated channels."""
        stacks = model.stack(self.data.values[self.held], config.seed)
        found = assess_channels(self.data, self.held, stacks)
        return stacks, found, {"frechet": found.frechet}
