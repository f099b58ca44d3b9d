"""Real processes that are killed, starved of disk, or share a run."""

import multiprocessing
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from filelock import FileLock

import fetsgan_jax
from fetsgan_jax.errors import InputError
from fetsgan_jax.fitting.builtin import load_table
from fetsgan_jax.main import parse
from tests.support import assert_same_tree, fit_table, interrupt_after, saved_steps, small_run

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("run"))


def assert_close(a, b):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=2e-5), a, b)


def started(workdir):
    """A run that saves after every step, once it has saved a step of its own."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.support", "tensorboardX"])
    last = max(saved_steps(workdir), default=0)
    process = processes.Process(target=small_run, args=(workdir, True))
    process.start()
    while process.is_alive() and max(saved_steps(workdir), default=0) <= last:
        time.sleep(0.002)
    return process


def test_sigterm_saves_and_twenty_sigkills_lose_nothing(tmp_path, unbroken, capfd):
    process = started(tmp_path)
    process.terminate()
    process.join()
    assert f"Saved step {saved_steps(tmp_path)[-1]}." in capfd.readouterr().err
    for delay in np.random.default_rng(0).uniform(0, 0.1, 20):
        process = started(tmp_path)
        time.sleep(delay)
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert_same_tree(small_run(tmp_path), unbroken)


@pytest.mark.parametrize("counts", [(4, 1), (1, 4)])
def test_a_checkpoint_resumes_on_another_number_of_devices(tmp_path, monkeypatch, unbroken, counts):
    devices = jax.devices()

    def use(count):
        for name in ("devices", "local_devices"):
            monkeypatch.setattr(jax, name, lambda *_, **__: devices[:count])

    use(counts[0])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(patch, 9, lambda: signal.raise_signal(signal.SIGINT))
        small_run(tmp_path)
    use(counts[1])
    assert_close(small_run(tmp_path), unbroken)


def test_a_full_disk_stops_clearly_and_keeps_the_last_checkpoint(tmp_path, monkeypatch, unbroken):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with (
            monkeypatch.context() as patch,
            pytest.raises(OSError, match=r"too large.*before is kept"),
        ):
            interrupt_after(
                patch, 3, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
            )
            small_run(tmp_path, saving=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(os.listdir(tmp_path / "checkpoints")) == ["step-000000001", "step-000000002"]
    assert_same_tree(small_run(tmp_path), unbroken)


def test_a_truncated_checkpoint_is_named_and_the_one_before_it_resumes(tmp_path, unbroken):
    small_run(tmp_path)
    newest = max((tmp_path / "checkpoints").iterdir())
    for path in newest.glob("arrays*/**/d/*"):
        os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=f"{newest.name} are damaged"):
        small_run(tmp_path)
    newest.rename(tmp_path / "aside")
    assert_same_tree(small_run(tmp_path), unbroken)


def test_a_second_run_in_the_same_directory_is_refused(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another run"):
        small_run(tmp_path)
    assert not saved_steps(tmp_path)


def test_two_hosts_train_the_model_of_one(tmp_path):
    """Off any real network where the system allows it, as collectives choose their own address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = ["--method=rcgan", "--fetsgan.width=4", "--fetsgan.layers=1", "--train.steps=20"]
    settings += ["--train.checkpoint_seconds=0", "--evaluation.repeats=0", "--data.window=6"]
    command = [f"--config={ROOT}/configs/stocks.py", *(f"--config.{x[2:]}" for x in settings)]
    both = 'for i in 0 1; do FETSGAN_HOST_INDEX=$i "$@" & ids="$ids $!"; done; '
    both += "for id in $ids; do wait $id || exit 1; done"
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    probe = subprocess.run(["env", *alone, "ip link set lo up"], capture_output=True, check=False)
    shell = ["sh", "-c", both] if probe.returncode else [*alone, f"ip link set lo up; {both}"]
    environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()} | {
        "FETSGAN_HOSTS": "2",
        "JAX_COORDINATOR_ADDRESS": address,
        "JAX_COORDINATOR_BIND_ADDRESS": address,
        "XLA_FLAGS": os.environ["XLA_FLAGS"].replace("count=4", "count=2"),
    }
    entry = [sys.executable, "-m", "fetsgan_jax.main", *command, f"--workdir={tmp_path / 'two'}"]
    subprocess.run([*shell, "sh", *entry], env=environment, check=True, timeout=300)
    config, _ = parse(["main", *command])
    one = fit_table(load_table(config), config, tmp_path / "one")
    assert_close(
        fetsgan_jax.load(tmp_path / "two/model").synthesizer.params, one.synthesizer.params
    )
    assert (tmp_path / "two/report.html").exists()
