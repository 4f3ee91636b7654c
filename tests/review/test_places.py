"""What is found in one file, and where GDAL puts it."""

import laspy
import numpy as np
import pyogrio
import pyproj
import pytest

from tests import scenes
from tests.review import surveys
from tests.review.surveys import CORNER, FAULTS, ByIntensity, features, page_data, reasons_at, run, write_tile
from tfpointseg.inference.options import InputOptions, OutputOptions
from tfpointseg.io import Labels, ReadOptions
from tfpointseg.receipts import Receipt
from tfpointseg.review.confidence import Recorder, recorded_levels

SPIKE = "spike in the ground"


def test_each_fault_is_a_place_with_its_reason_and_a_sound_tile_has_none(tmp_path):
    write_tile(tmp_path / "tiles/faulty.laz")
    write_tile(tmp_path / "tiles/sound.laz", (), (120, 0, 0))
    run(tmp_path)
    places = features(tmp_path / "review.gpkg")[1]
    assert {place["tile"] for place in places} == {"faulty.laz"}
    assert sorted(place["reason"] for place in places) == sorted(FAULTS)
    for fault, place in FAULTS.items():
        assert reasons_at(tmp_path / "review.gpkg", *(CORNER[:2] + place)) == [fault]
    faulty, sound = features(tmp_path / "review.gpkg", "tiles")[1]
    assert faulty["doubt"] > 5 * sound["doubt"]
    assert sound["area"] == pytest.approx(120**2, rel=0.01)


@pytest.mark.parametrize(
    ("code", "place"), [(32631, (3.1, 48.7)), (2263, (-73.9, 40.7)), (3857, (11.8, 64.0)), (3857, (-70, -33))]
)
def test_polygons_lie_in_the_surveys_own_coordinates(tmp_path, code, place):
    to_survey = pyproj.Transformer.from_crs(
        f"+proj=aeqd +lon_0={place[0]} +lat_0={place[1]}", code, always_xy=True
    )
    xyz, says = surveys.tile([SPIKE])
    crs = pyproj.CRS(code)
    stored = np.column_stack(
        [*to_survey.transform(*xyz.T[:2]), xyz[:, 2] / crs.axis_info[0].unit_conversion_factor]
    )
    scenes.write_las(tmp_path / "tiles/a.laz", stored, says, np.zeros(len(xyz), np.uint8), crs=crs)
    run(tmp_path)
    found, (spike,) = features(tmp_path / "review.gpkg")
    assert found == f"EPSG:{code}"
    assert reasons_at(tmp_path / "review.gpkg", *to_survey.transform(*FAULTS[SPIKE])) == [SPIKE]
    corners = np.transpose(to_survey.transform(*spike["ring"].T, direction="INVERSE"))
    assert np.abs(corners - FAULTS[SPIKE]).max() < 12
    assert to_survey.transform(spike["x"], spike["y"], direction="INVERSE") == pytest.approx(
        FAULTS[SPIKE], abs=2
    )


def test_each_crs_has_its_own_layers(tmp_path):
    unlisted = pyproj.CRS("+proj=tmerc +lon_0=4.3 +x_0=500000 +ellps=GRS80")
    for name, crs in {"a": pyproj.CRS(32631), "b": unlisted, "c": None}.items():
        write_tile(tmp_path / f"tiles/{name}.laz", [SPIKE], crs=crs)
    run(tmp_path)
    assert len(pyogrio.list_layers(tmp_path / "review.gpkg")) == 6
    a, b, c = (features(tmp_path / "review.gpkg", layer) for layer in ("places", "places_2", "places_3"))
    assert [rows[0]["tile"] for _, rows in (a, b, c)] == ["a.laz", "b.laz", "c.laz"]
    assert pyproj.CRS(b[0]).equals(unlisted)
    assert c[0] is None or "Undefined Cartesian" in c[0]
    assert page_data(tmp_path / "review.html")["sites"] == 3


def test_headerless_text_in_feet_with_added_columns(tmp_path):
    xyz, says = surveys.tile([SPIKE])
    (tmp_path / "tiles").mkdir()
    np.savetxt(tmp_path / "tiles/a.txt", np.column_stack([says, xyz / 0.3048]), "%.2f")
    reading = ReadOptions(columns=("intensity", "x", "y", "z"), units="ft")
    assert not run(tmp_path, reading=reading, options=OutputOptions(confidence=True)).failures
    assert reasons_at(tmp_path / "review.gpkg", *np.divide(FAULTS[SPIKE], 0.3048)) == [SPIKE]


