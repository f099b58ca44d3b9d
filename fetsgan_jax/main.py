"""Trains, samples and scores: python -m fetsgan_jax.main --config=FILE [--workdir=DIR]

Any setting can follow, as in --config.data.path=prices.csv. The same command again resumes.
"""

import argparse
import configparser
import json
import runpy
import sys
from pathlib import Path
from typing import NoReturn

from ml_collections import ConfigDict

from fetsgan_jax.config import flatten
from fetsgan_jax.errors import InputError, exit_status, run_as_process
lazy from fetsgan_jax.api import run_experiment

USAGE = f"Usage: {__doc__.partition(': ')[2]}".strip()


class _Parser(argparse.ArgumentParser):
    """ml_collections has flags for configs, but they cannot load a file on Python 3.15."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"Bad setting: {message}.")


def boolean(text: str) -> bool:
    """True for `true`, `yes`, `on` and `1`, in any letter case. False for their opposites."""
    if (found := configparser.ConfigParser.BOOLEAN_STATES.get(text.lower())) is None:
        raise ValueError(text)
    return found


def _override(config: ConfigDict, arguments: list[str]) -> None:
    """Each setting takes the type of its value in the file."""
    parser = _Parser(allow_abbrev=False, argument_default=argparse.SUPPRESS)
    for name, value in flatten(config).items():
        if isinstance(value, bool):
            parser.add_argument(f"--config.{name}", dest=name, type=boolean, nargs="?", const=True)
        else:
            parser.add_argument(f"--config.{name}", dest=name, type=type(value))
    given, unknown = parser.parse_known_args(arguments)
    config.update_from_flattened_dict(vars(given))
    for argument in unknown:
        if argument.startswith("--config."):  # a locked config refuses it, and names a near one
            name = argument.removeprefix("--config.").partition("=")[0]
            config.update_from_flattened_dict({name: None})
        raise InputError(USAGE)


def parse(argv: list[str]) -> tuple[ConfigDict, Path]:
    """The settings and the work directory that a command line names."""
    parser = _Parser(allow_abbrev=False)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--workdir", type=Path)
    given, rest = parser.parse_known_args(argv[1:])
    if (path := given.config) is None:
        raise InputError(USAGE)
    if not path.is_file():
        raise InputError(f"There is no config file at {path}. Check --config.")
    try:
        config = runpy.run_path(str(path))["get_config"]().lock()
        _override(config, rest)
    except (AttributeError, KeyError, TypeError, OSError, SyntaxError) as error:
        cause = error.args[0] if isinstance(error, KeyError) else error
        raise InputError(f"Bad setting: {' '.join(str(cause).split())}") from error
    folder = [] if path.parent.name in ("", "configs") else [path.parent.name]
    return config, given.workdir or Path("runs", "-".join([*folder, path.stem]))


def main(argv: list[str]) -> int:
    if {"-h", "--help"} & set(argv):
        print(__doc__)
        return 0

    def run() -> None:
        config, workdir = parse(argv)
        print(json.dumps(run_experiment(config, workdir.expanduser()), indent=1))

    return exit_status(run)


if __name__ == "__main__":
    run_as_process(lambda: main(sys.argv))
