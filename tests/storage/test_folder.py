"""A save that is killed, or that meets another, leaves one whole folder under the name."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.storage import folder


def save(path, number, **options):
    folder.write_stored(path, {"number": number}, {"x": np.full(3, number)}, **options)


def number_in(path):
    description = folder.read_description(path)
    arrays = folder.read_arrays(path, description, {"x": np.zeros(3, int)})
    assert (arrays["x"] == description["number"]).all()
    return description["number"]


def test_at_every_point_of_a_save_the_old_or_the_new_folder_opens(tmp_path, monkeypatch):
    """What is on the disk between two of its operations is what a kill would leave."""
    path, seen = tmp_path / "model", []
    save(path, 1)

    def watched(operation):
        def run(*arguments, **options):
            try:
                return operation(*arguments, **options)
            finally:
                seen.append(number_in(path))

        return run

    with monkeypatch.context() as patch:
        for module, name in ((os, "rename"), (os, "replace"), (shutil, "rmtree")):
            patch.setattr(module, name, watched(getattr(module, name)))
        save(path, 2, replace=True)
    assert seen == sorted(seen)
    assert set(seen) == {1, 2}
    assert len(list(path.glob("arrays*"))) == 1
    assert os.listdir(tmp_path) == ["model"]


def test_writers_side_by_side_leave_one_of_their_folders(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: save(tmp_path / "model", n, replace=True), range(6)))
    assert number_in(tmp_path / "model") in range(6)
    assert len(list(tmp_path.glob("model/arrays*"))) == 1


def test_a_folder_that_appears_meanwhile_is_not_replaced_unasked(tmp_path):
    save(tmp_path / "model", 1)
    with pytest.raises(InputError, match="exists already"):
        save(tmp_path / "model", 2)
    assert number_in(tmp_path / "model") == 1
