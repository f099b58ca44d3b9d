"""The benchmark data sets, and timed training on them."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import pandas as pd
from ablations import WITHOUT
from ml_collections import ConfigDict

from fetsgan_jax import runtime
from fetsgan_jax.api import train_model
from fetsgan_jax.config import default_config, user_config
from fetsgan_jax.fitting.generator import GeneratorTask
from fetsgan_jax.io.options import Options
from fetsgan_jax.model import Model
from fetsgan_jax.schema.table import Table, read_table

Figures = pd.DataFrame  # a row for each generator, and a column for each measure
SCRATCH = tempfile.TemporaryDirectory()
ENERGY = {"path": "energydata_complete.csv.gz"}
ENERGY_6 = ENERGY | {"columns": "Appliances,lights,T1,RH_1,T2,RH_2"}
CASES: dict[str, dict] = {
    "stocks": {"path": "stock_data.csv"},
    "energy28": ENERGY,
    "energy6": ENERGY_6,
    "energy6_long": ENERGY_6 | {"window": 100},
    "metro": {
        "path": "Metro_Interstate_Traffic_Volume.csv.gz",
        "columns": "temp,rain_1h,clouds_all,traffic_volume",
    },
    "sines": {"builtin": "sines", "window": 100},
    "GunPoint": {"path": "ucr/GunPoint_TRAIN.ts", "window": 150},
    "JapaneseVowels": {"path": "ucr/JapaneseVowels_TRAIN.ts", "window": 26},
}


def parser(description: str) -> argparse.ArgumentParser:
    runtime.set_up()
    found = argparse.ArgumentParser(description=description.splitlines()[0], allow_abbrev=False)
    found.add_argument("--data", type=Path, default=Path("data"), help="folder of the data sets")
    found.add_argument("--judge", type=Path, help="a module with judge(rows, windows, times)")
    found.add_argument("--repeats", type=int, default=10, help="runs of each GRU judge")
    return found


def case_config(name: str, folder: Path, base=default_config) -> ConfigDict:
    config = base()
    config.data.update(CASES[name])
    if config.data.path:
        config.data.path = str(folder / config.data.path)
    return config


def timed_fit(table: Table, config: ConfigDict, *, cold: bool = True) -> tuple[Model, float]:
    """Seconds count the codec, checkpoints and, where `cold`, all compilation."""
    if cold:
        jax.clear_caches()
        os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=SCRATCH.name)
    start = time.perf_counter()
    model = train_model(GeneratorTask(table), config, Path(tempfile.mkdtemp(dir=SCRATCH.name)))
    return model, time.perf_counter() - start


def default_fit(data: Any, seed: int, **options: Any) -> Model:
    """As `fit` trains it, without the closing check. Prints the seconds."""
    config = user_config(None, None, None, seed)
    config.train.progress = False
    model, seconds = timed_fit(read_table(data, Options.of(options)), config, cold=False)
    print(f"Fitted in {seconds:.0f} s.", flush=True)
    return model


def run_tables(about: str, tables: list[Callable[[Path, Path, int], Figures]]) -> None:
    """Prints the median over seeds of each table that the command line asks for."""
    by_name, arguments = {table.__name__: table for table in tables}, parser(about)
    arguments.add_argument("cases", nargs="*", default=list(by_name), help=", ".join(by_name))
    arguments.add_argument("--judges", type=Path, help="the folder of the independent judges")
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--without", default="nothing", choices=list(WITHOUT))
    given = arguments.parse_args()
    for name in given.cases:
        with WITHOUT[given.without]():
            runs = pd.concat(
                by_name[name](given.data, given.judges, seed) for seed in range(given.seeds)
            )
        by_row = runs.astype(float).groupby(level=0, sort=False)
        print(
            f"{name}, median of {given.seeds}:\n{by_row.median().round(3).to_string()}", flush=True
        )
        if given.seeds > 1:
            print(f"its range:\n{(by_row.max() - by_row.min()).round(3).to_string()}\n", flush=True)
