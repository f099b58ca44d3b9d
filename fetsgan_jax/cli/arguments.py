"""The `fetsgan` command's arguments. It imports nothing heavy, so that help is instant."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fetsgan_jax.evaluation.flags import FLAGS

FLAGGED = 3  # an exit status; 1 is an error, and 2 a wrong command line
DATA = (
    "CSV or other text, Parquet, Arrow, Excel, OpenDocument, JSON, JSON Lines, .npy, .ts, .tsf or "
    ".epw; it may be compressed, or be the one table in a zip or tar file"
)
SERIES = "a table, a UCR .ts file, or a folder or archive of packet traces"


def _file_options() -> argparse.ArgumentParser:
    """How to read any file, a further one for a fitted model too."""
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument_group(
        "reading a file (all are found from it by default)"
    ).add_argument
    add("--missing", metavar="VALUE", action="append", help="a code that means missing, as -999")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/2024")
    add("--decimal", choices=[".", ","], metavar="MARK", help="for numbers such as 1,234")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1250")
    add("--sheet", metavar="NAME", help="of a spreadsheet, or the file in an archive")
    add("--across", action="store_true", help="each row is a series; time runs across the columns")
    return parser


def _role_options() -> argparse.ArgumentParser:
    """Which columns are the time, the ids and the values."""
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument_group("the columns' roles").add_argument
    add("--time", metavar="COL", help="the time column; also A,B, or COL=FORMAT, or none")
    add("--id", metavar="A,B", help="the column or columns that tell series apart")
    add("--columns", metavar="A,B", help="use only these, besides the time and the ids")
    return parser


def _schema_options() -> argparse.ArgumentParser:
    """What a generator's `fit` settles for good, so that `sample` takes none of them."""
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument_group("understanding the table").add_argument
    add("--panel", metavar="COL", help="named members, such as tickers, to model jointly")
    add("--static", metavar="A,B", help="columns that are fixed for each series")
    add("--categories", metavar="A,B", help="columns to take as labels, whatever they look like")
    add("--public", metavar="A,B", help="columns that name nobody: keep even their rare values")
    add_rule = functools.partial(add, metavar="RULE", action="append")
    add_rule("--rule", dest="rules", help="add one: 'a <= b', 'a >= 0', 'c = a + b'")
    add_rule("--drop-rule", dest="drop_rules", help="as `inspect` prints it; a column; or `all`")
    return parser


def _fitting(parser: argparse.ArgumentParser, data: str) -> Callable:
    """Adds what both `fit` commands take, and gives the function that adds more."""
    add, budget = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("data", type=Path, help=data)
    add("--out", type=Path, required=True, metavar="MODEL", help="the folder to write")
    budget("--minutes", type=float, metavar="M", help="how long to take in all")
    budget("--steps", type=int, metavar="N", help="training steps")
    add("--seed", type=int, default=0, metavar="S")
    add("--force", action="store_true", help="replace a model that is there")
    return add


def _writing(parser: argparse.ArgumentParser) -> Callable:
    """Adds what `sample` and `augment apply` take, and gives the function that adds more."""
    add = parser.add_argument
    add("model", type=Path)
    add("--out", type=Path, required=True, metavar="FILE", help=".csv, .tsv, .parquet or .npy")
    add("--seed", type=int, default=0, metavar="S")
    add("--force", action="store_true", help="replace a file that is there")
    return add


def parser() -> argparse.ArgumentParser:
    """The whole command line. Each command is run by the function of its name in `commands`."""
    main = argparse.ArgumentParser(
        "fetsgan", description="Realistic synthetic time series from your table."
    )
    commands = main.add_subparsers(dest="command", required=True)
    file, roles, schema = _file_options(), _role_options(), _schema_options()

    def command(
        name: str, about: str, options: tuple = (file, roles, schema), group: Any = commands
    ) -> argparse.ArgumentParser:
        return group.add_parser(
            name, help=about, description=about, parents=options, allow_abbrev=False
        )

    add = command("inspect", "show how a file is read").add_argument
    add("data", type=Path, help=DATA)
    add("--json", action="store_true")

    add = _fitting(command("fit", "train a model; the same command again resumes"), DATA)
    add("--window", type=int, metavar="N", help="rows in a training window")

    add = _writing(
        command("sample", "write synthetic data, by default as much as was fitted", (file,))
    )
    add("--count", type=int, metavar="N", help="how many series")
    add("--length", type=int, metavar="T", help="rows in each")
    add("--given", action="append", default=[], metavar="COL=VALUE", help="fix a static column")
    add("--like", type=Path, metavar="DATA", help="write series near these")
    add("--after", type=Path, metavar="DATA", help="continue these series")
    add("--known", type=Path, metavar="DATA", help="keep its filled cells, and draw all the rest")
    add("--quantiles", metavar="0.1,0.5,0.9", help="write the paths' quantiles in their place")
    add("--start", metavar="TIME", help="of the first row")

    add = command("evaluate", "score any tool's synthetic data against real data").add_argument
    add("real", type=Path, help=DATA)
    add("synthetic", type=Path, help="the same columns, in any of those formats")
    add("--holdout", type=Path, metavar="DATA", help="real data that the generator never saw")
    add("--out", type=Path, metavar="FILE", help="an HTML report to write")
    add("--show-real", action="store_true", help="draw real series in the report")
    add("--published", action="store_true", help="add the scores that papers report (slow)")
    add("--json", action="store_true", help="print every score and figure as JSON")
    add(
        "--fail-on",
        metavar="FLAG,...",
        help=f"exit with {FLAGGED} if one of these is raised: any, {', '.join(FLAGS)}",
    )
    add("--force", action="store_true", help="replace a report that is there")

    about = "give one-channel series more channels, like others of their class"
    augment = commands.add_parser("augment", help=about, description=about)
    actions = augment.add_subparsers(dest="action", required=True)
    add = _fitting(command("fit", "train on labelled series", (file, roles), actions), SERIES)
    add("--label", metavar="COL", help="the column of classes")
    add("--channels", type=int, default=3, metavar="N", help="to write, the input included")
    add = _writing(
        command("apply", "add channels to series, which need no labels", (file, roles), actions)
    )
    add("data", type=Path, help=SERIES)
    about = "write variants of labelled series to train on; they are not anonymous"
    add = command("vary", about, (file, roles), actions).add_argument
    add("data", type=Path, help=SERIES)
    add("--out", type=Path, required=True, metavar="FILE", help=".csv, .tsv, .parquet or .npy")
    add("--label", metavar="COL", help="the column of classes")
    add("--copies", type=int, default=10, metavar="N", help="variants of each series")
    add("--keep-timing", action="store_true", help="shift nothing, as for hours of the day")
    add("--seed", type=int, default=0, metavar="S")
    add("--force", action="store_true", help="replace a file that is there")
    return main
