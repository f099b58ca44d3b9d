"""Trains, samples and scores: python -m fetsgan_jax.main --config=FILE [--workdir=DIR]

Any setting can follow, as in --config.data.path=prices.csv. The same command again resumes.
"""

import json
import sys
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict, config_flags

from fetsgan_jax.errors import InputError, exit_status
lazy from fetsgan_jax.api import run_experiment


def parse(argv: list[str]) -> tuple[ConfigDict, Path]:
    values = flags.FlagValues()
    config = config_flags.DEFINE_config_file("config", flag_values=values, sys_argv=argv)
    workdir = flags.DEFINE_string("workdir", None, "", flag_values=values)
    try:
        stray = values(argv)[1:]
        if stray or not config.present:
            raise InputError(f"Usage: {__doc__.partition(': ')[2]}".strip())
        path = Path(config_flags.get_config_filename(values["config"]))
        if not path.is_file():
            raise InputError(f"There is no config file at {path}. Check --config.")
        settings = config.value
    except (flags.Error, AttributeError, KeyError, TypeError, OSError, SyntaxError) as error:
        cause = error.args[0] if isinstance(error, KeyError) else error
        raise InputError(f"Bad setting: {' '.join(str(cause).split())}") from error
    folder = [] if path.parent.name in ("", "configs") else [path.parent.name]
    return settings, Path(workdir.value or Path("runs", "-".join([*folder, path.stem])))


def main(argv: list[str]) -> int:
    if {"-h", "--help"} & set(argv):
        print(__doc__)
        return 0

    def run() -> None:
        config, workdir = parse(argv)

        print(json.dumps(run_experiment(config, workdir.expanduser()), indent=1))

    return exit_status(run)


if __name__ == "__main__":
    sys.exit(main(sys.argv))
