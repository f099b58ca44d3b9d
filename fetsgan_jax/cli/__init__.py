"""The `fetsgan` command."""

import argparse
import time

from fetsgan_jax.cli.arguments import parser
from fetsgan_jax.errors import exit_status


def main(argv: list[str] | None = None) -> int:
    arguments = parser().parse_args(argv, argparse.Namespace(began=time.monotonic(), action=""))

    def run() -> None:
        from fetsgan_jax.cli import commands

        getattr(commands, "_".join(filter(None, [arguments.command, arguments.action])))(arguments)

    return exit_status(run)
