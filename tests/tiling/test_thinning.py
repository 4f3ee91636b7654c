import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfpointseg.tiling import point_dtype, thin, thin_pieces

CORNER = (651_000.0, -80.0)


def cloud(rng, count):
    points = np.zeros(count, point_dtype(1, label=np.int16))
    points["xyz"] = rng.integers(-8, 8, (count, 3)) / 4 + (*CORNER, 0)
    points["features"], points["label"] = rng.integers(0, 2, (count, 1)), rng.integers(-1, 2, count)
    return points


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(0, 500))
def test_keeps_one_real_point_of_each_cell_whatever_the_order_and_pieces(seed, count):
    rng = np.random.default_rng(seed)
    points = cloud(rng, count)
    kept = thin(points, 1.0, CORNER)

    assert sorted(map(tuple, np.floor(kept["xyz"]))) == sorted(set(map(tuple, np.floor(points["xyz"]))))
    assert {row.tobytes() for row in kept} <= {row.tobytes() for row in points}
    pieces = (thin(piece, 1.0, CORNER) for piece in np.array_split(rng.permutation(points), 3))
    assert thin_pieces(pieces, 1.0, CORNER).tobytes() == kept.tobytes()


def test_a_file_sorted_by_class_favours_no_class():
    points = np.zeros(4000, point_dtype(0, label=np.int16))
    points["xyz"][:, 0] = np.tile(np.arange(2000) + 0.5, 2)
    points["label"][2000:] = 1
    assert 0.45 < thin(points, 1.0, (0, 0))["label"].mean() < 0.55


def test_a_long_stream_is_merged_on_the_way_to_the_same_result():
    points = cloud(np.random.default_rng(0), 700_000)
    assert (
        thin_pieces(np.array_split(points, 9), 1.0, CORNER).tobytes() == thin(points, 1.0, CORNER).tobytes()
    )
