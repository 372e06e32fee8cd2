"""Cutting a turned square out of a picture."""

import cv2
import numpy as np

_MOST_STEPS = 3  # samples along a pixel's side, which are averaged so that a large square does not alias


def cut_out(
    pixels: np.ndarray, centre: np.ndarray, size: float, roll: float, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """An upright square of `side` px that shows `size` px around `centre`, and the map (2, 3) back from it."""
    step = int(np.clip(size / side, 1, _MOST_STEPS))
    scale = size / (side * step)
    turn = scale * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    to_frame = np.column_stack([turn, centre - 0.5 - turn @ np.full(2, (side * step - 1) / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    square = cv2.warpAffine(pixels, to_frame, (side * step,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    back = np.column_stack([turn * step, centre - turn * step @ np.full(2, side / 2)])
    return cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA), back
