"""What is fixed for a whole window, its static values and its length, and how often each occurs."""

import dataclasses
from collections import Counter
from collections.abc import Mapping

import numpy as np

from fetsgan_jax.data.series import Series
from fetsgan_jax.data.windows import valid_starts
from fetsgan_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Conditions:
    categories: dict[str, list[str]]  # by static column
    profiles: list[list[int]]  # each static column's category, then the length
    counts: list[int]  # training windows with each profile

    @classmethod
    def fit(cls, series: Series, window: int, min_window: int = 0) -> "Conditions":
        categories = {name: np.unique(text).tolist() for name, text in series.static.items()}
        runs = valid_starts(series, window)[1]
        codes = _codes(categories, series.static, len(series.lengths))
        counts: Counter[tuple[int, ...]] = Counter()
        for run, windows in enumerate(np.bincount(runs)):
            for length in range(min_window or window, window + 1) if windows else ():
                counts[(*codes[run].tolist(), min(length, int(series.lengths[run])))] += int(
                    windows
                )
        return cls(categories, [list(profile) for profile in counts], list(counts.values()))

    def draw(
        self, count: int, rng: np.random.Generator, given: Mapping[str, object]
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Static values and lengths, in their real joint shares, among those that match `given`."""
        profiles, weights = np.array(self.profiles), np.array(self.counts, float)
        for name, value in given.items():
            if name not in self.categories:
                known = ", ".join(self.categories) or "none"
                raise InputError(f"{name!r} is not a static column. The model has: {known}.")
            code = _codes({name: self.categories[name]}, {name: np.array([str(value)])}, 1)
            weights *= profiles[:, list(self.categories).index(name)] == code.item()
        if not weights.any():
            raise InputError(f"No training series had {dict(given)}. Fix fewer static columns.")
        drawn = profiles[rng.choice(len(profiles), count, p=weights / weights.sum())]
        static = {
            name: np.array(known)[drawn[:, i]]
            for i, (name, known) in enumerate(self.categories.items())
        }
        return static, drawn[:, -1]

    def encode(self, static: Mapping[str, np.ndarray], count: int) -> np.ndarray:
        """One-hot, [count, conditions]."""
        codes = _codes(self.categories, static, count)
        parts = [
            codes[:, [i]] == np.arange(len(known))
            for i, known in enumerate(self.categories.values())
        ]
        return np.concatenate([np.zeros((count, 0)), *parts], axis=1, dtype=np.float32)


def _codes(
    categories: Mapping[str, list[str]], static: Mapping[str, np.ndarray], count: int
) -> np.ndarray:
    codes = np.zeros((count, len(categories)), int)
    for i, (name, known) in enumerate(categories.items()):
        if name not in static:
            raise InputError(f"The model needs the static column {name!r}. Give its value.")
        text = np.broadcast_to(np.asarray(static[name]).astype(str), count)
        if unknown := np.setdiff1d(text, known).tolist():
            raise InputError(f"{name} has no value {unknown[0]!r}. It has: {', '.join(known)}.")
        codes[:, i] = np.searchsorted(known, text)
    return codes
