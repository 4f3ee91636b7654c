import tempfile

import numpy as np
import pytest

from tfpointseg.tiling import Spill, point_dtype


@pytest.mark.parametrize(("budget", "on_disk"), [(0, True), (2000, True), (10**9, False)])
def test_rows_come_back_in_order_and_leave_no_file(budget, on_disk, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    rows = np.zeros(300, point_dtype(0, row=np.int32))
    rows["row"] = np.arange(300)
    spill = Spill(rows.dtype, budget)
    for number, piece in enumerate(np.split(rows, 30)):
        spill.append(number % 3, piece)

    assert bool(list(tmp_path.glob("*/*"))) == on_disk
    for key in range(3):
        expected = [row for row in range(300) if row // 10 % 3 == key]
        assert np.concatenate(list(spill.pieces(key)))["row"].tolist() == expected
        spill.drop(key)
        assert not list(spill.pieces(key))
    assert not list(tmp_path.glob("*/*"))
    spill.close()
    assert not list(tmp_path.iterdir())
