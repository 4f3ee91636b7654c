"""Scores in a dataset's classes, with its sets and labelled areas, on terrain, and against another model."""

import json

import numpy as np
import pytest
from scipy.interpolate import LinearNDInterpolator

from tests import scenes
from tests.cli.running import run_command
from tests.inference.stand_in import ByHeight
from tfpointseg import Segmenter
from tfpointseg.errors import UserError
from tfpointseg.inference.evaluation import evaluate_files, find_labelled
from tfpointseg.scores import combine_folds, write_scores
from tfpointseg.viz import write_report

ASPRS = {
    "other": (1,),
    "ground": (2,),
    "low": (3,),
    "high": (5,),
    "building": (6,),
    "noise": (7,),
    "wire": (14,),
}
OFFICE = "classes: {soil: [2], plants: [5, 3], roofs: [6], rest: [1]}\n"


class ByIntensity(ByHeight):
    """Predicts the code that a point's intensity holds, or else its first class."""

    def __init__(self, classes=ASPRS):
        super().__init__(classes=classes, ignore=(), ignore_others=True)

    def __call__(self, xyz, features, context):
        self.seen.append(xyz)
        return (features[:, :1] == self.spec.output_codes).argmax(axis=1), np.ones(len(xyz), np.float32)


def write(path, truth, predicted, xyz=None):
    xyz = scenes.town(seed=0, side=12)[0][: len(truth)] if xyz is None else xyz
    return scenes.write_las(path, xyz, np.array(predicted)[:, None], np.array(truth))


def score(folder, text, model=None, against=None):
    (folder / "office.yaml").write_text(text)
    model = model or ByIntensity()
    files, truth = find_labelled(model, [folder], folder / "office.yaml", None)
    return evaluate_files(model, files, truth=truth, against=against)


def test_a_predicted_code_counts_as_the_class_that_lists_it(tmp_path):
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice([1, 2, 3, 5, 6], 800), rng.choice([1, 2, 3, 5, 6, 14], 800)
    write(tmp_path / "a.las", truth, predicted)
    report = score(tmp_path, OFFICE)

    for name, codes in {"soil": [2], "plants": [5, 3], "roofs": [6], "rest": [1]}.items():
        true, called = np.isin(truth, codes), np.isin(predicted, codes)
        assert report["iou"][name] == pytest.approx((true & called).sum() / (true | called).sum())
    assert report["points"] == np.sum(report["confusion"]) == 800
    assert report["counted_as"][-1] == {
        "name": "wire",
        "code": 14,
        "class": None,
        "points": sum(predicted == 14),
    }
    assert report["terrain"]["type_1_error"] == pytest.approx(np.mean(predicted[truth == 2] != 2))
    assert report["terrain"]["type_2_error"] == pytest.approx(np.mean(predicted[truth != 2] == 2))


def test_an_unlisted_code_counts_by_its_name_and_a_clash_or_no_match_is_told(tmp_path, caplog):
    write(tmp_path / "a.las", [20, 20, 2, 2], [2, 2, 6, 2])
    report = score(tmp_path, "classes: {building: [20], tree: [2]}\n", ByIntensity(scenes.CLASSES))
    assert report["confusion"] == [[0, 2, 0], [1, 1, 0]]
    score(tmp_path, "classes: {ground: [20], tree: [2]}\n")
    assert "writes ground as code 2, which dataset 'office' lists under tree" in caplog.text
    with pytest.raises(UserError, match="lists a code that the model writes"):
        score(tmp_path, "classes: {a: [20], b: [21]}\n")


def test_a_prediction_inside_a_set_is_right_but_earns_no_iou(tmp_path):
    write(tmp_path / "a.las", [2, 2, 6, 6, 1, 1, 1, 1, 9, 9], [2, 2, 6, 5, 6, 6, 6, 2, 2, 6])
    report = score(tmp_path, OFFICE + "any_of: {1: [rest, plants, roofs], 9: [soil, rest]}\n")
    assert report["iou"] == {"soil": 2 / 3, "plants": None, "roofs": 1 / 3, "rest": None}
    assert (report["overall_accuracy"], report["points"]) == (0.7, 10)
    assert report["terrain"]["type_2_error"] == 1 / 6

    write_scores(report, tmp_path / "fold.json")
    assert combine_folds([tmp_path / "fold.json"] * 2)["iou"] == report["iou"]
    write_report(report, tmp_path / "report.html")
    assert "<th>rest or plants or roofs</th>" in (tmp_path / "report.html").read_text()


