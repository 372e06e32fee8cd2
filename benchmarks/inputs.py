"""Large inputs, made from the real photos and kept between runs. No two files are alike."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import tifffile
from harness import Bench
from PIL import Image

SUFFIXES = {"png": ".png", "heic": ".heic", "raw": ".dng"}  # the other kinds are JPEGs
SIZES = {"24mp": (4000, 6000), "45mp": (5504, 8256)}
_PHONE_SIZE = (3024, 4032)


@cache
def _tiles(data: Path) -> list[np.ndarray]:
    images = (Image.open(path).convert("RGB") for path in sorted((data / "singles").glob("*.jpg")))
    return [
        np.asarray((image if image.width > image.height else image.rotate(90, expand=True)).resize((1000, 750)))
        for image in images
    ]


@cache
def _grain() -> np.ndarray:
    return np.random.default_rng(0).normal(0, 2, (5604, 8256, 1)).round().astype(np.int8).repeat(3, axis=2)


@cache
def display_p3(data: Path) -> bytes:
    """The colour profile that an iPhone writes."""
    return pillow_heif.open_heif(data / "formats" / "arrow.heic").info["icc_profile"]


def _make(kind: str, number: int, data: Path, path: Path) -> None:
    generator, tiles = np.random.default_rng(number), _tiles(data)
    if kind == "800px":
        top, left = generator.integers(150), generator.integers(200)
        pixels = cv2.add(
            tiles[number % len(tiles)][top : top + 600, left : left + 800],
            _grain()[number % 2500 :][:600, :800],
            dtype=cv2.CV_8U,
        )
        return Image.fromarray(pixels).save(path, "JPEG", quality=90, icc_profile=display_p3(data))
    # Photos side by side have real detail down to the pixel, which an enlarged one lacks.
    height, width = SIZES.get(kind, _PHONE_SIZE)
    grid = generator.choice(len(tiles), (math.ceil(height / 750), math.ceil(width / 1000)))
    mosaic = np.vstack([np.hstack([tiles[tile] for tile in row]) for row in grid])
    pixels = cv2.add(mosaic[:height, :width], _grain()[number % 100 :][:height, :width], dtype=cv2.CV_8U)
    if kind == "raw":  # a DNG without a preview, so that it must be developed
        tags = [
            (33421, "H", 2, (2, 2)),
            (33422, "B", 4, (0, 1, 1, 2)),
            (50706, "B", 4, (1, 4, 0, 0)),
            (50708, "s", 0, "Made"),
        ]
        return tifffile.imwrite(path, pixels[..., 1].astype(np.uint16) ** 2, photometric="cfa", extratags=tags)
    if kind == "heic":  # encoding is slow, so these are one real iPhone file, with distinct bytes in a free box
        content = (data / "formats" / "arrow.heic").read_bytes()
        path.write_bytes(content + b"\0\0\0\x0cfree" + number.to_bytes(4))
        return None
    options = {"compress_level": 1} if kind == "png" else {"quality": 93, "progressive": kind == "progressive"}
    return Image.fromarray(pixels).save(
        path, "PNG" if kind == "png" else "JPEG", icc_profile=display_p3(data), **options
    )


def photos(bench: Bench, kind: str, count: int) -> Path:
    """A folder of `count` photos. Folders of one kind share their files."""
    pool, folder = bench.work / "inputs" / kind, bench.work / "inputs" / f"{kind}-{count}"
    for place in (pool, folder):
        place.mkdir(parents=True, exist_ok=True)
    _tiles(bench.data), _grain()  # before the threads, or each would make its own

    def link(number: int) -> None:
        name = f"{number:06d}" + SUFFIXES.get(kind, ".jpg")
        if not (pool / name).exists():
            _make(kind, number, bench.data, pool / f"draft-{name}")
            (pool / f"draft-{name}").rename(pool / name)
        if not (folder / name).exists():
            os.link(pool / name, folder / name)
        (folder / name).read_bytes()  # so that whoever goes first does not pay for the disk

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(link, range(count)))
    return folder
