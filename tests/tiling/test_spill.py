import tempfile

import numpy as np
import pytest

from tfpointseg.errors import UserError
from tfpointseg.tiling import Spill, point_dtype, spill


@pytest.mark.parametrize(("budget", "on_disk"), [(0, True), (2000, True), (10**9, False)])
def test_rows_come_back_and_no_file_has_a_name_or_outlives_them(budget, on_disk, tmp_path, monkeypatch):
    files, create = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **how: files.append(create(**how)) or files[-1])
    monkeypatch.setattr(spill, "_FILE_BYTES", 1000)
    rows = np.zeros(300, point_dtype(0, row=np.int32))
    rows["row"] = np.arange(300)
    store = Spill(budget)
    pieces = [store.put(piece) for piece in np.split(rows, 30)]

    assert (len(files) > 1) == on_disk
    assert not list(tmp_path.iterdir())
    assert np.concatenate([piece.read() for piece in pieces])["row"].tolist() == list(range(300))
    del pieces
    assert all(file.closed for file in files[:-1])


def test_freed_memory_is_used_again_and_a_failing_disk_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    store = Spill(800)
    for _ in range(3):
        store.put(np.zeros(100))
    with pytest.raises(UserError, match=r"gone cannot take the temporary files.*TMPDIR"):
        store.put(np.zeros(101))
