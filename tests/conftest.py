import os
import tempfile

os.environ.setdefault("JAX_PLATFORMS", "cpu")
# Tests compile far longer than they run, so XLA does not optimise.
FLAGS = ["--xla_force_host_platform_device_count=4", "--xla_backend_optimization_level=0"]
os.environ["XLA_FLAGS"] = " ".join(FLAGS)
# One cache for the test run, its workers and their subprocesses, and not the user's.
CACHE = tempfile.TemporaryDirectory()
if "PYTEST_XDIST_WORKER" not in os.environ:
    os.environ["XDG_CACHE_HOME"] = CACHE.name
os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from fetsgan_jax.sampling import blocks  # noqa: E402

# On four devices, most places of the usual block would idle.
SHIPPED_BLOCK, blocks.BLOCK = blocks.BLOCK, 32
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shipped_block(monkeypatch):
    """To match a subprocess bit for bit, as the block's size changes the rounding."""
    monkeypatch.setattr(blocks, "BLOCK", SHIPPED_BLOCK)
