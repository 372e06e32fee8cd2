import os
import pty
import re
import shlex
import subprocess
import sys

import click
import pytest
from helpers import ROOT, cli, make_classes, make_photos, make_series, spawn

from photoviews.cli import main
from photoviews.pipelines.evaluation.grid import read_grid
from photoviews.pipelines.tasks.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(group=main, path=()):
    yield path, group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*path, name))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def examples(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("photoviews ")]


def parse(arguments):
    command, context = main, None
    while isinstance(command, click.Group):
        name, *arguments = arguments
        command = command.commands[name]
    return command.make_context(name, arguments, context)


@pytest.mark.parametrize("path", [path for path, _ in commands()], ids=" ".join)
def test_each_help_has_an_example_that_parses(path):
    example = re.search(r"Example: photoviews (.*)", cli(*path, "--help").stdout)[1].split()
    assert tuple(example[: len(path)]) == path and parse(example).params


def test_each_command_and_setting_is_documented():
    shown = examples(ROOT / "docs" / "commands.md")
    for path, _ in commands():
        assert any(tuple(example[: len(path)]) == path for example in shown), path
    for name in set(Settings.__annotations__) - {"kind"}:
        assert f"`{name}`" in (ROOT / "docs" / "methods.md").read_text(), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_s_commands_parse_and_its_links_lead_somewhere(page):
    with_output = map(shlex.split, re.findall(r"^\$ photoviews (.*)", page.read_text(), re.MULTILINE))
    assert all(parse(example).params for example in [*examples(page), *with_output])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_photos(tmp_path / "photos", 8)
    make_photos(tmp_path / "few-photos", 3)
    make_series(tmp_path, 12)
    make_classes(tmp_path / "styles", ("red", "green"), each=6)
    make_classes(tmp_path / "new-styles", ("blue", "cyan"), each=6)
    for example in examples(ROOT / "docs" / "commands.md"):
        if example[0] not in ("demo", "review") and example[:2] != ["fit", "culling"]:  # each has tests of its own
            assert cli(*example).stdout.strip()
    for block in blocks(ROOT / "docs" / "python.md", "python"):
        subprocess.run([sys.executable, "-P", "-c", block], check=True)
    assert (tmp_path / "runs" / "bands" / "run.json").exists()

    (tmp_path / "grid.toml").write_text(blocks(ROOT / "docs" / "ablations.md", "toml")[0])
    assert read_grid("series", None, "grid.toml", {}).rows[-1].against == "focus, pooling=avg"


@pytest.mark.parametrize(
    "arguments, hint",
    [
        ("train series scores.csv --out run --preset papr", "Did you mean 'paper'?"),
        ("train series scores.csv --out run --set epoch=3", "Did you mean 'epochs'?"),
        ("train series scores.csv --out run --set dropout=much", "dropout must be a number from 0 to 0.9"),
        ("train series . --out run", "Give a table of scores, such as scores.csv"),
        ("train style scores.csv --out run", "has no 'label' column"),
        ("train style . --out run", "in no class folder"),
        ("ablate series scores.csv --out run --preset table9", "Did you mean 'table"),
        ("extract nowhere", "nowhere does not exist"),
        ("extract . --store scores.csv", "is a file"),
        ("evaluate .", "is not a finished run"),
        ("evaluate picker", "has no test split"),
        ("pick . --out out --xmp lightrom", "Did you mean 'lightroom'?"),
        ("pick . --out scores.csv/out", "Not a directory"),
        ("tag . --out out --run picker", "Give a style or fewshot run"),
    ],
)
def test_user_errors_name_the_fix(tmp_path, monkeypatch, arguments, hint):
    monkeypatch.chdir(make_series(tmp_path, 1).parent)
    result = cli(*arguments.split(), code=1)
    assert hint in result.stderr and not result.stdout


def test_training_prints_nothing_of_its_libraries(tmp_path):
    job = spawn("train", "series", make_series(tmp_path, 8), "--views", "color", "--out", tmp_path / "run")
    output, log = job.communicate()
    assert "Saved" in output and all(line.startswith(("Extracting", "Training")) for line in log.splitlines())


def test_a_bar_on_a_terminal_and_plain_text_in_a_pipe(tmp_path):
    make_photos(tmp_path / "photos", 40)
    assert "\x1b" not in "".join(
        spawn("extract", tmp_path / "photos", "--views", "hsv", "--store", tmp_path / "a").communicate()
    )
    screen, terminal = pty.openpty()
    command = spawn(
        "extract",
        tmp_path / "photos",
        "--views",
        "hsv",
        "--store",
        tmp_path / "b",
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    assert "40 computed" in command.communicate()[0]
    os.set_blocking(screen, False)
    assert re.search(r"40/40 photos, [\d.]+/s, \S+ left", os.read(screen, 65536).decode(errors="ignore"))
