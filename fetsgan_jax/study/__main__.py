"""Makes the paper's table and figures. The same command again resumes."""

import argparse
import sys
from pathlib import Path

from fetsgan_jax.errors import exit_status
from fetsgan_jax.study.plan import BUDGETS, DATA_SETS, METHODS
lazy from fetsgan_jax import runtime
lazy from fetsgan_jax.study.runs import run_study


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m fetsgan_jax.study", description=__doc__)
    parser.add_argument("--budget", choices=list(BUDGETS), default="reduced")
    parser.add_argument("--data", type=Path, default=Path("data"), help="folder of the data sets")
    parser.add_argument("--out", type=Path, help="runs/study-BUDGET by default")
    parser.add_argument("--sets", nargs="+", choices=list(DATA_SETS), default=list(DATA_SETS))
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--models", type=int, help="of each method; the budget's by default")
    given = parser.parse_args(argv)

    def run() -> None:
        runtime.set_up()
        out = given.out or Path("runs", f"study-{given.budget}")
        budget = BUDGETS[given.budget]
        seeds = range(given.models or budget.models)
        print(run_study(budget, given.data, out, given.sets, given.methods, seeds))

    return exit_status(run)


if __name__ == "__main__":
    sys.exit(main())
