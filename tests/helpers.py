"""Made photos and datasets, and ways to run the command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image, ImageFilter

from photoviews.cli import main

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
PHOTOVIEWS = [sys.executable, "-P", "-c", "from photoviews.cli import main; main()"]

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the real photos in ../shared/data")


def picture(seed, size=(128, 96), tint=(1, 1, 1)):
    """Blobs with fine texture on top, different for each seed."""
    rng = np.random.default_rng(seed)
    blobs = Image.fromarray(rng.integers(30, 226, (9, 12, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    texture = Image.fromarray(rng.integers(0, 2, (size[1] // 3, size[0] // 3), np.uint8) * 50).resize(size, 0)
    patchy = np.asarray(blobs)[..., :1] > 120
    pixels = (np.asarray(blobs) + patchy * (np.asarray(texture)[..., None] - 25.0)) * tint
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **{"quality": 92} | options)
    return path


def make_photos(folder, count, first=0):
    return [save(picture(seed), folder / f"{seed:04d}.jpg") for seed in range(first, first + count)]


def make_series(folder, count=24, first=0):
    """Series of three, in which less blur is better."""
    rows = []
    for series in range(first, first + count):
        for place, blur in enumerate(np.random.default_rng(series).permutation(3)):
            path = f"{series}-{place}.jpg"
            save(picture(series).filter(ImageFilter.GaussianBlur(0.9 * int(blur))), folder / path)
            rows.append({"path": path, "series": f"s{series}", "score": 2 - blur})
    pd.DataFrame(rows).to_csv(folder / "scores.csv", index=False)
    return folder / "scores.csv"


TINTS = {
    "red": (1, 0.4, 0.4),
    "green": (0.4, 1, 0.4),
    "blue": (0.4, 0.4, 1),
    "yellow": (1, 1, 0.3),
    "cyan": (0.3, 1, 1),
    "magenta": (1, 0.3, 1),
}


def make_classes(folder, names=("red", "green", "blue", "yellow"), each=15, first=0):
    for name in names:
        for number in range(first, first + each):
            save(picture(1000 * list(TINTS).index(name) + number, tint=TINTS[name]), folder / name / f"{number}.jpg")
    return folder


def cli(*arguments, code=0):
    """Runs a command in this process. A traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*PHOTOVIEWS, *map(str, arguments)], **pipes | options)


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def snapshot(folder):
    """Every file's bytes and modification time."""
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def rescored(run, compute):
    """The outcomes of the run's test photos, scored anew."""
    test = run.dataset.take(run.dataset.photos["split"] == "test")
    return run.task(test).outcomes(run.score(test.features(compute)), "test")
