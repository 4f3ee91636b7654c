"""Folders, plans, hillshades and sections."""

import numpy as np
import pyproj
import pytest
from matplotlib.colors import rgb_to_hsv, to_rgb
from matplotlib.image import imread

from tests import scenes
from tests.cli.running import run_command
from tests.viz.scenes import BLUE, ORANGE, share_of
from tfpointseg import viz
from tfpointseg.errors import UserError
from tfpointseg.viz.cloud import Cloud, gathered
from tfpointseg.viz.shading import hillshade

CORNER = np.array([1_000_000, 200_000])
FOOT = 1200 / 3937


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """200 by 100 feet: a mound in the western file, and a roof in the north of the eastern one."""
    xy = np.random.default_rng(0).uniform(0, (200, 100), (20_000, 2))
    roof = (np.abs(xy - (160, 75)) < 15).all(axis=1)
    z = 20 * np.exp(-((np.hypot(*(xy - 50).T) / 20) ** 2)) + 30 * roof
    codes = np.where(roof, 6, np.where(xy[:, 0] > 185, 9, 2))
    root = tmp_path_factory.mktemp("survey")
    for name, rows in {"west": xy[:, 0] < 100, "more/east": xy[:, 0] >= 100}.items():
        xyz = np.column_stack([xy + CORNER, z])[rows]
        scenes.write_las(root / f"{name}.laz", xyz, xyz * 0, codes[rows], crs=pyproj.CRS(2263))
    return root


def inside_the_frame(path):
    image = imread(path)[..., :3]
    dark = image.max(axis=2) < 0.3
    rows, columns = np.flatnonzero(dark.mean(axis=1) > 0.8), np.flatnonzero(dark.mean(axis=0) > 0.6)
    return image[rows[0] + 4 : rows[-1] - 4, columns[0] + 4 : columns[-1] - 4]


def middle_of(image, colour):
    """As shares of the width from the left, and of the height from the bottom."""
    hsv = rgb_to_hsv(image[::-1])
    found = (np.abs(hsv[..., 0] - rgb_to_hsv(to_rgb(colour))[0]) < 0.02) & (hsv[..., 1] > 0.4)
    return (np.argwhere(found).mean(axis=0) / found.shape)[::-1]


def test_a_plan_shows_a_whole_folder_with_north_up(folder, tmp_path):
    run_command("view", folder, "--plan", "--output", tmp_path / "plan.png")
    assert middle_of(inside_the_frame(tmp_path / "plan.png"), ORANGE) == pytest.approx([0.8, 0.75], abs=0.02)


def test_a_hillshade_shows_the_ground_alone_lit_from_the_north_west(folder, tmp_path):
    run_command("view", folder, "--hillshade", "--output", tmp_path / "ground.png")
    image = inside_the_frame(tmp_path / "ground.png")[::-1, :, 0]

    def shade(x, y):
        return image[int(y / 100 * image.shape[0]), int(x / 200 * image.shape[1])]

    assert shade(40, 60) > shade(120, 20) + 0.05 > shade(60, 40) + 0.3
    assert np.ptp(image[:, image.shape[1] * 3 // 5 :]) < 0.03


def test_light_follows_lamberts_law():
    x, y = np.mgrid[:4, :4]
    flat = hillshade(0.0 * x, 2)[1, 1]
    assert flat == pytest.approx(0.8 * np.sin(np.radians(45)) + 0.2)
    assert hillshade(x - y, 2)[1, 1] > flat > hillshade(y - x, 2)[1, 1]


def test_a_section_takes_its_line_in_the_files_units_and_its_width_in_metres(folder, tmp_path):
    start, end = CORNER + np.array([[0, 75], [180, 75]])
    scene = viz.view(folder, draw=viz.Section(tuple(start), tuple(end), width=4))
    assert np.ptp(scene.xyz, axis=0) == pytest.approx([180 * FOOT, 4, 30 * FOOT], abs=0.1)
    assert scene._repr_html_().startswith('<img src="data:image/png')
    run_command(
        "view", folder, "--section", ",".join(map(str, [*end, *start])), "--output", tmp_path / "s.png"
    )
    image = inside_the_frame(tmp_path / "s.png")
    assert middle_of(image, ORANGE)[0] == pytest.approx(20 / 180, abs=0.02)
    assert share_of(image, BLUE) == 0


def test_a_folders_truth_is_matched_by_name(folder, tmp_path):
    assert not viz.view(folder, truth=folder).colourings["error"].groups.any()
    with pytest.raises(UserError, match=r"lacks the truth of more/east\.laz"):
        viz.view(folder, truth=folder / "more")


def test_files_in_different_crss_are_not_drawn_together(tmp_path):
    xyz, intensity, codes = scenes.town(0, side=10)
    for code in (2154, 32631):
        scenes.write_las(tmp_path / f"{code}.laz", xyz, intensity, codes, crs=pyproj.CRS(code))
    with pytest.raises(UserError, match="different CRSs"):
        viz.view(tmp_path)


def test_thinning_treats_early_and_late_files_alike():
    cloud = gathered((Cloud(np.full((5000, 3), float(number))) for number in range(10)), 4000)
    assert np.bincount(cloud.xyz[:, 0].astype(int)) == pytest.approx([400] * 10, rel=0.2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--plan --hillshade --output a.png", "is one of"),
        ("--plan --output a.html", "should end in .png"),
        ("--width 3 --output a.png", "needs --section"),
        ("--section 1,2,3 --output a.png", "four numbers"),
        ("--section 1,2,1,2 --output a.png", "two different points"),
        ("--section 1,2,3,4 --width 0 --output a.png", "above 0"),
        ("--section 1,2,3,4 --output a.png", "no point along the section"),
    ],
)
def test_what_cannot_be_drawn_is_refused(folder, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        run_command("view", folder, *words.split())
