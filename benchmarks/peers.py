"""Quality against training seconds: the default, the paper's model, and other generators.

    python benchmarks/peers.py --data FOLDER [--case stocks] [--samples FILE.npy ...]

mostlyai-engine runs where `--peer-python` has it installed, for each of `--factors` times the
default's time, and the paper's model for each of `--paper-factors`.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cases
import measures
import numpy as np
from measures import SAMPLES, real_windows
from scipy import stats

from fetsgan_jax.config import departures_config
from fetsgan_jax.fitting.builtin import load_table
from fetsgan_jax.schema.table import Table

BLOCK = 6
Entry = tuple[str, float, np.ndarray]  # name, seconds, samples


def gaussian_copula(real: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    flat = real.reshape(len(real), -1)
    scores = stats.norm.ppf(stats.rankdata(flat, axis=0) / (len(flat) + 1))
    drawn = rng.multivariate_normal(np.zeros(flat.shape[1]), np.cov(scores.T), SAMPLES)
    columns = [np.quantile(x, u) for x, u in zip(flat.T, stats.norm.cdf(drawn).T, strict=True)]
    return np.transpose(columns).reshape(-1, *real.shape[1:])


def block_bootstrap(real: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blocks of real changes (relative ones in positive columns), from a real first row."""
    positive, steps = real.min((0, 1)) > 0, real.shape[1]
    levels = np.where(positive, np.log(np.where(positive, real, 1)), real)
    picks = rng.integers(len(real), size=(SAMPLES, -(-steps // BLOCK)))
    changes = np.diff(levels[:, : BLOCK + 1], axis=1)[picks].reshape(SAMPLES, -1, real.shape[2])
    paths = np.concatenate([levels[picks[:, 0], :1], changes], 1).cumsum(1)[:, :steps]
    return np.where(positive, np.exp(np.where(positive, paths, 0)), paths)


def mostlyai(python: str, real: np.ndarray, seconds: float) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "real.npy"), Path(folder, "samples.npy")
        np.save(given, real)
        script = Path(__file__).with_name("mostlyai_peer.py")
        command = [python, script, given, made, str(seconds), str(SAMPLES)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return float(printed.split()[-1]), np.load(made)


def entries(table: Table, options) -> Iterator[Entry]:
    config = cases.case_config(options.case, options.data)
    real = real_windows(table, config.data.window, at_most=table.schema.rows)
    for steps in (600, 0):
        config.train.steps = steps
        model, budget = cases.timed_fit(table, config)
        yield f"default, {steps or 'all'} steps", budget, model.windows(SAMPLES)
    for generator in (gaussian_copula, block_bootstrap):
        start = time.perf_counter()
        samples = generator(real, np.random.default_rng(0))
        yield generator.__name__.replace("_", " "), time.perf_counter() - start, samples
    for path in options.samples:
        yield path.name, np.nan, np.load(path)

    config = cases.case_config(options.case, options.data, departures_config)
    timings = []
    for config.train.steps in (100, 400):
        timings.append(cases.timed_fit(table, config)[1])
    per_step = (timings[1] - timings[0]) / 300
    for factor in options.paper_factors:
        config.train.steps = max(100 + int((factor * budget - timings[0]) / per_step), 1)
        model, seconds = cases.timed_fit(table, config)
        yield f"paper model with departures, {factor:g}x", seconds, model.windows(SAMPLES)

    find = "import importlib.metadata as m; m.version('mostlyai-engine')"
    if subprocess.run([options.peer_python, "-c", find], capture_output=True).returncode:
        print(f"mostlyai-engine is not installed for {options.peer_python}.", file=sys.stderr)
        return
    for factor in options.factors:
        yield f"mostlyai-engine, {factor:g}x", *mostlyai(options.peer_python, real, factor * budget)


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--case", default="stocks", choices=["stocks", "energy6", "metro"])
    parser.add_argument(
        "--samples", nargs="+", type=Path, default=[], help="[windows, steps, columns]"
    )
    parser.add_argument("--factors", nargs="*", type=float, default=[1, 10])
    parser.add_argument("--paper-factors", nargs="*", type=float, default=[1])
    parser.add_argument("--peer-python", default=sys.executable)
    options = parser.parse_args()
    table = load_table(cases.case_config(options.case, options.data))
    for row, (name, seconds, samples) in enumerate(entries(table, options)):
        scores = measures.window_scores(table, samples, options.judge)
        scores["discriminative"] = measures.discriminative(table, samples, options.repeats)
        if row == 0:
            print(
                "| Generator | Seconds |",
                " | ".join(scores),
                "|\n" + "|---" * (len(scores) + 2) + "|",
            )
        print(
            f"| {name} | {seconds:.0f} |",
            " | ".join(f"{v:.3f}" for v in scores.values()),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
