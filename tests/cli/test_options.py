"""How the commands take their arguments."""

import pytest
import typer

from tests.cli.running import run_command
from tfpointseg.cli import options
from tfpointseg.errors import UserError
from tfpointseg.inference.options import OutputOptions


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
    [
        ("--submission --keep 9", "Leave out --confidence, --keep"),
        ("--submission --recode 3:5", "Leave out .* --recode"),
        ("--retries 0", "need --server"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        run_command("predict", "run", "a.laz", "--output", "out", *words.split())


def test_codes_come_as_lists_and_ranges_in_any_order():
    given = options.copies(only_from=["1, 0", "-1"], only_to=["64,3-5"], recode=["6:64", "4,3:5"])
    assert given == OutputOptions(
        only_from=(-1, 0, 1), only_to=(3, 4, 5, 64), recode=((3, 5), (4, 5), (6, 64))
    )


@pytest.mark.parametrize(
    "words",
    [
        "--only-from=",
        "--only-from ground",
        "--only-to 6-3",
        "--only-to 0-4000000000",
        "--recode 3,4",
        "--recode 3:4,5",
        "--recode :5",
        "--recode 3:4 --recode 3:5",
        "--vegetation-heights low,high",
        "--vegetation-heights 2",
        "--vegetation-heights 2,0.5",
        "--vegetation-heights 0.5,nan",
    ],
)
def test_a_malformed_choice_is_refused_by_name(words):
    with pytest.raises((UserError, typer.BadParameter)) as refusal:
        run_command("predict", "run", "a.laz", "--output", "out", *words.split())
    said = str(refusal.value) + getattr(refusal.value, "param_hint", "")
    assert words.replace("=", " ").split()[0] in said