def test_order_patch_edges_noise_and_far_strays_change_no_place(tmp_path):
    xyz, says = surveys.tile()
    write_tile(tmp_path / "tiles/a.laz")
    # The spike then lies on the corner of four patches.
    shift = np.array([512_000 - 24, 5_401_600 - 16, 100]) - CORNER
    order = np.random.default_rng(0).permutation(len(xyz))
    odd = np.vstack([xyz[order], [[60, 30, -40], [90_000, 70_000, 0]]]) + CORNER + shift
    codes = np.append(np.zeros(len(xyz), np.uint8), [7, 0])
    scenes.write_las(tmp_path / "tiles/b.laz", odd, np.vstack([says[order], [[0], [0]]]), codes)
    run(tmp_path)
    places = features(tmp_path / "review.gpkg")[1]
    a, b = ([it for it in places if it["tile"] == name] for name in ("a.laz", "b.laz"))
    assert {it["reason"]: it["doubt"] for it in b} == pytest.approx(
        {it["reason"]: it["doubt"] for it in a}, rel=0.1
    )
    assert (
        np.ptp(np.reshape(page_data(tmp_path / "review.html")["tiles"][1]["box"], (2, 2)), axis=0).max() < 122
    )


def test_a_model_without_ground_is_reviewed_by_its_confidence(tmp_path):
    write_tile(tmp_path / "tiles/a.laz")
    run(tmp_path, ByIntensity(classes={"floor": (10,), "chair": (11,), "table": (12,)}))
    (place,) = features(tmp_path / "review.gpkg")[1]
    assert place["reason"] == "low confidence"
    assert (place["x"], place["y"]) == pytest.approx(CORNER[:2] + FAULTS["low confidence"], abs=7)


def test_the_ground_is_followed_to_its_new_code(tmp_path):
    faults = sorted(fault for fault in FAULTS if "ground" in fault)
    write_tile(tmp_path / "tiles/a.laz", faults)
    run(tmp_path, options=OutputOptions.of(recode=[(2, 40), ((5, 6), 2)]))
    assert set(laspy.read(tmp_path / "out/a.laz").classification) == {2, 40}
    assert sorted(place["reason"] for place in features(tmp_path / "review.gpkg")[1]) == faults


def test_input_unlike_the_training_data_is_named(tmp_path):
    write_tile(tmp_path / "tiles/a.laz", ())
    run(tmp_path, ByIntensity(spacing=(0.1, 0.2)), inputs=InputOptions(any_spacing=True))
    (place,) = features(tmp_path / "review.gpkg")[1]
    assert place["reason"] == "unlike the training data"
    assert place["detail"].startswith("points 0.7")
    assert np.ptp(place["ring"], axis=0) == pytest.approx([120, 120], abs=1)


def test_a_tile_without_any_ground_is_one_hole_and_an_empty_one_is_listed(tmp_path):
    xyz, says = surveys.tile(())
    codes = np.zeros(len(xyz), np.uint8)
    scenes.write_las(tmp_path / "tiles/a.laz", xyz + CORNER, 1 + (says > 0), codes)
    scenes.write_las(tmp_path / "tiles/empty.laz", xyz[:0], says[:0], codes[:0])
    assert not run(tmp_path).failures
    full, empty = page_data(tmp_path / "review.html")["tiles"]
    assert (full["share"], full["reasons"]) == (1, ["hole in the ground"])
    assert (empty["name"], empty["points"]) == ("empty.laz", 0)


def test_confidence_comes_back_in_chunks_of_any_size(tmp_path):
    expected = np.random.default_rng(0).integers(4, size=1001)
    confidence = np.array([0.99, 0.9, 0.7, 0.3])[expected]
    confidence[expected == 0] *= np.arange((expected == 0).sum()) % 2  # Points that kept their code.
    receipt, recorder = Receipt(tmp_path, tmp_path / "a.laz"), Recorder()
    with receipt.writing(["abc"], (), False) as draft:
        draft.write_bytes(b"points")
        list(recorder.passing_on(Labels(it, it) for it in np.split(confidence, [3, 10, 502])))
        recorder.save(receipt, "abc")
    levels = recorded_levels(receipt)
    assert np.concatenate([levels.take(count) for count in (1, 6, 493, 501)]).tolist() == expected.tolist()
