"""Keeps the manual's commands, Python and links in step with the product."""

import ast
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

import tfpointseg
from tfpointseg.cli.main import app
from tfpointseg.cli.options import for_beam

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
SCRIPTS = {"python pipelines/build_tfrecords.py": "build", "python pipelines/predict.py": "predict-beam"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    for block in MarkdownIt().enable("table").parse(page.read_text()):
        yield block
        yield from block.children or ()


def command_lines(page, kind):
    """The arguments of each `tfpointseg` command in the page's code of this kind, optional ones included."""
    for token in tokens(page):
        if token.type == kind and token.info != "python":
            text = token.content.replace("\\\n", " ").replace("[Beam options]", "")
            for script, command in SCRIPTS.items():
                text = text.replace(script, f"tfpointseg {command}")
            for line in re.findall(r"^\s*(?:\w+=\S+ |\S*/)*tfpointseg (.+)", text, re.MULTILINE):
                yield [word.strip("[]") for word in shlex.split(line, comments=True)]


def python_blocks(page):
    return [token.content for token in tokens(page) if token.info == "python"]


def parse(name, *arguments):
    context = COMMANDS[name].make_context(name, list(arguments))
    left_over = [*context.args, *context.params.get("arguments", ())]
    if options := [at for at, word in enumerate(left_over) if word.startswith("-")]:
        for_beam(context, left_over[options[0] :])


def options_of(*commands):
    return {"--help", *(name for each in commands for option in each.params for name in option.opts)}


def anchors(page):
    found = list(tokens(page))
    titles = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_command_is_shown():
    shown = {words[0] for page in PAGES for words in command_lines(page, "fence")}
    assert shown >= set(COMMANDS)


@every_page
def test_the_commands_in_code_blocks_parse(page):
    for words in command_lines(page, "fence"):
        parse(*words)


@every_page
def test_the_commands_and_options_in_the_text_exist(page):
    for token in tokens(page):
        if token.type == "code_inline":
            first, *rest = token.content.removeprefix("tfpointseg ").split()
            named = {word for word in (first, *rest) if word.startswith("--")}
            if first in COMMANDS:
                assert named <= options_of(COMMANDS[first]), token.content
            elif token.content.startswith("tfpointseg "):
                assert first == "--help", token.content


@every_page
def test_the_python_compiles(page):
    for block in python_blocks(page):
        ast.parse(block)


@pytest.fixture(scope="module")
def workplace(town_dataset, town_records, town_run, tmp_path_factory):
    """The files that the manual speaks of, at a small size."""
    folder = shutil.copytree(town_dataset.parent, tmp_path_factory.mktemp("manual") / "files")
    shutil.copy(town_dataset, folder / "town.yaml")
    shutil.copy(folder / "val/c.laz", folder / "tile.laz")
    shutil.copytree(folder / "val", folder / "checked")
    shutil.copytree(town_run, folder / "runs/town")
    shutil.copytree(town_records.folder, folder / "records/street")
    tfpointseg.simulation.simulate_npm3d(folder / "demo/data", length=8)
    tfpointseg.build_records("npm3d", folder / "demo/records", input_folder=folder / "demo/data")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_the_python_runs(page, workplace, tmp_path):
    result = subprocess.run(
        [sys.executable, ROOT / "tests/manual_givens.py", page.name],
        input=json.dumps(python_blocks(page)),
        cwd=shutil.copytree(workplace, tmp_path / "files"),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for token in tokens(page):
        link = token.attrGet("href") or token.attrGet("src")
        if link and "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize(
    "line",
    [
        "train --records r --output o --minute 5",
        "train --records r --output o --strategy some",
        "predict run --output o",
        "build --dataset d --outptu o",
        "predict-beam run tiles --output o --submission",
    ],
)
def test_a_wrong_command_would_be_noticed(line):
    with pytest.raises(Exception, match=r"--minute|'some'|(?i:paths)|--outptu|--submission"):
        parse(*line.split())
