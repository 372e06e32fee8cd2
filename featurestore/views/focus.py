"""Technical quality: sharpness over the frame, depth of field, noise, exposure, clipping, saturation and tilt.

Detail is the energy of a Laplacian in each cell of a grid, at three scales. Noise adds about the same energy
to every cell while real detail is uneven, so the energy of the quietest cells is taken off all of them.
"""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from photoviews.featurestore.photo import Photo, resize
from photoviews.featurestore.views.columns import FOCUS_COLUMNS, FOCUS_SCALES

_GRID = 16
_LEAST_SIDE = 64
_QUIET = 0.2  # the share of cells taken to hold nothing but noise
_TEXTURE = 7  # fine energy over coarse energy in sharp, dense texture; white noise has 190
_FAINT = 0.5  # energy that a viewer cannot tell from none
_CLIPPED_LEVELS = 12  # grey levels from black or white
_LEAST_NOISE_SHARE = 0.05  # of the quiet cells' energy, however textured the frame is
_FLOOR_OVER_QUIET = 1.6  # noise varies between cells, so its floor lies above the quiet ones
_FLOOR_OVER_WHITE = 5  # clumped noise has up to this many times white noise's energy at a coarser scale

_SECOND = np.array([[1, -2, 1]], np.float32)
_DIAGONAL = np.diag(_SECOND[0])
_DIRECTIONS = (_SECOND, _SECOND.T, _DIAGONAL, np.fliplr(_DIAGONAL).copy())
_RADIUS = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, 2 * _GRID + 1)[1::2]] * 2))  # (grid, grid), 1 at an edge
_ZONES = {"centre": _RADIUS < 0.4, "ring": (_RADIUS >= 0.4) & (_RADIUS < 0.8), "border": _RADIUS >= 0.8}


def focus(photo: Photo) -> np.ndarray:  # (len(FOCUS_COLUMNS),)
    gray = photo.gray
    if min(gray.shape) < _LEAST_SIDE:
        gray = resize(gray, max(gray.shape[1], _LEAST_SIDE), max(gray.shape[0], _LEAST_SIDE))
    levels = _pyramid(gray)
    measures = _detail(levels) | _tones(photo) | _tilt(levels[-1])
    return np.array([measures[name] for name in FOCUS_COLUMNS])


def _pyramid(gray: np.ndarray) -> list[np.ndarray]:
    half = cv2.pyrDown(gray)
    return [gray, half, cv2.pyrDown(half)]


def _cells(values: np.ndarray) -> np.ndarray:  # (height, width) -> (grid, grid) means
    rows, columns = (np.linspace(0, side, _GRID + 1).astype(int) for side in values.shape)
    strips = np.stack([cv2.reduce(values[a:b], 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0] for a, b in pairwise(rows)])
    return np.add.reduceat(strips, columns[:-1], axis=1) / np.diff(columns)


def _energy(response: np.ndarray) -> np.ndarray:
    return _cells(cv2.multiply(response, response, dtype=cv2.CV_32F))


def _bands(levels: list[np.ndarray]) -> np.ndarray:  # (3 scales + 4 directions, grid, grid)
    scales = [_energy(cv2.Laplacian(level, cv2.CV_16S)) for level in levels]
    return np.stack(scales + [_energy(cv2.filter2D(levels[1], cv2.CV_16S, kernel)) for kernel in _DIRECTIONS])


