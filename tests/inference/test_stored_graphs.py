"""A process without Keras labels from a stored graph, exactly as the model does."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tfpointseg
from tests import scenes
from tfpointseg.inference import stored_graphs
from tfpointseg.inference.c_session import Session
from tfpointseg.inference.window_graph import frozen_graph
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.model_file import ModelFile
from tfpointseg.ops import library

PROGRAM = """
import sys
import numpy as np
import tfpointseg

segmenter, scene = tfpointseg.Segmenter(sys.argv[1]), np.load(sys.argv[2])
np.save(sys.argv[3], segmenter.predict(scene["xyz"], scene["features"], return_confidence=True))
print("tensorflow" in sys.modules)
if sys.argv[4:]:
    segmenter.model.classifier.bias.assign([0, 1e3, 0])
    print(*np.unique(segmenter.predict(scene["xyz"], scene["features"])))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFPOINTSEG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/graphs"


def labels(session, xyz, features):
    inputs = {"xyz": xyz, "features": features.astype(np.float32), "context": np.zeros((0, 3))}
    return session.run(inputs, stored_graphs.OUTPUTS)


@pytest.mark.parametrize("name", ["airborne", "street"])
def test_a_frozen_graph_gives_the_models_answers(name, scene):
    model = tfpointseg.load_model(name)
    session, live = Session(frozen_graph(model, stored_graphs.OUTPUTS), library.PATH), LocalLabeller(model)
    xyz = np.vstack([scene[0], [[np.nan, 0, 0]]])
    features = np.random.default_rng(0).integers(1, 4, (len(xyz), len(model.spec.features)))
    for rows in (slice(None), slice(0)):
        given = xyz[rows], features[rows]
        expected = (*live(*given), live.probabilities(*given))
        for found, wanted in zip(labels(session, *given), expected, strict=True):
            np.testing.assert_array_equal(found, wanted, strict=True)
    with pytest.raises(RuntimeError, match="must feed"):
        session.run({"xyz": xyz}, ["classes"])


def test_a_graph_is_traced_once_and_again_if_it_is_damaged(town_run, scene, cache, monkeypatch):
    file, loads = ModelFile(town_run), []
    monkeypatch.setattr(file, "load", lambda: loads.append(1) or ModelFile(town_run).load())
    first = labels(stored_graphs.session_of(file), *scene[:2])
    stored_graphs.session_of(file)
    assert len(loads) == 1
    assert cache.stat().st_mode & 0o077 == 0

    (entry,) = cache.iterdir()
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)
    np.testing.assert_array_equal(labels(stored_graphs.session_of(file), *scene[:2])[1], first[1])
    assert len(loads) == 2


def test_other_weights_get_their_own_graph_and_old_graphs_go(town_run, scene, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_graphs, "KEPT", 1)
    stored_graphs.session_of(ModelFile(town_run))
    (old,) = cache.iterdir()
    (cache / "notes.zip").touch()
    model = tfpointseg.load_model(town_run)
    model.classifier.bias.assign([0, 1e3, 0])
    model.save(tmp_path / "other.keras")
    assert set(labels(stored_graphs.session_of(ModelFile(tmp_path / "other.keras")), *scene[:2])[0]) == {1}
    assert not old.exists()
    assert len(list(cache.iterdir())) == 2


def test_a_cache_that_cannot_be_written_stops_nothing(town_run, scene, cache):
    cache.parent.touch()
    assert len(labels(stored_graphs.session_of(ModelFile(town_run)), *scene[:2])[0]) == len(scene[0])


@pytest.mark.slow
def test_the_second_process_needs_no_keras_and_follows_changes_to_the_model(
    town_run, town_segmenter, scene, cache, tmp_path
):
    np.savez(tmp_path / "scene.npz", xyz=scene[0], features=scene[1])

    def run(*more, **variables):
        arguments = [town_run, tmp_path / "scene.npz", tmp_path / "answers.npy", *more]
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | variables
        printed = subprocess.check_output([sys.executable, "-c", PROGRAM, *arguments], env=environment)
        return printed.decode().split(), np.load(tmp_path / "answers.npy")

    expected = town_segmenter.predict(*scene[:2], return_confidence=True)
    (first, traced), (second, stored) = run(), run("then change it")
    assert (first, second) == (["True"], ["False", str(scenes.SPEC.output_codes[1])])
    np.testing.assert_array_equal(traced, expected)
    np.testing.assert_array_equal(stored, expected)
    assert run(TFPOINTSEG_OPS="stock")[0] == ["True"]
