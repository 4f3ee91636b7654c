import itertools
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tensorflow as tf

from tests.serving.cases import SPEC, assert_same_labels, scene, small_model
from tfpointseg.errors import UserError
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.prediction import predict_files
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.serving import RemoteLabeller, client, export

WINDOW = scene(1500)


@pytest.fixture(scope="module")
def expected(model):
    return LocalLabeller(model)(*WINDOW)[0]


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which take no time."""
    recorded = []
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=recorded.append))
    return recorded


def failing(status, requests):
    """Makes a server refuse the requests with these numbers, counting from 1."""
    numbers = itertools.count(1)
    return lambda context: next(numbers) in requests and context.abort(status, "staged fault")


def test_the_server_alone_tells_the_client_about_the_model(model, exported, serve):
    with RemoteLabeller(serve(exported.parent, name="yard")[1], name="yard") as remote:
        assert (remote.spec, remote.window, remote.version) == (SPEC, model.window, 1)
        assert remote.spec.class_names == SPEC.class_names
        assert remote.fingerprint == LocalLabeller(model).fingerprint


def test_merged_classes_come_through_a_server_unless_its_export_is_too_old(model, exported, serve, tmp_path):
    np.savetxt(tmp_path / "a.csv", np.c_[WINDOW], delimiter=",", header="x,y,z,intensity,red")

    def written(labeller, name):
        options = OutputOptions(confidence=True, recode=((4_000_000_000, 40),))
        (copy,) = predict_files(labeller, [tmp_path / "a.csv"], tmp_path / name, options=options).written
        return np.loadtxt(copy, delimiter=",")[:, -2:]

    with RemoteLabeller(serve(exported.parent)[1]) as remote:
        served, local = written(remote, "remote"), written(LocalLabeller(model), "local")
    assert set(served[:, 0]) == {0, 40}
    assert served[:, 1].min() >= 0.5
    assert np.quantile(np.abs(served - local), 0.999) < 0.002
    shutil.copytree(exported, old := tmp_path / "old/1")
    graph, claim = (old / "saved_model.pb").read_bytes(), b',"has_probabilities":true'
    (old / "saved_model.pb").write_bytes(graph.replace(claim, b" " * len(claim)))
    with RemoteLabeller(serve(old.parent)[1]) as remote, pytest.raises(UserError, match="Export it again"):
        written(remote, "refused")


def test_a_job_stays_on_its_version_while_newer_ones_appear(exported, expected, serve, tmp_path):
    shutil.copytree(exported, tmp_path / "1")
    _, address = serve(tmp_path)
    with RemoteLabeller(address) as started_earlier:
        export(small_model(seed=1), tmp_path)
        assert_same_labels(started_earlier(*WINDOW)[0], expected)
        with RemoteLabeller(address) as latest, RemoteLabeller(address, version=1) as chosen:
            assert latest.version == 2
            assert latest.fingerprint != chosen.fingerprint == started_earlier.fingerprint
        shutil.rmtree(tmp_path / "1")
        with pytest.raises(UserError, match="does not serve model 'default', version 1"):
            started_earlier(*WINDOW)


def test_threads_share_a_client_and_get_their_own_answers(exported, serve):
    windows = [scene(count) for count in range(100, 900, 100)]
    with RemoteLabeller(serve(exported.parent)[1]) as remote, ThreadPoolExecutor(4) as pool:
        for window, answer in zip(windows, pool.map(lambda each: remote(*each), windows), strict=True):
            np.testing.assert_array_equal(answer[0], remote(*window)[0])


def test_an_answer_may_exceed_the_default_limit_of_grpc(exported, serve):
    count = 300_000
    xyz, features = np.full((count, 3), np.nan), np.zeros((count, 2), np.float32)
    with RemoteLabeller(serve(exported.parent)[1]) as remote:
        assert remote(xyz, features)[0].tolist() == [-1] * count


def test_a_wrong_model_name_is_explained_without_retries(exported, serve, pauses):
    with pytest.raises(UserError, match=r"does not serve model 'street'.*--model_name"):
        RemoteLabeller(serve(exported.parent)[1], name="street")
    assert not pauses


@pytest.mark.parametrize(
    ("signature", "advice"), [("serving_default", "tfpointseg export"), ("describe", "Export it again")]
)
def test_a_model_of_another_origin_is_explained(serve, tmp_path, signature, advice):
    function = tf.function(lambda: {"description": tf.constant('{"format": 2}')}, (), autograph=False)
    tf.saved_model.save(tf.Module(), str(tmp_path / "1"), {signature: function})
    with pytest.raises(UserError, match=advice):
        RemoteLabeller(serve(tmp_path)[1])


def test_a_passing_outage_is_ridden_out(exported, expected, serve, pauses):
    _, address = serve(exported.parent, before=failing(grpc.StatusCode.UNAVAILABLE, {2, 3}))
    with RemoteLabeller(address) as remote:
        assert_same_labels(remote(*WINDOW)[0], expected)
    assert pauses == [0.5, 1.0]


def test_a_lasting_outage_ends_after_the_retries(exported, serve, pauses):
    server, address = serve(exported.parent)
    with RemoteLabeller(address, retries=6) as remote:
        server.stop(0).wait()
        with pytest.raises(UserError, match=f"{address} cannot be reached"):
            remote(*WINDOW)
    assert pauses == [0.5, 1, 2, 4, 8, 8]


def test_a_restarted_server_is_found_again(exported, expected, serve):
    server, address = serve(exported.parent)
    with RemoteLabeller(address) as remote:
        server.stop(0).wait()
        restart = threading.Timer(0.3, serve, [exported.parent, int(address.split(":")[1])])
        restart.start()
        assert_same_labels(remote(*WINDOW)[0], expected)
        restart.join()


def test_a_server_that_hangs_meets_the_deadline(exported, serve):
    released = threading.Event()
    _, address = serve(exported.parent, before=lambda context: released.wait())
    try:
        with pytest.raises(UserError, match=r"gave no answer in 0\.2 s"):
            RemoteLabeller(address, timeout=0.2)
    finally:
        released.set()


def certificate(folder):
    folder.mkdir()
    key, public = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", public], check=True, capture_output=True)
    return key, public


def test_tls_reaches_only_a_server_that_proves_who_it_is(exported, expected, serve, tmp_path):
    (key, trusted), (_, other) = certificate(tmp_path / "server"), certificate(tmp_path / "other")
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), trusted.read_bytes())])
    (_, secure), (_, plain) = serve(exported.parent, credentials=credentials), serve(exported.parent)
    with RemoteLabeller(secure, ca_file=trusted) as remote:
        assert_same_labels(remote(*WINDOW)[0], expected)
    refused = [(secure, {}), (secure, {"tls": True}), (secure, {"ca_file": other}), (plain, {"tls": True})]
    for address, options in refused:
        with pytest.raises(UserError, match="TLS"):
            RemoteLabeller(address, retries=0, **options)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "http://127.0.0.1:8500", "127.0.0.1:99999", ":8500"])
def test_a_malformed_address_is_refused_before_any_connection(address, monkeypatch):
    monkeypatch.delattr(grpc, "insecure_channel")
    with pytest.raises(UserError, match="HOST:PORT"):
        RemoteLabeller(address)
