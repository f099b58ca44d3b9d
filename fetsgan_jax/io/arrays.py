"""Formats that hold series and no table: arrays, the FETSGAN authors' JSON and UCR `.ts`."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError

ID = "synthetic_id"  # what output calls its series where the input had no name for them
JSON_PADDING = -2


def frame_of_array(array: np.ndarray) -> pd.DataFrame:
    """From [rows], [rows, columns] or [count, steps, columns], where NaN pads shorter series."""
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 3 or not array.size:
        raise InputError(
            f"Got an array of {array.dtype}, of shape {array.shape}. Give numbers as "
            "[rows, columns] or [count, steps, columns], or give a DataFrame."
        )
    if array.ndim < 3:
        return _named(array.reshape(len(array), -1))
    inside = np.logical_or.accumulate(~np.isnan(array).all(-1)[:, ::-1], axis=1)[:, ::-1]
    return _named(array[inside]).assign(**{ID: np.nonzero(inside)[0]})


def _named(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows).add_prefix("c")


def frame_of_entities(entities: Sequence[np.ndarray]) -> pd.DataFrame:
    """From series of unequal lengths, each [steps] or [steps, columns]."""
    entities = [np.asarray(x, np.float64).reshape(len(x), -1) for x in entities]
    owners = np.repeat(np.arange(len(entities)), [len(x) for x in entities])
    return _named(np.concatenate(entities)).assign(**{ID: owners})


def read_json(text: str) -> pd.DataFrame:
    """Records, or the authors' [count, steps, columns] with rows of -2 for padding."""
    content = json.loads(text)
    if isinstance(content, dict) or (content and isinstance(content[0], dict)):
        return pd.DataFrame(content).reset_index(drop=True)
    if not content or np.ndim(content[0]) < 2:
        return frame_of_array(np.array(content, np.float64))
    frame = frame_of_entities(content)
    padding = (frame.drop(columns=ID) == JSON_PADDING).all(axis=1)[::-1]
    return frame[~padding.groupby(frame[ID]).cummin()[::-1]].reset_index(drop=True)


def read_ts(text: str) -> pd.DataFrame:
    """Each line is an entity; its class or target, where it has one, is the column `label`."""
    lines = [line.strip() for line in text.splitlines()]
    headers = [line.lower().split()[:2] for line in lines if line.startswith("@")]
    labelled = ["@classlabel", "true"] in headers or ["@targetlabel", "true"] in headers
    entities, labels = [], []
    for number, line in enumerate(lines, 1):
        if not line or line[0] in "@#%":
            continue
        fields = line.replace("?", "nan").split(":")
        labels += [fields.pop().strip()] if labelled else []
        try:
            entities.append(np.array([field.split(",") for field in fields], np.float64).T)
            usable = entities[-1].ndim == 2 and entities[-1].shape[1] == entities[0].shape[1]
        except ValueError:
            usable = False
        if not usable:
            raise InputError(
                f"Cannot read line {number}. Every series needs the same channels, "
                "as equally long lists of numbers with no timestamps."
            )
    if not entities:
        raise InputError("The file holds no series. Check the path.")
    frame = frame_of_entities(entities)
    if labelled:
        label = pd.Series(np.array(labels)[frame[ID]])
        classes = ["@classlabel", "true"] in headers
        frame.insert(frame.shape[1] - 1, "label", label.astype("category") if classes else label)
    return frame
