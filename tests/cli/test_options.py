"""How the commands take their arguments."""

import pytest

from tests.cli.running import run_command
from tfpointseg.errors import UserError


@pytest.mark.parametrize("command", ["predict", "predict-beam", "evaluate", "export", "train"])
def test_each_command_that_takes_a_run_names_the_bundled_model(command, capsys):
    run_command(command, "--help")
    assert "airborne" in capsys.readouterr().out


@pytest.mark.parametrize(
    "words",
    [
        "predict airborne a.laz --output",
        "inspect a.laz --write-config",
        "demo --output",
    ],
)
def test_an_unknown_scheme_is_refused(words):
    with pytest.raises(UserError, match="bucket://tmp/out: cannot be reached"):
        run_command(*words.split(), "bucket://tmp/out")


@pytest.mark.parametrize(
    ("words", "message"),
    [("--submission --keep 9", "Leave out --confidence, --keep"), ("--retries 0", "need --server")],
)
def test_an_option_that_would_do_nothing_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        run_command("predict", "run", "a.laz", "--output", "out", *words.split())
