"""Failures that a user can act on. Entry points print them without a traceback."""

import errno
import gc
import sys
from collections.abc import Callable
from typing import Any, NoReturn


class FetsganError(Exception):
    """Its message names the cause and the fix."""


class InputError(FetsganError, ValueError):
    """The data, a setting or a stored run cannot be used."""


class DivergedError(FetsganError, ArithmeticError):
    """Training produced a loss or a weight that is not usable."""


def require_type(name: str, value: object, kind: Any, wanted: str) -> None:
    """Raises an `InputError` unless the argument called `name` is an instance of `kind`."""
    if not isinstance(value, kind):
        raise InputError(f"{name} is {value!r:.60}, of type {type(value).__name__}. Give {wanted}.")


def run_as_process(main: Callable[[], int]) -> NoReturn:
    """Exits with the status of `main`.

    The libraries' imports make many lasting objects. Searching those for garbage, again and again
    and once more at the exit, would take a quarter of a short command's time.
    """
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def exit_status(command: Callable[[], None]) -> int:
    try:
        command()
    except (FetsganError, OSError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        print(f"error: {error}" + ". Free some space, and run this again." * full, file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"Stopped. {interrupt}", file=sys.stderr)
        return 130
    return 0
