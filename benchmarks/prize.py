"""The MOSTLY AI Prize's sequential table, scored by its own judge, beside mostlyai-engine.

    python benchmarks/prize.py --data FOLDER --peer-python PYTHON [--factors 1 10]

`--peer-python` has mostlyai-qa, in an environment of its own. With mostlyai-engine there too, that
is trained for each of `--factors` times our time.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ID = "group_id"
# Both take the training file, the holdout and the sample's path.
JUDGE = f"""
import sys, pandas as pd
from mostlyai import qa
real, holdout, sample = map(pd.read_csv, sys.argv[1:4])
_, found = qa.report(
    syn_tgt_data=sample, trn_tgt_data=real, hol_tgt_data=holdout, tgt_context_key="{ID}",
    max_sample_size_embeddings=int(sys.argv[4]), report_path=sys.argv[3] + ".html",
)
print(found.accuracy.overall, "|", found.distances.dcr_share)
"""
ENGINE = f"""
import sys, pandas as pd
from mostlyai.engine import TabularARGN
real = pd.read_csv(sys.argv[1])
model = TabularARGN(tgt_context_key="{ID}", max_training_time=float(sys.argv[4]) / 60)
model.fit(real)
model.sample(real["{ID}"].nunique()).to_csv(sys.argv[3], index=False)
"""


def seconds(*commands: list) -> float:
    began = time.perf_counter()
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("data"), help="folder of the data sets")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--factors", nargs="*", type=float, default=[1, 10])
    parser.add_argument("--embeddings", type=int, default=2000, help="groups, for dcr_share")
    given = parser.parse_args()
    real, holdout = (given.data / f"prize/sequential-{x}.csv.gz" for x in ("training", "holdout"))
    with tempfile.TemporaryDirectory() as folder:
        model, sample = Path(folder, "model"), Path(folder, "sample.csv")

        def peer(code: str, last: float) -> list:
            return [given.peer_python, "-c", code, real, holdout, sample, str(last)]

        def show(name: str, taken: float) -> None:
            scores = subprocess.check_output(peer(JUDGE, given.embeddings), text=True)
            print(f"| {name} | {taken:.0f} | {scores.splitlines()[-1]} |", flush=True)

        fetsgan = [sys.executable, "-m", "fetsgan_jax.cli"]
        ours = seconds(
            [*fetsgan, "fit", real, "--id", ID, "--out", model],
            [*fetsgan, "sample", model, "--out", sample],
        )
        print("| Generator | Seconds | Accuracy | dcr_share |\n|---|---|---|---|")
        show("Ours", ours)
        for factor in given.factors:
            show(f"mostlyai-engine, {factor:g}x", seconds(peer(ENGINE, factor * ours)))


if __name__ == "__main__":
    main()
