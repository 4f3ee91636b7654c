"""Installs as a user does, with isolated builds and packages from the index. Only one test compiles."""

import re
import tomllib
import zipfile

import laspy
import pytest

from tests import scenes
from tests.install.conftest import ROOT

IMPORT_EVERY_MODULE = """
import importlib, pkgutil, tfpointseg, tfpointseg.quiet
tfpointseg.quiet.silence_tensorflow_import()
for module in pkgutil.walk_packages(tfpointseg.__path__, "tfpointseg."):
    importlib.import_module(module.name)
"""


def messages(result):
    return [line for line in result.stderr.splitlines() if "assuming metres" not in line]


def test_an_isolated_build_gets_the_tensorflow_and_numpy_that_the_package_runs_on():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for_building, for_running = (
        sorted(each for each in requirements if re.match(r"(numpy|tensorflow)[=<>]", each))
        for requirements in (project["build-system"]["requires"], project["project"]["dependencies"])
    )
    assert for_building == for_running
    assert re.fullmatch(r"tensorflow==2\.\d+\.\*", for_building[-1])


@pytest.mark.slow
def test_a_wheel_built_from_the_sdist_holds_every_file_and_does_the_main_job_quietly(user, repository):
    user.uv("build", repository, "--out-dir", "dist", TFPOINTSEG_CUDA="0")
    [wheel] = user.folder.glob("dist/*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = {str(path.relative_to(repository)) for path in repository.glob("tfpointseg/**/*.*")}
    [library] = packed - sources
    assert library.endswith(".so") and sources <= packed

    user.uv("pip", "install", wheel, CXX="none")
    assert user.run("python", "-c", IMPORT_EVERY_MODULE).stderr == ""

    scenes.write_dataset(user.folder)
    (user.folder / "tiny.yaml").write_text(f"options: {scenes.TINY_GRIDNET}")
    assert messages(user.run("tfpointseg", "build", "--dataset", "dataset.yaml")) == []
    user.run(
        "tfpointseg", "train", "--records=records/town", "--output=run", "--config=tiny.yaml", "--epochs=4"
    )
    # The stock ops would warn.
    assert messages(user.run("tfpointseg", "predict", "run", "val", "--output", "labelled")) == []
    truth, labels = (laspy.read(user.folder / name / "c.laz").classification for name in ("val", "labelled"))
    assert (truth == labels).mean() > 0.9
    user.run("tfpointseg", "view", "labelled/c.laz", "--output", "c.html")


@pytest.mark.slow
def test_a_git_url_installs_without_a_compiler_and_a_job_says_once_what_that_costs(
    user, repository, town_run, town_dataset
):
    user.uv("pip", "install", f"git+{repository.as_uri()}", CXX="none")
    tiles = town_dataset.parent / "train"
    [warning] = messages(user.run("tfpointseg", "predict", town_run, tiles, "--output", "labelled"))
    assert "slower" in warning and "Install g++" in warning and "--force-reinstall" in warning
    for name in ("a.laz", "b.laz"):
        truth, labels = (laspy.read(at / name).classification for at in (tiles, user.folder / "labelled"))
        assert (truth == labels).mean() > 0.95


@pytest.mark.slow
def test_a_compile_error_fails_the_install_of_an_sdist_and_the_remedy_that_it_names_works(user, repository):
    user.uv("build", "--sdist", repository, "--out-dir", "dist")
    [sdist] = user.folder.glob("dist/*.tar.gz")
    broken = {"CXX": "g++ -include no_such_header.h", "TFPOINTSEG_CUDA": "0"}
    result = user.uv("pip", "install", sdist, check=False, **broken)
    assert result.returncode != 0
    assert "no_such_header.h" in result.stderr and "`none`" in result.stderr
    assert not (user.environment / "bin/tfpointseg").exists()

    user.uv("pip", "install", sdist, CXX="none")
    assert "The op library is not built" in user.run("tfpointseg", "doctor").stdout
    scenes.write_las(user.folder / "tile.laz", *scenes.town(0))
    result = user.run("tfpointseg", "predict", "airborne", "tile.laz", "--output", "out")
    assert "The op library is not built" in result.stderr
    assert {2} < set(laspy.read(user.folder / "out/tile.laz").classification) <= {1, 2, 3, 4, 5, 6}
