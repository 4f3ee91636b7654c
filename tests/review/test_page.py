"""The page, mostly in headless Chromium with no network."""

import io

import numpy as np
import pyogrio
import pytest
from matplotlib.image import imread

from tests.review.surveys import CORNER, FAULTS, ByIntensity, features, page_data, run, write_tile
from tests.viz.browser import offline_page  # noqa: F401
from tests.viz.scenes import GREEN, MARKUP, ORANGE, share_of
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.reviewing import review_settings
from tfpointseg.review.file_review import FileReview
from tfpointseg.review.layout import plan_shifts
from tfpointseg.review.report import Report

NAME = "<img src=x onerror=document.title=1>'\"&amp;.laz"
CRIMSON = "#e2143c"


def shot(page, name):
    page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done), 200))")
    return imread(io.BytesIO(page.locator(f"#{name}").screenshot()))


def names(page):
    return page.locator("#tiles td.name").all_inner_texts()


def test_a_survey_keeps_its_shape_while_far_and_stacked_files_are_set_apart():
    tile = np.array([[0, 0], [100, 100]])
    boxes = np.array(
        [tile + corner for corner in [(0, 0), (100, 0), (0, 100), (9e4, 0), (9e4, 0), (0, 0)]], float
    )
    shifts, sites = plan_shifts(boxes, ["one"] * 5 + ["other"])
    assert sites == 4
    assert (shifts[:3] == shifts[0]).all()
    centres = boxes.mean(axis=1) + shifts
    apart = np.abs(centres[:, None] - centres).max(axis=2)[np.triu_indices(6, 1)]
    assert 100 <= apart.min() <= apart.max() < 600


@pytest.mark.slow
def test_a_person_can_work_through_the_tiles(page, tmp_path):
    write_tile(tmp_path / "tiles/a sound one.laz", ())
    write_tile(tmp_path / "tiles" / NAME, FAULTS, (120, 0, 0))
    write_tile(tmp_path / "tiles/spike.laz", ["spike in the ground"], (0, 120, 0))
    (tmp_path / "tiles/<b>.laz").write_bytes(b"broken")
    run(tmp_path, ByIntensity(classes={"ground": (2,), f"vegetation {MARKUP}": (5,), "building": (6,)}))
    assert features(tmp_path / "review.gpkg")[1][0]["tile"] == NAME
    page.set_viewport_size({"width": 1300, "height": 800})
    page.goto((tmp_path / "review.html").as_uri())
    assert page.title() == "Review of out"
    assert names(page) == [NAME, "spike.laz", "a sound one.laz"]
    assert f"vegetation {MARKUP}" in page.locator("#legend span").all_inner_texts()
    assert "<b>.laz: " in page.inner_text("#failures")

    assert share_of(shot(page, "plan"), CRIMSON) > 0
    page.get_by_label("doubt", exact=True).uncheck()
    plan = shot(page, "plan")
    assert share_of(plan, CRIMSON) == 0
    # The knoll lies in the north-west of the south-eastern tile.
    height, width, _ = plan.shape
    assert share_of(plan[height // 2 : height * 3 // 4, width // 2 :], GREEN) == pytest.approx(
        8 * share_of(plan, GREEN), rel=0.1
    )
    assert share_of(plan, GREEN) > 0.001
    page.get_by_label("classes", exact=True).uncheck()
    assert share_of(shot(page, "plan"), ORANGE) == 0

    page.locator("#plan").click(position={"x": width * 0.45, "y": height * 0.1})
    assert page.inner_text("#place-title") == "spike in the ground · place 1 of spike.laz"
    at = list(map(float, page.input_value("#at").split(",")))
    assert at == pytest.approx(CORNER[:2] + (0, 120) + FAULTS["spike in the ground"], abs=2)
    page.keyboard.press("ArrowLeft")
    page.locator("#places tr", has_text="hole").click()
    assert share_of(shot(page, "place-classes"), GREEN) > 0.05
    assert share_of(shot(page, "section"), GREEN) > 0.001

    page.keyboard.press("x")
    assert page.inner_text("#places-title") == "Places in spike.laz"
    page.reload()
    page.get_by_label("Hide checked").check()
    assert names(page) == ["spike.laz", "a sound one.laz"]
    page.fill("#search", "SOUND")
    assert names(page) == ["a sound one.laz"]


@pytest.mark.slow
def test_three_thousand_tiles_make_a_small_page_that_lists_them_all(page, tmp_path):
    write_tile(tmp_path / "tiles/a.laz")
    run(tmp_path)
    one = FileReview.model_validate_json((tmp_path / "out/.tfpointseg/a.laz.review").read_bytes())

    def reviews():
        for number in range(3000):
            shift = 120 * np.array(divmod(number, 50))
            places = [
                it.model_copy(update={"doubt": it.doubt + number, "outline": (it.outline + shift).tolist()})
                for it in one.places
            ]
            box = (one.box + np.tile(shift, 2)).tolist()
            yield f"{number}.laz", one.model_copy(update={"box": box, "doubt": number, "places": places})

    Report(tmp_path / "all.html").write(reviews(), 3000, review_settings(Coding(ByIntensity().spec)), "All")
    assert (tmp_path / "all.html").stat().st_size < 8e6
    assert pyogrio.read_info(tmp_path / "all.gpkg", "places")["features"] == 3000 * len(one.places)
    assert all("pictures" in tile["places"][0] for tile in page_data(tmp_path / "all.html")["tiles"][-500:])
    page.goto((tmp_path / "all.html").as_uri())
    assert names(page)[:2] == ["2999.laz", "2998.laz"]
    assert len(names(page)) < 500
    page.fill("#search", "17.laz")
    assert names(page)[-1] == "17.laz"
    page.locator("#tiles tbody tr").last.click()
    assert "all.gpkg" in page.inner_text("#no-pictures")
