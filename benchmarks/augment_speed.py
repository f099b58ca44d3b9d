"""Training speed of the multichannel GAN, beside the same model in PyTorch.

    python benchmarks/augment_speed.py [--channels 3 16] [--batch 8] [--rounds 3]

Each gets a process of its own, and they take turns. PyTorch is given the faster of two layouts.
"""

import argparse
import functools
import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from speed import seconds

SERIES, CLASSES = np.random.default_rng(0).random((1800, 100), np.float32), 20
WORK = 4000  # instances times channels, in a round


def in_jax(channels: int, batch: int) -> list[Callable[[int], object]]:
    import jax

    from fetsgan_jax import runtime
    from fetsgan_jax.config import multichannel_config
    from fetsgan_jax.data.stack_scales import OwnRange
    from fetsgan_jax.data.stacks import Stacks
    from fetsgan_jax.methods.multichannel.paper import build
    from fetsgan_jax.runtime.cache import training_options
    from fetsgan_jax.training.step import init_params, init_state, make_program

    runtime.set_up()
    jax.config.update("jax_enable_compilation_cache", False)
    config, devices, key = multichannel_config(), jax.local_devices(), jax.random.key(0)
    config.augment.channels, config.train.batch_size = channels, batch
    method = build(config, OwnRange(), *SERIES.shape)
    stacks = Stacks.of(SERIES, np.arange(len(SERIES)) % CLASSES, channels)
    phase = method.phases[0]._replace(steps=2**30)
    program, start = (
        make_program(phase, devices),
        init_state(phase, init_params(method, stacks, key)),
    )
    state, stacks = runtime.devices.replicate((start, stacks), devices)

    @functools.cache
    def compiled() -> Callable:
        return program.lower(state, stacks, key, 1).compile(training_options())

    def train(steps: int) -> None:
        nonlocal state
        state, _ = jax.block_until_ready(compiled()(state, stacks, key, steps))

    return [train]


def in_torch(channels: int, batch: int) -> list[Callable[[int], object]]:
    import torch
    from torch_multichannel import Multichannel

    def train(model: Multichannel, steps: int) -> float:
        return [model.step(batch) for _ in range(steps)][-1].item()

    series = torch.tensor(SERIES).to("cuda" if torch.cuda.is_available() else "cpu")
    models = (Multichannel(series, CLASSES, channels, grouped) for grouped in (False, True))
    return [functools.partial(train, model) for model in models]


@functools.cache
def warmed_up(make: Callable, channels: int, batch: int) -> tuple[list[Callable], float]:
    trainers = make(channels, batch)
    first, second = (sum(seconds(functools.partial(x, 1)) for x in trainers) for _ in range(2))
    return trainers, first - second


def measure(make: Callable, channels: int, batch: int) -> tuple[float, float]:
    (trainers, compiling), steps = (
        warmed_up(make, channels, batch),
        max(WORK // channels // batch, 2),
    )
    return steps * batch / min(seconds(functools.partial(x, steps)) for x in trainers), compiling


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--channels", type=int, nargs="+", default=[3, 16])
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    given, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    print("| Channels | Compile s | JAX instances/s | PyTorch | Ratio |\n" + "|---" * 5 + "|")
    with ProcessPoolExecutor(1, spawn) as first, ProcessPoolExecutor(1, spawn) as second:
        for channels in given.channels:
            rounds = [
                [
                    worker.submit(measure, make, channels, given.batch).result()
                    for worker, make in ((first, in_jax), (second, in_torch))
                ]
                for _ in range(given.rounds)
            ]
            ours, theirs = (statistics.median(x[i][0] for x in rounds) for i in (0, 1))
            cells = f"{rounds[0][0][1]:.1f} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f}"
            print(f"| {channels} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
