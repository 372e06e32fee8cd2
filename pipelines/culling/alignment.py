"""How two frames line up, from their `layout` views: the shift that fits best, and how well it fits."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from photoviews.featurestore.views.columns import LAYOUT_SIDE as SIDE

NEAR = 0.3  # of the frame: a smaller shift is a reframing, and a larger one is another picture

_REACH = SIDE * 3 // 4
_PADDED = SIDE + _REACH
_SHIFTS = np.arange(-_REACH, _REACH + 1)
# (shifts, side): which rows, or columns, of the first frame overlap the second at each shift
_INSIDE = ((np.arange(SIDE) - _SHIFTS[:, None] >= 0) & (np.arange(SIDE) - _SHIFTS[:, None] < SIDE)).astype(np.float32)
_OVERLAP = np.outer(_INSIDE.mean(axis=1), _INSIDE.mean(axis=1))
_ACROSS, _DOWN = np.meshgrid(_SHIFTS / SIDE, _SHIFTS / SIDE)
_IS_NEAR = (np.maximum(abs(_ACROSS), abs(_DOWN)) <= NEAR).ravel()
_IS_SWEEP = (np.minimum(abs(_ACROSS), abs(_DOWN)) <= 0.1).ravel()  # along one axis
_BLOCK = 128


@dataclass(frozen=True)
class Alignment:
    near: np.ndarray  # (pairs,) the best correlation at a small shift
    best: np.ndarray  # (pairs,) the best along either axis
    shift: np.ndarray  # (pairs, 2) of the latter, across and down, in frames


def structure(layouts: np.ndarray) -> np.ndarray:  # (photos, side * side) -> (photos, side, side)
    """Local contrast, evened out, so that exposure and a bright sky count for little."""
    logs = np.log(layouts.reshape(-1, SIDE, SIDE) + 8)
    detail = ndimage.gaussian_filter(logs, (0, 0.6, 0.6)) - ndimage.gaussian_filter(logs, (0, 2.5, 2.5))
    return detail / np.sqrt(ndimage.gaussian_filter(detail**2, (0, 4, 4)) + 0.03**2)


def align(structures: np.ndarray, pairs: np.ndarray, threads: int) -> Alignment:
    near, best, where = np.zeros(len(pairs)), np.zeros(len(pairs)), np.zeros(len(pairs), int)

    def shifted(rows: np.ndarray) -> None:
        fit = _correlations(structures, pairs[rows])
        along_axis = np.where(_IS_SWEEP, fit, -1)
        near[rows], best[rows], where[rows] = fit[:, _IS_NEAR].max(1), along_axis.max(1), along_axis.argmax(1)

    if not len(pairs):
        return Alignment(near, best, np.zeros((0, 2)))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(shifted, np.split(np.arange(len(pairs)), range(_BLOCK, len(pairs), _BLOCK))))
    return Alignment(near, best, np.stack([_ACROSS.ravel()[where], _DOWN.ravel()[where]], axis=1))


def _correlations(structures: np.ndarray, pairs: np.ndarray) -> np.ndarray:  # (pairs, shifts * shifts)
    rows, local = np.unique(pairs, return_inverse=True)
    frames, (a, b) = structures[rows], local.T
    spectra, energy = fft.rfft2(frames, (_PADDED, _PADDED)), _INSIDE @ frames**2 @ _INSIDE.T
    products = fft.irfft2(spectra[a] * spectra[b].conj(), (_PADDED, _PADDED))[:, _SHIFTS][:, :, _SHIFTS]
    correlation = products / np.sqrt(energy[a] * energy[b, ::-1, ::-1] + 1)
    # A narrow overlap fits well by chance, so it is marked down by its standard error.
    return (correlation - 0.2 * (_OVERLAP**-0.5 - 1)).reshape(len(pairs), -1)
