import json

import laspy
import numpy as np
import pytest

from tests import scenes
from tests.cli.running import run_command
from tests.inference.stand_in import ByHeight
from tfpointseg.datasets import load_dataset
from tfpointseg.errors import UserError
from tfpointseg.inference.evaluation import evaluate_files
from tfpointseg.inference.prediction import predict_files
from tfpointseg.io import open_file
from tfpointseg.scores import summarize
from tfpointseg.viz import write_report


class LeftIsGround:
    """Calls everything left of x = 1 ground, and the rest building."""

    window = scenes.TINY_WINDOW

    def __init__(self, **spec):
        self.spec = scenes.SPEC.model_copy(update={"features": (), **spec})

    def start(self):
        pass

    def __call__(self, xyz, features, context):
        return np.where(xyz[:, 0] < 1, 0, 2), np.ones(len(xyz))


def text_file(path, rows):
    path.write_text("x y z class\n" + "".join(f"{x} 0 0 {code}\n" for x, code in rows))
    return open_file(path)


def test_the_score_equals_one_recomputed_from_the_written_file(labeller, scene, tmp_path):
    xyz, features, codes = scene
    codes = np.where(np.arange(len(codes)) % 9 == 0, 1, codes)
    path = scenes.write_las(tmp_path / "in.laz", xyz, features, np.where(codes == 5, 4, codes))
    report = evaluate_files(labeller, [open_file(path)])
    predict_files(labeller, [path], tmp_path / "out")

    truth, written = (
        codes[codes != 1],
        np.array(laspy.read(tmp_path / "out/in.laz").classification)[codes != 1],
    )
    iou = [((truth == c) & (written == c)).sum() / ((truth == c) | (written == c)).sum() for c in (2, 5, 6)]
    assert list(report["iou"].values()) == pytest.approx(iou)
    assert report["miou"] == pytest.approx(np.mean(iou))
    assert report["overall_accuracy"] == pytest.approx((truth == written).mean())
    assert report["points"] == len(truth)


def test_the_mean_leaves_out_classes_that_the_truth_lacks():
    report = summarize(np.array([[3, 1, 0], [0, 0, 0], [1, 0, 1]]), ["a", "b", "c"], {})
    assert report["iou"] == {"a": 3 / 5, "b": None, "c": 1 / 2}
    assert report["miou"] == pytest.approx(0.55)


def test_voxel_accuracy_compares_majorities(tmp_path):
    file = text_file(tmp_path / "a.txt", [(0.1, 2), (0.2, 2), (0.3, 6), (1.5, 2), ("nan", 2)])
    report = evaluate_files(LeftIsGround(score_voxel_size=1.0), [file])
    assert report["confusion"] == [[2, 0, 1], [0, 0, 0], [1, 0, 0]]
    assert (report["voxel_accuracy"], report["points_without_position"]) == (0.5, 1)


def test_there_is_no_score_if_a_file_has_an_undeclared_code_or_no_labels(tmp_path):
    good = text_file(tmp_path / "good.txt", [(0, 2)])
    with pytest.raises(UserError, match="1 of 2 files failed"):
        evaluate_files(LeftIsGround(), [good, text_file(tmp_path / "odd.txt", [(0, 42)])])
    (tmp_path / "bare.xyz").write_text("1 2 3\n")
    with pytest.raises(UserError, match="no labels"):
        evaluate_files(LeftIsGround(), [good, open_file(tmp_path / "bare.xyz")])


def test_every_report_counts_the_points_left_out(tmp_path, capsys):
    xyz, features, _ = (values[:280] for values in scenes.town(seed=3, side=8))
    codes = np.repeat([2, 0, 1, 18, 6], [140, 80, 40, 15, 5])
    files = [
        open_file(scenes.write_las(tmp_path / "a.laz", xyz, features, codes, withheld=codes == 6)),
        text_file(tmp_path / "b.txt", [("nan", 2)]),
    ]
    report = evaluate_files(ByHeight(features=(), ignore_others=True), files)
    expected = [
        (0, "not a class of the model", 80),
        (1, "ignored", 40),
        (2, "no position", 1),
        (6, "withheld", 5),
        (18, "noise", 15),
    ]
    assert [tuple(it.values()) for it in report["left_out"]] == expected

    write_report(report, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "141 points (50.2%) are not scored" in page
    assert "<th>noise</th><td>18</td><td>15</td>" in page
    (fold := tmp_path / "fold.json").write_text(json.dumps(report))
    run_command("combine", fold, fold)
    printed = " ".join(capsys.readouterr().out.split())
    assert "282 points (50.2%) are not scored" in printed
    assert all(f"{reason} {code} {2 * points}" in printed for code, reason, points in expected)


def test_what_a_dataset_ignores_is_not_scored(town_segmenter, tmp_path):
    xyz, features, codes = scenes.town(seed=3, side=24)
    codes[:10] = 42
    scenes.write_las(tmp_path / "val.laz", xyz, features, codes)
    scenes.write_las(tmp_path / "train.laz", *scenes.town(seed=4, side=4))
    (tmp_path / "dataset.yaml").write_text(
        "splits: {train: train.laz, val: val.laz}\nclasses: {ground: [2], tree: [5]}\nignore: [6, 42]\n"
    )
    report = town_segmenter.evaluate(load_dataset(tmp_path))
    assert report["points"] == np.isin(codes, [2, 5]).sum()
    assert [(it["code"], it["reason"]) for it in report["left_out"]] == [(6, "ignored"), (42, "ignored")]
