"""A small shoot whose verdicts are beyond doubt, and independent readers of what is written about it."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import save
from PIL import Image, ImageFilter
from skimage import data

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def make_shoot(folder, scenes=("coffee", "chelsea"), singles=("rocket",)):
    """For each scene a soft frame and then a sharp one, and some photos on their own."""
    for name in scenes:
        image = Image.fromarray(getattr(data, name)())
        save(image.filter(ImageFilter.GaussianBlur(3)), folder / f"{name}-1-soft.jpg")
        save(image, folder / f"{name}-2-sharp.jpg")
    for name in singles:
        save(Image.fromarray(getattr(data, name)()), folder / f"{name}.jpg")
    return folder


def write_dng(path, image):
    mosaic = (np.asarray(image.convert("L")) / 255) ** 2.2 * 65535
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Test"), (271, "s", 0, "Test"), (272, "s", 0, "Test")]
    identity = [part for value in (1, 0, 0, 0, 1, 0, 0, 0, 1) for part in (value, 1)]  # as fractions
    colours = [(50721, "2i", 9, identity), (50728, "2I", 3, [1] * 6), (50778, "H", 1, 21)]
    tifffile.imwrite(path, mosaic.astype(np.uint16), photometric="cfa", extratags=pattern + camera + colours)


def decide(out, *rows):
    (out / "decisions.csv").write_text("\n".join(["path,keep,stars", *rows, ""]))


def picks_in(out):
    return pd.read_csv(out / "picks.csv").set_index("path")


def kept(picks):
    return sorted(picks.reset_index().query("keep")["path"])


def tags_of(path):
    return json.loads(subprocess.check_output(["exiftool", "-json", "-n", path], text=True))[0]


def set_tags(path, *tags):
    """As a person would in an app. A sidecar is made if there is none."""
    subprocess.run(["exiftool", "-quiet", "-overwrite_original", *(f"-{tag}" for tag in tags), path], check=True)
