import io
import struct
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.helpers import label, patched, random_las, read, saved
from tfpointseg.errors import FileError
from tfpointseg.io import Labels, ReadOptions, open_file

VERSIONS = [("1.1", 0), ("1.1", 1), ("1.2", 2), ("1.2", 3), ("1.3", 4), ("1.3", 5), ("1.4", 3)]
VERSIONS += [("1.4", point_format) for point_format in range(6, 11)]
both_suffixes = pytest.mark.parametrize("suffix", [".las", ".laz"])
LEGACY_COUNT, BOUNDS, COUNT = 107, 179, 247


def assert_same_but(before, after, *changed):
    for name in set(before.point_format.dimension_names) - set(changed):
        assert_array_equal(after[name], before[name], name)


@both_suffixes
@pytest.mark.parametrize(("version", "point_format"), VERSIONS)
def test_every_version_reads_as_laspy_reads_it(tmp_path, version, point_format, suffix):
    las = random_las(300, point_format, version)
    chunk = read(saved(las, tmp_path / f"a{suffix}"), ["number_of_returns", "intensity"], size=70)
    assert_array_equal(chunk.xyz, las.xyz)
    assert_array_equal(chunk.features, np.column_stack([las.number_of_returns, las.intensity]))
    assert_array_equal(chunk.codes, las.classification)
    assert_array_equal(chunk.withheld, las.withheld)


@both_suffixes
@pytest.mark.parametrize(("version", "point_format"), VERSIONS)
def test_a_copy_is_the_file_that_laspy_writes_with_those_classes(tmp_path, version, point_format, suffix):
    las = random_las(300, point_format, version)
    las.vlrs.append(laspy.VLR("office", 7, "notes", b"\x00\xffkept"))
    if version == "1.4":
        las.evlrs = VLRList([laspy.VLR("office", 8, "long notes", b"x" * 70_000)])
    path = saved(las, tmp_path / f"a{suffix}")
    las.classification = codes = np.arange(300) % 31
    expected = saved(las, tmp_path / f"b{suffix}").read_bytes()
    if suffix == ".laz":  # The version that LASzip knows, of the wave packets in formats 4 and 5.
        expected = expected.replace(struct.pack("<3H", 9, 29, 2), struct.pack("<3H", 9, 29, 1))
    assert label(path, codes, size=70).read_bytes() == expected


def by_laszip(path, point_format, extra=(), channels=4):
    """Writes points with wave packets of every kind: adjoining, repeated, and after small and huge gaps."""
    las, rng = random_las(2000, point_format, extra=extra), np.random.default_rng(0)
    if las.point_format.has_waveform_packet:
        las.wavepacket_size = rng.choice([64, 128], 2000)
        las.wavepacket_offset = np.cumsum(rng.choice([0, 64, 128, 7, 2**33], 2000))
    if point_format > 5:
        las.scanner_channel = rng.integers(0, channels, 2000)
    with path.open("wb+") as stream:
        las.write(stream, do_compress=True, laz_backend=laspy.LazBackend.Laszip)
    return las


@pytest.mark.parametrize("extra", [(), [laspy.ExtraBytesParams("echo", "u2")]], ids=["plain", "extra"])
@pytest.mark.parametrize("confidence", [None, np.linspace(0, 1, 2000, dtype="f4")], ids=["class", "both"])
@pytest.mark.parametrize("point_format", range(11))
def test_laszip_reads_from_a_copy_what_it_wrote(tmp_path, point_format, confidence, extra):
    las, codes = by_laszip(tmp_path / "a.laz", point_format, extra), np.arange(2000) // 3 % 31
    assert_array_equal(read(tmp_path / "a.laz").xyz, las.xyz)
    copy = laspy.read(label(tmp_path / "a.laz", codes, confidence), laz_backend=laspy.LazBackend.Laszip)
    assert_array_equal(copy.classification, codes)
    assert_same_but(las, copy, "classification")
    assert_array_equal(getattr(copy, "confidence", None), confidence)


@pytest.mark.parametrize("point_format", [8, 9, 10])
@pytest.mark.parametrize("channels", [1, 2])
def test_a_class_in_another_field_never_corrupts_wave_packets(tmp_path, point_format, channels):
    las = by_laszip(path := tmp_path / "a.laz", point_format, channels=channels)
    if channels > 1 and point_format > 8:
        with pytest.raises(FileError, match=r"several scanner channels.*Decompress"):
            open_file(path, ReadOptions(label="user_data")).check_codes([2])
    else:
        copy = laspy.read(
            label(path, np.full(2000, 2), label="user_data"), laz_backend=laspy.LazBackend.Laszip
        )
        assert_same_but(las, copy, "user_data")


def test_waveforms_beside_a_file_go_with_its_whole_copy_only(tmp_path):
    path = saved(random_las(300, 4), tmp_path / "a.las")
    (waves := tmp_path / "a.wdp").write_bytes(b"waves")
    assert open_file(path).members == [path, waves]
    with pytest.raises(ValueError, match="fewer"):
        label(path, np.full(299, 2))
    assert not list((tmp_path / "out").iterdir())
    open_file(path).write_labelled(tmp_path / "out/b.las", iter([Labels(np.full(300, 2))]))
    assert (tmp_path / "out/b.wdp").read_bytes() == b"waves"


