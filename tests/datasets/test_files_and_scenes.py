import logging
import zlib
from itertools import combinations, product
from pathlib import Path
from unittest import mock

import numpy as np
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.datasets.scans import ground, write_las, write_text
from tfpointseg.datasets import BENCHMARKS, Schema, find_files, group_into_scenes
from tfpointseg.datasets.scenes import overlapping_files
from tfpointseg.errors import FileError
from tfpointseg.io import FileInfo, ReadOptions, open_file
from tfpointseg.io.footprint import Footprint

LAMBERT = pyproj.CRS(2154)


def test_folders_give_each_point_file_once_without_opening_it(tmp_path):
    for name in ("a.LAZ", "deep/b.ply", "a.lax", "notes.md", ".partial-c.laz", ".git/d.txt"):
        write_text(tmp_path / name, "")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    (tmp_path / "link.laz").symlink_to(tmp_path / "a.LAZ")
    files = find_files([tmp_path, tmp_path / "deep/../a.LAZ"], None)
    assert [file.path for file in files] == [tmp_path / "a.LAZ", tmp_path / "deep/b.ply"]
    with pytest.raises(FileError, match=r"lost\.laz: does not exist"):
        find_files([tmp_path, tmp_path / "lost.laz"], None)


SIDE_FILES = {
    "README.txt": "Flown on 4 5 2021 at 1200 m by the county.\nTiles are 100 m wide.\n",
    "empty.txt": "",
    "index.csv": "id,xmin,ymin,xmax,ymax\n" + "7,0,0,100,100\n" * 5_000,
    "docs/tiles.txt": "a.laz 0 0 100 100\n" * 300,
    "survey.csv": "Label,X,Y,Z\n" + "P1,651000.1,6860000.2,30.3\n" * 12,
    "control.xyz": "651000.1 6860000.2 30.3\n" * 12,
    "dtm.asc": "NCOLS 4\nNROWS 300\nxllcorner 0\nyllcorner 0\ncellsize 1\n" + "1.5 2 3 4\n" * 300,
}
TEXT_SCANS = {
    "a.xyz": "1.5 2 3\n" * 5_000,
    "edge.xyz": "1.5 2 3\n" * 3,
    "b.asc": "# a long comment\n" * 300 + "1,5;2,5;3,5\n" * 300,
    "few.csv": "x,y,z,class\n1,2,3,2\n",
    "few.pts": "1\n1 2 3 4\n",
    "damaged.xyz": "",
    "zeroed.txt": "\0" * 100,
}


@pytest.mark.parametrize("tiles", [{"a.laz": "", "deep/b.laz": ""}, TEXT_SCANS])
def test_what_comes_with_a_delivery_is_passed_over_and_named_once_unless_asked_for(tmp_path, tiles):
    for name, text in (tiles | SIDE_FILES).items():
        write_text(tmp_path / name, text)
    (tmp_path / "wide.txt").write_text("1\t2\t3\r\n" * 300, encoding="utf-16")
    logger = logging.getLogger("tfpointseg.datasets.finding")
    with mock.patch.object(logger, "warning") as warning:
        files = find_files([tmp_path, tmp_path, tmp_path / "control.xyz"])
    assert {file.path for file in files} == {tmp_path / it for it in (*tiles, "wide.txt", "control.xyz")}
    [((_, names), _)] = warning.call_args_list
    assert set(names.split(", ")) == {Path(name).name for name in SIDE_FILES} - {"control.xyz"}


def test_small_text_scans_alone_are_all_taken(tmp_path):
    paths = [write_text(tmp_path / name, "1 2 3\n") for name in ("a.txt", "b.xyz")]
    write_text(tmp_path / "readme.txt", "Two scans.")
    assert [file.path for file in find_files([tmp_path])] == paths


