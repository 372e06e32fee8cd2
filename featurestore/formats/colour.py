"""From a file's colour space to sRGB: through its ICC profile, or by the equations of the space that it names."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageCms

Primaries = tuple[tuple[float, float], ...]  # CIE xy of red, green, blue and white

_D65 = (0.3127, 0.3290)
SRGB_PRIMARIES = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06), _D65)
_REFERENCE_WHITE_NITS, _REFERENCE_WHITE_HLG = 203, 0.75  # ITU-R BT.2408
_KNEE = 0.5  # of white: brighter light is compressed, which leaves skin and mid-tones as they are
_LINEAR_LEVELS = 2**16
_FIXED_ONE = 2**14  # Little CMS counts light in these steps, so the same ones give the same pixels
_STRIP_ROWS = 128  # converted at a time, so that a large frame is never held as floats


def _srgb_curve(signal: np.ndarray) -> np.ndarray:
    """IEC 61966-2-1."""
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_curve(signal: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100, table 4."""
    m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
    root = signal ** (1 / m2)
    nits = 10_000 * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)
    return nits / _REFERENCE_WHITE_NITS


def _hlg_curve(signal: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100, table 5."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
    return scene / ((np.exp((_REFERENCE_WHITE_HLG - c) / a) + b) / 12)


@dataclass(frozen=True)
class Space:
    primaries: Primaries
    curve: Callable[[np.ndarray], np.ndarray]  # from a signal of 0 to 1 to light, in which white is 1

    @property
    def is_hdr(self) -> bool:
        return self.curve in (_pq_curve, _hlg_curve)


ADOBE_RGB = Space(((0.64, 0.33), (0.21, 0.71), (0.15, 0.06), _D65), lambda signal: signal ** (563 / 256))

# By their codes in ITU-T H.273. Viewers show the other codes, which are of television, as sRGB.
_CODED_PRIMARIES = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65),  # Display P3
}
_CODED_CURVES: dict[int, Callable[[np.ndarray], np.ndarray]] = {8: lambda signal: signal, 16: _pq_curve, 18: _hlg_curve}


def coded_space(nclx: Mapping[str, Any]) -> Space | None:
    """The space that a HEIF or AVIF file names, or None for sRGB."""
    primaries = _CODED_PRIMARIES.get(nclx["color_primaries"], SRGB_PRIMARIES)
    space = Space(primaries, _CODED_CURVES.get(nclx["transfer_characteristics"], _srgb_curve))
    return None if space == Space(SRGB_PRIMARIES, _srgb_curve) else space


def to_srgb(pixels: np.ndarray, mode: str, source: bytes | Space | None) -> np.ndarray:  # (height, width, 3) uint8
    """`pixels` are uint8 in Pillow's `mode`, and `source` is an ICC profile or a space."""
    if isinstance(source, Space):
        table = source.curve(np.arange(256) / 255).astype(np.float32)
        signal = to_srgb(pixels, mode, None)
        return render(signal, lambda strip: cv2.LUT(strip, table), source.primaries, source.is_hdr)
    transform = _transform(source, mode) if source else None
    if transform is None and mode == "RGB":
        return pixels
    if source and mode == "RGB" and (shortcut := _matrix_profile(source)):
        return shortcut.apply(pixels)
    image = Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


def render(
    values: np.ndarray, to_light: Callable[[np.ndarray], np.ndarray], primaries: Primaries, is_hdr: bool
) -> np.ndarray:  # (height, width, 3) -> the same, uint8 sRGB
    matrix, pixels = np.linalg.solve(_to_xyz(SRGB_PRIMARIES), _to_xyz(primaries)), np.empty(values.shape, np.uint8)
    for top in range(0, len(values), _STRIP_ROWS):
        light = cv2.transform(to_light(values[top : top + _STRIP_ROWS]), matrix)
        light = _rolled_off(light) if is_hdr else light
        levels = (light.clip(0, 1) * (_LINEAR_LEVELS - 1)).astype(np.uint16)
        pixels[top : top + _STRIP_ROWS] = cv2.LUT(levels, _srgb_of_level(_LINEAR_LEVELS - 1))
    return pixels


def _rolled_off(light: np.ndarray) -> np.ndarray:  # (height, width, 3)
    """Reinhard's x / (1 + x) above the knee, on the brightest channel so that hues stay."""
    peak = np.maximum(np.maximum.reduce(cv2.split(light)), _KNEE)
    excess = (peak - _KNEE) / (1 - _KNEE)
    shown = _KNEE + (1 - _KNEE) * excess / (1 + excess)
    return light * (shown / peak)[..., None]


def _to_xyz(primaries: Primaries) -> np.ndarray:  # (3, 3)
    *colours, white = (np.array([x / y, 1, (1 - x - y) / y]) for x, y in primaries)
    columns = np.transpose(colours)
    return columns * np.linalg.solve(columns, white)


@cache
def _srgb_of_level(white: int) -> np.ndarray:  # (_LINEAR_LEVELS,) uint8
    halfway = _srgb_curve((np.arange(255) + 0.5) / 255)
    return np.searchsorted(halfway, np.arange(_LINEAR_LEVELS) / white).astype(np.uint8)


@dataclass(frozen=True)
class _MatrixProfile:
    """A profile that is one curve and a matrix, as Display P3 and Adobe RGB are. This is faster than Little CMS."""

    light_of_level: np.ndarray  # (256,) uint16
    matrix: np.ndarray  # (3, 3) to sRGB's primaries

    def apply(self, pixels: np.ndarray) -> np.ndarray:  # (height, width, 3) uint8 in and out
        converted, srgb_of_light = np.empty(pixels.shape, np.uint8), _srgb_of_level(_FIXED_ONE)
        for top in range(0, len(pixels), _STRIP_ROWS):
            light = cv2.transform(cv2.LUT(pixels[top : top + _STRIP_ROWS], self.light_of_level), self.matrix)
            cv2.LUT(light, srgb_of_light, converted[top : top + _STRIP_ROWS])
        return converted


@lru_cache(maxsize=16)
def _matrix_profile(profile: bytes) -> _MatrixProfile | None:
    """The usual curve that gives what Little CMS gives on a sample of all colours, if one does."""
    transform, source = _transform(profile, "RGB"), ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    if not transform or not source.is_matrix_shaper:
        return None
    matrix = np.linalg.solve(_colorants(ImageCms.createProfile("sRGB")), _colorants(source))
    sample = np.random.default_rng(0).integers(0, 256, (64, 256, 3), np.uint8)
    sample[0] = np.arange(256)[:, None]  # every grey
    expected = np.asarray(transform.apply(Image.fromarray(sample)))
    for curve in (_srgb_curve, ADOBE_RGB.curve):
        light_of_level = (curve(np.arange(256) / 255) * _FIXED_ONE).round().astype(np.uint16)
        candidate = _MatrixProfile(light_of_level, (matrix * _FIXED_ONE).round() / _FIXED_ONE)
        error = cv2.absdiff(candidate.apply(sample), expected)
        if error.max() <= 1 and error.mean() < 0.005:
            return candidate
    return None


def _colorants(profile: Any) -> np.ndarray:  # (XYZ, red green blue)
    return np.transpose([one[0] for one in (profile.red_colorant, profile.green_colorant, profile.blue_colorant)])


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, or that a viewer would ignore as broken."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).strip() in ("sRGB IEC61966-2.1", "sRGB built-in", "sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None
