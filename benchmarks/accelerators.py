"""The seconds of a default fit and of its samples. Then the training throughput of one of the
paper's methods, against batch, length, device count and the precision of matrix products.

    python benchmarks/accelerators.py [--method fetsgan] [--batches 64 1024] [--windows 24 100]

It runs unchanged on GPUs, TPUs and CPU cores. Weights and sums stay float32 throughout.
"""

import argparse
import itertools
import time

import jax
import numpy as np

import fetsgan_jax
from fetsgan_jax import runtime
from fetsgan_jax.config import default_config
from fetsgan_jax.fitting.generator import GeneratorTask, prepare
from fetsgan_jax.runtime.cache import training_options
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.training.step import init_params, init_state, make_program

PRECISIONS = {"float32": "highest", "bfloat16": "BF16_BF16_F32"}
SECONDS = 2.0


def windows_per_second(method: str, batch: int, window: int, devices: list) -> float:
    """In the method's last phase, which is the adversarial one."""
    config, key = default_config(), jax.random.key(0)
    config.method, config.train.batch_size, config.data.window = method, batch, window
    rows = np.random.default_rng(0).normal(size=(20_000, 6))
    model, corpus = prepare(GeneratorTask(read_table(rows)).dataset, config)
    phase = model.method.phases[-1]._replace(steps=2**30, stopping=None)
    state = init_state(phase, init_params(model.method, corpus, key))
    state, corpus = runtime.devices.replicate((state, corpus), devices)
    program = make_program(phase, devices).lower(state, corpus, key, 1).compile(training_options())
    rates, steps = [], 2
    for _ in range(4):  # the first call sets up, and the second sizes the others
        began = time.perf_counter()
        state, _ = jax.block_until_ready(program(state, corpus, key, steps))
        rates.append(steps / (time.perf_counter() - began))
        steps = int(np.clip(SECONDS * rates[-1], 2, 1024))
    return batch * rates[-1]


def default_seconds() -> None:
    """A whole default fit and some samples, with compilation and then without."""
    rng = np.random.default_rng(0)
    prices = 100 * np.exp(
        (0.01 * (rng.normal(size=(2000, 5)) + rng.normal(size=(2000, 1)))).cumsum(0)
    )
    model = None
    calls = {
        "fit, 2,000 rows of 5 prices": lambda: fetsgan_jax.fit(prices, verbose=False),
        "4,000 paths of 250 rows": lambda: model.sample(4000, 250),
        "100,000 windows": lambda: model.windows(100_000),
        "one series of 20,000 rows": lambda: model.sample(1, 20_000),
    }
    print(f"| On {jax.local_devices()[0].device_kind} | First, s | Again, s |\n|---|---|---|")
    for name, call in calls.items():
        seconds = []
        for _ in range(2):
            began, found = time.perf_counter(), call()
            seconds.append(f"{time.perf_counter() - began:.1f}")
        model = model or found
        print(f"| {name} | {' | '.join(seconds)} |", flush=True)


def main() -> None:
    runtime.set_up()
    available = jax.local_devices()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--method", default="fetsgan")
    parser.add_argument("--batches", type=int, nargs="+", default=[64, 256, 1024, 4096])
    parser.add_argument("--windows", type=int, nargs="+", default=[24, 100, 500])
    parser.add_argument("--devices", type=int, nargs="+", default=sorted({1, len(available)}))
    given = parser.parse_args()
    default_seconds()
    print(f"| Batch | T | {available[0].device_kind} devices | Products | Windows/s |")
    print("|---" * 5 + "|")
    precisions = ["float32"] if jax.default_backend() == "cpu" else PRECISIONS
    for batch, window, count, name in itertools.product(
        given.batches, given.windows, given.devices, precisions
    ):
        with jax.default_matmul_precision(PRECISIONS[name]):
            rate = windows_per_second(given.method, batch, window, available[:count])
        print(f"| {batch} | {window} | {count} | {name} | {rate:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
