"""How much can be read, so that too much is refused before the memory runs out."""

import contextlib
from pathlib import Path

lazy import psutil

from fetsgan_jax.errors import InputError

MAX_TEXT_BYTES = 2 * 2**30
MAX_COLUMNS = 2000
# About the peak of memory while a table is read, which grows with both its text and its cells.
BYTES_PER_BYTE, BYTES_PER_CELL = 3, 40
ALWAYS_FITS = 2**27
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(*, text_bytes: int = 0, cells: int = 0) -> None:
    """Raises an `InputError` unless a table of this much text and so many cells can be read."""
    if text_bytes > MAX_TEXT_BYTES:
        raise InputError(f"It holds over {MAX_TEXT_BYTES >> 30} GiB of text. Use fewer rows.")
    needed = BYTES_PER_BYTE * text_bytes + BYTES_PER_CELL * cells
    if needed > ALWAYS_FITS and needed > (free := free_memory()):
        raise InputError(
            f"Reading it needs more than the {free / 2**30:.1f} GiB of memory that is free. "
            "Use fewer rows or columns, or a machine with more memory."
        )


def free_memory() -> int:
    """In bytes: the least that the machine, a container and the process's own limit leave."""
    process = psutil.Process()
    used, free = process.memory_info(), [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # there is no such file, or it says "max"
            free.append(int(Path(path).read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - used.vms)
    return max(min(free), 0)
