"""Reading run folders."""

import json
import shutil
import zipfile

import keras
import pytest

from tfpointseg.errors import FileError
from tfpointseg.model_file import load_model


@pytest.fixture
def run(town_run, tmp_path):
    return shutil.copytree(town_run, tmp_path / "run")


def edit_info(run, **changes):
    path = run / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_finished_run_holds_its_model_its_story_and_its_curves(town_run, town_records):
    assert {path.name for path in town_run.iterdir()} == {"model.keras", "run.json", "logs"}
    assert {path.parent.name for path in town_run.glob("logs/*/events.*")} == {"train", "validation"}
    assert load_model(town_run).spec == load_model(town_run / "model.keras").spec == town_records.spec


def test_a_later_format_asks_for_an_upgrade(run):
    edit_info(run, format_version=99)
    with pytest.raises(FileError, match=r"format 99.*Upgrade"):
        load_model(run)


@pytest.mark.parametrize("name", ["run.json", "model.keras"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_named(run, name, share):
    content = (run / name).read_bytes()
    (run / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(FileError, match=f"(?s){name}.*Restore it"):
        load_model(run)


def test_one_changed_weight_is_noticed(run):
    kernel, path = load_model(run).classifier.kernel.numpy(), run / "model.keras"
    content = path.read_bytes()
    path.write_bytes(content.replace(kernel.tobytes(), (-kernel).tobytes()))
    assert path.read_bytes() != content
    with pytest.raises(FileError, match="damaged"):
        load_model(run)


def test_an_unfinished_run_says_so(run, log):
    edit_info(run, finished=False)
    load_model(run)
    assert "has not finished" in log.text
    (run / "model.keras").unlink()
    with pytest.raises(FileError, match="no model yet"):
        load_model(run)


def test_what_is_no_model_of_ours_is_refused(tmp_path):
    keras.Sequential([keras.Input([1]), keras.layers.Dense(1)]).save(tmp_path / "other.keras")
    with pytest.raises(FileError, match="not one made by"):
        load_model(tmp_path / "other.keras")
    for path in (tmp_path, tmp_path / "missing"):
        with pytest.raises(FileError, match="neither a run folder"):
            load_model(path)


def test_loading_runs_no_code_from_a_lambda_layer(tmp_path):
    marker, path = tmp_path / "ran", tmp_path / "lambda.keras"
    layer = keras.layers.Lambda(lambda x, folder: __import__("os").mkdir(folder) or x)
    layer.arguments = {"folder": str(marker)}
    keras.Sequential([keras.Input([1]), layer]).save(path)
    marker.rmdir()
    with pytest.raises(FileError, match="cannot be loaded"):
        load_model(path)
    assert not marker.exists()


def test_loading_imports_no_module_that_the_file_names(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr("config.json", json.dumps({"module": "planted", "class_name": "Net", "config": {}}))
    with pytest.raises(FileError, match="needs the code of Net"):
        load_model(tmp_path)
    assert not (tmp_path / "ran").exists()
