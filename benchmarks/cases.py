"""The benchmark data sets, and timed training on them."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import jax
from ml_collections import ConfigDict

from fetsgan_jax import runtime
from fetsgan_jax.api import train_model
from fetsgan_jax.config import default_config
from fetsgan_jax.fitting.generator import GeneratorTask
from fetsgan_jax.model import Model
from fetsgan_jax.schema.table import Table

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
    found = argparse.ArgumentParser(description=description.splitlines()[0])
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