@both_suffixes
def test_no_data_values_of_extra_bytes_are_missing(tmp_path, suffix):
    las = random_las(
        extra=[
            laspy.ExtraBytesParams("deviation", "u2", no_data=[65535]),
            laspy.ExtraBytesParams("echo", "i2", scales=[0.01], offsets=[5], no_data=[-32768]),
            laspy.ExtraBytesParams("width", "f4", no_data=[-9999.9]),
        ]
    )
    for row, (name, value) in enumerate({"deviation": 65535, "echo": -32768, "width": -9999.9}.items()):
        las.points.array[name][row] = value
    expected = np.column_stack([las.deviation, las.echo, las.width])
    np.fill_diagonal(expected, np.nan)
    path = saved(las, tmp_path / f"a{suffix}")
    assert_allclose(read(path, ["deviation", "echo", "width"]).features, expected, rtol=1e-6)
    assert read(path, label="deviation").codes[0] == 65535


@both_suffixes
def test_las_1_4_may_set_only_the_legacy_count(tmp_path, suffix):
    path = saved(las := random_las(300, 1), tmp_path / f"a{suffix}")
    patched(patched(path, COUNT, bytes(128)), LEGACY_COUNT, struct.pack("<I", 300))
    assert_array_equal(read(path).xyz, las.xyz)
    assert_array_equal(laspy.read(label(path, np.full(300, 2))).classification, np.full(300, 2))


@pytest.mark.parametrize(("point_format", "period"), [(6, 1), (6, 200), (7, 200), (8, 9), (9, 9), (10, 9)])
def test_splicing_spans_chunks_and_scanner_channels(tmp_path, monkeypatch, point_format, period):
    monkeypatch.setattr("tfpointseg.io.laz_splice.CHUNK_SIZE", 60_000)
    las = random_las(50_001, point_format, extra=[laspy.ExtraBytesParams("echo", "u2")])
    path = saved(las, tmp_path / "a.laz")
    before, codes = laspy.read(path), np.arange(50_001) // 3 % period + 2
    sure = np.linspace(0, 1, 50_001, dtype="f4") if period == 9 else None
    after = laspy.read(label(path, codes, sure, size=33_333))
    assert_array_equal(getattr(after, "confidence", None), sure)
    assert_array_equal(after.classification, codes)
    assert_same_but(before, after, "classification")


def test_copc_comes_out_as_plain_laz(tmp_path):
    las = random_las(300, 7)
    laszip = lazrs.LazVlr.new_for_compression(7, 0, True)
    las.vlrs.extend(
        [laspy.VLR("copc", 1, "", bytes(160)), laspy.VLR("laszip encoded", 22204, "", laszip.record_data())]
    )
    las.update_header()
    header, stream = las.header, io.BytesIO()
    header.are_points_compressed = True
    header.write_to(stream)
    compressor = lazrs.ParLasZipCompressor(stream, laszip)
    compressor.compress_chunks([part.view(np.uint8) for part in np.split(las.points.array, [1, 120])])
    compressor.done()
    header.start_of_first_evlr, header.number_of_evlrs = stream.tell(), 2
    VLRList([laspy.VLR("copc", 1000, "", bytes(32)), laspy.VLR("office", 8, "", b"kept")]).write_to(
        stream, True
    )
    stream.seek(0)
    header.write_to(stream)
    (path := tmp_path / "a.copc.laz").write_bytes(stream.getvalue())

    assert_array_equal(read(path).xyz, las.xyz)
    for confidence in (None, np.ones(300)):
        output = label(path, np.arange(300) % 9, confidence)
        copy = laspy.read(output)
        assert output.name == "a.laz"
        assert "copc" not in [vlr.user_id for vlr in copy.vlrs]
        assert [vlr.record_data for vlr in copy.evlrs] == [b"kept"]
        assert_array_equal(copy.classification, np.arange(300) % 9)
        assert_same_but(las, copy, "classification")


@both_suffixes
def test_extra_bytes_serve_as_features_and_as_the_class(tmp_path, suffix):
    amplitude = laspy.ExtraBytesParams("Amplitude", "i2", scales=[0.01], offsets=[5])
    las = random_las(extra=[amplitude, laspy.ExtraBytesParams("truth", "u2")])
    path = saved(las, tmp_path / f"a{suffix}")
    chunk = read(path, ["amplitude"], label="truth")
    assert_allclose(chunk.features[:, 0], las.Amplitude, rtol=1e-6)
    assert_array_equal(chunk.codes, las.truth)

    copy = laspy.read(label(path, np.full(300, 1203), label="truth"))
    assert_array_equal(copy.truth, 1203)
    assert_same_but(las, copy, "truth")
    assert_array_equal(chunk.noise, np.isin(las.classification, [7, 18]))


