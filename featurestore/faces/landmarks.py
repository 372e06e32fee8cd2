"""What a face is doing: its eyes, its mouth and where it points, from MediaPipe's face mesh and iris models.

Kartynnik et al. 2019, "Real-time Facial Surface Geometry from Monocular Video on Mobile GPUs".
"""

import cv2
import numpy as np

from photoviews.featurestore.faces.crops import cut_out
from photoviews.featurestore.faces.models import IRIS, MESH
from photoviews.featurestore.faces.networks import infer

# Points of the mesh, from the left of the picture to its right.
EYES = ((33, 133), (362, 263))
_MOUTH, CHEEKS, _BROW_TO_CHIN = (61, 291), (234, 454), (10, 152)
# Points of an eye's contour.
_CORNERS, _LOWER_LID, _UPPER_LID = [0, 8], [3, 4, 5], [11, 12, 13]

# The models' inputs: px, and how many faces or eyes wide.
_MESH_SIDE, _MESH_CONTEXT = 192, 1.5
_IRIS_SIDE, _IRIS_CONTEXT = 64, 2.3


def fit_mesh(pixels: np.ndarray, centre: np.ndarray, size: float, roll: float) -> tuple[np.ndarray, float]:
    """The mesh (468, 3) in pixels, and the logit that there is a face."""
    square, back = cut_out(pixels, centre, _MESH_CONTEXT * size, roll, _MESH_SIDE)
    points, logit = infer(MESH, square.astype(np.float32) / 255)
    points, scale = points.reshape(-1, 3), _MESH_CONTEXT * size / _MESH_SIDE
    return np.column_stack([points[:, :2] @ back[:, :2].T + back[:, 2], points[:, 2] * scale]), logit.item()


def find_mesh(pixels: np.ndarray, centre: np.ndarray, size: float, roll: float) -> tuple[np.ndarray, float]:
    """A first fit frames the second, as a video's last frame does for the next."""
    rough, _ = fit_mesh(pixels, centre, size, roll)
    low, high = rough[:, :2].min(axis=0), rough[:, :2].max(axis=0)
    return fit_mesh(pixels, (low + high) / 2, (high - low).max(), roll_of(rough))


def roll_of(mesh: np.ndarray) -> float:
    across, down, _ = mesh[EYES[1][1]] - mesh[EYES[0][0]]
    return float(np.arctan2(down, across))


def expression(pixels: np.ndarray, mesh: np.ndarray) -> dict[str, float]:
    across, down = (mesh[last] - mesh[first] for first, last in (CHEEKS, _BROW_TO_CHIN))
    gaps = [
        _eyelid_gap(pixels, mesh[list(corners)], mirrored)
        for corners, mirrored in zip(EYES, (False, True), strict=True)
    ]
    return {
        "eyes_open": float(np.mean(gaps)),
        "narrower_eye": min(gaps),
        "turn": np.degrees(np.arcsin(across[2] / np.linalg.norm(across))),
        "nod": np.degrees(np.arcsin(down[2] / np.linalg.norm(down))),
        "smile": np.linalg.norm(mesh[_MOUTH[1]] - mesh[_MOUTH[0]]) / np.linalg.norm(across),
    }


def _eyelid_gap(pixels: np.ndarray, corners: np.ndarray, mirrored: bool) -> float:
    """Over the eye's width. The mesh's corners frame a first fit, and the corners of that a second."""
    across, down, _ = line = corners[1] - corners[0]
    centre, width, roll = corners[:, :2].mean(axis=0), float(np.linalg.norm(line)), np.arctan2(down, across)
    for _ in range(2):
        square, back = cut_out(pixels, centre, _IRIS_CONTEXT * width, roll, _IRIS_SIDE)
        square = cv2.flip(square, 1) if mirrored else square  # the model knows one eye only
        contour = infer(IRIS, square.astype(np.float32) / 255)[0].reshape(-1, 3)[:, :2]
        if mirrored:
            contour[:, 0] = _IRIS_SIDE - contour[:, 0]
        ends = contour[_CORNERS] @ back[:, :2].T + back[:, 2]
        centre, width = ends.mean(axis=0), float(np.linalg.norm(ends[1] - ends[0]))
    gap = (contour[_LOWER_LID] - contour[_UPPER_LID])[:, 1].mean()
    return float(gap / np.linalg.norm(np.diff(contour[_CORNERS], axis=0)))
