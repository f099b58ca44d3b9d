"""What each score means, which flag it raises, and what to try then."""

import abc
import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fetsgan_jax.evaluation.scores import Score
from fetsgan_jax.io.files import as_path, atomic, check_replaceable

NO_GUARANTEE = "The checks for copies are evidence, not a privacy guarantee."
NAMES_SHOWN = 4


class Meaning(NamedTuple):
    area: str
    flag: str
    title: str
    measure: str


MEANINGS = {
    "copied_rows": Meaning(
        "Privacy", "copied", "Exact copies", "share of runs of 3 rows that the real table has"
    ),
    "copied_windows": Meaning(
        "Privacy", "copied", "Near copies of windows", "share that single out one real window"
    ),
    "copied_pieces": Meaning(
        "Privacy", "copied", "Near copies of pieces", "the same, for a few rows"
    ),
    "copied_columns": Meaning(
        "Privacy", "copied", "Near copies of one column", "the same, for each column alone"
    ),
    "repetition": Meaning(
        "Diversity", "collapsed", "Repetition", "share of windows with a near twin in their own set"
    ),
    "coverage": Meaning(
        "Diversity", "coverage", "Coverage", "share of real windows with a synthetic one nearby"
    ),
    "scale": Meaning(
        "Fidelity", "scale", "Level and spread", "relative error of the mean or the spread"
    ),
    "marginals": Meaning(
        "Fidelity", "distribution", "Values", "largest gap between distribution functions"
    ),
    "labels": Meaning("Fidelity", "distribution", "Categories", "largest error in a label's share"),
    "missing": Meaning("Fidelity", "distribution", "Missing values", "error in their share"),
    "rules": Meaning("Fidelity", "rules", "Rules", "share of rows that break one"),
    "changes": Meaning(
        "Fidelity", "dynamics", "Sizes of changes", "largest gap between distribution functions"
    ),
    "tails": Meaning(
        "Fidelity", "tails", "Tails", "error in the share of the most extreme changes"
    ),
    "autocorrelation": Meaning(
        "Fidelity", "dynamics", "Autocorrelation", "largest error over lags"
    ),
    "volatility": Meaning(
        "Fidelity", "dynamics", "Volatility clustering", "the same, for the sizes of changes"
    ),
    "spectrum": Meaning(
        "Fidelity", "dynamics", "Spectrum", "share of variance at the wrong frequencies"
    ),
    "cross_correlation": Meaning(
        "Fidelity", "correlation", "Cross-correlation", "largest error, of values or of changes"
    ),
    "calendar": Meaning(
        "Fidelity", "calendar", "Daily and weekly cycles", "largest error in correlation with them"
    ),
    "discriminator": Meaning(
        "Fidelity", "dynamics", "Learned discriminator", "AUC on unseen groups; 0.5 is ideal"
    ),
    "forecast": Meaning(
        "Usefulness", "forecast", "Forecasting", "error on real data when trained on synthetic"
    ),
    "lengths": Meaning(
        "Entities", "entities", "Lengths", "largest gap between distribution functions"
    ),
    "static": Meaning("Entities", "entities", "Static values", "the same"),
    "starts": Meaning("Entities", "entities", "First rows", "the same"),
    "endings": Meaning("Entities", "entities", "Last rows", "the same"),
    "partner_distance": Meaning(
        "Diversity", "diversity", "Distance from the input", "as a share of real partners'"
    ),
    "class_kept": Meaning(
        "Fidelity", "class", "Class kept", "share that a classifier puts in their input's class"
    ),
    "smoothness": Meaning("Fidelity", "texture", "Smoothness", "autocorrelation of the changes"),
}

