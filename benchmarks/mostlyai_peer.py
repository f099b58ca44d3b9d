"""Trains mostlyai-engine on windows: python mostlyai_peer.py REAL.npy OUT.npy SECONDS COUNT

It runs in a process of its own, as the package may need its own environment. It prints the
seconds that fitting took.
"""

import sys
import time

import numpy as np
import pandas as pd
from mostlyai.engine import TabularARGN


def main(real_path: str, out_path: str, seconds: str, count: str) -> None:
    real = np.load(real_path)
    windows, steps, channels = real.shape
    columns = [f"c{i}" for i in range(channels)]
    table = pd.DataFrame(real.reshape(-1, channels), columns=columns)
    table["window"] = np.repeat(np.arange(windows), steps)
    model = TabularARGN(
        tgt_context_key="window", max_training_time=float(seconds) / 60, random_state=0
    )
    start = time.perf_counter()
    model.fit(table)
    elapsed = time.perf_counter() - start
    groups = (
        rows[columns].to_numpy(float) for _, rows in model.sample(int(count)).groupby("window")
    )
    np.save(out_path, [x for x in groups if len(x) == steps and np.isfinite(x).all()])
    print(elapsed)


if __name__ == "__main__":
    main(*sys.argv[1:])
