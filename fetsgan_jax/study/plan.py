"""Which methods run on which data, and for how long."""

from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from fetsgan_jax.config import default_config, departures_config, paper_config

METHODS = {
    "autoregressive": "Teacher forcing",
    "rcgan": "RCGAN",
    "timegan": "TimeGAN",
    "fetsgan_no_fat": "FETSGAN-FAT",
    "fetsgan_no_fd": "FETSGAN-FD",
    "fetsgan": "FETSGAN",
    "default": "Our default",
}
DATA_SETS: dict[str, dict[str, Any]] = {
    "sines": {"builtin": "sines", "window": 100},
    "stocks": {"path": "stock_data.csv"},
    "energy": {
        "path": "energydata_complete.csv.gz",
        "columns": "Appliances,lights,T1,RH_1,T2,RH_2",
        "window": 100,
    },
    "metro": {
        "path": "Metro_Interstate_Traffic_Volume.csv.gz",
        "columns": "temp,rain_1h,clouds_all,traffic_volume",
    },
}


class Budget(NamedTuple):
    about: str
    models: int  # of each method, from different seeds
    draws: int  # sets of samples from each, each with judges of its own
    windows: int  # in a set
    judge_steps: int
    departures: bool  # whether the FETSGAN variants take their authors' changes
    settings: dict[str, Any]


BUDGETS = {
    "paper": Budget(
        "The paper's protocol: 1,000 epochs, three models a method, five sets of samples each.",
        3,
        5,
        4096,
        10_000,
        False,
        {},
    ),
    "cpu": Budget(
        "Reduced from the paper's protocol: 2.5 minutes for every method, compilation included, "
        "in place of 1,000 epochs; one model and two sets of 2,048 samples, in place of three and "
        "five; judges of 300 steps. The FETSGAN variants take their authors' departures.",
        1,
        2,
        2048,
        300,
        True,
        {"train.minutes": 2.5},
    ),
    "seconds": Budget(
        "A few steps of tiny networks, to try the command. The figures mean nothing.",
        1,
        1,
        64,
        2,
        True,
        {
            "train.steps": 6,
            "train.batch_size": 8,
            "train.log_every": 1,
            "fetsgan.width": 8,
            "fetsgan.layers": 1,
            "timegan.width": 4,
            "timegan.layers": 1,
        },
    ),
}


def config_for(budget: Budget, folder: Path, data_set: str, method: str, seed: int) -> ConfigDict:
    departs = budget.departures and method.startswith("fetsgan")
    config = (
        default_config()
        if method == "default"
        else departures_config()
        if departs
        else paper_config()
    )
    config.update(method=method, seed=seed)
    config.data.update(DATA_SETS[data_set])
    if config.data.path:
        config.data.path = str(folder / config.data.path)
    config.update_from_flattened_dict(budget.settings)
    return config
