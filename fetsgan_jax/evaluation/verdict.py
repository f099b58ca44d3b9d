"""The flags, what a check says about itself, and the verdict that its scores add up to."""

import abc
import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fetsgan_jax.evaluation.flags import FLAGS, CheckFailed, named_flags
from fetsgan_jax.evaluation.scores import Score
from fetsgan_jax.evaluation.wording import listed
from fetsgan_jax.io.files import as_path, atomic, check_replaceable
lazy from fetsgan_jax.evaluation.pairs import Pair

SENTENCES_SHOWN = 3  # under each flag
GROSS = 4  # times its limit: a fault that looks like a slip, and not like a weak generator


class Meaning(NamedTuple):
    flags: tuple[str, ...]  # that it raises when it fails; it is listed under the first
    title: str
    measure: str  # what its score is
    advice: str  # for whoever is to use data that fails it
    if_gross: str = ""  # what to look for, where the fault is far past its limit


class Check(NamedTuple):
    """`run` gives None where the check does not apply, and may raise `NotJudged`."""

    name: str  # its key among the scores
    meaning: Meaning
    run: Callable[[Pair], Score | None]


def check(
    flags: str, title: str, measure: str, advice: str, if_gross: str = ""
) -> Callable[[Callable], Check]:
    """Makes a function of a `Pair` into a check of the same name. `flags` are written A,B."""
    meaning = Meaning(named_flags(flags), title, measure, advice, if_gross)
    return lambda run: Check(run.__name__, meaning, run)


class Finding(NamedTuple):
    """What is wrong under one flag."""

    flags: str
    summary: str
    sentences: list[str]
    advice: str


@dataclasses.dataclass(frozen=True, repr=False)
class Verdict(abc.ABC):
    """What every kind of evaluation gives. Printing it gives the verdict and the notes."""

    scores: dict[str, Score]
    meanings: dict[str, Meaning]  # of every check, by the same names
    notes: list[str]
    _: dataclasses.KW_ONLY
    unjudged: dict[str, str] = dataclasses.field(default_factory=dict)  # why, by check
    published: dict[str, Any] = dataclasses.field(default_factory=dict)
    fitting: bool = False  # whether `fit` is speaking of its own model

    @abc.abstractmethod
    def _render(self, show_real: bool, losses: pd.DataFrame | None) -> str: ...

    @property
    def flags(self) -> list[str]:
        """Those that are raised, the gravest first."""
        raised = {flag for name in self._failed for flag in self.meanings[name].flags}
        return [flag for flag in FLAGS if flag in raised]

    @property
    def _failed(self) -> list[str]:
        return [name for name, score in self.scores.items() if score.failed]

    @property
    def headline(self) -> str:
        if not self._failed:
            return f"No problem found in {len(self.scores)} checks."
        return f"{len(self._failed)} of {len(self.scores)} checks found a problem."

    @property
    def findings(self) -> list[Finding]:
        by_flag = {
            flag: [name for name in self._failed if self.meanings[name].flags[0] == flag]
            for flag in FLAGS
        }
        return [self._finding(flag, names) for flag, names in by_flag.items() if names]

    def _finding(self, flag: str, names: list[str]) -> Finding:
        # Each check's worst figure comes before any check's second.
        ranked = [
            (place, figure.text)
            for name in names
            for place, figure in enumerate(self.scores[name].figures)
        ]
        ranked.sort(key=lambda pair: pair[0])
        sentences = list(dict.fromkeys(text for _, text in ranked))[:SENTENCES_SHOWN]
        if rest := [self.meanings[name].title.lower() for name in names[SENTENCES_SHOWN:]]:
            sentences.append(f"Also failed: {listed(rest)}.")
        gross = [x for x in names if self.scores[x].value > GROSS * self.scores[x].limit]
        remedies = [self.meanings[name].if_gross for name in gross]
        remedies += [FLAGS[flag].when_fitting] if self.fitting else []
        flags = dict.fromkeys(x for name in names for x in self.meanings[name].flags)
        advice = " ".join(filter(None, [self.meanings[names[0]].advice, *remedies]))
        return Finding(", ".join(flags), FLAGS[flag].summary, sentences, advice)

    @property
    def limits(self) -> list[str]:
        """Sentences on what could not be judged, or only roughly."""
        titles: dict[str, list[str]] = {}
        for name, reason in self.unjudged.items():
            titles.setdefault(reason, []).append(self.meanings[name].title.lower())
        lines = [f"Not judged, as {reason}: {listed(x, 8)}." for reason, x in titles.items()]
        coarse = [name for name, score in self.scores.items() if score.coarse and not score.failed]
        if coarse:
            names = listed([self.meanings[name].title.lower() for name in coarse], 8)
            lines.append(f"With this little data, only a gross fault could show in: {names}.")
        return lines

    @property
    def verdict(self) -> str:
        """What is wrong, with figures and advice, and what could not be judged."""
        lines = [self.headline]
        for finding in self.findings:
            lines.append(f"- {finding.summary} [{finding.flags}]")
            lines += [f"  {line}" for line in (*finding.sentences, finding.advice)]
        return "\n".join(lines + self.limits)

    def __repr__(self) -> str:
        published = [f"{name}: {score['mean']}" for name, score in self.published.items()]
        return "\n".join([self.verdict, *published, *self.notes])

    def fail_on(self, flags: str | Iterable[str]) -> None:
        """Raises `CheckFailed` if one of `flags` is raised. They are a list, "A,B" or "any"."""
        wanted = named_flags(flags)
        if raised := [flag for flag in self.flags if flag in wanted]:
            raise CheckFailed(f"The synthetic data is flagged: {', '.join(raised)}.")

    def to_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        return {
            "flags": self.flags,
            "verdict": self.verdict,
            "notes": self.notes,
            "scores": {name: dataclasses.asdict(score) for name, score in self.scores.items()},
            "unjudged": self.unjudged,
        } | self.published

    def to_html(
        self,
        path: str | Path | None = None,
        *,
        show_real: bool = False,
        losses: pd.DataFrame | None = None,
        force: bool = False,
    ) -> str:
        """One page that works offline. It draws real series only with `show_real`.

        It is also written to `path`, where a file that is there is replaced only with `force`.
        `losses` has the columns `step`, `term` and `value`, and adds the training curves.
        """
        if path is not None:
            check_replaceable(as_path(path), force)
        page = self._render(show_real, losses)
        if path is not None:
            with atomic(as_path(path)) as file:
                file.write(page.encode())
        return page
