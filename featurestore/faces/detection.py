"""Where the faces are, from 2% of the frame's width up to the whole frame.

The detector needs about 20 px of face, and its cost grows with the area that it scans. So every frame gets two coarse
scans, and their best hints a second look from close up. Only a frame in which that finds a small face is scanned
finely, since small faces come in groups.
"""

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
_COARSE_SIDES = (96, 360)  # px, of a square with the scan's area
_FINE_WIDTH, _FINE_SIDE = 1280, 1408  # px: 2% of the width is 26 px, up to this much area
_SMALL = 0.08  # of the width; the coarse scans miss some faces under this
_CLOSE_UP, _CONTEXT = 64, 2.2  # px of a second look, and how many faces wide it is
_HINTS, _FINE_HINTS = 8, 400  # second looks. With the whole frame, eight fill a square of three by three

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
    hints = [hint for scan in _COARSE_SIDES for hint in _scan(photo.at_least(scan).pixels, scan / side, width, _HINT)]
    hints = sorted(_distinct(hints), key=lambda hint: -hint.logit - _skin_logits(pixels, hint))[:_HINTS]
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


def _scan(pixels: np.ndarray, zoom: float, working_width: int, least: float) -> list[Detection]:
    """Faces in a picture of the whole frame, scanned at `zoom` times the working size."""
    width, height = (max(1, round(zoom * working_width * side / pixels.shape[1])) for side in pixels.shape[1::-1])
    found = _peaks(cv2.resize(pixels, (width, height)), least)
    return [Detection(face.logit, face.centre / zoom, face.size / zoom, face.roll) for face in found]


def _peaks(pixels: np.ndarray, least: float) -> list[Detection]:
    below, right = (-side % _MULTIPLE for side in pixels.shape[:2])
    padded = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT)
    boxes, logits = infer(DETECTOR, cv2.LUT(padded, _SIGNED))  # (rows, columns, 16), (rows, columns, 1)
    logits = logits[..., 0]
    found = []
    for row, column in np.argwhere((logits > least) & (logits == cv2.dilate(logits, None))):
        offset, size, right_eye, left_eye = boxes[row, column, :8].reshape(4, 2)
        centre, (across, down) = (np.array([column, row]) + 0.5) * _STRIDE + offset, left_eye - right_eye
        found.append(Detection(logits[row, column], centre, max(size.mean(), _STRIDE), np.arctan2(down, across)))
    return found


def _second_look(pixels: np.ndarray, hints: list[Detection]) -> list[Detection]:
    """The hints that are likely faces. Their close-ups are laid side by side and scanned as one picture."""
    if not hints:
        return []
    columns = int(np.ceil(np.sqrt(len(hints))))
    sheet = np.zeros((-(-len(hints) // columns) * _CLOSE_UP, columns * _CLOSE_UP, 3), np.uint8)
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
    boxes = [[*(face.centre - face.size / 2), face.size, face.size] for face in found]
    scores = [float(np.exp(face.logit)) for face in found]
    return [found[number] for number in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.25)]
