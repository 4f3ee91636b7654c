"""The validation script, run by the real TFDV in its own environment."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests import scenes
from tests.pipelines.cases import write_yaml
from tfpointseg.pipelines.build import build_records

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
HOUSE = "<b>house</b>"
FAULTS = ["no class", "bright", "dim", "sparse", "dense", "dead colour"]
# Importing TFDV takes longer than a validation, so one process runs them all.
DRIVER = """
import contextlib, io, json, sys
import validate_tfrecords

results = {}
for name, arguments in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        try:
            status = validate_tfrecords.main(arguments)
        except SystemExit as stop:
            status = stop.code
    results[name] = status, out.getvalue()
print(json.dumps(results))
"""


def write_scan(path, seed, fault):
    xyz, intensity, codes = scenes.town(seed, side=64.0)
    rng = np.random.default_rng(seed)
    rows = {
        "no class": np.flatnonzero(codes != 6),
        "sparse": np.arange(0, len(xyz), 5),
        "dense": np.arange(len(xyz)).repeat(5),
    }.get(fault, np.arange(len(xyz)))
    xyz = xyz[rows] + rng.normal(0, 0.02, (len(rows), 3)) + (200 * seed, 0, 0)
    colours = {name: rng.integers(5000, 50_000, len(rows)) for name in ("red", "green", "blue")}
    if fault == "dead colour":
        colours["green"][:] = 30_000
    intensity = intensity[rows] * {"bright": 16, "dim": 0.25}.get(fault, 1)
    scenes.write_las(path, xyz, intensity, codes[rows], point_format=7, **colours)


def build(folder, seed=0, train=(None, None), val=None):
    for number, fault in enumerate(train):
        write_scan(folder / f"train/{number}.las", seed + number, fault)
    write_scan(folder / "val/a.las", seed + 2, val)
    classes = {"ground": [2], "tree": [5], HOUSE: [6]}
    dataset = write_yaml(folder, features=["intensity", "red", "green", "blue"], classes=classes)
    build_records(dataset, folder / "records")
    return str(folder / "records")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    subprocess.run(["make", "validate-setup"], cwd=ROOT, check=True)
    return tmp_path_factory.mktemp("validation")


@pytest.fixture(scope="module")
def healthy(folder):
    return build(folder / "healthy")


@pytest.fixture(scope="module")
def results(folder, healthy):
    cases = {fault: [build(folder / fault, val=fault)] for fault in FAULTS}
    cases["allowed"] = [*cases["no class"], "--allow-missing", HOUSE, "--output", str(folder / "elsewhere")]
    cases["train"] = [build(folder / "train", train=("dead colour", None))]
    cases["no train class"] = [build(folder / "no train class", train=("no class", "no class"))]
    for fault in ("bright", "sparse"):  # Alike throughout, so that only drift can show it.
        records = build(folder / f"all {fault}", train=(fault, fault), val=fault)
        cases[f"drift {fault}"] = [records, "--previous", healthy]
    cases["no drift"] = [build(folder / "later", seed=5), "--previous", healthy]
    cut = shutil.copytree(healthy, folder / "cut")
    shard = next(cut.glob("train-*"))
    shard.write_bytes(shard.read_bytes()[:1000])
    cases["cut"] = [str(cut)]
    cases["unfinished"] = [str(folder / "nothing")]

    arguments = json.dumps({name: ["--records", *case] for name, case in cases.items()})
    python = ROOT / ".venv-validate/bin/python"
    return json.loads(
        subprocess.check_output([python, "-B", "-c", DRIVER, arguments], cwd=ROOT / "pipelines")
    )


def test_make_validate_passes_a_healthy_build_and_writes_its_report(healthy):
    command = ["make", "--silent", "validate", f"RECORDS={healthy}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"Anomalies: none. Report: {healthy}-validation/report.html\n"
    report = Path(f"{healthy}-validation")
    assert "min_domain_mass" in (report / "schema.pbtxt").read_text()
    assert "quantiles/intensity" in (report / "val-statistics.pbtxt").read_text()
    page = (report / "report.html").read_text()
    assert "&lt;b&gt;house" in page
    assert HOUSE not in page


@pytest.mark.parametrize(
    ("case", "finding"),
    [
        ("no class", f"val against train: class {HOUSE} is missing"),
        ("no train class", f"train: class {HOUSE} is missing"),
        ("bright", "val against train: intensity has another range"),
        ("bright", "val against train: intensity is distributed differently"),
        ("dim", "val against train: intensity has another range"),
        ("sparse", "val against train: the point density differs"),
        ("dense", "val against train: the point density differs"),
        ("dead colour", "val against train: green is dead"),
        ("train", "train: green is dead"),
        ("drift bright", "train against previous: intensity has another range"),
        ("drift sparse", "val against previous: the point density differs"),
    ],
)
def test_each_fault_is_named(results, case, finding):
    status, output = results[case]
    assert status == 1
    assert any(line.startswith(finding) for line in output.splitlines()), output
    assert "red" not in output.split()


@pytest.mark.parametrize("case", ["no drift", "allowed"])
def test_ordinary_differences_pass(results, case):
    assert results[case][0] == 0, results[case][1]


@pytest.mark.parametrize(
    ("case", "cause"), [("cut", "cannot read train"), ("unfinished", "no finished records")]
)
def test_broken_records_are_an_error(results, case, cause):
    assert results[case][0] == 2
    assert cause in results[case][1]
