"""One-channel series of one length, with their classes: what augmentation works on."""

import dataclasses
import functools
import hashlib
import itertools
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID, frame_of_entities
from fetsgan_jax.io.options import Options, find_column
from fetsgan_jax.io.source import names_its_columns, read_source
from fetsgan_jax.io.traces import holds_traces, read_traces
from fetsgan_jax.schema.columns import label_key
from fetsgan_jax.schema.identifiers import named_as_id
from fetsgan_jax.schema.ordering import arrange

FEWEST_STEPS, MOST_STEPS = 14, 5000  # a patch discriminator sees 14 at once
_LABEL_NAME = re.compile(r"(?i)((class[ _]?)?labels?|class|target|y)$")


@dataclasses.dataclass(frozen=True)
class Instances:
    values: np.ndarray  # [count, steps]
    about: pd.DataFrame  # a row for each: its id, then its class where it has one
    times: pd.DataFrame | None = None  # a row for each step of each, where the table has times
    name: str = "value"
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def label(self) -> str:
        """The column of classes."""
        return "".join(self.about.columns[1:])

    @functools.cached_property
    def classes(self) -> np.ndarray:
        """[count], from 0."""
        return np.unique(self.about[self.label].map(label_key), return_inverse=True)[1]

    def fingerprint(self) -> str:
        return hashlib.sha256(self.values.tobytes() + self.classes.tobytes()).hexdigest()

    def take(self, picks: np.ndarray) -> Instances:
        return Instances(self.values[picks], self.about.iloc[picks], name=self.name)


def read_instances(data: Any, options: Options, label: Any = None, *, steps: int = 0) -> Instances:
    """`label` is a column's name, or a class for each series. Given `steps`, none is needed."""
    named = label if isinstance(label, str) else ""
    if isinstance(data, str | os.PathLike) and holds_traces(path := Path(data).expanduser()):
        found = _from_traces(path, labelled=not steps)
    else:
        found = _from_table(data, options, named, steps)
    if label is not None and not isinstance(label, str):
        if np.shape(label) != (len(found.values),):
            raise InputError(
                f"Got {np.size(label):,} labels for {len(found.values):,} series. Give one each."
            )
        about = found.about.iloc[:, :1].assign(label=np.asarray(label))
        found = dataclasses.replace(found, about=about)
    _check(found, steps)
    return found


def _check(found: Instances, steps: int) -> None:
    ids, length = found.about.iloc[:, 0], found.values.shape[1]
    if steps and length != steps:
        raise InputError(
            f"The series have {length:,} steps, and the model was fitted on {steps:,}. "
            "Resample them, or fit a model of this length."
        )
    if not FEWEST_STEPS <= length <= MOST_STEPS:
        raise InputError(
            f"The series have {length:,} steps, where {FEWEST_STEPS} to {MOST_STEPS:,} are needed. "
            "If each row is a step, name the column that tells series apart with --id."
        )
    if (holed := np.isnan(found.values).any(1)).any():
        raise InputError(
            f"Series {ids[holed].iloc[0]} lacks values. Fill them in, or resample to one length."
        )
    if not steps and not found.label:
        raise InputError("Fitting needs each series' class. Name its column with --label.")
    if not steps and (blank := found.about[found.label].isna()).any():
        raise InputError(f"Series {ids[blank].iloc[0]} has no class. Give it one, or remove it.")


def _from_traces(path: Path, *, labelled: bool) -> Instances:
    notes: list[str] = []
    traces = read_traces(path, notes)
    if empty := [trace.name for trace in traces if not trace.values.any()]:
        fate = "left out" if labelled else "taken as flat"
        notes.append(f"{len(empty):,} traces are empty, such as {empty[0]}, and were {fate}.")
    if labelled and (unnamed := sum(trace.site is None for trace in traces)):
        notes.append(f"Left out {unnamed:,} traces whose names have no site.")
    kept = [t for t in traces if not labelled or (t.site is not None and t.values.any())]
    if not kept:
        raise InputError(f"No trace in {path} has both packets and a name such as SITE-INSTANCE.")
    names, sites, values = zip(*kept, strict=True)
    about = pd.DataFrame({"trace": names, "site": sites})
    return Instances(np.stack(values), about, name="cumul", notes=notes)