@cache
def _noise_gains() -> np.ndarray:  # (bands,) energy for white noise of variance 1
    impulses = [np.zeros((_LEAST_SIDE, _LEAST_SIDE), np.uint8) for _ in range(16)]
    for phase, impulse in enumerate(impulses):  # the pyramid treats each of 4 x 4 positions differently
        impulse[32 + phase // 4, 32 + phase % 4] = 255
    return np.mean([_bands(_pyramid(impulse)).mean(axis=(1, 2)) for impulse in impulses], 0) * (_LEAST_SIDE / 255) ** 2


def _detail(levels: list[np.ndarray]) -> dict[str, float]:
    bands, brightness, gains = _bands(levels), _cells(levels[-1]), _noise_gains()
    # Clipped cells show no noise, so they say nothing of its level.
    usable = (brightness > _CLIPPED_LEVELS) & (brightness < 255 - _CLIPPED_LEVELS)
    quiet = np.quantile(bands[:, usable] if usable.sum() >= _GRID else bands.reshape(len(bands), -1), _QUIET, axis=1)
    # In a frame full of grass or gravel the quiet cells hold detail too. Unlike noise, it shows at the coarse scale.
    untextured = max(quiet[0] - _TEXTURE * quiet[2], _LEAST_NOISE_SHARE * quiet[0]) / (gains[0] - _TEXTURE * gains[2])
    variance = min((quiet / gains).min(), untextured)
    floor = np.minimum(_FLOOR_OVER_QUIET * quiet, _FLOOR_OVER_WHITE * variance * gains)
    detail = np.maximum(bands - floor[:, None, None], 0)  # (bands, grid, grid)

    measures = {"noise": np.log(np.sqrt(variance) + 0.25)}
    for scale, energy, level in zip(FOCUS_SCALES, detail, quiet, strict=False):
        logs = np.log(energy + _FAINT)
        measures |= {f"{scale}_detail": np.log(energy.mean() + _FAINT), f"{scale}_floor": np.log(level + _FAINT)}
        measures |= {f"{scale}_spread": logs.mean(), f"{scale}_peak": np.quantile(logs, 0.97)}
        measures |= {f"{scale}_{zone}": logs[cells].mean() for zone, cells in _ZONES.items()}

    # Fine against coarse detail: blur lowers it, while contrast and exposure leave it alone.
    crispness = np.log((detail[1] + _FAINT) / (detail[2] + 8 * _FAINT))
    weight = np.log1p(detail[2]) + 1e-3
    mean = np.average(crispness, weights=weight)
    measures |= {"sharpness": mean, "sharpness_range": np.sqrt(np.average((crispness - mean) ** 2, weights=weight))}
    for zone, cells in _ZONES.items():
        measures[f"sharpness_{zone}"] = np.average(crispness[cells], weights=weight[cells])
    measures["depth_of_field"] = measures["sharpness_border"] - measures["sharpness_centre"]
    quarters = np.log(detail[1] + _FAINT).reshape(4, _GRID // 4, 4, _GRID // 4).mean(axis=(1, 3))
    measures |= {f"detail_{row}{column}": value for (row, column), value in np.ndenumerate(quarters)}

    # Shake wipes out detail along one direction and spares it across.
    directions = np.log(detail[3:].mean(axis=(1, 2)) + _FAINT)
    return measures | {"weakest_direction": directions.min(), "directionality": np.ptp(directions)}


def _tones(photo: Photo) -> dict[str, float]:
    small = photo.at_least(128)
    shares = cv2.calcHist([small.gray], [0], None, [256], [0, 256]).ravel() / small.gray.size
    tones = np.arange(256) / 255
    mean = shares @ tones
    shadows, median, highlights = np.searchsorted(np.cumsum(shares), [0.05, 0.5, 0.99]) / 255
    _, saturation, value = cv2.split(cv2.cvtColor(small.pixels, cv2.COLOR_RGB2HSV))
    return {
        "exposure": mean,
        "log_exposure": np.log(mean + 0.01),
        "contrast": np.sqrt(shares @ (tones - mean) ** 2),
        "shadows": shadows,
        "median": median,
        "highlights": highlights,
        "clipped_black": np.sqrt(shares[:8].sum()),  # roots, because the first few percent matter most
        "clipped_white": np.sqrt(shares[248:].sum()),
        "clipped_channel": np.sqrt(np.count_nonzero(value >= 252) / value.size),
        "saturation": cv2.mean(saturation)[0] / 255,
    }


def _tilt(gray: np.ndarray) -> dict[str, float]:
    """How well the strong edges keep to the frame's axes."""
    strength, angle = cv2.cartToPolar(cv2.Scharr(gray, cv2.CV_32F, 1, 0), cv2.Scharr(gray, cv2.CV_32F, 0, 1))
    weight = strength.ravel() ** 2
    degrees = (angle.ravel() * np.float32(180 / np.pi) + 0.5).astype(np.int32)
    shares = np.bincount(degrees, weight, 450).reshape(5, 90).sum(axis=0) / (weight.sum() + 1)
    off_axis = np.minimum(np.arange(90), 90 - np.arange(90))
    return {"level": shares[off_axis <= 2].sum(), "askew": shares[(off_axis >= 4) & (off_axis <= 15)].sum()}
