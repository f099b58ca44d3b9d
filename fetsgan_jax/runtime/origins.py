"""Names a program by all that it is made from, so that a stored one is found without tracing.

That is this package's source, the libraries' releases, JAX's settings, and whatever the function
closes over. A constant that is changed in a running process is not seen.
"""

import hashlib
import io
import pickle
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any

import jax

_LIBRARIES = ("chex", "flax", "jax", "jaxlib", "ml_collections", "numpy", "optax")
_KNOWN = {*_LIBRARIES, "builtins", "copyreg", "fetsgan_jax", "functools", "operator"}


def _installed() -> str:
    digest = hashlib.sha256(repr([metadata.version(name) for name in _LIBRARIES]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


_INSTALLED = _installed()  # now, as the files may be upgraded while this process runs


def _require_known(module: str) -> None:
    if module.partition(".")[0] not in _KNOWN:
        raise pickle.PicklingError(f"The source of {module} may have changed.")


class _Describer(pickle.Pickler):
    """Writes a function as its place in the source and what it holds. Nothing reads this back."""

    def reducer_override(self, value: Any) -> Any:
        if callable(value):
            _require_known(getattr(value, "__module__", None) or "builtins")
        if not isinstance(value, FunctionType):
            return NotImplemented
        _require_known(value.__globals__["__name__"])  # a wrapper's `__module__` is not its own
        place = value.__code__.co_filename, list(value.__code__.co_positions())
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        return tuple, ((place, held, value.__defaults__, value.__kwdefaults__),)


def origin(*parts: Any) -> str | None:
    """A digest of `parts`, which may hold functions. None where any is a caller's own code."""
    describer = _Describer(written := io.BytesIO())
    try:
        describer.dump((_INSTALLED, repr(jax.config.values), parts))
    except Exception:  # objects refuse to be written in many ways
        return None
    return hashlib.sha256(written.getvalue()).hexdigest()
