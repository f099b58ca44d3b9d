"""Which methods run on which data, and for how long."""

from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from fetsgan_jax.config import default_config, paper_config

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
LONG_SETS = ("energy", "metro")  # where 1,000 epochs are over 150,000 steps


class Budget(NamedTuple):
    about: str
    models: int  # of each method, from different seeds
    draws: int  # sets of samples from each, each with judges of its own
    windows: int  # in a set
    judge_steps: int
    settings: dict[str, Any]  # of the paper's methods; our default keeps its own
    default_steps: int = 0  # 0 leaves them to the recipe
    long_set_steps: int = 0  # in place of the epochs on `LONG_SETS`; TimeGAN keeps its schedule


BUDGETS = {
    "paper": Budget(
        "The paper's protocol: 1,000 epochs, three models a method, five sets of samples each.",
        models=3,
        draws=5,
        windows=4096,
        judge_steps=10_000,
        settings={},
    ),
    "reduced": Budget(
        "The paper's 1,000 epochs on sines and stocks, 12,000 steps on energy and metro, and "
        "TimeGAN's full schedule on all. Two sets of 2,048 samples from each model, and judges "
        "of 1,000 steps.",
        models=3,
        draws=2,
        windows=2048,
        judge_steps=1000,
        settings={},
        long_set_steps=12_000,
    ),
    "cpu": Budget(
        "Reduced from the paper's protocol: 6,000 steps in place of 1,000 epochs, TimeGAN's full "
        "30,000, and batches of 64. One model a method, two sets of 2,048 samples from it, and "
        "judges of 1,000 steps.",
        models=1,
        draws=2,
        windows=2048,
        judge_steps=1000,
        settings={"train.batch_size": 64, "train.steps": 6000},
    ),
    "seconds": Budget(
        "A few steps of tiny networks, to try the command. The figures mean nothing.",
        models=1,
        draws=1,
        windows=64,
        judge_steps=2,
        settings={
            "train.steps": 6,
            "train.batch_size": 8,
            "train.log_every": 1,
            "fetsgan.width": 8,
            "fetsgan.layers": 1,
            "timegan.width": 4,
            "timegan.layers": 1,
            "timegan.iterations": 6,
        },
        default_steps=6,
    ),
}


def config_for(budget: Budget, folder: Path, data_set: str, method: str, seed: int) -> ConfigDict:
    """The settings of one run. `folder` holds the data sets."""
    if method == "default":
        config = default_config()
        config.train.steps = budget.default_steps
    else:
        config = paper_config()
        config.update_from_flattened_dict(budget.settings)
        if method == "timegan":
            config.train.steps = 0  # its own schedule
        elif data_set in LONG_SETS and budget.long_set_steps:
            config.train.steps = budget.long_set_steps
    config.update(method=method, seed=seed)
    config.data.update(DATA_SETS[data_set])
    if config.data.path:
        config.data.path = str(folder / config.data.path)
    return config
