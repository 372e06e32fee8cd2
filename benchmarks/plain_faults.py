"""Faults made with Pillow's stock filters. They share no code with those that the picker is trained on."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter


def _blurred(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(1.5, 4) * max(image.size) / 1024))


def _noisy(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    pixels = np.asarray(image) + rng.normal(0, rng.uniform(6, 20), (image.height, image.width, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _subject(image: Image.Image) -> Image.Image:
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).rectangle(
        (0.27 * image.width, 0.22 * image.height, 0.73 * image.width, 0.8 * image.height), 255
    )
    return mask.filter(ImageFilter.GaussianBlur(max(image.size) / 100))


def _pairs(image: Image.Image, rng: np.random.Generator) -> dict[str, tuple[Image.Image, Image.Image]]:
    """The better and the worse frame, by fault."""
    soft = _blurred(_blurred(image, rng), rng)
    missed = Image.composite(soft, image, _subject(image))
    return {
        "blurred": (image, _blurred(image, rng)),
        "noisy": (image, _noisy(image, rng)),
        "blurred and noisy": (image, _noisy(_blurred(image, rng), rng)),
        "blown": (image, ImageEnhance.Brightness(image).enhance(rng.uniform(1.7, 2.8))),
        "dark": (image, ImageEnhance.Brightness(image).enhance(rng.uniform(0.2, 0.45))),
        "subject blurred": (image, missed),
        "subject blurred, against bokeh": (Image.composite(image, soft, _subject(image)), missed),
    }


def make_pairs(sources: list[Path], folder: Path, seed: int = 0) -> Path:
    """A table of two-frame series with `score` and `fault`. Both frames are cropped a little, each its own way."""
    rng, rows = np.random.default_rng(seed), []
    folder.mkdir(parents=True, exist_ok=True)
    for number, source in enumerate(sources):
        image = Image.open(source).convert("RGB")
        image.thumbnail((1280, 1280))
        for kind, (fault, frames) in enumerate(_pairs(image, rng).items()):
            for name, score, frame in zip(rng.permutation(2), (1, 0), frames, strict=True):
                left, top = rng.uniform(0, 0.04, 2) * image.size
                path = f"{number}-{kind}-{name}.jpg"
                frame.crop((left, top, left + 0.96 * image.width, top + 0.96 * image.height)).save(
                    folder / path, quality=88
                )
                rows.append({"path": path, "series": f"{number}-{kind}", "score": score, "fault": fault})
    pd.DataFrame(rows).to_csv(folder / "scores.csv", index=False)
    return folder / "scores.csv"