_LONGER = "Train for longer (--minutes), or on fewer columns or more rows."
# By flag, the gravest first: what is wrong, and what to try.
FINDINGS = {
    "copied": ("It copies real data", "Do not share it. Train for fewer steps or on more data."),
    "collapsed": (
        "It has collapsed: the series repeat one another",
        "Train again with another seed.",
    ),
    "scale": ("Its level or spread is wrong", "Check the units, and that any scaling was undone."),
    "rules": (
        "It breaks rules that the real rows keep",
        "Use a generator that is given the rules.",
    ),
    "coverage": (
        "It misses some kinds of real series",
        "Name their class in --static, or train for longer.",
    ),
    "distribution": ("Its values are not distributed as the real ones", _LONGER),
    "dynamics": (
        "It does not move as the real data does",
        f"Check that rows are in time order. {_LONGER}",
    ),
    "correlation": (
        "Its columns do not go together as the real ones do",
        f"Check their order. {_LONGER}",
    ),
    "tails": ("Its largest changes are too rare or too common", "Do not estimate risks from it."),
    "calendar": (
        "Its values do not agree with their timestamps",
        "Check that the model was given the time.",
    ),
    "entities": (
        "Its entities differ from the real ones",
        "Expect this after --given or --length.",
    ),
    "forecast": ("A forecaster learns less from it than from real data", _LONGER),
    "diversity": ("Its channels lie too near their input, or too far", "Train for longer."),
    "class": ("Its channels lose their input's class", "Train for longer, or on more series."),
    "texture": ("Its channels are rougher or smoother than real ones", "Train for longer."),
}


def flags_of(scores: dict[str, Score]) -> list[str]:
    raised = {MEANINGS[name].flag for name, score in scores.items() if score.failed}
    return [flag for flag in FINDINGS if flag in raised]


def findings(scores: dict[str, Score]) -> list[str]:
    """A sentence or two for each flag."""
    lines = []
    for flag in flags_of(scores):
        failed = {n: s for n, s in scores.items() if s.failed and MEANINGS[n].flag == flag}
        where = list(dict.fromkeys(filter(None, (c for s in failed.values() for c in s.columns))))
        more = f" and {len(where) - NAMES_SHOWN} more" * (len(where) > NAMES_SHOWN)
        checks = ", ".join(MEANINGS[name].title.lower() for name in failed)
        place = f": {', '.join(where[:NAMES_SHOWN])}{more}" * bool(where)
        lines.append(f"{FINDINGS[flag][0]} ({checks}{place}). {FINDINGS[flag][1]}")
    return lines


@dataclasses.dataclass(frozen=True, repr=False)
class Verdict(abc.ABC):
    """What every kind of evaluation gives."""

    scores: dict[str, Score]
    notes: list[str]
    published: dict[str, Any] = dataclasses.field(default_factory=dict, kw_only=True)

    @abc.abstractmethod
    def _render(self, show_real: bool, losses: pd.DataFrame | None) -> str: ...

    @property
    def flags(self) -> list[str]:
        return flags_of(self.scores)

    @property
    def headline(self) -> str:
        failed = sum(score.failed for score in self.scores.values())
        if not failed:
            return f"No problem found in {len(self.scores)} checks."
        return f"{failed} of {len(self.scores)} checks found a problem."

    @property
    def verdict(self) -> str:
        return "\n".join([self.headline, *(f"- {line}" for line in findings(self.scores))])

    def __repr__(self) -> str:
        published = [f"{name}: {score['mean']}" for name, score in self.published.items()]
        return "\n".join([self.verdict, *published, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        scores = {name: dataclasses.asdict(score) for name, score in self.scores.items()}
        found = {
            "flags": self.flags,
            "verdict": self.verdict,
            "notes": self.notes,
            "scores": scores,
        }
        return found | self.published

    def to_html(
        self,
        path: str | Path | None = None,
        *,
        show_real: bool = False,
        losses: pd.DataFrame | None = None,
        force: bool = False,
    ) -> str:
        """One page that works offline. It draws real windows only with `show_real`.

        It is also written to `path`, where a file that is there is replaced only with `force`.
        """
        if path is not None:
            check_replaceable(as_path(path), force)
        page = self._render(show_real, losses)
        if path is not None:
            with atomic(as_path(path)) as file:
                file.write(page.encode())
        return page
