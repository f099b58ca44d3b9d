"""Failures that a user can act on. Entry points print them without a traceback."""

import errno
import sys
from collections.abc import Callable


class FetsganError(Exception):
    """Its message names the cause and the fix."""


class InputError(FetsganError, ValueError):
    """The data, a setting or a stored run cannot be used."""


class DivergedError(FetsganError, ArithmeticError):
    """Training produced a loss or a weight that is not usable."""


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
