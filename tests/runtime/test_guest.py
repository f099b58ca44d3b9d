"""A library call leaves a researcher's process as it found it."""

import functools
import os
import stat
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fetsgan_jax
from fetsgan_jax.cli import main
from fetsgan_jax.methods.recipe.schedule import descent, warm_cosine
from fetsgan_jax.runtime import cache
from fetsgan_jax.runtime.origins import origin
from tests.support import correlated

SCRIPT = """
import logging, jax, numpy as np, fetsgan_jax
jax.config.update("jax_enable_x64", True)
before = dict(jax.config.values)
data = np.random.default_rng(0).normal(size=(300, 2))
fetsgan_jax.fit(data, steps=20, verbose=False).save("model")
assert fetsgan_jax.load("model").sample().shape == data.shape
assert jax.config.values == before and jax.numpy.ones(1).dtype == "float64"
assert not logging.root.handlers
"""


def test_fit_and_load_work_with_64_bits_and_change_no_setting(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)


def test_the_cache_is_private_bounded_and_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "origin", lambda *_: None)
    cache.cached_jit(jnp.cumsum)(np.ones(3))
    (first,) = (folder := tmp_path / "fetsgan_jax").iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    inode = first.stat().st_ino
    np.testing.assert_array_equal(cache.cached_jit(jnp.cumsum)(np.full(3, 2.0)), [2, 4, 6])
    assert first.stat().st_ino == inode
    first.write_bytes(b"damaged")
    np.testing.assert_array_equal(cache.cached_jit(jnp.cumsum)(np.ones(3)), [1, 2, 3])
    os.utime(first, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", 1.5 * first.stat().st_size)
    cache.cached_jit(jnp.cumsum)(np.ones(4))
    assert len(list(folder.iterdir())) == 1
    assert not first.exists()


def test_a_stored_program_of_ours_is_found_without_tracing(monkeypatch):
    steps = np.int32(500), np.int32(1000)
    first = cache.cached_jit(warm_cosine)(*steps)
    monkeypatch.setattr(cache, "_key", None)
    assert cache.cached_jit(warm_cosine)(*steps) == first == pytest.approx(0.565, abs=1e-3)


def test_an_origin_tells_what_a_function_holds_and_knows_no_code_but_ours():
    def of_rate(rate):
        return origin(descent(("network",), {"nll": 1.0}, rate))

    assert of_rate(0.1) == of_rate(0.1) != of_rate(0.2)
    with jax.enable_x64():
        wide = of_rate(0.1)
    assert wide != of_rate(0.1)
    assert origin(functools.partial(warm_cosine, of_rate)) is None
    assert origin(jax.jit(of_rate)) is None
    assert origin(functools.wraps(warm_cosine)(lambda: 0)) is None


@pytest.mark.parametrize(
    "options", [{"minutes": "2"}, {"steps": 2.5}, {"seed": "a"}, {"window": [3]}, {"workdir": 3}]
)
def test_an_argument_of_the_wrong_type_is_a_value_error(options):
    with pytest.raises(ValueError, match="of type"):
        fetsgan_jax.fit(correlated(100), **options)


@pytest.mark.parametrize("option", ["--rule=a<=b", "--static=a", "--id=a"])
def test_sample_refuses_an_option_that_it_would_ignore(option, capsys):
    with pytest.raises(SystemExit):
        main(["sample", "model", "--out=a.csv", option])
    assert "unrecognized" in capsys.readouterr().err


def test_the_output_of_a_stored_program_can_be_carried_through_a_loop():
    for _ in range(2):  # the second comes from the disk
        ones = cache.cached_jit(lambda x: x + 1)(np.zeros(3, "f"))
        assert jax.lax.fori_loop(0, 2, lambda _, x: 2 * x, ones).tolist() == [4, 4, 4]
