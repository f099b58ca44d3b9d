"""Trains and scores each model of the study, and tabulates what is done."""

import itertools
import json
import sys
from pathlib import Path

import jax
import pandas as pd
from ml_collections import ConfigDict

from fetsgan_jax.checking import real_windows
from fetsgan_jax.data.sources import load_table
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.published import paper_scores
from fetsgan_jax.files import atomic
from fetsgan_jax.fitting import fit_table
from fetsgan_jax.study import figures
from fetsgan_jax.study.plan import DATA_SETS, METHODS, Budget, config_for
from fetsgan_jax.study.tables import write_table

SCORES = {
    "discriminative": "Discriminative",
    "mae_1_step": "1 step",
    "mae_3_step": "3 steps",
    "mae_5_step": "5 steps",
}


def run_study(budget: Budget, folder: Path, out: Path, sets: list[str], methods: list[str]) -> str:
    """Gives the table as Markdown. It has every finished run in `out`."""
    for name in sets:
        if "path" in DATA_SETS[name] and not (path := folder / DATA_SETS[name]["path"]).is_file():
            raise InputError(f"There is no {path}. Name its folder with --data, or choose --sets.")
    for seed, name, method in itertools.product(range(budget.models), sets, methods):
        if not (out / name / f"{method}-{seed}" / "scores.json").exists():
            print(f"{METHODS[method]} on {name}, seed {seed}.", file=sys.stderr)
            _run(
                budget,
                config_for(budget, folder, name, method, seed),
                out / name / f"{method}-{seed}",
            )
            jax.clear_caches()  # no program is needed twice
    figures.draw(budget, folder, out)
    return tabulate(budget, out)


def _run(budget: Budget, config: ConfigDict, workdir: Path) -> None:
    table = load_table(config)
    model = fit_table(table, config, workdir)
    model.save(workdir / "model", force=True)
    real = real_windows(table.layout, table.rows, config.data.window, at_most=budget.windows)
    draws = [
        paper_scores(real, model.windows(budget.windows, seed=draw), 1, budget.judge_steps, draw)
        for draw in range(budget.draws)
    ]
    facts = model.training | {"parameters": model.parameter_count}
    with atomic(workdir / "scores.json") as file:
        file.write(
            json.dumps(
                [facts | {name: float(x[0]) for name, x in draw.items()} for draw in draws]
            ).encode()
        )


def tabulate(budget: Budget, out: Path) -> str:
    draws = pd.DataFrame(
        {"data": name, "method": label, **draw}
        for name, (method, label) in itertools.product(DATA_SETS, METHODS.items())
        for path in sorted((out / name).glob(f"{method}-*/scores.json"))
        for draw in json.loads(path.read_text())
    )
    groups = draws.groupby(["data", "method"], sort=False)
    means, spreads = (
        groups[[*SCORES, "parameters", "steps", "seconds"]].mean(),
        groups[list(SCORES)].std(),
    )
    means.join(spreads.add_suffix("_std")).round(5).to_csv(out / "table1.csv")
    shown = pd.DataFrame(
        {label: means[name].map("{:.3f}".format) for name, label in SCORES.items()}
    )
    shown["Discriminative"] += spreads["discriminative"].map(lambda x: f" ± {x:.3f}" * pd.notna(x))
    for name in ("parameters", "steps", "seconds"):
        shown[name.title()] = means[name].map("{:,.0f}".format)
    shown = shown.rename_axis(["Data", "Method"]).reset_index()
    return write_table(shown, budget.about, out / "table1")
