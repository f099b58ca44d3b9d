"""Training and sampling speed of the paper-size model, beside the same model in PyTorch.

    python benchmarks/speed.py [--windows 24 100] [--batch 128] [--rounds 5]

It runs unchanged on a CPU, GPU or TPU; PyTorch is left out where it is not installed, and the
ratio where only one of them has an accelerator. Each gets a process of its own, so that peak
memory is its own, and they take turns, so that a drift in the machine's speed hits both.
"""

import argparse
import functools
import importlib.util
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

STEPS, SAMPLES, CHANNELS = 20, 8192, 6
ROWS = np.random.default_rng(0).uniform(-1, 1, (4000, CHANNELS))


class Contender(NamedTuple):
    device: str
    parameters: int
    train: Callable[[int], object]  # makes that many steps and waits for them
    samplers: list[Callable[[], object]]  # the fastest counts
    device_peak_bytes: Callable[[], int]


def jax_contender(window: int, batch: int) -> Contender:
    import jax

    from fetsgan_jax import runtime
    from fetsgan_jax.config import paper_config
    from fetsgan_jax.fitting.generator import GeneratorTask, prepare
    from fetsgan_jax.model import Model
    from fetsgan_jax.runtime.cache import training_options
    from fetsgan_jax.schema.table import read_table
    from fetsgan_jax.training.step import init_params, init_state, make_program

    runtime.set_up()
    jax.config.update("jax_enable_compilation_cache", False)
    config, devices, key = paper_config(), jax.local_devices(), jax.random.key(0)
    config.data.window, config.train.batch_size = window, batch
    table = read_table(ROWS)
    model, corpus = prepare(GeneratorTask(table).dataset, config)
    model = model.with_params(init_params(model.method, corpus, key))
    (phase,), sampler = model.method.phases, Model(table.schema, model)
    phase = phase._replace(steps=2**30)
    program = make_program(phase, devices)
    state, corpus = runtime.devices.replicate((init_state(phase, model.params), corpus), devices)

    @functools.cache
    def compiled() -> Callable:
        return program.lower(state, corpus, key, 1).compile(training_options())

    def train(steps: int) -> None:
        nonlocal state
        state, _ = jax.block_until_ready(compiled()(state, corpus, key, steps))

    return Contender(
        f"{len(devices)} x {devices[0].device_kind}",
        sum(leaf.size for leaf in jax.tree.leaves(model.params)),
        train,
        [lambda: sampler.windows(SAMPLES)],
        lambda: (devices[0].memory_stats() or {}).get("peak_bytes_in_use", 0),
    )


def torch_contender(window: int, batch: int) -> Contender:
    import torch
    from torch_fetsgan import Fetsgan

    gpu = torch.cuda.is_available()
    model = Fetsgan(torch.tensor(ROWS, dtype=torch.float32).to("cuda" if gpu else "cpu"), window)
    return Contender(
        f"1 x {torch.cuda.get_device_name()}" if gpu else f"cpu, {torch.get_num_threads()} threads",
        sum(weights.numel() for weights in model.parameters()),
        lambda steps: [model.step(batch) for _ in range(steps)][-1].item(),
        [functools.partial(model.sample, SAMPLES, block) for block in (256, 1024, SAMPLES)],
        torch.cuda.max_memory_allocated if gpu else lambda: 0,
    )


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@functools.cache
def warmed_up(make: Callable, window: int, batch: int) -> tuple[Contender, float, float]:
    contender = make(window, batch)
    first, second = (seconds(lambda: contender.train(1)) for _ in range(2))
    contender.train(STEPS)
    # Before sampling, where trying several block sizes would inflate PyTorch's figure.
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = contender.device_peak_bytes() or host * (1 if sys.platform == "darwin" else 1024)
    contender.samplers[0]()
    return contender, max(first - second, 0), peak / 2**20


def measure(make: Callable, window: int, batch: int) -> dict:
    contender, compile_seconds, peak = warmed_up(make, window, batch)
    return {
        "about": f"{contender.device} | {contender.parameters:,} | {compile_seconds:.1f} "
        f"| {peak:,.0f}",
        "train": STEPS / seconds(lambda: contender.train(STEPS)),
        "sample": SAMPLES / min(map(seconds, contender.samplers)),
    }


def compare(window: int, batch: int, rounds: int) -> None:
    makers = {"JAX": jax_contender}
    if importlib.util.find_spec("torch"):
        makers["PyTorch"] = torch_contender
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name in makers}
    results: dict[str, list[dict]] = {name: [] for name in makers}
    for _ in range(rounds):
        for name, make in makers.items():
            results[name].append(workers[name].submit(measure, make, window, batch).result())
    rates = {}
    for name, runs in results.items():
        workers[name].shutdown()
        train, sample = (statistics.median(run[k] for run in runs) for k in ("train", "sample"))
        print(f"| {window} | {name} | {runs[0]['about']} | {train:.1f} | {sample:,.0f} |")
        rates[name] = np.array([train, sample])
    if len({"cpu" in runs[0]["about"] for runs in results.values()}) == 1 and len(rates) == 2:
        train, sample = rates["JAX"] / rates["PyTorch"]
        print(f"| {window} | ratio | | | | | {train:.2f} | {sample:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--windows", type=int, nargs="+", default=[24, 100])
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| T | | Device | Parameters | Compile s | Peak MiB | Steps/s | Windows sampled/s |")
    print("|---" * 8 + "|")
    for window in options.windows:
        compare(window, options.batch, options.rounds)


if __name__ == "__main__":
    main()
