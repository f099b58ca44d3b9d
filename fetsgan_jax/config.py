"""Defaults for every setting, and the checks on their values.

They live in the package so that a config file loads from any directory.
"""

import math
import numbers

from ml_collections import ConfigDict

from fetsgan_jax.errors import InputError, require_type


def default_config() -> ConfigDict:
    """Locked, so that a misspelt key fails where it is set. See docs/configuration.md."""
    return ConfigDict(
        {
            "method": "default",
            "seed": 0,
            "data": {
                "path": "",
                "builtin": "",
                "columns": "",
                "time": "",
                "id": "",
                "panel": "",
                "across": False,
                "public": "",
                "static": "",
                "categories": "",
                "missing": "",
                "date_order": "",
                "decimal": "",
                "encoding": "",
                "sheet": "",
                "rules": "",
                "drop_rules": "",
                "holdout": 0.0,
                "holdout_within_series": True,
                "window": 24,
                "min_window": 0,
            },
            "train": {
                "steps": 0,
                "minutes": 0.0,
                "batch_size": 32,
                "learning_rate": 1e-3,
                "log_every": 20,
                "progress": True,
                "tensorboard": True,
                "checkpoint_seconds": 30.0,
            },
            "fetsgan": {
                "epochs": 1000,
                "width": 64,
                "layers": 3,
                "latent_size": 4,
                "noise_size": 4,
                "threshold": 0.1,
                "reconstruction_weight": 10.0,
                "feature_weight": 1.0,
                "latent_critic_width": 64,
                "latent_critic_layers": 3,
                # Off in the paper, on in its authors' code.
                "judge_prior_samples": False,
                "mean_losses": False,
                "latent_sets_state": False,
                "noise_at_head": False,
                "critic_head_sees_input": False,
                "critic_input_noise": 0.0,
                "latent_critic_dropout": 0.0,
                "critic_rate_ratio": 1.0,
                "mean_over_channels": False,
                "fooling_weight": 1.0,
                "linear_output": False,
                "head_sees_code": False,
                "encoder_head_layers": 0,
                "sudden_decay": False,
            },
            "streams": {"width": 64},
            "rcgan": {"noise_size": 5},
            "shapes": {"width": 192, "latent_size": 8, "prior_width": 64, "prior_knots": 12},
            "timegan": {"width": 24, "layers": 3, "iterations": 10_000},
            "augment": {
                "channels": 3,
                "label": "",
                "epochs": 15,
                "width": 128,
                "noise_size": 16,
                "rank": 6,
                "paper_width": 256,
            },
            "evaluation": {"samples": 4096, "repeats": 2, "judge_steps": 500, "show_real": False},
        }
    ).lock()


def paper_config() -> ConfigDict:
    """FETSGAN as published, with its sums over steps read as means, and longer-trained judges.

    FAT takes one step's error. Beside it, an adversarial loss that is summed over 100 steps has
    100 times the weight, and the autoencoder never learns to reconstruct.
    """
    config = default_config()
    config.method = "fetsgan"
    config.fetsgan.mean_losses = True
    config.train.batch_size = 128
    config.evaluation.judge_steps = 2000
    return config


def departures_config() -> ConfigDict:
    """The paper's sizes, with the changes by which its authors' code trains more reliably."""
    config = paper_config()
    config.train.update(batch_size=64, learning_rate=2e-3)
    config.fetsgan.update(
        judge_prior_samples=True,
        latent_sets_state=True,
        noise_at_head=True,
        critic_head_sees_input=True,
        critic_input_noise=0.02,
        critic_rate_ratio=0.8,
    )
    return config


def authors_config() -> ConfigDict:
    """The authors' code: all of its departures from the paper, and its sizes."""
    config = departures_config()
    config.train.batch_size = 128
    config.fetsgan.update(
        epochs=10_000,
        layers=2,
        latent_size=5,
        noise_size=5,
        latent_critic_width=500,
        latent_critic_layers=4,
        latent_critic_dropout=0.1,
        mean_over_channels=True,
        fooling_weight=2.0,
        linear_output=True,
        head_sees_code=True,
        encoder_head_layers=1,
        sudden_decay=True,
    )
    return config


