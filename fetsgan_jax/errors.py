"""Failures that a user can act on. Entry points print them without a traceback."""


class FetsganError(Exception):
    """Its message names the cause and the fix."""


class InputError(FetsganError, ValueError):
    """The data, a setting or a stored run cannot be used."""


class DivergedError(FetsganError, ArithmeticError):
    """Training produced a loss or a weight that is not usable."""
