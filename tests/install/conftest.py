import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_STEERING = ("TFPOINTSEG_", "TF_", "PYTHON", "CXX", "VIRTUAL_ENV")


def run(*command, folder, check=True, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_STEERING)}
    # The locked versions keep an index's news out of the tests. Only declared packages get installed.
    locked = dict.fromkeys(
        ["UV_CONSTRAINT", "UV_BUILD_CONSTRAINT"], (ROOT / "requirements/lock.txt").as_uri()
    )
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=inherited | locked | variables,
        capture_output=True,
        text=True,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


class User:
    """Works in a folder outside the checkout, with a virtual environment that lacks tfpointseg."""

    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder

    def uv(self, *arguments, **options):
        python = ("--python", self.environment / "bin/python")
        return run(sys.executable, "-m", "uv", *arguments, *python, folder=self.folder, **options)

    def run(self, program, *arguments, **options):
        return run(self.environment / "bin" / program, *arguments, folder=self.folder, **options)


@pytest.fixture(scope="package")
def repository(tmp_path_factory):
    """A git repository of the working tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=ROOT).stdout
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "Snapshot"]):
        run("git", *command, folder=folder)
    return folder


@pytest.fixture(scope="package")
def environment(tmp_path_factory):
    """Shared, because Python is slow to import TensorFlow from a new place."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, folder, folder=folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def user(environment, tmp_path):
    user = User(environment, tmp_path)
    user.uv("pip", "uninstall", "tfpointseg")
    return user