def test_a_file_without_the_named_class_field_is_unlabelled_and_gets_a_classification(tmp_path):
    path = saved(las := random_las(), tmp_path / "a.laz")
    assert not open_file(path, ReadOptions(label="truth")).info.has_labels
    assert_array_equal(read(path, label="truth").codes, las.classification)
    assert_array_equal(laspy.read(label(path, np.full(300, 6), label="truth")).classification, 6)


@both_suffixes
@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 6)])
def test_confidence_is_a_new_field_that_replaces_none(tmp_path, version, point_format, suffix):
    las = random_las(300, point_format, version, extra=[laspy.ExtraBytesParams("confidence", "u1")])
    sure = np.linspace(0, 1, 300, dtype=np.float32)
    copy = laspy.read(label(saved(las, tmp_path / f"a{suffix}"), np.full(300, 2), sure, size=70))
    assert_array_equal(copy.confidence_2, sure)
    assert_array_equal(copy.classification, 2)
    assert_same_but(las, copy, "classification")


def test_confidence_follows_extra_bytes_that_nothing_describes(tmp_path):
    las = random_las(extra=[laspy.ExtraBytesParams("private", "9u1")])
    las.vlrs.extract("ExtraBytesVlr")
    copy = laspy.read(label(saved(las, tmp_path / "a.las"), np.full(300, 2), np.full(300, 0.25)))
    assert_array_equal(copy.confidence, 0.25)
    assert_array_equal(np.column_stack([copy.undescribed_0, copy.undescribed_7]), las.private)


def test_the_waveform_record_is_still_found_when_the_points_grow(tmp_path):
    path = saved(random_las(300, 4, "1.3"), tmp_path / "a.las")
    record = struct.pack("<2s16sHQ32s", b"", b"LASF_Spec", 65535, 5, b"") + b"waves"
    end = path.stat().st_size
    patched(patched(patched(path, 6, b"\x02"), 227, struct.pack("<Q", end)), end, record)
    copy = label(path, np.full(300, 2), np.ones(300)).read_bytes()
    assert copy[struct.unpack_from("<Q", copy, 227)[0] :] == record


@pytest.mark.parametrize("factor", [1, 256, 257])
def test_colour_is_the_same_at_any_depth_even_in_a_dark_chunk(tmp_path, factor):
    las, shades = random_las(256, 7), np.arange(256)
    las.red, las.green, las.blue = shades * factor, shades // 2 * factor, shades * 0
    chunk = read(saved(las, tmp_path / "a.laz"), ["red", "green", "blue"], size=1)
    assert_allclose(chunk.features, np.column_stack([shades, shades // 2, shades * 0]) / 255, atol=1e-7)


@pytest.mark.parametrize(
    ("point_format", "highest", "advice"), [(3, 31, "point format 6"), (6, 255, "0 to 255")]
)
def test_a_code_that_the_format_cannot_hold_is_refused_not_wrapped(tmp_path, point_format, highest, advice):
    path = saved(random_las(300, point_format), tmp_path / "a.laz")
    open_file(path).check_codes([0, highest])
    for code in (-1, highest + 1):
        with pytest.raises(FileError, match=f"code {code}:.*{advice}"):
            open_file(path).check_codes([2, code])
        with pytest.raises(FileError, match="cannot hold"):
            label(path, np.full(300, code))
    assert not list((tmp_path / "out").iterdir())


@both_suffixes
@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 6)])
@pytest.mark.parametrize("claimed", [0, 250, 320, 4_000_000_000])
def test_a_false_point_count_is_refused_at_once(tmp_path, version, point_format, claimed, suffix):
    path = saved(random_las(300, point_format, version), tmp_path / f"a{suffix}")
    patched(path, COUNT if version == "1.4" else LEGACY_COUNT, struct.pack("<I", claimed))
    with pytest.raises(FileError, match=f"claims {claimed:,} points"):
        _ = open_file(path).info


def test_a_false_number_of_records_is_refused_at_once(tmp_path):
    path = patched(saved(random_las(), tmp_path / "a.las"), 100, struct.pack("<I", 4_000_000_000))
    with pytest.raises(FileError, match="variable-length records"):
        _ = open_file(path).info


@pytest.mark.parametrize("bounds", [(0,) * 6, (1, 0) * 3, (np.nan,) * 6])
def test_stale_bounds_lose_no_points(tmp_path, bounds):
    las = random_las()
    path = patched(saved(las, tmp_path / "a.laz"), BOUNDS, struct.pack("<6d", *bounds))
    assert_array_equal(read(path).xyz, las.xyz)
    assert len(laspy.read(label(path, np.full(300, 2)))) == 300
    if bounds[0] != 1:
        assert_array_equal(open_file(path).info.bounds, [las.xyz.min(axis=0), las.xyz.max(axis=0)])


def test_only_copc_changes_its_name():
    for name, expected in [("t/a.b.COPC.LAZ", "t/a.b.LAZ"), ("t/copc.laz", "t/copc.laz")]:
        assert open_file(name).output_name(Path(name)) == Path(expected)
