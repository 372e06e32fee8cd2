"""Synthetic changes of content: the same backdrop with other text, another object or another colour in it.

Each function gives two pictures of one setting, which differ in what they show and in nothing else.
"""

import string
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral", "cmss10")
_PAGE_SIDE = 1024


def documents(backdrop: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two pages, slides or receipts of one design. All their lines differ, or one, or one word."""
    size = int(np.exp(generator.uniform(np.log(13), np.log(60))))
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", f"{generator.choice(_FONTS)}.ttf"), size)
    spacing, letters = int(size * generator.uniform(1.2, 2.2)), int(generator.uniform(0.6, 1.7) * _PAGE_SIDE / size)
    count = max(2, int(generator.uniform(0.3, 0.8) * _PAGE_SIDE / spacing))
    lines = [_line(letters, generator) for _ in range(count)]
    changed = generator.permutation(count)[: generator.choice([1, 2, count, count, count])]
    other_lines = [_line(letters, generator) if number in changed else line for number, line in enumerate(lines)]
    if len(changed) == 1 and generator.random() < 0.5:
        other_lines[changed[0]] = lines[changed[0]][:-6] + _line(12, generator)[:6]

    paper, ink = generator.uniform(190, 255) - generator.uniform(0, 25, 3), generator.uniform(0, 90, 3)
    paper, ink = (ink, paper) if generator.random() < 0.2 else (paper, ink)
    header = tuple(generator.integers(0, 256, 3) if generator.random() < 0.6 else paper.astype(int))
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    placed = corners.astype(float)
    if generator.random() < 0.6:  # photographed, and not scanned
        placed = 0.5 + (corners - 0.5) * generator.uniform(0.55, 0.95, 2) + generator.normal(0, 0.015, (4, 2))
    warp = cv2.getPerspectiveTransform(corners * _PAGE_SIDE, (2 * placed * backdrop.shape[1::-1]).astype(np.float32))

    def shown(text: list[str]) -> np.ndarray:
        page = Image.new("RGB", (_PAGE_SIDE, _PAGE_SIDE), tuple(paper.astype(int)))
        draw = ImageDraw.Draw(page)
        draw.rectangle((0, 0, _PAGE_SIDE, _PAGE_SIDE // 10), header)
        for number, line in enumerate(text):
            draw.text((_PAGE_SIDE // 16, _PAGE_SIDE // 7 + number * spacing), line, tuple(ink.astype(int)), font)
        large = cv2.resize(backdrop, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        cv2.warpPerspective(np.asarray(page), warp, large.shape[1::-1], large, borderMode=cv2.BORDER_TRANSPARENT)
        return cv2.resize(large, backdrop.shape[1::-1], interpolation=cv2.INTER_AREA)

    return shown(lines), shown(other_lines)


def _line(letters: int, generator: np.random.Generator) -> str:
    alphabet = list(string.ascii_lowercase + "aeiourst" + string.digits[:5] + 7 * " ")
    return "".join(generator.choice(alphabet, int(letters * generator.uniform(0.5, 1))))


def objects(
    backdrop: np.ndarray, sources: list[np.ndarray], generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Pieces of two other photos in the same place, or one piece and the bare backdrop."""
    outline = _outline(backdrop.shape, generator)
    first, second = (paste(backdrop, source, outline) for source in sources)
    return (backdrop if generator.random() < 0.4 else first), second


def colours(backdrop: np.ndarray, source: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One object in two colours."""
    outline, tint = _outline(backdrop.shape, generator, least=0.1), generator.permutation([1, 0.65, 0.3])
    gray = 80 + 0.68 * source.mean(axis=-1, keepdims=True)
    return paste(backdrop, gray * tint, outline), paste(backdrop, gray * np.roll(tint, 1), outline)


def moved(backdrop: np.ndarray, source: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One object that has moved a little, which is no change of content."""
    source, outline = cv2.resize(source, backdrop.shape[1::-1]), _outline(backdrop.shape, generator, least=0.1)
    motion = cv2.getRotationMatrix2D(np.array(backdrop.shape[1::-1]) / 2, generator.normal(0, 2), 1)
    motion[:, 2] += generator.normal(0, 0.012, 2) * backdrop.shape[1::-1]
    later = (cv2.warpAffine(layer, motion, backdrop.shape[1::-1]) for layer in (source, outline))
    return paste(backdrop, source, outline), paste(backdrop, *later)


def with_object(photo: np.ndarray, source: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A real frame with a piece of another photo in it, about as bright as the frame."""
    gain = np.clip(photo.mean() / (source.mean() + 1), 0, 1.3)
    return paste(photo, (source * gain).clip(0, 255), _outline(photo.shape, generator, least=0.08))


def paste(backdrop: np.ndarray, source: np.ndarray, outline: np.ndarray) -> np.ndarray:
    piece = cv2.resize(source.astype(np.uint8), backdrop.shape[1::-1])
    return cv2.blendLinear(piece, backdrop, outline, 1 - outline)


def _outline(shape: tuple[int, ...], generator: np.random.Generator, least: float = 0.04) -> np.ndarray:
    """A ragged shape (height, width), from 0 to 1, with a radius of at least `least` of the frame."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    radii = np.exp(generator.uniform(np.log(least), np.log(0.3))) * generator.uniform(0.75, 1.25, (12, 1))
    points = generator.uniform(0.25, 0.75, 2) + radii * np.column_stack([np.cos(angles), np.sin(angles)])
    mask = cv2.fillPoly(np.zeros(shape[:2], np.float32), [(points * shape[1::-1]).astype(np.int32)], 1)
    return cv2.GaussianBlur(mask, (0, 0), 1)


def hand_held(pixels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The picture from a camera that has moved."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * pixels.shape[1::-1]
    seen = 0.5 + (corners / pixels.shape[1::-1] - 0.5) * generator.uniform(0.8, 0.95) + generator.normal(0, 0.02, 2)
    seen = (seen + generator.normal(0, 0.01, (4, 2))) * pixels.shape[1::-1]
    warp = cv2.getPerspectiveTransform(seen.astype(np.float32), corners.astype(np.float32))
    return cv2.warpPerspective(pixels, warp, pixels.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
