"""Seconds and peak memory of every command and Python call, as whole processes.

    python benchmarks/sweep.py [INPUT ...] [--only WORD ...]

Cold has an empty compilation cache; warm is the same again. The inputs are made here. The last
four are at the stated limits, and are only inspected, fitted and sampled, once.
"""

import argparse
import multiprocessing
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INPUTS = {  # rows, columns, entities, and options
    "small": (2_000, 5, 1, ""),
    "large": (1_000_000, 10, 1, ""),
    "rows": (10_000_000, 10, 1, ""),
    "columns": (5_000, 500, 1, ""),
    "window": (50_000, 5, 1, "--window 2000"),
    "entities": (2_000_000, 5, 100_000, "--id who"),
}
COMMANDS = [
    "--help",
    "inspect data.csv {reading}",
    "fit data.csv --out model --force {reading} {fitting}",
    "sample model --out sample.parquet --force",
    "sample model --count 4000 --length 250 --out paths.parquet --force",
    "sample model --length 1000000 --out long.parquet --force",
    "sample model --length 10000000 --out long.parquet --force",
    "evaluate data.csv sample.parquet --out report.html --force",
    "augment fit labelled.npy --label c0 --out augmenter --force",
    "augment apply augmenter labelled.npy --out channels.npy --force",
]
CALLS = [
    "inspect('data.csv')",
    "fit('data.csv')",
    "load('model').sample()",
    "load('model').decode(load('model').encode('data.csv'))",
    "evaluate('data.csv', 'sample.parquet')",
    "augment.apply('augmenter', 'labelled.npy')",
]
EXPERIMENT = f"--config={Path(__file__).resolve().parents[1]}/configs/stocks.py"


def write_inputs(folder: Path, rows: int, columns: int, entities: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    from scipy.signal import lfilter

    rng, minutes = np.random.default_rng(0), np.arange(rows) % (rows // entities)
    shared = rng.normal(size=rows) + np.sin(2 * np.pi * minutes / 1440) / 4
    table = {"time": np.datetime64("2020-01-01", "s") + 60 * minutes}
    table |= {"who": np.arange(rows) // (rows // entities)} if entities > 1 else {}
    for i in range(columns):
        table[f"x{i}"] = 50 + lfilter([1], [1, -0.9], shared + rng.normal(size=rows))
        table[f"x{i}"] = table[f"x{i}"].round(2)
    pyarrow.csv.write_csv(pa.table(table), folder / "data.csv")
    classes = np.arange(max(min(rows, 10**6) // 100, 200))[:, None] % 5
    walks = (rng.normal(size=(len(classes), 100)) + classes / 4).cumsum(1)
    np.save(folder / "labelled.npy", np.hstack([classes, walks]))


def timed(arguments: list[str], folder: Path, cache: str) -> str:
    began, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": cache}
    arguments = [x.replace("WORKDIR", tempfile.mkdtemp(dir=folder)) for x in arguments]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        return f"failed: {(folder / 'log').read_text()[-300:]!r}"
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time.perf_counter() - began:.1f} s, {peak:,.0f} MiB"


def sweep(name: str, only: list[str], folder: Path) -> None:
    *sizes, options = INPUTS[name]
    # Apart, as a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write_inputs, args=(folder, *sizes))
    writer.start()
    writer.join()
    usual = name in ("small", "large")
    reading, fitting = (options, "") if name == "entities" else ("", options)
    commands = COMMANDS if usual else COMMANDS[1:4]
    lines = [" ".join(x.format(reading=reading, fitting=fitting).split()) for x in commands]
    cases = {f"fetsgan {x}": ["-m", "fetsgan_jax.cli", *shlex.split(x)] for x in lines}
    if usual:
        cases |= {call: ["-c", f"from fetsgan_jax import *; {call}"] for call in CALLS}
        settings = [EXPERIMENT, "--config.data.path=data.csv", "--workdir=WORKDIR"]
        cases["the experiment"] = ["-m", "fetsgan_jax.main", *settings]
    for label, arguments in cases.items():
        if not only or any(word in label for word in only):
            cache = tempfile.mkdtemp(dir=folder)
            found = [timed(arguments, folder, cache) for _ in range(1 + usual)]
            print(f"| {name} | {label} | {' | '.join(found)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("inputs", nargs="*", default=["small", "large"], help=", ".join(INPUTS))
    parser.add_argument("--only", nargs="+", default=[], help="cases that hold one of these")
    given = parser.parse_args()
    print("| Input | Call | Cold | Warm |\n|---|---|---|---|")
    for name in given.inputs:
        with tempfile.TemporaryDirectory() as folder:
            sweep(name, given.only, Path(folder))


if __name__ == "__main__":
    main()