def _from_table(data: Any, options: Options, label: str, steps: int) -> Instances:
    if not isinstance(data, str | os.PathLike) and not names_its_columns(data):
        if getattr(data, "ndim", 0) == 3 and data.shape[1] == 1:  # as aeon orders the axes
            data = data[:, 0]
        data = frame_of_entities(data if np.ndim(data[0]) else [data])
    # A wide table stays wide, as its labels and steps are told apart here.
    source = read_source(data, dataclasses.replace(options, columns=(), across=False, down=True))
    frame, notes = source.frame, source.notes
    id = find_column(options.id, frame.columns) if options.id else (ID if ID in frame else "")
    if not label or (steps and (ID in frame or label.casefold() not in map(str.casefold, frame))):
        label = _find_label(frame, id, needed=not steps)
    label = label and find_column(label, frame.columns)
    chosen = [find_column(name, frame.columns) for name in options.columns]
    if id and frame[id].duplicated().any():
        found = _by_rows(frame, options, label, chosen, notes)
    else:
        found = _by_columns(frame, id, label, chosen, steps, notes)
    values = np.where(np.isin(found.values, options.missing_numbers), np.nan, found.values)
    return dataclasses.replace(found, values=values)


def _find_label(frame: pd.DataFrame, id: str, *, needed: bool) -> str:
    names = [n for n in frame if n != id and (frame[n].dtype.kind in "Ob" or _LABEL_NAME.match(n))]
    fixed = [name for name in names if _may_be_classes(frame, name, id)]
    found = list(filter(_LABEL_NAME.match, fixed)) or fixed
    if len(found) > 1 and needed:
        raise InputError(f"The classes may be in {' or '.join(found)}. Choose one with --label.")
    return found[0] if found else ""


def _may_be_classes(frame: pd.DataFrame, name: str, id: str) -> bool:
    fixed = not id or frame[name].groupby(frame[id]).nunique().max() == 1
    return bool(fixed and (_LABEL_NAME.match(name) or frame[name].duplicated().any()))


def _by_rows(
    frame: pd.DataFrame, options: Options, label: str, chosen: list[str], notes: list[str]
) -> Instances:
    """A row for each step."""
    static = tuple(filter(None, [label]))
    frame, bounds, id, time = arrange(frame, dataclasses.replace(options, static=static), notes)
    groups, lengths = frame.groupby(id, sort=False), np.diff(bounds)
    numbers = [n for n in chosen or frame if frame[n].dtype.kind in "iuf"]
    numbers = [n for n in numbers if n not in (id, label, *time.columns)]
    moving = [n for n in numbers if groups[n].diff().nunique() > 1] or numbers  # no counter
    if len(moving) != 1:
        raise InputError(
            f"Augmentation takes one column of values, and the table has {len(moving)}: "
            f"{', '.join(moving[:12])}. Choose one with --columns, or name the --time."
        )
    if np.ptp(lengths):
        raise InputError(
            f"The series have {lengths.min():,} to {lengths.max():,} steps. "
            "Resample them to one length."
        )
    if label and (mixed := groups[label].nunique() > 1).any():
        raise InputError(f"Series {mixed.idxmax()} has several values of {label!r}. Give it one.")
    about = groups[list(static)].first().reset_index().rename(columns={ID: "series"})
    values = frame[moving[0]].to_numpy(np.float64, na_value=np.nan).reshape(len(lengths), -1)
    times = frame[list(time.columns)].reset_index(drop=True) if time.columns else None
    return Instances(values, about, times, moving[0] if id != ID else "value", notes)


def _by_columns(
    frame: pd.DataFrame, id: str, label: str, chosen: list[str], steps: int, notes: list[str]
) -> Instances:
    """A row for each series."""
    others = [name for name in frame if name not in (id, label)]
    numbers = [n for n in chosen or others if frame[n].dtype.kind in "iuf" and not named_as_id(n)]
    # Steps are named alike, but for their numbers. An age or a row number is not.
    patterns = pd.Series(numbers, dtype="str").str.replace(r"-?\d+(\.\d+)?", "0", regex=True)
    if len(numbers) and (usual := patterns == patterns.mode()[0]).mean() > 0.5 and not chosen:
        numbers = list(itertools.compress(numbers, usual))
    if label == "c0" and len(numbers) == steps - 1:  # unnamed columns, this time with no classes
        numbers, label = [label, *numbers], ""
    id = id or next((n for n in others if n not in numbers and frame[n].is_unique), "")
    notes += [f"The steps are the columns {numbers[0]} to {numbers[-1]}."] if numbers else []
    about = frame[[id]] if id else pd.DataFrame({"series": range(len(frame))})
    values = frame[numbers].to_numpy(np.float64, na_value=np.nan)
    return Instances(values, about.join(frame[[label]]) if label else about, notes=notes)


def folds_of(classes: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """[count]: each series' fold, with every class spread evenly over them."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    return np.argsort(order) % folds
