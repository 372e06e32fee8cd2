"""Where the faces are, from 2% of the frame's width up to the whole frame.

The detector needs about 20 px of face, and its cost grows with the area that it scans. So every frame gets two coarse
scans, and their best hints a second look from close up. Only a frame in which that finds a small face is scanned
finely, since small faces come in groups.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from photoviews.featurestore.faces.crops import cut_out
from photoviews.featurestore.faces.landmarks import fit_mesh
from photoviews.featurestore.faces.models import DETECTOR
from photoviews.featurestore.faces.networks import infer
from photoviews.featurestore.photo import Photo

_STRIDE, _MULTIPLE = 4, 32  # px between the detector's cells, and what its input's sides must divide by
_SIGNED = np.linspace(-1, 1, 256, dtype=np.float32)  # its input, by grey level
_TINY, _COARSE = (128, 128), (320, 416)  # px of the scans for large and small faces, if the frame is wider than high
_FINE_WIDTH, _FINE_SIDE = 1280, 1408  # px: 2% of the width is 26 px, up to this much area
_SMALL = 0.08  # of the width; the coarse scans miss some faces under this
_CLOSE_UP, _CONTEXT = 64, 2.2  # px of a second look, and how many faces wide it is
_SHEET = 3  # close-ups along the side of the usual sheet
_HINTS, _FINE_HINTS = _SHEET**2 - 1, 400  # second looks; one more is for a face that fills the frame

# The least logits of the detector: for a second look after each kind of scan, and then for the mesh to be asked.
_HINT, _FINE_HINT, _LIKELY = -6.0, -2.5, -0.5
# Skin of every tone lies in this box of chroma (Chai and Ngan 1999). It only orders the hints, so grey faces are found.
_SKIN_CR, _SKIN_CB, _SKIN_LOGITS = (133, 173), (77, 127), 2.0


@dataclass(frozen=True)
class Detection:
    logit: float
    centre: np.ndarray  # (2,) in working pixels
    size: float
    roll: float  # radians, of the line through the eyes


def detect(photo: Photo) -> list[Detection]:
    pixels = photo.pixels
    height, width = pixels.shape[:2]
    side = np.sqrt(height * width)
    hints = []
    for rows, columns in (_TINY, _COARSE if width >= height else _COARSE[::-1]):
        zoom = min(rows / height, columns / width)
        hints += _scan(
            photo.at_least(max(1, int(zoom * min(height, width)))).pixels, zoom, width, _HINT, (rows, columns)
        )
    hints = sorted(_distinct(hints)[: 4 * _HINTS], key=lambda hint: -hint.logit - _skin_logits(pixels, hint))[:_HINTS]
    whole_frame = Detection(_HINT, np.array([width, height]) / 2, 0.7 * side, 0)
    faces = _confirmed(pixels, _second_look(pixels, [whole_frame, *hints]))
    if len(faces) > 1 or any(face.size < _SMALL * width for face in faces):
        hints = _scan(pixels, min(_FINE_WIDTH / width, _FINE_SIDE / side), width, _FINE_HINT)
        faces += _confirmed(pixels, _second_look(pixels, _distinct(hints)[:_FINE_HINTS]))
    return _distinct(faces)


def _skin_logits(pixels: np.ndarray, hint: Detection) -> float:
    middle = cv2.getRectSubPix(pixels, (3, 3), hint.centre.tolist())
    _, red, blue, _ = cv2.mean(cv2.cvtColor(middle, cv2.COLOR_RGB2YCrCb))
    return _SKIN_LOGITS if _SKIN_CR[0] <= red <= _SKIN_CR[1] and _SKIN_CB[0] <= blue <= _SKIN_CB[1] else 0


def _confirmed(pixels: np.ndarray, faces: list[Detection]) -> list[Detection]:
    """The detector takes wheels and knots for faces, and the mesh model does not."""
    return [face for face in faces if fit_mesh(pixels, face.centre, face.size, face.roll)[1] > 0]


def _scan(
    pixels: np.ndarray, zoom: float, working_width: int, least: float, canvas: tuple[int, int] | None = None
) -> list[Detection]:
    """Faces in a picture of the whole frame, scanned at `zoom` times the working size."""
    height, width = (max(1, int(zoom * working_width * side / pixels.shape[1])) for side in pixels.shape[:2])
    rows, columns = canvas or (height + -height % _MULTIPLE, width + -width % _MULTIPLE)
    padded = np.zeros((rows, columns, 3), np.uint8)
    padded[:height, :width] = cv2.resize(pixels, (width, height))[:rows, :columns]
    return [Detection(face.logit, face.centre / zoom, face.size / zoom, face.roll) for face in _peaks(padded, least)]


def _peaks(pixels: np.ndarray, least: float) -> list[Detection]:
    is_usual = pixels.shape[:2] in (_TINY, _COARSE, _COARSE[::-1], (_SHEET * _CLOSE_UP,) * 2)
    boxes, logits = infer(DETECTOR, cv2.LUT(pixels, _SIGNED), is_usual)  # (rows, columns, 16), (rows, columns, 1)
    logits = logits[..., 0]
    rows, columns = np.nonzero((logits > least) & (logits == cv2.dilate(logits, None)))
    offsets, sizes, right_eyes, left_eyes = boxes[rows, columns, :8].reshape(-1, 4, 2).transpose(1, 0, 2)
    centres, (across, down) = (np.column_stack([columns, rows]) + 0.5) * _STRIDE + offsets, (left_eyes - right_eyes).T
    sides, rolls = np.maximum(sizes.mean(axis=1), _STRIDE).tolist(), np.arctan2(down, across).tolist()
    return list(map(Detection, logits[rows, columns].tolist(), centres, sides, rolls, strict=True))


def _second_look(pixels: np.ndarray, hints: list[Detection]) -> list[Detection]:
    """The hints that are likely faces. Their close-ups are laid side by side and scanned as one picture."""
    columns = max(_SHEET, math.ceil(math.sqrt(len(hints))))
    sheet = np.zeros((columns * _CLOSE_UP, columns * _CLOSE_UP, 3), np.uint8)
    for number, hint in enumerate(hints):
        top, left = (_CLOSE_UP * place for place in divmod(number, columns))
        close_up, _ = cut_out(pixels, hint.centre, _CONTEXT * hint.size, 0, _CLOSE_UP)
        sheet[top : top + _CLOSE_UP, left : left + _CLOSE_UP] = close_up
    faces = []
    for face in _peaks(sheet, _LIKELY):
        (column, row), within = np.divmod(face.centre, _CLOSE_UP)
        if 0 <= (number := int(row * columns + column)) < len(hints):
            hint = hints[number]
            scale = _CONTEXT * hint.size / _CLOSE_UP
            centre = hint.centre + (within - _CLOSE_UP / 2) * scale
            faces.append(Detection(face.logit, centre, face.size * scale, face.roll))
    return _distinct(faces + [hint for hint in hints if hint.logit > _LIKELY])


def _distinct(found: list[Detection]) -> list[Detection]:
    """Non-maximum suppression, surest first."""
    boxes = [[*(face.centre - face.size / 2).tolist(), face.size, face.size] for face in found]
    scores = [math.exp(face.logit) for face in found]
    return [found[number] for number in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.25)]