def augment_config() -> ConfigDict:
    config = default_config()
    config.method = "augment"
    return config


def multichannel_config() -> ConfigDict:
    """The multichannel GAN as published. The rate is the generator's."""
    config = default_config()
    config.method = "multichannel"
    config.train.update(batch_size=8, learning_rate=0.008)
    return config


# These may change between sittings of one run. The data counts by its content, not its path.
FREE_ON_RESUME = (
    "evaluation.",
    "data.path",
    "train.log_every",
    "train.progress",
    "train.tensorboard",
    "train.checkpoint_seconds",
)
HOLDOUT = 0.06  # the share of the data that `fit` keeps for its closing check
MAX_CHANNELS = 256
MAY_BE_ZERO = (
    "seed",
    "window",
    "holdout",
    "minutes",
    "train.steps",
    "weight",
    "input_noise",
    "dropout",
    "head_layers",
    "repeats",
    "checkpoint_seconds",
)


def flatten(config: ConfigDict) -> dict[str, object]:
    """Settings by their dotted names, as the command line spells them."""
    flat: dict[str, object] = {}
    for name, value in config.items():
        if isinstance(value, ConfigDict):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def identity(fingerprint: str, config: ConfigDict) -> dict[str, object]:
    """What a run is a function of."""
    return {"the data's fingerprint": fingerprint[:16]} | {
        f"config.{name}": value
        for name, value in flatten(config).items()
        if not name.startswith(FREE_ON_RESUME)
    }


def check_seed(seed: int) -> None:
    require_type("The seed", seed, numbers.Integral, "a whole number")
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed}. Choose one from 0 to 2**32 - 1.")


def user_config(
    window: int | None,
    minutes: float | None,
    steps: int | None,
    seed: int,
    channels: int | None = None,
) -> ConfigDict:
    """The settings of `fit`, from its options. With `channels`, those of `augment fit`."""
    require_type("minutes", minutes, numbers.Real | None, "a number")
    for name, value in {"steps": steps, "window": window, "channels": channels}.items():
        require_type(name, value, numbers.Integral | None, "a whole number")
    for name, size, above in (("minutes", minutes, 0), ("steps", steps, 0), ("window", window, 1)):
        if size is not None and not size > above:
            raise InputError(f"{name} is {size}. Give more than {above}, or leave it out.")
    check_seed(seed)
    config = default_config()
    if channels is not None:
        config.method, config.augment.channels = "augment", int(channels)
    config.seed = int(seed)
    config.data.update(window=int(window or 0), holdout=HOLDOUT, holdout_within_series=False)
    config.train.update(minutes=float(minutes or 0), steps=int(steps or 0))
    check(config)
    return config


def check(config: ConfigDict) -> None:
    for name, value in flatten(config).items():
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        may_be_zero = name.endswith(MAY_BE_ZERO)
        if not math.isfinite(value) or value < 0 or (value == 0 and not may_be_zero):
            wanted = "zero or more" if may_be_zero else "more than zero"
            raise InputError(f"config.{name} is {value}. Set it to {wanted}.")
    check_seed(config.seed)
    if not 2 <= (channels := config.augment.channels) <= MAX_CHANNELS:
        raise InputError(f"Cannot make {channels} channels. Ask for 2 to {MAX_CHANNELS}.")
    if config.fetsgan.latent_critic_dropout >= 1:
        raise InputError("config.fetsgan.latent_critic_dropout is a share. Set it below 1.")
    if config.data.window == 1:
        raise InputError(f"config.data.window is {config.data.window}. Set it to 2 or more.")
    if config.data.holdout > 0.5:
        raise InputError("config.data.holdout is a share of the data. Set it to 0.5 or less.")
    if config.train.steps and config.train.minutes:
        raise InputError("The budget is set in steps and in minutes. Give one of them.")
    if config.data.min_window > config.data.window:
        raise InputError(
            f"config.data.min_window ({config.data.min_window}) is above config.data.window "
            f"({config.data.window}). Lower it, or set it to 0 for windows of one length."
        )