def test_a_folder_named_annotations_makes_no_room_of_a_delivery(tmp_path):
    write_text(tmp_path / "Annotations/notes_1.txt", "Checked.")
    paths = [write_text(tmp_path / name, "") for name in ("Annotations/b.laz", "a.laz")]
    room = write_text(tmp_path / "office/Annotations/wall_1.txt", "").parents[1]
    assert [file.path for file in find_files([tmp_path])] == [*paths, room]


def test_given_reading_options_replace_only_their_own_part_of_the_schemas(tmp_path):
    schema = Schema(name="d", classes={"a": (1,)}, reading={"columns": ("x", "y", "z"), "units": "ft"})
    [file] = find_files([write_text(tmp_path / "a.odd", "")], schema, ReadOptions(units="m", columns=None))
    assert file.options == ReadOptions(columns=("x", "y", "z"), units="m")


def tile(name, x, y, size=100, crs=LAMBERT):
    file = open_file(name)
    file.info = FileInfo(10, np.array([[x, y, 0], [x + size, y + size, 9]], float), crs)
    file.footprint = Footprint(file.info.bounds[:, :2], np.zeros((1, 3)) - zlib.crc32(name.encode()))
    return file


def grouped(files, mode="auto"):
    return [" ".join(str(file.path) for file in group) for group in group_into_scenes(files, mode)]


def test_tiles_join_even_with_a_buffer_unless_told_otherwise():
    files = [tile("b", 90, 0), tile("a", 0, 0), tile("c", 0, 90)]
    assert grouped(files) == ["a b c"]
    assert grouped(files, "separate") == ["a", "b", "c"]


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_a_benchmarks_model_joins_a_users_tiles_but_not_npm3ds_cities(benchmark):
    names = ["a", "b", "Paris.ply", "Lille2.ply"]
    files = [tile(name, 100 * index, 0, crs=None) for index, name in enumerate(names)]
    assert grouped(files, BENCHMARKS[benchmark].schema.scenes) == ["Lille2.ply", "Paris.ply", "a b"]


@pytest.mark.parametrize("mode", ["auto", "survey"])
def test_only_equivalent_crss_join(mode):
    respelled = pyproj.CRS(LAMBERT.to_wkt("WKT1_GDAL"))
    systems = {"a": LAMBERT, "b": respelled, "c": pyproj.CRS(32631), "d": None, "e": None}
    files = [tile(name, 100 * at, 0, crs=crs) for at, (name, crs) in enumerate(systems.items())]
    assert grouped(files, mode) == ["a b", "c", "d e"]


def test_repeat_flights_stay_apart_and_each_folder_stays_whole():
    assert grouped([tile("a", 0, 0), tile("b", 3, 3)]) == ["a", "b"]
    assert grouped([tile("a", 0, 0), tile("b", 3, 3)], "survey") == ["a b"]
    flights = [tile(f"{year}/{x}", x, 0) for year in (2020, 2024) for x in (0, 100)]
    assert grouped(flights) == ["2020/0 2020/100", "2024/0 2024/100"]


def test_one_odd_file_does_not_break_up_a_survey(tmp_path):
    survey = [tile("a", 0, 0), tile("b", 100, 0)]
    assert grouped([*survey, tile("site", -5000, -5000, 10_000)]) == ["a b", "site"]
    assert grouped([*survey, tile("fragment", 5, 5, 1)]) == ["a b", "fragment"]
    broken = write_text(tmp_path / "broken.laz", "")
    assert grouped([*survey, open_file(broken)]) == [str(broken), "a b"]


def scans(folder, **clouds):
    for name, xyz in clouds.items():
        np.savetxt(folder / f"{name}.xyz", xyz)
    groups = group_into_scenes(find_files([folder]))
    return [" ".join(file.path.stem for file in group) for group in groups]


