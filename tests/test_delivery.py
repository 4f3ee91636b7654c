"""Deliveries, as PDAL reads them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from scipy.interpolate import LinearNDInterpolator

from tests import scenes
from tests.inference.stand_in import Told
from tests.test_manual import ROOT, tokens
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.simulation import simulate_survey

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("pdal"), reason="needs pdal on PATH")]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    simulate_survey(folder := tmp_path_factory.mktemp("survey"), side=60)
    return sorted(folder.iterdir())


def table(source, folder, *words):
    """What PDAL reads from a file, by dimension."""
    command = ["pdal", "translate", source, folder / "table.csv", "--writers.text.precision=4", *words]
    subprocess.run(command, check=True)
    return np.genfromtxt(folder / "table.csv", delimiter=",", names=True)


@pytest.mark.parametrize(("point_format", "crs", "metres"), [(6, "EPSG:32631", 1), (1, "EPSG:2263", 0.3048)])
def test_heights_agree_with_those_of_hag_delaunay(survey, tmp_path, point_format, crs, metres):
    tiles = list(map(laspy.read, survey))
    xyz, codes = np.concatenate([it.xyz for it in tiles]), np.concatenate([it.classification for it in tiles])
    xyz[:, 2] += 0.3 * (xyz[:, 0] - xyz[0, 0])
    xyz = (xyz - xyz.min(axis=0)) / metres + [1_000_000 - 500_000 * (metres == 1), 200_000, 100]
    kinds = np.select([codes == 2, codes == 6], [0, 2], 1)[:, None]
    path = scenes.write_las(tmp_path / "a.laz", xyz, kinds, 0 * codes, point_format, pyproj.CRS(crs))
    (copy,) = predict_files(Told(), [path], tmp_path / "out", options=OutputOptions(height=True)).written

    ours = table(copy, tmp_path, "--readers.las.use_eb_vlr=true")["HeightAboveGround"]
    # With few neighbours, PDAL takes the nearest ground's height under a roof.
    theirs = table(copy, tmp_path, "hag_delaunay", "--filters.hag_delaunay.count=30")["HeightAboveGround"]
    differences = np.abs(ours - theirs)[(codes != 2) & (codes != 6)] * metres
    assert theirs.max() * metres > 5
    assert np.median(differences) < 0.03
    assert np.quantile(differences, 0.9) < 0.15
    assert not ours[codes == 2].any()


def test_the_manual_takes_raw_tiles_to_a_delivery_and_a_terrain_model(survey, tmp_path):
    for folder in ("tiles", "checked"):
        (tmp_path / folder).mkdir()
        for path in survey:
            las = laspy.read(path)
            las.classification = np.where((las.classification == 2) & (folder == "checked"), 2, 1)
            las.write(tmp_path / folder / path.name)
    script = "".join(token.content for token in tokens(ROOT / "docs/delivery.md") if token.type == "fence")
    programs = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | programs, check=True)

    assert survey[0].name in (tmp_path / "review.html").read_text()
    ground, tallest = [], 0
    for path in survey:
        truth, labelled, final = map(
            laspy.read, (path, *(tmp_path / it / path.name for it in ("labelled", "delivery")))
        )
        assert np.mean((labelled.classification == 2) == (truth.classification == 2)) > 0.8
        np.testing.assert_array_equal(final.classification == 2, truth.classification == 2)
        assert {2, 5} <= set(final.classification) <= {1, 2, 3, 4, 5, 6}
        assert final.HeightAboveGround[final.classification == 5].min() > 1.999
        ground.append(truth.xyz[truth.classification == 2])
        tallest = max(tallest, final.HeightAboveGround.max())

    ground, cells = np.concatenate(ground), table(tmp_path / "terrain.tif", tmp_path)
    surface = LinearNDInterpolator(ground[:, :2] - ground[0, :2], ground[:, 2])
    errors = np.abs(cells["band_1"] - surface(cells["X"] - ground[0, 0], cells["Y"] - ground[0, 1]))
    assert np.count_nonzero(errors < 0.02) > 55**2
    assert table(tmp_path / "canopy.tif", tmp_path)["band_1"].max() == pytest.approx(tallest, abs=0.001)
