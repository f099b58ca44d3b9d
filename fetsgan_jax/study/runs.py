"""Trains and scores each model of the study, and tabulates what is done."""

import itertools
import json
import sys
from pathlib import Path

import jax
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax.api import train_model
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting.builtin import load_table
from fetsgan_jax.fitting.generator import GeneratorTask
from fetsgan_jax.io.files import atomic
from fetsgan_jax.model import Model
from fetsgan_jax.storage.loading import load
from fetsgan_jax.study import figures
from fetsgan_jax.study.plan import DATA_SETS, METHODS, Budget, config_for
from fetsgan_jax.study.scores import real_scores, sample_scores
from fetsgan_jax.study.tables import write_table
from fetsgan_jax.study.waves import tabulate_waves

SCORES = {
    "discriminative": "Discriminative",
    "unseen": "On unseen stretches",
    "mae_1_step": "1 step",
    "mae_3_step": "3 steps",
    "mae_5_step": "5 steps",
}
FLOOR = "real"  # the folder of real data's own scores, beside those of the methods


def run_study(
    budget: Budget, folder: Path, out: Path, sets: list[str], methods: list[str], seeds: range
) -> str:
    """Trains and scores what `out` lacks. Gives the tables of all its runs, as Markdown."""
    for name in sets:
        if "path" in DATA_SETS[name] and not (path := folder / DATA_SETS[name]["path"]).is_file():
            raise InputError(f"There is no {path}. Name its folder with --data, or choose --sets.")
    for seed, name, method in itertools.product(seeds, sets, methods):
        config, workdir = config_for(budget, folder, name, method, seed), out / name
        if not (workdir / f"{method}-{seed}" / "scores.json").exists():
            print(f"{METHODS[method]} on {name}, seed {seed}.", file=sys.stderr)
            _run(budget, config, workdir / f"{method}-{seed}")
            jax.clear_caches()  # no program is needed twice
        if not (workdir / f"{FLOOR}-0" / "scores.json").exists():
            _score_real_data(budget, config, workdir / f"{FLOOR}-0")
    figures.draw(budget, folder, out)
    return f"{tabulate(budget, out)}\n{tabulate_waves(out)}"


def _run(budget: Budget, config: ConfigDict, workdir: Path) -> None:
    table = load_table(config)
    if not (workdir / "model").exists():
        train_model(GeneratorTask(table), config, workdir).save(workdir / "model")
    model = load(workdir / "model", {"generator": Model})
    facts = model.training | {"parameters": model.parameter_count}
    draws = [
        facts | sample_scores(table, model.windows(budget.windows, draw), budget.judge_steps, draw)
        for draw in range(budget.draws)
    ]
    _write_scores(workdir, draws)


def _score_real_data(budget: Budget, config: ConfigDict, workdir: Path) -> None:
    table, window = load_table(config), config.data.window
    draws = [
        real_scores(table, window, budget.windows, budget.judge_steps, draw)
        for draw in range(budget.draws * budget.models)
    ]
    _write_scores(workdir, draws)


def _write_scores(workdir: Path, draws: list[dict]) -> None:
    with atomic(workdir / "scores.json") as file:
        file.write(json.dumps(draws).encode())


def tabulate(budget: Budget, out: Path) -> str:
    """Writes Table 1 of the finished runs in `out` as CSV, Markdown and LaTeX."""
    labels = METHODS | {FLOOR: "Real against real"}
    draws = pd.DataFrame(
        {"data": name, "method": label, "run": path.parent.name, **draw}
        for name, (method, label) in itertools.product(DATA_SETS, labels.items())
        for path in sorted((out / name).glob(f"{method}-*/scores.json"))
        for draw in json.loads(path.read_text())
    )
    groups = draws.groupby(["data", "method"], sort=False)
    means = groups[[*SCORES, "parameters", "steps"]].mean()
    means["models"] = groups["run"].nunique().where(means["steps"].notna())
    spreads = groups[list(SCORES)].std()
    means.join(spreads.add_suffix("_std")).round(5).to_csv(out / "table1.csv")
    shown = pd.DataFrame(
        {label: means[name].map("{:.3f}".format) for name, label in SCORES.items()}
    )
    for name in ("discriminative", "unseen"):
        shown[SCORES[name]] += spreads[name].map(lambda x: f" ± {x:.3f}" if pd.notna(x) else "")
    for name in ("parameters", "steps", "models"):
        shown[name.title()] = means[name].map(lambda x: f"{x:,.0f}" if pd.notna(x) else "")
    shown = shown.rename_axis(["Data", "Method"]).reset_index()
    return write_table(shown, budget.about, out / "table1")
