"""A fitted thing: codec, method and parameters."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax import storage
from fetsgan_jax.config import default_config
from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.conditions import Conditions
from fetsgan_jax.data.profile import Profile
from fetsgan_jax.errors import InputError
from fetsgan_jax.inference import Frame, compile_blocks
from fetsgan_jax.methods import Codec, find_method
from fetsgan_jax.methods.base import Method, Params

DECODED_AT_ONCE = 2**17  # values, so that the work stays in the CPU's cache

Given = Mapping[str, Any] | None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Arrays are [count, steps, columns] in the original units; NaN pads shorter series.

    `given` fixes static columns. `start` is the time of the first row, for a model that follows
    the calendar; by default it is drawn from the training period.
    """

    config: ConfigDict
    columns: tuple[str, ...]
    codec: Codec
    conditions: Conditions
    clock: Clock
    profile: Profile
    params: Params

    @functools.cached_property
    def method(self) -> Method:
        return find_method(self.config.method).build(self.config, self.codec, self.profile)

    def with_params(self, params: Params) -> "Model":
        return dataclasses.replace(self, params=params)

    def sample(
        self,
        count: int,
        length: int | None = None,
        *,
        given: Given = None,
        after: Any = None,
        start: Any = None,
        seed: int = 0,
    ) -> np.ndarray:
        """Independent series, by default as long as training windows.

        Each continues `after`, [rows, columns], where that is given.
        """
        window, memory = self.config.data.window, self.method.context
        if count < 1 or (length is not None and length < 1):
            raise InputError(f"Cannot sample {count} series of length {length}. Ask for 1 or more.")
        continues = after is not None or (length or 0) > window
        if continues and (self.clock.life or not memory):
            raise InputError(
                f"This model writes whole series of up to {window} steps and cannot continue one. "
                "For that, fit the default method on windows of a longer series."
            )
        rng = np.random.default_rng(seed)
        static, lengths = self.conditions.draw(count, rng, given or {})
        lengths = lengths if length is None else np.full(count, length)
        one_hot, context = self.conditions.encode(static, count), self._no_context(count)
        if after is None:
            origins = self.clock.origins_for(count, rng, start)
        else:
            origins = np.full(count, self.clock.origin_after(len(after), start))
            rows = after[list(self.columns)] if hasattr(after, "columns") else after
            context = np.repeat(self._encoded(np.asarray(rows)[None, -memory:]), count, axis=0)
        parts = []
        for first in range(0, length or window, window):
            if context.size:  # always as many rows, so that one program serves
                blank = np.full((count, memory, self.codec.channels), np.nan, np.float32)
                context = np.concatenate([blank, context], 1)[:, -memory:]
            frame = self._frame(lengths, one_hot, origins, context, first)
            parts.append(self._sample((seed, first), None, frame))
            context = np.concatenate([context, parts[-1]], 1) if continues else context
        return self._to_units(np.concatenate(parts, 1)[:, :length], lengths)

    def encode(
        self, data: np.ndarray, *, given: Given = None, start: Any = None, seed: int = 0
    ) -> np.ndarray:
        """Codes, [count, latent size]. `given` and `start` hold one value, or one a series."""
        encoded, window = self._encoded(data), self.config.data.window
        lengths = (~np.isnan(encoded).all(-1)).sum(1)
        if (np.isnan(encoded[..., 0]) != (np.arange(encoded.shape[1]) >= lengths[:, None])).any():
            raise InputError("A series has an empty row in it. NaN may only pad a series' end.")
        frame = self._given_frame(lengths, given, start)
        padding = (0, 0), (0, max(window - encoded.shape[1], 0)), (0, 0)
        return self._encode((seed, 0), np.pad(np.nan_to_num(encoded), padding)[:, :window], frame)

    def decode(
        self,
        z: np.ndarray,
        length: Any = None,
        *,
        given: Given = None,
        start: Any = None,
        seed: int = 0,
    ) -> np.ndarray:
        """A series for each code, with fresh noise."""
        lengths = np.broadcast_to(self.config.data.window if length is None else length, len(z))
        frame, z = self._given_frame(lengths, given, start), np.asarray(z, np.float32)
        if z.shape[1:] != (self.latent_size,) or not np.isfinite(z).all():
            raise InputError(f"Codes are finite, [count, {self.latent_size}]; got {z.shape}.")
        return self._to_units(self._decode((seed, 0), z, frame)[:, : lengths.max()], lengths)

    @functools.cached_property
    def latent_size(self) -> int:
        batch, keys = self._example().batch(), jax.random.key(0)[None]
        return jax.eval_shape(self._part("encode"), self.params, batch, keys).shape[1]

    def save(self, path: str | Path) -> None:
        """Writes a new directory, which holds no training rows and can be moved."""
        if Path(path).exists():
            raise InputError(f"{path} exists already. Choose another path, or delete it.")
        settings = self.config.to_dict()
        settings["data"]["path"] = ""  # says nothing about the model, and may about its owner
        parts = ("codec", "conditions", "clock", "profile")
        description: dict[str, Any] = {
            name: dataclasses.asdict(getattr(self, name)) for name in parts
        }
        description |= {"config": settings, "columns": self.columns}
        storage.write_stored(Path(path), description, self.params)

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        """Opens a directory that `save` or an experiment wrote. It runs no code from it."""
        stored, config = storage.read_description(Path(path)), default_config()
        if "codec" not in stored:
            raise InputError(f"{path} is not a model. Name a work directory's `model` folder.")
        config.update(stored["config"])
        model = cls(
            config,
            tuple(stored["columns"]),
            find_method(config.method).codec.from_dict(stored["codec"]),
            Conditions(**stored["conditions"]),
            Clock(**stored["clock"]),
            Profile(**stored["profile"]),
            params={},
        )
        like = jax.eval_shape(model.method.init, jax.random.key(0), model._example().batch())
        return model.with_params(storage.read_arrays(Path(path), like))

    def _part(self, name: str) -> Callable:
        if (part := getattr(self.method, name)) is None:
            raise InputError(f"The method {self.config.method} has no latent space to {name} with.")
        return part

    @functools.cached_property
    def _sample(self) -> Callable:
        sample = self.method.sample
        return compile_blocks(lambda params, _, *rest: sample(params, *rest), self.params)

    @functools.cached_property
    def _encode(self) -> Callable:
        encode = self._part("encode")
        return compile_blocks(
            lambda params, x, batch, keys: encode(params, batch._replace(values=x), keys),
            self.params,
        )

    @functools.cached_property
    def _decode(self) -> Callable:
        return compile_blocks(self._part("decode"), self.params)

    def _no_context(self, count: int) -> np.ndarray:
        return np.zeros((count, 0, self.codec.channels), np.float32)

    def _frame(
        self,
        lengths: np.ndarray,
        static: np.ndarray,
        origins: np.ndarray,
        context: np.ndarray,
        first: int = 0,
    ) -> Frame:
        steps = first + np.arange(self.config.data.window)
        moments = self.clock.advance(origins[:, None], steps)
        phases = self.clock.phases(moments, steps / lengths[:, None])
        return Frame((lengths - first).astype(np.int32), static, phases, context)

    def _given_frame(self, lengths: np.ndarray, given: Given, start: Any) -> Frame:
        count, window = len(lengths), self.config.data.window
        if not count or not 1 <= lengths.min() <= lengths.max() <= window:
            raise InputError(f"A code stands for 1 to {window} steps. Give series of such lengths.")
        # A fixed draw, so that `encode` and `decode` assume the same times.
        origins = self.clock.origins_for(count, np.random.default_rng(0), start)
        static = self.conditions.encode(given or {}, count)
        return self._frame(lengths, static, origins, self._no_context(count))

    def _example(self) -> Frame:
        given = {name: known[0] for name, known in self.conditions.categories.items()}
        return self._given_frame(np.ones(1, int), given, None)

    def _encoded(self, data: np.ndarray) -> np.ndarray:
        values = np.asarray(data, np.float64)
        if values.ndim != 3 or values.shape[-1] != len(self.columns) or not values.size:
            raise InputError(
                f"Got an array of shape {values.shape}. Give series of rows, each with the "
                f"columns {', '.join(self.columns)}."
            )
        with np.errstate(invalid="ignore", divide="ignore"):
            encoded = self.codec.encode(values)
        if (~np.isfinite(encoded).all(-1) & ~np.isnan(values).all(-1)).any():
            raise InputError(
                "A row has a missing value, or breaks a sign or an order between columns that the "
                "training data kept. Correct or remove it."
            )
        return encoded

    def _to_units(self, encoded: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        values = np.empty((*encoded.shape[:2], len(self.columns)))
        share = max(DECODED_AT_ONCE // values[0].size, 1)

        def decode(first: int) -> bool:
            part = slice(first, first + share)
            with np.errstate(over="ignore", invalid="ignore"):
                values[part] = self.codec.decode(encoded[part])
            return bool(np.isfinite(values[part]).all())

        with ThreadPoolExecutor(os.cpu_count()) as pool:  # NumPy releases the interpreter's lock
            if not all(pool.map(decode, range(0, len(values), share))):
                raise InputError("A trend overflows at this length. Sample more, shorter series.")
        values[np.arange(values.shape[1]) >= lengths[:, None]] = np.nan
        return values
