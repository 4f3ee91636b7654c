"""Names that hold terminal escapes, or bytes that are not UTF-8."""

import json
import logging
import os
from unittest.mock import patch

import pytest

from tests import scenes
from tfpointseg import models, progress
from tfpointseg.cli.main import main

ESCAPES = "\x1b]0;title\x07\x9b2J"
SHOWN = r"\x1b]0;title\x07\x9b2J"
LATIN = os.fsdecode("Orléans".encode("latin-1"))


@pytest.fixture
def command(capsys):
    """Gives the exit status or message, and all that was printed."""

    def run(*words):
        logger = logging.getLogger("tfpointseg")
        with patch.multiple(logger, handlers=[], propagate=True), pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        text = "".join([*capsys.readouterr(), stop.value.code or ""])
        assert all(letter.isprintable() for letter in text.replace("\n", ""))
        return stop.value.code, text

    return run


def test_they_are_labelled_scored_drawn_and_printed_as_text(command, tmp_path):
    spec = scenes.SPEC.model_copy(update={"classes": {f"ground{ESCAPES}": (2, 5, 6)}})
    models.create("gridnet", spec, **scenes.TINY_GRIDNET).save(model := tmp_path / "model.keras")
    tile = scenes.write_las(tmp_path / LATIN / f"{LATIN}{ESCAPES}.laz", *scenes.town(seed=3, side=12))
    predict = ["predict", model, tile.parent, "--output", out := tmp_path / f"out{ESCAPES}"]

    status, text = command(*predict)
    assert not status
    assert all(part in text for part in (f"ground{SHOWN}", f"out{SHOWN}", rf"Orl\xe9ans{SHOWN}.laz"))
    assert "skipped 1" in command(*predict)[1]
    assert not command("evaluate", model, tile, "--json", out / "s.json", "--report", out / "r.html")[0]
    assert json.loads((out / "s.json").read_bytes())["scenes"][0]["path"] == str(tile)
    for picture in ("a.png", "a.html"):
        assert not command("view", out / tile.name, "--output", out / picture)[0]
    tile.write_bytes(b"damaged")
    assert SHOWN in command(*predict)[0]


def test_a_progress_bar_shows_them_as_text(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    with progress.progress_bar(ESCAPES, total=1) as update:
        update(note=f"note{ESCAPES}")
    printed = capsys.readouterr().err
    assert f"note{SHOWN}" in printed
    assert "\x9b" not in printed
