"""Which points change, and into which codes."""

import laspy
import numpy as np
import pytest

from tests import scenes
from tests.inference.stand_in import Told
from tfpointseg.errors import UserError
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.io import ReadOptions

CLASSES = {"other": (1,), "ground": (2,), "low": (3,), "high": (5,), "building": (6,), "wire": (14,)}


@pytest.fixture
def deliver(tmp_path):
    """Labels one point for each of `(old code, {code: probability})`."""

    def run(points, classes=CLASSES, reading=None, point_format=6, **options):
        rows = [[answer.get(codes[0], 0) for codes in classes.values()] for _, answer in points]
        numbers, old = np.arange(len(points))[:, None], np.array([code for code, _ in points])
        path = scenes.write_las(tmp_path / "a.las", scenes.ORIGIN + numbers / 10, numbers, old, point_format)
        run.model = Told(rows, classes=classes, ignore=(), spacing=None)
        choices = OutputOptions.of(confidence=True, **options)
        run.summary = predict_files(run.model, [path], tmp_path / "out", reading=reading, options=choices)
        if run.summary.failures:
            raise run.summary.failures[0]
        las = laspy.read(tmp_path / "out/a.las")
        run.confidence = las.confidence
        return np.array(las.classification).tolist()

    return run


def test_a_checked_ground_stays_exactly_as_it_was(deliver):
    cases = [
        (2, {6: 1}, 2),
        (9, {6: 1}, 9),
        (0, {6: 0.7, 2: 0.3}, 6),
        (1, {2: 0.7, 6: 0.25, 3: 0.05}, 6),  # It may not be ground, and building is plausible.
        (1, {2: 0.98, 3: 0.02}, 1),  # A road's point that the ground left out is no plant.
        (1, {2: 0.5, 1: 0.3, 3: 0.2}, 1),
        (0, {14: 0.7, 5: 0.3}, 0),  # Nothing says that it is no wire.
    ]
    old, answers, expected = zip(*cases, strict=True)
    written = deliver(list(zip(old, answers, strict=True)), only_from=[0, 1], only_to=[3, 4, 5, 6])
    assert written == list(expected)
    np.testing.assert_allclose(deliver.confidence, [0, 0, 0.7, 0.25, 0, 0, 0], atol=1e-6)
    assert (deliver.summary.kept, deliver.summary.unlabelled) == (5, 0)


def test_merged_classes_add_their_probabilities(deliver):
    points = [(0, {2: 0.4, 3: 0.3, 5: 0.3}), (0, {6: 0.6, 5: 0.4}), (0, {2: 0.6, 3: 0.4}), (3, {2: 1})]
    assert deliver(points, recode=[((3, 4), 5), (6, 64)], keep=[3]) == [5, 64, 2, 3]
    np.testing.assert_allclose(deliver.confidence, [0.6, 0.6, 0.6, 0], atol=1e-6)
    assert deliver(points, recode=[(range(3, 256), 1)]) == [1, 1, 2, 2]
    assert deliver(points, recode=[(2, 6), (6, 2)]) == [6, 2, 6, 6]
    assert deliver(points, recode=[(3, 5), (6, 64)], only_to=[64]) == [0, 64, 0, 3]


def test_it_is_the_recoded_codes_that_must_fit_the_format(deliver):
    with pytest.raises(UserError, match="cannot hold class code 64"):
        deliver([(0, {2: 1})], point_format=1, recode=[(6, 64)])
    assert deliver([(0, {64: 1})], {"ground": (2,), "hall": (64,)}, point_format=1, recode=[(64, 6)]) == [6]


def test_each_option_is_part_of_the_receipt(deliver):
    choices = {
        "only_from": [0],
        "only_to": [2, 3],
        "recode": [(14, 13)],
        "height": True,
        "vegetation_heights": (1, 2),
    }
    deliver([(0, {2: 1})])
    path, written = deliver.summary.written[0], []
    for count in (1, 2, 3, 4, 5, 5):
        options = OutputOptions.of(confidence=True, **dict(list(choices.items())[:count]))
        summary = predict_files(deliver.model, [path.parents[1] / "a.las"], path.parent, options=options)
        written.append(len(summary.written))
    assert written == [1, 1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [12, 7]),
        ({"only_from": [12, 7]}, [6, 6]),
        ({"reading": ReadOptions(label="truth")}, [12, 7]),
        ({"classes": CLASSES | {"sign": (12,)}}, [6, 7]),
        ({"recode": [(14, 12)]}, [6, 7]),
    ],
)
def test_overlap_is_seen_but_keeps_its_code_unless_12_is_asked_for(deliver, options, expected):
    assert deliver([(12, {6: 1}), (7, {6: 1})], **options) == expected
    assert (np.concatenate(deliver.model.seen) == scenes.ORIGIN).all(axis=1).any()


def test_12_is_no_overlap_in_text_and_a_file_without_codes_is_unlabelled(tmp_path):
    (tmp_path / "coded.csv").write_text("x,y,z,intensity,class\n0,0,0,2,12\n")
    (tmp_path / "bare.csv").write_text("x,y,z,intensity\n0,0,0,2\n1,0,0,0\nnan,0,0,2\n")
    for name, options, expected in [
        ("coded.csv", OutputOptions(), ["6"]),
        ("bare.csv", OutputOptions(only_from=(0,), only_to=(6,)), ["6", "0", "0"]),
    ]:
        (copy,) = predict_files(Told(), [tmp_path / name], tmp_path / "out", options=options).written
        assert [line.split(",")[-1] for line in copy.read_text().split()[1:]] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only_to": [9, 17]}, "none of the codes .*: 1, 2, 3, 5, 6, 14"),
        ({"only_to": [5, 6], "recode": [(6, 64)]}, "names 6, but --recode writes 64"),
        ({"only_from": []}, "at least one code"),
        ({"only_from": "0,1"}, "whole numbers"),
        ({"classes": {"floor": (1,), "wall": (3,)}, "height": True}, "named ground or has code 2"),
        ({"classes": {"ground": (1,), "pole": (3,)}, "vegetation_heights": (1, 2)}, "LAS's codes"),
        ({"recode": [(3, 2)], "vegetation_heights": (1, 2)}, "vegetation into the ground"),
    ],
)
def test_options_that_do_not_suit_the_model_are_refused(deliver, options, message):
    with pytest.raises(UserError, match=message):
        deliver([(0, {})], **options)


def test_a_recoding_of_nothing_and_a_guessed_ground_are_named(deliver, caplog):
    deliver([(0, {2: 1})], {"sol": (2,), "toit": (6,)}, recode=[(9, 41), ((6, 17), 64)], height=True)
    assert "to 41 does nothing" in caplog.text
    assert "to 64" not in caplog.text
    assert "above 'sol'" in caplog.text
