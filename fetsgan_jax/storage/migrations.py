"""Brings the description of anything that an earlier release stored to today's format.

Each step takes one released format to the next. Its constants are that release's, written out
here, and never follow today's defaults.
"""

from collections.abc import Callable
from typing import Any

Description = dict[str, Any]

# What format 1 fixed in its code, and format 2 stores as settings.
_FORMAT_1_CONSTANTS: dict[str, dict[str, Any]] = {
    "data": {"panel": "", "across": False, "public": ""},
    "fetsgan": {
        "mean_over_channels": False,
        "fooling_weight": 1.0,
        "linear_output": False,
        "head_sees_code": False,
        "encoder_head_layers": 0,
        "sudden_decay": False,
    },
    "rcgan": {"noise_size": 5},
    "shapes": {"width": 192, "latent_size": 8, "prior_width": 64, "prior_knots": 12},
    "augment": {"width": 128, "noise_size": 16, "rank": 6, "paper_width": 256},
}
_FORMAT_1_SHAPES_ABOVE = 0.45
_FORMAT_1_DYNAMICS = (
    "persistence",
    "step_sizes",
    "step_limits",
    "repeats",
    "contrasts",
    "history",
    "traits",
)
FORMAT_1_STREAMS = "streams of format 1"  # the method whose decoder is in `format_1`


def _from_format_1(stored: Description) -> Description:
    stored["arrays"] = "arrays"
    if "identity" in stored:
        return _checkpoint_from_format_1(stored)
    config = stored["config"]
    for section, constants in _FORMAT_1_CONSTANTS.items():
        config[section] = constants | config.get(section, {})
    if stored.get("kind") == "augmenter":
        config["train"] = {"batch_size": 32, "learning_rate": 1e-3}  # it stored none
        return stored
    return _generator_from_format_1(stored)


def _generator_from_format_1(stored: Description) -> Description:
    if stored["config"]["method"] == "default":
        shapes = stored["profile"]["compressible"] > _FORMAT_1_SHAPES_ABOVE
        stored["config"]["method"] = "shapes" if shapes else "streams"
    dynamics = {name: stored["profile"].pop(name) for name in _FORMAT_1_DYNAMICS}
    if stored["config"]["method"] == "streams":
        stored["config"]["method"], stored["dynamics"] = FORMAT_1_STREAMS, dynamics
    schema = stored.pop("layout")
    schema["options"]["down"] = True  # it never read a wide table as series
    schema["time_grid"] = schema.pop("rhythm")
    schema["rules"]["limits"] = [{"low": a, "high": b} for a, b in schema["rules"]["limits"]]
    stored["clock"]["time_grid"] = stored["clock"].pop("rhythm")
    return stored | {"kind": "generator", "schema": schema}


def _checkpoint_from_format_1(stored: Description) -> Description:
    for section, constants in _FORMAT_1_CONSTANTS.items():
        stored["identity"] |= {f"config.{section}.{name}": x for name, x in constants.items()}
    if stored["identity"]["config.method"] in ("default", "streams", "augment"):  # since changed
        stored["identity"]["config.method"] = "the default of format 1"
    # The paper's configs have changed this setting, and a run ends as it began.
    return stored | {"kind": "checkpoint", "began_in": 1, "pinned": ["fetsgan.mean_losses"]}


MIGRATIONS: dict[int, Callable[[Description], Description]] = {1: _from_format_1}
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrated(description: Description) -> Description:
    """The description as this release would have written it."""
    for version in range(description["format_version"], FORMAT_VERSION):
        description = MIGRATIONS[version](description) | {"format_version": version + 1}
    return description
