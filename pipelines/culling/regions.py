"""Two frames laid over each other and measured cell by cell.

A homography takes up the camera's movement, and optical flow what parallax and small movements leave. In each cell and
each octave of a Laplacian pyramid, blur lowers one frame's energy and spares the coarser correlations, while other
content has energy in both frames and no correlation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from photoviews.featurestore.photo import halve

SIDE, GRID, OCTAVES = 512, 32, 4  # px of the square that a frame is squeezed into, and cells along it
MAPS = 4 * OCTAVES + 4
STEADY = 0.005  # of the frame: a tripod moves less between two frames, and a hand more
DETAIL = 2.5  # log energy of a cell whose correlation is not mostly rounding
LINED_UP = 0.6  # a correlation that nearly all pairs of one scene reach, and few others

_FLOW_SIDE, _OUTLINE_SIDE = SIDE // 2, SIDE // 8
_ZOOMS = 1.125 ** np.arange(-3, 4)
_MOVE_COST = 0.3  # of correlation, for a shift by the whole frame: of two fits to a pattern, the nearer is right
_FAINT = 0.25  # energy that rounding to 8 bits and JPEG leave in an empty cell
_PLACES = np.stack(np.meshgrid(*[np.arange(_FLOW_SIDE, dtype=np.float32)] * 2), axis=-1)  # (side, side, 2) x and y


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray  # (SIDE, SIDE, 3) uint8

    @classmethod
    def of(cls, pixels: np.ndarray) -> Self:
        # Without the blur, fine patterns would alias differently in each frame.
        down, across = 0.4 * np.sqrt(np.maximum((np.array(pixels.shape[:2]) / SIDE) ** 2 - 1, 0.01))
        return cls(cv2.resize(cv2.GaussianBlur(pixels, (3, 3), across, sigmaY=down), (SIDE, SIDE)))

    @cached_property
    def gray(self) -> np.ndarray:  # (SIDE, SIDE) float32
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)

    @cached_property
    def half(self) -> np.ndarray:  # (_FLOW_SIDE, _FLOW_SIDE) float32
        return cv2.pyrDown(self.gray)

    @cached_property
    def octaves(self) -> list[np.ndarray]:
        return _octaves(self.gray, OCTAVES)

    @cached_property
    def small(self) -> np.ndarray:  # (SIDE / 4, SIDE / 4, 3) uint8
        return halve(halve(self.pixels))

    @cached_property
    def relief(self) -> np.ndarray:  # (_FLOW_SIDE, _FLOW_SIDE) uint8
        """Local contrast, evened out, so that the flow does not follow the exposure."""
        logs = cv2.log(self.half + 8)
        detail = logs - cv2.blur(logs, (25, 25))
        strength = cv2.sqrt(cv2.blur(detail * detail, (49, 49)) + 0.03**2)
        return np.clip(128 + 48 * detail / strength, 0, 255).astype(np.uint8)

    @cached_property
    def outline(self) -> np.ndarray:  # (_OUTLINE_SIDE, _OUTLINE_SIDE) float32
        return cv2.pyrDown(cv2.pyrDown(self.relief)).astype(np.float32) - 128

    @cached_property
    def colours(self) -> np.ndarray:  # (GRID, GRID, 3)
        return cells(self.small).astype(np.float32)


@dataclass(frozen=True)
class Overlay:
    """A frame, and another that is warped onto it. The first axis of a pair is (frame, other)."""

    homography: np.ndarray  # (3, 3) from the frame to the other, in shares of their sides
    energy: np.ndarray  # (2, OCTAVES, GRID, GRID) logs, the finest octave first
    correlation: np.ndarray  # (OCTAVES, GRID, GRID)
    rigid_correlation: np.ndarray  # (OCTAVES - 1, GRID, GRID) without the flow, and without the finest octave
    colours: np.ndarray  # (2, GRID, GRID, 3)
    inside: np.ndarray  # (GRID, GRID) the share of a cell that the other frame shows
    drift: np.ndarray  # (GRID, GRID) px that the flow adds to the homography

    @classmethod
    def of(cls, frame: Frame, other: Frame) -> Self:
        homography = find_homography(frame, other)
        flow = _flow(frame.relief, _warped(other.relief, homography), finest=0)
        places = cv2.perspectiveTransform(_PLACES + flow, homography)
        inside = cv2.inRange(places, (-1, -1), (_FLOW_SIDE, _FLOW_SIDE)).astype(np.float32) / 255
        fine_places = cv2.resize(2 * places + 0.5, (SIDE, SIDE))
        gray = cv2.remap(other.gray, fine_places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        small_places = places[::2, ::2] / 2
        colours = cv2.remap(other.small, small_places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        # Flow can bend one blurred word into another, which a homography cannot.
        homography = homography @ _fitted_to(flow, tolerance=1)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        rigid = cv2.warpPerspective(other.half, homography, other.half.shape, None, flags, cv2.BORDER_REPLICATE)

        own, others, correlation = _compared(frame.octaves, _octaves(gray, OCTAVES))
        return cls(
            homography=in_shares(homography),
            energy=np.log(np.stack([own, others]) + _FAINT),
            correlation=correlation,
            rigid_correlation=_compared(frame.octaves[1:], _octaves(rigid, OCTAVES - 1))[2],
            colours=np.stack([frame.colours, cells(colours)]),
            inside=cells(inside),
            drift=2 * np.linalg.norm(cells(flow), axis=-1),
        )

    def maps(self) -> np.ndarray:  # (MAPS, GRID, GRID), each of about unit size
        brightness = self.colours.mean(axis=-1) / 128 - 1
        rest = [np.log1p(self._colour_change()), self.inside, np.log1p(self.drift)]
        return np.concatenate(
            [*self.energy / 3, 2 * self.correlation, 2 * self.rigid_correlation, brightness, rest], dtype=np.float32
        )

    def weights(self) -> np.ndarray:  # (GRID, GRID)
        """How much there is to compare in each cell."""
        return np.asarray(self.inside * np.exp(self.energy[:, 2].min(axis=0) / 2) + 1e-6)

    def mean(self, values: np.ndarray) -> float:  # (GRID, GRID)
        return float(np.average(values, weights=self.weights()))

    def gain(self, octave: int) -> np.ndarray:  # (GRID, GRID)
        """The log of the frame's detail over the other's, less what contrast explains."""
        difference = self.energy[0] - self.energy[1]
        return np.asarray(difference[octave] - self.mean(difference[-1]))

    def _colour_change(self) -> np.ndarray:  # (GRID, GRID) grey levels
        """Of hue and saturation, beyond what another exposure or white balance explains."""
        own, others = self.colours.reshape(2, -1, 3)
        terms = np.column_stack([others, others**2 / 255, np.full(len(others), 128)])
        weights = self.inside.reshape(-1, 1)
        residual = own - terms @ np.linalg.lstsq(weights * terms, weights * own, rcond=1e-2)[0]
        return np.asarray(residual.std(axis=1).reshape(GRID, GRID))


def find_homography(frame: Frame, other: Frame) -> np.ndarray:  # (3, 3) in px of the reliefs
    """A search for the zoom and shift, corrected by the coarse flow that they leave."""
    start = _zoom_and_shift(frame.outline, other.outline)
    return start @ _fitted_to(_flow(frame.relief, _warped(other.relief, start), finest=2), tolerance=3)


def _fitted_to(flow: np.ndarray, tolerance: float) -> np.ndarray:  # (3, 3)
    sample = np.s_[8::16, 8::16]
    places = _PLACES[sample].reshape(-1, 2)
    homography, _ = cv2.findHomography(
        places, places + flow[sample].reshape(-1, 2), cv2.RANSAC, tolerance, maxIters=100
    )
    return np.eye(3) if homography is None else homography


def _zoom_and_shift(outline: np.ndarray, other: np.ndarray) -> np.ndarray:  # (3, 3)
    """Where the middle of one outline fits the other best."""
    margin, best, found = _OUTLINE_SIDE // 6, -np.inf, np.eye(3)
    middle, surround = outline[margin:-margin, margin:-margin], np.pad(other, margin)
    for zoom in _ZOOMS:
        template = cv2.resize(middle, None, fx=zoom, fy=zoom)
        fits = cv2.matchTemplate(surround, template, cv2.TM_CCORR_NORMED)
        centres = np.arange(len(fits)) + len(template) / 2 - margin
        shifts = np.abs(centres / _OUTLINE_SIDE - 0.5)
        fits -= _MOVE_COST * (np.hypot(shifts[:, None], shifts) + abs(np.log(zoom)) / 2)
        _, fit, _, place = cv2.minMaxLoc(fits)
        if fit > best:
            across, down = (centres[list(place)] / _OUTLINE_SIDE - zoom / 2) * _FLOW_SIDE
            best, found = fit, np.array([[zoom, 0, across], [0, zoom, down], [0, 0, 1]])
    return found


def in_shares(homography: np.ndarray) -> np.ndarray:
    scale = np.diag([_FLOW_SIDE, _FLOW_SIDE, 1])
    return np.asarray(np.linalg.inv(scale) @ homography @ scale)


def mapped(points: np.ndarray, homography: np.ndarray) -> np.ndarray:  # (..., 2)
    return cv2.perspectiveTransform(points.reshape(1, -1, 2).astype(float), homography).reshape(points.shape)


def movement(homography: np.ndarray) -> float:
    """How far the camera moved the picture, in shares of the frame."""
    points = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])
    return float(np.linalg.norm(mapped(points, homography) - points, axis=1).mean())


def cells(values: np.ndarray) -> np.ndarray:  # (side, side, ...) -> (GRID, GRID, ...) means
    while len(values) > GRID:  # OpenCV halves much faster than it shrinks by any other factor
        values = halve(values)
    return values


def _warped(relief: np.ndarray, homography: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(relief, homography, relief.shape, flags=flags, borderValue=128)


def _flow(first: np.ndarray, second: np.ndarray, finest: int) -> np.ndarray:  # (side, side, 2)
    """Dense inverse search (Kroeger et al. 2016), down to the pyramid level `finest`."""
    search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(finest)
    search.setPatchStride(6 if finest == 0 else 4)
    return search.calc(first, second, None)


def _octaves(gray: np.ndarray, count: int) -> list[np.ndarray]:
    bands = []
    for _ in range(count):
        smaller = cv2.pyrDown(gray)
        bands.append(gray - cv2.pyrUp(smaller))
        gray = smaller
    return bands


def _compared(
    first: list[np.ndarray], second: list[np.ndarray]
) -> tuple[np.ndarray, ...]:  # each (octaves, GRID, GRID)
    """The energy of each pyramid, and their correlation."""
    products = [[cells(a * a), cells(b * b), cells(a * b)] for a, b in zip(first, second, strict=True)]
    own, others, shared = np.stack(products, axis=1)
    return own, others, shared / np.sqrt((own + _FAINT) * (others + _FAINT))
