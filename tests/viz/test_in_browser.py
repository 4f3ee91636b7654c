"""The pages in headless Chromium, with no network."""

import io

import pytest
from matplotlib.image import imread

from tests.viz.browser import offline_page  # noqa: F401
from tests.viz.scenes import BLUE, GREEN, MARKUP, ORANGE, RED, REPORT, SCHEMA, share_of, town
from tfpointseg import viz

pytestmark = pytest.mark.slow


def plot_once(frame, condition):
    """A screenshot of the plot as soon as it meets the condition; drawing takes a few frames."""
    for _ in range(30):
        image = imread(io.BytesIO(frame.locator("#plot").screenshot()))
        if condition(image):
            return image
    raise AssertionError("The plot never looked as expected.")


@pytest.fixture
def scene():
    xyz, predicted, truth = town()
    return viz.view(
        xyz, predicted, truth=truth, confidence=0.2 + 0.7 * (predicted == truth), schema=SCHEMA, title=MARKUP
    )


def test_the_page_draws_toggles_recolours_orbits_and_zooms(page, scene, tmp_path):
    scene.save(tmp_path / "town.html")
    page.goto((tmp_path / "town.html").as_uri())
    assert share_of(plot_once(page, lambda image: share_of(image, BLUE) > 0.05), GREEN) == 0
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.locator("#legend span").all_inner_texts() == ["water", "building", MARKUP]
    assert page.locator("option").all_inner_texts() == [
        "prediction",
        "truth",
        "error",
        "confidence",
        "height",
    ]

    page.get_by_label("water").uncheck()
    plot_once(page, lambda image: share_of(image, BLUE) == 0 and share_of(image, ORANGE) > 0.005)
    page.select_option("#mode", "truth")
    plot_once(page, lambda image: share_of(image, BLUE) == 0 and share_of(image, GREEN) > 0.002)
    page.select_option("#mode", "error")
    without_water = plot_once(page, lambda image: share_of(image, RED) > 0.002)
    page.select_option("#mode", "truth")
    page.get_by_label("water").check()
    page.select_option("#mode", "error")
    plot_once(page, lambda image: (image < 1).mean() > 2 * (without_water < 1).mean())
    still = plot_once(page, lambda image: share_of(image, RED) > 0.002)

    page.mouse.move(500, 300)
    page.mouse.down()
    page.mouse.move(600, 320, steps=4)
    page.mouse.up()
    turned = plot_once(page, lambda image: (image != still).mean() > 0.05)
    for _ in range(3):
        page.mouse.wheel(0, 600)
    plot_once(page, lambda image: (image < 1).mean() < 0.8 * (turned < 1).mean())


def test_the_view_draws_inline_as_a_notebook_shows_it(page, scene):
    page.set_content(scene._repr_html_())
    frame = page.frame_locator("iframe")
    plot_once(frame, lambda image: share_of(image, BLUE) > 0.05)
    assert frame.locator("h1").inner_text() == MARKUP


def test_the_report_holds_the_scores_with_the_worst_scene_first(page, tmp_path):
    viz.write_report(REPORT, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())

    def rows(table):
        return [row.locator("th, td").all_inner_texts() for row in page.locator(f"#{table} tbody tr").all()]

    assert page.locator("dd").all_inner_texts() == ["0.625", "0.800", "10,000"]
    assert rows("classes") == [
        ["ground", "0.750", "", "1.000", "0.750", "8,000"],
        [MARKUP, "0.500", "", "0.500", "1.000", "2,000"],
        ["sofa", "–", "", "–", "–", "0"],
    ]
    assert rows("confusion")[0] == ["ground", "75.0", "25.0", ""]
    assert [row[0] for row in rows("scenes")] == [f"{MARKUP}.laz", "good.laz"]
