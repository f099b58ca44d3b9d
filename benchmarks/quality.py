"""The default recipe's training time and scores on each data set, over several seeds.

    python benchmarks/quality.py --data FOLDER [CASE ...] [--seeds 3] [--without PART ...]

The first seed compiles from an empty cache. Medians follow the seeds.
`--without` repeats it all with a part taken out.
"""

import argparse

import cases
import measures
import pandas as pd
from ablations import WITHOUT

from fetsgan_jax.fitting.builtin import load_table
from fetsgan_jax.model import Model
from fetsgan_jax.schema.table import Table

GRU_JUDGED = {"stocks": 0, "energy28": 0, "energy6_long": 1000}  # steps of the paper's judge


def score(name: str, table: Table, model: Model, options: argparse.Namespace) -> measures.Scores:
    if "label" in table.rows.values:
        test = options.data / cases.CASES[name]["path"].replace("_TRAIN", "_TEST")
        return measures.class_scores(table, test, model, model.synthesizer.config.seed)
    samples = model.windows(measures.SAMPLES, seed=model.synthesizer.config.seed)
    if name == "sines":
        return measures.sine_scores(samples) | {"anchor_share": measures.anchor_share(model)}
    judge = options.judge if samples[0].size < 500 else None  # its features grow with the square
    scores = measures.window_scores(table, samples, judge)
    if name in GRU_JUDGED and options.repeats:
        scores["discriminative"] = measures.discriminative(
            table, samples, options.repeats, GRU_JUDGED[name]
        )
        if GRU_JUDGED[name]:
            scores["purged"] = measures.purged(table, samples, options.repeats, GRU_JUDGED[name])
            scores["flawless"] = measures.flawless(table, model, options.repeats, GRU_JUDGED[name])
    if name == "stocks":
        scores["reconstruction_ratio"] = measures.reconstruction_ratio(table, model)
    return scores if options.quick else scores | measures.long_run_scores(table, model)


def show(label: str, scores: measures.Scores) -> None:
    print(
        f"{label}:", ", ".join(f"{name} {value:.4g}" for name, value in scores.items()), flush=True
    )


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases.CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--without", nargs="+", default=["nothing"], choices=list(WITHOUT))
    parser.add_argument("--quick", action="store_true", help="cached, no long series, no floor")
    options = parser.parse_args()
    for name in options.cases:
        config = cases.case_config(name, options.data)
        table = load_table(config)
        for part in options.without:
            runs, label = [], name if part == "nothing" else f"{name} without {part}"
            for config.seed in range(options.seeds):
                with WITHOUT[part]():
                    cold = not runs and not options.quick
                    model, seconds = cases.timed_fit(table, config, cold=cold)
                    timing = {"cold_seconds" if cold else "cached_seconds": seconds}
                    runs.append(timing | score(name, table, model, options))
                show(f"{label}, seed {config.seed}", runs[-1])
            show(f"{label}, median", pd.DataFrame(runs).median().to_dict())
        if name in GRU_JUDGED and options.repeats and not options.quick:
            found = measures.floor(table, config.data.window, options.repeats, GRU_JUDGED[name])
            show(f"{name}, real against real", {"discriminative": found})


if __name__ == "__main__":
    main()
