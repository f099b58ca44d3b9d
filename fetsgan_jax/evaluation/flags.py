"""The flags that a verdict can raise. It imports nothing heavy, as the help lists them."""

from collections.abc import Iterable
from typing import NamedTuple

from fetsgan_jax.errors import FetsganError, InputError, require_type


class CheckFailed(FetsganError):
    """An evaluation raised a flag that the caller asked it to fail on."""


class Flag(NamedTuple):
    area: str
    summary: str
    when_fitting: str = ""  # what to try, where `fit` found it in its own model


_LONGER = "Fit again with more time (--minutes)."
# The gravest come first.
FLAGS = {
    "copied": Flag(
        "Privacy",
        "It copies real data.",
        "Do not share the model either. Fit it on more series or rows.",
    ),
    "collapsed": Flag(
        "Diversity",
        "It has collapsed: the series repeat one another.",
        "Fit again with another --seed.",
    ),
    "scale": Flag(
        "Values",
        "Its level or spread is wrong.",
        "See in `fetsgan inspect` whether a code such as -999 needs --missing.",
    ),
    "rules": Flag(
        "Values", "It breaks rules that the real rows keep.", "Make the rule strict with --rule."
    ),
    "coverage": Flag(
        "Diversity",
        "It misses some kinds of real series.",
        "If a column names the kinds, give it as --static.",
    ),
    "distribution": Flag("Values", "Its values are not distributed as the real ones.", _LONGER),
    "dynamics": Flag(
        "Movement",
        "It does not move from row to row as the real data does.",
        "Fit again with more time (--minutes), or on fewer --columns.",
    ),
    "horizon": Flag(
        "Whole series",
        "Whole series are wrong.",
        "Shorter series (`sample --length`) suffer less from it.",
    ),
    "correlation": Flag(
        "Dependence",
        "Its columns or series do not go together as the real ones do.",
        "Fit again on fewer --columns, or name a fixed set of series as a --panel.",
    ),
    "tails": Flag("Movement", "Its largest changes are too rare or too common."),
    "calendar": Flag(
        "Calendar",
        "It does not keep to the calendar as the real data does.",
        "See in `fetsgan inspect` whether the time was read rightly.",
    ),
    "entities": Flag("Entities", "Its entities do not live and end as the real ones do.", _LONGER),
    "forecast": Flag(
        "Usefulness", "A forecaster learns less from it than from real data.", _LONGER
    ),
    "diversity": Flag("Diversity", "Its channels lie too near their input, or too far.", _LONGER),
    "class": Flag("Values", "Its channels lose their input's class.", _LONGER),
    "texture": Flag("Movement", "Its channels are rougher or smoother than real ones.", _LONGER),
}


def named_flags(names: str | Iterable[str]) -> tuple[str, ...]:
    """From a list or from "A,B", where "any" stands for all. An unknown name is refused."""
    require_type("flags", names, Iterable, "a list of flags, or text such as 'copied,rules'")
    parts = names.split(",") if isinstance(names, str) else names
    found = tuple(str(name).strip().lower() for name in parts)
    for name in found:
        if name not in (*FLAGS, "any"):
            raise InputError(f"There is no flag {name!r}. Choose from any, {', '.join(FLAGS)}.")
    return tuple(FLAGS) if "any" in found else found
