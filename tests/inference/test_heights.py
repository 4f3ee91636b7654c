"""Heights above the ground, against the surfaces that the scenes were made from."""

import weakref

import laspy
import numpy as np
import pyproj
import pytest

from tests import scenes
from tests.inference.stand_in import Told
from tfpointseg.inference import heights, labelling, scan
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.tiling import Window

GROUND, PLANT, ROOF = range(3)
HEIGHT = OutputOptions(height=True)


def model(**spec):
    told = Told(**spec)
    told.window = Window(extent=200, margin=8, points=500)
    return told


def hillside(size, roof=(0, 0, 0, 0), relief=0.0, density=0.3):
    """Points with their class as the intensity and code 0, and their true heights. The roof is level."""
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, size, (int(density * np.prod(size)), 2))
    ground = 0.2 * xy[:, 0] - 0.1 * xy[:, 1] + relief * np.sin(xy[:, 0] / 30) * np.cos(xy[:, 1] / 40)
    kinds = np.where(rng.random(len(xy)) < 0.3, PLANT, GROUND)
    z = ground + (kinds == PLANT) * rng.uniform(0, 6, len(xy))
    covered = ((xy > roof[:2]) & (xy < roof[2:])).all(axis=1)
    kinds[covered], z[covered] = ROOF, ground[covered].max(initial=0) + 8
    return (np.c_[xy, z].round(3) + scenes.ORIGIN, kinds[:, None], np.zeros(len(xy), int)), z - ground


def delivered(folder, points, options=HEIGHT, labeller=None, **fields):
    path = scenes.write_las(folder / "in.laz", *points, **fields)
    (copy,) = predict_files(labeller or model(), [path], folder / "out", options=options).written
    return laspy.read(copy)


def test_heights_are_right_on_a_slope_and_under_a_large_roof(tmp_path):
    points, truth = hillside((330, 330), roof=(40, 40, 290, 290))
    las = delivered(tmp_path, points)
    errors = np.abs(las.HeightAboveGround - truth)
    assert errors[points[1][:, 0] == ROOF].max() < 0.1
    assert np.quantile(errors, 0.999) < 0.1
    assert (las.HeightAboveGround[las.classification == 2] == 0).all()


def test_four_files_get_the_heights_of_one_also_when_only_one_is_due(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "CHUNK_POINTS", 9000)
    monkeypatch.setattr(labelling, "_ANSWER_BYTES", 50_000)
    # The last file is all roof, and so has no ground of its own.
    points, _ = hillside((700, 120), roof=(560, -1, 701, 121), relief=3)
    labeller = model(rows=np.eye(3)[[GROUND, PLANT, ROOF, ROOF]])
    points[1][::2][points[1][::2] == ROOF] += 1  # A constant intensity would be refused.
    whole = delivered(tmp_path, points, labeller=labeller).HeightAboveGround
    assert np.isfinite(whole).all()
    x, y = (points[0] - scenes.ORIGIN)[:, :2].T
    parts = np.where(x > 570, 3, np.where(x > 333, 2, y > 55))
    for part in range(4):
        scenes.write_las(tmp_path / f"cut/{part}.laz", *(it[parts == part] for it in points))
    for due in ([0, 1, 2, 3], [3], [0]):
        for part in due:
            (tmp_path / f"parts/{part}.laz").unlink(missing_ok=True)
        summary = predict_files(labeller, [tmp_path / "cut"], tmp_path / "parts", options=HEIGHT)
        assert len(summary.written) == len(due)
        for part in due:
            cut = laspy.read(tmp_path / f"parts/{part}.laz").HeightAboveGround
            np.testing.assert_allclose(cut, whole[parts == part], rtol=0, atol=0.001)


def test_points_beyond_the_bounds_in_a_stale_header_get_their_heights(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "CHUNK_POINTS", 500)
    points, truth = hillside((60, 60), relief=3, density=2)
    order = np.argsort(points[0][:, 0])  # The first chunks lie within the bounds.
    path = scenes.write_las(tmp_path / "in.las", *(it[order] for it in points))
    with path.open("r+b") as file:
        file.seek(179)  # The largest x.
        file.write(np.float64(scenes.ORIGIN[0] + 20).tobytes())
    (copy,) = predict_files(model(), [path], tmp_path / "out", options=HEIGHT).written
    np.testing.assert_allclose(laspy.read(copy).HeightAboveGround, truth[order], atol=0.15)


def test_the_window_leaves_no_trace(tmp_path):
    points, _ = hillside((300, 100), roof=(120, 10, 200, 90), relief=3)
    wide, narrow = (
        delivered(tmp_path / "a", points),
        delivered(tmp_path / "b", points, labeller=Told(voxel_size=0.7)),
    )
    np.testing.assert_allclose(wide.HeightAboveGround, narrow.HeightAboveGround, rtol=0, atol=0.001)