@pytest.mark.parametrize("strays", [[[0, 0, 0]], [[5090, 5020, 9]], [[1e30, 1e30, 0], [-9e5, 7e3, 0]]])
def test_strays_cut_no_tile_off_from_its_neighbours(tmp_path, strays):
    a, b, c = (ground(2000, 40, origin=(x, 5000, 0)) for x in (5000, 5040, 5080))
    assert scans(tmp_path, a=np.r_[a, strays], b=b, c=c) == ["a b c"]
    assert scans(tmp_path, b=np.r_[b, strays], c=np.r_[c, strays]) == ["a b c"]
    assert scans(tmp_path, again=np.r_[a + 1, strays]) == ["a", "again", "b c"]


def test_the_thin_fringes_of_two_tripod_scans_still_overlap(tmp_path):
    station = np.r_[ground(50_000, 4, origin=(18, 18, 0)), ground(400, 40)]
    assert scans(tmp_path, a=station, b=station + np.array([12, 0, 0])) == ["a", "b"]


def write_buffered_tiles(folder, side, flights):
    """100 m tiles with 20 m buffers, each cut from the flight that `flights(column, row)` names."""
    for column, row in product(range(-(-side // 100)), repeat=2):
        xyz = ground(side**2 // 10, side, seed=flights(column, row))
        inside = (abs(xyz[:, :2] - (100 * column + 50, 100 * row + 50)) < 70).all(axis=1)
        write_las(folder / f"{column}_{row}.las", xyz[inside] + (651_000, 6_860_000, 30), epsg=None)


@pytest.mark.parametrize("side", [200, 205, 300])  # At 205, the last tiles lie wholly within others' buffers.
def test_buffered_tiles_are_one_scene_and_other_flights_in_the_same_boxes_are_not(tmp_path, side):
    write_buffered_tiles(tmp_path / "buffered", side, lambda *_: 0)
    write_buffered_tiles(tmp_path / "flights", side, lambda column, row: 1 + column + 3 * row)
    buffered, flights = (find_files([tmp_path / name]) for name in ("buffered", "flights"))
    assert group_into_scenes(buffered) == [buffered]
    assert not any({flights[0], flights[1]} <= set(scene) for scene in group_into_scenes(flights))


def test_two_buffered_flights_and_a_copy_of_a_tile_stay_apart(tmp_path):
    for year in (2020, 2024):
        write_buffered_tiles(tmp_path / str(year), 300, lambda *_, year=year: year)
    files = find_files([tmp_path])
    assert group_into_scenes(files) == [files[:9], files[9:]]
    assert scans(tmp_path / "2020", **dict.fromkeys("ab", ground(2000, 40)))[-2:] == ["a", "b"]


def test_a_few_of_many_buffered_tiles_are_read_to_place_them_and_an_odd_file_is_noticed(tmp_path):
    write_buffered_tiles(tmp_path, 700, lambda *_: 0)
    files = find_files([tmp_path])
    assert group_into_scenes(files) == [files]
    read = {file for file in files if "footprint" in vars(file)}
    assert len(read) <= 8
    assert read.issuperset(overlapping_files(files))
    write_las(tmp_path / "3_odd.las", ground(2000, 140, origin=(651_250, 6_860_250, 30), seed=1), epsg=None)
    assert sorted(map(len, group_into_scenes(find_files([tmp_path])))) == [1, 49]


def test_an_address_is_not_taken_for_a_local_folder():
    with pytest.raises(FileError, match=r"^hdfs://survey/tiles: cannot be reached"):
        find_files([Path("hdfs://survey/tiles")])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20), st.integers(1, 15)), max_size=8))
def test_no_group_holds_two_files_that_overlap_much_whatever_their_order(squares):
    files = [tile(f"{index % 2}/{index}", *square) for index, square in enumerate(squares)]
    groups = group_into_scenes(files)
    assert groups == group_into_scenes(files[::-1])
    assert sorted(file.path for group in groups for file in group) == sorted(file.path for file in files)
    for group in groups:
        cells = [
            {(x + i, y + j) for i in range(size) for j in range(size)}
            for x, y, size in (squares[int(file.path.name)] for file in group)
        ]
        assert all(len(one & two) <= min(len(one), len(two)) / 4 for one, two in combinations(cells, 2))
