import os

import numpy as np
import pytest
from matplotlib.image import imread

from tests.cli.running import run_command
from tests.datasets.scans import ground, write_las, write_ply
from tests.viz.scenes import BLUE, GREEN, MARKUP, ORANGE, RED, REPORT, SCHEMA, share_of, town
from tfpointseg import viz
from tfpointseg.datasets import load_schema
from tfpointseg.errors import UserError
from tfpointseg.viz import rendering, viewing
from tfpointseg.viz.colouring import class_colours


@pytest.fixture(autouse=True)
def small_images(monkeypatch):
    monkeypatch.setattr(rendering, "_LARGEST_IMAGE", np.array([600, 400]))


def test_a_picture_shows_each_class_and_strays_do_not_shrink_it(tmp_path):
    xyz, _, truth = town()
    xyz[:3] = [[0, 0, 0], [np.nan, 0, 0], xyz[2] + (0, 0, 1_400)]
    viz.save_picture(tmp_path / "town.png", xyz, truth, schema=SCHEMA, title=MARKUP)
    image = imread(tmp_path / "town.png")
    assert share_of(image, BLUE) > 0.2 > share_of(image, ORANGE) > share_of(image, GREEN) > 0.005


def test_nearer_points_cover_farther_ones_in_any_order():
    floor, lid = ground(10_000, 10), np.mgrid[-10:20:300j, -10:20:300j, 1:2].reshape(3, -1).T
    xyz, colours = np.concatenate([lid, floor]), np.repeat([[0.0, 0, 1], [1, 0, 0]], [90_000, 10_000], axis=0)
    for order in (slice(None), slice(None, None, -1)):
        image = rendering.render(xyz[order], colours[order]) / 255
        assert share_of(image, "blue") > 0.3
        assert share_of(image, "red") == 0


def test_the_command_colours_a_labelled_file_by_its_errors(tmp_path):
    xyz, predicted, truth = town()
    labelled, original = (
        write_las(tmp_path / "out.laz", xyz, predicted),
        write_las(tmp_path / "in.laz", xyz, truth),
    )
    run_command(
        "view", labelled, "--output", tmp_path / "errors.png", "--truth", original, "--colour-by=error"
    )
    assert 0.005 < share_of(imread(tmp_path / "errors.png"), RED) < 0.05
    assert viz.view(labelled).colourings["prediction"].names[:2] == ["building", "water"]
    with pytest.raises(UserError, match="in the same order"):
        viz.view(labelled, truth=write_las(tmp_path / "other.laz", xyz[::-1], truth))


def test_merged_codes_are_no_error_and_ignored_ones_are_not_scored():
    error = viz.view(ground(3), [5, 5, 5], truth=[4, 6, 0], schema=SCHEMA).colourings["error"]
    assert [error.names[group] for group in error.groups] == ["right", "wrong", "not scored"]


def test_points_that_nobody_labelled_are_no_errors(tmp_path):
    xyz = ground(3)
    files = [
        write_las(tmp_path / name, xyz, codes) for name, codes in (("a.las", [2] * 3), ("b.las", [2, 6, 0]))
    ]
    for scene in (viz.view(files[0], truth=files[1]), viz.view(xyz, [0, 0, 0], truth=[0, 6, -1])):
        error = scene.colourings["error"]
        assert [error.names[group] for group in error.groups] == ["right", "wrong", "not scored"]


def test_a_tile_that_was_never_classified_is_coloured_by_height(tmp_path):
    assert viz.view(write_las(tmp_path / "raw.las", ground(50), np.zeros(50, int))).colour_by == "height"


def test_familiar_colours_go_by_whole_words():
    colours = class_colours(
        ["street light", "underground pipe", "Low_Vegetation", "High_Vegetation", "water"]
    )
    assert colours[3:] == [GREEN, BLUE]
    assert colours[:2] == class_colours(["one", "other"])


@pytest.mark.parametrize("name", ["a.png", "a.html"])
def test_a_file_whose_name_is_not_valid_text_can_be_shown(tmp_path, name):
    scene = viz.view(write_ply(tmp_path / os.fsdecode(b"caf\xe9.ply"), ground(50)))
    scene.save(tmp_path / name)
    assert scene.title == r"caf\xe9.ply"


def test_a_ceiling_is_hidden_unless_asked_for(tmp_path):
    room = np.concatenate([ground(10_000, 5), ground(10_000, 5, (0, 0, 2.5))])
    for hide, expected in ((None, False), ((), True)):
        scene = viz.view(room, np.repeat([1, 0], 10_000), schema=load_schema("s3dis"), hide=hide)
        scene.save(tmp_path / "room.png")
        ceiling = scene.colourings["prediction"].colours[0]
        assert (share_of(imread(tmp_path / "room.png"), ceiling) > 0.05) == expected


def test_a_large_file_is_thinned_with_its_fields_in_step(tmp_path, monkeypatch):
    monkeypatch.setattr(viewing, "MOST_POINTS", 1_000)
    xyz = ground(20_000)
    east = xyz[:, 0] > 25
    scene = viz.view(write_ply(tmp_path / "a.ply", xyz, label=east.astype("u1"), confidence=0.5 + 0.5 * east))
    assert 800 < len(scene.xyz) < 1_200
    np.testing.assert_array_equal(scene.colourings["prediction"].groups, scene.xyz[:, 0] > 25)
    np.testing.assert_array_equal(scene.colourings["confidence"].groups, 5 + 4 * (scene.xyz[:, 0] > 25))


@pytest.mark.parametrize("xyz", [np.ones((1, 3)), np.ones((50, 3)), np.arange(6.0).reshape(2, 3)])
@pytest.mark.parametrize("name", ["few.png", "few.html"])
def test_the_smallest_clouds_can_be_shown(tmp_path, xyz, name):
    viz.save_picture(tmp_path / name, xyz)
    assert (tmp_path / name).read_bytes().startswith((b"\x89PNG", b"<!doctype html>"))


@pytest.mark.parametrize(
    ("name", "xyz", "options", "message"),
    [
        ("a.laz", ground(5), {}, "should end in .png"),
        ("a.png", ground(5), {"colour_by": "error"}, "this cloud offers height"),
        ("a.png", ground(5), {"labels": [1, 2]}, r"`labels` should have the shape \[5\]"),
        ("a.png", ground(5), {"labels": [1] * 5, "hide": "roof"}, "'roof'; the classes are class 1"),
        ("a.png", ground(2), {"labels": ["roof", "wall"]}, "prediction should hold class codes"),
        ("a.png", ground(2), {"truth": [0.3, 0.9], "schema": SCHEMA}, "truth should hold class codes"),
        ("a.png", ground(300), {"labels": range(300)}, "got 300 values"),
        ("a.png", ground(5).T, {}, r"shape \[n, 3\]"),
        ("a.png", ground(5) * np.nan, {}, "no point with finite coordinates"),
    ],
)
def test_what_cannot_be_shown_is_refused(tmp_path, name, xyz, options, message):
    with pytest.raises(UserError, match=message):
        viz.save_picture(tmp_path / name, xyz, **options)
    assert not list(tmp_path.iterdir())


def test_names_never_reach_html_as_markup(tmp_path):
    xyz, predicted, _ = town()
    viz.write_report(REPORT, tmp_path / "report.html")
    page = viz.view(xyz, predicted, schema=SCHEMA, title=MARKUP).to_html()
    for text in (page, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "<img src=x" not in text
        assert "&lt;img src=x" in text