def test_terrain_agrees_with_triangles_and_finds_the_mound(tmp_path):
    xyz, _, truth = scenes.town(seed=5)
    xyz[:, 2] += 2 * np.sin(xyz[:, 1] / 9)
    local = xyz - scenes.ORIGIN
    roof = local[truth == 6][0]
    mound = (truth == 6) & (np.abs(local - roof)[:, :2] < 10).all(axis=1)
    for name, rows in {"a": local[:, 0] < 16, "b": local[:, 0] >= 16}.items():
        write(tmp_path / f"{name}.las", truth[rows], np.where(mound, 2, truth)[rows], xyz[rows])
    terrain = score(tmp_path, OFFICE)["terrain"]

    centres = np.unique(np.floor(local[:, :2]), axis=0) + 0.5
    true, called = (
        LinearNDInterpolator(local[rows, :2], local[rows, 2])(centres)
        for rows in (truth == 2, mound | (truth == 2))
    )
    errors = np.nan_to_num(called - true)
    assert terrain["area"] == len(centres)
    assert terrain["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.1)
    assert terrain["share_off"] == pytest.approx(np.mean(np.abs(errors) > 0.5), rel=0.2)
    assert terrain["worst"]["error"] == pytest.approx(errors.max(), abs=0.5)
    assert np.hypot(*(xyz[mound, :2] - [terrain["worst"][axis] for axis in "xy"]).T).min() < 1


def test_without_predicted_ground_all_is_off_and_without_the_class_there_is_no_terrain(tmp_path):
    write(tmp_path / "a.las", [2, 2, 6], [6, 6, 6])
    terrain = score(tmp_path, OFFICE)["terrain"]
    assert (terrain["share_off"], terrain["rmse"], terrain["worst"]) == (1, None, None)
    assert "terrain" not in score(tmp_path, "classes: {a: [5], b: [6]}\nignore: [2]\n")


def test_points_outside_the_labelled_areas_are_seen_but_not_scored(tmp_path):
    xyz, _, codes = scenes.town(seed=0, side=24)
    x, y, _ = (xyz - scenes.ORIGIN - 0.0002).T
    inside = (x < 4) | (x > 10) & (y > 0) & (x - 10 + y < 12.0001)
    write(tmp_path / "a.las", np.where(inside, codes, 99), codes, xyz)
    west, south = (scenes.ORIGIN[:2] + 0.0002).tolist()
    triangle = [[west + 10, south], [west + 22.0001, south], [west + 10, south + 12.0001]]
    areas = [[west - 1, south - 1, west + 4, south + 30], triangle]
    report = score(tmp_path, f"{OFFICE}labelled_areas: {areas}\n", model := ByIntensity())
    assert (report["points"], report["overall_accuracy"]) == (inside.sum(), 1)
    assert report["left_out"] == [
        {"code": 99, "reason": "outside the labelled areas", "points": sum(~inside)}
    ]
    assert len(np.unique(np.concatenate(model.seen), axis=0)) == len(xyz)


def test_noise_is_shown_to_a_model_that_knows_it_and_scored_if_the_dataset_does(tmp_path):
    write(tmp_path / "a.las", [2, 6, 7], [2, 6, 7])
    report = score(tmp_path, OFFICE, model := ByIntensity())
    assert report["left_out"] == [{"code": 7, "reason": "noise", "points": 1}]
    assert len(np.unique(np.concatenate(model.seen), axis=0)) == 3
    assert score(tmp_path, OFFICE.replace("}", ", stray: [7]}"))["iou"]["stray"] == 1


def test_two_models_are_compared_on_the_same_points(tmp_path):
    write(tmp_path / "<a>.las", [2, 6, 5, 7], [2, 6, 5, 7])
    write(tmp_path / "b.las", [2, 2], [2, 2], scenes.ORIGIN + np.array([[500, 0, 0], [501, 0, 0]]))
    other = ByIntensity({"ground": (2,), "building": (6,)})
    report = score(tmp_path, OFFICE, against=other)
    assert report["against"] == score(tmp_path, OFFICE, other)
    assert (report["points"], report["miou"]) == (report["against"]["points"], 1)
    assert [scene["miou"] for scene in report["against"]["scenes"]] == [0.5, 1]

    write_report(report | {"model": "<new>"}, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<th>&lt;a&gt;.las</th><td>0.500</td><td>1.000</td><td>+0.500</td>" in page
    assert "<new>" not in page
    assert "higher mIoU on 1 and the lower on 0" in page


def test_clouds_get_the_scores_of_their_file(town_segmenter, tmp_path):
    xyz, features, codes = scenes.town(seed=3, side=24)
    cloud = {"xyz": xyz, "labels": codes, "intensity": features[:, 0]}
    on_file = town_segmenter.evaluate(scenes.write_las(tmp_path / "a.laz", xyz, features, codes))
    twice = town_segmenter.evaluate([cloud, cloud], against=town_segmenter)
    assert twice["points"] == twice["against"]["points"] == 2 * len(xyz)
    assert twice["miou"] == pytest.approx(on_file["miou"], abs=0.002)
    assert twice["terrain"]["area"] == 2 * on_file["terrain"]["area"]

    (tmp_path / "office.yaml").write_text(OFFICE)
    blind = town_segmenter.evaluate(
        cloud | {"intensity": features * np.nan}, dataset=tmp_path / "office.yaml"
    )
    assert blind["support"]["soil"] == sum(codes == 2)


@pytest.mark.parametrize(
    ("cloud", "message"),
    [
        ({"xyz": np.eye(3)}, "a dict of `xyz`, `labels`"),
        ({"xyz": np.eye(3), "labels": [2, 2]}, "a whole class code for each of the 3"),
        ({"xyz": np.eye(3), "labels": [2, 2, 2.5]}, "a whole class code"),
        (None, "Give files, clouds or one dataset"),
    ],
)
def test_faulty_clouds_are_refused(cloud, message):
    with pytest.raises(UserError, match=message):
        Segmenter("airborne").evaluate(cloud)


def test_the_command_compares_in_the_classes_of_a_file_that_has_only_val(tmp_path, monkeypatch, capsys):
    models = {"new": ByIntensity(), "old": ByIntensity({"ground": (2,), "building": (6,)})}
    monkeypatch.setattr("tfpointseg.inference.window_labeller.LocalLabeller", models.get)
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.las", [2, 6, 5], [2, 6, 3])
    (tmp_path / "office.yaml").write_text(OFFICE + "splits: {val: a.las}\n")
    run_command("evaluate", "new", "--dataset", "office.yaml", "--against", "old", "--json", "s.json")
    printed = " ".join(capsys.readouterr().out.split())
    assert "plants IoU 0.000 1.000 +1.000" in printed
    assert "objects called ground (type II) 50.00% 0.00% -50.00%" in printed
    assert "low 3 plants 1" in printed
    assert json.loads((tmp_path / "s.json").read_text())["against"]["model"] == "old"
