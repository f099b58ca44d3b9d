"""Models in each released format open, and give the samples that they gave then.

Never write these again: a change that fails here needs a migration.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fetsgan_jax
from fetsgan_jax.errors import InputError

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"


def test_a_table_model():
    found = fetsgan_jax.load(FORMAT_1 / "model").sample(4, 5, seed=1)
    wanted = pd.read_csv(FORMAT_1 / "samples.csv", parse_dates=["day"])
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, atol=1e-2)


def test_an_augmenter():
    wanted = np.load(FORMAT_1 / "channels.npy")
    found = fetsgan_jax.load(FORMAT_1 / "augmenter").apply(wanted[..., 0], seed=1)
    np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_a_newer_format_is_refused(tmp_path):
    path = shutil.copytree(FORMAT_1 / "model", tmp_path / "model") / "description.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        fetsgan_jax.load(path.parent)