@pytest.mark.parametrize(
    ("choices", "classes"),
    [
        ({"only_from": [0], "only_to": [5, 6]}, scenes.CLASSES),
        ({"keep": [2]}, {"rest": (1,), "plant": (5,), "roof": (6,)}),
    ],
)
def test_a_checked_ground_counts_and_the_models_own_does_not(tmp_path, choices, classes):
    (xyz, kinds, _), truth = hillside((60, 60), roof=(20, 20, 40, 40), density=2)
    # The model takes the roof for ground, and the ground for plants.
    mistaken = xyz, np.where(kinds == ROOF, GROUND, PLANT), np.where(kinds[:, 0] == GROUND, 2, 0)
    options = OutputOptions.of(height=True, **choices)
    las = delivered(tmp_path, mistaken, options, model(classes=classes))
    assert np.quantile(np.abs(las.HeightAboveGround - truth), 0.99) < 0.05


def test_hidden_points_get_heights_and_make_no_ground(tmp_path):
    (xyz, kinds, codes), truth = hillside((40, 40), density=2)
    xyz[:40, 2], truth[:40], codes[:40] = xyz[:40, 2] - 20, truth[:40] - 20, np.repeat([7, 2], 20)
    las = delivered(tmp_path, (xyz, kinds, codes), OutputOptions(keep=(2,), height=True), withheld=codes == 2)
    np.testing.assert_allclose(las.HeightAboveGround, truth, atol=0.15)


def test_heights_are_in_the_vertical_unit_and_vegetation_limits_in_metres(tmp_path):
    (xyz, kinds, codes), truth = hillside((40, 40), density=2)
    feet = np.array([1, 1, 3937 / 1200])
    options = OutputOptions.of(height=True, vegetation_heights=(0.5, 2), recode=[(5, 25)])
    las = delivered(tmp_path, (xyz * feet, kinds, codes), options, crs=pyproj.CRS("EPSG:32631+6360"))
    assert np.quantile(np.abs(las.HeightAboveGround - truth * feet[2]), 0.99) < 0.1
    expected = np.where(kinds[:, 0] == GROUND, 2, np.select([truth < 0.5, truth < 2], [3, 4], 25))
    clear = np.minimum(np.abs(truth - 0.5), np.abs(truth - 2)) > 0.05
    np.testing.assert_array_equal(np.array(las.classification)[clear], expected[clear])


def test_vegetation_competes_as_one_class_and_keeps_the_models_layer_without_ground(tmp_path):
    classes = {"ground": (2,), "low": (3,), "medium": (4,), "high": (5,), "roof": (6,)}
    labeller = model(rows=[[1, 0, 0, 0, 0], [0, 0.1, 0.3, 0.2, 0.4]], classes=classes)
    xyz = np.array([[0, 0, 0], [0, 0, 0.2], [0, 0, 9], [900, 0, 9]]) + scenes.ORIGIN
    points, options = (xyz, np.array([[0], [1], [1], [1]]), [0] * 4), {"vegetation_heights": (0.5, 2)}
    las = delivered(tmp_path / "all", points, OutputOptions.of(confidence=True, **options), labeller)
    assert list(las.classification) == [2, 3, 5, 4]
    np.testing.assert_allclose(las.confidence, [1, 0.6, 0.6, 0.6], atol=1e-6)
    assert "HeightAboveGround" not in las.point_format.dimension_names
    las = delivered(tmp_path / "some", points, OutputOptions.of(only_to=[2, 5], **options), labeller)
    assert list(las.classification) == [2, 0, 5, 0]


def test_points_without_ground_in_reach_have_no_height_and_are_counted(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,intensity\n0,0,5,0\n1,1,7.5,2\n900,0,9,2\nnan,0,0,2\n")
    summary = predict_files(model(), [tmp_path / "a.csv"], tmp_path / "out", options=HEIGHT)
    written = [line.split(",")[-1] for line in summary.written[0].read_text().split()]
    assert written == ["HeightAboveGround", "0.000", "2.500", "nan", "nan"]
    assert summary.without_height == 2


def test_a_field_that_cannot_take_the_heights_is_refused_before_any_work(tmp_path):
    las = laspy.read(scenes.write_las(tmp_path / "a.las", *hillside((9, 9))[0]))
    las.add_extra_dim(laspy.ExtraBytesParams("HeightAboveGround", "i2", scales=[0.01], offsets=[0]))
    las.write(tmp_path / "a.las")
    summary = predict_files(labeller := model(), [tmp_path / "a.las"], tmp_path / "out", options=HEIGHT)
    assert "floating-point" in summary.failures[0].problem
    assert not labeller.seen


def test_the_ground_behind_the_sweep_is_let_go(tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "_POINTS_AHEAD", 1)
    (xyz, kinds, codes), alive = hillside((200, 10))[0], []
    for number in range(24):
        scenes.write_las(tmp_path / f"in/{number}.las", xyz + np.array([200 * number, 0, 0]), kinds, codes)
    patches, make = weakref.WeakSet(), heights.Patch.add_ground

    def counting(patch, *rest):
        patches.add(patch)
        alive.append(len(patches))
        make(patch, *rest)

    monkeypatch.setattr(heights.Patch, "add_ground", counting)
    assert len(predict_files(model(), [tmp_path / "in"], tmp_path / "out", options=HEIGHT).written) == 24
    assert max(alive) <= 12
