"""The `fetsgan` command."""

import argparse
import sys
import time

from fetsgan_jax.cli.arguments import FLAGGED, parser
from fetsgan_jax.errors import exit_status, run_as_process
from fetsgan_jax.evaluation.flags import CheckFailed
lazy import fetsgan_jax.cli.commands as commands


def main(argv: list[str] | None = None) -> int:
    """Runs the command line `argv`, by default the process's, and gives its exit status."""
    arguments = parser().parse_args(argv, argparse.Namespace(began=time.monotonic(), action=""))
    status = 0

    def run() -> None:
        nonlocal status

        name = "_".join(filter(None, [arguments.command, arguments.action]))
        try:
            getattr(commands, name)(arguments)
        except CheckFailed as failure:
            print(failure, file=sys.stderr)
            status = FLAGGED

    return exit_status(run) or status


def command() -> None:
    """The process that `fetsgan` starts."""
    run_as_process(main)
