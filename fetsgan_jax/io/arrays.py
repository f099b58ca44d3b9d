"""Arrays of numbers as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.cells import roughness

ID = "synthetic_id"  # what output calls its series where the input had no name for them
MANY_COLUMNS = 12  # fewer than these are not taken for time steps unless the user says so
SMOOTH = 0.7  # a `roughness` under this shows that the order of values matters


def frame_of_array(array: np.ndarray) -> pd.DataFrame:
    """From [rows], [rows, columns] or [count, steps, columns], where NaN pads shorter series."""
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame({name: _native(array[name]) for name in array.dtype.names})
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 3 or not array.size:
        raise InputError(
            f"Got an array of {array.dtype}, of shape {array.shape}. Give numbers as "
            "[rows, columns] or [count, steps, columns], or give a DataFrame."
        )
    array = _native(array)
    if array.ndim < 3:
        return _named(array.reshape(len(array), -1))
    inside = np.logical_or.accumulate(~np.isnan(array).all(-1)[:, ::-1], axis=1)[:, ::-1]
    return _named(array[inside]).assign(**{ID: np.nonzero(inside)[0]})


def frame_of_entities(entities: Sequence[Any]) -> pd.DataFrame:
    """From series of unequal lengths, each [steps] or [steps, columns]."""
    try:
        series = [np.ma.asarray(x, np.float64).filled(np.nan) for x in entities]
        rows = np.concatenate([x.reshape(len(x), -1) for x in series])
    except (ValueError, TypeError) as error:
        raise InputError(
            "Cannot make one table of these series. Give each as numbers of shape [steps] or "
            "[steps, columns], with the same columns; transpose any that are [columns, steps]."
        ) from error
    owners = np.repeat(np.arange(len(series)), [len(x) for x in series])
    return _named(rows).assign(**{ID: owners})


def refuse_steps_last(array: np.ndarray) -> None:
    """Raises for [count, columns, steps], which is how aeon and sktime order the axes."""
    if array.ndim != 3 or array.dtype.kind not in "iuf" or not array.size:
        return
    _, middle, last = array.shape
    if last < max(MANY_COLUMNS, middle):
        return
    some = _native(array[:50]).astype(np.float64)
    along_middle, along_last = (
        roughness(np.moveaxis(some, axis, 0).reshape(some.shape[axis], -1)) for axis in (1, 2)
    )
    if not along_middle < SMOOTH and (along_last < SMOOTH or last > 5 * middle):
        raise InputError(
            f"The array's shape is {array.shape}, and its time seems to run along the last axis. "
            "Give it as [count, steps, columns], with array.transpose(0, 2, 1). If it is in that "
            "order already, say so with --time none."
        )


def _native(array: np.ndarray) -> np.ndarray:
    """In this machine's byte order, and with NaN where it was masked."""
    if np.ma.is_masked(array) and array.dtype.kind in "biuf":
        array = np.ma.filled(array.astype(np.result_type(array, np.float32)), np.nan)
    return np.asarray(array, array.dtype.newbyteorder("="))


def _named(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows).add_prefix("c")
